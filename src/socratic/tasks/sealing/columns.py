"""A sample of a table's columns as arrays, and whether one alone gives a target away."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from socratic.run.errors import InputError
from socratic.tasks.reading.dates import read_times
from socratic.tasks.reading.numbers import is_missing, is_number, plain_amounts, to_numbers
from socratic.tasks.reading.table import Table, fold, unpack
from socratic.tasks.scoring.metrics import Array
from socratic.tasks.sealing.labels import Labels

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 300, 1_000_000
_MOST_UNDATED = 0.05
# A year and more, 31/01/24, 20240131, or seconds or milliseconds since 1970.
_DATE = re.compile(
    r"(?=.*[^\d.]).*(?<!\d)(19|20)\d\d(?!\d).*|\d\d?([./-])\d\d?\2(\d\d){1,2}\b.*"
    r"|(19|20)\d\d(0\d|1[0-2])[0-3]\d|1\d{9}(\d{3})?"
)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3])
}
_UNEXPLAINED = 0.01
_FEWEST_STEPS = 8  # With fewer, as a very rare class gives, one of many columns fits by chance.
_FILLED = 0.9  # A copy of an amount with a few gaps is a copy all the same.
_STEPS = 20
_ENOUGH_AMOUNTS = 2000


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
    cells = zip(*map(unpack, table.select(names)), strict=True)
    return list(map(read_column, names, cells))


def read_column(name: str, cells: tuple[str, ...] | list[str]) -> Column:
    if is_number(cells[0]) and not _DATE.fullmatch(cells[0]):  # The usual case, done quickly.
        numbers = to_numbers(cells)
        if not np.isnan(numbers).any():
            return Column(name, np.unique(numbers, return_inverse=True)[1], numbers)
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
    if all(word in _MONTHS for word in words):
        return read_column(name, [str(_MONTHS[words[place]]) for place in rows])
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


def gives_away(column: Column, labels: list[Labels], rows: Array) -> bool:
    """Whether the column alone explains over 99% of a target. It holds these `rows`, shuffled."""
    return any(_explains(column, each, rows) for each in labels)


def _explains(column: Column, labels: Labels, rows: Array) -> bool:
    is_filled = column.codes >= 0
    if labels.target.classes or column.numbers is None:
        return _is_sorted(labels, rows[column.codes.argsort(kind="stable")])
    if is_filled.mean() < _FILLED:
        return False
    numbers, rows = (each[is_filled][:_ENOUGH_AMOUNTS] for each in (column.numbers, rows))
    ordered = rows[numbers.argsort(kind="stable")]
    follows = _is_sorted(labels, ordered) and _is_simple(labels.values[ordered])
    return follows or _is_in_line(numbers, labels.values[rows])


def _is_sorted(labels: Labels, rows: Array) -> bool:
    """Whether this order leaves under 1% of the steps between neighbours that chance would."""
    values = labels.values[rows]
    if labels.target.classes:
        counts = np.unique(values, return_counts=True)[1]
        steps, least = np.count_nonzero(np.diff(values)), len(counts) - 1
        chance = len(values) - (counts**2).sum() / len(values)
    else:
        ranks = _ranks(values)
        steps, least = (np.diff(ranks) ** 2).sum(), (np.diff(np.sort(ranks)) ** 2).sum()
        chance = 2 * len(ranks) * ranks.var()
    is_telling = chance > max(3 * least, least + _FEWEST_STEPS)
    return bool(is_telling and steps - least < _UNEXPLAINED * (chance - least))


def _is_simple(values: Array) -> bool:
    """Whether amounts follow their order in a few steps. A smooth series in time does not."""
    ranks = _ranks(values)
    steps = np.array_split(ranks, min(_STEPS, len(ranks)))
    # The median, since the one step that a jump falls in would outweigh the rest.
    return bool(np.median([each.var() for each in steps]) < _UNEXPLAINED * ranks.var())


def _is_in_line(numbers: Array, values: Array) -> bool:
    """Whether it is a skewed amount in other units, whose small values noise has reordered."""
    pair = [numbers, values]
    with np.errstate(all="ignore"):
        linear, ranked = (np.corrcoef(each)[0, 1] ** 2 for each in (pair, [*map(_ranks, pair)]))
    return bool(linear > 1 - _UNEXPLAINED and ranked > 0.5)  # One outlier can make the first true.


def _ranks(values: Array) -> Array:
    return np.searchsorted(np.sort(values), values).astype(float)
