"""Which of the user's files a codebase's copy holds, which it links to, and which stay hidden."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from socratic.experiments.codebase.git import empty_repository, git_paths
from socratic.run.errors import InputError
from socratic.tasks.side_files import is_unsafe_link
from socratic.tools.sandbox.access import real
from socratic.tools.sandbox.workspace import is_plain_file

_LARGE = 1_000_000  # Bytes. Larger data is linked.
_MANY_IGNORED, _MANY = 200, 1_000  # Files in a folder that is then linked whole.
_MOST_FILES, _MOST_BYTES = 50_000, 1_000_000_000


@dataclass
class Listing:
    """Each key and entry is a relative path, except in `readable` and `hidden`."""

    source: Path
    run: Path
    editable: Callable[[str], bool]
    ignored: set[str]  # By git. An ignored folder is named, and not all that it holds.
    copied: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    outside: list[str] = field(default_factory=list)  # The user's links that lead out.
    readable: list[Path] = field(default_factory=list)
    hidden: list[Path] = field(default_factory=list)
    _bytes: int = 0

    def visit(self, parent: Path, in_ignored: bool = False, link_files: bool = False) -> None:
        for path in sorted(parent.iterdir()):
            place = self._place(path)
            ignored = in_ignored or place in self.ignored
            if is_hidden(place):
                self.hidden.append(real(path))
            elif path == self.run or self._is_clutter(path):
                continue
            elif path.is_symlink():
                self._keep_link(path)
            elif path.is_dir():
                self._visit_folder(path, ignored, link_files)
            elif is_plain_file(path):
                size, editable = path.stat().st_size, self.editable(place) and not ignored
                if not editable and (link_files or size > _LARGE):
                    self._link(path)
                else:
                    self._copy(place, size)

    def _visit_folder(self, path: Path, ignored: bool, link_files: bool) -> None:
        if ignored:
            files = list(islice(_files_under(path), _MANY_IGNORED + 1))
            whole = len(files) > _MANY_IGNORED
            link_files |= sum(file.lstat().st_size for file in files) > _LARGE
        else:
            whole = len(list(path.iterdir())) > _MANY and not any(
                self.editable(self._place(file)) for file in _files_under(path)
            )
        if (whole or (path / "pyvenv.cfg").exists()) and not self.run.is_relative_to(path):
            self._link(path)
        else:
            self._copy(self._place(path), 0)
            self.visit(path, ignored, link_files)

    def _keep_link(self, path: Path) -> None:
        place, target = self._place(path), real(path)
        if target.is_relative_to(self.source):  # It must lead into the copy.
            self.links[place] = os.path.relpath(target, path.parent)
        elif target.exists() and not is_unsafe_link(target, {self.run}, {self.source}):
            self.outside.append(place)
            self._link(path)

    def _link(self, path: Path) -> None:
        self.links[self._place(path)] = str(target := real(path))
        self.readable.append(target)
        if target.is_dir():
            self.hidden += target.glob(".env*")

    def _copy(self, place: str, size: int) -> None:
        self.copied.append(place)
        self._bytes += size
        if len(self.copied) > _MOST_FILES or self._bytes > _MOST_BYTES:
            raise InputError(
                f"{self.source} has over {_MOST_FILES:,} files or 1 GB to copy, reached at "
                f"{place}. Name its data folders in .gitignore, and they are linked instead."
            )

    def _place(self, path: Path) -> str:
        return str(path.relative_to(self.source))

    def _is_clutter(self, path: Path) -> bool:
        """Caches, which a build must be free to write anew, runs, and what cannot be read."""
        if path.name in (".git", "__pycache__") or not os.access(path, os.R_OK):
            return True
        if not path.is_dir():
            return False
        is_run = (path / "run.json").exists() and (path / "sealed").exists()
        return is_run or ((path / "CACHEDIR.TAG").exists() and not (path / "pyvenv.cfg").exists())


def is_hidden(place: str) -> bool:
    parts = place.split("/")
    return parts[0] == "private" or any(f"{part}.".startswith(".env.") for part in parts)


def ignored_by_git(source: Path, *, in_repository: bool) -> set[str]:
    """Outside a repository, `.gitignore` files count all the same."""
    command = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    with empty_repository() as empty:
        where = () if in_repository else (f"--git-dir={empty}", f"--work-tree={source}")
        return {place.removesuffix("/") for place in git_paths(source, *where, *command)}


def _files_under(folder: Path) -> Iterator[Path]:
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
