"""A folder that is put back to a snapshot before each command, and keeps nothing but its build.

Putting back only what changed is much faster than copying a codebase again. Whatever else a command
wrote is removed, so that an edit cannot win by storing its answers for the next measurement.

A build is told from other output by what the untouched code does: it is what a command writes when
it first runs, and leaves alone when it runs again.
"""

import json
import os
import re
import stat
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from socratic.experiments.snapshots import Snapshot, Snapshots
from socratic.run.folder import remove, write_whole
from socratic.tools.sandbox.workspace import clear_place

# A hash, a date or a counter in a file's name.
_VARYING = re.compile(r"(?<![^\W_])(?:[a-f]{2}|[^\W_]*\d[^\W_]*)(?![^\W_])")
_WORK, _HOME = "work/", "scratch/home/"
# Models and results. A script that finds one may skip the work that is to be measured.
_NEVER_BUILT = (
    *(".pt", ".pth", ".ckpt", ".safetensors", ".h5", ".keras", ".pkl", ".pickle", ".joblib"),
    *(".npy", ".npz", ".csv", ".parquet", ".db", ".sqlite", ".log"),
)

Written = dict[str, list[int]]  # Each file that a command wrote, with its size, mode and times.


@dataclass
class ReusedFolder:
    """Holds `work/`, where the command runs, and `scratch/`, with its home and temp folder."""

    root: Path
    snapshots: Snapshots
    snapshot: Snapshot
    modified_at: Callable[[str], float]  # The time to give a file, as `make` goes by their order.
    command: str
    # The shapes of the names of the build's files, or None to keep all that the command wrote.
    build: frozenset[str] | None = frozenset()
    _laid: Written = field(default_factory=dict)  # The snapshot's files, as we wrote them.

    def is_built(self) -> bool:
        """Whether the last command here was this one, on this snapshot, and it succeeded."""
        return self._built.exists() and self._built.read_text("utf-8") == self._digest

    def mark_built(self) -> None:
        self._built.write_text(self._digest, "utf-8")

    def forget_build(self) -> None:
        self._built.unlink(missing_ok=True)

    def written(self) -> Written:
        """What the commands since the last full reset have written, if it could be a build."""
        found = ((place, _signature(entry)) for place, entry in self._entries())
        return {
            place: now
            for place, now in found
            if now != self._laid.get(place) and _may_be_built(place, now[0])
        }

    def build_between(self, first: Written, second: Written) -> list[str]:
        """The shapes of what the first run wrote and the second mostly left alone."""
        made = Counter(map(self._shape, first))
        again = Counter(self._shape(place) for place in second if second[place] != first.get(place))
        return sorted(shape for shape in made if again[shape] < made[shape] / 2)

    def reset(self) -> None:
        """Put the snapshot back. A build stays only if `is_built`, until the next `mark_built`."""
        keeps_build = self.is_built()
        self.forget_build()
        record = self.root / "laid_out.json"
        known = json.loads(record.read_bytes()) if record.exists() else {}
        missing = {_WORK + place: item for place, item in self.snapshot.items()}
        laid, new_folders = {}, []
        for place, entry in self._entries():
            wanted, signature = missing.get(place), _signature(entry)
            if stat.S_ISDIR(signature[0]):
                if wanted and wanted[0] == "folder":
                    del missing[place]
                else:
                    new_folders.append(Path(entry))
            elif wanted and known.get(place) == [*wanted, *signature]:
                laid[place] = known[place]
                del missing[place]
            elif keeps_build and _may_be_built(place, signature[0]) and self._is_kept(place):
                missing.pop(place, None)
            else:
                Path(entry).unlink()
        for folder in reversed(new_folders):
            if not any(folder.iterdir()):
                folder.rmdir()
        if missing:
            write_whole(record, json.dumps(laid := laid | self._put(missing)))
        self._laid = {place: each[2:] for place, each in laid.items()}

    def _put(self, items: Snapshot) -> dict[str, list[Any]]:
        laid, ready = {}, set()
        for place, item in sorted(items.items()):
            parent, path = place.rpartition("/")[0], self.root / place
            if parent not in ready or os.path.lexists(path):
                clear_place(self.root, place)  # A link that was kept must not be followed.
                ready.add(parent)
            self.snapshots.put(item, path)
            if item[0] == "file":
                os.utime(path, (time.time(), self.modified_at(place.removeprefix(_WORK))))
            laid[place] = [*item, *_signature(path)]
        return laid

    def _entries(self) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """All that a command can write here, each folder before what it holds."""
        pending = ["work", "scratch"]
        while pending:
            folder = self.root / (parent := pending.pop())
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(0o755)  # The command may have locked it.
            for entry in list(os.scandir(folder)):
                yield (place := f"{parent}/{entry.name}"), entry
                if entry.is_dir(follow_symlinks=False):
                    pending.append(place)

    def _is_kept(self, place: str) -> bool:
        return self.build is None or (bool(self.build) and self._shape(place) in self.build)

    def _shape(self, place: str) -> str:
        """A path without what an edit changes: `build/3f2a/sort.o` is `build/#/*.o`."""
        folder, _, name = place.rpartition("/")
        stem, dot, suffix = name.partition(".")
        name = f"*.{suffix}" if dot and stem in self._stems else name
        return _VARYING.sub("#", f"{folder}/{name}")

    @cached_property
    def _stems(self) -> set[str]:
        return {place.rpartition("/")[2].partition(".")[0] for place in self.snapshot} - {""}

    @cached_property
    def _digest(self) -> str:
        return str(zlib.crc32(json.dumps([self.command, self.snapshot]).encode()))

    @property
    def _built(self) -> Path:
        return self.root / "built"


def discard(folder: Path) -> None:
    """Remove many files at once. Some disks take milliseconds to free each one."""

    def remove_files(found: tuple[str, list[str], list[str]]) -> None:
        parent, _, names = found
        with suppress(PermissionError):  # `remove` unlocks what a command has locked.
            for name in names:
                Path(parent, name).unlink()

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(remove_files, os.walk(folder)))
    remove(folder)


def _signature(path: Path | os.DirEntry[str]) -> list[int]:
    """No command can change a file and keep all of these."""
    found = os.lstat(path)
    return [found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns]


def _may_be_built(place: str, mode: int) -> bool:
    """Not what the harness itself puts there: the links in the home, `private/` and git's files."""
    if place.endswith(_NEVER_BUILT):
        return False
    if place.startswith(_HOME):
        return stat.S_ISREG(mode) and place != f"{_HOME}.cargo/config.toml"
    ours = place == f"{_WORK}private" or place.startswith(f"{_WORK}.git/")
    return place.startswith(_WORK) and not ours and (stat.S_ISREG(mode) or stat.S_ISLNK(mode))
