"""Read a task's tables. The labels may be in one of their own, such as train_labels.csv."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from socratic.run.errors import InputError
from socratic.run.settings import Settings
from socratic.tasks.layout import Layout, has_target, is_for_testing
from socratic.tasks.reading.reading import read_table
from socratic.tasks.reading.table import Table, pack, some


class TaskTables(NamedTuple):
    train: Table
    test: Table | None
    sample: Table | None


def read_tables(path: Path, layout: Layout, settings: Settings) -> TaskTables:
    encoding, header = settings.encoding, settings.header
    train = read_table(path, encoding=encoding, header=header)
    test = read_table(layout.test, train, encoding=encoding, header=header) if layout.test else None
    sample = read_table(layout.sample, train, encoding=encoding) if layout.sample else None
    if test and not header and settings.target:  # Its numbered columns may skip the target's.
        targets = [train.find(name) for name in settings.target.split(",")]
        features = [name for name in train.names if name not in targets]
        if len(features) == len(test.names) and test.names[0] == "1":
            test.names = features
    return TaskTables(train, test, sample)


def with_label_table(tables: TaskTables, layout: Layout, settings: Settings) -> TaskTables:
    """The tables with the target in `train`, if it lacks that and another table has it."""
    path = _find_label_table(tables, layout, settings)
    if path is None:
        return tables
    train, labels = tables.train, read_table(path, tables.train, encoding=settings.encoding)
    apart = f"{labels.file} has the target and {train.file} does not"
    keys = [name for name in labels.names if train.find(name)]
    if not keys:
        if len(labels) != len(train):
            raise InputError(
                f"{apart}, but they share no column, and have {len(labels):,} and {len(train):,} "
                "rows. Give both the same id column."
            )
        labels.warnings.append(
            f"{labels.file} shares no column with {train.file}, so their rows were paired in order."
        )
        return _joined(tables, labels, "in order")

    added = [name for name in labels.names if name not in keys]
    by_key = dict(zip(labels.id_keys(keys), labels.select(added), strict=True))
    wanted = train.id_keys(keys)
    if len(by_key) < len(labels) or by_key.keys().isdisjoint(wanted):
        raise InputError(
            f"{apart}, but {some(keys)} does not pair each row with one label. Save the two as "
            "one table."
        )
    if len(set(wanted)) < len(wanted):
        return _one_row_a_label(tables, labels, keys)
    if unused := len(by_key.keys() - wanted):
        labels.warnings.append(f"{unused:,} rows of {labels.file} have no row in {train.file}.")
    no_label = pack([""] * len(added))
    paired = [by_key.get(key, no_label) for key in wanted]
    return _joined(tables, replace(labels, names=added, packed=paired), f"by {some(keys)}")


def _find_label_table(tables: TaskTables, layout: Layout, settings: Settings) -> Path | None:
    train, _, sample = tables
    target = settings.target or ",".join(sample.names[1:] if sample else [])
    if not (target and settings.header) or any(map(train.find, [target, *target.split(",")])):
        return None
    others = [path for path in layout.other_tables if not is_for_testing(path.name)]
    found = [path for path in others if has_target(path, target, settings)]
    found = [path for path in found if "train" in path.name.lower()] or found
    if len(found) > 1:
        raise InputError(
            f"{train.file} lacks {target!r}, and {some(path.name for path in found)} each have it. "
            "Move all but one out of the folder."
        )
    return found[0] if found else None


def _joined(tables: TaskTables, labels: Table, how: str) -> TaskTables:
    """`labels` has the new columns, with a row for each of the train table's."""
    train = tables.train
    train.add_columns(labels)
    train.decimal = labels.decimal
    train.assumed_western |= labels.assumed_western
    train.sources += labels.sources
    train.warnings += labels.warnings
    train.notes.append(f"Joined {labels.file} to {train.file} {how}.")
    return tables


def _one_row_a_label(tables: TaskTables, labels: Table, keys: list[str]) -> TaskTables:
    """The train table has several rows a label, so it and the test table become side tables."""
    train, test, sample = tables
    if test and all(map(test.find, keys)):
        rows = dict.fromkeys(test.select([str(test.find(key)) for key in keys]))
        test = replace(test, names=keys, packed=list(rows), sources=[])
    labels.notes.append(
        f"{labels.file} is the labelled table. {train.file} has several rows for one "
        f"{some(keys)}, so it is a side table."
    )
    return TaskTables(labels, test, sample)
