"""The ids that the Scientist sees: the user's own, unless they collide or give labels away."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from socratic.tasks.reading.numbers import to_numbers
from socratic.tasks.reading.table import Table, id_key
from socratic.tasks.scoring.metrics import Array
from socratic.tasks.sealing.labels import Labels
from socratic.tasks.sealing.roles import is_unique


@dataclass(frozen=True)
class Ids:
    """The id column: a cell for each row of the labelled table, then of the user's test table."""

    name: str
    cells: list[str]
    origin: Literal["own", "replaced", "made"]  # They are made where agents get no id column.
    why_replaced: str | None = None

    def of(self, rows: Array) -> Iterator[str]:
        return map(self.cells.__getitem__, rows)


def choose_ids(
    name: str | None, train: Table, test: Table | None, labels: list[Labels], shuffled: Array
) -> Ids:
    """`name` is the user's id column. `shuffled` has the number of each row, in a secret order."""
    if name is None:
        predicted = [column for each in labels for column in each.target.columns]
        name = "row_id" if train.find("id") or "id" in predicted else "id"
        while train.find(name) or name in predicted:
            name += "_"
        return Ids(name, list(map(str, 1 + shuffled)), "made")
    own = train.column(name) + (test.column_if_any(name) if test else [])
    if follows_target(own[: len(train)], labels):
        why = "its order follows the target"
    elif len(own) < len(shuffled) or not is_unique(map(id_key, own)):
        why = "it does not tell every training and test row apart"
    else:
        return Ids(name, own, "own")
    # New ids lie above the old, so that none can be mistaken for one of the user's.
    start = 10 ** len(str(len(shuffled)))
    if (numbers := _numbers(own)) is not None and start <= numbers.max() < 1e14:
        start = 10 ** len(str(int(numbers.max())))
    del own  # Both lists at once would be a large table's peak of memory.
    return Ids(name, list(map(str, start + shuffled)), "replaced", why)


def follows_target(cells: list[str], labels: list[Labels]) -> bool:
    """Whether sorting the labelled rows by these cells would say anything of their labels."""
    return any(_follows(order, each) for order in _orders(cells) for each in labels)


def _follows(order: Array, labels: Labels) -> bool:
    """Whether neighbours in this order resemble each other more, or less, than by chance."""
    values = labels.values[order]
    values = values[~np.isnan(values)]
    if labels.target.classes:
        shares = np.bincount(values.astype(int)) / len(values)
        chance = (shares**2).sum()
        excess = np.mean(values[1:] == values[:-1]) - chance
        spread = np.sqrt(chance + chance**2 - 2 * (shares**3).sum())
    else:
        ranks = np.searchsorted(np.sort(values), values).astype(float)
        ranks -= ranks.mean()
        excess, spread = np.mean(ranks[1:] * ranks[:-1]), ranks.var()
    return bool(abs(excess) * np.sqrt(len(values)) > 3 * spread)


def _orders(ids: list[str]) -> list[Array]:
    """The ways in which one might sort these ids."""
    if (numbers := _numbers(ids)) is not None:
        return [numbers.argsort()]
    keys = (lambda row: (len(ids[row]), ids[row]), ids.__getitem__, lambda row: ids[row][::-1])
    return [np.array(sorted(range(len(ids)), key=key)) for key in keys]


def _numbers(ids: list[str]) -> Array | None:
    numbers = to_numbers(ids)
    return None if np.isnan(numbers).any() else numbers
