"""Tell whether one column alone explains over 99% of a target."""

import numpy as np

from socratic.tasks.scoring.metrics import Array
from socratic.tasks.sealing.columns import Column
from socratic.tasks.sealing.labels import Labels

_UNEXPLAINED = 0.01
_FEWEST_STEPS = 8  # With fewer, as a very rare class gives, one of many columns fits by chance.
_FILLED = 0.9  # A copy of an amount with a few gaps is a copy all the same.
_STEPS = 20


def gives_away(column: Column, labels: list[Labels], rows: Array) -> bool:
    """Whether sorting by the column also sorts a target. It holds these `rows`, shuffled."""
    return any(_explains(column, each, rows) for each in labels)


def _explains(column: Column, labels: Labels, rows: Array) -> bool:
    is_filled = column.codes >= 0
    if labels.target.classes or column.numbers is None:
        return _is_sorted(labels, rows[column.codes.argsort(kind="stable")])
    if is_filled.mean() < _FILLED:
        return False
    numbers, rows = column.numbers[is_filled], rows[is_filled]
    ordered = rows[numbers.argsort(kind="stable")]
    follows = _is_sorted(labels, ordered) and _is_simple(labels.values[ordered])
    return follows or _is_in_line(numbers, labels.values[rows])


def _is_sorted(labels: Labels, rows: Array) -> bool:
    """Whether this order leaves under 1% of the steps between neighbours that chance would."""
    values = labels.values[rows]
    if labels.target.classes:
        counts = np.unique(values, return_counts=True)[1]
        steps, least = np.count_nonzero(np.diff(values)), len(counts) - 1
        chance = len(values) - (counts**2).sum() / len(values)
    else:
        ranks = _ranks(values)
        steps, least = (np.diff(ranks) ** 2).sum(), (np.diff(np.sort(ranks)) ** 2).sum()
        chance = 2 * len(ranks) * ranks.var()
    is_telling = chance > max(3 * least, least + _FEWEST_STEPS)
    return bool(is_telling and steps - least < _UNEXPLAINED * (chance - least))


def _is_simple(values: Array) -> bool:
    """Whether amounts follow their order in a few steps. A smooth series in time does not."""
    ranks = _ranks(values)
    steps = np.array_split(ranks, min(_STEPS, len(ranks)))
    # The median, since the one step that a jump falls in would outweigh the rest.
    return bool(np.median([each.var() for each in steps]) < _UNEXPLAINED * ranks.var())


def _is_in_line(numbers: Array, values: Array) -> bool:
    """Whether it is a skewed amount in other units, whose small values noise has reordered."""
    pair = [numbers, values]
    with np.errstate(all="ignore"):
        linear, ranked = (np.corrcoef(each)[0, 1] ** 2 for each in (pair, [*map(_ranks, pair)]))
    return bool(linear > 1 - _UNEXPLAINED and ranked > 0.5)  # One outlier can make the first true.


def _ranks(values: Array) -> Array:
    return np.searchsorted(np.sort(values), values).astype(float)
