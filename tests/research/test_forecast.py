"""Under `--horizon`, experiments are scored, delivered and used as forecasts."""

import random
import subprocess

import pandas as pd
import pytest
from lab import call, propose

import socratic
from socratic import InputError
from socratic.api import runner, steering
from socratic.cli import main

DAYS = [str(day.date()) for day in pd.date_range("2024-01-01", periods=80)]
FORECAST = {"time": "day", "series": "shop", "horizon": 4, "metric": "mae"}

# Each shop's last value, plus 1 for each day since, plus the ARGUMENT. It fails if any table goes
# past the labelled rows' end, or if it is asked for more than four days ahead.
MODEL = """\
import csv, json, sys
from datetime import date
def rows(name): return list(csv.DictReader(open(f"data/{name}.csv")))
def number(row): return date.fromisoformat(row["day"]).toordinal()
saved = "m.json" if "+" in sys.argv[1] else "model/m.json"
if "fit" in sys.argv[1]:
    train = sorted(rows("train"), key=number)
    print("SEEN", train[-1]["y"])
    BEFORE
    last = {row["shop"]: [number(row), float(row["y"])] for row in train}
    json.dump([train[-1]["day"], last], open(saved, "w"))
if "predict" in sys.argv[1]:
    end, last = json.load(open(saved))
    with open("submission.csv", "w") as out:
        print("id,y", file=out)
        for row in rows("test"):
            assert 0 < number(row) - number({"day": end}) <= 4
            day, y = last[row["shop"]]
            print(f"{row['id']},{y + number(row) - day + eval(sys.argv[2])}", file=out)
"""


def sales(first=0, end=32, promo=0):
    """It rises by 1 a day."""
    draw = random.Random(first)
    rows = [
        {"shop": shop, "day": DAYS[day], "promo": int(draw.random() < 0.3), "y": day + level}
        for shop, level in (("a", 100.125), ("b", 500.125))
        for day in range(first, end)
    ]
    table = pd.DataFrame(rows)
    return table.assign(y=table.y + promo * table.promo).sample(frac=1, random_state=0)


def experiment(plus="0.5", before="pass", lone=False):
    code = call("write_file", path="m.py", content=MODEL.replace("BEFORE", before))
    commands = {"command": "python m.py fit", "predict": f'python m.py predict "{plus}"'}
    commands = {"command": f'python m.py fit+predict "{plus}"'} if lone else commands
    return [code, propose(), call("run_experiment", **commands)]


def research(lab, script, tables=None, **settings):
    for name, table in ({"train.csv": sales()} | (tables or {})).items():
        (path := lab.root / "task" / name).parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(path, index=False)
    return lab.serve(script).research(lab.root / "task", **FORECAST | settings)


def as_rows(frame):
    return [tuple(row) for row in frame.itertuples(index=False)]


def next_days(first, plus):
    levels = (("a", 100.125), ("b", 500.125))
    return [(s, DAYS[d], d + y + plus) for s, y in levels for d in range(first, first + 4)]


def test_a_forecaster_is_scored_at_each_cutoff_and_only_the_delivered_one_on_the_holdout(lab):
    script = experiment("2") + experiment("0.5")
    result = research(lab, script, experiments=2, baseline=True, ensemble=False)
    scores = [(each["validation"], each["holdout"]) for each in result["experiments"]]
    assert scores == [(2, None), (0.5, 0.5)]
    assert (result["delivered"]["holdout"], result["refit"]) == (0.5, True)
    assert result["constant"] == {"validation": 7, "holdout": 7}
    assert (result["baseline"]["validation"], result["baseline"]["holdout"]) == (7, 7)
    assert result["verdict"]["text"].startswith("Better than the seasonal naive forecast")
    assert lab.events("end")[-1]["holdout_plots"][0] == {
        "target": "y",
        "steps": [0.5] * 4,
        "naive": [7] * 4,
    }
    assert "by steps ahead" in lab.folder.report.read_text()

    heard = "".join(lab.prompts("scientist") + lab.prompts("socrates"))
    heard += "".join(path.read_text() for path in lab.folder.experiments.glob("*/log.txt"))
    assert "costs 2 fits" in heard
    assert "15.125" in heard
    assert not [day for day in range(16, 32) if f"{day}.125" in heard]

    assert as_rows(socratic.predict(lab.out)) == next_days(32, 0.5)
    command = ["sh", "best/predict.sh", "best/delivered/next.csv"]
    printed = subprocess.run(command, cwd=lab.out, capture_output=True, text=True, check=True)
    assert printed.stdout.split()[:2] == ["y", "132.625"]

    socratic.refit(lab.out, sales(30, 40), lab.root / "second")
    assert as_rows(socratic.predict(lab.root / "second")) == next_days(40, 0.5)
    assert len(pd.read_csv(lab.root / "second/sealed/full/train.csv")) == 80


@pytest.mark.parametrize("lone", [False, True])
def test_no_fit_sees_a_side_tables_rows_past_its_cutoff(lab, lone):
    weather = pd.DataFrame({"when": pd.to_datetime(DAYS).strftime("%d.%m.%Y"), "rain": 0})
    tables = {"more/weather.csv": weather, "holidays.csv": pd.DataFrame({"day": DAYS})}
    tables["test.csv"] = sales(32, 34).drop(columns="y")
    check = "assert len(rows('more/weather')) == len(train) / 2 and len(rows('holidays')) == 80"
    plus = "len(rows('more/weather')) - (number({'day': end}) - number({'day': '2024-01-01'}))"
    result = research(lab, experiment(plus, check, lone), tables, keep="holidays.csv")
    assert (result["delivered"]["validation"], result["delivered"]["holdout"]) == (1, 1)
    assert list(pd.read_csv(lab.folder.submission).y) == list(sales(32, 34).y + 1)
    assert as_rows(socratic.predict(lab.out)) == next_days(32, 1)


def test_a_refit_needs_a_dated_table_that_reaches_the_new_rows(lab):
    weather = pd.DataFrame({"day": DAYS, "rain": 0})
    research(lab, experiment("len(rows('more/weather')) / 32"), {"more/weather.csv": weather[:32]})
    with pytest.raises(InputError, match=r"16 of 16 rows .* no row in weather\.csv"):
        socratic.refit(lab.out, sales(32, 40), "second")
    (lab.root / "newer/more").mkdir(parents=True)
    sales(32, 40).to_csv("newer/test.csv", index=False)
    weather[32:].to_csv("newer/more/weather.csv", index=False)
    socratic.refit(lab.out, "newer", "second")
    assert as_rows(socratic.predict("second")) == next_days(40, 1.25)


def test_predict_names_the_columns_that_it_needs_for_the_next_periods(lab, capsys):
    table = sales().assign(town=lambda t: t.shop * 2, date=lambda t: t.day.str[-2:].astype(int))
    plus = "int(row['promo']) + len(row['town']) + (int(row['date']) > 15)"
    result = research(lab, experiment(plus), {"train.csv": table})
    assert result["forecast"]["needs"] == ["promo"]
    assert main(["predict", "run"]) == 2
    assert "needs their 'promo'" in capsys.readouterr().err
    rows = pd.read_csv(lab.folder.best / "delivered/next.csv").assign(promo=1)
    assert list(socratic.predict(lab.out, rows).y) == [y for _, _, y in next_days(32, 3)]


def test_a_later_fit_that_fails_is_a_failed_attempt_whose_output_is_withheld(lab):
    fails = "assert len(train) == 32, train[-1]"
    result = research(lab, experiment(before=fails) + experiment()[::2])
    failure = lab.outputs("run_experiment")[0]
    assert f"up to {DAYS[19]}, it failed with AssertionError" in failure
    assert "19.125" not in "".join(lab.prompts("scientist"))
    assert result["delivered"]["holdout"] == 0.5


def test_the_seasonal_naive_is_delivered_in_place_of_code_that_fails_on_the_holdout(lab, capsys):
    result = research(lab, experiment(before="assert len(train) < 48"), baseline=True)
    assert result["experiments"][0]["holdout"] is None
    assert (result["delivered"]["experiments"], result["delivered"]["holdout"]) == ({"0": 1}, 7)
    assert result["verdict"]["text"].startswith("It is the seasonal naive forecast itself")
    assert [main(["predict", "run", "--out", "next.csv"]) for _ in range(2)] == [0, 0]
    assert as_rows(pd.read_csv("next.csv")) == next_days(32, -7)
    sales()[["shop", "day", "y"]].to_csv("past.csv", index=False)
    assert main(["predict", "run", "--out", "past.csv"]) == 2
    pd.DataFrame({"shop": ["a"], "day": [DAYS[50]]}).to_csv("far.csv", index=False)
    assert main(["predict", "run", "far.csv"]) == 0
    assert "score does not hold" in capsys.readouterr().err


def test_dropping_a_column_excludes_a_forecaster_that_read_its_past(lab):
    lagged = "train = [r | {'y': float(r['y']) + len({t['promo'] for t in train})} for r in train]"
    research(lab, experiment(before=lagged))
    with pytest.raises(InputError, match="forecast of"):
        steering.drop(lab.folder, "shop", "")
    assert "promo" in steering.drop(lab.folder, "promo", "")["experiments"][0]["excluded"]


def test_workers_and_a_fork_score_at_the_same_cutoffs(lab, workers_in_threads):
    script = experiment("2") + experiment("0.5")
    result = research(lab, script, experiments=2, workers=2, drafts=2, ensemble=False)
    assert [each["validation"] for each in result["experiments"]] == [2, 0.5]
    assert result["delivered"]["holdout"] == 0.5
    fork = runner.fork(lab.out, 2, {"out": str(lab.root / "fork")})
    assert (fork["delivered"]["experiments"], fork["delivered"]["holdout"]) == ({"2": 1}, 0.5)
    assert as_rows(socratic.predict(lab.root / "fork")) == next_days(32, 0.5)


def test_a_stopped_run_forecasts_from_all_labelled_rows(lab):
    def stop_at_a_result(event):
        if event["kind"] == "experiment":
            lab.folder.stop_request.touch()

    sales().to_csv("sales.csv", index=False)
    settings = lab.serve(experiment() + experiment("2")).settings(experiments=2, **FORECAST)
    result = runner.start("research", "sales.csv", settings, runner.Audience(stop_at_a_result))
    assert result["reason"] == "stopped"
    assert as_rows(socratic.predict(lab.out)) == next_days(32, 0.5)
