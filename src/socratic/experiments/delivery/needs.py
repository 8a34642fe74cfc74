"""Which columns and side files a program reads, found by taking them away.

`best/` holds only those side files, and asks only for those columns.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from socratic.agents.run import Run
from socratic.experiments.delivery.standalone import size_of
from socratic.experiments.evidence import Copies
from socratic.experiments.program import ProgramFailed, side_files
from socratic.experiments.row_check import Batch, time_column
from socratic.experiments.stored_code import recipe_of
from socratic.run.folder import RunFolder
from socratic.run.state import Experiment
from socratic.tasks.reading.table import Table
from socratic.tasks.scoring.submission import Guesses
from socratic.tasks.sealing.file_columns import FileIndex

_TRIES = 4
_FEWEST_OTHER_CELLS = 5  # With fewer cells unlike its filler, a column has not been tested.
_ROWS_TO_BLAME = 20
_MOST_SIDE_TRIALS = 10
_MOST_ROWS_FOR_SIDE, _MOST_ROWS_WITH_FILES = 5000, 50


def survives_drop(run: Run, experiment: Experiment) -> bool:
    """Whether an experiment's answers are as they were scored, now that columns are dropped."""
    batch = Batch.scored(run, recipe_of(experiment), lambda: run.settings.experiment_timeout)

    def answers() -> Guesses:
        program, forecast = batch.program, run.task.forecast
        if forecast:  # It may have read only the column's past, when it was fitted.
            program = program.fitted_until(forecast.validation[0])
        return program.predict(batch.rows)

    try:
        found = answers()
        if not batch.changed(batch.guesses, found).any():
            return True
        # A program that trains each time may differ by its seed alone.
        noise = batch.agreement.distances(found, answers()).mean()
        return bool(batch.agreement.distances(batch.guesses, found).mean() <= 1.5 * noise)
    except ProgramFailed:
        return False


def unread_columns(batch: Batch, candidates: list[str], *, uses_other_rows: bool) -> list[str]:
    """Those of the candidates that can hold a filler, in every row, and change no answer."""
    unread = _put_to_the_test(batch, [name for name in candidates if name in batch.rows.names])
    for _ in range(_TRIES):
        try:
            if not unread or not (blamed := _read_among(batch, unread, uses_other_rows)):
                return unread
        except ProgramFailed:  # A forecaster may refuse the filler's date.
            time = time_column(batch.program.run, batch.rows)
            blamed = [time] if time in unread else unread
        unread = [name for name in unread if name not in blamed]
    return []


def _read_among(batch: Batch, names: list[str], uses_other_rows: bool) -> list[str]:
    """Fill all of these columns. If some answers change, find the columns that change them."""
    found = batch.program.predict(filled(batch, batch.rows, names))
    changed = np.flatnonzero(batch.changed(batch.guesses, found))[:_ROWS_TO_BLAME]
    if not len(changed):
        return []
    copies = [filled(batch, batch.rows.take(changed), [name]) for name in names]
    before, *after = Copies(batch, uses_other_rows=uses_other_rows).predict(changed, copies)
    read = [n for n, each in zip(names, after, strict=True) if batch.changed(before, each).any()]
    return read or names


def filled(batch: Batch, rows: Table, names: Iterable[str]) -> Table:
    """A copy of the rows, with the program's filler in each cell of these columns."""
    fillers = batch.program.columns["fillers"]
    changes = [(rows.names.index(name), fillers[name].encode()) for name in names]

    def fill(row: bytes) -> bytes:
        cells = row.split(b"\0")
        for place, filler in changes:
            cells[place] = filler
        return b"\0".join(cells)

    return replace(rows, packed=list(map(fill, rows.packed)))


def side_files_read(batch: Batch) -> list[str]:
    """The names under `data/` without which it fails, or answers otherwise.

    A file that a row names comes with that row, so the folder of such files need not be one.
    """
    folder = batch.program.run.folder
    if not (entries := side_files(folder)):
        return []
    rows, expected, own_files = batch.rows, batch.guesses, {}
    has_files = bool(file_columns(folder, rows))
    most = _MOST_ROWS_WITH_FILES if has_files else _MOST_ROWS_FOR_SIDE
    try:
        if len(rows) > most or has_files:
            rows = rows.take(range(min(len(rows), most)))
            expected, own_files = batch.program.predict(rows), files_of(folder, rows)
    except ProgramFailed:
        return list(entries)

    def works_with(names: Iterable[str]) -> bool:
        side = {name: entries[name] for name in names}
        side |= {at: file for at, file in own_files.items() if Path(at).parts[0] not in side}
        try:
            found = replace(batch.program, side=side).predict(rows)
        except ProgramFailed:
            return False
        return not batch.changed(expected, found).any()

    return sorted(_fewest(sorted(entries, key=lambda name: -size_of(entries[name])), works_with))


def file_columns(folder: RunFolder, rows: Table) -> dict[str, list[str]]:
    """For each column that names files, one of its cells and that file's path under `data/`."""
    index, first = _file_index(folder), rows.take(range(min(len(rows), _MOST_ROWS_WITH_FILES)))
    examples = {}
    for name, cells in zip(first.names, zip(*first.rows(), strict=True), strict=False):
        if index.names_files(list(cells)):
            found = ([cell, file] for cell in cells if (file := index.find(cell, for_testing=True)))
            examples[name] = next(found)
    return examples


def files_of(folder: RunFolder, rows: Table) -> dict[str, Path]:
    """The files that these rows name, by their path under `data/`."""
    index = _file_index(folder)
    cells = (cell for name in file_columns(folder, rows) for cell in rows.column(name))
    places = filter(None, (index.find(cell, for_testing=True) for cell in cells if cell))
    return {place: folder.data / place for place in places}


def _fewest(names: list[str], works_with: Callable[[list[str]], bool]) -> list[str]:
    """Leave out all, or else one run of names after another, for as long as it still works."""
    if works_with([]):
        return []
    kept, size = names, -(-len(names) // _MOST_SIDE_TRIALS)
    for start in range(0, len(names), size):
        rest = [name for name in kept if name not in names[start : start + size]]
        if rest and works_with(rest):
            kept = rest
    return kept


def _put_to_the_test(batch: Batch, names: list[str]) -> list[str]:
    """The columns in which a filler changes enough cells to show whether they are read."""
    fillers, others = batch.program.columns["fillers"], Counter[str]()
    waiting = {name: batch.rows.names.index(name) for name in names}
    enough = min(_FEWEST_OTHER_CELLS, len(batch.rows))
    for row in batch.rows.rows():
        others.update(name for name, place in waiting.items() if row[place] != fillers[name])
        waiting = {name: at for name, at in waiting.items() if others[name] < enough}
        if not waiting:
            break
    return [name for name in names if name not in waiting]


def _file_index(folder: RunFolder) -> FileIndex:
    walked = os.walk(folder.data, followlinks=True)
    paths = (Path(at, name) for at, _, names in walked for name in names)
    return FileIndex([path.relative_to(folder.data).as_posix() for path in paths])
