"""What keeps a long run linear: a prompt of fixed size, thin fork points and shared contents."""

import os
from itertools import pairwise

import pytest
from lab import WRITE, bash, call, propose, run
from langgraph.checkpoint.sqlite import SqliteSaver

from socratic import InputError
from socratic.agents.review.memory import recall
from socratic.api import runner
from socratic.checkpoints.saver import open_saver
from socratic.models.history import Viewer, size, view

SOCRATES = Viewer("socrates", "m", {"scientist": "Scientist", "person": "The person"})


def test_socrates_recalls_every_plan_and_score_in_a_prompt_of_fixed_size_that_caches_hit():
    memory = [{"speaker": "person", "text": "Mind the ZEBRA.", "pinned": True}]
    prompts = []
    for n in range(1, 301):
        plan = f"Idea {n} is {'good ' * 30}"
        memory.append({"speaker": "scientist", "text": plan * 6, "gist": f"Plan: {plan}"})
        sent = view("", recall(memory, 100_000, SOCRATES), SOCRATES)
        prompts.append("".join(message.text for message in sent))
        score = f"experiment {n}: 0.{n}5"
        memory.append({"speaker": "harness", "text": score + "+x\n" * 1200, "gist": score})
    assert max(map(len, prompts)) <= 100_000 and "ZEBRA" in prompts[-1]
    assert all(f"Idea {n} is" in prompts[-1] and f": 0.{n}5" in prompts[-1] for n in range(1, 300))
    reused = sum(len(os.path.commonprefix(pair)) for pair in pairwise(prompts))  # noqa: RUF071
    assert reused / sum(map(len, prompts)) >= 0.9


@pytest.mark.parametrize("window", [300, 4_000, 20_000])
def test_a_long_answer_of_the_person_leaves_room_for_the_plan_under_review(window):
    memory = [{"speaker": "person", "text": "ZEBRA " * 4_000, "pinned": True}]
    for n in range(200):
        memory.append({"speaker": "scientist", "text": f"Idea {n}.", "gist": f"Plan: idea {n}"})
    recalled = recall(memory, window, SOCRATES)
    assert "ZEBRA" in recalled[0]["text"] and "dea 199" in recalled[-1]["text"]
    assert size(recalled) <= window + 100


def test_no_fork_point_holds_what_grows_with_the_run(lab):
    script = [WRITE, propose("FIRST"), run(2), propose("SECOND"), run()]
    lab.serve(script).research(experiments=2, experiments_per_session=1)
    with open_saver(lab.folder.checkpoints) as saver:
        (point,) = saver.list(None, filter={"experiment": 2})
    values = point.checkpoint["channel_values"]
    assert values["experiments"] == [1, 2] and not values.get("memory")
    assert lab.folder.memory.read_text().count("**Hypothesis.** FIRST") == 1


def test_a_stop_between_a_checkpoint_and_its_fork_point_loses_no_fork(lab, monkeypatch):
    put = SqliteSaver.put

    def put_and_stop(saver, config, checkpoint, *rest):
        saved = put(saver, config, checkpoint, *rest)
        if checkpoint["channel_values"].get("experiments"):
            raise KeyboardInterrupt
        return saved

    with monkeypatch.context() as patch:
        patch.setattr(SqliteSaver, "put", put_and_stop)
        lab.serve([WRITE, propose(), run()]).research()
    with pytest.raises(InputError, match="no checkpoint after"):
        runner.fork(lab.out, 1, {"out": "early"})
    assert lab.resume()["status"] == "finished"
    assert runner.fork(lab.out, 1, {"out": "fork"})["best"] == 1


def test_cache_files_push_no_code_out_of_the_record_and_nothing_is_left_out_unnamed(lab):
    clutter = (
        "mkdir -p cache src out/models; for n in $(seq 600); do echo $n > cache/$n.json; done; "
        "mv model.py src/train.py; printf 'a\\0b' > weights.pt"
    )
    command = "touch out/models/m; python src/train.py 3"
    script = [WRITE, bash(clutter), propose(), call("run_experiment", command=command)]
    lab.serve([*script, propose(), run()]).research(experiments=2)
    first, second = (lab.folder.record(n) / "code" for n in (1, 2))
    assert (first / "out" / "models").is_dir()
    assert (first / "src" / "train.py").samefile(second / "src" / "train.py")
    assert "+import csv" in lab.prompts("socrates")[-1]
    assert (lab.folder.record(1) / "left_out.txt").read_text() == "weights.pt (not text)\n"
    assert "weights.pt" in lab.outputs("run_experiment")[0]


def test_a_model_that_a_command_scores_is_stored_once_and_survives_a_fork(lab):
    task = lab.root / "task"
    task.mkdir()
    (task / "description.md").write_text("Write a large number to guess.txt.")
    script = [bash("head -c 3000000 /dev/urandom > model.bin")]
    for guess in (1, 2, 3):
        script += [propose(), call("run_experiment", command=f"echo {guess} > guess.txt")]
    scoring = {"score_command": "cat guess.txt", "maximize": True, "target": None, "metric": None}
    lab.serve(script).research(task, experiments=3, **scoring)
    large = [path for path in lab.out.rglob("*") if path.lstat().st_size == 3_000_000]
    places = sorted(path.relative_to(lab.out).parts[0] for path in large)
    assert places == ["best", "snapshots", "workspace"]

    assert runner.fork(lab.out, 2, {"out": "fork", "experiments": 2})["best"] == 2
    assert (lab.root / "fork" / "best" / "guess.txt").read_text() == "2\n"
    assert (lab.root / "fork" / "best" / "model.bin").read_bytes() == large[0].read_bytes()
