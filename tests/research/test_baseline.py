"""A run begins with a baseline, which agents see, research is judged by, and users may be given.

Each call of the real script spends seconds on imports, so only the first test runs it. The others
put `LINE` in its place. `test_baseline_script.py` tests what the real one learns.
"""

import json

import pandas as pd
import pytest
from lab import APPROVED, FINISH, bash, call, propose, socratic, write_leaky_task

from socratic import InputError, Settings, predict
from socratic.api import runner, steering
from socratic.cli import main
from socratic.experiments.baseline import fit
from socratic.report.status import Status
from socratic.report.text import number
from socratic.run.deadline import Stopped
from socratic.run.folder import RunFolder
from socratic.run.result import read_result

# A line through zero, on whichever of its columns fits best.
LINE = """\
import csv, json, sys
def rows(name): return list(csv.DictReader(open(f"data/{name}.csv")))
if sys.argv[1] == "fit":
    lines = []
    for column in json.load(open("baseline.json"))["columns"]:
        if column["kind"] == "number":
            pairs = [(float(row[column["name"]]), float(row["y"])) for row in rows("train")]
            slope = sum(x * y for x, y in pairs) / sum(x * x for x, _ in pairs)
            lines.append((sum((slope * x - y) ** 2 for x, y in pairs), column["name"], slope))
    json.dump(min(lines), open("model/line.json", "w"))
else:
    _, name, slope = json.load(open("model/line.json"))
    answers = [(row["id"], slope * float(row[name])) for row in rows("test")]
    with open("submission.csv", "w") as out:
        csv.writer(out).writerows([("id", "y"), *answers])
"""
APPLY = """\
import csv, sys
with open("submission.csv", "w") as out:
    print("id,y", file=out)
    for row in csv.DictReader(open("data/test.csv")):
        x, late = float(row["x"]), float(row.get("late", 0))
        print(f"{row['id']},{eval(sys.argv[1])}", file=out)
"""
WRITE = call("write_file", path="apply.py", content=APPLY)


def experiment(formula):
    run = call("run_experiment", command="touch model/m", predict=f"python apply.py '{formula}'")
    return [WRITE, propose(), run]


@pytest.fixture
def task(lab):
    return write_leaky_task(lab.root / "task")


@pytest.fixture
def script(monkeypatch, tmp_path):
    (path := tmp_path / "line.py").write_text(LINE)
    monkeypatch.setattr(fit, "SCRIPT", path)
    return path


def alone(lab, task, **settings):
    values = {"target": "y", "metric": "rmse", "out": str(lab.out), "baseline": True} | settings
    return runner.start("research", str(task), Settings(scientist_model="none", **values))


def test_one_command_and_no_key_give_a_predictor(lab, task, monkeypatch):
    monkeypatch.setenv("SOCRATIC_MODEL", "openai:never-called")
    done = socratic("baseline", task, "--target", "y", "--out", lab.out, "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"], result["reason"]) == (0, "finished", "baseline")
    assert (result["best"], result["experiments"], result["usage"]) == (None, [], {})
    assert result["delivered"]["experiments"] == {"0": 1.0} and result["refit"]
    assert result["delivered"]["holdout"] == result["baseline"]["holdout"] < 3
    assert next(iter(result["delivered"]["leans_on"])) == "late"
    assert result["verdict"]["outcome"] == "better" and "baseline" not in str(result["warnings"])
    assert "socratic resume run --model MODEL" in done.stderr and lab.folder.report.exists()
    submission = pd.read_csv(result["submission"])
    pd.testing.assert_frame_equal(predict(lab.out, task / "test.csv"), submission)


def test_research_goes_on_from_it_and_a_poor_scientist_changes_nothing(lab, task, script):
    first = alone(lab, task)
    submission = lab.folder.submission.read_text()
    script.write_text("raise SystemExit('It must not be fitted again.')")
    lab.serve(experiment('50 * x + late + int(row["shop"][5:])'))
    result = lab.resume(model="scientist", **lab.values(experiments=1, out=str(lab.out)))

    assert (result["best"], [each["id"] for each in result["experiments"]]) == (1, [1])
    assert result["baseline"] == first["baseline"]
    assert lab.folder.submission.read_text() == submission
    assert "Research did not beat the baseline" in result["verdict"]["text"]
    for role in ("scientist", "socrates"):  # Before any plan.
        assert f"rmse {first['baseline']['validation']:.6g}" in lab.prompts(role)[0]
        assert "worse by: late" in lab.prompts(role)[0]
    assert (lab.folder.record(0) / "code" / "baseline.py").read_text() == LINE
    assert len(lab.events("baseline")) == 1


def test_a_stop_during_its_last_fit_blames_no_column(lab, task, script, monkeypatch):
    def train_on_all_columns_only(self, columns, seconds, train=fit.Baseline._train):
        if "late" not in columns:
            raise Stopped
        return train(self, columns, seconds)

    monkeypatch.setattr(fit.Baseline, "_train", train_on_all_columns_only)
    result = lab.serve(experiment("30 * x")).research(task, baseline=True)
    assert result["verdict"]["baseline"]["text"].startswith("Research fell short of the baseline")


def test_it_is_delivered_without_the_column_that_the_scientist_left_out(lab, task, script):
    result = lab.serve(experiment("30 * x")).research(task, baseline=True)
    assert result["delivered"]["experiments"] == {"0": 1.0} and result["best"] == 1
    assert result["delivered"]["columns"] == ["x"]
    assert result["baseline"]["validation"] < 3 < result["delivered"]["validation"] < 5
    assert result["verdict"]["baseline"]["outcome"] == "worse"
    assert "no fair comparison: it also reads 'late'" in result["verdict"]["text"]

    result = steering.exclude(lab.folder, 1)  # Now nothing says which columns are safe.
    assert (result["status"], result["delivered"]) == ("failed", None)


def test_the_verdict_says_what_research_gained_and_what_it_took(lab, task, script):
    script.write_text(LINE.replace("min(lines)", "max(lines)"))
    result = lab.serve(experiment("late")).research(task, baseline=True)
    against = result["verdict"]["baseline"]
    assert against["outcome"] == "better" and against["interval"][0] > 0
    assert against["gain"] == result["baseline"]["holdout"] - result["delivered"]["holdout"]
    tokens = sum(each["input_tokens"] + each["output_tokens"] for each in result["usage"].values())
    assert "Research beat the baseline beyond noise" in result["verdict"]["text"]
    assert f"{tokens:,} tokens" in (lab.folder.best / "README.md").read_text()


def test_it_runs_again_after_a_drop_and_a_new_split(lab, task, script):
    drop = call("drop_columns", columns="late", why="It comes after the outcome.")
    split = call("split_by", columns="shop", why="New shops.")
    result = lab.serve([drop, split, FINISH, FINISH]).research(task, baseline=True)
    leaky, honest, by_shop = (event["validation"] for event in lab.events("baseline"))
    assert leaky < 3 < honest != by_shop == result["baseline"]["validation"]
    for score, prompt in zip((leaky, honest, by_shop), lab.prompts("scientist"), strict=False):
        assert f"rmse {score:.6g}" in prompt
    assert (result["status"], result["delivered"]["columns"]) == ("finished", ["x"])


def test_no_score_from_before_a_new_split_is_given_as_current(lab, task, script):
    drop = call("drop_columns", columns="late", why="It comes after the outcome.")
    split = call("split_by", columns="shop", why="New shops.")
    lab.serve([drop, *experiment("3 * x"), split, *experiment("30 * x")])
    seen, at_the_split = Status(), []

    def listen(event):
        seen.update(event)
        if event["kind"] == "resplit":
            at_the_split.extend([seen.progress(), read_result(lab.folder)["baseline"]])

    settings = lab.settings(baseline=True, experiments=2)
    result = runner.start("research", str(task), settings, runner.Audience(listen))
    *earlier, current = [each["validation"] for each in lab.events("baseline")]
    earlier.append(result["experiments"][0]["validation"])

    briefing, card = lab.prompts("scientist")[5], (lab.folder.best / "README.md").read_text()
    assert "This is session 2" in briefing and f"{current:.6g}" in briefing
    assert not any(f"{score:.6g}" in briefing + card for score in earlier)
    assert "best" not in at_the_split[0] and at_the_split[1] is None
    assert (result["dropped"][0]["before"], result["dropped"][0]["after"]) == (None, None)

    # A fork from between the two has the drop and the first split, with their baseline.
    lab.serve([bash("true"), FINISH, FINISH])
    changes = {"out": "fork", "base_url": lab.server.url, "experiments_per_session": 1}
    runner.fork(lab.out, 1, changes)
    assert not any(f"{current:.6g}" in prompt for prompt in lab.prompts("scientist"))
    assert f"{earlier[1]:.6g}" in lab.prompts("scientist")[1]


def test_a_drop_after_the_end_leaves_the_baseline_to_deliver(lab, task, script):
    lab.serve(experiment("late + x / 100")).research(task, baseline=True)
    result = steering.drop(lab.folder, "late")
    assert (result["best"], result["delivered"]["experiments"]) == (None, {"0": 1.0})
    assert result["baseline"]["validation"] == result["delivered"]["validation"] > 3


def test_a_drop_says_what_it_cost_the_baseline(lab, task, script, capsys):
    before = alone(lab, task)["baseline"]["validation"]
    assert main(["exclude", str(lab.out), "0"]) == 2 and "socratic drop" in capsys.readouterr().err
    assert main(["drop", str(lab.out), "late", "--json"]) == 0
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    (dropped,) = result["dropped"]
    assert (dropped["before"], dropped["after"]) == (before, result["delivered"]["validation"])
    assert f"Holdout: {number(result['delivered']['holdout'])}" in printed.err

    lab.serve([FINISH, FINISH])
    assert lab.resume(model="scientist", **lab.values())["dropped"] == [dropped]
    assert lab.folder.report.read_text().count("Session 1") == 1


def test_after_a_kill_it_waits_for_a_drop_that_came_meanwhile(lab, task, script):
    def die(event):
        if event.get("doing"):
            raise KeyboardInterrupt

    settings = Settings(scientist_model="none", target="y", out=str(lab.out), baseline=True)
    runner.start("research", str(task), settings, runner.Audience(die))
    steering.drop(lab.folder, "late")
    result = runner.resume(lab.out)
    assert len(lab.events("baseline")) == 1 and result["dropped"][0]["before"] is None
    assert (result["status"], result["delivered"]["columns"]) == ("finished", ["x"])


def test_it_gets_the_closing_review_when_no_experiment_is_left(lab, task, script):
    drop = call("drop_columns", columns="late", why="It comes after the outcome.")
    failing = [propose(), call("run_experiment", command="false"), propose()]
    lab.serve([*failing, FINISH, drop, FINISH], [APPROVED, "When is late known?", APPROVED])
    result = lab.research(task, baseline=True, closing_review=True)
    assert "**The baseline**" in lab.prompts("socrates")[1]
    assert (result["closing_review"], result["delivered"]["columns"]) == ("approved", ["x"])


def test_the_scientist_can_build_on_its_code(lab, task, script):
    copy = bash(
        "cp experiments/000/code/* . && chmod u+w baseline.* ; sed -i s/min/max/ baseline.py"
    )
    run = call("run_experiment", command="python baseline.py fit", predict="python baseline.py go")
    result = lab.serve([copy, propose(), run]).research(task, baseline=True)
    assert result["experiments"][0]["validation"] > result["baseline"]["validation"]
    shown = lab.prompts("socrates")[0]
    assert "+    json.dump(max(lines)" in shown and "import csv" not in shown


def test_a_fork_keeps_it(lab, task, script):
    result = lab.serve(experiment("late")).research(task, baseline=True)
    script.write_text("raise SystemExit('It must not be fitted again.')")
    lab.folder.baseline_seconds.write_text("9000")  # As after long fits that came later.
    fork = runner.fork(lab.out, 1, {"out": "fork"})
    assert fork["baseline"] == result["baseline"] and "baseline" not in str(fork["warnings"])
    assert 0 < float(RunFolder(lab.root / "fork").baseline_seconds.read_text()) < fork["seconds"]


@pytest.mark.parametrize(
    ("source", "hours", "cause"),
    [
        ("import time; time.sleep(60)", 0.005, "a tenth of --hours"),
        ("import lightgbm_not_there", 6, "Install lightgbm"),
    ],
)
def test_one_that_fails_says_why(lab, task, script, source, hours, cause):
    script.write_text(source)
    result = alone(lab, task, hours=hours)
    assert (result["status"], result["baseline"]) == ("failed", None)
    assert cause in str(result["warnings"]) and result["seconds"] < 50

    script.write_text(LINE)
    assert runner.resume(lab.out, {"hours": 6})["status"] == "finished"


def test_research_goes_on_where_it_does_not_apply(lab, task):
    (task / "images").mkdir()
    table = pd.read_csv(task / "train.csv")[["id", "y"]]
    table["image"] = [f"images/{number}.png" for number in table.id]
    for name in table.image:
        (task / name).write_text(name)
    table.to_csv(task / "train.csv", index=False)
    (task / "test.csv").unlink()
    with pytest.raises(InputError, match="no images"):
        alone(lab, task)
    result = lab.serve([FINISH, FINISH]).research(task, baseline=True)
    assert (result["reason"], result["baseline"]) == ("finish", None)
    assert sum("There is no baseline" in note["text"] for note in lab.events("note")) == 1


def test_no_baseline_turns_it_off(lab, task, monkeypatch, capsys):
    monkeypatch.delenv("SOCRATIC_BASELINE")
    assert Settings().baseline
    flags = lab.serve([FINISH, FINISH]).flags(target="y")
    assert main(["research", str(task), "--no-baseline", "--json", *flags]) == 1
    assert json.loads(capsys.readouterr().out)["baseline"] is None
