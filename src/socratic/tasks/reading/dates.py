"""Put the cells of a `--time` column in order."""

import re
from datetime import UTC, datetime

import numpy as np

from socratic.run.errors import InputError
from socratic.tasks.reading.numbers import to_numbers
from socratic.tasks.scoring.metrics import Array

_NUMERIC_DATE = re.compile(r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d\d)\b[ ,T]*(.*)")
_DOTTED_MONTH = re.compile(r"(0[1-9]|1[0-2])\.((19|20)\d\d)")
_RUN_TOGETHER = re.compile(r"([0-3]?\d)([0-3]\d)((?:19|20)\d\d)")


def read_times(cells: list[str], name: str) -> Array:
    """A number for each cell that grows with time."""
    distinct = list(dict.fromkeys(cells))
    if all(_DOTTED_MONTH.fullmatch(cell) for cell in distinct):  # 03.2024 is no decimal number.
        return np.array([int(cell[3:] + cell[:2]) for cell in cells])
    if all(map(_RUN_TOGETHER.fullmatch, distinct)):  # 31012024 does not grow with time.
        return read_times([_RUN_TOGETHER.sub(r"\1/\2/\3", cell) for cell in cells], name)
    numbers = to_numbers(cells)
    if not np.isnan(numbers).any():
        return numbers
    dated = [match for cell in distinct if (match := _NUMERIC_DATE.fullmatch(cell.strip()))]
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in dated)
    month_first = any(int(match[3]) > 12 for match in dated)
    seconds = _read_all(distinct, name, day_first and not month_first)
    if dated and not day_first and not month_first:
        other = _read_all(distinct, name, True)
        if sorted(distinct, key=seconds.__getitem__) != sorted(distinct, key=other.__getitem__):
            example = next(match[0] for match in dated if int(match[1]) != int(match[3]))
            raise InputError(
                f"--time {name} is ambiguous: {example!r} could have the day or the month first. "
                "Write the dates as 2024-01-31."
            )
    return np.fromiter(map(seconds.__getitem__, cells), float)


def _read_all(cells: list[str], name: str, day_first: bool) -> dict[str, float]:
    seconds = {}
    for cell in cells:
        try:
            moment = _read(cell.strip(), day_first)
            seconds[cell] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError):
            found = f"{cell[:60]!r}, which is no date like the others" if cell else "an empty cell"
            raise InputError(
                f"--time {name} has {found}. Give every row a number or a date, such as 2024-01-31."
            ) from None
    return seconds


def _read(cell: str, day_first: bool) -> datetime:
    if match := _NUMERIC_DATE.fullmatch(cell):
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        year = match[4] if len(match[4]) == 4 else datetime.strptime(match[4], "%y").year
        cell = f"{year}-{month:0>2}-{day:0>2} {match[5]}".strip()
        datetime.fromisoformat(cell[:10])  # Else the parser below would swap a month of 13.
    elif match := re.fullmatch(r"(\d{4})[ -]?Q([1-4])", cell, re.IGNORECASE):
        cell = f"{match[1]}-{3 * int(match[2]):02}-01"
    try:
        return datetime.fromisoformat(cell)
    except ValueError:
        from dateutil.parser import parse

        moment = parse(cell, default=datetime(4, 1, 1))
        if moment.year == 4:  # Without a year there is no telling the past from the future.
            raise
        return moment
