"""What agents do not get: keys, labels in any file, and columns that give the target away."""

import gzip
import json
import pickle
import sqlite3
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from tasks.made_tasks import homes, run_on, run_rows, save, without

from socratic.run.errors import InputError

ROWS = homes(200)
TABLE = pd.DataFrame(ROWS).astype({"id": int, "size": float, "price": float})


def raw_export(path, table):
    table.drop(columns="id").rename(columns=str.upper).sample(frac=1).to_csv(path, index=False)


def second_sheet(path, table):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"note": range(300)}).to_excel(book, sheet_name="notes")
        table[["id", "outcome"]].to_excel(book, sheet_name="old", index=False)
        book.sheets["old"].sheet_state = "hidden"


def database(path, table):
    with sqlite3.connect(path) as connection:
        table.rename(columns={"id": "ref"})[["ref", "outcome"]].to_sql('a "b', connection)
    connection.close()


def tar(path, table):
    raw_export(inner := path.parent.parent / "inner.csv", table)
    with tarfile.open(path, "w:gz") as archive:
        archive.add(inner, "backup/rows.csv")


def late_rows(path, table):
    others = pd.DataFrame({"id": range(1000, 7000), "outcome": table["outcome"][0]})
    pd.concat([others, table[["id", "outcome"]]]).to_csv(path, index=False)


def lines(form):
    return lambda path, table: path.write_text(
        "".join(map(form.format_map, table.to_dict("records")))
    )


def a_file_a_row(path, table):
    path.mkdir()
    for row in table.itertuples():
        (path / f"{row.id}.txt").write_text(f"{row.outcome}\n")


HOLDERS = {
    "export.csv": raw_export,
    "book.xlsx": second_sheet,
    "map.json": lambda path, table: table.set_index("id")["outcome"].to_json(path),
    "columns.json": lambda path, table: table.sample(frac=1).to_json(path),
    "nested.json": lambda path, table: path.write_text(
        json.dumps({"rows": [{"key": r.id, "in": {"y": r.outcome}} for r in table.itertuples()]})
    ),
    "by_label.json": lambda path, table: table.groupby("outcome")["id"].agg(list).to_json(path),
    "look.ipynb": lambda path, table: path.write_text(
        json.dumps({"outputs": [{"text": table[["id", "outcome"]].to_string().splitlines(True)}]})
    ),
    "wide.csv": lambda path, table: table.set_index("id")[["day", "outcome"]].T.to_csv(path),
    "store": database,
    "backup.tgz": tar,
    "log.csv": late_rows,
    "rows.feather": lambda path, table: table[["size", "outcome"]].sample(90).to_feather(path),
    "y.npy": lambda path, table: np.save(path, np.array(table["outcome"].tolist())),
    "y.txt.gz": lambda path, table: path.write_bytes(
        gzip.compress("\n".join(map(str, table["outcome"])).encode())
    ),
    "dump.sql": lines("insert into homes values ({id}, '{day}', '{outcome}');\n"),
    "feed.xml": lines("<home>\n <size>{size}</size>\n <result>{outcome}</result>\n</home>\n"),
    "answers": a_file_a_row,
}


@pytest.mark.parametrize("target", ["sold", "price"])
@pytest.mark.parametrize("name", HOLDERS)
def test_labels_are_found_by_value_whatever_holds_them(tmp_path, name, target):
    save(tmp_path / "task/train.csv", ROWS)
    table = TABLE.rename(columns={target: "outcome"})
    HOLDERS[name](tmp_path / "task" / name, table)
    run = run_on(tmp_path / "task", target=target)
    assert not list(run.folder.data.glob(f"{name}*"))
    assert run.warned(name, "may give the target away")

    # The same file with other values is no reason to withhold it.
    others = pd.DataFrame(homes(200, seed=1)).astype({"price": float})[target]
    save(tmp_path / "sound/train.csv", ROWS)
    HOLDERS[name](tmp_path / "sound" / name, table.assign(outcome=others))
    assert list(run_on(tmp_path / "sound", target=target).folder.data.glob(f"{name}*"))


def test_labels_are_found_recoded_and_where_no_one_column_tells_rows_apart(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({f"c{n}": random.integers(n + 4, size=300) for n in range(5)})
    table["y"] = random.choice(["stay", "leave"], 300)
    (task := tmp_path / "task").mkdir()
    table.to_csv(task / "train.csv", index=False)
    export = table.assign(y=(table["y"] == "leave") * 1).sample(frac=1, random_state=0)
    export.set_axis(list("uvwxyz")[::-1], axis=1).rename(columns={"y": "q"}).to_csv(
        task / "raw.csv", index=False
    )
    assert run_on(task, target="y").warned("'raw.csv'", "may give the target away")


def test_what_cannot_be_opened_safely_is_withheld_unless_kept(tmp_path):
    class Marks:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    task = save(tmp_path / "task/train.csv", ROWS).parent
    (task / "more").mkdir()
    for name in ("more/cache.pkl", "cache.dat"):
        (task / name).write_bytes(pickle.dumps(Marks()))
    np.save(task / "objects.npy", np.array([Marks()]))
    (task / "map.png").write_bytes(b"\x89PNG\0")
    run = run_on(task, target="price")
    assert {path.name for path in run.folder.data.rglob("*") if path.suffix != ".csv"} == {
        "map.png"
    }
    assert run.warned("cache.pkl", "cache.dat", "objects.npy", "--keep")
    assert str(task / "cache.dat") in run.task.hidden
    assert not (tmp_path / "ran").exists()
    run = run_on(task, target="price", keep=["more", str(task / "cache.dat")])
    assert (run.folder.data / "more/cache.pkl").exists()
    assert (run.folder.data / "cache.dat").exists()
    with pytest.raises(InputError, match=r"--keep cash\.dat names no column"):
        run_on(task, target="price", keep="cash.dat")


@pytest.mark.parametrize("how", [{"target": "price"}, {"score_command": "true", "maximize": True}])
def test_key_files_are_withheld_and_listed_unless_kept(tmp_path, how):
    task = save(tmp_path / "task/train.csv", ROWS).parent
    (task / "deploy").mkdir()
    for name in ("kaggle.json", "deploy/server.key", ".env"):
        (task / name).write_text('{"key": "hunter2"}')
    (task / "login.json").symlink_to("kaggle.json")
    run = run_on(task, **how)
    assert not [path for path in run.folder.data.rglob("*.*") if "hunter2" in path.read_text()]
    assert run.warned("'kaggle.json'", "'deploy/server.key'", "--keep")
    run = run_on(task, keep="kaggle.json", **how)
    assert (run.folder.data / "kaggle.json").exists()
    assert not (run.folder.data / "deploy").exists()


def test_a_zip_with_a_key_or_with_files_sorted_by_class_is_withheld(tmp_path):
    task = save(tmp_path / "task/train.csv", ROWS).parent
    with zipfile.ZipFile(task / "code.zip", "w") as archive:
        archive.writestr("app/credentials.json", "{}")
    with zipfile.ZipFile(task / "photos.zip", "w") as archive:
        for row in ROWS:
            archive.writestr(f"{row['sold']}/{row['id']}.jpg", "")
    assert not list(run_on(task, target="sold").folder.data.glob("*.zip"))


LEAKS = [
    ("price", lambda row: f"${float(row['price']) * 3:,.2f}" if row["id"][1:] != "7" else ""),
    ("price", lambda row: -np.log(float(row["price"]))),
    ("price", lambda row: round(float(row["price"]) / 1000, 1)),
    ("sold", lambda row: row["day"] if row["sold"] == "yes" else ""),
    ("sold", lambda row: f"{row['sold']}/{row['id']}.png"),
]


@pytest.mark.parametrize(("target", "leak"), LEAKS)
def test_a_column_that_gives_the_target_away_is_withheld_and_named(tmp_path, target, leak):
    run = run_rows(tmp_path, [row | {"tax": leak(row)} for row in ROWS], target=target)
    assert list(run.table("train")[0]) == list(ROWS[0])
    assert [(each["column"], each["by"]) for each in run.task.withheld] == [("tax", "harness")]
    assert run.warned("'tax' is withheld", "--keep tax")
    assert "'tax' is withheld" in run.task.brief


@pytest.mark.parametrize("reason", ["kept", "only input", "in the test rows"])
def test_such_a_column_stays_where_it_must_and_both_agents_are_warned(tmp_path, reason):
    rows = [row | {"tax": float(row["price"]) / 5} for row in ROWS]
    if reason == "only input":
        rows = without(rows, "day", "city", "size", "sold")
    save(tmp_path / "task/train.csv", rows[:150])
    if reason == "in the test rows":
        save(tmp_path / "task/test.csv", without(rows[150:], "price"))
    run = run_on(tmp_path / "task", target="price", keep=["TAX"] * (reason == "kept"))
    assert "tax" in run.table("train")[0]
    assert run.warned("'tax' all but gives")
    assert "'tax' all but gives" in run.task.brief
