"""A delivered forecaster and the periods after the last labelled one, which are its real use."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from socratic.agents.run import Run
from socratic.experiments.agreement import Agreement
from socratic.experiments.delivery import needs
from socratic.experiments.program import Program, ProgramFailed, next_rows, rows_until, side_files
from socratic.experiments.row_check import Batch
from socratic.tasks.forecast.forecast import NEXT_ROWS
from socratic.tasks.reading.numbers import is_missing
from socratic.tasks.reading.table import Table, read_clean, write_csv
from socratic.tasks.task import TEST, TRAIN

_ENOUGH_ROWS = 12  # To see whether a column is read. A shorter window is tried several times.
_MOST_TRIES = 4


def refit(source: Program, scale: Agreement, *, uses_other_rows: bool) -> tuple[Batch, list[str]]:
    """Train on all labelled rows. Return its forecast, and the columns that seem unread."""
    run, forecast = source.run, source.run.task.forecast
    assert forecast
    rows, history = next_rows(run, forecast.last), rows_until(run, forecast.last)
    program = source.refit(source.recipe, rows)
    try:
        program.predict(rows)
    except ProgramFailed:
        if side_files(run.folder).keys() <= forecast.dated.keys():
            raise
        # It may look each time up in a side table that the user has yet to extend.
        rows = read_clean(run.folder.rows / TEST)
        rows = rows.take(forecast.window(forecast.holdout[-1], forecast.steps(rows)))
    program, names = replace(program, imports=None), rows.names[1:]
    known = forecast.known_ahead(history, names)
    unknown = [name for name in names if name not in known]

    def tried(seed: int) -> Batch:
        varied = _with_other_cells(rows, unknown, history, program, seed)
        return Batch(program, varied, program.predict(varied), scale)

    unread = [name for name in names if name not in forecast.keys]
    for seed in range(1, min(math.ceil(_ENOUGH_ROWS / len(rows)), _MOST_TRIES)):
        if set(unread) & set(unknown) and not program.is_slow:
            unread = needs.unread_columns(tried(seed), unread, uses_other_rows=uses_other_rows)
    return tried(0), unread


def _with_other_cells(
    rows: Table, names: list[str], history: Table, program: Program, seed: int
) -> Table:
    """The rows with labelled rows' cells in these columns, and not the one that would fill them."""
    rows, random = rows.take(range(len(rows))), np.random.default_rng(seed)
    for name in names:
        cells = set(history.cells(name)) - {program.columns["fillers"][name]}
        if choices := sorted(cell for cell in cells if not is_missing(cell)):
            rows.replace(
                name, [choices[at] for at in random.integers(len(choices), size=len(rows))]
            )
    return rows


def describe(run: Run, needed: list[str]) -> dict[str, Any] | None:
    """The result's `forecast`, for a model that reads the `needed` columns."""
    if not (forecast := run.task.forecast):
        return None
    history = read_clean(run.folder.full_data / TRAIN)
    known = forecast.known_ahead(history, [name for name in needed if name in history.names])
    return {
        "horizon": forecast.horizon,
        "series": forecast.series,
        "ahead": forecast.ahead,
        "after": forecast.times.cell_at(forecast.last),
        "needs": [name for name in needed if name not in known],
    }


def write_next_rows(run: Run, known: list[str], home: Path) -> None:
    """Write each series' next periods, with these columns too."""
    forecast = run.task.forecast
    assert forecast
    names = list(dict.fromkeys([*forecast.keys, *known]))
    write_csv(home / NEXT_ROWS, names, next_rows(run, forecast.last).select(names))
