"""Fit a forecaster up to each of several cut-offs, and let it predict the periods after each.

The workspace's fit is the first of validation's. The others run from source alone in fresh folders.
They are trained on sealed labels, so nothing that they print may reach an agent.

An experiment's stored answers cover validation and the holdout. Until it has been fitted for a
cut-off, those of that window are the seasonal naive's.
"""

import builtins
import re
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from socratic.agents.run import Run
from socratic.experiments.program import (
    OutOfTime,
    Program,
    ProgramFailed,
    ids_of,
    rows_to_score,
)
from socratic.experiments.stored_code import Recipe
from socratic.run.folder import remove, write_whole
from socratic.tasks.reading.table import read_clean
from socratic.tasks.scoring import submission
from socratic.tasks.scoring.sealed_rows import PARTS, SealedRows
from socratic.tasks.scoring.submission import Guesses
from socratic.tasks.sealing.stand_in import sample_for
from socratic.tasks.task import SAMPLE, TEST


def finish_validation(run: Run, recipe: Recipe, time_limit: Callable[[], float]) -> float:
    """Add the later windows to the answers for the first one. Return the seconds that it took.

    The message of a `ProgramFailed` is fit for an agent.
    """
    folder, forecast, began = run.folder, run.task.forecast, time.monotonic()
    assert forecast
    path, sample = folder.measured(recipe["id"]), read_clean(folder.rows / SAMPLE)
    try:
        form = sample_for(rows_to_score(folder), sample)
        first = submission.read_guesses(folder.first_window(recipe["id"]), form, run.task)
    except submission.InvalidSubmission as invalid:
        raise ProgramFailed(str(invalid)) from None
    guesses = [np.zeros(len(sample)) for _ in run.task.targets]
    for rows in (SealedRows.load(folder, part) for part in PARTS):
        _put(guesses, rows.places, rows.yardstick())
    _put(guesses, np.arange(len(first[0])), first)
    for cutoff in forecast.validation[1:]:
        try:
            _put(guesses, *_answers_after(cutoff, run, recipe, time_limit))
        except ProgramFailed as fault:
            write_whole(path.with_name("later_fit.log"), f"{fault}\n")
            raise type(fault)(_without_output(fault, forecast.times.cell_at(cutoff))) from None
    _store(run, path, guesses)
    return time.monotonic() - began


def forecast_holdout(run: Run, recipe: Recipe, time_limit: Callable[[], float]) -> None:
    """Add the holdout's windows to an experiment's stored answers."""
    folder, forecast = run.folder, run.task.forecast
    assert forecast
    path = folder.measured(recipe["id"])
    remove(folder.holdout(recipe["id"]))
    guesses = submission.read_guesses(path, read_clean(folder.rows / SAMPLE), run.task)
    for cutoff in forecast.holdout:
        try:
            _put(guesses, *_answers_after(cutoff, run, recipe, time_limit))
        except ProgramFailed as fault:
            when = forecast.times.cell_at(cutoff)
            raise type(fault)(f"Fitted up to {when} for the holdout, it failed. {fault}") from None
    _store(run, path, guesses)


def _answers_after(
    cutoff: int, run: Run, recipe: Recipe, time_limit: Callable[[], float]
) -> tuple[list[int], Guesses]:
    """The places of a window's rows among all that are scored, and the answers for them."""
    forecast, rows = run.task.forecast, read_clean(run.folder.rows / TEST)
    assert forecast
    places = forecast.window(cutoff, forecast.steps(rows))
    program = Program(run, recipe, {}, time_limit).fitted_until(cutoff)
    return places, program.predict(rows.take(places))


def _put(guesses: Guesses, places: list[int] | np.ndarray, found: Guesses) -> None:
    for whole, part in zip(guesses, found, strict=True):
        whole[places] = part


def _store(run: Run, path: Path, guesses: Guesses) -> None:
    sample = read_clean(run.folder.rows / SAMPLE)
    columns = submission.columns_of(guesses, run.task)
    submission.write_columns(path, {sample.names[0]: ids_of(sample)} | columns)


def _without_output(fault: ProgramFailed, cutoff: str) -> str:
    """Of all that the code printed, only the name of one of Python's own errors is passed on."""
    errors = [name for name in re.findall(r"\w+Error", str(fault)) if hasattr(builtins, name)]
    how = f"failed with {errors[-1]}" if errors else "failed, or gave no valid submission"
    return (
        f"Fitted from its source files alone on the rows up to {cutoff}, it "
        f"{'ran out of time' if isinstance(fault, OutOfTime) else how}. Its output is withheld, as "
        "that fit had sealed labels. Let it find the last time in data/train.csv, assume no number "
        "of rows or series, and need no file that an earlier command left."
    )
