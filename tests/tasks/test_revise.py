"""Dropping columns and splitting again in mid-run, and going back."""

import os
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from tasks.made_tasks import column, homes, load, run_on, save, without

from socratic.run.errors import InputError
from socratic.run.settings import Settings
from socratic.tasks.scoring.score import constant_scores
from socratic.tasks.scoring.sealed_rows import SealedRows
from socratic.tasks.sealing import revise as revising
from socratic.tasks.sealing.revise import columns_to_drop, columns_to_split_by, revise

ROWS = [row | {"street": f"s{n % 25}", "w": str(n % 3 + 1)} for n, row in enumerate(homes(150))]


def start(home, **settings):
    """A task with test rows, and side tables in three formats and in a linked folder."""
    task = home / "task"
    save(task / "train.csv", [*ROWS, ROWS[0] | {"id": "900", "price": ""}])
    save(task / "test.csv", [row | {"id": "x" + row["id"]} for row in without(ROWS[:9], "price")])
    side = pd.DataFrame({"city": ["Köln", "Bern"], "sold": ["yes", "no"], "rain": [1.5, 2.5]})
    side.to_csv(task / "cities.csv", sep=";", index=False)
    side.to_parquet(task / "towns.parquet")
    side.to_excel(task / "places.xlsx", index=False)
    with closing(sqlite3.connect(task / "places.db")) as database:
        side.to_sql("places", database)
    save(task / "many/deep/visits.csv", [{"n": 1, "sold": "yes"}])
    for number in range(201):
        (task / f"many/{number}.png").touch()
    run = run_on(task, target="price", **settings)
    stored = Settings(target="price", **settings).model_dump()
    run.folder.write_manifest({"settings": stored})
    return run


def contents(home):
    paths = (
        os.path.join(at, name)  # noqa: PTH118
        for at, _, names in os.walk(home, followlinks=True)
        for name in names
        if name[0] != "." and "original" not in os.path.relpath(at, home)
    )
    return {os.path.relpath(path, home): (home / path).read_bytes() for path in paths}


def sealed(run, part):
    rows = load(run.folder.rows / "test.csv")
    return [rows[place] for place in SealedRows.load(run.folder, part).places]


def test_a_dropped_column_leaves_every_table_and_comes_back_for_a_fork(tmp_path):
    run = start(tmp_path)
    folder = run.folder
    before, users, scores = (
        contents(folder.root),
        contents(tmp_path / "task"),
        constant_scores(folder),
    )
    task = revise(folder, columns_to_drop(folder, "SOLD"))
    tables = [text for name, text in contents(folder.root).items() if name.endswith(".csv")]
    assert len(tables) >= 12
    assert not [text for text in tables if b"sold" in text]
    assert (folder.data / "cities.csv").read_text() == "city;rain\nKöln;1.5\nBern;2.5\n"
    assert list(pd.read_parquet(folder.data / "towns.parquet")) == ["city", "rain"]
    assert list(load(folder.data / "places.xlsx.csv")[0]) == ["city", "rain"]
    assert str(tmp_path / "task/many/deep/visits.csv") in task.hidden
    assert not (folder.data / "places.db").exists()
    assert "- 'sold'" not in task.brief
    assert "'sold' was dropped" in task.brief
    assert constant_scores(folder) == scores
    assert contents(tmp_path / "task") == users
    with pytest.raises(InputError, match="'sold' has been dropped already"):
        columns_to_drop(folder, "size, sold")
    assert revise(folder, []) == run.task
    assert contents(folder.root) == before
    assert contents(tmp_path / "task") == users


def test_a_database_with_a_column_that_the_user_drops_is_withheld(tmp_path):
    run = start(tmp_path, drop="sold")
    assert not (run.folder.data / "places.db").exists()
    assert run.warned("does not get 'places.db', which has 'sold'")


def test_rows_are_sealed_again_by_a_group_even_one_that_was_dropped(tmp_path):
    run = start(tmp_path, weight="w", drop="w")
    revise(run.folder, ["street"])
    names = columns_to_split_by(run.folder, "Street")
    task = revise(run.folder, ["street"], (names, "new streets"))
    assert task.split.summary == {"by": "group", "columns": ["street"], "why": "new streets"}
    by_size = {row["size"]: row for row in ROWS}
    parts = [run.table("train"), sealed(run, "validation"), sealed(run, "holdout")]
    assert sum(len({by_size[row["size"]]["street"] for row in part}) for part in parts) == 25
    assert "street" not in parts[0][0]
    holdout, rows = SealedRows.load(run.folder, "holdout"), [by_size[r["size"]] for r in parts[2]]
    assert holdout.truths[0].tolist() == list(map(float, column(rows, "price")))
    assert holdout.weights.tolist() == list(map(float, column(rows, "w")))
    assert task.brief.count("## Split") == 1
    assert "at random" not in task.brief
    with pytest.raises(InputError, match="once"):
        columns_to_split_by(run.folder, "day")


def test_rows_are_sealed_again_in_order_of_a_date(tmp_path):
    run = start(tmp_path)
    assert revise(run.folder, [], (["day"], "a forecast")).split.by == "time"
    assert max(column(run.table("train"), "day")) < min(column(sealed(run, "validation"), "day"))


@pytest.mark.parametrize("writes", [0, 4, 9, 14])
def test_a_revision_that_was_cut_short_is_completed_or_undone(tmp_path, monkeypatch, writes):
    run, wanted = start(tmp_path), (["sold"], (["street"], "new streets"))
    before = contents(run.folder.root)
    revise(run.folder, *wanted)
    whole, copy = contents(run.folder.root), revising._copy_whole

    def cut_short(*revision):
        left = iter(range(writes))
        with monkeypatch.context() as patch, pytest.raises(StopIteration):
            patch.setattr(revising, "_copy_whole", lambda *paths: (next(left), copy(*paths)))
            revise(run.folder, *revision)

    cut_short([])
    revise(run.folder, [])
    assert contents(run.folder.root) == before
    cut_short(*wanted)
    revise(run.folder, *wanted)
    assert contents(run.folder.root) == whole


@pytest.mark.parametrize(
    ("check", "text", "settings", "cause"),
    [
        (columns_to_drop, "size,cty", {}, "no column 'cty'. Choose from 'id', 'day', 'city'"),
        (columns_to_drop, "", {}, "Choose from"),
        (columns_to_drop, "price", {}, "is the target"),
        (columns_to_drop, "id", {}, "names the rows"),
        (columns_to_drop, "day,city,size,sold,street,w", {}, "no column would be left"),
        (columns_to_split_by, "street", {"time": "day"}, "The user chose"),
        (columns_to_split_by, "street", {"split": "random"}, "The user chose"),
        (columns_to_split_by, "size", {}, "would be a random split"),
        (columns_to_split_by, "sold", {}, "2 groups"),
    ],
)
def test_a_revision_that_cannot_hold_is_refused(tmp_path, check, text, settings, cause):
    with pytest.raises(InputError, match=cause):
        check(start(tmp_path, **settings).folder, text)
