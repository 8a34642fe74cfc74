"""Warn of what would make a measured score untrue of new data."""

import re
from collections.abc import Iterator

import numpy as np

from socratic.tasks.reading.numbers import is_missing, to_numbers
from socratic.tasks.reading.table import Table, some
from socratic.tasks.scoring.metrics import Array
from socratic.tasks.sealing.labelled import Labelled
from socratic.tasks.sealing.labels import Labels
from socratic.tasks.sealing.roles import is_id_like
from socratic.tasks.sealing.split import HOLDOUT, TRAINING, VALIDATION

_ENTITY = re.compile(r"(patient|subject|customer|user|client|participant|person)s?", re.IGNORECASE)


def find_leaks(task: Labelled) -> Iterator[str]:
    rows = task.rows(TRAINING, VALIDATION, HOLDOUT)
    count = min(5000, 2_000_000 // len(task.train.names))
    rows = np.random.default_rng(0).permutation(rows)[:count]
    inputs = [name for name in task.features if name != task.roles.time]  # A trend is no leak.
    if names := leaking_columns(task.train.take(rows), inputs, task.labels, rows):
        yield (
            f"The column {some(names)} all but gives the target away. If it will not be known "
            "when you predict, remove it: these scores would be too good."
        )
    if copies := _duplicates(task):
        yield (
            f"{copies:,} validation and holdout rows are duplicates of training rows, which may "
            "flatter the scores. Remove the duplicates, or keep them together with --group."
        )
    if not task.roles.group and (name := _repeating_id(task)):
        yield (
            f"{name!r} looks like an id and repeats across the split. If you will predict for new "
            f"values of it, give --group {name}."
        )


def leaking_columns(table: Table, names: list[str], labels: list[Labels], rows: Array) -> list[str]:
    """The columns by which sorting also sorts a target. The table holds these `rows`, shuffled."""
    columns = dict(zip(table.names, zip(*table.rows(), strict=True), strict=False))
    orders = ((name, _order(columns[name])) for name in names)
    return [name for name, order in orders if any(_sorts(each, rows[order]) for each in labels)]


def _order(cells: tuple[str, ...]) -> Array:
    numbers = to_numbers(cells)
    if all(is_missing(cells[row]) for row in np.flatnonzero(np.isnan(numbers))):
        return numbers.argsort(kind="stable")
    return np.array(sorted(range(len(cells)), key=cells.__getitem__))


def _sorts(labels: Labels, rows: Array) -> bool:
    """Whether this order leaves under 1% of the steps between neighbours that chance would."""
    values = labels.values[rows]
    if labels.target.classes:
        counts = np.unique(values, return_counts=True)[1]
        steps, least = np.count_nonzero(np.diff(values)), len(counts) - 1
        chance = len(values) - (counts**2).sum() / len(values)
    else:
        ranks: Array = np.searchsorted(np.sort(values), values)
        steps, least = (np.diff(ranks) ** 2).sum(), (np.diff(np.sort(ranks)) ** 2).sum()
        chance = 2 * len(ranks) * ranks.var()
    return bool(chance > 3 * least and steps - least < 0.01 * (chance - least))


def _duplicates(task: Labelled) -> int:
    if not task.features:
        return 0
    names = [name for name in task.shown if name != task.roles.id]
    hashes = np.fromiter(map(hash, task.train.select(names)), np.int64)
    # A search in one sorted copy, since np.isin would be a large table's peak of memory.
    training, sealed = np.sort(hashes[task.rows(TRAINING)]), hashes[task.rows(VALIDATION, HOLDOUT)]
    return int((training.take(training.searchsorted(sealed), mode="clip") == sealed).sum())


def _repeating_id(task: Labelled) -> str | None:
    names = [name for name in task.train.names if is_id_like(name) or _ENTITY.fullmatch(name)]
    for name in names:
        if name not in (*task.roles.targets, task.roles.id, task.roles.time):
            seen = set(task.train.take(task.rows(TRAINING)).column(name)) - {""}
            if not seen.isdisjoint(task.train.take(task.rows(VALIDATION, HOLDOUT)).column(name)):
                return name
    return None
