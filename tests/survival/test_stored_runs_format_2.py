"""Run folders as ee81554 stored them, with scripted models. They are never made again.

Each research run has scored "STORED first plan." and has proposed "STORED second plan.". `fit.py`
adds random noise to its slope, so a model that was trained again gives other answers than those
that ee81554 gave for `new.csv`, which are in `predicted.json`.
"""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from lab import FINISH, bash, call, propose

import socratic
from socratic.api import runner
from socratic.cli import main

STORED = Path(__file__).parents[1] / "data" / "stopped-runs-format-2.tar.xz"
APPLY = "python model.py $(cat model/slope.txt)"
FIT_AND_APPLY = call("run_experiment", command=f"python fit.py 1 && {APPLY}", predict=APPLY)


def unpack(name):
    with tarfile.open(STORED) as archive:
        wanted = (name, "new.csv", "predicted.json")
        archive.extractall(
            members=[each for each in archive if each.name.split("/")[0] in wanted], filter="data"
        )


def predicted(name):
    return list(socratic.predict(name, "new.csv").y)


@pytest.mark.parametrize("name", ["saved-model", "ensemble", "lone-command"])
def test_a_finished_run_predicts_as_it_did_and_no_saved_model_is_trained_again(name):
    unpack(name)
    Path(name, "best", "mine.txt").write_text("The user's.")
    assert main(["show", name]) == main(["report", name]) == 0
    expected = pytest.approx(json.loads(Path("predicted.json").read_text())[name], rel=1e-12)
    assert predicted(name) == expected
    assert runner.resume(name)["status"] == "finished"
    if name == "saved-model":  # It is delivered anew, from the model that it has.
        assert main(["exclude", name, "1"]) == 0
        assert predicted(name) == expected
    assert Path(name, "best", "mine.txt").exists() and not [*Path(name).glob("best/**/*.yours")]
    assert Path(name, "best/data/train.csv").exists() == (name == "lone-command")


@pytest.mark.parametrize(
    ("name", "answer", "script"),
    [
        ("waiting", "Yes.", [FIT_AND_APPLY]),
        ("killed-at-socrates", None, [FIT_AND_APPLY]),
        ("killed-in-experiment", None, []),
        ("killed-in-delivery", None, []),
        ("tree-killed", None, []),
    ],
)
def test_a_stopped_run_goes_on_where_it_was(lab, name, answer, script):
    unpack(name)
    lab.serve([*script, FINISH])
    result = runner.resume(name, {"base_url": lab.server.url}, answer)
    assert (result["status"], result["best"], result["refit"]) == ("finished", 2, True)
    assert [(each["hypothesis"], each["approved"]) for each in result["experiments"]] == [
        ("STORED first plan.", True),
        ("STORED second plan.", True),
    ]
    # One that was killed in its delivery had got past the place of the closing review.
    assert result["closing_review"] == (None if name == "killed-in-delivery" else "approved")
    assert all(each["holdout"] for each in result["experiments"]) and lab.server.malformed == []
    assert len(Path(name, "submission.csv").read_text().splitlines()) == 11
    assert predicted(name) == pytest.approx(list(3 * pd.read_csv("new.csv").x), rel=0.05)


@pytest.mark.parametrize("name", ["saved-model", "tree-finished"])
def test_a_run_forks(lab, name):
    unpack(name)
    lab.serve([bash("cp -n experiments/001/code/*.py ."), propose(), FIT_AND_APPLY, FINISH])
    result = runner.fork(name, 1, {"out": "fork", "base_url": lab.server.url})
    assert (result["status"], result["best"]) == ("finished", 2)
    memory = lab.prompts("socrates")[0]
    assert "STORED first plan." in memory and "STORED second plan." not in memory


def test_a_killed_codebase_run_goes_on(lab):
    unpack("codebase-killed")
    result = runner.resume("codebase-killed", {"base_url": lab.serve([FINISH]).server.url})
    assert [each["validation"] for each in result["experiments"]] == [7, 5]
    assert "-SIZE = 10\n+SIZE = 5" in Path(result["patch"]).read_text()


def test_a_finished_codebase_run_forks(lab):
    unpack("codebase-finished")
    edit = bash("sed -i s/7/6/ size.py")
    lab.serve([edit, propose(), call("run_experiment", command="true"), FINISH])
    result = runner.fork("codebase-finished", 1, {"out": "fork", "base_url": lab.server.url})
    assert "-SIZE = 10\n+SIZE = 6" in Path(result["patch"]).read_text()


@pytest.mark.parametrize(
    ("status", "speaker"), [("waiting", "scientist"), ("finished", "socrates")]
)
def test_a_dialogue_takes_an_answer_or_a_follow_up(lab, status, speaker):
    unpack(name := f"dialogue-{status}")
    script = [call("final_answer", answer="43")]
    lab.serve(script, script)
    assert runner.resume(name, {"base_url": lab.server.url}, "Add one.")["answer"] == "43"
    for words in ("STORED problem", "STORED output", "Add one."):
        assert words in lab.prompts(speaker)[0]
