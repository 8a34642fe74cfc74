"""Side tables that have a column of times. Code gets their rows only as far as its cut-off.

`data/` has them as of the first cut-off, and `sealed/dated/` has them whole.
"""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from pathlib import Path

from socratic.run.errors import InputError
from socratic.run.folder import RunFolder, remove
from socratic.tasks.forecast.forecast import Forecast
from socratic.tasks.forecast.seasons import Period
from socratic.tasks.reading import dates
from socratic.tasks.reading.numbers import is_missing, is_number
from socratic.tasks.reading.reading import holds_table, read_table
from socratic.tasks.reading.table import Table, fold, id_key, read_clean, some, unpack, write_csv
from socratic.tasks.side_files import SideFiles

_ROWS_TRIED = 500
_position = Period("second").position


def cut_side_tables(
    files: SideFiles, forecast: Forecast, exempt: set[str]
) -> dict[str, tuple[Table, list[str]]]:
    """Leave agents the rows up to the first cut-off. Return each whole, with its time columns."""
    found, undated = {}, []
    for name in sorted(files.sizes.keys() - exempt):
        if not holds_table(files.root / name) or files.is_kept(name):
            continue
        head = files.tables.get(name) or files.peek(name, _ROWS_TRIED)
        if not (columns := _time_columns(head, forecast) if head else []):
            undated += [name] * bool(head)
            continue
        table = files.rewrite(name)
        found[name.removesuffix(".csv") + ".csv"] = table.take(range(len(table))), columns
        table.packed = _until(forecast.validation[0], table, columns, forecast).packed
    if found:
        cut = ", ".join(f"{name} by {some(by)}" for name, (_, by) in list(found.items())[:20])
        files.warn_all(
            f"Code gets no row past its cut-off in a side table either: {cut}.",
            "If one is known in advance, as a calendar of holidays is, name it with --keep.",
        )
    if undated:
        files.notes.append(
            f"{some(undated)} has no column of times like {forecast.time!r}, so code gets it whole."
        )
    return found


def store_whole(folder: RunFolder, name: str, table: Table) -> None:
    write_csv(folder.dated / name, table.names, table.packed)


def add_newer(folder: RunFolder, forecast: Forecast, name: str, path: Path) -> None:
    """A newer version of a dated table replaces the old one's rows from its own first time on."""
    old, columns = read_clean(folder.dated / name), forecast.dated[name]
    newer = read_table(path)
    first = min(filter(None, _positions(newer, columns, forecast)), default=float("inf"))
    times = _positions(old, columns, forecast)
    kept = old.take(at for at, time in enumerate(times) if time is not None and time < first)
    write_csv(folder.dated / name, newer.names, [*kept.select(newer.names), *newer.packed])


def as_of(
    cutoff: int, entries: Mapping[str, Path], folder: RunFolder, forecast: Forecast, temp: Path
) -> dict[str, Path]:
    """These entries of `data/`. Those with a dated table are made anew in `temp`, for a cut-off."""
    entries = dict(entries)
    for name, columns in forecast.dated.items():
        top = Path(name).parts[0]
        if top not in entries or not (folder.data / name).exists():
            continue
        if top != name and not (temp / top).exists():
            shutil.copytree(folder.data / top, temp / top, symlinks=True)
        table = _until(cutoff, read_clean(folder.dated / name), columns, forecast)
        names = read_clean(folder.data / name, 0).names  # Some may have been dropped.
        remove(temp / name)
        write_csv(temp / name, names, table.select(names))
        entries[top] = temp / top
    return entries


def _time_columns(table: Table, forecast: Forecast) -> list[str]:
    """The column named as the time is, else the one with most dates, else a year with its parts."""
    named, parts = (
        table.find(forecast.time),
        [table.find(each) for each in ("year", "month", "day")],
    )
    parts = list(takewhile(bool, parts))
    if not _is_calendar(forecast):
        return [named] if named else []
    head, counts = table.take(range(min(len(table), _ROWS_TRIED))), {}
    for name in head.names:
        cells = [cell for cell in set(head.cells(name)) if not is_missing(cell)]
        if dates.date_style(cells) and not all("." in c and is_number(c) for c in cells):
            counts[name] = len(cells)
    # Beside a year, "month" may hold only the month's number.
    if named and (named in counts or named not in parts[1:]):
        return [named]
    return [max(counts, key=counts.__getitem__)] if counts else list(filter(None, parts))


def _until(cutoff: int, table: Table, columns: list[str], forecast: Forecast) -> Table:
    """A row without a time stays."""
    period = forecast.times.period
    rounding = period.size / 10 if period.unit == "number" and period.size < 1 else 0
    limit = _position(forecast.times.time_at(cutoff)) + rounding
    times = _positions(table, columns, forecast)
    return table.take(at for at, time in enumerate(times) if time is None or time <= limit)


def _positions(table: Table, columns: list[str], forecast: Forecast) -> list[float | None]:
    cells, times = table.column(columns[0]), forecast.times
    if columns[1:] or (fold(columns[0]) == "year" and fold(forecast.time) != "year"):
        cells = [_date_from(*unpack(row)) for row in table.select(columns)]
    distinct = [cell for cell in set(cells) if not is_missing(cell)]
    orders = dates.possible_orders(distinct)
    order = times.order if times.order in orders else orders[0]

    def read(cell: str) -> datetime | float:
        if order == times.order or not dates.depends_on_order(cell):
            with suppress(ValueError):
                return times.read(cell)
        try:
            moment = dates.read_date(cell, order)
        except ValueError:
            moment = None
        if not (moment and _is_calendar(forecast)):
            raise InputError(
                f"{table.file} has {cell[:60]!r} in {some(columns)}, which is no time like those "
                f"of --time {forecast.time}. So its rows cannot be cut off. Mend it, or if it "
                "is known in advance, name it with --keep."
            )
        if times.style:
            return times.style.in_zone(moment)
        return moment.year + (moment.month - 1) / 12 + (moment.day - 1) / 372

    found = {cell: _position(read(cell)) for cell in distinct}
    return list(map(found.get, cells))


def _date_from(year: str, month: str = "1", day: str = "1") -> str:
    if is_missing(year):
        return ""
    year, month, day = ("1" if is_missing(each) else id_key(each) for each in (year, month, day))
    return f"{year}-{month:0>2}-{day:0>2}" if month.isdecimal() else f"{day} {month} {year}"


def _is_calendar(forecast: Forecast) -> bool:
    """Whether the times are dates or years, and so can be compared with a date."""
    return bool(forecast.times.style) or 1800 < forecast.times.period.origin < 2200
