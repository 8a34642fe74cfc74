"""Numbers as people write them."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import filterfalse
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # numpy is imported late, since `socratic predict` does without it.
    from socratic.tasks.scoring.metrics import Array

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", ".", "\\n"}
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/\d]+[!?]")
_PLAIN_NUMBER = re.compile(rb" *[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?) *", re.IGNORECASE)
_GAP = " \xa0\u202f'’"
HALF_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # For str.translate.
_UNIT = re.compile(r"[$€£¥₹%]")
_NEGATIVE = re.compile(r"\(\s*(.+?)\s*\)|[−-]\s*(.+)|(.+?)\s*-")  # (5), -5 and 5-


def _number(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d*|[1-9]\d{{0,2}}([{thousands}{_GAP}]\d{{3}})+"
    return re.compile(rf"[+−-]?(?=[{decimal}]?\d)({whole})([{decimal}]\d*)?([eE][+-]?\d+)?")


COMMA_NUMBER, POINT_NUMBER = _number(",", "."), _number(".", ",")
_STYLES = {".": POINT_NUMBER, ",": COMMA_NUMBER}
_TO_PLAIN = {".": str.maketrans("", "", _GAP + ","), ",": str.maketrans(",", ".", _GAP + ".")}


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


def to_numbers(cells: Sequence[str]) -> "Array":
    """Each cell's `to_number`, five times as fast where all are plain."""
    import numpy as np

    with suppress(ValueError):
        values = np.fromiter(map(float, cells), float)
        if np.isfinite(values).all() and "_" not in "".join(cells):
            return values
    return np.fromiter(map(to_number, cells), float)


def split_numbers(cells: Collection[bytes], gaps: Iterable[str]) -> tuple[list[float], set[str]]:
    """The finite values of the cells that pandas reads as numbers, and the text of other cells.

    It is fastest where the other cells are empty, or among the expected `gaps`.
    """
    others = {gap for gap in (b"", *map(str.encode, gaps)) if gap in cells}
    rest = list(filterfalse(others.__contains__, cells)) if others else cells
    if not b"".join(rest).translate(None, b"0123456789.+-eE"):
        with suppress(ValueError):
            if math.isfinite(sum(numbers := list(map(float, rest)))):
                return numbers, set(map(bytes.decode, others))
    others.update(filterfalse(_PLAIN_NUMBER.fullmatch, set(rest)))
    numbers = list(filter(math.isfinite, map(float, set(rest) - others)))
    return numbers, set(map(bytes.decode, others))


def is_number(cell: str) -> bool:
    return not math.isnan(to_number(cell))


def is_amount(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return bool(POINT_NUMBER.fullmatch(cell.strip()) or COMMA_NUMBER.fullmatch(cell.strip()))


def are_amounts(cells: Sequence[str]) -> bool:
    """Whether a column holds numbers, and otherwise only gaps."""
    return any(map(is_amount, cells)) and all(is_amount(c) or is_missing(c) for c in cells)


def units_of(cells: Iterable[str]) -> dict[str, str]:
    """Each currency sign or % among these cells, with a cell that has it. "" is for no sign."""
    units: dict[str, str] = {}
    for cell in cells:
        if re.search("[1-9]", cell):  # Zero is zero in any unit.
            units.setdefault("".join(_UNIT.findall(cell)), cell)
    return units


def bare_amount(cell: str) -> str:
    """An amount without its unit, also from a spreadsheet's accounting format.

    >>> bare_amount("$(1,250.00)"), bare_amount(" $ -   "), bare_amount("12,5 %")
    ('-1,250.00', '0', '12,5')
    """
    bare, units = _UNIT.subn("", cell.translate(HALF_WIDTH), count=1)
    bare = bare.strip()
    if units and bare in ("-", "–", "-??"):
        return "0"
    negative = _NEGATIVE.fullmatch(bare)
    return "-" + "".join(filter(None, negative.groups())) if negative else bare


def marks_of(amount: str) -> list[str]:
    """The decimal marks with which an amount can be read: both for 1,234 and for 5."""
    return [mark for mark, style in _STYLES.items() if style.fullmatch(amount)]


def with_point(amount: str, decimal: str) -> str:
    """An amount with this decimal mark as a plain number."""
    return amount.translate(_TO_PLAIN[decimal])


def plain_amounts(cells: list[str], decimal: str | None) -> list[str] | None:
    """Amounts such as $1,234.50 as plain numbers, if all are amounts and their mark is certain."""
    bare = {cell: bare_amount(cell) for cell in set(cells) if not is_missing(cell)}
    marks = [mark for mark, style in _STYLES.items() if all(map(style.fullmatch, bare.values()))]
    if len(marks) == 2:
        dollars = any(re.search("[$£]", cell) for cell in bare)
        unmarked = not any(re.search("[.,]", cell) for cell in bare)
        marks = ["."] if dollars or unmarked else [decimal] if decimal else []
    if not marks:
        return None
    return [with_point(bare[cell], marks[0]) if cell in bare else cell.strip() for cell in cells]
