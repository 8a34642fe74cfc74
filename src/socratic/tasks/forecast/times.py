"""A column of evenly spaced times: finding its period, and reading and writing its cells."""

import calendar
import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any, Self, TypeVar

from socratic.run.errors import InputError
from socratic.tasks.forecast.seasons import Period
from socratic.tasks.reading import dates
from socratic.tasks.reading.dates import DateStyle, Order
from socratic.tasks.reading.numbers import to_number

Time = datetime | float
_Value = TypeVar("_Value", bound=Hashable)

YEAR_AND_MONTH = "%Y%m"
_YEAR_AND_NUMBER = re.compile(r"(?:19|20)\d\d([0-5]\d)")  # 202403 is a month, or else a week.
_YEAR_AND_DAY = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d(\d{6})?")
_ROUNDING = 0.06  # Of a period. February 2000 may be written 2000.08.
_LAST_DAY = 31
_FEWEST_TIMES = 4
_FEWEST_WEEKS = 3  # To tell that some days of the week never have a row.
_NAMES = {
    "month": {1: "month", 3: "quarter", 12: "year"},
    "day": {1: "day", 7: "week"},
    "second": {1: "second", 60: "minute", 3600: "hour"},
}


@dataclass(frozen=True)
class Times:
    """It is stored with a run."""

    period: Period
    style: DateStyle | None = None  # None for plain numbers. It has one format.
    decimals: int = 0  # Of plain numbers.
    day: int = 1  # Of the month, for a period of months. 31 is each month's last.
    clock: int = 0  # Seconds after midnight, for a period of days or months.

    @classmethod
    def stored(cls, values: Any) -> Self:
        style = values["style"] and DateStyle(**values["style"])
        return cls(**values | {"period": Period(**values["period"]), "style": style})

    @property
    def order(self) -> Order:
        return next(iter(self.style.formats)) if self.style else "dmy"

    def read(self, cell: str) -> Time:
        """Raises ValueError for a cell that is no time."""
        return _read(cell, self.style)

    def steps(self, cells: Iterable[str]) -> list[int]:
        cells = list(cells)
        step_of = {cell: self.period.step(self.read(cell)) for cell in set(cells)}
        return list(map(step_of.__getitem__, cells))

    def is_on_time(self, time: Time) -> bool:
        """Whether a time is a whole number of periods from the others."""
        return _is_same(time, self.time_at(self.period.step(time)), self.period)

    def time_at(self, step: int) -> Time:
        period = self.period
        position = period.origin + step * period.size
        if not self.style:
            return position
        if period.unit == "second":
            moment = datetime.fromtimestamp(position, UTC)
            is_local = self.style.zone is None
            return moment.replace(tzinfo=None) if is_local else self.style.in_zone(moment)
        if period.unit == "month":
            year, month = divmod(round(position), 12)
            day = datetime(year, month + 1, min(self.day, calendar.monthrange(year, month + 1)[1]))
        else:
            weeks, place = divmod(round(position), len(period.weekdays))
            day = datetime.fromordinal(weeks * 7 + period.weekdays[place] + 1)
        return self.style.in_zone(day + timedelta(seconds=self.clock))

    def cell_at(self, step: int) -> str:
        """The time of a step, written as the column's cells are."""
        time = self.time_at(step)
        if isinstance(time, datetime):
            assert self.style
            return self.style.spellings(time).pop()
        return repr(round(time, self.decimals)).removesuffix(".0")

    def calendar_at(self, step: int) -> dict[str, int]:
        """The numbers by which a table may also tell a time, such as its year and its month."""
        time, season = self.time_at(step), self.period.season
        if not isinstance(time, datetime):
            year, place = divmod(round(time * season), season)
            return {"year": year, "place in the year": place + 1} if season > 1 else {}
        return {
            **{name: getattr(time, name) for name in ("year", "month", "day", "hour")},
            "quarter": (time.month + 2) // 3,
            "week": time.isocalendar().week,
            "weekday from 0": time.weekday(),
            "weekday from 1": time.isoweekday(),
        }

    def length(self, count: int) -> str:
        """So many periods in words, such as "6 months"."""
        unit, size, week = self.period.unit, self.period.size, len(self.period.weekdays)
        if unit == "number":
            name = {4: "quarter", 12: "month"}.get(self.period.season, "period")
        elif week < 7:
            name = "working day"
        elif not (name := _NAMES[unit].get(int(size), "") if size >= 1 else ""):
            larger = max((each for each in _NAMES[unit] if size % each == 0), default=1)
            return (
                f"{count} period{'s' * (count != 1)} of {size / larger:g} {_NAMES[unit][larger]}s"
            )
        return f"{count} {name}{'s' * (count != 1)}"


def find_times(cells: list[str], name: str) -> Times:
    """The period of a `--time` column, or an error with an example if its times are irregular."""
    distinct = list(dict.fromkeys(cells))
    if len(distinct) < _FEWEST_TIMES:
        raise InputError(f"--time {name} has {len(distinct)} different times: too few to forecast.")
    found, faults = [], []
    for style in _styles(distinct, name):
        try:
            found.append(_regular({_read(cell, style): cell for cell in distinct}, style))
        except ValueError as fault:
            faults.append(fault)
    if not found:
        raise InputError(
            f"--horizon needs evenly spaced times, and {name!r} has not: {faults[0]}. Give one row "
            "for each series and period, such as each day's sum. Or leave out --horizon."
        )
    # 01/02/2024 is a first of the month or a day in January. Take what leaves fewer periods empty.
    return min(found, key=lambda times: max(times.steps(distinct)))


def _styles(cells: list[str], name: str) -> list[DateStyle | None]:
    """Each way in which the cells can be read. None is as plain numbers."""
    matches = [_YEAR_AND_NUMBER.fullmatch(cell.strip()) for cell in cells]
    if all(matches) and "00" not in (numbers := {each[1] for each in matches if each}):
        if max(numbers) > "12":
            raise InputError(
                f"--time {name} has weeks such as {cells[0]}. Write each as the date of its Monday."
            )
        return [DateStyle({"ymd": YEAR_AND_MONTH}, None, cells[0])]
    if dates.are_plain_numbers(cells) and not all(map(_YEAR_AND_DAY.fullmatch, cells)):
        return [None]
    for order in dates.possible_orders(cells)[:1]:
        dates.seconds_of(cells, name, order)  # It refuses a cell that is no date.
    if not (style := dates.date_style(cells[:: len(cells) // 500 + 1] + cells[-50:])):
        raise InputError(
            f"--time {name} has dates in several forms, or in one that cannot be continued, such "
            f"as {cells[0]!r}. Write them all as 2024-01-31, with the time of day if they have one."
        )
    orders = [order for order in dates.possible_orders(cells) if order in style.formats]
    return [replace(style, formats={each: style.formats[each]}) for each in orders or style.formats]


def _read(cell: str, style: DateStyle | None) -> Time:
    if not style:
        if math.isnan(number := to_number(cell)):
            raise ValueError(cell)
        return number
    order, form = next(iter(style.formats.items()))
    if form == YEAR_AND_MONTH:
        return datetime.strptime(cell.strip(), form)
    return style.in_zone(dates.read_date(cell, order))


def _regular(cells: dict[Any, str], style: DateStyle | None) -> Times:
    """`cells` has the spelling of each time. Raises ValueError with an example of an odd one."""
    times = sorted(cells, key=Period("second").position)
    rough = _calendar_of(times, style) if style else Times(Period("number"))
    positions = list(map(rough.period.position, times))
    gaps = [later - earlier for earlier, later in pairwise(positions)]
    size = _commonest(float(f"{gap:.6g}") for gap in gaps if gap) if any(gaps) else 1
    if not style:
        size = _exact_fraction(size, gaps)
        rough = replace(rough, decimals=max(_decimals(time) for time in times))
    offset = _commonest(round((each - positions[0]) / size, 1) % 1 for each in positions)
    origin = next(p for p in positions if round((p - positions[0]) / size, 1) % 1 == offset)
    if not style and size < 1 and abs(origin / size - round(origin / size)) < _ROUNDING:
        origin = round(origin / size) * size
    found = replace(rough, period=replace(rough.period, size=size, origin=origin))

    steps = list(map(found.period.step, times))
    if 2 * sum(later - earlier == 1 for earlier, later in pairwise(steps)) < len(gaps):
        first = next(at for at in range(len(gaps)) if steps[at + 1] - steps[at] != 1)
        shown = ", ".join(cells[time] for time in times[max(first - 1, 0) :][:4])
        raise ValueError(f"no one distance lies between most of them, as in {shown}")
    for time, step in zip(times, steps, strict=True):
        if not found.is_on_time(time):
            raise ValueError(
                f"most are {found.length(1)} apart, and {cells[time]} is not where one would be "
                f"({found.cell_at(step)})"
            )
    return found


def _calendar_of(times: list[datetime], style: DateStyle) -> Times:
    """The largest unit of the calendar that most of the times are a whole number of apart."""

    def seconds(time: datetime) -> int:
        return time.hour * 3600 + time.minute * 60 + time.second

    def is_most(count: int) -> bool:
        return 3 * count >= 2 * len(times)

    if not is_most(len({time.date() for time in times})):
        return Times(Period("second"), style)
    clock = _commonest(map(seconds, times))
    days = Counter(time.day for time in times)
    days[_LAST_DAY] = sum((time + timedelta(days=1)).day == 1 for time in times)
    if is_most(days[day := max(days, key=lambda each: (days[each], each))]):
        return Times(Period("month"), style, day=day, clock=clock)
    period, weekdays = Period("day"), Counter(time.weekday() for time in times)
    is_daily = _commonest((b.date() - a.date()).days for a, b in pairwise(times)) == 1
    if is_daily and len(weekdays) >= 5 and min(weekdays.values()) >= _FEWEST_WEEKS:
        period = replace(period, weekdays=sorted(weekdays))
    return Times(period, style, clock=clock)


def _exact_fraction(size: float, gaps: list[float]) -> float:
    """A twelfth, for numbers that were rounded to lie 0.08 or 0.09 apart."""
    near = [gap for gap in gaps if abs(gap - size) < size / 4]
    mean = sum(near) / len(near)
    parts = round(1 / mean)
    return 1 / parts if parts > 1 and abs(parts * mean - 1) < 0.01 else size


def _decimals(number: float) -> int:
    return len(repr(number).removesuffix(".0").partition(".")[2])


def _is_same(time: Time, expected: Time, period: Period) -> bool:
    if isinstance(time, datetime) and isinstance(expected, datetime):
        if period.unit == "second":
            return abs(period.position(time) - period.position(expected)) < 1e-3
        return time.replace(tzinfo=None) == expected.replace(tzinfo=None)
    distance = abs(period.position(time) - period.position(expected))
    return distance <= period.size * (_ROUNDING if period.size < 1 else 1e-6)


def _commonest(values: Iterable[_Value]) -> _Value:
    """Of values that are as common, the lowest."""
    counts = Counter(values)
    ordered: list[Any] = list(counts)
    most: _Value = max(sorted(ordered), key=counts.__getitem__)
    return most
