"""The side tables that a delivered model reads: how rows join them, and newer versions of them.

A model that joins a weather table gives an answer for a day that the table lacks too, only a far
worse one. So rows that mostly fail to join are refused. Code may also compute its key from a date,
as the month. So a table with evenly spaced times must reach the rows' dates.
"""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NotRequired, TypedDict

from socratic.run.errors import InputError
from socratic.run.folder import RunFolder
from socratic.tasks import side_times
from socratic.tasks.reading import dates
from socratic.tasks.reading.encoding import is_utf8
from socratic.tasks.reading.numbers import is_missing, is_number
from socratic.tasks.reading.reading import holds_table, read_cells, read_table
from socratic.tasks.reading.table import (
    Table,
    fold,
    id_key,
    pack,
    read_clean,
    some,
    unpack,
    write_csv,
)
from socratic.tasks.schema import Schema, learn_schema
from socratic.tasks.sealing.roles import is_id_like
from socratic.tasks.spelling import Speller
from socratic.tasks.task import TRAIN

_ROWS_TRIED = 2000
_CELLS_TRIED = 200
_MOST_IN_FOLDER = 20  # With more tables, each is likely one row's or one day's.


class Span(TypedDict):
    """Training rows had their dates within a side table's times."""

    ours: list[str]  # A column of dates, or a year with its parts.
    theirs: list[str]
    period: int  # Days that one of its times stands for.
    lag: int  # Days by which training rows went past its end, as with last month's prices.


class Join(TypedDict):
    """How training rows found their rows in a side table. It is stored in `best/`."""

    on: dict[str, str]  # The side table's column for each of the rows'.
    share: float  # Of the training rows that found one.
    span: NotRequired[Span]


def row_columns(join: Join) -> list[str]:
    """The rows' columns by which they join."""
    return list(dict.fromkeys([*join["on"], *(join["span"]["ours"] if "span" in join else [])]))


def tables_in(data: Path, side_files: list[str]) -> dict[str, Path]:
    """The tables that are these side files or lie in them, by their path under `data`."""
    paths = []
    for entry in (data / name for name in side_files):
        inside = filter(holds_table, entry.rglob("*") if entry.is_dir() else [entry])
        if len(tables := list(islice(inside, _MOST_IN_FOLDER + 1))) <= _MOST_IN_FOLDER:
            paths += sorted(tables)
    return {path.relative_to(data).as_posix(): path for path in paths}


def find_joins(
    folder: RunFolder, schema: Schema, names: list[str], tables: Mapping[str, Path]
) -> dict[str, Join]:
    """For each side table that most of a run's labelled rows join on some of these columns: how."""
    if not tables:
        return {}
    train, joins = read_clean(folder.full_data / TRAIN), {}
    rows = train.take(range(0, len(train), len(train) // _ROWS_TRIED + 1))
    for name, path in tables.items():
        with suppress(InputError):  # The code may read what we cannot.
            if join := _find_join(rows, schema, names, read_table(path)):
                joins[name] = join
    return joins


def check_join(rows: Table, schema: Schema, path: Path, join: Join) -> str | None:
    """Refuse rows that mostly fail to join. If fewer fail, but more than in training, say so."""
    found = _found(rows, schema, read_table(path), join)
    failed, usual = found.count(False), 1 - join["share"]
    if failed <= min(2 * usual, usual + 0.2) * len(found):
        return None
    said = (
        f"{failed:,} of {len(found):,} rows of {rows.file} have no row in {path.name} with their "
        f"{some(row_columns(join))}, though {join['share']:.0%} of the training rows had one."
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
        keys = [*join["on"].values(), *(join["span"]["theirs"] if "span" in join else [])]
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
    if span := _find_span(rows, schema, names, side, join["on"]):
        join["span"] = span
        found = _found(rows, schema, side, join)
        join["share"] = sum(found) / len(found)
    return join if row_columns(join) else None


def _find_span(
    rows: Table, schema: Schema, names: list[str], side: Table, on: dict[str, str]
) -> Span | None:
    """None if `on` already has the table's times, or one row for each key, as of a customer."""
    theirs = side_times.date_columns(side)[:1] or side_times.date_parts(side)
    keys = list(on.values())
    if set(theirs) <= set(keys) or (keys and len(set(side.select(keys))) == len(side)):
        return None
    times = sorted(set(filter(None, side_times.days_of(side, theirs, None))))
    if not (period := side_times.period_in_days(times)):
        return None
    choices = [[name] for name in names if name in schema.columns and schema.columns[name].dates]
    parts = side_times.date_parts(rows)
    for ours in choices + [parts] * bool(parts and set(parts) <= set(names)):
        days = list(filter(None, _days(rows, schema, ours)))
        if 2 * sum(times[0] <= day < times[-1] + period for day in days) > len(days):
            lag = max(max(days) - times[-1], 0) // period * period
            return {"ours": ours, "theirs": theirs, "period": period, "lag": lag}
    return None


def _found(rows: Table, schema: Schema, side: Table, join: Join) -> list[bool]:
    """For each row with its keys filled, whether the table has them and reaches the row's date."""
    if not (span := join.get("span")):
        return _joined(rows, schema, side, join["on"])
    filled = (not any(map(is_missing, unpack(row))) for row in rows.select(row_columns(join)))
    rows = rows.take([place for place, is_filled in enumerate(filled) if is_filled])
    times = list(filter(None, side_times.days_of(side, span["theirs"], None))) or [0]
    first, last = min(times), max(times)
    # A table that names a month by its first day covers the rest of it, and by its last, the start.
    is_month_end = span["period"] >= 28 and date.fromordinal(last + 1).day == 1
    start, end = (
        (first - span["period"] + 1, last + 1) if is_month_end else (first, last + span["period"])
    )
    days = range(start, end + span["lag"])
    within = [day in days for day in (each or 0 for each in _days(rows, schema, span["ours"]))]
    joined = _joined(rows, schema, side, join["on"]) if join["on"] else within
    return [both[0] and both[1] for both in zip(within, joined, strict=False)]


def _days(rows: Table, schema: Schema, names: list[str]) -> list[int | None]:
    return side_times.days_of(rows, names, schema.columns[names[0]].dates)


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
