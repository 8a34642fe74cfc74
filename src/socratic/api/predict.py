"""Predict the user's new rows with what a run delivered. The run folder is only read."""

import logging
import os
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from socratic.agents.run import Run
from socratic.checkpoints.upgrade import open_run
from socratic.experiments.delivery import checks, ensemble
from socratic.experiments.delivery.fresh_run import MODEL, FreshRun, RunFailed
from socratic.experiments.delivery.new_rows import NewRows, read_new_rows
from socratic.experiments.delivery.predictor import Member, Predictor, recipe_of, refit_of
from socratic.run.deadline import stoppable
from socratic.run.errors import InputError, RunError
from socratic.run.result import latest_experiments
from socratic.run.settings import Settings
from socratic.run.transcript import read_events
from socratic.tasks.scoring.submission import Columns, Guesses, columns_of

Say = Callable[[str], None]
_MOST_TRIED = 5


def predict(run: str | Path, table: str | Path | pd.DataFrame) -> pd.DataFrame:
    """A prediction for each row of a file or a DataFrame, in its order and with its ids.

    Whatever there is to say, such as that the model is trained again, is logged as a warning.
    """
    ids, answers = predict_columns(run, table, logging.getLogger("socratic").warning)
    frame = pd.DataFrame({name: _typed(cells) for name, cells in (ids | answers).items()})
    if isinstance(table, pd.DataFrame):
        frame.index = table.index
        for name in ids:
            if name in table.columns:
                frame[name] = table[name].array
            elif name in table.index.names:
                del frame[name]
    return frame


def predict_columns(
    path: str | Path, source: str | Path | pd.DataFrame, say: Say
) -> tuple[Columns, Columns]:
    """The user's id column, if they have one, and the predictions."""
    folder = open_run(path)
    run = Run(Settings.of_run(folder))
    if not ((folder.sealed / "task.json").exists() and run.task.labelled):
        raise InputError(f"{path} has no model: only research on labelled rows makes one.")
    new = read_new_rows(source, run, say)
    with tempfile.TemporaryDirectory(prefix="socratic-") as temp:
        predictor = _predictor(run, Path(temp), say)
        guesses = _guesses(run, predictor, new, Path(temp), say)
    blend = ensemble.mix(run.task, guesses, list(predictor.weights.values()))
    return new.ids, columns_of(blend, run.task)


def _predictor(run: Run, temp: Path, say: Say) -> Predictor:
    """The delivered one, or else the best experiment that passes its check now."""
    events: list[Any] = latest_experiments(read_events(run.folder.transcript))
    usable = [each for each in events if run.best([each])]
    stored = Predictor.load(run.folder)
    if stored and stored.weights.keys() <= {each["id"] for each in usable}:
        return stored
    if not usable:
        raise InputError(f"{run.folder.root} has no scored experiment to predict with.")
    faults: list[str] = []
    while len(faults) < _MOST_TRIED and (best := run.best(usable)):
        usable.remove(best)
        number, training_only = best["id"], best | {"predict": ""}
        try:
            if best.get("reproduced") is False:
                raise checks.not_reproduced(best.get("reproduction_fault"))
            say(f"Experiment {number} was not checked by the run, so it is refitted and checked.")
            checks.refit(FreshRun(run, recipe_of(training_only), temp / "check"))
        except RunFailed as fault:
            faults.append(f"Experiment {number} cannot be used. {fault}")
            continue
        for line in faults:
            say(line)
        return Predictor.alone(training_only, "all")
    raise RunError("\n".join(["No experiment's code gives what was measured.", *faults]))


def _guesses(run: Run, predictor: Predictor, new: NewRows, temp: Path, say: Say) -> list[Guesses]:
    """Each member's predictions."""
    ended = threading.Event()

    def guesses_of(member: Member) -> Guesses:
        number = member.recipe["id"]
        fresh = FreshRun(run, member.recipe, temp / str(number), files=new.files)
        try:
            with stoppable(ended.is_set):
                if member.saved:
                    return fresh.predict(new.rows, refit_of(run.folder, number) / MODEL).guesses
                which = "all labelled" if predictor.trained_on == "all" else "its training"
                say(f"Experiment {number} has no saved model, so it trains again on {which} rows.")
                return fresh.train(new.rows, predictor.trained_on).guesses
        except RunFailed as fault:
            raise RunError(f"Experiment {number} failed on these rows. {fault}") from None

    # A saved model mostly waits for its imports. Training may need all of the cores and memory.
    side_by_side = all(member.saved for member in predictor.members)
    with ThreadPoolExecutor(os.cpu_count() if side_by_side else 1) as pool:
        try:
            return list(pool.map(guesses_of, predictor.members))
        finally:
            ended.set()  # After a failure or Ctrl-C, the others are not waited for.


def _typed(cells: list[str]) -> list[Any]:
    """Numbers or truth values where that loses nothing, so the id 007 stays text."""
    kinds: list[Callable[[str], Any]] = [int, float, lambda cell: cell == "True"]
    for kind in kinds:
        with suppress(ValueError):
            if list(map(str, values := list(map(kind, cells)))) == cells:
                return values
    return cells
