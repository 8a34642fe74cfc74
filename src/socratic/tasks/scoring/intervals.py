"""How far a score could be off, given that the sealed rows are only a sample."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from socratic.tasks.scoring.metrics import Array, Weighted
from socratic.tasks.scoring.own_metric import MetricFailed
from socratic.tasks.scoring.sealed_rows import SealedRows
from socratic.tasks.scoring.submission import Guesses

# A slow metric of the user's gets fewer resamples: it stops after these seconds and this many.
_MOST_SECONDS, _FEWEST_DRAWS = 30, 50
_RAREST_CLASSES = 10


def score_interval(rows: SealedRows, guesses: Guesses, value: float) -> tuple[float, float]:
    """The 95% interval of the score `value` that these guesses got."""
    ends = [value, *bootstrap(rows.measure(guesses), rows.groups)]
    if math.isclose(min(ends), max(ends), abs_tol=1e-12):
        ends += _scores_with_unseen_cases(rows, guesses, value)
    ends = [end for end in ends if not math.isnan(end)]
    return min(ends), max(ends)


def bootstrap(measure: Weighted, groups: Array) -> tuple[float, float]:
    """The middle 95% of the measure over resamples of whole groups."""
    random, count = np.random.default_rng(0), groups.max() + 1
    draws, deadline = [], time.monotonic() + _MOST_SECONDS
    for number in range(1000 if len(groups) <= 20_000 else 200):
        if number >= _FEWEST_DRAWS and time.monotonic() > deadline:
            break
        counts = np.bincount(random.integers(count, size=count), minlength=count)
        # A resample of one class has no AUC, and one of a single value no R².
        with suppress(MetricFailed):
            if not math.isnan(draw := measure(counts[groups].astype(float))):
                draws.append(draw)
    low, high = np.quantile(draws or [math.nan], [0.025, 0.975])
    return float(low), float(high)


def _scores_with_unseen_cases(rows: SealedRows, guesses: Guesses, value: float) -> Iterator[float]:
    """With no row wrong, or none right, all resamples score the same, though new rows need not.

    What n rows never showed can still happen in a share 1 - 0.025^(1/n) of new ones (the
    Clopper-Pearson bound). These are the scores with that share made wrong, and made right.
    """
    random = np.random.default_rng(0)
    changes = (rows.wrong_answers(guesses), rows.right_answers(guesses))
    for among in _row_sets(rows):
        groups = np.unique(rows.groups[among])
        expected = len(groups) * (1 - 0.025 ** (1 / len(groups)))
        count = math.ceil(expected)
        picks = [random.choice(groups, count, replace=False) for _ in range(5)]
        for changed in changes:
            masks = [among & np.isin(rows.groups, pick) for pick in picks]
            scores = [rows.value_or_nan(_swapped(guesses, changed, mask)) for mask in masks]
            yield value + (float(np.mean(scores)) - value) * expected / count


def _row_sets(rows: SealedRows) -> Iterator[Array]:
    """All the rows, and those of each rare class, on which a metric such as recall may depend."""
    yield np.ones(len(rows.groups), bool)
    if rows.task.targets[0].classes:
        classes, sizes = np.unique(rows.truths[0], return_counts=True)
        yield from (rows.truths[0] == each for each in classes[sizes.argsort()[:_RAREST_CLASSES]])


def _swapped(guesses: Guesses, others: Guesses, mask: Array) -> Guesses:
    return [
        np.where(mask, other.T, guess.T).T for guess, other in zip(guesses, others, strict=True)
    ]
