"""Rows must lie within the times of a side table that code joins by a key computed from a date."""

from types import SimpleNamespace

import pandas as pd
import pytest

from socratic.run.errors import InputError
from socratic.tasks.reading.table import Table, write_csv
from socratic.tasks.schema import learn_schema
from socratic.tasks.side_tables import check_join, find_joins, tables_in


def rows(start, end):
    return Table("rows", ["day"], [str(day.date()).encode() for day in pd.date_range(start, end)])


@pytest.mark.parametrize(
    ("frequency", "form", "end", "last_covered"),
    [
        ("MS", "%Y-%m", "2023-12-31", "2023-12-31"),
        ("MS", "%d/%m/%Y", "2023-12-31", "2023-12-31"),
        ("ME", "%Y-%m-%d", "2023-12-31", "2023-12-31"),
        ("W-MON", "%d.%m.%Y", "2023-12-17", "2023-12-17"),
        ("MS", "%Y-%m", "2023-11-30", "2023-12-31"),  # The code takes the month before.
    ],
)
def test_rows_after_the_last_period_are_refused(tmp_path, frequency, form, end, last_covered):
    train = rows("2023-01-02", "2023-12-10")
    write_csv(tmp_path / "train.csv", train.names, train.packed)
    (tmp_path / "more").mkdir()
    times = pd.date_range("2023-01-01", end, freq=frequency).strftime(form)
    pd.DataFrame({"of": times, "rate": 0.5}).to_csv(tmp_path / "more/rates.csv", index=False)
    schema = learn_schema(train, ["day"])
    tables = tables_in(tmp_path, ["more"])
    joins = find_joins(SimpleNamespace(full_data=tmp_path), schema, ["day"], tables)
    side = tables["more/rates.csv"], joins["more/rates.csv"]
    assert check_join(rows("2023-12-01", last_covered), schema, *side) is None
    with pytest.raises(InputError, match=r"no row in rates\.csv with their 'day'"):
        check_join(rows("2024-01-01", "2024-01-31"), schema, *side)
