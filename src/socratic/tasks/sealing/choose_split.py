"""Choose how to split the rows, where the user does not say. No column's name has a part in it.

The user's test rows settle it: the sealed rows differ from the training rows as those do.
Without any, a stricter split is taken if a random one flatters a model that memorises.
"""

from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from socratic.tasks.reading.table import Table
from socratic.tasks.scoring.metrics import Array
from socratic.tasks.sealing.columns import Column, read_columns, sample_rows
from socratic.tasks.sealing.date_parts import YEARS, find_dates_in_parts
from socratic.tasks.sealing.labelled import Labelled
from socratic.tasks.sealing.memoriser import Flattery, Memoriser
from socratic.tasks.sealing.split import TRAINING, codes_of
from socratic.tasks.task import Split

_LEAST_RATIO = 1.1  # Of squared errors, so the error itself is 5% higher.
_LEAST_CERTAINTY = 3.5  # In standard errors. It is high because many columns are tried.
_LEAST_LIKENESS = 2.5  # In standard errors, for a column to be tried as a group.
_MOST_TRIED = 4  # Of groups, and of dates.
_FEWEST_GROUPS = 13  # So the months are never groups.
_LARGE_GROUPS = (25, 100)  # How many are needed, where a group has more rows than there are groups.
_GROUPS_IN_SAMPLE = 500


class _Option(NamedTuple):
    split: Split
    flattery: Flattery


def choose_split(task: Labelled, rows: Array, columns: list[Column]) -> Split:
    """`columns` are those that could order or group the rows, and hold the sample `rows`."""
    sample = _Sample(task, rows, columns)
    with threadpool_limits(1):  # On matrices this small, more threads only wait for each other.
        return _like_test_rows(sample, task.test) if task.test else _by_measurement(sample)


def copied_columns(task: Labelled, rows: Array, columns: list[Column]) -> list[str]:
    """The inputs in which copies of a row agree, if the table has copies.

    A coarse table has equal rows by chance. They remain when each column is shuffled, or else its
    columns all have few values and the equal rows' labels differ.
    """
    features, random = set(task.features), np.random.default_rng(0)
    inputs = [each for each in columns if each.name in features and each.pairs]
    if not inputs or not _Sample(task, rows, columns).has_many_groups(key := _joined(inputs)):
        return []
    shuffled = _joined([each.take(random.permutation(len(rows))) for each in inputs])
    labels = [Column("", codes_of(each.values[rows]), None) for each in task.labels]
    agree = _joined([key, *labels]).pairs > 0.95 * key.pairs
    is_fine = max(len(each.counts) for each in inputs) >= _FEWEST_GROUPS
    are_copies = key.pairs > 5 * shuffled.pairs and (agree or is_fine)
    return [each.name for each in inputs] if are_copies else []


class _Sample:
    """Some of the labelled rows, and what is measured on them."""

    def __init__(self, task: Labelled, rows: Array, columns: list[Column]) -> None:
        self.task, self.rows, self.columns = task, rows, columns
        self.all_rows = task.rows(TRAINING)

    @cached_property
    def model(self) -> Memoriser:
        features = set(self.task.features)
        inputs = [each for each in self.columns if each.name in features]
        return Memoriser(inputs, self.task.labels, self.rows)

    def has_many_groups(self, key: Column) -> bool:
        """Whether its values repeat, and are too many for ordinary categories.

        20 people with 10 rows each are groups. 20 districts with 200 rows each are not.
        """
        count = len(self.all_rows)
        groups = count**2 / (key.pairs * (count / len(self.rows)) ** 2 + count)
        needed = min(count**0.5, np.clip(count**0.5 / 2, *_LARGE_GROUPS))
        return bool(key.pairs and groups >= max(needed, _FEWEST_GROUPS))

    def by_group(self, keys: list[Column]) -> Flattery:
        """A sample of rows breaks up a large table's groups, so this samples whole groups."""
        sample, names = self, [each.name for each in keys]
        if len(self.rows) < len(self.all_rows):
            random, train = np.random.default_rng(0), self.task.train
            codes = codes_of(train.take(self.all_rows).select(names))
            share = max(len(self.rows) / len(codes), _GROUPS_IN_SAMPLE / (codes.max() + 1))
            rows = sample_rows(train, self.all_rows[(random.random(len(codes)) < share)[codes]])
            needed = dict.fromkeys([*names, *(each.name for each in self.model.inputs)])
            columns = read_columns(train.take(rows), list(needed))
            sample = _Sample(self.task, rows, columns)
        by_name = {each.name: each for each in sample.columns}
        return sample.model.by_group(_joined([by_name[name] for name in names]))


def _by_measurement(sample: _Sample) -> Split:
    options = []
    if copied := [each for each in sample.columns if each.name in sample.task.copied]:
        options.append(_Option(_copies(copied, ""), sample.by_group(copied)))
    keys = [each for each in sample.columns if not each.is_date and sample.has_many_groups(each)]
    likeness = {key.name: sample.model.likeness_within(key) for key in keys}
    for key in sorted(keys, key=lambda key: -likeness[key.name])[:_MOST_TRIED]:
        if likeness[key.name] > _LEAST_LIKENESS:
            options.append(_Option(Split.of(group=[key.name]), sample.by_group([key])))
    dates = [each for each in sample.columns if each.is_date and len(each.counts) >= 3]
    for key in sorted(dates, key=lambda key: -len(key.counts))[:_MOST_TRIED]:
        options.append(_Option(Split.of(time=key.name), sample.model.by_time(key)))
    for names, key in islice(find_dates_in_parts(sample.columns), _MOST_TRIED):
        options.append(_Option(Split.of().in_order_of(names), sample.model.by_time(key)))

    best = None
    for option in filter(lambda option: _flatters(option.flattery), options):
        # A later option is a larger change, so it must be clearly stricter.
        margin = _LEAST_RATIO if best and best.split.by != option.split.by else 1
        if not best or option.flattery.ratio > margin * best.flattery.ratio:
            best = option
    if not best:
        return Split.of(why="no copies, groups or dates were found that would flatter the score")
    share = best.flattery.ratio**-0.5
    return best.split.because(
        f"under a random split, a model that memorises showed only {share:.0%} of its error"
    )


def _like_test_rows(sample: _Sample, test: Table) -> Split:
    train, count = sample.task.train, len(sample.rows)
    names = [each.name for each in sample.columns if test.find(each.name)]
    theirs = test.take(sample_rows(train, np.arange(len(test))))
    packed = [*train.take(sample.rows).select(names)]
    packed += theirs.select([str(test.find(name)) for name in names])
    # Read as one table, so that a value has the same code in both.
    both = read_columns(Table("", names, packed), names) if names else []

    later = [each for each in both if _is_later(each, count)]
    is_later = f"the rows of {test.file} come later"
    for parts, key in find_dates_in_parts(both):
        if _is_later(key, count) and not any(each.is_date for each in later):
            return Split.of(why=is_later).in_order_of(parts)
    for key in sorted(later, key=lambda key: (not key.is_date, -len(key.counts)))[:_MOST_TRIED]:
        if _is_time(sample, key.take(np.arange(count))):
            return Split.of(time=key.name, why=is_later)

    unseen = {each.name: _unseen_share(each, count) for each in both}
    name = max(unseen, key=unseen.__getitem__, default="")
    most = unseen.get(name, 0)
    if keys := [each for each in both if each.name in sample.task.copied]:
        share = _unseen_share(_joined(keys), count)
        if share > 0 and share >= most - 0.1:
            return _copies(keys, f"labelled rows repeat, and those of {test.file} are new")
    if most > 0.2 * count / len(sample.all_rows):
        return Split.of(group=[name], why=f"the rows of {test.file} have new values of it")
    return Split.of(why=f"the rows of {test.file} are neither later nor of new groups")


def _is_later(column: Column, count: int) -> bool:
    """Whether the test rows, which follow the first `count`, lie at the end of its order."""
    ours, theirs = column.codes[:count], column.codes[count:]
    if column.numbers is None or (ours < 0).mean() > 0.05 or len(np.unique(ours)) < 3:
        return False
    return bool((theirs >= np.quantile(ours, 0.99)).mean() > 0.9 and theirs.max() > ours.max())


def _is_time(sample: _Sample, key: Column) -> bool:
    """Higher numbers may be later days, or only people who were numbered later."""
    assert key.numbers is not None
    if key.is_date or YEARS[0] <= np.nanmin(key.numbers) <= np.nanmax(key.numbers) <= YEARS[1]:
        return True
    if not key.pairs and sample.task.targets[0].classes:  # Row numbers of a table sorted by class.
        return False
    in_order, grouped = sample.model.by_time(key), sample.model.by_group(key)
    return _flatters(in_order) and in_order.ratio > 1.5 * grouped.ratio


def _unseen_share(column: Column, count: int) -> float:
    """The share of test rows with a new value, beyond that which a random split would give."""
    ours, theirs = column.take(np.arange(count)), column.codes[count:]
    theirs = theirs[theirs >= 0]
    if np.count_nonzero(ours.counts) < 3 or not len(theirs):
        return 0
    expected = ours.counts[ours.counts > 1].sum() / ours.counts.sum()
    seen = np.isin(theirs, ours.codes).mean()
    noise = np.sqrt(expected * (1 - expected) / len(theirs)) + 1 / len(theirs)
    is_new = seen < expected / 2 and expected - seen > _LEAST_CERTAINTY * noise
    return float(expected - seen) if is_new else 0


def _flatters(flattery: Flattery) -> bool:
    return flattery.ratio > _LEAST_RATIO and flattery.certainty > _LEAST_CERTAINTY


def _copies(columns: list[Column], why: str) -> Split:
    return Split("duplicates", [], why, also=[each.name for each in columns])


def _joined(columns: list[Column]) -> Column:
    """One column, whose rows are equal where they are equal in all of these."""
    if len(columns) == 1:
        return columns[0]
    return Column("", codes_of(map(bytes, np.column_stack([c.codes for c in columns]))), None)
