"""Which of the user's files a codebase's copy holds, which it links to, and which stay hidden."""

import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from socratic.experiments.codebase.git import empty_repository, git_paths
from socratic.run.errors import InputError
from socratic.tasks.secret_files import holds_secrets
from socratic.tasks.side_files import is_unsafe_link
from socratic.tools.sandbox.access import real

_LARGE = 1_000_000  # Bytes. Larger data is linked.
_MANY_IGNORED, _MANY = 200, 1_000  # Files in a folder that is then linked whole.
_MOST_FILES = 50_000
MOST_BYTES = 1_000_000_000
# A folder with one of these is a build. It would name the user's folder, or be read-only.
_MARKS_OF_A_BUILD = ("CACHEDIR.TAG", "CMakeCache.txt")

Entry = os.DirEntry[str]


@dataclass
class Listing:
    """Each key and entry is a relative path, except in `readable` and `hidden`."""

    source: Path
    run: Path
    editable: Callable[[str], bool]
    kept: Callable[[str], bool]  # By --keep.
    tracked: set[str]
    ignored: set[str]  # By git. An ignored folder is named, and not all that it holds.
    always_copied: Collection[str] = ()  # However large, since a command must write there.
    copied: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    # What is linked only for its size, with its files and bytes.
    linked_data: dict[str, tuple[int, int]] = field(default_factory=dict)
    outside: list[str] = field(default_factory=list)  # The user's links that lead out.
    withheld: list[str] = field(default_factory=list)
    readable: list[Path] = field(default_factory=list)
    hidden: list[Path] = field(default_factory=list)
    _bytes: int = 0

    def visit(
        self,
        folder: Path,
        in_ignored: bool = False,
        link_files: bool = False,
        copy_all: bool = False,
    ) -> None:
        for entry in sorted(os.scandir(folder), key=lambda each: each.name):
            place = self._place(entry)
            ignored, must_copy = in_ignored or place in self.ignored, place in self.always_copied
            if place == "private" or entry.name == ".git":
                self.hidden.append(real(entry.path))
            elif self._withhold(entry) or self._is_clutter(entry):
                continue
            elif entry.is_symlink():
                self._keep_link(entry)
            elif entry.is_dir() and (must_copy or copy_all):
                self._copy(place, 0)
                self.visit(Path(entry), ignored, copy_all=True)
            elif entry.is_dir():
                self._visit_folder(entry, ignored, link_files)
            elif entry.is_file():
                size = 0 if must_copy else entry.stat().st_size
                is_data = not (must_copy or copy_all) and (link_files or size > _LARGE)
                if is_data and (ignored or not self.editable(place)):
                    self.linked_data[place] = 1, size
                    self._link(entry)
                else:
                    self._copy(place, size)

    def links_that_fit(self) -> Iterator[str]:
        """The linked data that could be copied as well, smallest first."""
        files, size = len(self.copied), self._bytes
        for place, (more_files, more) in sorted(self.linked_data.items(), key=lambda e: e[1][1]):
            # Half of the limit on files is left for the folders that hold them.
            if files + more_files <= _MOST_FILES / 2 and size + more <= MOST_BYTES:
                files, size = files + more_files, size + more
                yield place

    def _visit_folder(self, folder: Entry, ignored: bool, link_files: bool) -> None:
        path, holds_run = Path(folder), self.run.is_relative_to(folder.path)
        if (path / "pyvenv.cfg").exists() and not holds_run:
            self._link(folder)
            for entry in list(os.scandir(path)):  # Its pip.conf can hold the login to an index.
                self._withhold(entry)
            return
        inside = list(_files_under(folder)) if ignored or len(os.listdir(path)) > _MANY else []  # noqa: PTH208
        if ignored:
            whole = len(inside) > _MANY_IGNORED
            link_files |= whole or _size(inside) > _LARGE
        else:
            whole = bool(inside) and not any(self.editable(self._place(each)) for each in inside)
        if whole and not holds_run:
            self._link_folder(folder, inside)
        else:
            self._copy(self._place(folder), 0)
            self.visit(path, ignored, link_files)

    def _link_folder(self, folder: Entry, inside: list[Entry]) -> None:
        """Link a folder whole, except on the way to links that lead back into the repository.

        In an npm workspace, `node_modules/core` must lead to the copy's `packages/core`.
        """
        self.linked_data[self._place(folder)] = len(inside), _size(inside[:_MOST_FILES])
        self.readable.append(real(folder.path))
        withheld = {entry.path for entry in inside if self._withhold(entry)}
        self.hidden += [Path(entry) for entry in inside if entry.path.endswith("/.git/config")]
        links = (entry for entry in inside if entry.is_symlink())
        inward = [Path(link) for link in links if self._leads_back(real(link.path), folder)]
        opened = {str(parent) for link in inward for parent in link.parents}

        def link_or_open(entry: Entry) -> None:
            if entry.is_symlink():
                self._keep_link(entry)
            elif entry.path in opened:
                self._copy(self._place(entry), 0)
                for each in os.scandir(entry):
                    if each.path not in withheld:
                        link_or_open(each)
            else:
                self.links[self._place(entry)] = str(real(entry.path))

        link_or_open(folder)

    def _leads_back(self, target: Path, folder: Entry) -> bool:
        return target.is_relative_to(self.source) and not target.is_relative_to(folder.path)

    def _keep_link(self, link: Entry) -> None:
        place, target = self._place(link), real(link.path)
        if target.is_relative_to(self.source):  # It must lead into the copy.
            self.links[place] = os.path.relpath(target, Path(link).parent)
        elif target.exists() and not is_unsafe_link(target, {self.run}, {self.source}):
            self.outside.append(place)
            self._link(link)
            for entry in _files_under(link) if target.is_dir() else ():
                self._withhold(entry)

    def _link(self, entry: Entry) -> None:
        self.links[self._place(entry)] = str(target := real(entry.path))
        self.readable.append(target)

    def _copy(self, place: str, size: int) -> None:
        self.copied.append(place)
        self._bytes += size
        if len(self.copied) > _MOST_FILES or self._bytes > MOST_BYTES:
            raise InputError(
                f"{self.source} has over {_MOST_FILES:,} files or 1 GB to copy, reached at "
                f"{place}. Name its data folders in .gitignore, and they are linked instead."
            )

    def _withhold(self, entry: Entry) -> bool:
        """Hide a file of secrets, unless git tracks it. A `.env` is hidden even then."""
        place = self._place(entry)
        if (place in self.tracked and not is_dotenv(place)) or entry.is_dir():
            return False
        names = [place, str(real(entry.path))] if entry.is_symlink() else [place]
        if not any(map(holds_secrets, names)) or self.kept(place):
            return False
        self.withheld.append(place)
        self.hidden.append(real(entry.path))
        return True

    def _place(self, entry: Entry) -> str:
        return entry.path.removeprefix(f"{self.source}/")

    def _is_clutter(self, entry: Entry) -> bool:
        """Caches, which a build must be free to write anew, runs, and what cannot be read."""
        if entry.name == "__pycache__" or not os.access(entry, os.R_OK):
            return True
        if not entry.is_dir():
            return False
        path = Path(entry)
        is_run = path == self.run or ((path / "run.json").exists() and (path / "sealed").exists())
        is_build = any((path / mark).exists() for mark in _MARKS_OF_A_BUILD)
        return is_run or (is_build and not (path / "pyvenv.cfg").exists())


def is_dotenv(place: str) -> bool:
    return f"{place.rpartition('/')[2]}.".startswith(".env.") and holds_secrets(place)


def ignored_by_git(source: Path, *, in_repository: bool) -> set[str]:
    """Outside a repository, `.gitignore` files count all the same."""
    command = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    with empty_repository() as empty:
        where = () if in_repository else (f"--git-dir={empty}", f"--work-tree={source}")
        return {place.removesuffix("/") for place in git_paths(source, *where, *command)}


def _size(files: list[Entry]) -> int:
    return sum(file.stat(follow_symlinks=False).st_size for file in files)


def _files_under(folder: Entry) -> Iterator[Entry]:
    """Links count as files, and are not followed."""
    for entry in list(os.scandir(folder)) if os.access(folder, os.R_OK | os.X_OK) else ():
        if entry.is_dir(follow_symlinks=False):
            yield from _files_under(entry)
        else:
            yield entry
