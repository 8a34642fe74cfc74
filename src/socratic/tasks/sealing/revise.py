"""Change a sealed task in mid-run: drop columns from every table, or split the rows again.

Each file is saved under `sealed/original/` before it first changes. So any revision can be
reached from any other, whether a kill cut one short or a fork goes back to before it.
"""

import csv
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from socratic.run.errors import InputError
from socratic.run.folder import RunFolder, remove, write_whole
from socratic.run.settings import Settings
from socratic.tasks import brief
from socratic.tasks.reading.numbers import to_numbers
from socratic.tasks.reading.reading import peek_table, read_table
from socratic.tasks.reading.table import Table, read_clean, some, write_csv
from socratic.tasks.schema import Schema
from socratic.tasks.scoring.metrics import metric_of
from socratic.tasks.scoring.sealed_rows import PARTS
from socratic.tasks.scoring.submission import truth_in
from socratic.tasks.sealing import brief_sections
from socratic.tasks.sealing.columns import read_column
from socratic.tasks.sealing.contents import holds_columns
from socratic.tasks.sealing.ids import Ids
from socratic.tasks.sealing.labelled import Labelled
from socratic.tasks.sealing.labels import Labels
from socratic.tasks.sealing.roles import Roles
from socratic.tasks.sealing.split import TRAINING, group_codes
from socratic.tasks.sealing.write_tables import UNLABELLED_ROWS, UNSHOWN, write_tables
from socratic.tasks.task import SAMPLE, TEST, TRAIN, Split, Task

SplitBy = tuple[list[str], str]  # The columns, and why.


def columns_to_drop(folder: RunFolder, text: str) -> list[str]:
    """The columns that a text with commas names, or an error that says why they cannot go."""
    task = _sealed_task(folder)
    train = read_clean(folder.data / TRAIN, 0)
    key, *inputs = read_clean(folder.rows / TEST, 0).names
    sides = (name for _, head in _side_files(folder) if head is not None for name in head.names)
    gone = (_revision(folder) or {}).get("dropped", [])
    if again := [name for name in (text, *map(str.strip, text.split(","))) if name in gone]:
        raise InputError(f"{again[0]!r} has been dropped already.")
    names = _named(list(dict.fromkeys([*train.names, *sides])), text, task)
    if key in names:
        raise InputError(f"{key!r} names the rows, so it stays. A model need not read it.")
    if task.forecast and (keys := [name for name in names if name in task.forecast.keys]):
        raise InputError(f"{keys[0]!r} says what a row is a forecast of, so it stays.")
    if inputs and set(inputs) <= set(names):
        raise InputError(f"Without {some(inputs, 20)}, no column would be left to predict from.")
    return names


def columns_to_split_by(folder: RunFolder, text: str) -> list[str]:
    """The columns that a text with commas names, or an error that says why they cannot split."""
    task, settings = _sealed_task(folder), Settings.of_run(folder)
    if settings.group or settings.time or settings.split == "random":
        raise InputError(
            "The user chose the split, so it stays. Say in your report what you doubt."
        )
    if (_revision(folder) or {}).get("split_by"):
        raise InputError("The rows have been split again once, and that is the limit for a run.")
    choices = read_clean(as_prepared(folder, folder.full_data / TRAIN), 0).names
    names = _named(choices, text, task)
    _split_again(folder, (names, ""))
    return names


def revise(folder: RunFolder, dropped: list[str], split_by: SplitBy | None = None) -> Task:
    """Make the task as it was prepared, less these columns and split like this.

    Nothing is written if it is so already.
    """
    wanted = {"dropped": dropped, "split_by": split_by and list(split_by)}
    present = _revision(folder)
    if present == wanted:
        return Task.load(folder)
    write_whole(_originals(folder) / ".revision", "null")  # Until it is whole again.
    if not (
        present
        and set(present["dropped"]) <= set(dropped)
        and present["split_by"] in (None, wanted["split_by"])
    ):
        _restore(folder)
        present = None
    task = Task.load(folder)
    if split_by and not (present and present["split_by"]):
        task = _seal_again(folder, task, split_by)
    if dropped:
        task = _drop(folder, task, dropped)
    if dropped or split_by:
        _save_original(folder, folder.sealed / "task.json")
        task.save(folder)
    write_whole(_originals(folder) / ".revision", json.dumps(wanted))
    return task


def _sealed_task(folder: RunFolder) -> Task:
    if not (task := Task.load(folder)).labelled:
        raise InputError("This task has no sealed table, so its columns and rows stay as they are.")
    return task


def _named(choices: list[str], text: str, task: Task) -> list[str]:
    table, targets = Table("", choices, []), [target.name for target in task.targets]
    found = {name: table.find(name) for name in table.listed(text)}
    if not found or None in found.values():
        unknown = some(name for name in found if not found[name]) or "''"
        others = some((name for name in choices if name not in targets), 100)
        raise InputError(f"There is no column {unknown}. Choose from {others}.")
    if named := [name for name in targets if name in found.values()]:
        raise InputError(f"{named[0]!r} is the target. Choose an input.")
    return list(dict.fromkeys(filter(None, found.values())))


# The files as they were prepared.


def _originals(folder: RunFolder) -> Path:
    return folder.sealed / "original"


def _revision(folder: RunFolder) -> dict[str, list[str]] | None:
    """What the files show now. None if a kill left them half changed."""
    path = _originals(folder) / ".revision"
    stored = path.read_text() if path.exists() else '{"dropped": [], "split_by": null}'
    revision: dict[str, list[str]] | None = json.loads(stored)
    return revision


def _original_of(folder: RunFolder, path: Path) -> Path:
    return _originals(folder) / quote(os.fsencode(path.relative_to(folder.root)), safe="")


def as_prepared(folder: RunFolder, path: Path) -> Path:
    """Where a file of the task lies as it was before any drop or new split."""
    return saved if (saved := _original_of(folder, path)).exists() else path


def _save_original(folder: RunFolder, path: Path) -> None:
    """A linked folder is saved as its link, which stands for all that is in it."""
    places = [each for each in (path, *path.parents) if folder.root in each.parents]
    if path.exists() and not any(os.path.lexists(_original_of(folder, each)) for each in places):
        _copy_whole(path, _original_of(folder, path))


def _restore(folder: RunFolder) -> None:
    saved = sorted(_originals(folder).glob("[!.]*"), reverse=True)  # a.xlsx.csv, then a.xlsx
    for each in saved:
        path = folder.root / unquote(each.name, errors="surrogateescape")
        if each.is_dir():
            remove(path)
        elif path.is_relative_to(folder.data):
            remove(_as_csv(path))
        _copy_whole(each, path)
    for each in saved:
        each.unlink()


def _copy_whole(source: Path, path: Path) -> None:
    remove(draft := path.with_name(f".{path.name}.draft"))
    shutil.copy2(source, draft, follow_symlinks=False)
    draft.replace(path)


# Dropping columns.


def _drop(folder: RunFolder, task: Task, names: list[str]) -> Task:
    for path in _own_tables(folder):
        if path.name != SAMPLE and path.exists() and read_clean(path, 0).find_all(names):
            _save_original(folder, path)
            table = read_clean(path)
            table.drop(names)
            write_csv(path, table.names, table.packed)
            path.chmod(0o444)
    hidden = list(task.hidden)
    encoding = Settings.of_run(folder).encoding
    for path, head in list(_side_files(folder)):
        is_in_table = head is not None and head.find_all(names)
        if is_in_table or holds_columns(path, head, names, encoding):
            _open_linked_folders(folder, path)
            hidden += [str(path.resolve())] if path.is_symlink() else []
            _save_original(folder, path)
            if head is not None and is_in_table:
                _drop_from_side_table(path, head, names)
            else:  # A database, say, which cannot be written without them.
                path.unlink()
    if folder.schema.exists():
        _save_original(folder, folder.schema)
        schema = Schema.load(folder.schema)
        schema.only(name for name in schema.columns if name not in names).save(folder.schema)
    text = brief.with_section(brief.without_columns(task.brief, names), _dropped_section(names))
    return replace(task, brief=text, hidden=hidden)


def _dropped_section(names: list[str]) -> str:
    return (
        f"## Dropped columns\n\nDuring this run {some(names, 100)} was dropped from every table. "
        "Code that reads it will fail. A database or an archive that had it is gone from data/."
    )


def _own_tables(folder: RunFolder) -> list[Path]:
    homes = (folder.data, folder.rows, folder.full_data)
    tables = [home / name for home in homes for name in (TRAIN, TEST, SAMPLE)]
    return [*tables, folder.data / UNLABELLED_ROWS]


def _side_files(folder: RunFolder) -> Iterator[tuple[Path, Table | None]]:
    """Each side file, and its first rows if it is a table."""
    own, encoding = set(_own_tables(folder)), Settings.of_run(folder).encoding
    for at, folders, names in os.walk(folder.data, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]  # Drafts.
        for path in (Path(at, name) for name in sorted(names) if not name.startswith(".")):
            if path not in own:
                yield path, peek_table(path, 100, encoding)


def _open_linked_folders(folder: RunFolder, path: Path) -> None:
    """Turn each linked folder above a file into a folder of links: the user's must not change."""
    for above in reversed(path.parents):
        if folder.data in above.parents and above.is_symlink():
            remove(draft := above.with_name(f".{above.name}.draft"))
            draft.mkdir()
            for entry in above.resolve().iterdir():
                (draft / entry.name).symlink_to(entry)
            _save_original(folder, above)
            above.unlink()
            draft.rename(above)


def _drop_from_side_table(path: Path, head: Table, names: list[str]) -> None:
    """Text and Parquet keep their form, since code that was scored reads them. The rest is CSV."""
    kept = [name for name in head.names if name not in head.find_all(names)]
    remove(draft := path.with_name(f".{path.name}.draft"))
    ending = path.suffix.lower()
    if kept and ending in (".parquet", ".pq"):
        from pyarrow import parquet

        stored = parquet.read_table(path)
        parquet.write_table(stored.select([n for n in stored.column_names if n in kept]), draft)
    elif not (kept and ending in (".csv", ".tsv") and _copy_columns(path, draft, head, kept)):
        if kept:
            table = read_table(path)
            write_csv(draft, kept, table.select(kept))
        path.unlink()
        path = path if ending == ".csv" else _as_csv(path)
    if kept:
        draft.chmod(0o444)
        draft.replace(path)


def _copy_columns(path: Path, copy: Path, head: Table, kept: list[str]) -> bool:
    """Copy these columns of a text file byte for byte, if each line has one cell a column."""
    places, separator = [head.names.index(name) for name in kept], head.separator or ""
    if len(separator) != 1:
        return False
    with (
        path.open(encoding="latin-1", newline="") as old,
        copy.open("w", encoding="latin-1", newline="") as new,
    ):
        writer = csv.writer(new, delimiter=separator, lineterminator="\n")
        for row in filter(None, csv.reader(old, delimiter=separator)):
            if len(row) != len(head.names) or "\0" in row[0]:
                return False
            writer.writerow(row[place] for place in places)
    return True


def _as_csv(path: Path) -> Path:
    return path.with_name(f"{path.name}.csv")


# Splitting again.


def _seal_again(folder: RunFolder, task: Task, split_by: SplitBy) -> Task:
    labelled = _split_again(folder, split_by)
    for path in (*_own_tables(folder), *(folder.sealed / f"{part}.npz" for part in PARTS)):
        _save_original(folder, path)
    write_tables(labelled, folder, task.scoring)
    text = brief.with_section(task.brief, brief_sections.split_section(labelled))
    text = brief.with_section(text, brief_sections.columns_section(labelled))
    return replace(task, brief=text, split=labelled.split)


def _split_again(folder: RunFolder, split_by: SplitBy) -> Labelled:
    """The rows in new parts. What the first split kept apart stays apart, so no score gains."""
    (names, why), task = split_by, Task.load(folder)
    labelled, first = _stored_rows(folder, task), task.split or Split.of()
    dates = [name for name in names if read_column(name, labelled.train.column(name)).is_date]
    group = [name for name in names if name not in dates]
    if len(dates) > 1:
        raise InputError(f"The rows can be in order of one date, and {some(dates)} are all dates.")
    if group and group_codes(labelled.train, group).max() + 1 == len(labelled.train):
        raise InputError(f"No two rows share {some(group)}, so that would be a random split.")
    if set(names) <= set(first.columns):
        raise InputError(f"The rows are split by {some(names)} already.")
    split = Split.of(dates[0] if dates else first.time, group, why)
    if first.date_parts and not dates:
        split = split.in_order_of(first.date_parts)
    try:
        return labelled.divided(replace(split, also=first.group or first.also))
    except InputError as error:
        kept = f" as well as by {some(first.columns)}" if first.columns else ""
        raise InputError(f"The rows cannot be split by {some(names)}{kept}. {error}") from None


def _stored_rows(folder: RunFolder, task: Task) -> Labelled:
    """All labelled rows, with the columns that agents no longer have or never had."""
    settings, full = Settings.of_run(folder), folder.full_data
    train, test = read_clean(as_prepared(folder, full / TRAIN)), read_clean(full / TEST)
    if (folder.sealed / UNSHOWN).exists():
        train.add_columns(read_clean(folder.sealed / UNSHOWN))
    shown, key = set(read_clean(full / TRAIN, 0).names), test.names[0]
    weight = train.require(settings.weight, "--weight") if settings.weight else None
    dropped = [name for name in train.names if name not in shown]
    roles = Roles([target.name for target in task.targets], key, None, None, weight, dropped)
    labels = [Labels(each, truth_in(train, each).astype(float)) for each in task.targets]
    count = len(train)
    return Labelled(
        train=train,
        test=test if task.has_test_rows else None,
        sample=None,
        roles=roles,
        metric=metric_of(task),
        labels=labels,
        parts=np.full(count, TRAINING),
        groups=np.arange(count),
        weights=to_numbers(train.column(weight)) if weight else None,
        seed=settings.seed,
        stored_ids=Ids(key, train.column(key) + test.column(key), "own"),
    )
