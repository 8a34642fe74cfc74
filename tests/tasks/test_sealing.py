import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from tasks.made_tasks import column, homes, run_on, run_rows, save, without

from socratic.run.errors import InputError
from socratic.tasks.task import Task


def parts(run):
    """The rows of training, validation and holdout."""
    test = run.table("test")
    sealed = [np.load(run.folder.sealed / f"{part}.npz") for part in ("validation", "holdout")]
    return [run.table("train"), *([test[row] for row in part["rows"]] for part in sealed)]


def test_the_split_is_60_20_20_stratified_and_seeded(tmp_path):
    rows = [row | {"sold": "yes" if int(row["id"]) % 10 == 0 else "no"} for row in homes()]
    truth = {row["size"]: row["sold"] for row in rows}
    splits = [parts(run_rows(tmp_path, rows, target="sold", seed=seed)) for seed in (0, 0, 1)]
    counts = [Counter(truth[row["size"]] for row in part) for part in splits[0]]
    assert counts == [{"no": 54, "yes": 6}, {"no": 18, "yes": 2}, {"no": 18, "yes": 2}]
    assert splits[0] == splits[1] != splits[2]


def test_no_sealed_label_or_outside_path_is_where_agents_look(tmp_path):
    run = run_rows(tmp_path, homes(), target="price", goal="Keep it simple.")
    visible = run.task.brief + "".join(path.read_text() for path in run.folder.data.iterdir())
    sealed = set(column(homes(), "price")) - set(column(run.table("train"), "price"))
    assert len(sealed) == 40
    assert not [price for price in sealed if f",{price}" in visible]
    assert "Keep it simple." in run.task.brief
    assert str(tmp_path) not in visible
    assert run.task.hidden == [str(tmp_path / "table.csv")]
    assert {path.stat().st_mode & 0o222 for path in run.folder.data.iterdir()} == {0}
    assert Task.load(run.folder) == run.task


@pytest.mark.parametrize("spell", [None, str, "home-{}".format, "{:04}".format])
def test_neither_ids_nor_order_show_the_labels_of_a_sorted_table(tmp_path, spell):
    rows = without(sorted(homes(600), key=lambda row: float(row["price"])), "id")
    rows = [({"id": spell(n)} if spell else {}) | row for n, row in enumerate(rows)]
    place = {row["size"]: n for n, row in enumerate(rows)}
    test = run_rows(tmp_path, rows, target="price").table("test")
    truth = [place[row["size"]] for row in test]
    assert abs(np.corrcoef(truth, range(len(test)))[0, 1]) < 0.2
    assert abs(np.corrcoef(truth, [int(row["id"]) for row in test])[0, 1]) < 0.2


def test_the_shuffle_cannot_be_undone_from_the_seed(tmp_path):
    tables = [without(homes(seed=seed), "id") for seed in (1, 2)]
    runs = [run_rows(tmp_path / str(n), rows, target="price") for n, rows in enumerate(tables)]
    ids = [{r["size"]: r["id"] for r in run.table("train") + run.table("test")} for run in runs]
    assert [ids[0][r["size"]] for r in tables[0]] != [ids[1][r["size"]] for r in tables[1]]


@pytest.mark.parametrize("seed", range(5))
def test_no_group_is_on_both_sides(tmp_path, seed):
    rows = [row | {"street": ["s", " S"][n % 2] + str(n % 13)} for n, row in enumerate(homes())]
    run = run_rows(tmp_path, rows, target="sold", metric="auc", group="street", seed=seed)
    groups = [{row["street"].strip().lower() for row in part} for part in parts(run)]
    assert all(groups)
    assert sum(map(len, groups)) == 13


def test_no_future_row_is_in_training_even_among_equal_times(tmp_path):
    rows = [row | {"day": row["day"][:7]} for row in homes()]
    days = [
        column(part, "day") for part in parts(run_rows(tmp_path, rows, target="price", time="day"))
    ]
    assert max(days[0]) < min(days[1]) <= max(days[1]) < min(days[2])


def test_group_and_time_both_hold_together(tmp_path):
    rows = [row | {"t": n, "street": n // 7} for n, row in enumerate(homes())]
    run = run_rows(tmp_path, rows, target="price", time="t", group="street")
    streets = [[int(row["street"]) for row in part] for part in parts(run)]
    assert max(streets[0]) < min(streets[1]) <= max(streets[1]) < min(streets[2])
    assert run.warned("7 rows were set aside")


def test_unlabelled_rows_are_set_aside_and_reported(tmp_path):
    extra = [
        row | {"price": cell} for row, cell in zip(homes(3, 500, 1), ["", "NA", "?"], strict=True)
    ]
    clean = column(run_rows(tmp_path, homes(), target="price").table("train"), "size")
    run = run_rows(tmp_path, extra + homes(), target="price")
    assert column(run.table("train"), "size") == clean
    assert sorted(column(run.table("unlabelled"), "id")) == ["500", "501", "502"]
    assert run.warned("3 unlabelled rows")


def test_a_class_too_rare_to_split_stays_in_training_and_is_reported(tmp_path):
    rows = homes()
    rows[0]["sold"] = rows[1]["sold"] = "maybe"
    run = run_rows(tmp_path, rows, target="sold")
    assert column(run.table("train"), "sold").count("maybe") == 2
    assert run.warned("'maybe'", "too rare")


@pytest.mark.parametrize(
    ("rows", "settings", "cause"),
    [
        (homes(), {}, "--target"),
        (homes(), {"target": "prise"}, "Did you mean 'price'"),
        (homes(), {"target": "price", "group": "town"}, "no column 'town' for --group"),
        (homes(), {"target": "sold", "metric": "rmse"}, "needs plain numbers"),
        (homes(), {"target": "price", "metric": "auc"}, "is for classes"),
        (homes(), {"target": "price", "metric": "mae", "maximize": True}, "contradicts"),
        (homes(), {"target": "price", "id": "city"}, "--group city"),
        (homes(), {"target": "price", "time": "price"}, "is the target"),
        (homes(), {"target": "price", "group": "sold"}, "three parts"),
        (homes(), {"target": "price", "group": "city", "time": "day"}, "both --group and --time"),
        (homes(19), {"target": "price"}, "too few rows"),
        ([{"x": n, "y": n - 5} for n in range(30)], {"target": "y", "metric": "rmsle"}, "below 0"),
        ([{"x": n, "y": n % 5} for n in range(30)], {"target": "y"}, "classes or amounts"),
        ([{"x": n, "y": 1} for n in range(30)], {"target": "y"}, "one value only"),
        ([{"x": n, "y": ""} for n in range(30)], {"target": "y"}, "empty in every row"),
        ([{"x": n, "y": n < 2} for n in range(30)], {"target": "y", "metric": "auc"}, "too few"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, rows, settings, cause):
    with pytest.raises(InputError, match=cause):
        run_rows(tmp_path, rows, out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("target", "guess", "metric"),
    [
        ("price", 1, "rmse"),
        ("sold", "no", "accuracy"),
        ("sold", 0.5, "auc"),
        ("price", None, "rmse"),
    ],
)
def test_target_id_and_metric_are_inferred_and_announced(tmp_path, target, guess, metric):
    test = without(homes(9, 500, 1), target)
    save(tmp_path / "task/train.csv", homes())
    save(tmp_path / "task/test.csv", test)
    if guess:
        rows = [{"id": row["id"], target: guess} for row in test]
        save(tmp_path / "task/sample_submission.csv", rows)
    notes = " ".join(run_on(tmp_path / "task").task.notes)
    for inferred in (f"the target {target!r}", "the id column 'id'", f"the metric {metric}"):
        assert f"Inferred {inferred}" in notes


def test_sealed_rows_have_only_the_columns_of_the_users_test_rows(tmp_path):
    save(tmp_path / "task/train.csv", homes())
    test = [{"extra": 1, "SIZE": r["size"], "id": r["id"], "price": 77} for r in homes(9, 500, 1)]
    save(tmp_path / "task/test.csv", test)
    run = run_on(tmp_path / "task", target="price")
    assert list(run.table("test")[0]) == ["id", "size"]
    assert run.warned("lacks 'day', 'city', 'sold'")
    assert run.warned("does not see 'extra', 'price'")


def test_a_sound_table_gets_no_warning(tmp_path):
    run = run_rows(tmp_path, homes(600), target="sold")
    assert run.task.warnings == []
    assert "cross-validate" not in run.task.brief


def test_duplicates_repeating_ids_and_a_small_validation_are_warned_of(tmp_path):
    rows = [row | {"id": n, "ownerId": row["id"]} for n, row in enumerate(homes(50) * 2)]
    run = run_rows(tmp_path, rows, target="price", split="random")
    assert run.warned("duplicates of training rows")
    assert "duplicates of training rows" in run.task.brief
    assert "'ownerId' looks like an id" in run.task.brief
    assert run.warned("--group ownerId")
    assert run.warned("too small", "20 rows")
    assert "cross-validate" in run.task.brief
    assert len(run_rows(tmp_path, rows, target="price", group="ownerId").task.warnings) == 1


def test_a_clean_csv_is_prepared_without_heavy_libraries(tmp_path):
    code = (
        "import sys, pathlib; from socratic.tasks.prepare import *\n"
        "home = pathlib.Path(sys.argv[1])\n"
        "prepare(home / 'table.csv', Settings(target='sold'), RunFolder(home / 'run'))\n"
        "print({'pandas', 'sklearn', 'scipy', 'pyarrow', 'clevercsv'} & set(sys.modules))"
    )
    save(tmp_path / "table.csv", homes())
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "set()\n"
