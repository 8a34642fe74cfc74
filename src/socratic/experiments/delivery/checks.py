"""What an experiment must pass before its code is delivered: a reproduction and a refit."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from socratic.experiments import stored_code
from socratic.experiments.delivery import stored_rows
from socratic.experiments.delivery.agreement import Agreement
from socratic.experiments.delivery.caches import find_caches
from socratic.experiments.delivery.fresh_run import MODEL, SUBMISSION, FreshRun, RunFailed
from socratic.run.folder import RunFolder, remove
from socratic.tasks.reading.table import Table
from socratic.tasks.scoring import score as scoring
from socratic.tasks.scoring.own_metric import MetricFailed
from socratic.tasks.scoring.sealed_rows import PARTS, SealedRows
from socratic.tasks.scoring.submission import Guesses, read_clean
from socratic.tasks.task import TEST

# How far from the measured predictions new ones may lie, in the measured model's errors. A refit
# gets the most room, since on a trend the later rows rightly move it.
_REPRODUCTION_ERRORS, _REFIT_ERRORS, _PREDICT_ERRORS = 2, 3, 1
_SAME_SCORE = 0.01  # On many rows, a seed can move a score by more than its interval.


def not_reproduced(why: object) -> RunFailed:
    return RunFailed(f"It did not reproduce. {why or ''}")


def reproduce(fresh: FreshRun) -> str | None:
    """Run the record on the same rows in another order. `RunFailed` says if it scores otherwise.

    Return the fault of its `predict` command. No holdout label is read.
    """
    folder, number = fresh.run.folder, fresh.recipe["id"]
    test, first = read_clean(folder.data / TEST), folder.measured(number)
    places = np.random.default_rng(number).permutation(len(test)).tolist()
    rows, agreement = test.take(places), Agreement(folder, first, ["validation"])
    try:
        guesses, output = fresh.train(rows, "training")
        fault = _other_score(folder, first, fresh.home / SUBMISSION) or agreement.fault(
            agreement.measured_at(places), guesses, _REPRODUCTION_ERRORS
        )
        if fault:
            raise RunFailed(fault, output)
        return _predict_fault(fresh, rows, guesses, agreement)
    except RunFailed as fault:
        if lacking := _lacking(folder, number):
            raise type(fault)(f"{fault} Its record lacks {', '.join(lacking[:3])[:300]}.") from None
        raise
    finally:
        remove(fresh.home)


def refit(fresh: FreshRun) -> str | None:
    """Train on all labelled rows. `RunFailed` says if that is not the measured model.

    Return the fault of its `predict` command, in which case no model is kept.
    """
    folder = fresh.run.folder
    rows, places = stored_rows.refit_rows(folder, fresh.run.task)
    agreement = Agreement(folder, folder.measured(fresh.recipe["id"]), PARTS)
    guesses, output = fresh.train(rows, "all")
    if fault := agreement.fault(agreement.measured_at(places), guesses, _REFIT_ERRORS):
        raise RunFailed(fault, output)
    if fault := _predict_fault(fresh, rows, guesses, agreement):
        remove(fresh.home / MODEL)
    return fault


def _lacking(folder: RunFolder, number: int) -> list[str]:
    """The workspace's files that a fresh run does not get, each with the reason."""
    code = folder.record(number) / "code"
    caches = [f"{path.relative_to(code)} (a cache by id)" for path in find_caches(folder, code)]
    return caches + stored_code.left_out(folder, number)


def _other_score(folder: RunFolder, first: Path, again: Path) -> str | None:
    rows = SealedRows.load(folder, "validation")
    try:
        old, new = (rows.value(rows.guesses(path)) for path in (first, again))
        if math.isclose(old, new, rel_tol=_SAME_SCORE):
            return None
        _, low, high = scoring.score(folder, first, "validation")
        if low <= new <= high or scoring.within_noise(folder, again, first):
            return None
    except MetricFailed:  # Its message may quote sealed labels.
        return "The metric could not score it."
    return f"It scored {new:.6g} on validation, and not {old:.6g}."


def _predict_fault(
    trained: FreshRun, rows: Table, guesses: Guesses, agreement: Agreement
) -> str | None:
    """Try the saved model on half of the rows, backwards and under new ids, and then on one."""
    if not trained.recipe["predict"]:
        return None
    fresh, model = replace(trained, home=trained.home / "predict"), trained.home / MODEL
    places = list(range(len(rows) - 1, -1, -2))
    half = stored_rows.with_new_ids(trained.run.folder, rows.take(places))
    expected, when = [guess[places] for guess in guesses], ""
    try:
        together, output = fresh.predict(half, model)
        if fault := agreement.fault(expected, together, _PREDICT_ERRORS):
            raise RunFailed(fault, output)
        row, when = agreement.least_typical(together), "With a single row in data/test.csv: "
        alone, output = fresh.predict(half.take([row]), model)
        if fault := agreement.single_row_fault(expected, together, row, alone):
            raise RunFailed(fault, output)
    except RunFailed as failure:
        return f"{when}{failure}"
    return None
