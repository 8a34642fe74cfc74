"""Keep sealed labels and dropped columns from reaching agents through a task's other files."""

import filecmp
from pathlib import Path

import numpy as np

from socratic.tasks.layout import stem
from socratic.tasks.reading.reading import is_table, zipped_files
from socratic.tasks.reading.table import Table, fold, id_key, some
from socratic.tasks.sealing.columns import read_columns
from socratic.tasks.sealing.labelled import UNLABELLED, Labelled
from socratic.tasks.sealing.leaks import gives_away
from socratic.tasks.sealing.split import FEWEST_ROWS
from socratic.tasks.side_files import SideFiles

_OTHER_FORMATS = {".pkl", ".pickle", ".feather", ".arrow", ".h5", ".rds", ".bak"}
_UNCHECKED = {*_OTHER_FORMATS, ".zip", ".7z", ".tar", ".tgz", ".gz", ".db", ".sqlite", ".npz"}


def copies_of_labels(files: SideFiles, task: Labelled) -> None:
    """Withhold the side files that hold the labelled table again, or its labels."""
    copies = {name for name, table in files.tables.items() if _has_labels(table, task)}
    for original in map(Path.resolve, task.train.sources):
        copies |= {name for name in files.sizes if _is_copy(files.root / name, original)}
    for name in sorted(copies):
        files.withhold(name)
        files.hidden.append(files.root / name)
    if copies:
        files.warnings.append(
            f"The Scientist does not get {some(sorted(copies))}, which may give the target away. "
            f"If it has more labelled rows to learn from, add them to {task.train.file}."
        )


def _has_labels(table: Table, task: Labelled) -> bool:
    if not any(map(table.find, task.roles.targets)):
        return False
    shared = sum(bool(table.find(name)) for name in task.features)
    by_position = len(table.names) <= len(task.targets) + 1 and len(table) >= FEWEST_ROWS
    return bool(table.find(task.roles.id or "")) or shared > len(task.features) / 2 or by_position


def _is_copy(path: Path, original: Path) -> bool:
    """Whether a file has the original's bytes, or it or a file zipped in it is named like that."""
    named_alike = any(_is_named_like(each, original) for each in [path, *zipped_files(path)])
    return named_alike or filecmp.cmp(path, original, shallow=False)


def _is_named_like(path: Path, original: Path) -> bool:
    """Whether this is, say, train.pkl or train.csv.old for train.csv."""
    name = path.name.lower()
    if not name.startswith(original.name.partition(".")[0].lower() + "."):
        return False
    ending = path.suffix.lower()
    saved_as = ending in _OTHER_FORMATS or (is_table(path) and ending != ".txt")
    return name.startswith(original.name.lower()) or (saved_as and stem(path) == stem(original))


def dropped_columns(files: SideFiles, task: Labelled, drop: str | None) -> None:
    """Rewrite every side table that has a column which `--drop` names, without it."""
    wanted = [*task.train.listed(drop), *task.roles.withheld]
    if not wanted:
        return
    heads = {name: files.peek(name) for name in files.sizes}
    for column in wanted:
        if not any(table.find(column) for table in [task.test, *heads.values()] if table):
            task.train.require(column, "--drop")
    narrowed, unread = [], []
    for name, head in heads.items():
        if head is not None and head.find_all(wanted):
            files.rewrite(name).drop(wanted)
            narrowed.append(name)
        elif _may_hide_columns(Path(name.lower()), head):
            unread.append(name)
    also = f", not even in {some(narrowed)}" if narrowed else ""
    files.notes.append(f"The agents do not get {some(wanted, 20)}{also}.")
    if unread:
        files.warnings.append(
            f"--drop cannot look inside {some(unread)}, and the Scientist can read it. If it has "
            f"{some(wanted)}, move it to private/."
        )


def _may_hide_columns(path: Path, head: Table | None) -> bool:
    if head is not None:
        return any("several sheets" in line for line in head.warnings)
    return path.suffix in _UNCHECKED or (is_table(path) and path.suffix not in (".txt", ".json"))


def warn_of_leaks(files: SideFiles, task: Labelled, new_columns: list[str]) -> None:
    """Name the side tables and folders that may give the target away, though they stay.

    The cells of `new_columns` will be replaced, so those give nothing away.
    """
    as_named = files.sizes.keys() - files.renamed.values()
    found = [
        f"{name} (its column {some(columns)})"
        for name, table in files.tables.items()
        if name in as_named and (columns := _leaking(table, task, new_columns))
    ]
    classes = {fold(label) for target in task.targets for label in target.classes}
    folders = {name.rpartition("/")[0] for name in as_named}
    named = sorted(folder for folder in folders if fold(Path(folder).name) in classes - {""})
    if len(named) > 1:
        found.append(f"The name of a folder ({some(named)})")
    files.warnings += [
        f"{each} may give the target away, and the Scientist can read it. If it will not be known "
        "when you predict, move it to private/."
        for each in found
    ]


def _leaking(table: Table, task: Labelled, new_columns: list[str]) -> list[str]:
    """The columns that have a target's name, or that give one away once joined by id."""
    if named := [found for name in task.roles.targets if (found := table.find(name))]:
        return named
    key = table.find(task.roles.id or "")
    if not (key and task.roles.id):
        return []
    side_row = {id_key(cell): row for row, cell in enumerate(table.column(key))}
    pairs = [
        (row, side_row[id_key(cell)])
        for row, cell in enumerate(task.train.column(task.roles.id))
        if id_key(cell) in side_row and task.parts[row] != UNLABELLED
    ]
    if len(pairs) < FEWEST_ROWS:
        return []
    rows, side_rows = np.random.default_rng(0).permutation(pairs).T
    replaced = table.find_all([key, *new_columns])
    names = [name for name in table.names if name not in replaced]
    return [
        c.name
        for c in read_columns(table.take(side_rows), names)
        if gives_away(c, task.labels, rows)
    ]
