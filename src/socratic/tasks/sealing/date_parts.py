"""Dates that are written as plain numbers: a year, a month and a day side by side, or 202403."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from socratic.tasks.scoring.metrics import Array
from socratic.tasks.sealing.columns import Column

YEARS = (1900, 2100)
_DAYS_IN_MONTH = np.array([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_FEWEST_MONTHS = 3
_FEWEST_DAYS = 25  # Fewer values, such as 1 to 10, are more often a rating or a count.


class DateInParts(NamedTuple):
    names: list[str]  # The year's column comes first, and the day's last.
    column: Column


def find_dates_in_parts(columns: list[Column]) -> Iterator[DateInParts]:
    """A month counts only with a year or a day in the two columns on either side of it."""
    for place, column in enumerate(columns):
        if _is_year_and_month(column):
            yield DateInParts([column.name], as_date([column]))
        elif _is_month(column):
            near = columns[max(place - 2, 0) : place + 3]
            years = [each for each in near if _is_within(each, *YEARS)]
            days = [each for each in near if _is_day_of(column, each)]
            # Without a day, a month is told from a rating of 1 to 10 by reaching 12.
            if days or (years and len(column.counts) == 12):
                parts = [*years[:1], column, *days[:1]]
                yield DateInParts([each.name for each in parts], as_date(parts))


def as_date(parts: list[Column]) -> Column:
    """One column in the order of these, of which the first counts most."""
    codes: Array = np.zeros(len(parts[0].codes), int)
    for part in parts:
        codes = codes * (len(part.counts) + 1) + part.codes + 1
    codes = np.unique(codes, return_inverse=True)[1]
    return Column("", codes, codes.astype(float), is_date=True)


def _is_within(column: Column, least: int, most: int) -> bool:
    """Whether every row has a whole number in this range."""
    numbers = column.numbers
    if numbers is None or column.is_date:
        return False
    return bool(((least <= numbers) & (numbers <= most) & (numbers == numbers.round())).all())


def _is_month(column: Column) -> bool:
    return _is_within(column, 1, 12) and len(column.counts) >= _FEWEST_MONTHS


def _is_year_and_month(column: Column) -> bool:
    if column.numbers is None or not _is_within(column, YEARS[0] * 100, YEARS[1] * 100):
        return False
    months = column.numbers % 100
    return bool(months.min() >= 1 and months.max() <= 12 and len(set(months)) >= _FEWEST_MONTHS)


def _is_day_of(month: Column, column: Column) -> bool:
    """No row may have a day that its month lacks, such as 31 April."""
    if len(column.counts) < _FEWEST_DAYS or not _is_within(column, 1, 31):
        return False
    assert month.numbers is not None
    return bool((column.numbers <= _DAYS_IN_MONTH[month.numbers.astype(int)]).all())
