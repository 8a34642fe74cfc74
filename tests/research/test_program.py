"""One program is scored and delivered: the row check, the evidence, the refit and the ensemble."""

import csv
import json
import shutil
import subprocess
from datetime import date, timedelta

import pandas as pd
import pytest
from lab import FINISH, WRITE, bash, call, propose, run, write_table
from programs import program, write_rows

import socratic
from socratic import Settings
from socratic.agents.run import Run
from socratic.cli import main
from socratic.experiments import evidence
from socratic.experiments import program as program_module
from socratic.report.summary import summary
from socratic.run.folder import RunFolder
from socratic.run.result import read_result
from socratic.tasks.scoring import score as scoring
from socratic.tools.sandbox.policy import enforcement

WORTH = {"07": 900, "A1": 100, "B2": 500}
MEANS = """
for code in {r["code"] for r in train}:
    ys = [float(r["y"]) for r in train if r["code"] == code]
    m[code] = sum(ys) / len(ys)
"""
SLOPE = "m['a'] = sum(float(r['y']) for r in train) / sum(float(r['x']) for r in train)"
LINE = "m['a'] * float(r['x'])"


def shops(draw, number):
    code, x = draw.choice(list(WORTH)), round(draw.uniform(0, 100), 1)
    return {"code": code, "x": x, "y": round(WORTH[code] + 3 * x + draw.gauss(0, 40), 2)}


def days(draw, number):
    x = round(draw.uniform(0, 10), 2)
    day = date(2023, 1, 1) + timedelta(number)
    return {"day": day.strftime("%d/%m/%Y"), "x": x, "y": round(3 * x + draw.gauss(0, 4), 2)}


@pytest.fixture
def task(tmp_path):
    write_table(tmp_path / "task" / "train.csv")
    write_table(tmp_path / "task" / "test.csv", rows=30, labelled=False, first=500)
    return tmp_path / "task"


@pytest.fixture
def commands(monkeypatch):
    """The commands that ran in a fresh folder."""
    ran, real = [], program_module.run_fresh

    def run_fresh(run, files, inputs, command, *more, **options):
        ran.append(command.splitlines()[-1])
        return real(run, files, inputs, command, *more, **options)

    monkeypatch.setattr(program_module, "run_fresh", run_fresh)
    return ran


def slopes(lab, task):
    with lab.folder.submission.open() as got, (task / "test.csv").open() as wanted:
        pairs = zip(csv.DictReader(got), csv.DictReader(wanted), strict=True)
        return {round(float(ours["y"]) / float(theirs["x"]), 3) for ours, theirs in pairs}


def predicted(lab, **columns):
    return list(socratic.predict(lab.out, pd.DataFrame(columns)).y)


def test_a_winner_trains_twice_and_no_sealed_row_enters_the_workspace(lab, commands):
    said = "print('Asked for', len(rows))"
    script = [*program(f"0.5 * {LINE}", SLOPE), *program(LINE, SLOPE, said)]
    result = lab.serve(script).research(experiments=2, ensemble=False)
    assert (result["best"], result["refit"], result["predictor"]) == (2, True, "saved")
    assert commands.count("python fit.py") == 1  # Each has also run once in the workspace.
    assert [each["reproduced"] for each in result["experiments"]] == [True, True]
    assert "Asked for 80" in (lab.folder.record(2) / "log.txt").read_text()
    shown, train = (pd.read_csv(lab.folder.data / name) for name in ("test.csv", "train.csv"))
    assert set(shown.id) <= set(train.id) and "y" not in shown
    assert list(pd.read_csv(lab.folder.data / "sample_submission.csv").id) == list(shown.id)
    table = pd.read_csv(lab.table)
    assert predicted(lab, x=[1]) == pytest.approx([table.y.sum() / table.x.sum()])
    for words in ("validation has 40", "on all 200 labelled rows", "as it was when it ran"):
        assert words in lab.prompts("scientist")[0]


def test_no_holdout_score_exists_before_the_run_ends(lab):
    script = [*program(LINE, SLOPE), call("ask_human", question="More?")]
    assert lab.serve(script).research(experiments=2)["status"] == "waiting"
    assert not lab.folder.holdout(1).exists()
    train = pd.read_csv(lab.folder.data / "train.csv")  # Meanwhile the scored model predicts.
    assert predicted(lab, x=[1]) == pytest.approx([train.y.sum() / train.x.sum()])


BY_THE_BATCH = {
    "category codes": (
        "m[sorted(m)[sorted({each['code'] for each in rows}).index(r['code'])]]",
        "",
        "among all the rows",
    ),
    "a lone 07 is read as 7": (
        "m.get(str(read(r['code'])), 0)",
        "read = int if all(r['code'].isdigit() for r in rows) else str",
        "it gave 0 for a row",
    ),
    "centring": (
        "m[r['code']] + 3 * (float(r['x']) - mean)",
        "mean = sum(float(r['x']) for r in rows) / len(rows)",
        "among all the rows",
    ),
    "a crash on one row": ("m[r['code']]", "rows[1]", "IndexError"),
}


@pytest.mark.parametrize("case", BY_THE_BATCH)
def test_an_answer_that_depends_on_the_batch_is_a_failed_attempt(lab, case):
    guess, before, cause = BY_THE_BATCH[case]
    mended = [*program("m[r['code']]", MEANS)[1:2], program("")[-1]]
    result = lab.serve([*program(guess, MEANS, before), *mended]).research(
        write_rows(lab.root / "shops.csv", shops)
    )
    failed, scored = lab.events("experiment")
    assert (failed["status"], failed["validation"], failed["reproduced"]) == ("failed", None, False)
    for told in (lab.outputs("run_experiment")[0], lab.folder.memory.read_text()):
        assert "failed the row check" in told and cause in told
    assert scored["reproduced"] and result["refit"]
    assert predicted(lab, code=["07"]) == pytest.approx([1050], abs=30)


def test_codes_from_the_batch_are_found_in_a_column_that_the_highest_row_has_first(lab):
    def make(draw, number):
        x, kind = draw.uniform(0, 10), draw.choice("ab")
        x = x if kind == "a" else 0.9 * x + 0.3 * (x < 1)
        return {"x": x, "kind": kind, "y": 30 * x + 5 * (kind == "b") + draw.gauss(0, 25)}

    guess = "30 * float(r['x']) + 5 * sorted({each['kind'] for each in rows}).index(r['kind'])"
    script = [*program(guess), FINISH, FINISH]
    assert lab.serve(script).research(write_rows(lab.root / "kinds.csv", make))["best"] is None


def test_filling_gaps_with_the_batchs_mean_is_a_failed_attempt(lab):
    def make(draw, number):
        row = days(draw, number)
        return {"x": "" if number % 12 == 0 else row["x"], "y": row["y"]}

    mean = "xs = [float(r['x']) for r in rows if r['x']]; mean = sum(xs) / len(xs)"
    script = [*program("3 * float(r['x'] or mean)", "", mean), FINISH, FINISH]
    result = lab.serve(script).research(write_rows(lab.root / "gaps.csv", make))
    assert result["best"] is None and "failed the row check" in lab.outputs("run_experiment")[0]


def test_a_lone_command_that_depends_on_the_batch_is_never_delivered(lab):
    guess, before, _ = BY_THE_BATCH["centring"]
    lone = call("run_experiment", command="mkdir -p model; python fit.py && python predict.py")
    script = [*program(guess, MEANS, before, lone), FINISH, FINISH]
    result = lab.serve(script).research(write_rows(lab.root / "shops.csv", shops))
    assert result["best"] is None and not lab.folder.best.exists()


def test_a_random_model_passes_and_predicts(lab):
    noisy = program(f"{LINE} + random.gauss(0, 0.5)", SLOPE, "import random")
    result = lab.serve(noisy).research()
    assert result["experiments"][0]["reproduced"] and result["refit"]
    assert predicted(lab, x=[10]) == pytest.approx([30], abs=5)


LAGS = "by_step = {int(each['step']): float(each['lag']) for each in rows}"


@pytest.mark.parametrize(("offset", "status"), [("+ 1", "failed"), ("- 1", "scored")])
def test_in_a_split_by_time_an_answer_may_use_earlier_rows_and_no_later_one(lab, offset, status):
    noise = [0.0]

    def make(draw, number):
        noise.append(round(draw.gauss(0, 1), 3))
        return {"step": number, "lag": noise[-2], "y": noise[-1]}

    script = [*program(f"by_step.get(int(r['step']) {offset}, 0)", "", LAGS), FINISH, FINISH]
    result = lab.serve(script).research(write_rows(lab.root / "noise.csv", make), time="step")
    assert result["experiments"][0]["status"] == status
    if status == "scored":  # The probes, which come next in time, are kept apart from these rows.
        assert predicted(lab, step=[202, 203], lag=[5, 6]) == [0, 5]
        assert "depends on the earlier rows" in (lab.folder.best / "README.md").read_text()
    else:
        assert "the earlier rows" in lab.outputs("run_experiment")[0]


def test_an_answer_may_use_the_rows_of_its_group(lab):
    def make(draw, number):
        return {"ward": number // 5, "x": draw.randrange(50), "y": draw.randrange(200)}

    total = "sum(float(each['x']) for each in rows if each['ward'] == r['ward'])"
    lab.serve(program(total)).research(write_rows(lab.root / "wards.csv", make), group="ward")
    assert predicted(lab, ward=[3, 3, 4], x=[1, 2, 7]) == [3, 3, 7]


def test_a_forecaster_that_refuses_the_past_is_refitted_on_the_latest_rows(lab):
    last = f"{SLOPE}; m['last'] = max(r['day'].split('/')[::-1] for r in train)"
    refusing = "assert all(r['day'].split('/')[::-1] > m['last'] for r in rows), 'in the past'"
    both = call(
        "run_experiment", command="python fit.py && python predict.py", predict="python predict.py"
    )
    result = lab.serve(program(LINE, last, refusing, both)).research(
        write_rows(lab.root / "days.csv", days), time="day"
    )
    assert result["refit"] is True
    assert json.loads((lab.folder.best / "model/m.json").read_text())["last"] == [
        "2023",
        "07",
        "20",
    ]
    assert predicted(lab, day=["2023-07-21"], x=[10]) == pytest.approx([30], abs=3)


@pytest.mark.parametrize(
    ("fit", "cause"),
    [
        (f"{SLOPE}; assert len(train) == 120, 'unexpected rows'", "unexpected rows"),
        ("m['a'] = 3 if len(train) == 120 else 0", "the same for every row"),
        ("m['a'] = float(open('slope.csv').read())", "slope.csv"),
    ],
    ids=["a crash", "a placeholder", "a cache"],
)
def test_if_the_refit_fails_the_scored_model_is_delivered(lab, task, fit, cause):
    result = lab.serve([bash("echo 3 > slope.csv"), *program(LINE, fit)]).research(task)
    assert (result["refit"], result["predictor"]) == (False, "saved")
    assert cause in str(result["warnings"])
    scored = json.loads((lab.folder.workspace / "model/m.json").read_text())["a"]
    assert slopes(lab, task) == {round(scored, 3)} and predicted(lab, x=[1]) == [scored]


def test_predict_gets_neither_an_earlier_model_nor_the_training_table(lab):
    stale = bash("mkdir model; echo '{\"a\": 3}' > model/m.json")
    no_fit = call("run_experiment", command="true", predict="python predict.py")
    peeking = call("run_experiment", command="python fit.py", predict="cat data/train.csv")
    lab.serve([stale, *program(LINE, SLOPE, run=no_fit), peeking, FINISH, FINISH]).research()
    for told, lacking in zip(lab.outputs("run_experiment"), ("m.json", "train.csv"), strict=True):
        assert "`predict` command failed" in told and f"{lacking}" in told and "No such" in told


@pytest.mark.skipif(enforcement("auto") == "none", reason="needs Landlock")
def test_predict_cannot_reach_the_run(lab):
    paths = f"{lab.out}/{{workspace/model.py,data/train.csv,sealed/validation.npz}}"
    count = f"n=0; for p in {paths}; do cat $p &>/dev/null && ((++n)); done; echo It read $n."
    reading = call("run_experiment", command="true", predict=f"{count}; python model.py 3")
    lab.serve([WRITE, propose(), reading]).research()
    assert "It read 0." in lab.outputs("run_experiment")[0]


def test_a_command_may_name_an_earlier_experiments_code(lab):
    older = call("run_experiment", command="python experiments/001/code/model.py 3")
    script = [WRITE, propose(), run(9), propose(), older]
    result = lab.serve(script).research(experiments=2, ensemble=False)
    assert result["refit"] and predicted(lab, x=[2]) == [6]


def test_both_agents_and_the_user_learn_what_the_model_leans_on(lab):
    def make(draw, number):
        return shops(draw, number) | {"colour": draw.choice(["red", "green"])}

    named = "[r['colour'] for r in rows]"  # It names the column, and does not use it.
    script = [*program("m[r['code']] + 3 * float(r['x']) - 150", MEANS, named), propose(), FINISH]
    table = write_rows(lab.root / "shops.csv", make, 600)
    result = lab.serve([*script, FINISH]).research(table, experiments=2)
    leans_on = result["delivered"]["leans_on"]
    # Errors of 40, with two draws each of code (spread 327) or of 3x (spread 87) added.
    assert leans_on == pytest.approx({"code": 424, "x": 89}, rel=0.2)
    for role in ("scientist", "socrates"):
        told = lab.prompts(role)[-1]
        assert f"worse by: code {leans_on['code']:g}, x" in told and "shuffling: colour." in told
        assert "The worst 5% of the rows carry 1" in told
    assert result["delivered"]["columns"] == ["code", "x"]
    assert predicted(lab, code=["A1"], x=[0]) == pytest.approx([100], abs=20)
    card = (lab.folder.best / "README.md").read_text()
    assert f"| code | {leans_on['code']:g} |" in card and "colour" not in card


def test_code_that_only_names_a_dropped_column_is_still_refitted_and_predicts(lab):
    naming = program(
        "m[r['code']]", f"[r.pop('x') for r in train]{MEANS}", "[r['x'] for r in rows]"
    )
    script = [*naming, call("drop_columns", columns="x", why="It comes late."), FINISH, FINISH]
    result = lab.serve(script).research(write_rows(lab.root / "shops.csv", shops), experiments=2)
    assert "x" not in pd.read_csv(lab.folder.full_data / "train.csv")
    assert (result["best"], result["refit"], result["delivered"]["columns"]) == (1, True, ["code"])
    subprocess.run(result["rerun"], shell=True, check=True)
    assert predicted(lab, code=["07"]) == pytest.approx([1050], abs=30)


def test_a_wide_tables_leading_columns_are_found_by_shuffling_groups(lab, monkeypatch, commands):
    def make(draw, number):
        cells = {f"c{column}": draw.randrange(100) for column in range(150)}
        return cells | {"y": 3 * cells["c17"] + cells["c140"] + draw.randrange(100)}

    monkeypatch.setattr(evidence, "_MOST_CELLS", 100_000)  # Room for 15 copies.
    guess = "3 * int(r['c17']) + int(r['c140']) + 50"
    result = lab.serve(program(guess)).research(write_rows(lab.root / "wide.csv", make))
    assert list(result["delivered"]["leans_on"]) == ["c17", "c140"] and len(commands) < 12
    assert result["delivered"]["columns"] == ["c17", "c140"]


def test_the_evidence_is_the_same_however_long_the_scored_call_took(lab):
    def make(draw, number):
        cells = {f"c{column}": draw.randrange(100) for column in range(40)}
        return cells | {"y": 3 * cells["c17"] + cells["c4"] + draw.randrange(100)}

    script = program("3 * int(r['c17']) + int(r['c4']) + 50")
    lab.serve([*script, call("ask_human", question="More?")])
    lab.research(write_rows(lab.root / "wide.csv", make, 600), experiments=2)
    (experiment,) = lab.events("experiment")
    lab.folder.evidence(1).unlink()
    lab.folder.predict_seconds(1).write_text("25")  # As its imports take on a busy machine.
    again = evidence.evidence_of(Run(Settings.of_run(lab.folder)), experiment, lambda: 60)
    assert again == experiment["evidence"] and len(again["unread"]) == 38


def test_a_column_whose_shuffling_breaks_predict_does_not_hide_the_others(lab):
    def make(draw, number):
        row = shops(draw, number)
        return row | {"name": row["code"].lower()}

    checking = "assert all(r['name'] == r['code'].lower() for r in rows)"
    script = program("m[r['code']] + 3 * float(r['x']) - 150", MEANS, checking)
    result = lab.serve(script).research(write_rows(lab.root / "shops.csv", make))
    assert list(result["delivered"]["leans_on"]) == ["x"]
    assert "fails when one is shuffled: code, name." in lab.outputs("run_experiment")[0]


def test_both_agents_hear_of_a_score_that_is_too_good(lab):
    def make(draw, number):
        row = shops(draw, number)
        paid = draw.randrange(1000)
        return row | {"paid": paid, "owed": row["y"] - paid}

    script = [*program("float(r['paid']) + float(r['owed'])"), propose(), FINISH, FINISH]
    result = lab.serve(script).research(write_rows(lab.root / "shops.csv", make), experiments=2)
    for told in (lab.prompts("scientist")[-1], lab.prompts("socrates")[-1], result["warnings"]):
        assert "too good to be true" in str(told)


def test_a_slow_lone_command_trains_three_times_and_is_told_why_it_has_no_evidence(
    lab, monkeypatch, commands
):
    monkeypatch.setattr(program_module, "_SLOW", 0)
    result = lab.serve([WRITE, propose(), run()]).research()
    assert result["refit"] and len(commands) == 3 and result["delivered"]["leans_on"] is None
    assert "What it leans on was not measured" in lab.outputs("run_experiment")[0]


def test_a_failed_attempts_model_is_deleted_and_no_model_is_reviewed_as_code(lab):
    script = [*program("1 / 0", "m['a'] = 'DIS' + 'CARDED'"), *program(LINE, SLOPE)]
    assert lab.serve(script).research(experiments=2)["refit"]
    stored = [path.read_bytes() for path in (lab.folder.snapshots / "contents").iterdir()]
    assert any(b'{"a": ' in each for each in stored) and b'{"a": "DISCARDED"}' not in stored
    assert "DISCARDED" not in lab.prompts("socrates")[-1]


def test_the_error_is_given_by_class_and_not_for_a_class_of_few_rows(lab):
    def make(draw, number):
        x = draw.uniform(0, 10)
        return {"x": round(x, 2), "y": "rare" if number % 20 == 0 else "high" if x > 5 else "low"}

    script = [*program("'high' if float(r['x']) > 7.5 else 'low'"), FINISH]
    lab.serve(script).research(write_rows(lab.root / "kinds.csv", make, 400), metric="accuracy")
    errors = lab.events("experiment")[0]["evidence"]["class_errors"]
    assert errors == pytest.approx({"high": 0.5, "low": 0}, abs=0.2)


def test_the_ensemble_is_delivered_and_is_the_headline(lab, task):
    script = [WRITE, propose(), run(2), propose(), run(4.2), propose(), run(30)]
    result = lab.serve(script).research(task, experiments=3)
    given, best = result["delivered"], result["experiments"][0]
    weights = given["experiments"]
    assert result["best"] == 1 and {"1", "2"} <= set(weights) and list(given["leans_on"]) == ["x"]
    slope = sum(weights.get(n, 0) * each for n, each in [("1", 2), ("2", 4.2), ("3", 30)])
    assert slopes(lab, task) == {round(slope, 3)} and given["holdout"] < best["holdout"]
    assert predicted(lab, x=[1]) == pytest.approx([slope])
    with (lab.folder.rows / "test.csv").open() as rows, (lab.root / "own.csv").open("w") as out:
        out.writelines(
            ["id,y\n", *(f"{r['id']},{slope * float(r['x'])}\n" for r in csv.DictReader(rows))]
        )
    own = scoring.score(lab.folder, lab.root / "own.csv", "holdout")
    assert [given["holdout"], *given["holdout_interval"]] == pytest.approx(list(own))
    shown = "\n".join(line.text for line in summary(result, {}))
    assert f"Holdout: {given['holdout']:.4g}" in shown and "an ensemble of experiments" in shown
    page = lab.folder.report.read_text()
    assert "an ensemble of experiments" in page and "Predicted against true “y”" in page

    shutil.copytree(lab.out, "copy", symlinks=True)
    assert main(["exclude", "copy", "2"]) == 0
    assert "2" not in read_result(RunFolder.open("copy"))["delivered"]["experiments"]

    alone = lab.resume(ensemble=False)
    assert alone["delivered"]["experiments"] == {"1": 1} and slopes(lab, task) == {2}
    assert alone["delivered"]["holdout"] == best["holdout"]


def test_a_member_that_fails_the_row_check_is_left_out(lab, task):
    script = [*program("2 * float(r['x'])"), *program("4.2 * float(r['x'])", before="rows[1]")]
    result = lab.serve(script).research(task, experiments=2)
    assert result["delivered"]["experiments"] == {"1": 1} and slopes(lab, task) == {2}
    assert result["refit"] and result["experiments"][1]["reproduced"] is False
