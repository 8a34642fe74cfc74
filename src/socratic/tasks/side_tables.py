"""The side tables that a delivered model reads: how rows join them, and newer versions of them.

A model that joins a weather table gives an answer for a day that the table lacks too, only a far
worse one. So rows that mostly fail to join are refused.
"""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypedDict

from socratic.run.errors import InputError
from socratic.run.folder import RunFolder
from socratic.tasks.reading import dates
from socratic.tasks.reading.encoding import is_utf8
from socratic.tasks.reading.numbers import is_missing, is_number
from socratic.tasks.reading.reading import holds_table, read_cells, read_table
from socratic.tasks.reading.table import Table, fold, id_key, pack, read_clean, some, write_csv
from socratic.tasks.schema import Schema, learn_schema
from socratic.tasks.sealing.roles import is_id_like
from socratic.tasks.spelling import Speller
from socratic.tasks.task import TRAIN

_ROWS_TRIED = 2000
_CELLS_TRIED = 200


class Join(TypedDict):
    """How training rows found their rows in a side table. It is stored in `best/`."""

    on: dict[str, str]  # The side table's column for each of the rows'.
    share: float  # Of the training rows that found one.


def find_joins(
    folder: RunFolder, schema: Schema, names: list[str], side_files: list[str]
) -> dict[str, Join]:
    """For each of a run's side files that most labelled rows join on some of these columns: how."""
    paths = [path for name in side_files if holds_table(path := folder.data / name)]
    if not paths:
        return {}
    train, joins = read_clean(folder.full_data / TRAIN), {}
    rows = train.take(range(0, len(train), len(train) // _ROWS_TRIED + 1))
    for path in paths:
        with suppress(InputError):  # The code may read what we cannot.
            if join := _find_join(rows, schema, names, read_table(path)):
                joins[path.name] = join
    return joins


def check_join(rows: Table, schema: Schema, path: Path, join: Join) -> str | None:
    """Refuse rows that mostly fail to join. If fewer fail, but more than in training, say so."""
    found = _joined(rows, schema, read_table(path), join["on"])
    failed, usual = found.count(False), 1 - join["share"]
    if failed <= min(2 * usual, usual + 0.2) * len(found):
        return None
    said = (
        f"{failed:,} of {len(found):,} rows of {rows.file} have no row in {path.name} with their "
        f"{some(join['on'])}, though {join['share']:.0%} of the training rows had one."
    )
    if 2 * failed <= len(found) or usual**failed > 0.01:  # A few may all fail by chance.
        return f"{said} Their answers may be much worse than the model's score."
    raise InputError(
        f"{said} The model reads that table. Give a folder with the rows as test.csv, and a "
        f"version of {path.name} that covers them."
    )


def find_newer(folder: Path, name: str) -> Path | None:
    """The folder's version of a side file. If the run rewrote it, its name got a `.csv`."""
    places = (folder / name, folder / name.removesuffix(".csv"))
    return next((path for path in places if path.exists()), None)


def copy_newer(
    newer: Path, old: Path, copy: Path, encoding: str | None, ids: Mapping[str, Mapping[str, str]]
) -> None:
    """Copy a newer side file. A table is spelt as the `old` one, if that is plain CSV.

    `ids` has, for an id column, the code's id for each of the user's by its `id_key`.
    """
    copy.parent.mkdir(parents=True, exist_ok=True)
    if newer.is_dir():
        copy.symlink_to(newer.resolve())
    elif (known := _plain_csv(old)) is None:
        shutil.copyfile(newer, copy)
    else:
        table = read_cells(newer, encoding=encoding, expected=known.names)
        table.names = [known.find(name) or name for name in table.names]
        if missing := [name for name in known.names if name not in table.names]:
            raise InputError(f"{newer} lacks {some(missing, 20)}, which the run's {old.name} has.")
        speller = Speller(table, learn_schema(known, known.names), known.names)
        spelt = Table(table.file, known.names, list(speller.rows()))
        for name, new in ids.items():
            if column := spelt.find(name):
                spelt.replace(column, [new.get(id_key(c), c) for c in spelt.column(column)])
        write_csv(copy, spelt.names, spelt.packed)


def add_older_rows(copy: Path, old: Path, join: Join) -> None:
    """Give a newer table the old one's rows that it does not replace, for the old labelled rows."""
    if (known := _plain_csv(old)) and (newer := _plain_csv(copy)):
        keys = list(join["on"].values())
        taken = set(newer.id_keys(keys))
        rows = zip(known.packed, known.id_keys(keys), strict=True)
        kept = [row for row, key in rows if key not in taken]
        write_csv(copy, known.names, [*kept, *newer.packed])


def _plain_csv(path: Path) -> Table | None:
    """The table in a UTF-8 file that has commas between its cells, and the header first."""
    if path.suffix == ".csv" and path.is_file() and is_utf8(path):
        with suppress(InputError), path.open(encoding="utf-8-sig", errors="replace") as file:
            table, header = read_cells(path), file.readline().rstrip("\n").replace('"', "")
            return table if header == ",".join(table.names) else None
    return None


def _find_join(rows: Table, schema: Schema, names: list[str], side: Table) -> Join | None:
    join: Join = {"on": {}, "share": 0.5}
    pairs = _likely_pairs(rows, schema, names, side)
    # The column with the most values is the likeliest key. Another is added if it costs few rows.
    for name, other in sorted(pairs, key=lambda pair: -len(set(rows.cells(pair[0])))):
        if name not in join["on"] and other not in join["on"].values():
            on = join["on"] | {name: other}
            found = _joined(rows, schema, side, on)
            if found and (share := sum(found) / len(found)) >= max(0.5, 0.9 * join["share"]):
                join = {"on": on, "share": share}
    return join if join["on"] else None


def _likely_pairs(
    rows: Table, schema: Schema, names: list[str], side: Table
) -> Iterator[tuple[str, str]]:
    """Columns with the same name, then those that could hold the same words, dates or ids."""
    others = {fold(name): name for name in side.names}
    yield from ((name, others[fold(name)]) for name in names if fold(name) in others)
    first = side.take(range(min(len(side), _CELLS_TRIED)))
    for other in side.names:
        cells = [cell for cell in set(first.cells(other)) if not is_missing(cell)]
        kind = "number" if all(map(is_number, cells)) else "word"
        kind = "date" if dates.date_style(cells) else kind
        for name in names if len(cells) > 2 else []:
            ours = schema.columns[name].kind if name in schema.columns else "number"
            if ours == kind == "number":  # Small numbers are in any table, so the names must tell.
                if is_id_like(other) and is_id_like(name) and fold(other) in fold(name):
                    yield name, other
            elif kind == (ours if ours in ("number", "date") else "word"):
                yield name, other


def _joined(rows: Table, schema: Schema, side: Table, on: dict[str, str]) -> list[bool]:
    """For each row that has these columns filled, whether the side table has a row with them."""
    ours, theirs = [], []
    for name, other in on.items():
        style = schema.columns[name].dates if name in schema.columns else None
        sample = side.take(range(0, len(side), len(side) // _CELLS_TRIED + 1)).column(other)
        their_style = style and dates.date_style([cell for cell in sample if not is_missing(cell)])
        ours.append(map(_key_of(their_style and style), rows.cells(name)))
        theirs.append(map(_key_of(their_style), side.cells(other)))
    keys = [pack(key) for key in zip(*ours, strict=True) if all(key)]
    present = set(keys).intersection(map(pack, zip(*theirs, strict=True)))
    return [key in present for key in keys]


def _key_of(style: dates.DateStyle | None) -> Callable[[str], str]:
    """What is compared of a cell. Of a date it is the day, since one table may have hours too."""

    @cache
    def key(cell: str) -> str:
        if is_missing(cell):
            return ""
        if style:
            with suppress(ValueError):
                return str(dates.read_date(cell, next(iter(style.formats))).date())
        return id_key(fold(cell))

    return key
