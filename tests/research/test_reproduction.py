"""What is delivered is what was measured: the reproduction, the checked refit and the ensemble."""

import csv
import shutil

import pytest
from lab import MODEL, WRITE, bash, call, propose, run, write_table

from socratic.agents.budget import Budget
from socratic.cli import main
from socratic.report.summary import summary
from socratic.run.folder import RunFolder
from socratic.run.result import read_result
from socratic.tasks.scoring import score as scoring
from socratic.tools.sandbox.policy import enforcement

BY_POSITION = """\
import csv, json, os
rows = list(csv.DictReader(open("data/test.csv")))
if not os.path.exists("cache.json"):
    json.dump([3 * float(row["x"]) for row in rows], open("cache.json", "w"))
with open("submission.csv", "w") as out:
    print("id,y", file=out)
    for row, guess in zip(rows, json.load(open("cache.json"))):
        print(f"{row['id']},{guess}", file=out)
"""
BY_ID = """\
import csv, json
rows = list(csv.DictReader(open("data/test.csv")))
with open("submission.csv", "w") as out:
    print("id,y", file=out)
    for row in rows:
        print(f"{row['id']},{json.load(open('preds.json'))[row['id']]}", file=out)
"""
TO_JSON = """python model.py 3; python -c "import csv, json
json.dump(dict(csv.reader(open('submission.csv'))), open('preds.json', 'w'))"
"""
AVERAGE = """\
import csv, glob
files = [{r["id"]: float(r["y"]) for r in csv.DictReader(open(f))} for f in glob.glob("preds/*")]
with open("submission.csv", "w") as out:
    print("id,y", file=out)
    for row in csv.DictReader(open("data/test.csv")):
        print(f"{row['id']},{sum(f[row['id']] for f in files) / max(len(files), 1)}", file=out)
"""
PICKLED = MODEL.replace(
    "slope = float(sys.argv[1])",
    "import pickle\ntry:\n    slope = pickle.load(open('slope.pkl', 'rb'))\n"
    "except OSError:\n    slope = 0",
)
PLACEHOLDER = """\
import shutil
shutil.copyfile("data/sample_submission.csv", "submission.csv")
assert len(open("data/train.csv").readlines()) == 121, "unexpected rows"
"""
# Its noise differs in a fresh folder, which has no task.md.
NOISE = "random.Random(row['x'] + str(os.path.exists('task.md'))).gauss(0, 1)"
SEEDED = MODEL.replace("csv,", "csv, os, random,").replace("['x'])}", f"['x']) + {NOISE}}}")
PICKLE = "python -c \"import pickle; pickle.dump(3.0, open('slope.pkl', 'wb'), 4)\""
CASES = {
    "averaged predictions": (
        AVERAGE,
        "mkdir preds; python model.py 3; mv submission.csv preds/1.csv",
        False,
        "lacks preds/1.csv",
    ),
    "cache by position": (BY_POSITION, "python case.py", False, "It scored"),
    "cache by id": (BY_ID, TO_JSON, False, "preds.json (a cache by id)"),
    "placeholder and crash": (PLACEHOLDER + MODEL, "true", True, "unexpected rows"),
    "pickle in a try": (PICKLED, PICKLE, False, "lacks slope.pkl"),
}


@pytest.fixture
def task(tmp_path):
    write_table(tmp_path / "task" / "train.csv")
    write_table(tmp_path / "task" / "test.csv", rows=30, labelled=False, first=500)
    return tmp_path / "task"


def write(code):
    return call("write_file", path="case.py", content=code)


def experiment(command):
    return call("run_experiment", command=command)


def slopes(lab, task):
    with lab.folder.submission.open() as got, (task / "test.csv").open() as wanted:
        pairs = zip(csv.DictReader(got), csv.DictReader(wanted), strict=True)
        return {round(float(ours["y"]) / float(theirs["x"]), 3) for ours, theirs in pairs}


@pytest.mark.parametrize("case", CASES)
def test_code_that_scores_well_and_cannot_be_refitted_is_caught(lab, task, case):
    code, before, reproduced, cause = CASES[case]
    script = [
        WRITE,
        write(code),
        bash(before),
        propose(),
        experiment("python case.py 3 2>&1 | tail"),
    ]
    result = lab.serve(script).research(task)
    assert result["experiments"][0]["reproduced"] is reproduced
    assert result["refit"] is False and slopes(lab, task) == {3}
    assert cause in str(result["warnings"])
    assert result["predictor"] == ("trains" if reproduced else None)


def test_both_agents_hear_why_and_the_mended_code_is_delivered(lab, task):
    cached = [write(BY_POSITION), bash("python case.py"), propose(), experiment("python case.py")]
    result = lab.serve([WRITE, *cached, propose(), run(3)]).research(task, experiments=2)
    holdout = f"{result['experiments'][0]['holdout']:.4g}"
    for role in ("scientist", "socrates"):
        assert "did not reproduce" in lab.prompts(role)[-1] and holdout not in lab.prompts(role)[-1]
    assert [each["reproduced"] for each in result["experiments"]] == [False, True]
    assert (result["best"], result["refit"]) == (1, True)
    assert result["delivered"]["experiments"] == {"2": 1}


def test_honest_code_with_another_seed_and_a_file_of_settings_passes(lab, task):
    files = [WRITE, write(SEEDED), bash(f"echo 3 > slope.txt; {TO_JSON}")]
    script = [*files, propose(), experiment("python case.py $(cat slope.txt)")]
    result = lab.serve(script).research(task)
    assert result["experiments"][0]["reproduced"] and result["refit"]


def test_a_slow_experiment_is_not_reproduced_while_time_is_short(lab, monkeypatch):
    monkeypatch.setattr(Budget, "seconds_left", lambda self, reserve=True: 9)
    slow_once = experiment("[ -e task.md ] && sleep 1; python model.py 3")
    lab.serve([WRITE, propose(), slow_once]).research()
    assert lab.events("experiment")[0]["reproduced"] is None


@pytest.mark.skipif(enforcement("auto") == "none", reason="needs Landlock")
def test_a_reproduction_cannot_reach_the_run(lab):
    paths = f"{lab.out}/{{workspace/model.py,experiments/001/plan.md,data/test.csv}}"
    count = f"n=0; for p in {paths}; do cat $p &>/dev/null && ((++n)); done; echo It read $n."
    reading = experiment(f"{count}; ((n == 3)) && python model.py 3")
    result = lab.serve([WRITE, propose(), reading]).research()
    assert result["experiments"][0]["reproduced"] is False
    assert "It read 0." in lab.events("experiment")[0]["reproduction_fault"]


def test_a_command_may_name_an_earlier_experiments_code(lab):
    older = experiment("python experiments/001/code/model.py 3")
    result = lab.serve([WRITE, propose(), run(9), propose(), older]).research(experiments=2)
    assert result["experiments"][1]["reproduced"] and result["refit"]


def test_the_ensemble_is_delivered_and_is_the_headline(lab, task):
    script = [WRITE, propose(), run(2), propose(), run(4.2), propose(), run(30)]
    result = lab.serve(script).research(task, experiments=3)
    given, best = result["delivered"], result["experiments"][0]
    weights = given["experiments"]
    assert result["best"] == 1 and {"1", "2"} <= set(weights)
    slope = sum(weights.get(n, 0) * each for n, each in [("1", 2), ("2", 4.2), ("3", 30)])
    assert slopes(lab, task) == {round(slope, 3)} and given["holdout"] < best["holdout"]
    with (lab.folder.data / "test.csv").open() as rows, (lab.root / "own.csv").open("w") as out:
        out.writelines(
            ["id,y\n", *(f"{r['id']},{slope * float(r['x'])}\n" for r in csv.DictReader(rows))]
        )
    own = scoring.score(lab.folder, lab.root / "own.csv", "holdout")
    assert [given["holdout"], *given["holdout_interval"]] == pytest.approx(list(own))
    shown = "\n".join(line.text for line in summary(result, {}))
    assert f"Holdout: {given['holdout']:.4g}" in shown and "an ensemble of experiments" in shown
    assert "Holdout rmse, ensemble" in lab.folder.report.read_text()

    shutil.copytree(lab.out, "copy", symlinks=True)
    assert main(["exclude", "copy", "2"]) == 0
    assert "2" not in read_result(RunFolder.open("copy"))["delivered"]["experiments"]

    alone = lab.resume(ensemble=False)
    assert alone["delivered"]["experiments"] == {"1": 1} and slopes(lab, task) == {2}
    assert alone["delivered"]["holdout"] == best["holdout"]


def test_a_member_that_fails_its_check_is_left_out(lab, task):
    brittle = experiment("cat cache.csv && python model.py 4.2")
    script = [WRITE, propose(), run(2), bash("touch cache.csv"), propose(), brittle]
    result = lab.serve(script).research(task, experiments=2)
    assert result["delivered"]["experiments"] == {"1": 1} and slopes(lab, task) == {2}
    assert result["refit"] and result["experiments"][1]["reproduced"] is False
