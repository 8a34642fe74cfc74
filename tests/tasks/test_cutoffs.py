"""Under `--horizon`: the period, the cut-offs and what is refused."""

import random
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import pandas as pd
import pytest
from tasks.made_tasks import column, load, run_on, run_rows, save

from socratic.run.errors import InputError
from socratic.run.folder import RunFolder
from socratic.run.settings import Settings
from socratic.tasks.forecast.times import find_times
from socratic.tasks.prepare import prepare
from socratic.tasks.scoring.sealed_rows import SealedRows
from socratic.tasks.task import Task

FORECAST = {"target": "y", "time": "day", "series": "shop", "horizon": 7}


def day(number):
    return str(date(2024, 1, 1) + timedelta(number))


def sales(days=100, shops="ab"):
    """A label spells its day and its shop."""
    return [
        {"shop": shop, "day": day(number), "y": number + ord(shop) / 1000}
        for shop in shops
        for number in range(days)
    ]


def spelt(frequency, form, start="2021-01-01", count=40, zone=None):
    times = pd.date_range(start, periods=count, freq=frequency, tz=zone)
    return [time.isoformat() if form is None else time.strftime(form) for time in times]


@pytest.mark.parametrize(
    ("cells", "period", "season"),
    [
        (spelt("D", "%Y-%m-%d"), "1 day", 7),
        (spelt("D", "%Y%m%d"), "1 day", 7),
        (spelt("D", "%d.%m.%Y"), "1 day", 7),
        (spelt("D", None, "2021-03-10", zone="Europe/Paris")[:30], "1 day", 7),
        (spelt("B", "%m/%d/%Y"), "1 working day", 5),
        (spelt("W", "%d %b %Y"), "1 week", 52),
        (spelt("2W", "%Y-%m-%d"), "1 period of 2 weeks", 26),
        (spelt("MS", "%Y-%m"), "1 month", 12),
        (spelt("MS", "%Y%m"), "1 month", 12),
        (spelt("MS", "%b %Y"), "1 month", 12),
        (spelt("MS", "%d/%m/%Y"), "1 month", 12),
        (spelt("MS", "%m/%d/%Y"), "1 month", 12),
        (spelt("ME", "%Y-%m-%d"), "1 month", 12),
        (spelt("QE", "%Y-%m-%d"), "1 quarter", 4),
        ([f"{2010 + n // 4} Q{n % 4 + 1}" for n in range(40)], "1 quarter", 4),
        (spelt("YS", "%Y-%m-%d"), "1 year", 1),
        (spelt("h", "%Y-%m-%d %H:%M"), "1 hour", 24),
        (spelt("h", None, "2021-10-30", zone="Europe/Paris"), "1 hour", 24),
        (spelt("15min", "%Y-%m-%dT%H:%M:%S"), "1 period of 15 minutes", 96),
        ([f"{round(2000 + n / 12, 2):g}" for n in range(40)], "1 month", 12),
        ([f"{2000 + n / 12!r}".removesuffix(".0") for n in range(40)], "1 month", 12),
        ([str(1980 + n) for n in range(40)], "1 period", 1),
        ([str(3 + 5 * n) for n in range(40)], "1 period", 1),
    ],
)
def test_the_period_is_found_despite_gaps_and_continued_in_the_same_form(cells, period, season):
    known = [cell for place, cell in enumerate(cells[:-3]) if place not in (5, 6, 18)]
    times = find_times(random.Random(0).sample(known, len(known)), "t")
    assert (times.length(1), times.period.season) == (period, season)
    assert times.steps(cells) == list(range(len(cells)))
    assert list(map(times.cell_at, range(len(cells)))) == cells


@pytest.mark.parametrize(
    ("cells", "example"),
    [
        ([*spelt("MS", "%Y-%m-%d"), "2021-06-15"], "2021-06-15"),
        (["2020-12-30", *spelt("W", "%Y-%m-%d")], "2020-12-30"),
        ([*spelt("h", "%Y-%m-%d %H:%M"), "2021-01-01 05:20"], "05:20"),
        (list(map(day, sorted(random.Random(0).sample(range(300), 60)))), "as in 2024-01"),
        (["1", "2", "3", "4.5", "6", "7", "8"], "4.5"),
        ([f"2021{week:02}" for week in range(1, 40)], "202101"),
        ([*spelt("D", "%Y-%m-%d"), "soon"], "soon"),
    ],
)
def test_irregular_times_are_refused_with_an_example(cells, example):
    with pytest.raises(InputError, match=example):
        find_times(cells, "t")


@pytest.mark.parametrize(
    ("days", "shops", "validation", "holdout"),
    [
        (200, "ab", [129, 136, 143, 150, 157], [164, 171, 178, 185, 192]),
        (200, "abcdefgh", [171, 178], [185, 192]),
        (200, "abcdefghijklmno", [185], [192]),
        (60, "ab", [31, 38], [45, 52]),  # Half of the days stay to train on.
        (21, "ab", [6], [13]),
    ],
)
def test_few_rows_get_more_cutoffs_and_the_holdouts_are_last(
    tmp_path, days, shops, validation, holdout
):
    run = run_rows(tmp_path, sales(days, shops), **FORECAST)
    forecast = run.task.forecast
    assert (forecast.validation, forecast.holdout) == (validation, holdout)
    assert max(column(run.table("train"), "day")) == day(validation[0])
    assert (f"costs {len(validation)} fits" in run.task.brief) == (len(validation) > 1)
    assert run.task.brief.count("\n## Split\n") == run.task.brief.count("## Split") == 1
    assert Task.load(run.folder) == run.task
    rows = SealedRows.load(run.folder, "holdout")
    assert sorted(rows.truths[0].astype(int) - rows.ahead) == sorted(holdout * 7 * len(shops))
    assert rows.truths[0] - rows.yardstick()[0] == pytest.approx(7)


def test_gaps_and_late_series_work_and_nothing_past_the_cutoff_is_shown(tmp_path):
    rows = [row for row in sales(28, "abc") if row["shop"] != "c" or row["y"] > 16]
    rows = [row | {"y": ""} if row["day"] == day(17) else row for row in rows]
    save(tmp_path / "task/train.csv", rows)
    save(tmp_path / "task/test.csv", [{"shop": "a", "day": day(30)}])
    run = run_on(tmp_path / "task", **FORECAST)
    validation, holdout = (SealedRows.load(run.folder, each) for each in ("validation", "holdout"))
    assert (len(validation.places), len(holdout.places)) == (12, 21)
    assert run.warned("4 rows are not scored")
    naive = dict(zip(holdout.truths[0].round(3), holdout.yardstick()[0].round(3), strict=True))
    assert (naive[24.097], naive[21.099], naive[23.099]) == (10.097, 20.099, 16.099)
    assert sorted(path.name for path in run.folder.data.iterdir()) == [
        *("sample_submission.csv", "test.csv", "train.csv")
    ]
    shown = load(run.folder.data / "test.csv")
    assert [(row["shop"], row["day"]) for row in shown] == [
        (shop, day(number)) for shop in "ab" for number in range(14, 21)
    ]


@pytest.mark.parametrize(
    ("more", "settings", "cause"),
    [
        ([], {"series": None}, "two rows for day '2024-01-01'.*--series"),
        ([{"shop": "b", "day": day(9), "y": 1}], {}, "two rows for shop 'b' and day '2024-01-10'"),
        ([], {"horizon": 40}, "spans 100 days, and --horizon 40 needs at least 120"),
        ([], {"time": None}, "--time"),
        ([], {"horizon": None}, "--series is for a forecast"),
        ([], {"series": "shops"}, "Did you mean 'shop'"),
        ([], {"group": "shop"}, "--series"),
        ([], {"drop": "shop"}, "needs 'shop'"),
        ([], {"scoring": "reported"}, "leave out --scoring reported"),
    ],
)
def test_what_cannot_be_forecast_is_refused_with_the_cause(tmp_path, more, settings, cause):
    with pytest.raises(InputError, match=cause):
        run_rows(tmp_path, sales() + more, **FORECAST | settings)


def test_test_rows_beyond_the_horizon_are_refused(tmp_path):
    save(tmp_path / "task/train.csv", sales())
    save(tmp_path / "task/test.csv", [{"shop": "a", "day": day(n)} for n in range(100, 110)])
    with pytest.raises(InputError, match=f"3 rows of test.csv .* '{day(109)}'"):
        run_on(tmp_path / "task", **FORECAST)


def test_task_toml_gives_the_horizon_and_several_series_columns(tmp_path):
    save(tmp_path / "task/train.csv", [row | {"item": n} for row in sales() for n in (1, 2)])
    (tmp_path / "task/task.toml").write_text('horizon = 3\nseries = ["shop", "item"]\n')
    settings = Settings(target="y", time="day").for_task(tmp_path / "task")
    forecast = prepare(tmp_path / "task", settings, RunFolder(tmp_path / "run")).forecast
    assert (forecast.ahead, forecast.series) == ("3 days", ["shop", "item"])


def test_a_series_that_explains_the_target_is_not_withheld(tmp_path):
    rows = [row | {"y": row["y"] + 1e5 * ord(row["shop"])} for row in sales(shops="abcde")]
    assert run_rows(tmp_path, rows, **FORECAST).task.withheld == []


MONTHS = pd.date_range("2020-01-01", periods=60, freq="MS")


@pytest.mark.parametrize("times", [MONTHS.strftime("%Y-%m"), MONTHS.year + (MONTHS.month - 1) / 12])
@pytest.mark.parametrize(
    ("columns", "kept"),
    [
        ({"seen": MONTHS.strftime("%d.%m.%Y")}, 24),
        ({"founded": "1990-05-17", "seen": MONTHS.strftime("%d %b %Y")}, 24),
        ({"Year": MONTHS.year, "Month": MONTHS.month}, 24),
        ({"year": MONTHS.year, "month": MONTHS.strftime("%B")}, 24),
        ({"year": MONTHS.year}, 24),
    ],
)
def test_a_side_table_is_cut_off_however_it_tells_its_times(tmp_path, times, columns, kept):
    (task := tmp_path / "task").mkdir()
    values = random.Random(0).sample(range(1000), 48)
    pd.DataFrame({"month": times[:48], "y": values}).to_csv(task / "train.csv", index=False)
    pd.DataFrame({"rate": [0.5] * 60} | columns).to_csv(task / "rates.csv", index=False)
    run = run_on(task, target="y", time="month", horizon=12)
    assert len(run.table("train")) == 24
    assert len(run.table("rates")) == kept


@pytest.mark.parametrize(
    ("times", "side", "kept"),
    [
        (spelt("MS", "%Y-%m", count=30), {"year": [2021] * 4 + [2022] * 4}, 4),
        (spelt("D", "%Y-%m-%d", count=60), {"of": spelt("MS", "%Y-%m", count=3)}, 1),
        (spelt("h", "%Y-%m-%d %H:%M", count=60), {"of": spelt("D", "%Y-%m-%d", count=3)}, 1),
    ],
)
def test_a_total_of_a_year_month_or_day_is_unknown_until_that_has_ended(
    tmp_path, times, side, kept
):
    save(tmp_path / "task/train.csv", [{"t": t, "y": n * n % 97} for n, t in enumerate(times)])
    pd.DataFrame(side).assign(total=0.5).to_csv(tmp_path / "task/totals.csv", index=False)
    run = run_on(tmp_path / "task", target="y", time="t", horizon=len(times) // 5)
    assert len(run.table("totals")) == kept


def test_data_that_cannot_be_cut_off_is_withheld_unless_it_describes_the_series(tmp_path):
    task, days = tmp_path / "task", list(map(day, range(100)))
    rows = [row | {"id": n} for n, row in enumerate(sales())]
    save(task / "train.csv", rows)
    save(task / "by_id.csv", [{"id": row["id"], "visitors": 5} for row in rows])
    save(task / "steps.csv", [{"shop": "a", "step": n, "rain": 1} for n in range(100)])
    save(task / "wide.csv", [{"shop": shop} | dict.fromkeys(days, 1) for shop in "ab"])
    save(task / f"daily/{days[-1]}.csv", [{"shop": shop, "rain": 1} for shop in "ab"])
    (task / "rain.xml").write_text("".join(f'<rain on="{each}">1</rain>' for each in days))
    with closing(sqlite3.connect(task / "rain.db")) as database:
        pd.DataFrame({"day": days, "rain": 1}).to_sql("rain", database)
    save(task / "shops.csv", [{"name": shop, "floor": 50} for shop in "abc"])
    save(task / "plan.csv", [{"step": n} for n in range(100)])
    (task / "notes.txt").write_text("Shop b opened on 2023-05-01.\n\nIt is the larger one, by far.")
    run = run_on(task, **FORECAST, keep="plan.csv")
    given = {path.name for path in run.folder.data.rglob("*.*")}
    assert given - {"train.csv", "test.csv", "sample_submission.csv"} == {
        *("shops.csv", "plan.csv", "notes.txt")
    }
    assert run.warned("cannot be cut") and str(task / "rain.db") in run.task.hidden
