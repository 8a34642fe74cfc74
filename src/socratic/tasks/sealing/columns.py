"""A sample of a table's columns as arrays, for measuring what they say about the target."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from socratic.run.errors import InputError
from socratic.tasks.reading.dates import read_times
from socratic.tasks.reading.numbers import is_missing, plain_amounts, to_numbers
from socratic.tasks.reading.table import Table, fold
from socratic.tasks.scoring.metrics import Array

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 300, 1_500_000
_MOST_UNDATED = 0.05
# A year and more, 31/01/24, 20240131, or seconds or milliseconds since 1970.
_DATE = re.compile(
    r"(?=.*[^\d.]).*(?<!\d)(19|20)\d\d(?!\d).*|\d\d?([./-])\d\d?\2(\d\d){1,2}\b.*"
    r"|(19|20)\d\d(0\d|1[0-2])[0-3]\d|1\d{9}(\d{3})?"
)


@dataclass(frozen=True)
class Column:
    name: str
    codes: Array  # Each row's value as a number from 0, in the values' order. A gap is -1.
    numbers: Array | None  # For numbers and dates: each row's, and NaN for a gap.
    is_date: bool = False

    @cached_property
    def counts(self) -> Array:
        """How many rows have each value."""
        return np.bincount(self.codes[self.codes >= 0])

    @property
    def pairs(self) -> int:
        """How many ordered pairs of rows share a value."""
        return int(self.counts @ (self.counts - 1))

    def take(self, rows: Array) -> "Column":
        numbers = None if self.numbers is None else self.numbers[rows]
        return Column(self.name, self.codes[rows], numbers, self.is_date)


def sample_rows(table: Table, rows: Array) -> Array:
    """As many of these rows as are quick to measure, shuffled."""
    count = np.clip(_MOST_CELLS // len(table.names), _FEWEST_ROWS, _MOST_ROWS)
    return np.random.default_rng(0).permutation(rows)[:count]


def read_columns(table: Table, names: list[str]) -> list[Column]:
    cells = dict(zip(table.names, zip(*table.rows(), strict=True), strict=False))
    return [read_column(name, cells[name]) for name in names]


def read_column(name: str, cells: tuple[str, ...] | list[str]) -> Column:
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    rows = np.fromiter(map(places.__getitem__, cells), int)
    distinct = list(places)
    numbers = to_numbers(distinct)
    gaps = np.isnan(numbers)
    gaps[gaps] = [is_missing(distinct[place]) for place in np.flatnonzero(gaps)]
    times = _times(name, distinct, gaps) if gaps[rows].mean() <= _MOST_UNDATED else None
    values = numbers if times is None else times
    if (np.isnan(values) != gaps).any() and (amounts := plain_amounts(distinct, ".")):
        values = to_numbers(amounts)  # Such as $1,250.00.
    if (np.isnan(values) == gaps).all():
        codes = np.unique(values, return_inverse=True)[1]
        return Column(name, np.where(gaps, -1, codes)[rows], values[rows], times is not None)
    words = list(map(fold, distinct))
    order = {word: code for code, word in enumerate(sorted(set(words)))}
    return Column(name, np.where(gaps, -1, [order[word] for word in words])[rows], None)


def _times(name: str, distinct: list[str], gaps: Array) -> Array | None:
    """Each cell's time, if all but the gaps are dates."""
    filled = [distinct[place] for place in np.flatnonzero(~gaps)]
    if not all(len(cell) < 40 and _DATE.fullmatch(cell.strip()) for cell in filled[:50]):
        return None
    times = np.full(len(distinct), np.nan)
    try:
        times[~gaps] = read_times(filled, name)
    except InputError:
        return None
    return times
