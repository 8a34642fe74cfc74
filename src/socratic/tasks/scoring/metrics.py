"""The metrics. Each takes row weights, so that a bootstrap resample costs one pass and no copy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from socratic.run.errors import InputError
from socratic.run.settings import Settings
from socratic.tasks.task import Takes, Task

Array = NDArray[Any]
Weighted = Callable[[Array], float]


class Metric(NamedTuple):
    """All that the rest of the code knows of a metric.

    `of(truth, predictions)` gives the score as a function of the rows' weights. Classes are given
    by their index, and probabilities as a column a class.
    """

    name: str
    title: str
    of: Callable[[Array, Array], Weighted] | None
    takes: Takes
    maximize: bool
    of_positive: Callable[[Array, Array], Weighted] | None = None  # Replaces `of` for two classes.
    constant: Callable[..., float] = np.average  # The best single guess, from (values, weights=).
    logarithmic: bool = False  # It compares log(1 + value), so no value may be negative.
    calibrated: bool = False  # It needs true probabilities, and not only their order.
    needs_spread: bool = False  # It is undefined on rows that all have one value.


def _mean(losses: Array) -> Weighted:
    return lambda weights: float((weights * losses).sum() / weights.sum())


def _rmse(truth: Array, guess: Array) -> Weighted:
    squared = _mean((truth - guess) ** 2)
    return lambda weights: float(np.sqrt(squared(weights)))


def _rmsle(truth: Array, guess: Array) -> Weighted:
    return _rmse(np.log1p(truth), np.log1p(guess))


def _mae(truth: Array, guess: Array) -> Weighted:
    return _mean(np.abs(truth - guess))


def _r2(truth: Array, guess: Array) -> Weighted:
    error = _mean((truth - guess) ** 2)

    def score(weights: Array) -> float:
        if np.ptp(truth[weights > 0]) == 0:
            return float("nan")
        return 1 - error(weights) / _mean((truth - _mean(truth)(weights)) ** 2)(weights)

    return score


def _accuracy(truth: Array, guess: Array) -> Weighted:
    return _mean(truth == guess)


def _by_class(formula: Callable[..., float]) -> Callable[[Array, Array], Weighted]:
    """A metric of three arrays: for each class, the weight of its hits, rows and predictions."""

    def of(truth: Array, guess: Array) -> Weighted:
        size, hit = max(truth.max(), guess.max(), 1) + 1, truth == guess
        return lambda weights: formula(
            hits=np.bincount(truth, weights * hit, size),
            actual=np.bincount(truth, weights, size),
            predicted=np.bincount(guess, weights, size),
        )

    return of


@_by_class
def _binary_f1(hits: Array, actual: Array, predicted: Array) -> float:
    return float(2 * hits[1] / (actual[1] + predicted[1])) if hits[1] else 0.0


@_by_class
def _macro_f1(hits: Array, actual: Array, predicted: Array) -> float:
    seen = actual + predicted > 0
    return float(np.mean(2 * hits[seen] / (actual + predicted)[seen]))


@_by_class
def _mcc(hits: Array, actual: Array, predicted: Array) -> float:
    total = actual.sum()
    # In this form, rounding cannot turn a spread of 0 negative.
    spread = np.prod([each @ (each.sum() - each) for each in (actual, predicted)])
    return float((hits.sum() * total - actual @ predicted) / np.sqrt(spread)) if spread else 0.0


def _auc(truth: Array, guess: Array) -> Weighted:
    classes = [1] if guess.shape[1] == 2 else np.unique(truth).tolist()
    ranked = [(truth == k, np.unique(guess[:, k], return_inverse=True)[1]) for k in classes]

    def score(weights: Array) -> float:
        areas = []
        for positive, ranks in ranked:
            ones = np.bincount(ranks, weights * positive)
            zeros = np.bincount(ranks, weights * ~positive)
            if pairs := ones.sum() * zeros.sum():
                areas.append((ones * (np.cumsum(zeros) - zeros / 2)).sum() / pairs)
        return float(np.mean(areas)) if areas else float("nan")

    return score


def _log_loss(truth: Array, guess: Array) -> Weighted:
    chances = guess[np.arange(len(truth)), truth] / guess.sum(axis=1)
    return _mean(-np.log(np.clip(chances, 1e-15, 1)))


def _log_mean(values: Array, weights: Array | None) -> float:
    return float(np.expm1(np.average(np.log1p(values), weights=weights)))


def _median(values: Array, weights: Array | None) -> float:
    if weights is None:
        return float(np.median(values))
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


_BUILT_IN = [
    Metric("rmse", "root mean squared error", _rmse, "numbers", False),
    Metric("rmsle", "root mean squared error of log(1 + value)", _rmsle, "numbers", False,
           constant=_log_mean, logarithmic=True),
    Metric("mae", "mean absolute error", _mae, "numbers", False, constant=_median),
    Metric("mcrmse", "mean of each target's root mean squared error", _rmse, "numbers", False),
    Metric("r2", "coefficient of determination", _r2, "numbers", True, needs_spread=True),
    Metric("accuracy", "share of right labels", _accuracy, "labels", True),
    Metric("f1", "F1 of the positive class, or its mean over many", _macro_f1, "labels", True,
           of_positive=_binary_f1),
    Metric("mcc", "Matthews correlation", _mcc, "labels", True),
    Metric("auc", "area under the ROC curve; one-vs-rest for many", _auc, "probabilities", True,
           needs_spread=True),
    Metric("log_loss", "mean negative log likelihood", _log_loss, "probabilities", False,
           calibrated=True),
]  # fmt: skip
METRICS = {metric.name: metric for metric in _BUILT_IN}


def metric_of(task: Task) -> Metric:
    """The metric of a task with sealed labels."""
    if task.own_metric:
        return own_metric(str(task.metric), task.own_metric.takes, task.maximize)
    return METRICS[str(task.metric)]


def gain(task: Task, score: float, over: float = 0) -> float:
    """How much better one score is than another: positive if better, in either direction."""
    return score - over if task.maximize else over - score


def own_metric(name: str, takes: Takes, maximize: bool) -> Metric:
    """The entry for a function of the user's. It has no `of`, as it runs in another process."""
    return Metric(
        name, "the user's own function", None, takes, maximize, calibrated=takes == "probabilities"
    )


def direction(metric: Metric | None, settings: Settings, known: bool | None = None) -> bool:
    """Whether a higher score is better. `known` is what a competition's rules say."""
    fixed = metric.maximize if metric else known
    if fixed is None and settings.maximize is None:
        may_lack_target = not (settings.score_command or settings.metric)
        advice = " For a labelled table, give --target instead." if may_lack_target else ""
        raise InputError(
            f"Say whether a higher score is better, with --maximize or --minimize.{advice}"
        )
    if fixed is not None and settings.maximize not in (None, fixed):
        raise InputError(
            f"A {'higher' if fixed else 'lower'} score is better for "
            f"{metric.name if metric else 'this competition'}, so "
            f"--{'minimize' if fixed else 'maximize'} contradicts it. Leave it out."
        )
    return bool(settings.maximize if fixed is None else fixed)
