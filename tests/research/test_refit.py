"""`socratic refit` trains the delivered code on the old and the new rows."""

import json
import random

import pandas as pd
import pytest
from lab import call, propose

import socratic
from socratic import InputError, RunError
from socratic.api import runner, steering
from socratic.cli import main
from socratic.report.text import number
from socratic.run.folder import RunFolder

# It predicts x plus the mean of what y has beyond x, and adds the day's rain if there is weather.
MODEL = """\
import csv, json, os, sys
def rows(name): return list(csv.DictReader(open(f"data/{name}.csv")))
rain = {r["day"]: float(r["rain"]) for r in rows("weather")} if sys.argv[2:] else None
def known(row): return float(row["x"]) + (rain.get(row["day"], 0) if rain else 0)
if sys.argv[1] == "fit":
    rests = [float(row["y"]) - known(row) for row in rows("train")]
    assert max(rests) < 1e6
    json.dump([sum(rests) / len(rests), len(rests)], open("model/m.json", "w"))
else:
    rest, _ = json.load(open("model/m.json"))
    key = next(iter(rows("test")[0]))
    with open("submission.csv", "w") as out:
        csv.writer(out).writerows([(key, "y"), *((r[key], known(r) + rest) for r in rows("test"))])
"""


def labelled(ids, rest):
    draw = random.Random(len(ids))
    table = pd.DataFrame({"id": ids, "x": [round(draw.uniform(0, 10), 2) for _ in ids]})
    table["note"] = [draw.choice("abc") for _ in ids]
    table["y"] = table.x + rest + [round(draw.gauss(0, 1), 2) for _ in ids]
    return table


def deliver(lab, table, weather=None, code=MODEL):
    (task := lab.root / "task").mkdir(exist_ok=True)
    table.to_csv(task / "train.csv", index=False)
    if weather is not None:
        weather.to_csv(task / "weather.csv", index=False)
    command = "python m.py {}" + " weather" * (weather is not None)
    run = call("run_experiment", command=command.format("fit"), predict=command.format("predict"))
    script = [call("write_file", path="m.py", content=code), propose(), run]
    return lab.serve(script).research(task, split="random")


def learnt(run):
    return json.loads((run / "best" / "model" / "m.json").read_text())


@pytest.mark.parametrize("ids_follow_target", [False, True])
def test_new_rows_are_added_and_one_under_an_old_id_replaces_it(lab, ids_follow_target, capsys):
    old = labelled(range(100), 0)
    if ids_follow_target:  # The code then gets other ids.
        old = old.sort_values("y").assign(id=range(100))
    first = deliver(lab, old)
    before, requests = learnt(lab.out), len(lab.server.requests)
    new = labelled(range(80, 150), 10)
    new.to_csv("new.csv", sep=";", decimal=",", index=False)
    assert main(["refit", "run", "new.csv", "--out", "second", "--json"]) == 0
    result, second = json.loads(capsys.readouterr().out), lab.root / "second"

    both = pd.concat([old[old.id < 80], new])
    rest = (both.y - both.x).mean()
    assert learnt(second) == [pytest.approx(rest), 150] and learnt(lab.out) == before
    assert socratic.predict(second, new[["x"]]).y.tolist() == pytest.approx((new.x + rest).tolist())
    assert (result["status"], result["delivered"]["holdout"]) == ("finished", None)
    assert (
        len(lab.server.requests) == requests
        and socratic.score(second, labelled(range(500, 520), 0))["worse"] is None
    )
    assert main(["show", "second"]) == 0
    pages = [(second / name).read_text() for name in ("best/README.md", "report.html")]
    for page in (*pages, capsys.readouterr().out):
        assert "no score" in page.lower()
        assert number(first["delivered"]["holdout"]) not in page

    # A refit can be refitted, and needs only the columns that the model reads.
    socratic.refit(second, labelled(range(140, 160), 10).drop(columns="note"), "third")
    assert learnt(lab.root / "third")[1] == 160
    with pytest.raises(InputError, match="is a refit"):
        runner.resume(second)
    with pytest.raises(InputError, match="is a refit"):
        steering.drop(RunFolder(second), "x")


def test_without_ids_a_whole_table_is_not_added_to_itself(lab):
    old, new = (labelled(range(count), 0).drop(columns="id") for count in (100, 30))
    deliver(lab, old)
    for name, table in {"added": new, "whole": pd.concat([old, new])}.items():
        socratic.refit(lab.out, table, name)
        assert learnt(lab.root / name)[1] == 130


def test_rows_that_cannot_be_learnt_from_leave_no_run_behind(lab):
    deliver(lab, labelled(range(100), 0))
    new = labelled(range(100, 120), 0)
    faults = {
        "lacks the target": new.drop(columns="y"),
        "lacks 'id'": new.drop(columns="id"),
        "different 'id'": new.assign(id=7),
        "has a label": new.assign(y=None),
    }
    for cause, table in faults.items():
        with pytest.raises(InputError, match=cause):
            socratic.refit(lab.out, table, "second")
    with pytest.raises(RunError, match="AssertionError"):
        socratic.refit(lab.out, new.assign(y=1e7), "second")
    assert not (lab.root / "second").exists()
    with pytest.raises(InputError, match="already holds a run"):
        socratic.refit(lab.out, new, lab.out)


def test_the_files_that_new_rows_name_come_with_them(lab):
    def with_files(table, folder):
        (folder / "scans").mkdir(parents=True)
        for row in table.itertuples():
            (folder / "scans" / f"scan{row.id}.bin").write_text(str(row.x))
        return table.assign(x=[f"scans/scan{number}.bin" for number in table.id])

    old, new = labelled(range(100), 0), labelled(range(100, 200), 10)
    code = MODEL.replace('float(row["x"])', 'float(open("data/" + row["x"]).read())')
    deliver(lab, with_files(old, lab.root / "task"), code=code)
    with_files(new, lab.root / "new").to_csv("new/rows.csv", index=False)
    socratic.refit(lab.out, "new/rows.csv", "second")
    assert learnt(lab.root / "second") == [pytest.approx(5, abs=0.3), 200]
    assert (socratic.predict("second", "new/rows.csv").y - new.x - 5).abs().max() < 0.3
    assert len(list((lab.root / "task" / "scans").iterdir())) == 100


def test_a_folder_brings_the_side_table_of_the_new_rows(lab):
    weather = pd.DataFrame({"day": [f"d{n}" for n in range(20)], "rain": range(0, 100, 5)})
    table = labelled(range(200), 0).assign(day=weather.day.repeat(10).tolist())
    table["y"] += weather.rain.repeat(10).to_numpy()
    deliver(lab, table[:100], weather[:10])
    with pytest.raises(InputError, match=r"no row in weather\.csv"):
        socratic.refit(lab.out, table[100:], "second")

    (folder := lab.root / "newer").mkdir()
    table[100:].to_csv(folder / "test.csv", index=False)
    weather[10:].to_csv(folder / "weather.csv", index=False)
    socratic.refit(lab.out, folder, "second")
    assert learnt(lab.root / "second") == [pytest.approx(0, abs=0.3), 200]
    assert (socratic.predict("second", table).y - table.y).abs().max() < 5


def test_a_join_on_a_month_that_the_code_computes_is_checked_too(lab):
    days = pd.date_range("2023-01-01", periods=200, freq="3D")
    table = labelled(range(200), 0).assign(day=days.strftime("%Y-%m-%d"))
    table["y"] += 5 * days.month
    weather = pd.DataFrame({"year": days.year, "month": days.month, "rain": 5 * days.month})
    weather, is_old = weather.drop_duplicates(), days.year == 2023
    code = MODEL.replace('r["day"]', "f\"{r['year']}-{r['month']:0>2}\"")
    deliver(lab, table[is_old], weather[:12], code.replace('row["day"]', 'row["day"][:7]'))
    assert len(socratic.predict(lab.out, table[is_old][-10:])) == 10
    with pytest.raises(InputError, match=r"10 of 10 rows .* weather\.csv with their 'day'"):
        socratic.predict(lab.out, table[~is_old][:10])
    assert "weather.csv, by day" in (lab.folder.best / "README.md").read_text()

    (folder := lab.root / "newer").mkdir()
    table[~is_old].to_csv(folder / "test.csv", index=False)
    weather[12:].to_csv(folder / "weather.csv", index=False)
    socratic.refit(lab.out, folder, "second")
    assert learnt(lab.root / "second") == [pytest.approx(0, abs=0.3), 200]
