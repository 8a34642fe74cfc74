"""When a side table's rows are from: by a column of dates, or by a year, a month and a day."""

from collections import Counter
from contextlib import suppress
from itertools import pairwise, takewhile

from socratic.tasks.reading import dates
from socratic.tasks.reading.numbers import is_missing, is_number
from socratic.tasks.reading.table import Table, fold, id_key, unpack

ROWS_TRIED = 500


def date_columns(table: Table) -> list[str]:
    """The columns of dates. The one with the most different dates comes first."""
    head, counts = table.take(range(min(len(table), ROWS_TRIED))), {}
    for name in head.names:
        cells = [cell for cell in set(head.cells(name)) if not is_missing(cell)]
        if dates.date_style(cells) and not all("." in c and is_number(c) for c in cells):
            counts[name] = len(cells)
    return sorted(counts, key=lambda name: -counts[name])


def date_parts(table: Table) -> list[str]:
    """Its column "year", with "month" and "day" if it has them."""
    found = (table.find(each) or "" for each in ("year", "month", "day"))
    return list(takewhile(bool, found))


def date_cells(table: Table, columns: list[str]) -> list[str]:
    """Each row's date, from one of `date_columns` or from `date_parts`."""
    if fold(columns[0]) != "year":
        return table.column(columns[0])
    return [_date_from(*unpack(row)) for row in table.select(columns)]


def days_of(table: Table, columns: list[str], style: dates.DateStyle | None) -> list[int | None]:
    """Each row's day, as an ordinal. None where it has no date."""
    cells = date_cells(table, columns)
    readings = []
    for order in style.formats if style else dates.possible_orders(list(set(cells))):
        days = {}
        for cell in set(cells):
            with suppress(ValueError):
                days[cell] = dates.read_date(cell, order).toordinal()
        readings.append(days)
    # 01/02/2024 and 01/03/2024 are months, if the other reading crowds them into a few days.
    days = max(readings, key=lambda each: max(each.values(), default=0))
    return list(map(days.get, cells))


def period_in_days(days: list[int]) -> int | None:
    """How far apart the sorted days are at most, but for gaps. None if they are irregular."""
    gaps = [later - earlier for earlier, later in pairwise(days)]
    if len(gaps) < 2:
        return None
    usual = Counter(gaps).most_common(1)[0][0]
    near = [gap for gap in gaps if abs(gap - usual) <= usual / 9]  # A month has 28 to 31 days.
    return max(near) if 3 * len(near) >= 2 * len(gaps) else None


def _date_from(year: str, month: str = "1", day: str = "1") -> str:
    if is_missing(year):
        return ""
    year, month, day = ("1" if is_missing(each) else id_key(each) for each in (year, month, day))
    return f"{year}-{month:0>2}-{day:0>2}" if month.isdecimal() else f"{day} {month} {year}"
