"""A quick model that memorises, to measure how much a random split flatters such models.

It is a ridge regression on the inputs, and a lookup of what that got wrong on training rows with
the same or nearby values in one column. A smooth effect is learnt from the nearby values, so
only what is peculiar to a value, such as one person's level, is lost under a stricter split.
"""

from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from socratic.tasks.scoring.metrics import Array
from socratic.tasks.sealing.columns import Column
from socratic.tasks.sealing.labels import Labels

_FOLDS = 5  # Three of them train, as 60% of the rows do in a run.
_MOST_COLUMNS, _MOST_TERMS, _MOST_CATEGORIES, _MOST_OUTPUTS = 40, 200, 30, 5
_RANGES = 10
_MULTIPLIED = 10  # The products of this many leading columns are terms too.
_SLOPES = 2
_NEARBY = (1, 8, 64)  # How many values on each side a lookup averages.

Fit = tuple[Array, Array, Array]  # The rows that train, those that are predicted, and all errors.


class Flattery(NamedTuple):
    """The model's squared error under a stricter split, against that under a random one."""

    ratio: float
    certainty: float  # The difference in standard errors.


class Memoriser:
    def __init__(self, inputs: list[Column], labels: list[Labels], rows: Array) -> None:
        """`inputs` hold these `rows` of the labelled table, which are in random order."""
        self._truth = np.hstack([_outputs(each, rows) for each in labels])[:, :_MOST_OUTPUTS]
        # The lookup alone follows a date. A regression would carry its noise into the future.
        undated = [each for each in inputs if not each.is_date]
        ranked = sorted(undated, key=lambda each: -_strength(each, self._truth))
        self.inputs = ranked[:_MOST_COLUMNS]
        numeric = [each.numbers for each in ranked if each.numbers is not None and each.counts.size]
        leading = [_standard(_filled(each)).clip(-3, 3) for each in numeric[:_MULTIPLIED]]
        self._terms = _terms(self.inputs, leading, self._truth)
        # What is peculiar to a value may be a level, or the slope of a leading column.
        self._scales = [np.ones(len(rows)), *leading[:_SLOPES]]
        self._random = self._fit_folds(np.arange(len(rows)) % _FOLDS)
        self._missed = np.sum([each * mask[:, None] for _, mask, each in self._random], axis=0)

    def likeness_within(self, key: Column) -> float:
        """How surely rows with equal values have like errors, in standard errors."""
        if key.numbers is None and len(key.counts) <= 2 * _MOST_CATEGORIES:
            return np.inf  # The regression has memorised these, so its errors show nothing.
        filled, found = key.codes >= 0, []
        for errors in self._missed.T:
            if key.numbers is not None:
                errors = errors - _look_up(key, filled, errors)[:, 2]
            sums = np.bincount(key.codes[filled], errors[filled])
            products = sums @ sums - errors[filled] @ errors[filled]
            found.append(products / max(errors.var(), 1e-12) / np.sqrt(2 * key.pairs))
        return float(max(found))

    def by_group(self, key: Column) -> Flattery:
        random = np.random.default_rng(0)
        folds = np.append(random.permutation(len(key.counts)), 0)[key.codes] % _FOLDS
        folds[key.codes < 0] = random.integers(_FOLDS, size=(key.codes < 0).sum())
        strict, _ = self._errors(self._fit_folds(folds), key)
        return _compare(strict, self._errors(self._random, key)[0])

    def by_time(self, key: Column) -> Flattery:
        """It predicts the earliest rows too, since by chance the latest may have drifted little."""
        early, late = (codes > np.quantile(codes, 0.6) for codes in (-key.codes, key.codes))
        fits = [self._fit(~rows, rows) for rows in (early & (key.codes >= 0), late)]
        loose, trust = self._errors(self._random, key)
        # All late rows get the same hints, so weights fitted on those would fit the future itself.
        return _compare(self._errors(fits, key, trust)[0], loose)

    def _fit_folds(self, folds: Array) -> list[Fit]:
        return [self._fit((folds - k) % _FOLDS >= 2, folds == k) for k in range(_FOLDS)]

    def _fit(self, train: Array, predicted: Array) -> Fit:
        terms, truth = self._terms[train], self._truth[train]
        centre, level = (each.sum(axis=0) / max(len(each), 1) for each in (terms, truth))
        terms -= centre
        penalty = np.eye(len(centre)) * max(len(centre), 2) / 2
        slopes = np.linalg.solve(terms.T @ terms + penalty, terms.T @ (truth - level))
        return train, predicted, self._truth - level - (self._terms @ slopes - centre @ slopes)

    def _errors(
        self, fits: list[Fit], key: Column, trust: list[Array] | None = None
    ) -> tuple[Array, list[Array]]:
        """Each row's squared error after the lookups, and the weights that those were given.

        It is NaN for a row that no fit predicts. Without `trust`, the best weights are taken.
        """
        rows = np.concatenate([np.flatnonzero(predicted) for _, predicted, _ in fits])
        errors, weights = np.full(len(self._truth), np.nan), list[Array]()
        errors[rows] = 0
        for output in range(self._truth.shape[1]):
            missed = np.concatenate([each[predicted, output] for _, predicted, each in fits])
            for scale in self._scales:
                hints = np.vstack([_hints(key, fit, output, scale) for fit in fits])
                best = np.linalg.lstsq(hints, missed, rcond=None)[0]
                weights.append(trust[len(weights)] if trust else best)
                missed = missed - hints @ weights[-1]
            errors[rows] += missed**2
        # Weights that were fitted to these rows flatter them, by so much on average.
        fitted = 0 if trust else np.count_nonzero(weights) / self._truth.shape[1]
        return errors * (len(rows) + fitted) / (len(rows) - fitted), weights


def _hints(key: Column, fit: Fit, output: int, scale: Array) -> Array:
    train, predicted, errors = fit
    return np.asarray(scale[:, None] * _look_up(key, train, errors[:, output] * scale))[predicted]


def _compare(strict: Array, loose: Array) -> Flattery:
    strict, loose = strict[~np.isnan(strict)], loose[~np.isnan(strict)]
    if len(strict) < 2 or not (spread := (strict - loose).std()):
        return Flattery(1, 0)
    certainty = (strict - loose).mean() / spread * np.sqrt(len(strict))
    return Flattery(float(strict.mean() / max(loose.mean(), 1e-12)), float(certainty))


def _look_up(key: Column, train: Array, errors: Array) -> Array:
    """For each row, the mean error of training rows with its value, and with nearby values."""
    known, size = train & (key.codes >= 0), len(key.counts)
    counts = np.bincount(key.codes[known], minlength=size)
    sums = np.bincount(key.codes[known], errors[known], size)
    hints = [sums / (counts + 0.5)]
    if key.numbers is not None:
        present = np.flatnonzero(counts)
        below, above = (
            np.searchsorted(present, np.arange(size), side) for side in ("left", "right")
        )
        running = np.cumsum([np.append(0, sums[present]), np.append(0, counts[present])], axis=1)
        for width in _NEARBY:
            first, last = (below - width).clip(min=0), (above + width).clip(max=len(present))
            total, count = (
                running[:, last] - running[:, above] + running[:, below] - running[:, first]
            )
            hints.append(total / (count + 0.5))
    # A gap's code, -1, finds the added row of zeros.
    found: Array = np.vstack([np.column_stack(hints), np.zeros(len(hints))])[key.codes]
    return found


def _outputs(labels: Labels, rows: Array) -> Array:
    """The target as columns of numbers, in which no few rows carry the error."""
    values = labels.values[rows]
    if classes := labels.target.classes:
        common = np.argsort(-np.bincount(values.astype(int)))
        return np.equal.outer(values, common[: min(len(classes) - 1, _MOST_OUTPUTS)]).astype(float)
    low, middle, high = np.quantile(values, [0.01, 0.5, 0.99])
    if values.min() >= 0 and high - middle > 3 * (middle - low) > 0:
        values = np.log(values + middle / 10)
    values = values.clip(*np.quantile(values, [0.005, 0.995]))
    return _standard(values[:, None])


def _strength(column: Column, truth: Array) -> float:
    """What the means of its categories, or of some ranges, explain beyond chance."""
    bins, truth = column.codes + 1, truth - truth.mean(axis=0)
    if column.numbers is not None:
        bins = np.ceil(bins * _RANGES / max(len(column.counts), 1)).astype(int)
    sizes = np.bincount(bins)
    explained = sum((np.bincount(bins, each) ** 2 / sizes.clip(min=1)).sum() for each in truth.T)
    return float(explained - np.count_nonzero(sizes) * truth.var(axis=0).sum())


def _terms(inputs: list[Column], leading: list[Array], truth: Array) -> Array:
    """The regression's columns: the inputs' pieces and the products that say most."""
    pieces = map(_pieces, inputs)
    products = [_standard(one * other)[:, None] for one, other in combinations(leading, 2)]
    terms = np.hstack([np.empty((len(truth), 0)), *pieces, *products])
    return terms[
        :, np.argsort(-((terms.T @ truth) ** 2).sum(axis=1))[: min(_MOST_TERMS, len(truth) // 6)]
    ]


def _pieces(column: Column) -> Array:
    """A number as a ramp over each quarter of its rows, or a word as its common categories."""
    pieces = [column.codes < 0]
    if column.numbers is None:
        common = np.argsort(-column.counts, kind="stable")[:_MOST_CATEGORIES]
        pieces += [column.codes == code for code in common if column.counts[code] >= 5]
    elif column.counts.size:
        numbers = _filled(column.numbers)
        knots = np.unique(np.quantile(numbers, [0.005, 0.25, 0.5, 0.75, 0.995]))
        pieces += [numbers.clip(low, high) - low for low, high in pairwise(knots)]
    varied = [each for each in pieces if each.min() != each.max()]
    return _standard(np.array(varied, float).reshape(len(varied), len(column.codes)).T)


def _filled(numbers: Array) -> Array:
    return np.where(np.isnan(numbers), np.nanmedian(numbers), numbers).clip(-1e100, 1e100)


def _standard(values: Array) -> Array:
    spread = values.std(axis=0)
    return np.asarray((values - values.mean(axis=0)) / np.where(spread > 0, spread, 1))
