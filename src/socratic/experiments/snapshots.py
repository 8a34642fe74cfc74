"""Content-addressed snapshots of a folder. A file's content is stored once, under its hash.

They are kept in the run's `snapshots/`, where no agent can read or write. A snapshot is a list of
what is at each path, so a file that has not changed costs nothing more.
"""

import hashlib
import json
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from socratic.run.diffs import LARGEST_FILE, diff_files, read_both_ends
from socratic.run.errors import RunError
from socratic.run.folder import RunFolder, remove, write_whole
from socratic.tools.sandbox.workspace import is_plain_file, is_readable_folder

# For each relative path: a folder, a link with its target, or a file with its stored name.
# Files are listed from the oldest to the newest, as `make` decides by that order what to build.
Item = tuple[Literal["folder", "link", "file"], str]
Snapshot = dict[str, Item]

# The names of a codebase as the user gave it, and as the Scientist's present edits found it.
ORIGINAL, STARTING_POINT = "original", "starting-point"
BEFORE_COMMAND = "before-command"  # The workspace as the latest experiment's command found it.
GIT_FILES = "git-files"  # The `.git` of its copy.

_SECONDS_BETWEEN_FILES = 0.001  # Left to the clock, files written in a row get the same time.


class Snapshots:
    def __init__(self, folder: RunFolder) -> None:
        self._root, self._contents = folder.snapshots, folder.snapshots / "contents"
        self._draft = folder.snapshots / f"draft{folder.worker_for or ''}"

    def take(self, name: str, root: Path, paths: Iterable[Path] | None = None) -> Snapshot:
        """Store these paths under `root`, or all that it holds. No link is followed."""
        found: list[tuple[int, str, Item]] = []
        added: list[Path] = []
        try:
            for path in _everything(root) if paths is None else paths:
                if item := item_at(path, lambda file: self._store(file, added)):
                    found.append((path.lstat().st_mtime_ns, str(path.relative_to(root)), item))
            snapshot = {place: item for _, place, item in sorted(found)}
            self.save(name, snapshot)
        except OSError:  # On a full disk, give the space back.
            for content in (*added, self._draft):
                content.unlink(missing_ok=True)
            raise
        return snapshot

    def save(self, name: str, snapshot: Snapshot) -> None:
        write_whole(self._root / f"{name}.json", json.dumps(snapshot))

    def has(self, name: str) -> bool:
        return (self._root / f"{name}.json").exists()

    def discard(self, name: str) -> None:
        (self._root / f"{name}.json").unlink(missing_ok=True)

    def delete_unused_files(self) -> None:
        """Those that no snapshot lists any more. No worker may be storing one meanwhile."""
        snapshots = (self.load(path.stem) for path in self._root.glob("*.json"))
        used = {value for snapshot in snapshots for _, value in snapshot.values()}
        for content in self._contents.glob("*"):
            if content.name not in used:
                content.unlink()

    def load(self, name: str) -> Snapshot:
        """Empty if none has that name."""
        stored = json.loads((self._root / f"{name}.json").read_bytes()) if self.has(name) else {}
        return {place: tuple(item) for place, item in stored.items()}

    def copy_to(self, other: "Snapshots", names: Iterable[str]) -> None:
        """Give another run those of these snapshots that exist."""
        for name in filter(self.has, names):
            other.save(name, snapshot := self.load(name))
            other._contents.mkdir(exist_ok=True)
            for kind, value in snapshot.values():
                if kind == "file" and not (other._contents / value).exists():
                    shutil.copy(self.content(value), other._contents / value)

    def restore(self, snapshot: Snapshot, destination: Path, *, read_only: bool = False) -> None:
        """Make a folder equal to a snapshot. One that nothing will write to shares its files."""
        remove(destination)
        destination.mkdir(parents=True)
        now = time.time()
        for position, (place, item) in enumerate(snapshot.items()):
            (path := destination / place).parent.mkdir(parents=True, exist_ok=True)
            self.put(item, path, read_only=read_only)
            if item[0] == "file" and not read_only:
                written = now - (len(snapshot) - position) * _SECONDS_BETWEEN_FILES
                os.utime(path, (written, written))

    def put(self, item: Item, path: Path, *, read_only: bool = False) -> None:
        kind, value = item
        if kind == "folder":
            path.mkdir(exist_ok=True)
        elif kind == "link":
            path.symlink_to(value)
        elif read_only:
            _share(self._contents / value, path)
        else:
            shutil.copyfile(self.content(value), path)
            path.chmod(_read_only_mode(value) | stat.S_IWUSR)

    def content(self, name: str) -> Path:
        """A stored file, as it was measured."""
        if self._was_edited(name):
            raise RunError(
                "A read-only file in a record was changed, so the code that was measured is lost. "
                f"Undo that in the file that this lists: find {self._root.parent} -samefile "
                f"{self._contents / name}"
            )
        return self._contents / name

    def read_text(self, snapshot: Snapshot, place: str) -> str:
        """A stored file's text, without the middle of a large one. A binary file gives its hash."""
        kind, value = snapshot.get(place, ("folder", ""))
        text = read_both_ends(self._contents / value, LARGEST_FILE) if kind == "file" else ""
        return value if "\0" in text else text

    def diffs(
        self, old: Snapshot, new: Snapshot, places: list[str], context: int = 3
    ) -> dict[str, str]:
        """A unified diff for each of these places."""
        before = {place: self.read_text(old, place) for place in places if place in old}
        after = {place: self.read_text(new, place) for place in places if place in new}
        return diff_files(before, after, context)

    def _store(self, path: Path, added: list[Path]) -> str:
        name = name_of(path)
        if not (content := self._contents / name).exists() or self._was_edited(name):
            self._contents.mkdir(parents=True, exist_ok=True)
            self._draft.unlink(missing_ok=True)
            shutil.copyfile(path, self._draft).chmod(_read_only_mode(name))
            added.append(self._draft.replace(content))
        return name

    def _was_edited(self, name: str) -> bool:
        """Whether someone has written to a stored file through a record that shares it."""
        content = self._contents / name
        return content.stat().st_nlink > 1 and name.rstrip("x") != name_of(content).rstrip("x")


def name_of(path: os.PathLike[str]) -> str:
    """The name under which a file is stored: its hash, with an x if it is executable."""
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        status = os.fstat(file.fileno())
        # `hashlib.file_digest` takes longer to make its buffer than to hash a source file.
        while chunk := file.read(min(status.st_size + 1, 1 << 20)):
            digest.update(chunk)
    return digest.hexdigest() + ("x" if status.st_mode & stat.S_IXUSR else "")


def is_executable(name: str) -> bool:
    """Of a stored file. Its own mode does not say, as agents can change that through a record."""
    return name.endswith("x")


def item_at(path: Path, name_file: Callable[[Path], str]) -> Item | None:
    """None for what no snapshot holds, such as a pipe."""
    if path.is_symlink():
        return "link", str(path.readlink())
    if path.is_dir():
        return "folder", ""
    return ("file", name_file(path)) if is_plain_file(path) else None


def differences(old: Snapshot, new: Snapshot) -> list[str]:
    return sorted(place for place in old | new if old.get(place) != new.get(place))


def _read_only_mode(name: str) -> int:
    """Records share stored files, so an edit to one would change them all."""
    return 0o555 if is_executable(name) else 0o444


def _everything(root: Path) -> list[Path]:
    readable = (each for each in os.walk(root) if is_readable_folder(Path(each[0])))
    return [Path(at, name) for at, folders, files in readable for name in (*folders, *files)]


def _share(content: Path, path: Path) -> None:
    try:
        path.hardlink_to(content)
    except OSError:  # Some file systems have no hard links.
        shutil.copy(content, path)
