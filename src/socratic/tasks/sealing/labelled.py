"""A labelled table with its roles, metric and split. Nothing here writes a file."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from socratic.run.errors import InputError
from socratic.tasks.forecast.forecast import Forecast
from socratic.tasks.reading.dates import read_times
from socratic.tasks.reading.numbers import is_missing, to_numbers
from socratic.tasks.reading.table import Table
from socratic.tasks.scoring.metrics import Array, Metric
from socratic.tasks.sealing.columns import read_columns
from socratic.tasks.sealing.date_parts import as_date
from socratic.tasks.sealing.ids import Ids, choose_ids
from socratic.tasks.sealing.labels import Labels
from socratic.tasks.sealing.roles import Roles
from socratic.tasks.sealing.split import (
    HOLDOUT,
    TRAINING,
    UNUSED,
    VALIDATION,
    by_group,
    by_strata,
    by_time,
    group_codes,
    kinds_of,
    merged,
    strata_of,
)
from socratic.tasks.task import Split, Target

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
    split: Split = field(default_factory=Split.of)
    copied: list[str] = field(default_factory=list)  # If rows have copies, the columns that agree.
    stored_ids: Ids | None = None  # Those that agents already have, when rows are split again.
    forecast: Forecast | None = None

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
        if self.stored_ids:
            return self.stored_ids
        name = None if self.roles.id in self.roles.dropped else self.roles.id
        shuffled = self.secret_random("ids").permutation(len(self.train) + len(self.test_rows))
        return choose_ids(name, self.train, self.test, self.labels, shuffled)

    @cached_property
    def shown(self) -> list[str]:
        """The columns that agents get."""
        gone = {*self.roles.dropped, *self.roles.withheld}
        return [name for name in self.train.names if name not in gone]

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
        rows = self.rows(VALIDATION)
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
        """How the rows were split, in words that name no column which agents lack."""
        split, shown = self.split, set(self.shown)

        def named(names: list[str]) -> str:
            return " and ".join(repr(n) if n in shown else "a dropped column" for n in names)

        order = [split.time] if split.time else split.date_parts
        ways = [f"by {named(order)}, with the earliest rows for training"] if order else []
        if split.group:
            ways.append(f"with rows that share {named(split.group)} kept in one part")
        if split.also:
            which = (
                "copies of a row" if len(split.also) > 1 else f"rows that share {named(split.also)}"
            )
            ways.append(f"with {which} kept in one part")
        return ", and ".join(ways) or "at random, stratified by the target"

    def rows(self, *parts: int) -> Array:
        return np.flatnonzero(np.isin(self.parts, parts))

    def secret_random(self, purpose: str) -> np.random.Generator:
        """A generator seeded by the data too, so that agents cannot undo a shuffle from the seed.

        It hashes values and not their spelling, so every export of a table shuffles alike.
        """
        rows = self.rows(TRAINING, VALIDATION, HOLDOUT)
        digest = hashlib.sha256(f"{purpose} {self.seed}".encode())
        for each in self.labels:
            digest.update(each.values[rows].tobytes())
        for cells in self.train.take(rows[:100]).rows():
            digest.update(to_numbers(cells).tobytes())
        return np.random.default_rng(int.from_bytes(digest.digest()))

    def divided(self, split: Split) -> "Labelled":
        """The same rows in three parts, or an error if those could not be scored."""
        rows = self.rows(TRAINING, VALIDATION, HOLDOUT, UNUSED)
        table, has_classes = self.train.take(rows), bool(self.targets[0].classes)
        truth = np.array([each.values[rows] for each in self.labels])
        keys = [group_codes(table, names) for names in (split.group, split.also) if names]
        together = merged(*keys) if len(keys) == 2 else keys[0] if keys else None
        parts, groups = np.full(len(self.train), UNLABELLED), np.arange(len(self.train))
        if split.by == "time":
            parts[rows] = by_time(
                self._times(table, split), together, kinds_of(truth[0], has_classes)
            )
        elif together is not None:
            parts[rows] = by_group(together, strata_of(truth, has_classes), self.seed)
        else:
            parts[rows] = by_strata(strata_of(truth, has_classes), self.seed)
        if together is not None:
            groups[rows] = together
        task = replace(self, parts=parts, groups=groups, split=split)
        task.require_scorable()
        return task

    def _times(self, table: Table, split: Split) -> Array:
        """The user's --time must be in every row. By a date of our choice, undated rows train."""
        if not (name := split.time):
            return as_date(read_columns(table, split.date_parts)).codes
        cells = table.column(name)
        gaps = set() if name == self.roles.time else set(filter(is_missing, set(cells)))
        dated = [cell not in gaps for cell in cells]
        times = np.full(len(cells), -np.inf)
        times[dated] = read_times([cell for cell in cells if cell not in gaps], name)
        return times

    def require_scorable(self) -> None:
        """On rows that all have one value, a constant guess would tie with the best model."""
        for part, name in enumerate(("training", "validation", "holdout")):
            rows = self.rows(part)
            if self.weights is not None and not len(rows := rows[self.weights[rows] > 0]):
                raise InputError(f"--weight {self.roles.weight} is 0 in all the {name} rows.")
            constant = [each.target.name for each in self.labels if len(set(each.values[rows])) < 2]
            # Of several targets, one may be too rare to score while the others still choose.
            if len(constant) == len(self.labels) or (constant and self.metric.needs_spread):
                other = "" if self.split.by == "random" else ", or choose another split"
                raise InputError(
                    f"Split {self.split_method}, the {name} rows have too few different values of "
                    f"{constant[0]!r} to tell a model from a constant guess. Each of the three "
                    f"parts needs a row with a rarer value. Add such rows{other}."
                )
