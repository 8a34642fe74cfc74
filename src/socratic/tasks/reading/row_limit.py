"""Refuse a table with too many rows before they fill the memory."""

from collections.abc import Iterator
from pathlib import Path

from socratic.run.errors import InputError

MOST_ROWS = 20_000_000
_NOT_ROWS = 100  # Lines that a title, a header and a footnote may take.
# Of a line, only this matters: its quotes, its end, and whether it holds anything.
_OUTLINE = bytes(10 if byte in b"\r\n" else byte if byte == 34 else 120 for byte in range(256))


def require_few_rows(file: str, rows: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(f"{file} has over {MOST_ROWS:,} rows. Give a sample of them.")


def require_few_lines(path: Path) -> None:
    """Count a text file's rows without keeping them. Empty and quoted lines do not count."""
    if sum(max(block.count(b"\n"), block.count(b"\r")) for block in _blocks(path)) <= MOST_ROWS:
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
