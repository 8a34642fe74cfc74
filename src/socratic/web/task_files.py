"""The role of each uploaded file, and the task folder in which the files have those roles.

A run tells a file's role by its name. So a file that is given another role gets another name,
such as train.sales.csv for sales.csv. Each sheet of a workbook with several counts as a file.
"""

import hashlib
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from socratic.run.errors import InputError
from socratic.tasks.archive import is_zipped_folder, unpacked
from socratic.tasks.layout import Layout, find_layout, role_by_name, with_tables_below
from socratic.tasks.reading.reading import holds_table, read_sheets
from socratic.tasks.reading.table import some, unpack, write_csv

ROLES = {
    "train": "Labelled table",
    "test": "Rows to predict",
    "sample": "Sample submission",
    "description": "Description",
    "side": "Side file",
    "none": "Left out",
}
_SINGLE_ROLES = ("train", "test", "sample", "description")
_PREFIXES = {"train": "train.", "test": "test.", "sample": "sample_submission.", "side": "side."}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MOST_LISTED = 100
_writing = threading.Lock()  # Two checks of one upload can run at once.


class TaskFile(NamedTuple):
    label: str
    path: Path
    place: Path  # In the task folder, unless its role gives it another name.
    role: str  # As it was guessed.


class TaskFiles(NamedTuple):
    upload: Path
    name: str  # For the task folder.
    listed: list[TaskFile]
    unlisted: list[TaskFile]  # Too many to show, as a folder of pictures is. They keep their role.

    def arrange(self, roles: list[str]) -> Layout:
        """The task in which the listed files have these roles."""
        _check_roles(self.listed, roles)
        chosen = [each._replace(role=role) for each, role in zip(self.listed, roles, strict=True)]
        used = [each for each in (*chosen, *self.unlisted) if each.role != "none"]
        digest = hashlib.sha256(" ".join(roles).encode()).hexdigest()[:8]
        folder = self.upload.parent / digest / self.name
        places = [used[0].path.name] if len(used) == 1 else list(map(_place, used))
        with _writing:
            for each, place in zip(used, places, strict=True):
                (folder / place).parent.mkdir(parents=True, exist_ok=True)
                if not (folder / place).exists():
                    _link(each.path, folder / place)
        return find_layout(folder / places[0] if len(used) == 1 else folder)


def task_files(upload: Path) -> TaskFiles:
    """What an upload's folder holds, each file with the role that a run would give it."""
    with _writing:
        return _task_files(upload)


@lru_cache(maxsize=16)
def _task_files(upload: Path) -> TaskFiles:
    sent, root, name = sorted(upload.iterdir()), upload, "uploaded"
    if len(sent) == 1 and is_zipped_folder(sent[0]):
        root, name = upload.with_name("unzipped"), sent[0].stem.lstrip(".") or name
        if not root.exists():
            with unpacked(sent[0], upload.with_name("unzipping")) as found:
                found.rename(root)
    root = root.resolve()
    layout = with_tables_below(find_layout(root))
    # A task.toml can name commands, so it is never a part of the task.
    paths = [p for p in sorted(root.rglob("*")) if p.is_file() and p.name.lower() != "task.toml"]
    roles = _guess_roles(paths, layout)
    files: list[TaskFile] = []
    for path in paths:
        inside = path.is_relative_to(layout.root or root)
        place = path.relative_to(layout.root or root) if inside else path.relative_to(root)
        file = TaskFile(str(path.relative_to(root)), path, place, roles[path])
        files += _sheets(file, upload.with_name("sheets"), has_test="test" in roles.values())
    files.sort(key=lambda each: (list(ROLES).index(each.role), not holds_table(each.path)))
    return TaskFiles(upload, name, files[:_MOST_LISTED], files[_MOST_LISTED:])


def _guess_roles(paths: list[Path], layout: Layout) -> dict[Path, str]:
    def is_given(path: Path) -> bool:
        private = any(map(path.is_relative_to, layout.private))
        return path.is_relative_to(layout.root or path) and not private

    roles = {path: "side" if is_given(path) else "none" for path in paths}
    roles |= {path: role for role in _SINGLE_ROLES if (path := getattr(layout, role))}
    if not layout.train:
        # A lone file is read whatever its name, so that the reader says what is wrong with it.
        tables = paths if len(paths) == 1 else layout.other_tables
        if largest := max(tables, key=lambda path: path.stat().st_size, default=None):
            roles[largest] = "train"
    return roles


def _sheets(file: TaskFile, home: Path, *, has_test: bool) -> Iterator[TaskFile]:
    """Each sheet of a workbook as a CSV file. Any other file stays as it is."""
    sheets: dict[str, list[bytes]] = {}
    if file.path.suffix.lower() in _WORKBOOKS:
        with suppress(Exception):  # Reading it as a table says what is wrong with it.
            sheets = read_sheets(file.path)
    if len(sheets) < 2:
        yield file
        return
    for index, (title, rows) in enumerate(sheets.items()):
        name = f"{file.path.stem}.{title.replace('/', ' ')}.csv"
        write_csv(path := home / file.label / name, unpack(rows[0]), rows[1:])
        role = file.role if index == 0 or file.role == "side" else "none"
        if index and not has_test and role_by_name(Path(title)) == "test":
            role, has_test = "test", True
        yield TaskFile(f"{file.label}, sheet {title}", path, file.place.with_name(name), role)


def _check_roles(files: list[TaskFile], roles: list[str]) -> None:
    if "train" not in roles or not set(roles) <= ROLES.keys():
        raise InputError(f"Give one file the role “{ROLES['train']}”.")
    for role in _SINGLE_ROLES:
        labels = [file.label for file, given in zip(files, roles, strict=True) if given == role]
        if len(labels) > 1:
            raise InputError(f"Only one of {some(labels)} can have the role “{ROLES[role]}”.")


def _place(file: TaskFile) -> str:
    """Where a file must lie in the task folder to have its role."""
    if file.role == "description":
        return "description.md"
    if file.role == "side" and len(file.place.parts) > 1:
        return str(file.place)
    name = file.path.name
    if file.role != "side" and not holds_table(file.path):
        raise InputError(f"{file.label} is no table, so it cannot be “{ROLES[file.role]}”.")
    return name if (role_by_name(file.path) or "side") == file.role else _PREFIXES[file.role] + name


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # Some file systems have no hard links.
        shutil.copyfile(source, target)
