"""The trees of a codebase: the original, and the original with an experiment's edits alone."""

import json
import os
from pathlib import Path, PurePath
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from socratic.experiments.codebase.listing import is_hidden
from socratic.experiments.snapshots import (
    ORIGINAL,
    STARTING_POINT,
    Snapshot,
    Snapshots,
    differences,
    item_at,
    name_of,
)
from socratic.run.folder import RunFolder
from socratic.tools.sandbox.workspace import (
    MODULE_SUFFIXES,
    clear_place,
    hides_module,
    is_readable_folder,
)

_LOADED_UNASKED = ("sitecustomize", "usercustomize", "conftest")
_LARGEST_NEW_FILE = 10_000_000


class Codebase(NamedTuple):
    """What is known of the user's folder, beside the snapshot of it."""

    edit: list[str]
    ignored: list[str]  # What git ignored there.
    ignore_rules: dict[str, list[str]]  # The lines of each `.gitignore`, by its folder.
    prefix: str  # The folder's path within its repository, with a closing slash.
    head: str | None  # The commit that was checked out.
    uncommitted: list[str]
    sites: list[str]  # Where the packages are that the user's commands may import.


def globs(patterns: list[str]) -> GitIgnoreSpec:
    """`--edit` as paths from the folder's top. A folder stands for all that it holds."""
    paths = (os.path.normpath(pattern) for pattern in patterns)
    return GitIgnoreSpec.from_lines("*" if path == "." else f"/{path}" for path in paths)


class Trees:
    def __init__(self, folder: RunFolder) -> None:
        self._workspace, self.snapshots = folder.workspace, Snapshots(folder)
        self.codebase = codebase = Codebase(**json.loads(folder.codebase.read_bytes()))
        self.original = self.snapshots.load(ORIGINAL)
        self._globs, self._ignored = globs(codebase.edit), set(codebase.ignored)
        self._ignore_rules = {
            parent: GitIgnoreSpec.from_lines(lines)
            for parent, lines in codebase.ignore_rules.items()
        }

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

    def lay_out(self, tree: Snapshot, destination: Path) -> None:
        self.snapshots.restore(tree, destination)
        for place, (kind, _) in tree.items():  # A build that git ignores is always made anew.
            if kind == "file" and self._was_ignored(place):
                os.utime(destination / place, (1e9, 1e9))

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
            return not (tree[place][0] == "file" and self._was_ignored(place))  # A build.

        places = list(filter(is_to_undo, differences(now, tree)))
        for place in places:
            path = clear_place(self._workspace, place)
            if place in tree:
                self.snapshots.put(tree[place], path)
        return places

    def _look(self) -> Snapshot:
        """The workspace as it is. Only a file that could count is read."""

        def name_if_it_counts(file: Path) -> str:
            place = str(file.relative_to(self._workspace))
            return name_of(file) if place in self.original or not self._why_not(place) else ""

        now: Snapshot = {}
        for parent, folders, files in os.walk(self._workspace):
            if not is_readable_folder(Path(parent)):
                continue
            folders[:] = [name for name in folders if name.lower() not in (".git", "__pycache__")]
            for name in (*folders, *files):
                path = Path(parent, name)
                place = str(path.relative_to(self._workspace))
                if item := item_at(path, name_if_it_counts):
                    now[place] = item
                # Unlike `Path.exists`, this does not raise in a folder that an agent has locked.
                is_cache = name in folders and os.access(path / "CACHEDIR.TAG", os.F_OK)
                if is_cache and place not in self.original:
                    folders.remove(name)
        return now

    def _why_not(self, place: str) -> str | None:
        """Why a change at this path does not count."""
        path, old = PurePath(place), self.original.get(place)
        if not self._globs.match_file(place) or is_hidden(place) or path.name.lower() == ".git":
            return "not editable"
        if self._was_ignored(place) or (not old and self._matches_ignore_rule(path)):
            return "ignored by git"
        if old:
            return None if old[0] == "file" else "not editable"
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

    def _was_ignored(self, place: str) -> bool:
        return any(str(each) in self._ignored for each in (place, *PurePath(place).parents))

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
