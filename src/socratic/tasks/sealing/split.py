"""Split the labelled rows into training (60%), validation (20%) and holdout (20%)."""

from collections.abc import Hashable, Iterable

import numpy as np

from socratic.run.errors import InputError
from socratic.tasks.reading.table import Table, fold, id_key
from socratic.tasks.scoring.metrics import Array

TRAINING, VALIDATION, HOLDOUT, UNUSED = range(4)
FEWEST_ROWS = 20
FEWEST_IN_CLASS = 3  # One for each part.
_SHARES = np.array([0.6, 0.2, 0.2])
_LEAST_SHARES = np.array([0.2, 0.03, 0.03])  # Where a cut in time has to move.
_ENOUGH_OF_EACH = 10


def codes_of(keys: Iterable[Hashable]) -> Array:
    """A number for each key, counted from 0 in order of appearance."""
    first: dict[Hashable, int] = {}
    return np.fromiter((first.setdefault(key, len(first)) for key in keys), int)


def group_codes(table: Table, names: list[str]) -> Array:
    """A number for each row's group. A row with only empty cells is a group of its own."""
    cells = list(table.select(names))
    keys = {}
    for each in set(cells):
        words = [id_key(fold(word)) for word in each.decode().split("\0")]
        keys[each] = "\0".join(words) if any(words) else ""
    return codes_of(keys[each] or row for row, each in enumerate(cells))


def merged(groups: Array, others: Array) -> Array:
    """The smallest groups that break up neither these groups nor the others."""
    lowest = np.arange(len(groups))
    while True:
        before = lowest
        for codes in (groups, others):
            of_group = np.full(codes.max() + 1, len(codes))
            np.minimum.at(of_group, codes, lowest)
            lowest = of_group[codes]
        if np.array_equal(lowest := lowest[lowest], before):
            return codes_of(lowest.tolist())


def kinds_of(values: Array, are_classes: bool) -> Array | None:
    """The kinds of row of which each part needs two: classes, or a usual amount and the rest."""
    if are_classes:
        return values.astype(int)
    is_usual = values == np.median(values)
    return is_usual.astype(int) if is_usual.mean() > 0.5 else None


def strata_of(truth: Array, classes: bool) -> Array:
    """Each row's stratum: each class, or each tenth of a number's range."""
    if classes:
        combined = np.unique(truth, axis=1, return_inverse=True) if len(truth) > 1 else None
        if combined and combined[0].shape[1] * 10 <= truth.shape[1]:
            return np.asarray(combined[1]).ravel()
        return np.asarray(truth[0], int)
    bins = min(10, truth.shape[1] // 10)
    strata: Array = truth[0].argsort(kind="stable").argsort() * bins // truth.shape[1]
    is_usual = kinds_of(truth[0], classes)
    # Where nearly every amount is 0, the others share a tenth with zeros, and a part may get none.
    if is_usual is not None and (is_usual == 0).sum() < len(strata) / bins:
        return is_usual
    return strata


def by_strata(strata: Array, seed: int) -> Array:
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    order = shuffled[strata[shuffled].argsort(kind="stable")]
    parts = np.full(len(strata), TRAINING)
    seen = sealed = 0
    for rows in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        if len(rows) >= FEWEST_IN_CLASS:
            seen += len(rows)
            # Carrying the rounding from one stratum to the next keeps the totals exact.
            count = min(max(1, round(seen / 5) - sealed), (len(rows) - 1) // 2)
            sealed += count
            parts[rows[:count]], parts[rows[count : 2 * count]] = VALIDATION, HOLDOUT
    return parts


def by_group(groups: Array, strata: Array, seed: int) -> Array:
    """Of several draws of whole groups, the one whose parts are nearest their shares."""
    sizes = np.bincount(groups)
    if len(sizes) < 3:
        raise InputError(f"The rows are in {len(sizes)} groups, and three parts need three.")
    random = np.random.default_rng(seed)

    def draw() -> Array:
        order = random.permutation(len(sizes))
        return np.asarray(_cut(sizes[order])[order.argsort()][groups])

    def imbalance(parts: Array) -> tuple[int, float]:
        counts = np.bincount(strata * 3 + parts, minlength=3 * strata.max() + 3).reshape(-1, 3)
        ideal = counts.sum(axis=1, keepdims=True) * _SHARES
        return int((counts == 0).sum()), float(np.abs(counts - ideal).sum())

    return min((draw() for _ in range(30)), key=imbalance)


def by_time(times: Array, groups: Array | None, classes: Array | None) -> Array:
    """The earliest rows train. Rows of one moment stay together, and so do those of one group.

    If a part would have only one of the `classes`, the cuts move.
    """
    _, moments, sizes = np.unique(times, return_inverse=True, return_counts=True)
    if len(sizes) < 3:
        raise InputError(f"The rows have {len(sizes)} different times, and three parts need three.")
    parts: Array = _cut(sizes)[moments]
    if classes is not None and not all(np.ptp(classes[parts == part]) for part in range(3)):
        parts = _moved_cut(moments, classes, parts)
    if groups is not None:
        earliest = np.full(groups.max() + 1, UNUSED)
        np.minimum.at(earliest, groups, parts)
        parts[parts != earliest[groups]] = UNUSED
        if not ((parts == VALIDATION).any() and (parts == HOLDOUT).any()):
            raise InputError(
                "Too few groups begin late enough to split by both --group and --time. Give "
                "--time alone to predict these groups' future, or --group alone for new groups."
            )
    return parts


def _moved_cut(moments: Array, classes: Array, usual: Array) -> Array:
    """The parts nearest their shares that each have two classes, or `usual` if there are none.

    Up to a point, more rows outside a part's commonest class count for more than its share.
    """
    steps = np.linspace(0, 1, 101)[1:-1]
    is_rare = classes != np.bincount(classes).argmax()
    cuts = np.unique([np.quantile(each, steps) for each in (moments, moments[is_rare])]).astype(int)
    cuts = np.unique(np.append(cuts, cuts + 1))
    counts = np.zeros((len(cuts) + 1, classes.max() + 1), int)
    np.add.at(counts, (np.digitize(moments, cuts), classes), 1)
    before = counts.cumsum(axis=0)
    enough = np.clip(is_rare.sum() // 5, 1, _ENOUGH_OF_EACH)
    options = []
    for first, training in enumerate(before[:-2]):
        upto = before[first + 1 : -1]  # A row for each place of the second cut.
        parts = np.stack(np.broadcast_arrays(training, upto - training, before[-1] - upto), axis=1)
        shares = parts.sum(axis=2) / len(classes)
        fewest = (parts.sum(axis=2) - parts.max(axis=2)).min(axis=1).clip(max=enough)
        fewest[(shares < _LEAST_SHARES).any(axis=1)] = 0
        distance = np.abs(shares - _SHARES).sum(axis=1)
        if fewest[best := np.lexsort([distance, -fewest])[0]]:
            options.append((-fewest[best], distance[best], first, first + 1 + best))
    return np.digitize(moments, cuts[list(min(options)[2:])]) if options else usual


def _cut(sizes: Array) -> Array:
    """The part of each of these blocks of rows, kept in order, with no part left empty."""
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    first = np.clip(np.searchsorted(middles, 0.6), 1, len(sizes) - 2)
    second = np.clip(np.searchsorted(middles, 0.8), first + 1, len(sizes) - 1)
    return np.digitize(np.arange(len(sizes)), [first, second])
