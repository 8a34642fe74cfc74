"""Split the labelled rows into training (60%), validation (20%) and holdout (20%)."""

import numpy as np

from socratic.run.errors import InputError
from socratic.tasks.reading.table import fold
from socratic.tasks.scoring.metrics import Array

TRAINING, VALIDATION, HOLDOUT, UNUSED = range(4)
FEWEST_ROWS = 20
FEWEST_IN_CLASS = 3  # One for each part.
_SHARES = np.array([0.6, 0.2, 0.2])


def group_codes(cells: list[str]) -> Array:
    """A number for each row's group. A row with an empty cell is a group of its own."""
    folded = {cell: fold(cell) for cell in set(cells)}
    first: dict[str | int, int] = {}
    return np.array([first.setdefault(folded[c] or row, len(first)) for row, c in enumerate(cells)])


def strata_of(truth: Array, classes: bool) -> Array:
    """Each row's stratum: each class, or each tenth of a number's range."""
    if classes:
        combined = np.unique(truth, axis=1, return_inverse=True) if len(truth) > 1 else None
        if combined and combined[0].shape[1] * 10 <= truth.shape[1]:
            return np.asarray(combined[1]).ravel()
        return np.asarray(truth[0], int)
    bins = min(10, truth.shape[1] // 10)
    return np.asarray(truth[0].argsort(kind="stable").argsort() * bins // truth.shape[1])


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
        raise InputError(f"--group has {len(sizes)} different values, and three parts need three.")
    random = np.random.default_rng(seed)

    def draw() -> Array:
        order = random.permutation(len(sizes))
        return np.asarray(_cut(sizes[order])[order.argsort()][groups])

    def imbalance(parts: Array) -> tuple[int, float]:
        counts = np.bincount(strata * 3 + parts, minlength=3 * strata.max() + 3).reshape(-1, 3)
        ideal = counts.sum(axis=1, keepdims=True) * _SHARES
        return int((counts == 0).sum()), float(np.abs(counts - ideal).sum())

    return min((draw() for _ in range(30)), key=imbalance)


def by_time(times: Array, groups: Array | None) -> Array:
    """The earliest rows train. Rows of one moment stay together, and so do those of one group."""
    _, moments, sizes = np.unique(times, return_inverse=True, return_counts=True)
    if len(sizes) < 3:
        raise InputError(f"--time has {len(sizes)} different values, and three parts need three.")
    parts: Array = _cut(sizes)[moments]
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


def _cut(sizes: Array) -> Array:
    """The part of each of these blocks of rows, kept in order, with no part left empty."""
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    first = np.clip(np.searchsorted(middles, 0.6), 1, len(sizes) - 2)
    second = np.clip(np.searchsorted(middles, 0.8), first + 1, len(sizes) - 1)
    return np.digitize(np.arange(len(sizes)), [first, second])
