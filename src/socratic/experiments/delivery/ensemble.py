"""Choose experiments whose blend scores best on validation, and blend their submissions.

The choice is greedy ensemble selection with replacement (Caruana et al., 2004).
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from socratic.experiments.delivery import standalone
from socratic.run.folder import RunFolder
from socratic.tasks.reading.table import read_clean
from socratic.tasks.scoring import submission
from socratic.tasks.scoring.metrics import Array, Metric, gain, metric_of
from socratic.tasks.scoring.sealed_rows import SealedRows
from socratic.tasks.scoring.submission import Guesses
from socratic.tasks.task import Target, Task

_ROUNDS = 25  # Each adds one vote, so no weight is under 1/25.
_MOST_CANDIDATES = 50  # Only the best experiments are tried, which bounds the time.


def choose(folder: RunFolder, submissions: dict[int, Path], most: int = 5) -> dict[int, float]:
    """Each member's weight, heaviest first. The weights sum to 1.

    The best experiment, or the first among equals, stays alone unless a blend beats it. No holdout
    label is read.
    """
    if len(submissions) < 2:
        return dict.fromkeys(submissions, 1.0)
    rows = SealedRows.load(folder, "validation")
    guesses = {number: rows.guesses(path) for number, path in submissions.items()}

    def merit(votes: Counter[int]) -> tuple[float, float]:
        """The validation score, with higher better, and what breaks a tie."""
        shares = dict(sorted(_shares(votes).items()))  # In the order in which `blend` adds them.
        members, weights = [guesses[number] for number in shares], list(shares.values())
        value = gain(rows.task, rows.value_or_nan(mix(rows.task, members, weights)))
        return -math.inf if math.isnan(value) else value, -_vote_error(rows, members, weights)

    alone = {number: merit(Counter([number]))[0] for number in guesses}
    candidates = sorted(alone, key=alone.__getitem__, reverse=True)[:_MOST_CANDIDATES]
    best = votes = Counter(candidates[:1])
    best_value = alone[candidates[0]]
    for _ in range(_ROUNDS - 1):
        # Members come first, so that a tie adds no new one.
        allowed = dict.fromkeys([*votes, *(candidates if len(votes) < most else [])])
        votes = max((votes + Counter([number]) for number in allowed), key=merit)
        value, _ = merit(votes)
        if value > best_value and not math.isclose(value, best_value, rel_tol=1e-9):
            best, best_value = votes, value
    return _shares(Counter(dict(best.most_common())))


def blend(task: Task, sample: Path, parts: list[tuple[Path, float]], out: Path) -> None:
    """Write the blend of these weighted submissions, all of which must fit the sample."""
    # The order of a sum moves its last digit, and that can change the ranks of tied rows.
    form, parts = read_clean(sample), sorted(parts)
    members = [submission.read_guesses(path, form, task) for path, _ in parts]
    guesses = mix(task, members, [weight for _, weight in parts])
    ids = {form.names[0]: form.column(form.names[0])}
    submission.write_columns(out, ids | submission.columns_of(guesses, task))


def mix(task: Task, members: list[Guesses], weights: list[float]) -> Guesses:
    """The weighted mean or vote, as the script in `best/` takes it."""
    shares = [weight / math.fsum(weights) for weight in weights]
    by_target = zip(task.targets, zip(*members, strict=True), strict=True)
    return [_mix_target(metric_of(task), target, each, shares) for target, each in by_target]


def _shares(votes: Counter[int]) -> dict[int, float]:
    return {number: count / votes.total() for number, count in votes.items()}


def _vote_error(rows: SealedRows, members: list[Guesses], weights: list[float]) -> float:
    """The squared share of votes for wrong labels, which breaks ties between blends of labels.

    One more vote often changes no label. This favours a member that errs on other rows.
    """
    if metric_of(rows.task).takes != "labels":
        return 0
    wrong = np.average(np.not_equal(members, rows.truths), axis=0, weights=weights)
    return float(np.mean(wrong**2))


def _mix_target(
    metric: Metric, target: Target, guesses: Sequence[Array], shares: list[float]
) -> Array:
    if len(guesses) == 1:
        return guesses[0]
    if metric.takes == "labels":
        winner = cache(partial(standalone.vote, weights=shares, classes=range(len(target.classes))))
        labels, votes = guesses[0].copy(), np.array(guesses)
        disputed = (votes != labels).any(axis=0)
        labels[disputed] = list(map(winner, zip(*votes[:, disputed].tolist(), strict=True)))
        return labels
    form = {"calibrated": metric.calibrated, "logarithmic": metric.logarithmic}
    means = standalone.mean(form, [np.atleast_2d(guess.T) for guess in guesses], shares, np)
    return np.column_stack(means).reshape(guesses[0].shape)
