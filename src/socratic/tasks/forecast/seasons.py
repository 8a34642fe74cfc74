"""Counting periods, and the seasonal naive forecast.

This file is copied beside the baseline's script, so it needs only the standard library.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

Unit = Literal["month", "day", "second", "number"]


@dataclass(frozen=True)
class Period:
    """The distance between a series' rows. A time's step counts the periods since the first."""

    unit: Unit
    size: float = 1  # In units.
    origin: float = 0  # The position of step 0.
    weekdays: list[int] = field(default_factory=lambda: list(range(7)))  # The days that count.

    def position(self, time: datetime | float) -> float:
        """How many units a time is from a fixed one."""
        if not isinstance(time, datetime):
            return time
        if self.unit == "month":
            return time.year * 12 + time.month - 1
        if self.unit == "day":
            weeks, weekday = divmod(time.toordinal() - 1, 7)
            return weeks * len(self.weekdays) + sum(day < weekday for day in self.weekdays)
        offset = time.utcoffset()
        clock = time.replace(tzinfo=None) - datetime(1970, 1, 1)
        return (clock - offset if offset else clock).total_seconds()

    def step(self, time: datetime | float) -> int:
        return round((self.position(time) - self.origin) / self.size)

    @property
    def season(self) -> int:
        """How many periods make the next longer cycle: a day, a week or a year. Else 1."""
        week = len(self.weekdays)
        days = week if self.size < week else 52 * week
        # Numbers such as 2000.25 are years. Whole numbers show no cycle.
        cycle = {"month": 12, "day": days, "second": 86_400, "number": 1}[self.unit]
        count = round(cycle / self.size)
        return count if abs(count * self.size - cycle) < 1e-6 else 1


def seasonal_naive(
    history: Mapping[Hashable, Mapping[int, float]],
    wanted: Iterable[tuple[Hashable, int]],
    season: int,
) -> list[float]:
    """For each wanted series and step, that series' latest value at the same point of a season.

    A series without one gives its last value, and a new series the mean of the others' last.
    """
    in_season, last = {}, {}
    for series, values in history.items():
        for step in sorted(values):
            in_season[series, step % season] = last[series] = values[step]
    usual = sum(last.values()) / len(last)
    return [in_season.get((each, step % season), last.get(each, usual)) for each, step in wanted]
