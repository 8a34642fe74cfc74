"""Dates and times as people write them: reading them, ordering them and writing them alike."""

import re
import warnings
import zoneinfo
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Literal

from socratic.run.errors import InputError
from socratic.tasks.reading.numbers import is_number, to_numbers

if TYPE_CHECKING:
    from socratic.tasks.scoring.metrics import Array

Order = Literal["dmy", "mdy", "ymd"]  # Of the day, the month and the year in a date like 04/03/24.

_NUMERIC_DATE = re.compile(r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d\d)(?!\d)[ ,T]*(.*)")
_RUN_TOGETHER = re.compile(r"([0-3]?\d)()([0-3]\d)((?:19|20)\d\d)()")  # Has the same groups.
_MONTH_FIRST = re.compile(r"(0[1-9]|1[0-2])[./-]((?:19|20)\d\d)")
_QUARTER = re.compile(r"(\d{4})[ -]?Q([1-4])", re.IGNORECASE)
_ZONE = re.compile(r"(?<=:\d\d)(?:[.,]\d+)?(?: ?[AP]M)? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$")
_TOKEN = re.compile(r"\d+|[A-Za-z]+|.", re.DOTALL)
_NO_YEAR = datetime(4, 1, 1)
# What a run of digits or letters may stand for, as `_write` takes it. Of two that fit all cells,
# the first is taken. Each line is one field, which a date has only once.
_FIELDS = [
    ["%Y%m%d%H%M%S", "%Y%m%d", "%d%m%Y", "%m%d%Y", "%-d%m%Y", "%-m%d%Y", "%Y", "%y"],
    ["%m", "%-m", "%b", "%B", "%^b", "%^B", "%q"],
    ["%d", "%-d"],
    ["%H", "%-H", "%I", "%-I"],
    ["%M"],
    ["%S"],
    ["%f", "%3f", "%9f"],
    ["%p"],
    ["%a", "%A"],
]


def read_date(cell: str, order: Order) -> datetime:
    """The moment that a cell names, with its zone if it has one. Raises ValueError for none."""
    cell = cell.strip()
    if match := _numeric_date(cell):
        parts = dict(zip(order, (match[1], match[3], match[4]), strict=True))
        year = parts["y"] if len(parts["y"]) == 4 else datetime.strptime(parts["y"], "%y").year
        cell = f"{year}-{parts['m']:0>2}-{parts['d']:0>2} {match[5]}".strip()
        datetime.fromisoformat(cell[:10])  # Else the parser below would swap a month of 13.
    elif match := _MONTH_FIRST.fullmatch(cell):
        cell = f"{match[2]}-{match[1]}-01"
    elif match := _QUARTER.fullmatch(cell):
        cell = f"{match[1]}-{3 * int(match[2]) - 2:02}-01"
    with suppress(ValueError):
        return datetime.fromisoformat(cell)
    from dateutil.parser import parse

    try:
        with warnings.catch_warnings(action="ignore"):  # It warns of a zone's name such as EST.
            moment = parse(cell, default=_NO_YEAR)
    except OverflowError as error:
        raise ValueError(cell) from error
    if moment.year == _NO_YEAR.year:  # Without a year there is no telling past from future.
        raise ValueError(cell)
    return moment


def depends_on_order(cell: str) -> bool:
    """Whether the cell is a date like 04/03/24, which needs an `Order` to be read."""
    return bool(_numeric_date(cell.strip()))


def has_day(cell: str) -> bool:
    """Whether a date names its day, and not only a month or a year."""
    return len(re.findall(r"\d+|[A-Za-z]{3,}", cell)) > 2 or bool(re.search(r"\d{7}", cell))


def are_alike(cell: str, other: str) -> bool:
    """Whether two dates differ only in their numbers, and not in the length of their years."""
    return re.sub(r"\d\d?", "9", cell) == re.sub(r"\d\d?", "9", other)


def split_zone(cell: str) -> tuple[str, str]:
    """A date without its time zone, and that zone as it was written."""
    match = _ZONE.search(cell)
    return (cell[: match.start(1)], match[1]) if match else (cell, "")


def orders_shown(cells: Iterable[str]) -> dict[Order, str]:
    """Each order that some cell must have, such as "dmy" for 25/03/24, with that cell."""
    shown: dict[Order, str] = {}
    for match in filter(None, map(_numeric_date, map(str.strip, cells))):
        if int(match[1]) > 12:
            shown.setdefault("dmy", match[0])
        elif int(match[3]) > 12:
            shown.setdefault("mdy", match[0])
    return shown


def possible_orders(cells: list[str]) -> list[Order]:
    """How a column's dates may be read. There are two ways if no day is above 12."""
    dated = list(filter(None, map(_numeric_date, map(str.strip, cells))))
    firsts, lasts = ({int(match[group]) for match in dated} for group in (1, 4))
    if set(range(1, 29)) <= lasts <= set(range(1, 32)) and len(firsts) < 20:
        return ["ymd"]  # The last number takes every value that a day can, and no other.
    if shown := orders_shown(cells):
        return [min(shown)]
    return ["dmy"] if not dated or any(match[2] == "." for match in dated) else ["mdy", "dmy"]


def read_times(cells: list[str], name: str) -> "Array":
    """A number for each cell of a `--time` column that grows with time."""
    import numpy as np

    distinct = list(dict.fromkeys(cells))
    if are_plain_numbers(distinct):
        return to_numbers(cells)
    seconds, *others = (seconds_of(distinct, name, order) for order in possible_orders(distinct))
    for other in others:
        if sorted(distinct, key=seconds.__getitem__) != sorted(distinct, key=other.__getitem__):
            example = next(cell for cell in distinct if seconds[cell] != other[cell])
            raise InputError(
                f"--time {name} is ambiguous: {example!r} could have the day or the month first. "
                "Write the dates as 2024-01-31."
            )
    return np.fromiter(map(seconds.__getitem__, cells), float)


def times_after(cells: list[str], count: int) -> list[str]:
    """The times that follow the latest of a `--time` column, written as its cells are."""
    distinct = list(dict.fromkeys(cells))
    distinct = [distinct[place] for place in read_times(distinct, "").argsort()]
    before, last = distinct[-2:] if distinct[1:] else distinct * 2
    # The latest cells show the style, and a spread of the others where the day stands.
    style = date_style(distinct[:: len(distinct) // 500 + 1] + distinct[-50:])
    if style:
        order, form = next(iter(style.formats.items()))
        start, end = (style.in_zone(read_date(cell, order)) for cell in (before, last))
    elif are_plain_numbers(distinct):
        first, second = to_numbers([before, last]).tolist()
        return [f"{second + (n + 1) * (second - first or 1):.15g}" for n in range(count)]
    else:
        order = possible_orders(distinct)[0]
        start, end = read_date(before, order), read_date(last, order)
    from dateutil.relativedelta import relativedelta

    step = relativedelta(end, start) or relativedelta(days=1)
    if start.month != end.month and (start + timedelta(1)).day == (end + timedelta(1)).day == 1:
        # Each time is the last day of a month.
        step = relativedelta(months=12 * (end.year - start.year) + end.month - start.month, day=31)
    moments = (end + step * (n + 1) for n in range(count))
    return [_write(moment, form) if style else str(moment) for moment in moments]


@dataclass(frozen=True)
class DateStyle:
    """How a column's dates are written. It is stored with a run."""

    # For each order that the cells allow, a format for `_write`. Two mean that no day was above 12.
    formats: dict[Order, str]
    zone: str | None  # An offset, a place such as Europe/Paris, or "" if each cell has its own.
    example: str

    @property
    def has_days(self) -> bool:
        return all(re.search("%-?d", form) for form in self.formats.values())

    def in_zone(self, moment: datetime) -> datetime:
        """The same instant in the column's zone. A time without a zone is taken to be in it."""
        if not self.zone:
            return moment
        zone = _zone(self.zone)
        return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)

    def spellings(self, moment: datetime) -> set[str]:
        """How the column would have a moment: in two ways, if day and month are in doubt."""
        return {_write(self.in_zone(moment), form) for form in self.formats.values()}


def date_style(cells: list[str]) -> DateStyle | None:
    """The style of these cells, or None unless all are dates and a format gives them back."""
    cells = [cell.strip() for cell in cells]
    if not cells or not all(re.search(r"\d\d", cell) and len(cell) < 60 for cell in cells):
        return None
    # A spreadsheet leaves out the time at midnight, so the cells with the most parts are followed.
    parts = [len(_TOKEN.findall(split_zone(cell)[0])) for cell in cells]
    most, formats = max(parts), {}
    fullest = [cell for cell, count in zip(cells, parts, strict=True) if count == most]
    for order in possible_orders(cells):
        try:
            moments = {cell: read_date(cell, order) for cell in cells}
        except ValueError:
            return None
        if not (form := _format_of(fullest, [moments[cell] for cell in fullest])):
            return None
        formats[order] = form
    if not all(1800 < moment.year < 2200 for moment in moments.values()):
        return None
    zoned = [moments[cell] for cell in fullest if split_zone(cell)[1]]
    return DateStyle(formats, _zone_of(zoned) if zoned else None, fullest[0])


def _numeric_date(cell: str) -> re.Match[str] | None:
    return _NUMERIC_DATE.fullmatch(cell) or _RUN_TOGETHER.fullmatch(cell)


def are_plain_numbers(cells: list[str]) -> bool:
    """03.2024 is no decimal number, and 31012024 does not grow with time."""
    dated = any(all(map(form.fullmatch, cells)) for form in (_MONTH_FIRST, _RUN_TOGETHER))
    return not dated and all(map(is_number, cells))


def seconds_of(cells: list[str], name: str, order: Order) -> dict[str, float]:
    seconds = {}
    for cell in cells:
        try:
            moment = read_date(cell, order)
            seconds[cell] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except ValueError:
            found = f"{cell[:60]!r}, which is no date like the others" if cell else "an empty cell"
            raise InputError(
                f"--time {name} has {found}. Give every row a number or a date, such as 2024-01-31."
            ) from None
    return seconds


def _format_of(cells: list[str], moments: list[datetime]) -> str | None:
    """For each token of the cells, the field that gives it in every one, or else its own text."""
    texts, zones = zip(*map(split_zone, cells), strict=True)
    unused, form = list(_FIELDS), ""
    for tokens in zip(*map(_TOKEN.findall, texts), strict=True):
        fits = (
            (field, code)
            for field in (unused if tokens[0].isalnum() else [])
            for code in field
            if all(_write(at, code) == token for at, token in zip(moments, tokens, strict=True))
        )
        if fit := next(fits, None):
            unused.remove(fit[0])
            form += fit[1]
        elif len(set(tokens)) == 1:
            form += tokens[0].replace("%", "%%")
        else:
            return None
    if not (re.search("%[Yy]", form) and re.search("%[-^]?[mbBq]", form)):
        return None
    return form + (zones[0] if len(set(zones)) == 1 else "%:z" if ":" in max(zones) else "%z")


def _write(moment: datetime, form: str) -> str:
    """`strftime`, and the codes that it lacks: a quarter, an offset with a colon, and fractions."""
    offset = moment.strftime("%z") if "%:z" in form else ""
    own = {
        "%q": str((moment.month + 2) // 3),
        "%:z": f"{offset[:3]}:{offset[3:]}",
        "%3f": f"{moment.microsecond // 1000:03}",
        "%9f": f"{moment.microsecond * 1000:09}",
    }
    return moment.strftime(re.sub("%q|%:z|%[39]f", lambda code: own[code[0]], form))


def _zone_of(moments: list[datetime]) -> str:
    """The one offset of these times, or else a place whose summer time explains their offsets."""
    if len({moment.utcoffset() for moment in moments}) == 1:
        return moments[0].strftime("%z")
    for place in sorted(name for name in zoneinfo.available_timezones() if "/" in name):
        if all(at.astimezone(_zone(place)).utcoffset() == at.utcoffset() for at in moments):
            return place
    return ""


def _zone(name: str) -> tzinfo | None:
    return zoneinfo.ZoneInfo(name) if "/" in name else datetime.strptime(name, "%z").tzinfo
