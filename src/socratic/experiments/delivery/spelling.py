"""Spell the cells of new rows as the run's own tables do, since that is all that the code knows."""

import re
import unicodedata
import warnings
from collections.abc import Sequence

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from socratic.run.errors import InputError
from socratic.tasks.reading.numbers import is_missing, is_number
from socratic.tasks.reading.table import fold, some


def spelt_like(cells: Sequence[str], known: Sequence[str], name: str, file: str) -> list[str]:
    """A column's cells, with the accents, gaps, truth values and dates of the `known` ones."""
    seen = set(known)
    cells = [cell if cell in seen else unicodedata.normalize("NFC", cell) for cell in cells]
    values = sorted(cell for cell in seen if not is_missing(cell))
    gaps, unseen = sorted(seen.difference(values)), set(cells) - seen
    if values and all(map(is_number, values)):
        if wrong := sorted(c for c in unseen if not is_missing(c) and not _is_float(c)):
            raise InputError(
                f"{file} has {some(wrong, 3)} in {name!r}, where training had only numbers."
            )
        new = {cell: (gaps or [""])[0] for cell in unseen if is_missing(cell)}
        if not any("." in cell for cell in values):
            new |= {cell: cell.removesuffix(".0") for cell in unseen if cell.endswith(".0")}
    elif set(truths := {fold(cell): cell for cell in values}) <= {"true", "false"}:
        new = {cell: truths.get(fold(cell), cell) for cell in unseen}
    else:
        new = _dates_like(sorted(c for c in set(cells) if not is_missing(c)), values, name)
    if "" in unseen and len(gaps) == 1:  # A DataFrame does not keep how a gap was written.
        new[""] = gaps[0]
    return [new.get(cell, cell) for cell in cells]


def _is_float(cell: str) -> bool:
    return is_number(cell) or fold(cell).lstrip("+-") == "inf"


def _dates_like(cells: list[str], known: list[str], name: str) -> dict[str, str]:
    """Each date in the format of the known ones. Empty unless those are dates of another format."""
    wanted = _formats(known)
    if not wanted or not cells or any(_fits(cells, each) for each in wanted):
        return {}
    given = ["ISO8601"] if _fits(cells, "ISO8601") else _formats(cells)
    try:
        readings = [pd.to_datetime(cells, format=theirs) for theirs in given]
    except ValueError:  # They are in several time zones.
        readings = []
    options = {tuple(dates.strftime(ours)) for dates in readings for ours in wanted}
    if len(options) != 1:
        raise InputError(
            f"The dates in {name!r}, such as {cells[0][:60]!r}, cannot be read with certainty. "
            f"Write them as in training, such as {known[0]!r}."
        )
    return dict(zip(cells, options.pop(), strict=True))


def _formats(cells: list[str]) -> list[str]:
    """The date formats that all of the cells fit. A year is never followed by the day."""
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(cells[0], dayfirst=first) for first in (False, True)}
    dated = (each for each in guesses if each and "%d" in each and not re.match("%Y.?%d", each))
    return sorted(each for each in dated if _fits(cells, each))


def _fits(cells: list[str], form: str) -> bool:
    try:
        pd.to_datetime(cells, format=form, utc=True)
    except ValueError:
        return False
    return True
