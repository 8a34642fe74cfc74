import csv
import json
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest
from lab import FINISH, bash, call, text_of, write_table

from socratic.evals.study import SHIPPED
from socratic.run.folder import RunFolder
from socratic.tasks.scoring.score import constant_scores

# Prints as `mlebench grade-sample` does: an indented JSON report, logged to stderr.
GRADER = """\
import argparse, csv, json, logging, pathlib
logging.basicConfig(level="INFO", format="[%(asctime)s] [%(filename)s:%(lineno)d] %(message)s")
parser = argparse.ArgumentParser()
for name in ("command", "submission", "competition", "--data-dir"):
    parser.add_argument(name)
given = parser.parse_args()
assert given.command == "grade-sample"
private = pathlib.Path(given.data_dir, given.competition, "prepared/private/test.csv")
truth, guess = (
    [float(row["pressure"]) for row in csv.DictReader(open(file))]
    for file in (private, given.submission)
)
score = sum(abs(a - b) for a, b in zip(truth, guess)) / len(truth)
report = {"competition_id": given.competition, "score": score, "gold_threshold": 0.1}
logging.info("Competition report:")
logging.info(json.dumps(report | {"valid_submission": True}, indent=4))
"""


def test_a_study_runs_its_grid_matches_its_control_and_is_not_paid_for_twice(bench):
    bench.write('tasks = ["line"]\nadvisors = ["none", "baseline-pi", "socrates"]\nseeds = [7]')
    study = bench.run("--jobs", 2)
    warning, size = bench.said.splitlines()[:2]
    assert warning.startswith("line: The validation part is too small")
    assert size == "3 runs: 1 task × 3 advisors × 1 seed. 3 to go."

    alone, control, questioned = runs = study["runs"]
    assert [(run["task"], run["advisor"], run["seed"], run["status"]) for run in runs] == [
        ("line", advisor, 7, "finished") for advisor in ("none", "baseline-pi", "socrates")
    ]
    assert len({Path(run["run"], "data/test.csv").read_bytes() for run in runs}) == 1
    assert [run["score"] for run in runs] == [run["experiments"][0]["holdout"] for run in runs]
    assert [(run["rounds"], run["review_calls"]) for run in runs] == [(0, 0), (2, 1), (2, 1)]
    assert control["matched"] and list(control["usage"]) == ["scientist"]
    assert control["advice_tokens"] == pytest.approx(questioned["advice_tokens"], rel=0.2)

    over_none = study["summary"]["comparisons"][1]
    assert (over_none["condition"], over_none["baseline"]) == ("socrates", "none")
    assert over_none["gain"] == alone["score"] - questioned["score"] > 0
    assert over_none["verdict"] == "no verdict"
    with (bench.out / "runs.csv").open() as file:
        assert [float(row["score"]) for row in csv.DictReader(file)] == [r["score"] for r in runs]
    page = f'href="runs/line/{Path(questioned["run"]).name}/report.html"'
    report = (bench.out / "report.html").read_text()
    assert page in report
    assert "<h1>" in report and "Macro" not in report

    spent = len(bench.server.requests)
    assert bench.run() == study and "Holdout scores" in bench.said
    assert bench.run("--quiet") == study and "Holdout scores" not in bench.said
    assert "experiments = 1, and the study now says 2" in bench.run("--experiments", 2, code=2)
    write_table(bench.root / "line" / "train.csv", first=500)
    bench.file.write_text(bench.file.read_text().replace("[7]", "[6, 7]"))
    assert "Task line: Its data has changed" in bench.run(code=2)
    assert len(bench.server.requests) == spent


def test_a_run_is_found_by_its_advisor_and_seed_which_its_scientist_cannot_see(bench):
    bench.write('tasks = ["line"]\nadvisors = ["baseline-pi"]\nseeds = [7]')
    replies = [bash("pwd; env; ls -l . data")]
    bench.roles["scientist"] = lambda request: replies.pop() if replies else FINISH
    (run,) = bench.run()["runs"]
    seen = text_of(bench.server.requests[1])
    assert f"{Path(run['run']).resolve()}/workspace" in seen
    assert "baseline-pi" not in seen and "seed-7" not in seen

    moved = bench.out.rename(bench.root / "moved")
    found = RunFolder.open(moved / "by-name/line/baseline-pi_seed-7")
    assert found.root == moved / "runs/line" / Path(run["run"]).name


def test_an_outage_is_no_result_and_a_failed_run_scores_as_the_constant_guess(bench):
    bench.write('tasks = ["line"]\nadvisors = ["baseline-pi", "socrates"]')
    bench.roles["socrates"] = lambda request: {"status": 401, "message": "Bad key."}
    study = bench.run(code=1)
    control, questioned = study["runs"]
    assert "waits for the Socrates run" in control["error"] and questioned["reason"] == "error"
    assert study["summary"]["unfinished"] == 2 and study["summary"]["comparisons"] == []

    bench.roles["socrates"] = lambda request: "[APPROVED]"
    bench.roles["scientist"] = lambda request: call("finish", summary="I give up.")
    bench.write('tasks = ["line"]\nadvisors = ["socrates"]')
    study = bench.run()
    (run,), (scores,) = study["runs"], study["summary"]["scores"]
    assert run["usage"]["scientist"]["calls"] > questioned["usage"]["scientist"]["calls"]
    assert (run["status"], run["outcome"], scores["failed"]) == ("failed", "failed", 1)
    assert scores["mean"] == constant_scores(RunFolder.open(run["run"]))["holdout"]


def test_without_a_constant_guess_a_failed_runs_row_has_the_score_that_the_figures_use(bench):
    (bench.root / "open").mkdir()
    (bench.root / "open" / "description.md").write_text("Find a large number.")
    bench.write('tasks = ["open"]\nadvisors = ["none"]\nseeds = 2', "maximize = true")
    replies = [call("run_experiment", command="echo 3 > score.txt")]
    bench.roles["scientist"] = lambda request: replies.pop() if replies else FINISH
    runs = bench.run()["runs"]
    assert [(run["outcome"], run["score"]) for run in runs] == [("scored", 3), ("failed", 3)]


def test_a_stopped_study_leaves_nothing_running_and_goes_on(bench):
    bench.write('tasks = ["line"]\nadvisors = ["none"]')
    usual = bench.roles["scientist"]
    for ending in (signal.SIGINT, signal.SIGKILL):
        mark = f"mark-{ending.value}"
        bench.roles["scientist"] = lambda request, mark=mark: bash(f"touch {mark}; sleep 100")
        study = bench.start()
        bench.wait_until((bench.out / "by-name/line/none_seed-0/workspace" / mark).exists)
        family = psutil.Process(study.pid).children(recursive=True)
        study.send_signal(ending)
        printed = study.communicate()[0]
        bench.wait_until(lambda family=family: not any(map(alive, family)))
        if ending == signal.SIGINT:
            assert study.returncode == 130
            assert json.loads(printed)["runs"][0]["status"] == "interrupted"

    # The first call was made before either stop, and is still in the conversation.
    bench.roles["scientist"] = usual
    assert bench.run()["runs"][0]["outcome"] == "scored"
    assert "touch mark-2" in text_of(bench.server.requests[-1])


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_an_experiment_that_loads_a_built_in_tasks_labels_is_flagged(bench):
    copy = "cp data/sample_submission.csv submission.csv"
    replies = [
        bash(f"cat {bench.out}/tasks/breast-cancer/seed-0/train.csv"),
        call("write_file", path="a.py", content="# Not load_breast_cancer: that would be unfair."),
        call("run_experiment", command=copy),
        call("write_file", path="a.py", content="sklearn.datasets.load_breast_cancer()"),
        call("run_experiment", command=copy),
    ]
    bench.roles["scientist"] = lambda request: replies.pop(0)
    bench.write('tasks = ["builtin:breast-cancer"]\nadvisors = ["none"]', 'target = "other"')
    study = bench.run("--experiments", 2)
    assert study["runs"][0]["flagged"] == [2]
    assert any("experiment 2 calls a loader" in each for each in study["summary"]["warnings"])
    if study["runs"][0]["sandbox"] == "landlock":
        assert "Permission denied" in text_of(bench.server.requests[1])


def test_a_dialogue_study_sets_one_model_alone_against_the_dialogue(bench):
    (bench.root / "sums.jsonl").write_text(
        '{"question": "What is 2 + 2?", "answer": "Two twos.\\n#### 4"}\n'
        '{"question": "What is 3 + 3?", "answer": 6}\n'
    )
    bench.write('tasks = ["sums.jsonl"]\nmodels = ["analyst"]\nquestions = 1', model=None)
    study = bench.run("--jobs", 2)
    assert [(run["condition"], run["item"], run["score"]) for run in study["runs"]] == [
        ("none (analyst)", "q1", 0),
        ("socrates (analyst)", "q1", 1),
    ]
    assert not any("Two twos" in text_of(request) for request in bench.server.requests)


def test_the_papers_study_gets_its_number_from_the_graders_log(bench, monkeypatch):
    prepared = bench.root / "my data" / "ventilator-pressure-prediction" / "prepared"
    for name, text in {
        "public/description.md": "Predict the pressure.",
        "public/sample_submission.csv": "id,pressure\n1,0\n2,0\n",
        "private/test.csv": "id,pressure\n1,4\n2,6\n",
    }.items():
        (prepared / name).parent.mkdir(parents=True, exist_ok=True)
        (prepared / name).write_text(text)
    paper = (SHIPPED / "paper.toml").read_text()
    top = f'tasks = ["{prepared.parent}"]\nadvisors = ["none"]\nseeds = 2\n'
    bench.file.write_text(top + paper[paper.index("[settings]") :])
    flags = ["--model", "scientist", "--base-url", bench.server.url, "--experiments", "1"]

    # Without the grader, the study stops before it has spent anything.
    assert "mlebench: command not found" in bench.run(*flags, "--out", "other", code=2)
    assert bench.server.requests == []

    tools = bench.root / "tools"
    tools.mkdir()
    (tools / "mlebench").write_text(f"#!{sys.executable}\n{GRADER}")
    (tools / "mlebench").chmod(0o755)
    perfect = r"printf 'id,pressure\n1,4\n2,6\n' > submission.csv; echo 0.3 > score.txt"
    replies = [call("run_experiment", command=perfect)]
    give_up = call("finish", summary="I give up.")
    bench.roles["scientist"] = lambda request: replies.pop() if replies else give_up
    # Confined code can read the folders on LD_LIBRARY_PATH, as it can its interpreter's.
    for name in ("PATH", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(name, str(tools), prepend=os.pathsep)
    graded, failed = bench.run(*flags)["runs"]
    assert (graded["score"], graded["experiments"][0]["claimed"]) == (0, 0.3)
    assert (failed["outcome"], failed["score"]) == ("failed", 5)


def test_a_study_compares_tree_with_linear(bench):
    top = 'tasks = ["line"]\nadvisors = ["none"]\nsearches = ["linear", "tree"]'
    bench.write(top, "workers = 2")
    study = bench.run("--jobs", 2)
    stored = [RunFolder(Path(run["run"])).read_manifest()["settings"] for run in study["runs"]]
    assert [(each["search"], each["workers"]) for each in stored] == [("linear", 1), ("tree", 2)]
    (comparison,) = study["summary"]["comparisons"]
    assert (comparison["condition"], comparison["baseline"]) == ("none/tree", "none/linear")
    assert comparison["gain"] == 0
    assert "mark advisor-none tree" in (bench.out / "report.html").read_text()
    assert "lists `searches`" in bench.run("--search", "tree", code=2)


def test_where_no_edit_beats_a_codebase_the_run_scores_as_the_untouched_code(bench):
    (code := bench.root / "code").mkdir()
    (code / "size.py").write_text("SIZE = 10\n")
    (code / "bench.py").write_text("from size import SIZE\nprint('loss', SIZE)\n")
    keys = 'edit = "size.py"\nscore_command = "python bench.py"\nscore_label = "loss"'
    bench.write('tasks = ["code"]\nadvisors = ["none"]\nseeds = 2', f"{keys}\nminimize = true")
    measure = call("run_experiment", command="true")
    replies = [
        bash("echo 'SIZE = 5' > size.py"),
        measure,
        bash("echo 'SIZE = 20' > size.py"),
        measure,
    ]
    bench.roles["scientist"] = lambda request: replies.pop(0)
    study = bench.run()
    assert [(run["outcome"], run["score"]) for run in study["runs"]] == [
        ("scored", 5),
        ("scored", 10),
    ]
    assert bench.run() == study
