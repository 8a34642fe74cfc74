"""Rows that stand in for ones that code may not see, or has already been trained on."""

from collections.abc import Iterable
from itertools import compress
from pathlib import Path

import numpy as np

from socratic.run.errors import InputError
from socratic.run.folder import RunFolder, write_whole
from socratic.tasks.reading.dates import read_times, times_after
from socratic.tasks.reading.numbers import is_missing
from socratic.tasks.reading.table import Table, pack, write_csv
from socratic.tasks.scoring.metrics import Array
from socratic.tasks.task import SAMPLE, TEST

MOST_ROWS = 200
_FIRST_FREE_ID = "first_free_id.txt"
_MOST_TIMES = 84  # Whole weeks of days, and whole years of months.


def stand_in_for_test(training: Table, time: str | None) -> Table:
    """The workspace's `data/test.csv` if the user has none, from training rows without labels."""
    rows = latest_moved_later(training, time)[1] if time else training
    return rows.take(np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS])


def latest_moved_later(rows: Table, time: str) -> tuple[list[int], Table]:
    """The places of the latest rows, and those rows with the times that follow the last.

    A forecaster may refuse a time that it was trained on.
    """
    cells = rows.column(time)
    try:
        moments = moments_of(cells)
        latest = np.unique(moments[np.isfinite(moments)])[-_MOST_TIMES:]
        later = times_after([cell for cell in cells if not is_missing(cell)], len(latest))
    except (InputError, ValueError):  # These rows alone may not show where the day stands.
        return list(range(len(rows))), rows
    places = list(map(int, np.flatnonzero(moments >= latest[0])))
    moved = rows.take(places)
    moved.replace(time, [later[step] for step in np.searchsorted(latest, moments[places])])
    return places, moved


def moments_of(cells: list[str]) -> Array:
    """A number for each cell that grows with time. A row without a time comes before all others."""
    moments, dated = np.full(len(cells), -np.inf), [not is_missing(cell) for cell in cells]
    if any(dated):
        moments[dated] = read_times(list(compress(cells, dated)), "")
    return moments


def store_first_free_id(folder: RunFolder, ids: Iterable[str]) -> None:
    numbers = (int(cell) for cell in ids if cell.isdecimal() and len(cell) < 16)
    write_whole(folder.rows / _FIRST_FREE_ID, str(max(numbers, default=0) + 1))


def first_free_id(folder: RunFolder) -> int:
    """A number above every id of the run, from which copies of rows are numbered."""
    return int((folder.rows / _FIRST_FREE_ID).read_text())


def sample_for(rows: Table, like: Table) -> Table:
    """A sample submission for these rows, with the guess that another sample has."""
    guess, ids = like.row(0)[1:], rows.column(rows.names[0])
    return Table(SAMPLE, like.names, [pack([key, *guess]) for key in ids])


def write_test(data: Path, rows: Table, like: Table) -> None:
    """Write these rows to predict, and a sample like that one."""
    for name, table in {TEST: rows, SAMPLE: sample_for(rows, like)}.items():
        write_csv(data / name, table.names, table.packed)
