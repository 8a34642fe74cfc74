"""Give a table's columns of numbers plain digits, decimal points and no thousands marks."""

import re

from socratic.tasks.reading.numbers import (
    COMMA_NUMBER,
    HALF_WIDTH,
    POINT_NUMBER,
    are_amounts,
    is_amount,
    is_missing,
)
from socratic.tasks.reading.table import Table, some

_SHAPE = bytes.maketrans(b"\x01012345678", b"0999999999")
_FULL_WIDTH = re.compile(rb"\xef\xbc[\x90-\x99][^\0]*")  # Such a digit, and the rest of its cell.
_POINTS = bytes.maketrans(b",", b".")


def use_ascii_digits(table: Table) -> None:
    """Rewrite full-width numbers, which pandas reads as text, in columns of numbers alone."""
    rows = (row for row in table.packed if not row.isascii())
    places = {row.count(0, 0, cell.start()) for row in rows for cell in _FULL_WIDTH.finditer(row)}
    for name in (table.names[place] for place in places):
        cells = [cell.translate(HALF_WIDTH) for cell in table.column(name)]
        if are_amounts(cells):
            table.replace(name, cells)


def use_decimal_points(table: Table, like: Table | None) -> None:
    if table.separator is None or not any(b"," in row for row in table.packed):
        # Between semicolons a comma is the usual mark, so it is worth knowing that this has none.
        has_points = table.separator == ";" and decimal_mark_shown(table, table.names) == "."
        table.decimal = "." if has_points else like.decimal if like else None
        if table.decimal != ",":
            return
    columns, commas_in_text = _shapes(table)
    commas, points, either = _by_mark(columns)
    if points and table.separator == ",":
        commas = []  # Beside decimal points, a quoted "1,2" is more likely a list.
    if commas or points:
        table.decimal = "." if points else ","
    else:
        table.decimal = (like and like.decimal) or ("," if table.separator == ";" else None)
    if table.decimal == ",":
        commas += either
    elif table.decimal is None and either:
        table.warnings.append(
            f"In {some(table.names[place] for place in either)} of {table.file}, a number such as "
            "1,234 could have a decimal or a thousands mark. The cells were left as they are."
        )
    if thousands := [place for place in points if any("," in shape for shape in columns[place])]:
        _convert(table, thousands, b",")
    if not commas:
        return
    grouped = any(re.search(r"[^\d,+eE-]", shape) for place in commas for shape in columns[place])
    kept = any("," in shape for place in columns.keys() - commas for shape in columns[place])
    if grouped or kept or commas_in_text:
        _convert(table, commas, b".")
    else:  # Every comma in the table is a decimal one, and this is faster.
        for index, row in enumerate(table.packed):
            table.packed[index] = row.replace(b",", b".")


def decimal_mark_shown(table: Table, names: list[str]) -> str | None:
    """The decimal mark that these columns must have: a comma for 2,5, and neither for 2,500."""
    wanted, shapes = set(names), _shapes(table)[0]
    commas, points, _ = _by_mark({at: s for at, s in shapes.items() if table.names[at] in wanted})
    return "." if points else "," if commas else None


def _by_mark(columns: dict[int, set[str]]) -> tuple[list[int], list[int], list[int]]:
    """The columns that have decimal commas, decimal points, and marks that could be either."""
    commas, points, either = list[int](), list[int](), list[int]()
    for place, shapes in columns.items():
        as_comma, as_point = (all(map(x.fullmatch, shapes)) for x in (COMMA_NUMBER, POINT_NUMBER))
        if any(re.search("[.,]", shape) for shape in shapes) and (as_comma or as_point):
            (either if as_comma and as_point else commas if as_comma else points).append(place)
    return commas, points, either


def _shapes(table: Table) -> tuple[dict[int, set[str]], bool]:
    """The few shapes, such as 99,9, of each column of numbers, and whether others have commas."""
    width, commas_in_text = len(table.names), False
    shapes: dict[int, set[str]] = {place: set() for place in range(width)}
    for rows in table.blocks():
        # A lone zero before the mark is kept, because 0,125 cannot be thousands.
        chunk = b"\0" + b"\0".join(rows)
        for lone in (b"\x000,", b"-0,", b"\x000.", b"-0."):
            chunk = chunk.replace(lone, lone.replace(b"0", b"\1"))
        cells = chunk[1:].translate(_SHAPE).split(b"\0")
        for place in range(width):
            if place in shapes:
                found = (cell.decode().strip() for cell in set(cells[place::width]))
                new = {shape for shape in found if not is_missing(shape)} - shapes[place]
                shapes[place] |= new
                if not all(map(is_amount, new)):
                    commas_in_text |= any("," in shape for shape in shapes.pop(place))
            elif not commas_in_text:
                commas_in_text = b"," in b"".join(cells[place::width])
    return shapes, commas_in_text


def _convert(table: Table, places: list[int], thousands: bytes) -> None:
    """In these columns, remove the marks of thousands and make any comma that is left a point."""
    width = len(table.names)
    for block, rows in enumerate(table.blocks()):
        cells, start = b"\0".join(rows).split(b"\0"), block * table.block_size
        for place in places:
            column = b"\0".join(cells[place::width]).translate(_POINTS, thousands + b" '")
            for space in ("\xa0", "\u202f", "’"):
                column = column.replace(space.encode(), b"")
            cells[place::width] = column.split(b"\0")
        for row, first in enumerate(range(0, len(cells), width), start):
            table.packed[row] = b"\0".join(cells[first : first + width])
