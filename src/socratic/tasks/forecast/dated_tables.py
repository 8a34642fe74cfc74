"""Side tables that have a column of times. Code gets their rows only as far as its cut-off.

`data/` has them as of the first cut-off, and `sealed/dated/` has them whole. Data that cannot be
cut off is withheld, unless it describes the series, as a table of shops does.
"""

import calendar
import re
import shutil
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from socratic.run.errors import InputError
from socratic.run.folder import RunFolder, remove
from socratic.tasks.forecast.forecast import Forecast
from socratic.tasks.forecast.seasons import Period
from socratic.tasks.reading import dates
from socratic.tasks.reading.numbers import is_missing, is_number
from socratic.tasks.reading.reading import read_table
from socratic.tasks.reading.table import Table, fold, id_key, read_clean, some, write_csv
from socratic.tasks.sealing.contents import CannotOpen, Content, contents, is_media
from socratic.tasks.side_files import SideFiles
from socratic.tasks.side_times import ROWS_TRIED, date_cells, date_columns, date_parts

_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d[-_/.]?[01]\d|\d\d?[./-]\d\d?[./-]\d\d")
_MANY_DATES = 10  # A text or a header with fewer only mentions dates.
_position = Period("second").position


def cut_side_tables(
    files: SideFiles, forecast: Forecast, rows: Table, exempt: set[str]
) -> dict[str, tuple[Table, list[str]]]:
    """Leave agents the rows up to the first cut-off. Return each whole, with its time columns."""
    found, undated = {}, []
    for name in sorted(files.sizes.keys() - exempt):
        if is_media(name) or files.is_kept(name):
            continue
        head = files.tables.get(name) or files.peek(name, ROWS_TRIED)
        if not (columns := _time_columns(head, forecast) if head else []):
            undated.append(name)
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
    lookups = _values_of_series(rows, forecast) if undated else []
    unsafe = [name for name in undated if _may_tell_the_future(files, name, lookups)]
    if names := files.hide_unless_kept(unsafe):
        files.warnings.append(
            f"The Scientist does not get {some(names)}, which may have rows from after a cut-off "
            f"and cannot be cut. Save it as one table with a column {forecast.time!r}. Or if it "
            "is known in advance, name it with --keep."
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


def _values_of_series(rows: Table, forecast: Forecast) -> list[tuple[str, set[str]]]:
    """The name and the values of each column that never changes within a series."""
    names = forecast.fixed_columns(rows, rows.names)
    return [(name, set(map(_key, set(rows.cells(name))))) for name in names]


def _may_tell_the_future(files: SideFiles, name: str, lookups: list[tuple[str, set[str]]]) -> bool:
    """For a file without a column of times. One row for each shop is safe, and so is prose."""

    def is_unsafe(content: Content) -> bool:
        words = content.names if isinstance(content, Table) else content
        if sum(bool(_DATE.match(word)) for word in words) >= _MANY_DATES:
            return True
        if not isinstance(content, Table) or not len(content):
            return False
        keys = [each for each in content.names if _is_lookup_key(content, each, lookups)]
        is_lookup = keys and len(set(content.select(keys))) == len(content)
        return not is_lookup or bool(_DATE.search(name))  # Such as one file for each day.

    if Path(name).suffix.lower() in (".py", ".md"):
        return False
    try:
        return any(map(is_unsafe, contents(files.root / name, files.encoding)))
    except CannotOpen:
        return True


def _is_lookup_key(table: Table, column: str, lookups: list[tuple[str, set[str]]]) -> bool:
    """Small numbers are in any table, so for them the names must be alike too."""
    cells = set(map(_key, set(table.cells(column))))
    return any(
        2 * len(values & cells) > len(values)
        and (fold(name) in fold(column) or not all(map(is_number, values)))
        for name, values in lookups
    )


def _key(cell: str) -> str:
    return id_key(fold(cell))


def _time_columns(table: Table, forecast: Forecast) -> list[str]:
    """The column named as the time is, else the one with most dates, else a year with its parts."""
    named = table.find(forecast.time)
    if not _is_calendar(forecast):
        return [named] if named else []
    dated, parts = date_columns(table), date_parts(table)
    # Beside a year, "month" may hold only the month's number.
    if named and (named in dated or named not in parts[1:]):
        return [named]
    return dated[:1] or parts


def _until(cutoff: int, table: Table, columns: list[str], forecast: Forecast) -> Table:
    """A row without a time stays."""
    period = forecast.times.period
    rounding = period.size / 10 if period.unit == "number" and period.size < 1 else 0
    limit = _position(forecast.times.time_at(cutoff)) + rounding
    times = _positions(table, columns, forecast)
    return table.take(at for at, time in enumerate(times) if time is None or time <= limit)


def _positions(table: Table, columns: list[str], forecast: Forecast) -> list[float | None]:
    """When each row is known. A year's total is known in that year's last period."""
    is_as_ours = columns == [table.find(forecast.time)]
    cells = table.column(columns[0]) if is_as_ours else date_cells(table, columns)
    times = forecast.times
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
        return times.style.in_zone(moment) if times.style else moment

    def position(time: datetime | float) -> float:
        if isinstance(time, datetime):
            time = known_at(time)
            if not times.style:
                return time.year + (time.month - 1) / 12 + (time.day - 1) / 372
        return _position(time)

    moments = {cell: read(cell) for cell in distinct}
    known_at = _end_of_span([m for m in moments.values() if isinstance(m, datetime)], times.period)
    found = {cell: position(moment) for cell, moment in moments.items()}
    return list(map(found.get, cells))


def _end_of_span(moments: Collection[datetime], period: Period) -> Callable[[datetime], datetime]:
    """If the moments name whole years, months or days: what moves one to its last `period`."""
    is_daily = all(each.hour == each.minute == each.second == 0 for each in moments)
    is_monthly = is_daily and all(each.day == 1 for each in moments)
    is_yearly = is_monthly and all(each.month == 1 for each in moments)

    def move(moment: datetime) -> datetime:
        if is_yearly and (period.season > 1 or period.unit in ("day", "second")):
            is_by_months = period.unit in ("month", "number")
            moment = moment.replace(month=13 - max(12 // period.season, 1) if is_by_months else 12)
        if is_monthly and period.unit in ("day", "second"):
            moment = moment.replace(day=calendar.monthrange(moment.year, moment.month)[1])
        if is_daily and period.unit == "second":
            moment += timedelta(seconds=max(86_400 - period.size, 0))
        return moment

    return move


def _is_calendar(forecast: Forecast) -> bool:
    """Whether the times are dates or years, and so can be compared with a date."""
    return bool(forecast.times.style) or 1800 < forecast.times.period.origin < 2200
