"""Bring a task's other files into the run: small ones copied, large ones linked."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from socratic.run.errors import InputError
from socratic.run.folder import RunFolder, user_path
from socratic.run.settings import Settings
from socratic.tasks.layout import Layout
from socratic.tasks.reading.reading import holds_table, peek_table, read_table
from socratic.tasks.reading.table import Table, some, write_csv
from socratic.tasks.secret_files import holds_secrets

_LARGE = 5 * 2**20  # Bytes above which a file or a folder is linked and not copied.
_MANY = 200  # A folder with more files than this is linked too.
_COPY_BUDGET = 100 * 2**20
_MOST_TABLES = 100  # Beyond this, each file is likely one example and not a copy of the table.
_IGNORED = {".DS_Store", ".gitkeep", ".gitignore"}
_WITHHELD = {"private", "task.toml", "__pycache__", "__macosx"}


@dataclass
class SideFiles:
    """The files that agents get, by their path under `root`, and what changes on the way.

    Sealing withholds, renames and rewrites some. Nothing is written until `place`.
    """

    root: Path
    encoding: str | None
    hidden: list[Path]  # Originals that agents must never read.
    keep: list[str]  # What --keep names: columns, files, folders and wildcards.
    temporary: bool = False  # Unpacked from a zip, so nothing may link to them.
    sizes: dict[str, int] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)  # Their first rows, or all if rewritten.
    rewritten: set[str] = field(default_factory=set)
    renamed: dict[str, str] = field(default_factory=dict)  # The old path for each new one.
    partly_withheld: set[str] = field(default_factory=set)  # Folders that cannot be linked whole.
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    for_agents: list[str] = field(default_factory=list)

    def warn_all(self, fact: str, advice: str) -> None:
        """Both agents hear the fact, so it may show no label. The user gets the advice too."""
        self.for_agents.append(fact)
        self.warnings.append(f"{fact} {advice}")

    def withhold(self, name: str) -> None:
        self.sizes.pop(name, None)
        self.tables.pop(name, None)
        self.partly_withheld.update(map(str, Path(name).parents))

    def is_kept(self, name: str) -> bool:
        return any(self._names(entry, name) for entry in self.keep)

    def _names(self, entry: str, name: str) -> bool:
        """Whether an entry of --keep means this file, from the task's or the current folder."""
        from_here = os.path.relpath(user_path(entry).absolute(), self.root)
        patterns = {os.path.normpath(entry), from_here} - {"."}
        paths = (name, *map(str, Path(name).parents))
        return any(path == each or fnmatchcase(path, each) for path in paths for each in patterns)

    def require_kept(self, table: Table | None) -> None:
        """A slip in --keep would leave the user thinking that the agents have what it names."""
        for entry in self.keep:
            is_column = table is not None and table.find(entry)
            if not (is_column or any(self._names(entry, name) for name in self.sizes)):
                columns = f" The columns are {some(table.names, 20)}." if table else ""
                raise InputError(
                    f"--keep {entry} names no column, and no file that agents could get.{columns}"
                )

    def hide_unless_kept(self, names: list[str]) -> list[str]:
        """Withhold these files from agents' code too. Return those that --keep does not name."""
        names = [name for name in names if not self.is_kept(name)]
        for name in names:
            self.withhold(name)
            self.hidden.append(self.root / name)
            self.rewritten.discard(name)
        gone = set(names)
        self.renamed = {new: old for new, old in self.renamed.items() if old not in gone}
        return names

    def peek_at_tables(self, names: Iterable[str]) -> None:
        """Read the first rows of the tables among these files, the outermost and largest first."""
        # Other formats must be unpacked or parsed whole to see a single row.
        streamed = (".csv", ".tsv", ".parquet")
        quick = [name for name in names if self.sizes[name] < 50e6 or name.endswith(streamed)]
        tables = [name for name in quick if holds_table(self.root / name)]
        tables.sort(key=lambda name: (name.count("/"), -self.sizes[name]))
        for name in tables[:_MOST_TABLES]:
            if (head := self.peek(name, rows=5000)) is not None:
                self.tables[name] = head

    def peek(self, name: str, rows: int = 100) -> Table | None:
        return peek_table(self.root / name, rows, self.encoding)

    def tables_with(self, column: str) -> list[str]:
        """The tables that have a column. A folder with one is read through, however many it has."""
        found = [name for name, table in self.tables.items() if table.find(column)]
        homes = tuple(f"{folder}/" for folder in by_folder(found))
        unread = [name for name in self.sizes if name.startswith(homes) and name not in self.tables]
        return found + [name for name in unread if (head := self.peek(name)) and head.find(column)]

    def rewrite(self, name: str) -> Table:
        """The whole table, for the caller to change. Agents get it as CSV, in place of the file."""
        if name not in self.rewritten:
            table = read_table(self.root / name, encoding=self.encoding)
            if name in self.tables:  # Else a table for each row could give thousands of warnings.
                self.warnings += table.warnings
            self.tables[name] = table
            self.rewritten.add(name)
        return self.tables[name]


def list_side_files(
    layout: Layout, settings: Settings, folder: RunFolder, originals: Iterable[Path] = ()
) -> SideFiles:
    """All that agents may get, which is not `originals`. A task that is one file has nothing."""
    root, run = layout.root, folder.root.resolve()
    hidden = [*layout.private, *(path.resolve() for path in originals)]
    if root is None:
        return SideFiles(layout.source.parent, settings.encoding, hidden, settings.keep)
    files = SideFiles(root, settings.encoding, hidden, settings.keep, layout.source.is_file())
    barred, outside, secrets = {*hidden, run}, [], []

    def visit(folder: Path, prefix: str, above: set[Path]) -> None:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            name, path = prefix + entry.name, folder / entry.name
            if entry.name in _IGNORED:
                continue
            if entry.is_symlink():
                files.withhold(name)
                path = Path(os.path.realpath(path))
                if is_unsafe_link(path, barred, above):
                    continue
                if path.exists() and not path.is_relative_to(root):
                    outside.append(name)
            # A link's own name may be harmless.
            is_secret = path.is_file() and (holds_secrets(name) or holds_secrets(path.name))
            if is_secret and path not in barred:
                files.sizes[name] = path.stat().st_size
                secrets.append(name)
            elif _is_off_limits(entry.name, path) or path in barred:
                files.withhold(name)
            elif path.is_dir():
                visit(path, name + "/", above | {path})
            else:
                files.sizes[name] = path.stat().st_size

    visit(root, "", {root})
    if run.is_relative_to(root):  # It may not exist yet.
        files.withhold(str(run.relative_to(root)))
    if names := files.hide_unless_kept(secrets):
        files.warnings.append(
            f"The Scientist does not get {some(names, 20)}, which may hold keys or passwords. To "
            "give one all the same, name it with --keep."
        )
    if outside := [name for name in outside if name not in names]:
        files.warnings.append(
            f"{some(outside)} links out of the task, and the Scientist can read it."
        )
    return files


def is_unsafe_link(path: Path, barred: set[Path], above: set[Path]) -> bool:
    """Whether a link leads to something hidden, into a folder such as ~/.ssh, or in a circle."""
    shared = Path(os.path.commonpath([path, *above])).parts
    return (
        _is_off_limits(path.name, path)
        or any(part.startswith(".") and part != ".cache" for part in path.parts[len(shared) :])
        or any(path.is_relative_to(each) for each in barred)
        or any(each.is_relative_to(path) for each in above)
    )


def _is_off_limits(name: str, path: Path) -> bool:
    if name.startswith((".", "~$")) or name.lower() in _WITHHELD or not os.access(path, os.R_OK):
        return True
    if path.is_dir():
        is_run = (path / "run.json").exists() or (path / "sealed" / "task.json").exists()
        return is_run or (path / "pyvenv.cfg").exists()
    return not path.is_file()


def require_disk_space(path: Path, size: int, purpose: str) -> None:
    free = shutil.disk_usage(next(each for each in path.resolve().parents if each.exists())).free
    if size > free:
        raise InputError(
            f"{purpose} takes {size / 1e6:,.0f} MB, and the run's disk has {free / 1e6:,.0f} MB "
            "free. Give --out a folder on a larger one."
        )


def place(files: SideFiles, data: Path) -> list[str]:
    """Put the files under `data`, and return the outside paths that it now links to."""
    _place_changed(files, data)
    linked, copied = [], 0
    for name, size in _to_place(files, list(files.sizes), ""):
        origin, copy = (files.root / name).resolve(), _free_path(data / name)
        is_large = origin.is_dir() or size > _LARGE
        if is_large and files.temporary:
            origin.rename(copy)
        elif is_large or (copied + size > _COPY_BUDGET and not files.temporary):
            copy.symlink_to(origin)
            linked.append(str(origin))
        else:
            shutil.copyfile(origin, copy)
            copy.chmod(0o444 | origin.stat().st_mode & 0o111)
            copied += size
    return linked


def _place_changed(files: SideFiles, data: Path) -> None:
    """Write the renamed and the rewritten files, and hide their originals.

    They are copies, made in the order of their new names. A symbolic link would show the old name,
    and a hard link the old time and inode number, which follow the order of the classes.
    """
    moved = set(files.renamed.values())
    in_place = {name: name for name in sorted(files.rewritten - moved)}
    for new, old in sorted((files.renamed | in_place).items()):
        if old not in files.rewritten:
            copy = _free_path(data / new)
            shutil.copyfile(files.root / old, copy)
        elif (table := files.tables[old]).names:
            copy = _free_path(data / (new.removesuffix(".csv") + ".csv"))
            write_csv(copy, table.names, table.packed)
        else:  # All of its columns were dropped.
            continue
        copy.chmod(0o444)
    for name in moved | files.rewritten:
        files.withhold(name)
    files.hidden += [files.root / name for name in [*in_place, *by_folder(sorted(moved))]]


def _free_path(path: Path) -> Path:
    """Where to write a file. Beside our own train.csv, the user's is train_rows.csv."""
    path.parent.mkdir(parents=True, exist_ok=True)
    while path.exists():
        path = path.with_stem(f"{path.stem}_rows")
    return path


def _to_place(files: SideFiles, names: list[str], home: str) -> Iterator[tuple[str, int]]:
    """Each file under `home` with its size, but a large folder with nothing to hide as one."""
    yield from ((name, files.sizes[name]) for name in names if "/" not in name.removeprefix(home))
    for folder, inside in by_folder(names, home).items():
        path, size = home + folder, sum(files.sizes[name] for name in inside)
        if path not in files.partly_withheld and (size > _LARGE or len(inside) > _MANY):
            yield path, size
        else:
            yield from _to_place(files, inside, path + "/")


def by_folder(names: Iterable[str], home: str = "") -> dict[str, list[str]]:
    """For each folder directly in `home`, the paths that lie in it at any depth."""
    folders = defaultdict(list)
    for name in names:
        folder, slash, _ = name.removeprefix(home).partition("/")
        if slash and name.startswith(home):
            folders[folder].append(name)
    return folders
