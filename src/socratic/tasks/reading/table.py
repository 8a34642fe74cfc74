"""A table of cells as the user wrote them, and the one form in which we write tables."""

import csv
import difflib
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from socratic.run.errors import InputError

MOST_ROWS = 20_000_000
_CELLS_AT_ONCE = 20_000
_FEWEST_ROWS_AT_ONCE = 100


@dataclass
class Table:
    """Named columns of text.

    A row is packed: its cells in UTF-8, with a zero byte between them. An object for each cell
    would take ten times the memory, and making them most of the time.
    """

    file: str
    names: list[str]
    packed: list[bytes]
    separator: str | None = None  # Of a text file.
    decimal: str | None = None  # The decimal mark that the file was seen to use.
    assumed_western: bool = False  # It is not Unicode, and the user named no encoding.
    # For each empty row that was left out between others, how many rows stand above it.
    empty_rows: list[int] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)  # The user's files that it stands in for.
    notes: list[str] = field(default_factory=list)  # For the user, on how it was made.
    warnings: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.packed)

    def row(self, index: int) -> list[str]:
        return unpack(self.packed[index])

    def rows(self) -> Iterator[list[str]]:
        return map(unpack, self.packed)

    def cells(self, name: str) -> Iterator[str]:
        split, cuts, index = self._way_to(name)
        return (split(row, b"\0", cuts)[index].decode() for row in self.packed)

    def column(self, name: str) -> list[str]:
        return list(self.cells(name))

    @property
    def block_size(self) -> int:
        """How many rows are worked on at once, where each cell needs an object."""
        return max(_FEWEST_ROWS_AT_ONCE, _CELLS_AT_ONCE // len(self.names))

    def blocks(self, *, spread: bool = False) -> Iterator[list[bytes]]:
        """The packed rows, some at a time: neighbours, or with `spread` every so many."""
        size = self.block_size
        count = -(-len(self) // size)
        for block in range(count):
            start = block * size
            yield self.packed[block::count] if spread else self.packed[start : start + size]

    def column_blocks(
        self, names: list[str], *, spread: bool = False
    ) -> Iterator[list[list[bytes]]]:
        """The cells of these columns in each block. It is far faster than `column` for each."""
        places = {name: place for place, name in enumerate(self.names)}
        for rows in self.blocks(spread=spread):
            cells = b"\0".join(rows).split(b"\0")
            yield [cells[places[name] :: len(self.names)] for name in names]

    def column_if_any(self, name: str) -> list[str]:
        """The cells of the column that `find` finds, or no cells."""
        found = self.find(name)
        return self.column(found) if found else []

    def row_keys(self, names: list[str], separator: str = ",") -> list[str]:
        """Each row's cells in these columns, stripped and joined."""
        columns = [map(str.strip, self.column(name)) for name in names]
        return list(map(separator.join, zip(*columns, strict=True)))

    def id_keys(self, names: list[str]) -> list[str]:
        """Each row's `id_key` in the columns that `find` finds, joined."""
        columns = [map(id_key, self.column_if_any(name)) for name in names]
        return list(map("\0".join, zip(*columns, strict=True)))

    def edited(self, rows: Iterable[bytes], name: str, cells: Iterable[str]) -> Iterator[bytes]:
        """These packed rows of this table, with `cells` in place of one column's."""
        split, cuts, index = self._way_to(name)
        for row, cell in zip(rows, cells, strict=True):
            parts = split(row, b"\0", cuts)
            parts[index] = cell.encode()
            yield b"\0".join(parts)

    def replace(self, name: str, cells: Iterable[str]) -> None:
        for index, row in enumerate(self.edited(self.packed, name, cells)):
            self.packed[index] = row

    def select(self, names: list[str]) -> Iterator[bytes]:
        """The packed rows with only these columns."""
        place_of = {name: place for place, name in enumerate(self.names)}
        places = [place_of[name] for name in names]
        if names == self.names:
            return iter(self.packed)
        if places and places == list(range(places[0], places[-1] + 1)):
            before, after = places[0], len(self.names) - 1 - places[-1]
            return (row.split(b"\0", before)[-1].rsplit(b"\0", after)[0] for row in self.packed)
        cells = (row.split(b"\0") for row in self.packed)
        return (b"\0".join([each[place] for place in places]) for each in cells)

    def add_columns(self, other: "Table") -> None:
        """Put the columns of a table with as many rows after these."""
        self.names = self.names + other.names
        self.packed = list(map(b"\0".join, zip(self.packed, other.packed, strict=True)))

    def drop(self, names: list[str]) -> None:
        """Remove every column that has one of these names, in any spelling."""
        dropped = self.find_all(names)
        kept = [name for name in self.names if name not in dropped]
        for index, row in enumerate(self.select(kept)):
            self.packed[index] = row
        self.names = kept

    def take(self, indices: Iterable[int]) -> "Table":
        packed = [self.packed[index] for index in indices]
        return Table(self.file, self.names, packed, self.separator, self.decimal)

    def find(self, name: str) -> str | None:
        """This table's spelling of a column's name."""
        if name in self.names:
            return name
        return next((each for each in self.names if fold(each) == fold(name)), None)

    def find_all(self, names: list[str]) -> list[str]:
        """Every column that has one of these names, in any spelling."""
        folded = set(map(fold, names))
        return [each for each in self.names if fold(each) in folded]

    def listed(self, text: str | None) -> list[str]:
        """The names in a flag's value. Commas separate them, unless the whole is a column's."""
        text = text or ""
        return [text] if self.find(text) else [name for name in text.split(",") if name.strip()]

    def require(self, name: str, flag: str) -> str:
        if found := self.find(name):
            return found
        folded = {fold(each): each for each in self.names}
        near = difflib.get_close_matches(fold(name), folded, n=1)
        hint = f"Did you mean {folded[near[0]]!r}?" if near else f"It has {some(self.names, 20)}."
        said = f"{self.file} has no column {name!r} for {flag}."
        raise InputError(" ".join([said, hint, *self.warnings]))

    def _way_to(self, name: str) -> tuple[Callable[..., list[bytes]], int, int]:
        """How to split a row from its nearer end to reach a cell, how often, and its index then."""
        place = self.names.index(name)
        behind = len(self.names) - place
        if behind <= place:
            return bytes.rsplit, behind, -behind
        return bytes.split, place + 1, place


def are_too_many(rows: int) -> bool:
    return rows > MOST_ROWS


def require_few_rows(file: str, rows: int) -> None:
    if are_too_many(rows):
        raise InputError(f"{file} has over {MOST_ROWS:,} rows. Give a sample of them.")


def pack(cells: Sequence[str]) -> bytes:
    return "\0".join(cells).encode(errors="replace")


def unpack(row: bytes) -> list[str]:
    return row.decode().split("\0")


def tidy(text: str) -> str:
    """A name or a label without stray spaces, and with one form of each character."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u200b", "").replace("\ufeff", "")
    return " ".join(text.split())


def fold(text: str) -> str:
    """A name or a label for comparing: tidy, and in lower case."""
    return tidy(text).casefold()


def id_key(cell: str) -> str:
    """An id for comparing. pandas reads 007 as 7, and writes 7.0 once a column has been floats."""
    whole = cell.strip().removesuffix(".0")
    return whole.lstrip("0") or "0" if whole.isdigit() else cell.strip()


def some(items: Iterable[str], limit: int = 5) -> str:
    """The first few items, quoted for a message."""
    every = list(items)
    shown = ", ".join(repr(item[:60]) for item in every[:limit])
    return shown + (f" and {len(every) - limit:,} more" if len(every) > limit else "")


def write_csv(path: Path, names: Sequence[str], packed: Iterable[bytes]) -> None:
    """Write clean UTF-8 CSV, whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, rows = path.with_name(f".{path.name}.draft"), iter(packed)
    with draft.open("wb") as file:
        file.write(_line(pack(names)))
        while block := list(islice(rows, _FEWEST_ROWS_AT_ONCE)):
            if all(block) and not _needs_quotes(b"".join(block)):
                file.write(b"\n".join(block).replace(b"\0", b",") + b"\n")
            else:
                file.writelines(map(_line, block))
    draft.replace(path)


def read_clean(path: Path, most: int | None = None) -> Table:
    """A table that we wrote ourselves, or its first rows."""
    csv.field_size_limit(2**31 - 1)
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.reader(file)
        names = next(rows)
        return Table(path.name, names, list(map(str.encode, map("\0".join, islice(rows, most)))))


def _line(row: bytes) -> bytes:
    if _needs_quotes(row):
        cells = row.split(b"\0")
        row = b"\0".join(b'"%b"' % c.replace(b'"', b'""') if _needs_quotes(c) else c for c in cells)
    return (row.replace(b"\0", b",") or b'""') + b"\n"


def _needs_quotes(text: bytes) -> bool:
    return len(text.translate(None, b',"\r\n')) < len(text)
