"""Replacing `best/` in one move, and keeping the files that the user has put in it.

A list in `best/` names the files that we wrote. Every other file is the user's.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from socratic.experiments.delivery.standalone import checksum_of
from socratic.run.folder import RunFolder, remove, write_whole

LIST = ".delivered.json"

_WRITTEN_BY_RERUN = ("model/", "delivered/", "data/train.csv", "submission.csv")


def swap_in(folder: RunFolder) -> None:
    """Make the draft the run's `best/`."""
    list_as_ours(folder.best_draft, folder.best_draft.rglob("*"))
    _set_aside(folder)
    folder.best_draft.rename(folder.best)
    _return_users_files(folder)


def take_back(folder: RunFolder) -> None:
    """Leave only the user's own files in `best/`."""
    _set_aside(folder)
    _return_users_files(folder)


def list_as_ours(best: Path, paths: Iterable[Path]) -> None:
    listed = {str(path.relative_to(best)): _mark(path, best) for path in paths}
    write_whole(best / LIST, json.dumps(listed))


def _set_aside(folder: RunFolder) -> None:
    _return_users_files(folder)  # A kill may have left some there.
    if folder.best.exists():
        folder.best.rename(folder.best_replaced)


def _return_users_files(folder: RunFolder) -> None:
    if not (old := folder.best_replaced).exists():
        return
    ours = json.loads((old / LIST).read_bytes()) if (old / LIST).exists() else {}
    _move_others(old, old, folder.best, {"submission.csv": None, LIST: None} | ours)
    for entry in old.iterdir():  # The list goes last, or after a kill the rest would be the user's.
        if entry.name != LIST:
            remove(entry)
    remove(old)


def _move_others(old: Path, inside: Path, best: Path, ours: dict[str, int | None]) -> None:
    for path in sorted(inside.iterdir()):
        place = str(path.relative_to(old))
        if place not in ours or ours[place] not in (None, _mark(path, old)):
            _move(path, best, Path(place), is_edited=place in ours)
        elif path.is_dir() and not path.is_symlink():
            _move_others(old, path, best, ours)


def _move(path: Path, best: Path, place: Path, *, is_edited: bool) -> None:
    """An edited file of ours, or a file whose name we now use, becomes NAME.yours."""
    parents = [best / parent for parent in place.parents]
    if any(parent.is_symlink() or parent.is_file() for parent in parents):
        place = Path("-".join(place.parts))
    target = best / (f"{place}.yours" if is_edited else place)
    if path.is_dir() and not path.is_symlink() and target.is_dir() and not target.is_symlink():
        for entry in sorted(path.iterdir()):
            _move(entry, best, place / entry.name, is_edited=False)
        return
    while os.path.lexists(target):
        target = target.with_name(f"{target.name}.yours")
    target.parent.mkdir(parents=True, exist_ok=True)
    path.rename(target)


def _mark(path: Path, best: Path) -> int | None:
    """Changes when the user edits a file. None for one in which edits are not looked for."""
    place = path.relative_to(best).as_posix()
    if path.is_symlink() or not path.is_file() or place.startswith(_WRITTEN_BY_RERUN):
        return None
    return checksum_of(path)
