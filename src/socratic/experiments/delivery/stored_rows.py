"""The rows that a sealed run holds, laid out for code that is run again."""

import os
import shutil
from pathlib import Path
from typing import Any, Literal

from socratic.run.folder import RunFolder
from socratic.tasks.reading.table import Table, pack, write_csv
from socratic.tasks.scoring.metrics import metric_of
from socratic.tasks.scoring.sealed_rows import PARTS, SealedRows
from socratic.tasks.scoring.submission import read_clean
from socratic.tasks.sealing.file_columns import FileIndex
from socratic.tasks.task import SAMPLE, TEST, TRAIN, Task

TrainedOn = Literal["training", "all"]

TABLES = (TRAIN, TEST, SAMPLE)


def side_entries(folder: RunFolder) -> list[Path]:
    """All that is under `data/` beside the three tables."""
    return sorted(entry for entry in folder.data.iterdir() if entry.name not in TABLES)


def write_training(folder: RunFolder, trained_on: TrainedOn, path: Path) -> None:
    """Write the Scientist's training table, or one with the sealed rows too."""
    stored = (folder.full_data if trained_on == "all" else folder.data) / TRAIN
    if stored.exists():
        shutil.copyfile(stored, path)
        return
    # Format 1 stored all labelled rows only for a task with test rows.
    train, test = read_clean(folder.data / TRAIN), read_clean(folder.data / TEST)
    for part in PARTS:
        sealed = SealedRows.load(folder, part)
        rows = test.take(sealed.places)
        cells = {name: rows.column(name) for name in rows.names}
        for target, truth in zip(sealed.task.targets, sealed.truths, strict=True):
            cells[target.name] = [
                target.classes[each] if target.classes else repr(each).removesuffix(".0")
                for each in truth.tolist()
            ]
        train.packed += map(pack, zip(*(cells[name] for name in train.names), strict=True))
    write_csv(path, train.names, train.packed)


def write_test(folder: RunFolder, rows: Table, data: Path) -> None:
    """Write these rows to predict, and their sample."""
    sample = read_clean(folder.data / SAMPLE)
    guess = sample.row(0)[1:]
    write_csv(data / TEST, rows.names, rows.packed)
    write_csv(data / SAMPLE, sample.names, (pack([key, *guess]) for key in _ids(rows)))


def refit_rows(folder: RunFolder, task: Task) -> tuple[Table, list[int]]:
    """What a refit predicts, and where those rows are in `data/test.csv`.

    These are the user's test rows, or else the sealed ones, which it has also trained on.
    """
    measured = read_clean(folder.data / TEST)
    if not task.has_test_rows:
        places = list(reversed(range(len(measured))))
        return with_new_ids(folder, measured.take(places)), places
    rows = read_clean(folder.full_data / TEST)
    place_of = {key: place for place, key in enumerate(_ids(measured))}
    return rows, [place_of[key] for key in _ids(rows)]


def with_new_ids(folder: RunFolder, rows: Table) -> Table:
    """Give the rows ids that no code has seen, unless their own may mean something."""
    numbered, first = _numbering(folder)
    if numbered:
        rows.replace(rows.names[0], map(str, range(first, first + len(rows))))
    return rows


def input_form(folder: RunFolder, task: Task) -> dict[str, Any]:
    """What the code takes and gives. Plain JSON, since the script in `best/` reads it too."""
    test, sample = read_clean(folder.data / TEST), read_clean(folder.data / SAMPLE)
    files, (numbered, first_free_id) = _file_columns(folder, test), _numbering(folder)
    own_ids = task.own_ids
    if own_ids is None:  # Format 1 recorded it only in the brief.
        own_ids = "are random and mean nothing" not in task.brief
    return {
        "id": test.names[0],  # The code's id column.
        "key": task.key or test.names[0],  # The user's.
        "own_ids": own_ids,  # Whether the code got the user's ids.
        "needs_ids": own_ids and not files and _has_side_data(folder),
        "numbered": numbered,
        "first_free_id": first_free_id,
        "features": test.names[1:],
        "files": files,
        "sample": dict(zip(sample.names[1:], sample.row(0)[1:], strict=True)),
        "targets": [vars(target) for target in task.targets],
        **{key: getattr(metric_of(task), key) for key in ("takes", "logarithmic", "calibrated")},
    }


def _ids(rows: Table) -> list[str]:
    return rows.column(rows.names[0])


def _numbering(folder: RunFolder) -> tuple[bool, int]:
    """Whether the ids are mere numbers that no other file may use, and the first unused number."""
    test = read_clean(folder.data / TEST)
    ids = _ids(test) + read_clean(folder.data / TRAIN).column(test.names[0])
    numbers = [int(each) for each in ids if each.isdecimal()]
    return len(numbers) == len(ids) and not _has_side_data(folder), max(numbers, default=0) + 1


def _has_side_data(folder: RunFolder) -> bool:
    return any(
        entry.suffix not in (".md", ".txt") and entry.name != "unlabelled.csv"
        for entry in side_entries(folder)
    )


def _file_columns(folder: RunFolder, test: Table) -> dict[str, list[str]]:
    """For each column that names files, one of its cells and that file's path under `data/`."""
    names = [
        Path(at, name).relative_to(folder.data).as_posix()
        for at, _, inner in os.walk(folder.data, followlinks=True)
        for name in inner
    ]
    index, first = FileIndex(names), test.take(range(min(len(test), 50)))
    examples = {}
    for name in test.names:
        if index.names_files(cells := first.column(name)):
            found = ([cell, file] for cell in cells if (file := index.find(cell, for_testing=True)))
            examples[name] = next(found)
    return examples
