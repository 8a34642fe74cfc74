"""Whether new predictions could come from the model that was measured.

Another seed or more training rows move a prediction by about the model's own error, at most. A
placeholder, or a cache that is read by position, moves it further or loses its tie to the row.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from socratic.run.folder import RunFolder
from socratic.tasks.scoring.metrics import Array, metric_of
from socratic.tasks.scoring.sealed_rows import Part, SealedRows
from socratic.tasks.scoring.submission import Guesses, read_guesses

_OUTLYING = 0.05  # The share of rows that may differ by any amount.
_FEW = 4  # So many rows may change by chance, even if they are all that predict a rare class.


class Agreement:
    """The measured submission, and its error on these parts. No other labels are read."""

    def __init__(self, folder: RunFolder, measured: Path, parts: Sequence[Part]) -> None:
        sealed = [SealedRows.load(folder, part) for part in parts]
        self._task = sealed[0].task
        self._measured = read_guesses(measured, sealed[0].sample, self._task)
        truths = [(rows.places, self._columns(rows.truths)) for rows in sealed]
        self._errors, self._skills = [], []  # For each target, on the part where it did worse.
        for index, guess in enumerate(self._columns(self._measured)):
            known = [(guess[places], truth[index]) for places, truth in truths]
            error = max(_distances(*pair).mean() for pair in known)
            # A model that made no error on n rows may still make one in n.
            unseen = _distances(guess, guess.mean(axis=0)).mean() / len(sealed[0].places)
            self._errors.append(error + unseen + 1e-9 * np.abs(guess).max())
            self._skills.append(max(min(_correlation(*pair) for pair in known), 0))

    def measured_at(self, places: list[int]) -> Guesses:
        """The measured predictions for these rows of the sample."""
        return [guess[places] for guess in self._measured]

    def fault(self, expected: Guesses, found: Guesses, errors: float) -> str | None:
        """How two sets of predictions differ, if by more than so many times the measured error."""
        old, new = self._columns(expected), self._columns(found)
        for index, target in enumerate(self._task.targets):
            error = self._errors[index]
            if metric_of(self._task).takes == "labels":
                error += 1 / len(old[index])  # Among few rows, one changed label says nothing.
            if fault := _compare(old[index], new[index], error, errors, self._skills[index]):
                return f"Its predictions of {target.name!r} {fault}."
        return None

    def least_typical(self, guesses: Guesses) -> int:
        """The row to try alone. Code that scales or encodes by the rows it is given loses most."""
        guess = self._columns(guesses)[0]
        return int(_distances(guess, guess.mean(axis=0)).argmax())

    def single_row_fault(
        self, trained: Guesses, together: Guesses, row: int, alone: Guesses
    ) -> str | None:
        """Whether a saved model predicts a row `alone` otherwise than `together` with others.

        It may move twice as far as any row did since the model was `trained`, which shows how
        random its predictions are, and a tenth of the measured error more.
        """
        first, second, third = map(self._columns, (trained, together, alone))
        for index, target in enumerate(self._task.targets):
            allowed = 2 * _distances(first[index], second[index]).max() + self._errors[index] / 10
            if _distances(second[index][row], third[index])[0] > allowed:
                return (
                    f"Its prediction of {target.name!r} is not what that row got among others. "
                    "Save every encoding and scale with the model."
                )
        return None

    def _columns(self, guesses: Guesses) -> list[Array]:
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


def _compare(old: Array, new: Array, error: float, errors: float, skill: float) -> str | None:
    distances = np.sort(_distances(old, new))
    kept = math.ceil(len(old) * (1 - _OUTLYING) - 0.5)
    distance = distances[:kept].mean()
    if len(np.unique(new, axis=0)) == 1 and len(np.unique(old, axis=0)) > max(old.shape[1], 2):
        return "are the same for every row, and the measured ones were not"
    if distance > errors * error:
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
