"""What a run forecasts, and the rows of the periods that follow a cut-off.

A cut-off is the step of the last period that a fit may see. Its window is the `horizon` periods
after it.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

from socratic.run.errors import InputError
from socratic.tasks.forecast.times import Times
from socratic.tasks.reading.numbers import to_number
from socratic.tasks.reading.table import Table, pack, some

YARDSTICK = "the seasonal naive forecast"
NEXT_ROWS = "next.csv"  # In `best/delivered/`: each series, with the periods after the last.


@dataclass(frozen=True)
class Forecast:
    """It is stored with the task."""

    horizon: int
    time: str
    series: list[str]  # The columns that name a series. None, if the table is one series.
    times: Times
    validation: list[int]  # Cut-offs, the earliest first.
    holdout: list[int]
    last: int  # The step of the latest labelled row.
    # For each side table that is cut off too, by its path under `data/`: its columns of times.
    dated: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def stored(cls, values: Any) -> Self:
        return cls(**values | {"times": Times.stored(values["times"])})

    @property
    def keys(self) -> list[str]:
        """The columns that say what a row is a forecast of."""
        return [*self.series, self.time]

    @property
    def ahead(self) -> str:
        """The horizon in words, such as "6 months"."""
        return self.times.length(self.horizon)

    def steps(self, rows: Table) -> list[int]:
        return self.times.steps(rows.cells(self.time))

    def series_of(self, rows: Table) -> list[bytes]:
        return list(rows.select(self.series)) if self.series else [b""] * len(rows)

    def until(self, cutoff: int, rows: Table) -> Table:
        return rows.take(at for at, step in enumerate(self.steps(rows)) if step <= cutoff)

    def window(self, cutoff: int, steps: list[int]) -> list[int]:
        """The places of those steps that are in a cut-off's window."""
        return [at for at, step in enumerate(steps) if 0 < step - cutoff <= self.horizon]

    def require_one_row_each(self, rows: Table) -> None:
        seen = set()
        for place, key in enumerate(self.row_keys(rows)):
            if key in seen:
                cells = dict(zip(rows.names, rows.row(place), strict=True))
                example = " and ".join(f"{name} {cells[name]!r}" for name in self.keys)
                raise InputError(
                    f"{rows.file} has two rows for {example}. Name all the columns that tell "
                    "series apart in --series, with commas. Or make one row of the two."
                )
            seen.add(key)

    def require_on_time(self, rows: Table) -> None:
        """For rows that are added later, whose times must continue the table's."""
        for cell in set(rows.cells(self.time)):
            with suppress(ValueError):
                if self.times.is_on_time(self.times.read(cell)):
                    continue
            raise InputError(
                f"{rows.file} has {cell[:60]!r} in {self.time!r}, and the run's times are "
                f"{self.times.length(1)} apart. The next is {self.times.cell_at(self.last + 1)}."
            )

    def row_keys(self, rows: Table) -> list[tuple[bytes, int]]:
        return list(zip(self.series_of(rows), self.steps(rows), strict=True))

    def outside_window(self, rows: Table) -> str | None:
        """What to tell a user whose rows are not all in the periods after the last labelled one."""
        try:
            steps = self.steps(rows)
        except ValueError:
            return f"Some rows of {rows.file} have no time in {self.time!r}."
        if not (outside := sorted(set(range(len(rows))) - set(self.window(self.last, steps)))):
            return None
        furthest = max(outside, key=steps.__getitem__)
        return (
            f"The forecast is for the {self.ahead} after {self.times.cell_at(self.last)}, and "
            f"{len(outside):,} rows of {rows.file} are for other times, such as "
            f"{some(rows.take([furthest]).column(self.time))}."
        )

    def next_rows(self, cutoff: int, history: Table, names: list[str], first_id: int) -> Table:
        """Each series' rows for a window, with these columns, of which the first is the id.

        A column that is not `known_ahead` has the cells of the series' latest row.
        """
        steps, parts = self.steps(history), self._calendar_columns(history, names[1:])
        latest = dict(
            sorted(
                zip(self.series_of(history), range(len(history)), strict=True),
                key=lambda each: steps[each[1]],
            )
        )
        packed: list[bytes] = []
        window = range(cutoff + 1, cutoff + self.horizon + 1)
        times = [self._cells_at(step, parts) for step in window]
        for series in sorted(latest):
            cells = dict(zip(history.names, history.row(latest[series]), strict=True))
            for time in times:
                row = cells | time | {names[0]: str(first_id + len(packed))}
                packed.append(pack([row[name] for name in names]))
        return Table("test.csv", names, packed)

    def known_ahead(self, history: Table, names: list[str]) -> list[str]:
        """Those of the columns whose future cells follow from the series and the time."""
        known = {*self.keys, *self._calendar_columns(history, names)}
        known.update(self.fixed_columns(history, [name for name in names if name not in known]))
        return [name for name in names if name in known]

    def _cells_at(self, step: int, parts: dict[str, str]) -> dict[str, str]:
        calendar = self.times.calendar_at(step)
        cells = {name: str(calendar[part]) for name, part in parts.items()}
        return cells | {self.time: self.times.cell_at(step)}

    def _calendar_columns(self, history: Table, names: list[str]) -> dict[str, str]:
        """The part of the calendar, such as the month, that each of some columns always equals."""
        steps, calendar_at, found = self.steps(history), cache(self.times.calendar_at), {}
        for name in (name for name in names if name not in self.keys):
            parts = list(calendar_at(steps[0]))
            for step, cell in zip(steps, history.cells(name), strict=True):
                if not (parts := [p for p in parts if calendar_at(step)[p] == to_number(cell)]):
                    break
            else:
                found[name] = parts[0]
        return found

    def fixed_columns(self, history: Table, names: list[str]) -> Iterator[str]:
        """The columns that have never changed within a series, such as a shop's town."""
        series = self.series_of(history)
        for name in names:
            first: dict[bytes, str] = {}
            pairs = zip(series, history.cells(name), strict=True)
            if all(first.setdefault(each, cell) == cell for each, cell in pairs):
                yield name
