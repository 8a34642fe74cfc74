"""Comparing two sets of predictions, in units of the error that the model was measured to have."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from socratic.run.folder import RunFolder
from socratic.tasks.scoring.metrics import Array, metric_of
from socratic.tasks.scoring.sealed_rows import Part, SealedRows
from socratic.tasks.scoring.submission import Guesses, read_guesses

# A refit may lie this many errors from the scored model. On a trend, later rows rightly move it.
_REFIT_ERRORS = 3
_OUTLYING = 0.05  # The share of rows that may differ by any amount.
# Let 4 labels differ between two fits. With a rare class, those 4 may be all of its predictions.
_FEW = 4


class Agreement:
    """The measured submission, and its error on these parts. No other labels are read."""

    def __init__(self, folder: RunFolder, measured: Path, parts: Sequence[Part]) -> None:
        sealed = [SealedRows.load(folder, part) for part in parts]
        self._task = sealed[0].task
        self.measured = read_guesses(measured, sealed[0].sample, self._task)
        truths = [(rows.places, self.as_numbers(rows.truths)) for rows in sealed]
        # For each target, on the part where it did worse: the mean distance from the truth, and
        # the correlation with it.
        self.errors: list[float] = []
        self._skills: list[float] = []
        for index, guess in enumerate(self.as_numbers(self.measured)):
            known = [(guess[places], truth[index]) for places, truth in truths]
            error = max(_distances(*pair).mean() for pair in known)
            # A model that made no error on n rows may still make one in n.
            unseen = _distances(guess, guess.mean(axis=0)).mean() / min(len(known[0][0]), 10_000)
            self.errors.append(float(error + unseen + 1e-9 * np.abs(guess).max()))
            self._skills.append(max(min(_correlation(*pair) for pair in known), 0))

    def distances(self, one: Guesses, other: Guesses) -> Array:
        """How far apart two predictions are, with a row for each row and a column a target."""
        pairs = zip(self.as_numbers(one), self.as_numbers(other), strict=True)
        return np.column_stack([_distances(*pair) for pair in pairs])

    def refit_fault(self, scored: Guesses, refitted: Guesses) -> str | None:
        """How a refit's predictions disagree grossly with the scored model's, if they do.

        Another seed or more training rows move a prediction by about the model's own error. A
        placeholder moves it further, or loses its tie to the row.
        """
        old, new = self.as_numbers(scored), self.as_numbers(refitted)
        for index, target in enumerate(self._task.targets):
            error = self.errors[index]
            if metric_of(self._task).takes == "labels":
                error += 1 / len(old[index])  # Among few rows, one changed label says nothing.
            if fault := _compare(old[index], new[index], error, self._skills[index]):
                return f"Its predictions of {target.name!r} {fault}."
        return None

    def as_numbers(self, guesses: Guesses) -> list[Array]:
        """For each target, one column for a number, and one a class for labels or probabilities."""
        metric, columns = metric_of(self._task), []
        for target, values in zip(self._task.targets, guesses, strict=True):
            if values.ndim == 2:
                columns.append(values)
            elif target.classes:
                columns.append((values[:, None] == np.arange(len(target.classes))).astype(float))
            else:
                columns.append((np.log1p(values) if metric.logarithmic else values)[:, None])
        return columns


def at(guesses: Guesses, places: Sequence[int] | Array | slice) -> Guesses:
    """The predictions for some of the rows."""
    return [guess[places] for guess in guesses]


def _compare(old: Array, new: Array, error: float, skill: float) -> str | None:
    distances = np.sort(_distances(old, new))
    kept = math.ceil(len(old) * (1 - _OUTLYING) - 0.5)
    distance = distances[:kept].mean()
    if len(np.unique(new, axis=0)) == 1 and len(np.unique(old, axis=0)) > max(old.shape[1], 2):
        return "are the same for every row, and the measured ones were not"
    if distance > _REFIT_ERRORS * error:
        return (
            f"lie {distance:.3g} from the measured ones on average, "
            f"where the measured model's own error is {error:.3g}"
        )
    # Two fits of one method correlate at least by the square of their correlation with the truth.
    least = skill**2 / 2 - 2 / math.sqrt(len(old))
    # A rare class lies wholly among the outlying rows, so here only a few are left out.
    moved = distances[: max(kept, len(old) - _FEW)].mean()
    if least > 0 and moved > error / 4 and _correlation(old, new) < least:
        return "are unrelated to the measured ones for the same rows"
    return None


def _distances(one: Array, other: Array) -> Array:
    return np.asarray(np.abs(one - other).max(axis=1))


def _correlation(one: Array, other: Array) -> float:
    one, other = one - one.mean(axis=0), other - other.mean(axis=0)
    size = np.linalg.norm(one) * np.linalg.norm(other)
    return float((one * other).sum() / size) if size else 0.0
