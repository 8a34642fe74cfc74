"""A labelled table with its roles, metric and split. Nothing here writes a file."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from socratic.run.errors import InputError
from socratic.run.settings import Settings
from socratic.tasks.reading.dates import read_times
from socratic.tasks.reading.encoding import require_legible
from socratic.tasks.reading.numbers import to_numbers
from socratic.tasks.reading.table import Table, some
from socratic.tasks.scoring.metrics import Array, Metric
from socratic.tasks.sealing import split
from socratic.tasks.sealing.ids import Ids, choose_ids
from socratic.tasks.sealing.labels import Labels, choose_metric, read_labels, read_weights
from socratic.tasks.sealing.roles import Roles, find_roles
from socratic.tasks.task import Target

UNLABELLED = -1
_ENOUGH_ROWS = 100
_ENOUGH_OF_EACH = 10


@dataclass
class Labelled:
    """The user's tables. `parts`, `groups` and `weights` have an entry for each row of `train`."""

    train: Table
    test: Table | None
    sample: Table | None
    roles: Roles
    metric: Metric
    labels: list[Labels]
    parts: Array
    groups: Array
    weights: Array | None
    seed: int

    @property
    def tables(self) -> list[Table]:
        return [table for table in (self.train, self.test, self.sample) if table is not None]

    @property
    def test_rows(self) -> Array:
        """The user's rows to predict, which are numbered after those of `train`."""
        return len(self.train) + np.arange(len(self.test or ()))

    @property
    def targets(self) -> list[Target]:
        return [each.target for each in self.labels]

    @cached_property
    def ids(self) -> Ids:
        """The ids that agents get."""
        name = None if self.roles.id in self.roles.dropped else self.roles.id
        shuffled = self.secret_random("ids").permutation(len(self.train) + len(self.test_rows))
        return choose_ids(name, self.train, self.test, self.labels, shuffled)

    @cached_property
    def shown(self) -> list[str]:
        """The columns that agents get."""
        return [name for name in self.train.names if name not in self.roles.dropped]

    @cached_property
    def features(self) -> list[str]:
        """The columns, the id apart, that rows to predict have."""
        names = [name for name in self.shown if name not in (*self.roles.targets, self.roles.id)]
        if not self.test:  # A weight is often made from the label, and new rows lack it.
            return [name for name in names if name != self.roles.weight]
        return [name for name in names if self.test.find(name)]

    @property
    def not_in_test(self) -> list[str]:
        """The columns that agents get for training, and cannot predict from."""
        known = {*self.features, *self.roles.targets, self.roles.id}
        return [name for name in self.shown if name not in known]

    @property
    def small_validation(self) -> str | None:
        """What the validation part has too few of to choose on, such as "8 groups"."""
        rows = self.rows(split.VALIDATION)
        if len(rows) < _ENOUGH_ROWS:
            return f"{len(rows)} rows"
        if (groups := len(np.unique(self.groups[rows]))) < _ENOUGH_OF_EACH:
            return f"{groups} groups"
        for each in self.labels:
            if len(each.target.classes) == 2:
                ones = int(each.values[rows].sum())
                if (fewer := min(ones, len(rows) - ones)) < _ENOUGH_OF_EACH:
                    return f"{fewer} rows of the rarer class"
        return None

    @property
    def split_method(self) -> str:
        group, time = (
            name and (repr(name) if name in self.shown else "a dropped column")
            for name in (self.roles.group, self.roles.time)
        )
        ways = [f"by {time}, with the earliest rows for training"] if time else []
        ways += [f"with rows that share {group} kept in one part"] if group else []
        return ", and ".join(ways) or "at random, stratified by the target"

    def rows(self, *parts: int) -> Array:
        return np.flatnonzero(np.isin(self.parts, parts))

    def secret_random(self, purpose: str) -> np.random.Generator:
        """A generator seeded by the data too, so that agents cannot undo a shuffle from the seed.

        It hashes values and not their spelling, so every export of a table shuffles alike.
        """
        rows = self.rows(split.TRAINING, split.VALIDATION, split.HOLDOUT)
        digest = hashlib.sha256(f"{purpose} {self.seed}".encode())
        for each in self.labels:
            digest.update(each.values[rows].tobytes())
        for cells in self.train.take(rows[:100]).rows():
            digest.update(to_numbers(cells).tobytes())
        return np.random.default_rng(int.from_bytes(digest.digest()))


def split_table(
    train: Table, test: Table | None, sample: Table | None, settings: Settings, usual: str | None
) -> Labelled:
    """Find the columns' roles and split the rows. `usual` is the metric if the user names none."""
    roles = find_roles(train, test, sample, settings)
    _require_rows(train, len(train), "rows")
    for table in filter(None, (train, test, sample)):  # These cells are delivered.
        delivered = map(table.column_if_any, filter(None, (*roles.targets, roles.id)))
        require_legible(table, chain.from_iterable(delivered))
    metric = choose_metric(train, roles.targets, sample, settings, usual)
    labels = [read_labels(train, name, metric, len(roles.targets) > 1) for name in roles.targets]
    truth = np.array([each.values for each in labels])
    rows = np.flatnonzero(~np.isnan(truth).any(axis=0))
    _require_rows(train, len(rows), "labelled rows")
    parts, groups = np.full(len(train), UNLABELLED), np.arange(len(train))
    strata = split.strata_of(truth[:, rows], bool(labels[0].target.classes))
    if roles.group:
        groups[rows] = split.group_codes(train.take(rows).column(roles.group))
    if roles.time:
        times = read_times(train.take(rows).column(roles.time), roles.time)
        parts[rows] = split.by_time(times, groups[rows] if roles.group else None)
    elif roles.group:
        parts[rows] = split.by_group(groups[rows], strata, settings.seed)
    else:
        parts[rows] = split.by_strata(strata, settings.seed)
    weights = read_weights(train, roles.weight, rows) if roles.weight else None
    task = Labelled(
        train, test, sample, roles, metric, labels, parts, groups, weights, settings.seed
    )
    _require_scorable(task)
    return task


def _require_rows(table: Table, count: int, what: str) -> None:
    if count < split.FEWEST_ROWS:
        raise InputError(
            f"{table.file} has too few {what} to split in three: {count}, "
            f"and at least {split.FEWEST_ROWS} are needed."
        )


def _require_scorable(task: Labelled) -> None:
    if task.test and not task.features and not task.test.find(task.roles.id or ""):
        raise InputError(
            f"{task.test.file} shares no column with {task.train.file}. It has "
            f"{some(task.test.names)}. Give both files the same header."
        )
    parts = {"training": split.TRAINING, "validation": split.VALIDATION, "holdout": split.HOLDOUT}
    for name, part in parts.items():
        rows = task.rows(part)
        if task.weights is not None and not len(rows := rows[task.weights[rows] > 0]):
            raise InputError(f"--weight {task.roles.weight} is 0 in all the {name} rows.")
        for each in task.labels if part != split.TRAINING else []:
            values = each.values[rows]
            if not len(values) or (task.metric.needs_spread and np.ptp(values) == 0):
                raise InputError(
                    f"Split {task.split_method}, the {name} rows have too few different values of "
                    f"{each.target.name!r} for {task.metric.name}. Add rows, or choose another "
                    "--metric or split."
                )
