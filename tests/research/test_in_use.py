"""A delivered model in use: where its answers go, newer side tables, and scoring new labels."""

import json
import random
import shutil
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import pytest
from lab import Lab, call, propose
from openpyxl import load_workbook

import socratic
from socratic import InputError
from socratic.cli import main

# Sales are x, plus 10 for each millimetre of the day's rain, plus 100 in Łódź. It ignores `note`.
JOIN = """\
import csv
rain = {row["date"]: float(row["rain"]) for row in csv.DictReader(open("data/weather.csv"))}
with open("submission.csv", "w") as out:
    print("id,y", file=out)
    for row in csv.DictReader(open("data/test.csv", encoding="utf-8")):
        y = float(row["x"]) + 10 * rain.get(row["day"], 0) + 100 * (row["city"] == "Łódź")
        print(f"{row['id']},{y}", file=out)
"""
ROWS = "id,x,day,city\n007,1,2024-01-02,Lyon\n=1+1,2,2024-01-03,Łódź\n"


def day(number):
    return str(date(2024, 1, 1) + timedelta(number))


def weather(days):
    return pd.DataFrame({"date": map(day, days), "rain": [number % 7 for number in days]})


def sales(count, days=range(40), noise=3, seed=0):
    draw, rows = random.Random(seed), []
    for number in range(count):
        x, on, city = (
            round(draw.uniform(0, 50), 2),
            draw.choice(days),
            draw.choice(["Lyon", "Łódź"]),
        )
        y = x + 10 * (on % 7) + 100 * (city == "Łódź") + draw.gauss(0, noise)
        rows.append((number + 1, x, day(on), city, draw.choice("abc"), round(y, 3)))
    return pd.DataFrame(rows, columns=["id", "x", "day", "city", "note", "y"])


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("shop")) as lab:
        (task := lab.root / "task").mkdir()
        sales(300).to_csv(task / "train.csv", index=False)
        weather(range(40)).to_csv(task / "weather.csv", index=False)
        script = [call("write_file", path="join.py", content=JOIN), propose()]
        script += [call("run_experiment", command="python join.py", predict="python join.py")]
        lab.serve(script).research(task, split="random")
    return lab


def predict(shop, *flags, rows=ROWS):
    Path("new.csv").write_bytes(rows.encode() if isinstance(rows, str) else rows)
    return main(["predict", str(shop.out), "new.csv", *map(str, flags)])


def test_rows_are_converted_by_the_schema_alone_and_need_only_what_the_model_reads(shop, capsys):
    run = Path(shutil.copytree(shop.out, "run", symlinks=True))
    shutil.rmtree(run / "sealed/full")
    (run / "data/train.csv").unlink()
    Path("new.csv").write_text("x;Day;city\n1,5;2.1.2024;łódź \n;;\n2;3.1.2024;Oslo\n", "cp1250")
    assert main(["predict", "run", "new.csv"]) == 2
    assert "--encoding cp1250" in capsys.readouterr().err
    assert main(["predict", "run", "new.csv", "--encoding", "cp1250"]) == 0
    printed = capsys.readouterr()
    assert printed.out == 'y\n111.5\n""\n22.0\n'
    assert "never had 'Oslo' in 'city'" in printed.err and "1 empty row" in printed.err


def test_a_moved_environment_is_named_with_the_flag_that_the_message_asks_for(shop, capsys):
    run = Path(shutil.copytree(shop.out, "run", symlinks=True))
    manifest = json.loads((run / "run.json").read_text())
    manifest["settings"]["python"] = str(Path("gone/bin/python").absolute())
    (run / "run.json").write_text(json.dumps(manifest))
    Path("new.csv").write_text(ROWS)
    assert main(["predict", "run", "new.csv"]) == 2 and "--python" in capsys.readouterr().err
    assert main(["predict", "run", "new.csv", "--python", sys.executable]) == 0


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.xlsx", lambda path: pd.read_excel(path, dtype={"id": object}, engine="calamine")),
        ("a.parquet", pd.read_parquet),
        ("a.jsonl", lambda path: pd.read_json(path, lines=True, dtype=False)),
        ("a.tsv.gz", lambda path: pd.read_csv(path, sep="\t")),
    ],
)
def test_out_has_the_format_that_its_name_says_with_text_as_text(shop, name, read):
    assert predict(shop, "--out", name) == 0
    assert read(name).to_dict("list") == {"id": ["007", "=1+1"], "y": [11, 122]}
    if name == "a.xlsx":
        assert [cell.data_type for cell in load_workbook(name).active[3]] == ["s", "n"]


def test_out_replaces_earlier_answers_and_none_of_the_users_data(shop, capsys):
    task = shop.root / "task"
    Path("link.csv").symlink_to(task / "train.csv")
    copy = shutil.copy(task / "train.csv", "copy.csv")
    theirs = [task / "train.csv", task / "weather.csv", "link.csv", copy, shop.out / "run.json"]
    for path in map(Path, [*theirs, shop.out / "best/data/weather.csv"]):
        before = path.read_bytes()
        assert predict(shop, "--out", path) == 2 and path.read_bytes() == before
    assert predict(shop, "--out", "a.xls") == 2 and ".xlsx" in capsys.readouterr().err
    Path("a.csv").write_text("id,y\n1,2\n")
    assert predict(shop, "--out", "a.csv") == 0 and "007" in Path("a.csv").read_text()


def test_a_reader_that_stops_early_causes_no_traceback(shop):
    Path("new.csv").write_text(ROWS)
    command = [sys.executable, "-m", "socratic", "predict", shop.out, "new.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b"" and process.wait() == 0


def test_rows_that_fail_to_join_are_refused_until_a_folder_brings_a_newer_table(shop, caplog):
    rows = sales(30, days=range(40, 60), noise=0)
    with pytest.raises(
        InputError, match=r"30 of 30 rows .* no row in weather\.csv with their 'day'"
    ):
        socratic.predict(shop.out, rows)
    Path("march").mkdir()
    rows.to_csv("march/test.csv", index=False)
    newer = weather(range(40, 60))
    newer["date"] = pd.to_datetime(newer.date).dt.strftime("%d.%m.%Y")
    newer.to_csv("march/weather.csv", index=False, sep=";")
    assert list(socratic.predict(shop.out, "march").y) == pytest.approx(list(rows.y))
    assert "It looks rows up in weather.csv, by day" in (shop.out / "best/README.md").read_text()


def test_a_few_rows_that_fail_to_join_are_answered_and_counted(shop, caplog):
    socratic.predict(shop.out, pd.concat([sales(9), sales(1, days=[50])]).drop(columns="id"))
    assert "1 of 10 rows" in caplog.text


def test_new_labels_are_scored_and_compared_with_the_holdout(shop, capsys):
    rows = sales(200, seed=1)
    rows.loc[0, "y"] = None
    rows.to_csv("new.csv", index=False, sep=";", decimal=",")
    assert main(["score", str(shop.out), "new.csv", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    errors = (rows.y - socratic.predict(shop.out, rows).y).dropna()
    assert found["score"] == pytest.approx((errors**2).mean() ** 0.5)
    assert found["interval"][0] < found["score"] < found["interval"][1]
    assert (found["worse"], found["rows"]) == (False, 199)
    assert socratic.score(shop.out, sales(200, noise=6, seed=1))["worse"] is True
    with pytest.raises(InputError, match="lacks the target 'y'"):
        socratic.score(shop.out, rows.drop(columns="y"))


def test_a_class_has_the_same_type_in_every_batch_and_new_labels_may_be_spelt_otherwise(lab):
    table = pd.read_csv(lab.table)
    table.assign(y=table.x.map(lambda x: "1" if x < 5 else "other")).to_csv(lab.table, index=False)
    rule = """awk -F, 'NR==1 {print "id,y"} NR>1 {print $1 "," ($2<5 ? 1 : "other")}' \
        data/test.csv > submission.csv"""
    script = [propose(), call("run_experiment", command=rule, predict=rule)]
    lab.serve(script).research(metric="accuracy")
    assert list(socratic.predict(lab.out, pd.DataFrame({"x": [1]})).y) == ["1"]
    rows = pd.DataFrame({"x": [1, 9, 9, 9] * 10, "y": [1.0, "OTHER ", "other", 1] * 10})
    found = socratic.score(lab.out, rows)
    assert (found["score"], found["worse"]) == (0.75, True)
    with pytest.raises(InputError, match="'2' in 'y', and the model knows only '1', 'other'"):
        socratic.score(lab.out, rows.assign(y=2))


def test_rows_that_the_model_was_trained_on_are_not_scored(shop, caplog):
    assert socratic.score(shop.out, pd.concat([sales(300), sales(40, seed=1)]))["rows"] == 40
    assert "300 rows" in caplog.text
    with pytest.raises(InputError, match="0 labelled rows that are new"):
        socratic.score(shop.out, sales(300))
