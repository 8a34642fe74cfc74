"""What agents save under `outputs/` is kept for the person. The models are scripted."""

from pathlib import Path

import pytest
from lab import FINISH, WRITE, bash, call, propose, together

from socratic.api import runner
from socratic.experiments import outputs


def kept(result):
    root = Path(result["run"]).resolve() / "outputs"
    files = [Path(path).resolve() for path in result["files"]]
    return {str(file.relative_to(root)): file.read_text().strip() for file in files}


def experiment(text, **predict):
    command = f"echo {text} > outputs/fit.png; python model.py 3"
    return call("run_experiment", command=command, **predict)


@pytest.mark.parametrize("search", ["linear", "tree"])
def test_each_version_is_kept_with_its_experiment(lab, search, workers_in_threads):
    """The second command comes alone, and so runs in a fresh folder."""
    first = together(WRITE, bash("mkdir outputs/a; echo look > outputs/a/look.txt"), propose())
    last = together(bash("echo late > outputs/late.txt"), FINISH, FINISH)
    lab.serve(
        [first, experiment("one", predict="python model.py 3"), propose(), experiment("two"), last]
    )
    result = lab.research(experiments=3, search=search, drafts=1, ensemble=False)
    of_first = {"experiment-001/a/look.txt": "look", "experiment-001/fit.png": "one"}
    late = f"session-{len(lab.events('session'))}/late.txt"
    assert kept(result) == of_first | {"experiment-002/fit.png": "two", late: "late"}
    assert {each["experiment"] for each in lab.events("files")} == {1, 2, None}
    assert not list(lab.folder.best.rglob("look.txt"))
    assert "`outputs/`" in lab.prompts("scientist")[0]
    assert kept(runner.fork(lab.out, 1, {"out": "fork", "experiments": 1})) == of_first


def test_a_dialogue_keeps_each_answers_files_and_follows_no_link(lab, monkeypatch):
    monkeypatch.setattr(outputs, "_MOST_BYTES", 100)
    answer = call("final_answer", answer="See the chart.")
    traps = "ln -s ../../run.json link; ln -s ../.. folder; mkfifo pipe; seq 100 > large"
    lab.serve(
        [
            *(bash(f"cd outputs; echo one > chart.png; {traps}"), answer),
            *(bash("echo two > outputs/chart.png"), answer),
            *(bash("rm -r outputs; ln -s .. outputs"), answer),
        ]
    )
    result = lab.ask("Draw it.", advisor="none")
    assert kept(result) == {"answer-1/chart.png": "one"}
    assert "1 file(s) under outputs/ were not kept" in str(result["warnings"])
    both = {"answer-1/chart.png": "one", "answer-2/chart.png": "two"}
    assert kept(lab.resume("Again.")) == kept(lab.resume("Once more.")) == both
