"""Read CSV and its kin, whatever their separator."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, pairwise, takewhile
from pathlib import Path
from typing import Any

from socratic.run.errors import InputError
from socratic.tasks.reading.arff import is_arff, read_arff
from socratic.tasks.reading.encoding import ENCODING_HINT, open_text
from socratic.tasks.reading.find_header import table_from_rows
from socratic.tasks.reading.numbers import is_amount
from socratic.tasks.reading.table import Table, are_too_many, fold, pack, require_few_rows

_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_USUAL = "\t;|,"  # A comma comes last, since it also stands in numbers and sentences.
_RARE = " :^~"  # These are common in texts, paths and times, so the header must have them too.
_NOT_ROWS = 100  # Lines that a title, a header and a footnote may take.
# Of a line, only this matters: its quotes, its end, and whether it holds anything.
_OUTLINE = bytes(10 if byte in b"\r\n" else byte if byte == 34 else 120 for byte in range(256))
_LONGEST_NAME = 1000
_NO_SEPARATOR = "\x1f"
# A cell among aligned columns: up to the next space, or up to the next run of spaces.
_ALIGNED = [re.compile(r'"([^"]*)"|(\S+)'), re.compile(r'"([^"]*)"|(\S+(?: \S+)*)')]


def read_delimited(
    path: Path, limit: int | None, encoding: str | None, header: bool, expected: Collection[str]
) -> Table:
    csv.field_size_limit(2**31 - 1)
    with open_text(path, encoding) as file:
        head = list(islice(file, 200))
        lines = _text_lines(path.name, chain(head, file))
        if path.suffix.lower() == ".arff" or is_arff(head):
            return read_arff(path.name, lines, limit)
        declared = _DECLARED.fullmatch(head[0]) if head else None
        if declared:
            head[0] = "\n"
        filled = [line for line in _text_lines(path.name, head) if line.strip()]
        heading = _first_row(head)
        rare = "".join(mark for mark in _RARE if mark in heading)
        if header and _has_one_column(filled, expected):
            dialect: dict[str, Any] = {"delimiter": _NO_SEPARATOR, "skipinitialspace": False}
            cell = None
        else:
            dialect = _sniff(filled, declared[1] if declared else _USUAL, "" if declared else rare)
            cell = _aligned_cell(filled, dialect) if " " in rare and not declared else None
        if cell or dialect["delimiter"] == " ":
            _clear_comments(head)
        rows = _aligned_rows(lines, cell) if cell else _rows(path.name, lines, dialect)
        table = table_from_rows(path.name, islice(rows, limit), named=header, expected=expected)
    table.separator = " " if cell else dialect["delimiter"]
    return table


def require_few_lines(path: Path) -> None:
    """Count a text file's rows without keeping them. Empty and quoted lines do not count."""
    lines = sum(max(block.count(b"\n"), block.count(b"\r")) for block in _blocks(path))
    if not are_too_many(lines):
        return
    rows, quoted = 0, 0
    for block in _blocks(path):
        parts = block.translate(_OUTLINE, b"\0\t ,;|").split(b'"')
        rows += b"x".join(parts[quoted::2]).count(b"x\n")
        quoted = (quoted + len(parts) - 1) % 2
        require_few_rows(path.name, rows - _NOT_ROWS)


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(2**20):
            yield block


def _has_one_column(lines: list[str], expected: Collection[str]) -> bool:
    """Whether the header is a single known name. Commas and spaces then separate nothing."""
    short = [line for line in lines[:10] if len(line) < _LONGEST_NAME]
    names = set(map(fold, expected if short else ()))
    if not any(fold(line.strip().strip('"')) in names for line in short):
        return False
    cells = (re.split(f"[{_USUAL}]", line.replace('"', "")) for line in lines[:10])
    return not any(len(names.intersection(map(fold, row))) > 1 for row in cells)


def _text_lines(file: str, lines: Iterable[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise InputError(
                f"Line {number} of {file} is not text: it holds a zero byte. "
                f"Save the file as UTF-8 CSV{ENCODING_HINT}."
            )
        yield line


def _first_row(head: list[str]) -> str:
    """The first line that is no comment, and no title with an empty line below it."""
    pairs = pairwise([*map(str.strip, head), "end"])
    return next((line for line, below in pairs if line and below and line[:2] != "# "), "")


def _clear_comments(head: list[str]) -> None:
    """Empty the opening comments, whose words would pass for cells. The last may be the header."""
    count = len(list(takewhile(lambda line: line.startswith("# "), head[:-1])))
    if count and any(map(is_amount, below := head[count].split())):
        count -= 1
        if len(head[count].split()) == len(below) + 1:
            head[count] = head[count].removeprefix("# ")
    head[:count] = ["\n"] * count


def _aligned_cell(lines: list[str], dialect: dict[str, Any]) -> re.Pattern[str] | None:
    """The pattern of a cell, if spaces divide these lines better than the dialect's separator."""
    if not any("  " in line for line in lines):
        return None
    fits = {cell: _usual_share(len(cell.findall(line)) for line in lines) for cell in _ALIGNED}
    cell = max(fits, key=fits.__getitem__)
    fit, mark = _fit(lines, **dialect), dialect["delimiter"]
    if mark == " ":
        return cell if fits[cell] >= fit else None
    # Decimal commas and times of day pass for separators in every line but the header.
    in_numbers = mark in ",:" and not re.search(rf"\D{mark}|{mark}\D", "".join(lines))
    return cell if fits[cell] > max(fit, 0.5) and (fit < 0.5 or in_numbers) else None


def _aligned_rows(lines: Iterator[str], cell: re.Pattern[str]) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(lines, 1):
        yield number, pack([quoted or bare for quoted, bare in cell.findall(line)])


def _rows(file: str, lines: Iterator[str], dialect: dict[str, Any]) -> Iterator[tuple[int, bytes]]:
    """Each row, packed, with the number of the line that it starts on."""
    mark, quote, number = dialect["delimiter"], dialect.get("quotechar", '"'), 1
    simple = not (dialect["skipinitialspace"] or dialect.get("escapechar"))
    for line in lines:
        if simple and quote not in line:
            yield number, line.rstrip("\r\n").replace(mark, "\0").encode()
            number += 1
            continue
        reader = csv.reader(chain([line], lines), strict=True, **dialect)
        try:
            row = next(reader)
        except csv.Error:
            # A stray quote within a line does no harm. An open one would swallow the rows below.
            if reader.line_num > 1:
                message = f"Line {number} of {file} opens a quote and never closes it."
                raise InputError(message) from None
            row = next(csv.reader([line.rstrip("\r\n")], **dialect))
        yield number, pack(row)
        number += reader.line_num


def _sniff(lines: list[str], usual: str, rare: str) -> dict[str, Any]:
    fits = {each: _fit(lines, delimiter=each) for each in usual}
    delimiter = max(fits, key=fits.__getitem__)
    dialect: dict[str, Any] = {"delimiter": delimiter}
    if lines and fits[delimiter] < 0.9:
        # The sniffer takes a quarter of a second to load, so plain files do without it.
        from clevercsv import Detector

        found = Detector().detect("".join(lines[-30:])[:20_000], list(usual + rare))
        if found and found.delimiter:
            other = {
                "delimiter": found.delimiter,
                "quotechar": found.quotechar or '"',
                "escapechar": found.escapechar or None,
            }
            if _fit(lines, **other) > fits[delimiter]:
                dialect = other
    mark = dialect["delimiter"]
    # A space after each separator of each line belongs to the separator.
    padded = (re.sub(r'"[^"]*"', " x", line).rstrip() for line in lines[-30:])
    dialect["skipinitialspace"] = all(x.count(mark) == (x + " ").count(mark + " ") for x in padded)
    return dialect


def _fit(lines: list[str], **dialect: Any) -> float:
    return _usual_share(map(len, csv.reader(lines, **dialect)))


def _usual_share(cell_counts: Iterable[int]) -> float:
    """The share of rows that have the usual number of cells."""
    widths = Counter(cell_counts)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    return count / widths.total() if width > 1 else 0
