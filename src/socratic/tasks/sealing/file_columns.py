"""Columns that name a file for each row, and new names where the user's give labels away."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from socratic.tasks.layout import is_for_testing
from socratic.tasks.reading.table import some
from socratic.tasks.sealing.ids import Ids, follows_target
from socratic.tasks.sealing.labelled import Labelled
from socratic.tasks.side_files import SideFiles

_ONE_SPELLING = {".jpeg": ".jpg", ".tiff": ".tif", ".htm": ".html"}

Cell = tuple[bool, str]  # Whether it is in the test table, and its text.


@dataclass(frozen=True)
class RowFiles:
    """The columns that name a file for each row, and what became of their cells."""

    columns: list[str]
    paths: set[str]  # Every file that they name, by its old path.
    new_cells: dict[Cell, str] = field(default_factory=dict)  # Empty if the files keep their names.
    folder: str = ""  # What the new cells are relative to, under data/.


def ending(name: str) -> str:
    """A file's ending in one spelling, since .JPG against .jpeg could tell classes apart."""
    suffix = PurePosixPath(name).suffix.lower()
    return _ONE_SPELLING.get(suffix, suffix)


def cells_in(task: Labelled, names: list[str]) -> Iterator[Cell]:
    """The cells of these columns in the labelled table, then in the test table."""
    for table in filter(None, (task.train, task.test)):
        for name in names:
            yield from ((table is task.test, text) for text in table.column_if_any(name))


def files_of_rows(files: SideFiles, task: Labelled) -> tuple[list[str], dict[Cell, str | None]]:
    """The columns that name a file for each row, and the file that each of their cells means."""
    index = FileIndex(list(files.sizes))
    candidates = [name for name in task.shown if name not in task.roles.targets]
    first = task.train.take(range(min(len(task.train), 50 if files.sizes else 0)))
    names = [name for name in candidates if index.names_files(first.column(name))]
    return names, {
        (is_test, text): index.find(text, for_testing=is_test)
        for is_test, text in cells_in(task, names)
        if text.strip()
    }


def follow_files(files: SideFiles, task: Labelled, *, always_rename: bool) -> RowFiles:
    """Find each row's file, and if its name cannot stay, change it in `files` and in `task`."""
    ids, (names, found) = task.ids, files_of_rows(files, task)
    present = {cell: file for cell, file in found.items() if file}
    if lost := [text for (_, text), file in found.items() if not file]:
        files.warnings.append(f"There is no file for {some(lost)} in {some(names)}.")

    def gives_away(name: str) -> bool:
        cells = task.train.column(name)
        paths = [present.get((False, text), text) for text in cells]
        return (name == ids.name and ids.origin == "replaced") or any(
            follows_target(each, task.labels) for each in (cells, paths)
        )

    if not (always_rename or any(map(gives_away, names))):
        return RowFiles(names, set(present.values()))

    # Files of one folder stay in it, and bare names stay bare. Else folders may name classes.
    homes = {file[: file.rfind("/") + 1] for file in present.values()}
    stays = len(homes) == 1
    home = homes.pop() if stays else "files/"
    folder = home if stays and not any("/" in _slashed(text) for _, text in present) else ""
    numbers = 10 ** len(str(len(found))) + task.secret_random("files").permutation(len(found))
    paths = {
        cell: f"{home}{number}{ending(file or cell[1].strip())}"
        for (cell, file), number in zip(found.items(), numbers, strict=True)
    }
    files.renamed |= {paths[cell]: file for cell, file in present.items()}
    files.notes.append(f"The Scientist gets the files in {some(names)} under random names.")

    new_cells = {cell: path.removeprefix(folder) for cell, path in paths.items()}
    if ids.name in names:
        new_ids = [new_cells[cell] for cell in cells_in(task, [ids.name]) if cell in new_cells]
        if len(new_ids) == len(ids.cells):
            task.ids = Ids(ids.name, new_ids, "replaced")
    for table in filter(None, (task.train, task.test)):
        for name in filter(None, (table.find(name) for name in names if name != ids.name)):
            texts = table.column(name)
            table.replace(name, [new_cells.get((table is task.test, text), text) for text in texts])
    return RowFiles(names, set(present.values()), new_cells, folder)


class FileIndex:
    """Finds the file that a cell means, from whichever folder the cell's path starts."""

    def __init__(self, names: list[str]) -> None:
        self._by_tail: dict[str, list[str]] = defaultdict(list)
        for name in names:
            parts = name.split("/")
            for start in range(len(parts)):
                tail = "/".join(parts[start:])
                self._by_tail[tail].append(name)
                if "/" in tail and "." in parts[-1]:  # cats/17 for cats/17.png.
                    self._by_tail[tail.rpartition(".")[0]].append(name)

    def names_files(self, cells: list[str]) -> bool:
        paths = [cell for cell in set(cells) if "." in cell or "/" in _slashed(cell)]
        return 2 * sum(bool(self.find(cell, for_testing=False)) for cell in paths) > len(set(cells))

    def find(self, cell: str, *, for_testing: bool) -> str | None:
        parts = _slashed(cell).split("/")
        for start in range(len(parts)):
            if names := self._by_tail.get("/".join(parts[start:])):
                if start and len(names) > 1:  # A missing cats/1.png is not dogs/1.png.
                    return None
                return min(names, key=lambda name: (is_for_testing(name) != for_testing, len(name)))
        return None


def _slashed(cell: str) -> str:
    return cell.strip().replace("\\", "/").removeprefix("./")
