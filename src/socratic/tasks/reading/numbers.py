"""Numbers as people write them."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from socratic.tasks.scoring.metrics import Array

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", ".", "\\n"}
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/\d]+[!?]")
_PLAIN_NUMBER = re.compile(rb" *[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?) *", re.IGNORECASE)
_GAP = " \xa0\u202f'’"
_CURRENCY = re.compile(r"^([+-]?)[$€£¥₹]\s*|\s*[$€£¥₹%]$")


def _number(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d*|[1-9]\d{{0,2}}([{thousands}{_GAP}]\d{{3}})+"
    return re.compile(rf"[+−-]?(?=[{decimal}]?\d)({whole})([{decimal}]\d*)?([eE][+-]?\d+)?")


COMMA_NUMBER, POINT_NUMBER = _number(",", "."), _number(".", ",")


def is_missing(cell: str) -> bool:
    """Whether a cell in a column of numbers stands for no value."""
    return cell.strip().lower() in _MISSING or bool(_SPREADSHEET_ERROR.fullmatch(cell))


def to_number(cell: str) -> float:
    """A cell's finite value, or NaN."""
    try:
        value = float(cell.replace("−", "-"))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) and "_" not in cell else math.nan


def to_numbers(cells: Sequence[str]) -> Array:
    """Each cell's `to_number`, five times as fast where all are plain."""
    with suppress(ValueError):
        values = np.fromiter(map(float, cells), float)
        if np.isfinite(values).all() and "_" not in "".join(cells):
            return values
    return np.fromiter(map(to_number, cells), float)


def split_numbers(cells: list[bytes]) -> tuple[Array, set[str]]:
    """The values of the cells that pandas reads as numbers, and the text of all other cells."""
    filled = list(filter(None, cells))
    empty = {""} if len(filled) < len(cells) else set[str]()
    if not b"".join(filled).translate(None, b"0123456789.+-eE"):
        with suppress(ValueError):
            return np.fromiter(map(float, filled), float), empty
    distinct = set(filled)
    others = {cell for cell in distinct if not _PLAIN_NUMBER.fullmatch(cell)}
    numbers = np.fromiter(map(float, distinct - others), float)
    return numbers, empty.union(map(bytes.decode, others))


def is_number(cell: str) -> bool:
    return not math.isnan(to_number(cell))


def is_amount(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return bool(POINT_NUMBER.fullmatch(cell.strip()) or COMMA_NUMBER.fullmatch(cell.strip()))


def are_amounts(cells: Sequence[str]) -> bool:
    """Whether a column holds numbers, and otherwise only gaps."""
    return any(map(is_amount, cells)) and all(is_amount(c) or is_missing(c) for c in cells)


def plain_amounts(cells: list[str], decimal: str | None) -> list[str] | None:
    """Amounts such as $1,234.50 as plain numbers, if all are amounts and their mark is certain."""
    if not all(re.search(r"\d", cell) or is_missing(cell) for cell in cells):
        return None
    bare = [_CURRENCY.sub(r"\1", cell.strip()).replace("−", "-") for cell in cells]
    given = [cell for cell in bare if not is_missing(cell)]
    styles = {".": POINT_NUMBER, ",": COMMA_NUMBER}
    marks = [mark for mark, style in styles.items() if all(map(style.fullmatch, given))]
    if len(marks) == 2:
        dollars = any(re.search("[$£]", cell) for cell in cells)
        unmarked = not any(re.search("[.,]", cell) for cell in given)
        marks = ["."] if dollars or unmarked else [decimal] if decimal else []
    if not marks:
        return None
    dropped = _GAP + ("," if marks[0] == "." else ".")
    return [cell.translate(str.maketrans(marks[0], ".", dropped)) for cell in bare]
