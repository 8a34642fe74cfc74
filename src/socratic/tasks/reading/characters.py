"""Give one spelling to characters that Unicode has in two forms."""

import re
import unicodedata
from collections.abc import Iterable

from socratic.tasks.reading.numbers import HALF_WIDTH, are_amounts
from socratic.tasks.reading.table import Table

_FULL_WIDTH = re.compile(rb"\xef\xbc[\x90-\x99][^\0]*")  # Such a digit, and the rest of its cell.


def use_ascii_digits(table: Table) -> None:
    """Rewrite full-width numbers, which pandas reads as text, in columns of numbers alone."""
    rows = (row for row in table.packed if not row.isascii())
    places = {row.count(0, 0, cell.start()) for row in rows for cell in _FULL_WIDTH.finditer(row)}
    for name in (table.names[place] for place in places):
        cells = [cell.translate(HALF_WIDTH) for cell in table.column(name)]
        if are_amounts(cells):
            table.replace(name, cells)


def compose_accents(table: Table, names: Iterable[str]) -> None:
    """Join each letter and its separate accent, as macOS writes them, in these columns."""
    texts = (row.decode() for row in table.packed if not row.isascii())
    if all(unicodedata.is_normalized("NFC", text) for text in texts):
        return
    for name in filter(None, map(table.find, names)):
        table.replace(name, [unicodedata.normalize("NFC", cell) for cell in table.column(name)])
