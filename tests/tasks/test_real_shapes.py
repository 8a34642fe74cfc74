"""Shapes that real exports and competition folders have."""

from datetime import date

import pandas as pd
import pytest
from tasks.made_tasks import column, homes, load, run_on, run_rows, save, without

from socratic import InputError
from socratic.tasks.sealing.user_format import deliver


def folder_of(home, train, test):
    save(home / "task" / "train.csv", train)
    save(home / "task" / "test.csv", without(test, "price"))
    return home / "task"


def delivered(run):
    tables = run.folder.rows if run.task.labelled else run.folder.data
    deliver(run.folder, tables / "sample_submission.csv")
    return load(run.folder.submission)


@pytest.mark.parametrize(("key", "file"), [("store_id", "stores"), ("CityID", "dim_cities")])
def test_a_lookup_table_keeps_its_own_ids_when_the_tasks_are_replaced(tmp_path, key, file):
    train, test = ([row | {key: "3"} for row in homes(count)] for count in (100, 10))
    task, lookup = folder_of(tmp_path, train, test), [{"id": str(n), "a": "b"} for n in range(9)]
    save(task / f"{file}.csv", lookup)
    save(task / "store_history.csv", [{"id": row["id"], "a": "b"} for row in train])
    run = run_on(task)
    assert run.table(file) == lookup
    assert set(column(run.table("train"), "id")) <= set(column(run.table("store_history"), "id"))
    assert "The column 'id' of 'store_history.csv' has the new ids too." in run.task.notes


@pytest.mark.parametrize(("first", "warned"), [(1, True), (500, False)])
def test_a_join_that_new_ids_would_break_is_warned_of(tmp_path, first, warned):
    task = folder_of(tmp_path, homes(), homes(10, first))
    save(task / "visits.csv", [{"home_id": str(n), "a": "b"} for n in range(100)])
    assert run_on(task).warned("visits.csv: home_id", "wrong rows") == warned


def test_ids_that_pandas_kept_as_a_parquet_range_come_back(tmp_path):
    (task := tmp_path / "task").mkdir()
    for name, rows, first in [("train", homes(), 1), ("test", without(homes(5), "price"), 700)]:
        index = pd.RangeIndex(first, first + 2 * len(rows), 2, name="id")
        pd.DataFrame(without(rows, "id"), index).to_parquet(task / f"{name}.parquet")
    assert column(delivered(run_on(task)), "id") == ["700", "702", "704", "706", "708"]


@pytest.mark.parametrize("key", ["day", "ticket_id"])
def test_without_a_sample_the_submission_has_what_names_the_test_rows(tmp_path, key):
    cells = [f"2025-01-0{n}" for n in range(1, 6)]
    test = [row | {key: cell} for row, cell in zip(without(homes(5), "id"), cells, strict=True)]
    run = run_on(folder_of(tmp_path, without(homes(), "id"), test), time="day")
    assert column(delivered(run), key) == cells


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [("legit", "fraud", "fraud"), ("yes", "no", "yes"), ("1", "0", "1")],
)
def test_f1_is_of_the_rarer_of_two_words(tmp_path, common, rare, positive):
    rows = [row | {"sold": common if n % 5 else rare} for n, row in enumerate(homes())]
    assert (
        run_rows(tmp_path, rows, target="sold", metric="f1").task.targets[0].classes[1] == positive
    )


def test_a_competition_that_is_split_keeps_its_metric(tmp_path):
    public = tmp_path / "ventilator-pressure-prediction" / "prepared" / "public"
    save(public / "train.csv", homes())
    assert run_on(public, tmp_path / "run", target="price").task.metric == "mae"


def test_train_and_test_tables_may_have_longer_names(tmp_path):
    train = save(tmp_path / "task" / "loans_train.csv", homes())
    save(tmp_path / "task" / "loans_test.csv", without(homes(5, 500), "price"))
    assert len(delivered(run_on(train.parent))) == 5
    alone = run_on(train, tmp_path / "alone", target="price")
    assert alone.warned("loans_test.csv is not read", "give the folder")


def test_a_score_command_still_delivers_the_test_rows(tmp_path):
    task = folder_of(tmp_path, homes(), homes(5, 500))
    save(task / "sample_submission.csv", [{"id": str(500 + n), "price": "0"} for n in range(5)])
    run = run_on(task, score_command="true", maximize=True, target="price")
    assert len(delivered(run)) == 5
    assert run.warned("no rows are sealed")


@pytest.mark.parametrize("form", ["%d%m%Y", "%m%d%Y"])
def test_dates_without_separators_leave_no_future_row_in_training(tmp_path, form):
    rows = [row | {"on": date.fromisoformat(row["day"]).strftime(form)} for row in homes()]
    run = run_rows(tmp_path, rows, target="price", time="on")
    assert max(column(run.table("train"), "day")) < min(column(run.table("test"), "day"))


def test_a_target_in_percent_is_a_number_and_an_unreadable_one_is_named(tmp_path):
    rows = [row | {"rate": row["price"] + "%", "loss": f"[{row['price']}]"} for row in homes()]
    run = run_rows(tmp_path, rows, target="rate", keep="price")
    assert column(run.table("train"), "rate") == column(run.table("train"), "price")
    with pytest.raises(InputError, match=r"needs plain numbers, but 'loss' is '\["):
        run_rows(tmp_path, rows, target="loss")


def test_the_sheet_named_train_is_read_and_a_missing_column_names_the_sheet(tmp_path):
    with pd.ExcelWriter(book := tmp_path / "homes.xlsx") as sheets:
        pd.DataFrame(without(homes(60), "price")).to_excel(sheets, sheet_name="Test", index=False)
        pd.DataFrame(homes(50)).to_excel(sheets, sheet_name="Train", index=False)
    assert len(run_on(book, target="price").table("train")) == 30
    with pytest.raises(InputError, match="Only 'Train' was read"):
        run_on(book, target="rent")


def test_the_scientist_is_told_of_a_class_that_pandas_reads_as_missing(tmp_path):
    assert "'NA', 'None' is a class" in run_rows(tmp_path, homes(), target="city").task.brief


def test_a_trend_in_time_is_not_called_a_leak(tmp_path):
    path = tmp_path / "trend.csv"
    path.write_text("day,level\n" + "".join(f"{day},{day * 1.5}\n" for day in range(300)))
    warnings = run_on(path, target="level", metric="rmse", time="day").task.warnings
    assert "gives the target away" not in str(warnings)
