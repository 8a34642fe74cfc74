import csv
import subprocess

import pytest
from lab import WRITE, bash, call, propose, run, write_table

from socratic.tools.sandbox.policy import enforcement

# Predicts the number of training rows, which tells a refit from the experiment.
COUNT = call("run_experiment", command="python model.py $(tail -n +2 data/train.csv | wc -l)")


@pytest.fixture
def task(tmp_path):
    write_table(tmp_path / "task" / "train.csv")
    write_table(tmp_path / "task" / "test.csv", rows=7, labelled=False, first=3)
    return tmp_path / "task"


def slopes(lab, task):
    with lab.folder.submission.open() as got, (task / "test.csv").open() as wanted:
        pairs = list(zip(csv.DictReader(got), csv.DictReader(wanted), strict=True))
    assert all(ours["id"] == theirs["id"] for ours, theirs in pairs)
    return {round(float(ours["y"]) / float(theirs["x"])) for ours, theirs in pairs}


def rows_after_a_rerun(lab, result):
    (lab.folder.best / "submission.csv").unlink(missing_ok=True)
    subprocess.run(result["rerun"], shell=True, check=True, cwd="/")
    return len((lab.folder.best / "submission.csv").read_text().splitlines()) - 1


def test_the_best_code_is_refitted_on_all_rows_for_the_users_own_ids_and_reruns(lab, task):
    result = lab.serve([WRITE, propose(), COUNT]).research(task, target=None)
    assert result["refit"] is True and slopes(lab, task) == {200}
    assert rows_after_a_rerun(lab, result) == 7


def test_a_fresh_folder_has_the_workspaces_folders_and_none_of_its_caches(lab):
    cached = call("run_experiment", command="cat cache.csv && python model.py 3")
    logged = call("run_experiment", command="touch out/log && python model.py 3")
    script = [WRITE, bash("mkdir out; touch cache.csv"), propose(), cached, logged]
    result = lab.serve(script).research()
    assert "lacks cache.csv (a table or log)" in lab.outputs("run_experiment")[0]
    assert result["refit"] and subprocess.run(result["rerun"], shell=True).returncode == 0


def test_a_worse_experiment_never_overwrites_the_best(lab, task):
    lab.serve([WRITE, propose(), run(3), propose(), run(9)]).research(task)
    assert lab.resume(experiments=2)["best"] == 1 and slopes(lab, task) == {3}


def test_an_error_still_delivers_the_best_so_far(lab, task):
    result = lab.serve([WRITE, propose(), run(3), {"status": 401}]).research(task, experiments=2)
    assert (result["status"], result["reason"], result["best"]) == ("failed", "error", 1)
    assert slopes(lab, task) == {3}


def test_an_error_after_a_resume_keeps_what_was_delivered(lab, task):
    script = [WRITE, propose(), run(2), propose(), run(4.2), {"status": 401}]
    before = lab.serve(script).research(task, experiments=2)
    submission = lab.folder.submission.read_bytes()
    after = lab.resume(experiments=3)
    assert after["reason"] == "error" and after["refit"]
    assert after["delivered"] == before["delivered"] and len(after["delivered"]["experiments"]) == 2
    assert lab.folder.submission.read_bytes() == submission


@pytest.mark.skipif(enforcement("auto") == "none", reason="needs Landlock")
def test_the_refit_leaves_no_labels_for_a_later_session(lab, task):
    stash = f"for d in $HOME $TMPDIR {lab.folder.workspace}; do cp data/train.csv $d/all.csv; done"
    experiment = call("run_experiment", command=f"{stash}; true", predict="python model.py 3")
    look = bash("cat $HOME/all.csv $TMPDIR/all.csv all.csv ../best/data/train.csv 2>&- | wc -l")
    assert lab.serve([WRITE, propose(), experiment, look, propose(), run()]).research(task)["refit"]
    lab.resume(experiments=2)
    assert lab.outputs("bash")[0].split()[0] == str(3 * 121)


@pytest.mark.skipif(enforcement("auto") == "none", reason="needs Landlock")
def test_code_that_reads_the_old_table_does_not_pass_for_a_refit(lab, task):
    command = f"head -1 {lab.folder.workspace}/data/train.csv"
    experiment = call("run_experiment", command=command, predict="python model.py 3")
    result = lab.serve([WRITE, propose(), experiment]).research(task)
    assert (result["best"], result["refit"]) == (1, False)
