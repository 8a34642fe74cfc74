"""Find the header and the data among a file's rows, leaving out titles, notes and totals."""

import math
import re
import unicodedata
from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from socratic.run.errors import InputError
from socratic.tasks.reading.numbers import are_amounts, is_amount, is_missing, plain_amounts
from socratic.tasks.reading.table import Table, fold, pack, require_few_rows, some, unpack

MOST_COLUMNS = 20_000
_YEAR = re.compile(r"(1[89]|20|21)\d\d")
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale"}

NumberedRow = tuple[int, list[str]]


def table_from_rows(
    file: str,
    lines: Iterable[tuple[int, bytes]],
    *,
    named: bool,
    ragged: bool = False,
    expected: Collection[str] = (),
) -> Table:
    """The table in these numbered, packed rows.

    `named` says that there is a header, and `ragged` that a row may lack its last cells. With
    `expected` names these are rows to predict: the names show the header, and no row is guessed
    to be something else.
    """
    blank: list[int] = []  # The numbers of empty lines.
    filled = _filled(lines, blank)
    top = list(islice(filled, 100))
    if not top:
        raise InputError(f"{file} is empty.")
    head = [(number, unpack(row)) for number, row in top]
    known = _row_with_names(head, expected) if named and expected else None
    if not named:
        start = next((place for place, (_, row) in enumerate(head) if row[1:]), 0)
    else:
        start = _find_header(head) if known is None else known
    header, below = head[start][1], [row for _, row in head[start + 1 :]]
    warnings = []
    if not named:
        header = [str(place) for place in range(1, len(header) + 1)]
    elif known is None and _looks_like_data(header, below):
        warnings.append(
            f"The first row of {file} ({some(header, 3)}) looks like data, but was taken for the "
            "header. If there is none, give --no-header, which names the columns 1, 2 and so on."
        )
    wider = named and below and all(len(row) == len(header) + 1 and row[-1] for row in below)
    # In a few new rows, one cell too many is more likely a decimal comma.
    if wider and (not expected or _has_numbered_rows(below)):
        header = ["", *header]  # R leaves out the cell above its row names.
    width, packed, footer = len(header), list[bytes](), list[NumberedRow]()
    if width > MOST_COLUMNS:
        raise InputError(f"{file} has {width:,} columns, and the limit is {MOST_COLUMNS:,}.")
    empty_rows, passed = list[int](), bisect(blank, head[start][0] if named else 0)
    for number, row in chain(top[start + named :], filled):
        if row.count(0) != width - 1:
            cells = unpack(row)
            if len(cells) == 1 and not ragged:
                footer.append((number, cells))
                continue
            if any(map(str.strip, cells[width:])) or (
                len(cells) < _filled_width(header) and not ragged
            ):
                raise _width_error(file, (number, cells), width)
            row = pack((cells + [""] * width)[:width])
        if footer:
            raise _width_error(file, footer[0], width)
        while passed < len(blank) and blank[passed] < number:
            empty_rows.append(len(packed))
            passed += 1
        if not named or row != top[start][1]:  # Files joined end to end repeat the header.
            packed.append(row)
        elif expected:
            empty_rows.append(len(packed))
    require_few_rows(file, len(packed))
    table = Table(file, name_columns(file, header), packed, warnings=warnings)
    table.empty_rows = empty_rows
    if footer:
        table.warnings.append(f"{file} was read up to line {footer[0][0]}, where a note begins.")
    _drop_empty_columns(table, header)
    if not expected and len(table) >= 10:
        _drop_units(table)
    if _ends_with_total(table) and (_is_sum(table) if expected else len(table) >= 10):
        del table.packed[-1]
        table.warnings.append(f"The last row of {table.file} is a total: left out.")
    return table


def name_columns(file: str, header: list[str]) -> list[str]:
    """The names without stray spaces. A column without a name gets the one that pandas gives."""
    cleaned = (name.replace("\ufeff", "").replace("\u200b", "").strip() for name in header)
    names = [unicodedata.normalize("NFC", name) for name in cleaned]
    names = [name or f"Unnamed: {place}" for place, name in enumerate(names)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{file} has {count} columns named {name!r}. Its first row must give each its own "
            "name. If that row is data, give --no-header."
        )
    return names


def _filled(lines: Iterable[tuple[int, bytes]], blank: list[int]) -> Iterator[tuple[int, bytes]]:
    """The rows that have a cell. The numbers of the others are added to `blank`."""
    for line in lines:
        if line[1].strip(b"\0 \t\xc2\xa0"):
            yield line
        else:
            blank.append(line[0])


def _row_with_names(head: list[NumberedRow], names: Collection[str]) -> int | None:
    """The first of the rows that have the most of these names, if any has one."""
    if len(head[0][1]) > 1 and set(head[0][1]).issubset(names):
        return 0
    folded, best, most = set(map(fold, names)), None, 0
    for place, (_, row) in enumerate(head):
        if len(row) > most and (count := len(folded.intersection(map(fold, row)))) > most:
            best, most = place, count
        if most > max(1, len(row) / 2):
            break
    return best


def _has_numbered_rows(rows: list[list[str]]) -> bool:
    return len(rows) > 2 and all(row[0] == str(place) for place, row in enumerate(rows, 1))


def _filled_width(row: list[str]) -> int:
    return max((place for place, cell in enumerate(row, 1) if cell.strip()), default=0)


def _find_header(head: list[NumberedRow]) -> int:
    """The first row that is about as full as the table's and is not a title set apart from it."""
    counts = [sum(bool(cell.strip()) for cell in row) for _, row in head]
    usual = sorted(counts)[len(counts) // 2]
    for place, (number, row) in enumerate(head[:-1]):
        next_number, next_row = head[place + 1]
        wordy = all(_is_word(cell) or not cell for cell in next_row)
        numeric_below = any(not all(map(_is_word, filter(None, r))) for _, r in head[place + 2 :])
        header_follows = wordy and numeric_below and counts[place + 1] >= counts[place]
        if header_follows and (next_number > number + 1 or counts[place + 1] > counts[place] + 1):
            continue
        if row[0].startswith("# ") and (header_follows or next_row[0].startswith("#")):
            continue
        if counts[place] >= usual or (counts[place] == usual - 1 and _has_row_names(row, next_row)):
            return place
        if counts[place] > max(1, usual / 2) and not header_follows and len(row) >= len(next_row):
            return place
    return 0


def _looks_like_data(first: list[str], below: list[list[str]]) -> bool:
    """Whether some of the row's cells are like those below them, and none names numbers."""
    alike = []
    for cell, column in zip(map(str.strip, first), zip(*below, strict=False), strict=False):
        if is_missing(cell):
            continue
        cells = [each.strip() for each in column]
        if not are_amounts(cells):
            if cell in cells:
                alike.append(cell)
        elif not is_amount(cell):
            return False
        elif not _YEAR.fullmatch(cell) or all(map(_YEAR.fullmatch, cells)):
            alike.append(cell)
    # pandas numbers the columns that have no name, and so does --no-header.
    counted = ([str(start + place) for place in range(len(alike))] for start in (0, 1))
    return bool(alike) and not (len(alike) > 1 and alike in counted)


def _has_row_names(row: list[str], below: list[str]) -> bool:
    return not row[0].strip() or not all(map(_is_word, below))


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and fold(cell) not in ("na", "nan", "null")


def _drop_empty_columns(table: Table, header: list[str]) -> None:
    unnamed = [place for place, name in enumerate(header) if not name.strip()]
    empty = [place for place in unnamed if not any(row[place].strip() for row in table.rows())]
    if empty:
        table.drop([table.names[place] for place in empty])


def _drop_units(table: Table) -> None:
    first, *body = table.take(range(min(len(table) - 1, 100))).rows()
    columns = enumerate(zip(*body, strict=True))
    numeric = {place for place, cells in columns if are_amounts(cells)}
    units = [first[place] for place in numeric if not is_missing(first[place])]
    others = [cell for place, cell in enumerate(first) if place not in numeric and _is_word(cell)]
    if len(units) > bool(others) and not any(re.match(r"\W*\d+(?!/)", cell) for cell in units):
        del table.packed[0]
        table.warnings.append(f"The row under the header of {table.file} holds units: left out.")


def _ends_with_total(table: Table) -> bool:
    last = zip(table.names, table.row(-1), strict=True) if len(table) else ()
    words = [(name, cell) for name, cell in last if _is_word(cell)]
    name, word = words[0] if len(words) == 1 else ("", "")
    return fold(word).rstrip(":") in _TOTALS and table.column(name).count(word) == 1


def _is_sum(table: Table) -> bool:
    """Whether some number in the last row is the sum of those above it."""
    for name in table.names if len(table) > 2 else []:
        cells = table.column(name)
        if plain := plain_amounts(cells, ".") or plain_amounts(cells, ","):
            *above, last = (0 if is_missing(cell) else float(cell) for cell in plain)
            if last and math.isclose(sum(above), last, rel_tol=1e-3):
                return True
    return False


def _width_error(file: str, line: NumberedRow, width: int) -> InputError:
    return InputError(
        f"Line {line[0]} of {file} has {len(line[1])} cells, and the header has {width}. Mend or "
        "remove it. A cell that holds the separator, such as a decimal comma, needs quotes. Where "
        "spaces align the columns, an empty cell needs NA."
    )
