"""The trees of a codebase: the original, and the original with an experiment's edits alone."""

import fnmatch
import json
import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path, PurePath
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from socratic.experiments.codebase.git import Blob
from socratic.experiments.codebase.listing import is_dotenv
from socratic.experiments.snapshots import (
    GIT_FILES,
    ORIGINAL,
    STARTING_POINT,
    Snapshot,
    Snapshots,
    differences,
    is_executable,
    name_of,
)
from socratic.experiments.stored_code import code_snapshot
from socratic.run.folder import RunFolder
from socratic.tools.sandbox.workspace import (
    MODULE_SUFFIXES,
    clear_place,
    hides_module,
    is_readable_folder,
)

_LOADED_UNASKED = ("sitecustomize", "usercustomize", "conftest")
_LARGEST_NEW_FILE = 10_000_000
_LONG_AGO = 1e9  # In 2001.
_SECONDS_BETWEEN_FILES = 1e-5
# The names of tests and benchmarks.
_TEST_FOLDERS = {
    *("test", "tests", "Test", "Tests", "__tests__", "testdata", "spec", "specs"),
    *("bench", "benches", "benchmark", "benchmarks"),
}
_TEST_FILES = (
    *("conftest.py", "test.*", "tests.*", "test_*", "test-*", "*_test.*", "*_tests.*", "*-test.*"),
    *("*.test.*", "*_unittest.*", "*.spec.*", "*_spec.rb", "*Test.*", "*Tests.*"),
    *("bench.*", "bench_*", "*_bench.*", "*.bench.*"),
    *("benchmark.*", "benchmarks.*", "benchmark_*", "*_benchmark.*"),
)
_TEST_FILE = re.compile("|".join(map(fnmatch.translate, _TEST_FILES)))


class Codebase(NamedTuple):
    """What is known of the user's folder, beside the snapshot of it."""

    edit: list[str]
    ignored: list[str]  # What git ignored there.
    ignore_rules: dict[str, list[str]]  # The lines of each `.gitignore`, by its folder.
    prefix: str  # The folder's path within its repository, with a closing slash.
    head: str | None  # The commit that was checked out.
    uncommitted: list[str]
    sites: list[str]  # Where the packages are that the user's commands may import.
    named_by_commands: Sequence[str] = ()
    withheld: Sequence[str] = ()
    linked_data: Sequence[str] = ()


def globs(patterns: list[str]) -> GitIgnoreSpec:
    """`--edit` as paths from the folder's top. A folder stands for all that it holds."""
    paths = (os.path.normpath(pattern) for pattern in patterns)
    return GitIgnoreSpec.from_lines("*" if path == "." else f"/{path}" for path in paths)


class Editable:
    """Which paths `--edit` covers. A wildcard or a folder never covers what does the measuring."""

    def __init__(self, edit: list[str], named_by_commands: Iterable[str]) -> None:
        self._outright, self._globs = set(map(os.path.normpath, edit)), globs(edit)
        self._named_by_commands = set(named_by_commands)

    def covers(self, place: str) -> bool:
        return place in self._outright or (
            self._globs.match_file(place) and not self.measures(place)
        )

    def is_spared(self, place: str) -> bool:
        """Whether a wildcard matches it, and leaves it alone."""
        return self._globs.match_file(place) and not self.covers(place)

    def measures(self, place: str) -> bool:
        """Whether it is a test, a benchmark or a file that the user's commands name."""
        *folders, name = place.split("/")
        by_name = not _TEST_FOLDERS.isdisjoint(folders) or bool(_TEST_FILE.match(name))
        return by_name or place in self._named_by_commands


class Trees:
    def __init__(self, folder: RunFolder) -> None:
        self._workspace, self.snapshots = folder.workspace, Snapshots(folder)
        self.codebase = codebase = Codebase(**json.loads(folder.codebase.read_bytes()))
        self._copied_at = min(folder.codebase.stat().st_mtime, time.time())
        self.original = self.snapshots.load(ORIGINAL)
        self.rules = Editable(codebase.edit, codebase.named_by_commands)
        self._ignored = set(codebase.ignored)
        self._ignore_rules = {
            parent: GitIgnoreSpec.from_lines(lines)
            for parent, lines in codebase.ignore_rules.items()
        }

    @cached_property
    def git_files(self) -> Snapshot:
        """The copy's `.git`. Empty if the user's folder has no commit."""
        return self.snapshots.load(GIT_FILES)

    def tree(self, number: int) -> Snapshot:
        """An experiment's tree, or for 0 the original."""
        return self.snapshots.load(code_snapshot(number))

    def blob(self, tree: Snapshot, place: str) -> Blob:
        stored = tree[place][1]
        return Blob("100755" if is_executable(stored) else "100644", self.snapshots.content(stored))

    def is_spared(self, place: str) -> bool:
        """Whether only being a test, a benchmark or named by a command keeps a file from edits."""
        is_file = self.original[place][0] == "file"
        return is_file and self.rules.is_spared(place) and not self.was_ignored(place)

    def was_ignored(self, place: str) -> bool:
        while place and place not in self._ignored:
            place = place.rpartition("/")[0]
        return bool(place)

    def editable(self) -> list[str]:
        """The files of the original that may change."""
        return sorted(place for place in self.original if not self._why_not(place))

    def take(self, name: str) -> tuple[Snapshot, dict[str, str]]:
        """Store the original with the workspace's edits. Also return why each other is left out."""
        now, left_out = self._look(), {}
        tree, edits = dict(self.original), []
        for place in differences(self.original, now):
            if (now.get(place) or self.original[place])[0] == "folder":
                continue
            if why := self._why_not(place) or self._why_not_stored(place, now):
                left_out[place] = why
                continue
            tree.pop(place, None)  # An edited file comes back last, as the newest.
            if place in now:
                edits.append(self._workspace / place)
        tree |= self.snapshots.take(name, self._workspace, edits)
        self.snapshots.save(name, tree)
        return tree, left_out

    def lay_out(self, tree: Snapshot) -> None:
        """Make the workspace anew."""
        self.snapshots.restore(tree | self.git_files, self._workspace)
        for place, (kind, _) in tree.items():
            if kind == "file" and self.was_ignored(place):
                os.utime(self._workspace / place, (_LONG_AGO, _LONG_AGO))

    def modification_times(self, tree: Snapshot) -> Callable[[str], float]:
        """Files keep their order of age, so that `make` rebuilds what it would for the user.

        Edits are the newest. An old build that git ignores is the oldest, copied or linked.
        """
        newer = {place: count for count, place in enumerate(reversed(self.original), 1)}

        def modified_at(place: str) -> float:
            if place not in newer or tree.get(place) != self.original[place]:
                return time.time() - 0.01  # The file system's clock can lag behind this one.
            if self.was_ignored(place):
                return _LONG_AGO
            return self._copied_at - newer[place] * _SECONDS_BETWEEN_FILES

        return modified_at

    def reset_workspace(self, tree: Snapshot, only_from: Snapshot | None) -> list[str]:
        """Put back each file of a tree, and remove new ones that would count as edits.

        With `only_from`, a file stays unless it is as in that tree. Returns those put back.
        """
        self.snapshots.save(STARTING_POINT, tree)
        now = self._look()

        def is_to_undo(place: str) -> bool:
            if only_from is not None and now.get(place) != only_from.get(place):
                return False
            if place not in tree:
                return now[place][0] == "file" and not self._why_not(place)
            return not (tree[place][0] == "file" and self.was_ignored(place))  # A build.

        places = list(filter(is_to_undo, differences(now, tree)))
        for place in places:
            path = clear_place(self._workspace, place)
            if place in tree:
                self.snapshots.put(tree[place], path)
        return places

    def _look(self) -> Snapshot:
        """The workspace as it is. Only a file that could count is read."""
        now: Snapshot = {}
        pending = [self._workspace]
        while pending:
            folder = pending.pop()
            for entry in list(os.scandir(folder)) if is_readable_folder(folder) else ():
                place = entry.path.removeprefix(f"{self._workspace}/")
                if entry.is_symlink():
                    now[place] = "link", os.readlink(entry)  # noqa: PTH115
                elif entry.is_file() and os.access(entry, os.R_OK):
                    counts = place in self.original or not self._why_not(place)
                    now[place] = "file", name_of(entry) if counts else ""
                elif entry.is_dir() and entry.name.lower() not in (".git", "__pycache__"):
                    now[place] = "folder", ""
                    # Unlike `Path.exists`, this does not raise in a folder that an agent locked.
                    is_cache = os.access(f"{entry.path}/CACHEDIR.TAG", os.F_OK)
                    if place in self.original or not is_cache:
                        pending.append(Path(entry))
        return now

    def _why_not(self, place: str) -> str | None:
        """Why a change at this path does not count."""
        if not self.rules.covers(place):
            spared = self.rules.is_spared(place)
            return "a test, a benchmark or a command's own file" if spared else "not editable"
        if self.was_ignored(place):
            return "ignored by git"
        if old := self.original.get(place):
            return None if old[0] == "file" else "not editable"
        path = PurePath(place)
        is_hidden = (
            path.parts[0] == "private" or is_dotenv(place) or place in self.codebase.withheld
        )
        if is_hidden or path.name.lower() == ".git":
            return "not editable"
        if self._matches_ignore_rule(path):
            return "ignored by git"
        above = (self.original.get(str(parent), ("folder", "")) for parent in path.parents)
        if any(kind != "folder" for kind, _ in above):  # Writing it would follow a link.
            return "not editable"
        return "it would plant a module" if self._plants_module(path) else None

    def _why_not_stored(self, place: str, now: Snapshot) -> str | None:
        if place not in now:
            return None
        if now[place][0] == "link":
            return "a link"
        size = (self._workspace / place).stat().st_size
        return "over 10 MB" if size > _LARGEST_NEW_FILE and place not in self.original else None

    def _matches_ignore_rule(self, path: PurePath) -> bool:
        """Whether a new file is one that git would not add, such as a build's output."""
        return any(
            path.is_relative_to(parent) and rules.match_file(path.relative_to(parent))
            for parent, rules in self._ignore_rules.items()
        )

    def _plants_module(self, path: PurePath) -> bool:
        """Whether Python or pytest would load this new file unasked, or in place of another."""
        if path.suffix not in MODULE_SUFFIXES:
            return False
        module = path.parent if path.name.startswith("__init__.") else path
        if module.name.partition(".")[0] in _LOADED_UNASKED:
            return True
        in_package = str(module.parent / "__init__.py") in self.original
        return not in_package and hides_module(module.name, self.codebase.sites)
