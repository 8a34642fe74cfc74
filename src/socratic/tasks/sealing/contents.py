"""Open a side file of any format as tables or as words, to look for labels in it.

A file is known by its first bytes, since its ending may be anything. No code in it is ever run.
"""

import bz2
import codecs
import gzip
import json
import lzma
import mimetypes
import re
import sqlite3
import tarfile
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import zip_longest
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np

from socratic.tasks.reading.reading import peek_table, sheet_text
from socratic.tasks.reading.table import Table, pack
from socratic.tasks.secret_files import holds_secrets

Words = list[str]  # Of a text in any other format, such as XML, YAML or SQL, in order.
Content = Table | Words

_MOST_TEXT, _TEXT_BLOCKS = 20 * 10**6, 200  # Of a larger text, blocks from all over it are read.
_MOST_ROWS = 500_000
_MOST_UNPACKED = 2 * 10**9
_MOST_MEMBERS = 200
_DEEPEST = 3  # Archives in archives.
_WORD = re.compile(r"-?\w+(?:[.-]\w+)*")
_MEDIA = {".pdf", ".webp", ".heic", ".flac", ".ogg", ".dcm", ".nii", ".edf", ".shp", ".shx"}
_MEDIA |= {".safetensors", ".onnx", ".gguf", ".ttf"}
_PICKLES = {".pkl", ".pickle", ".joblib"}  # The oldest kind of pickle is plain text.
_STREAMS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}


class CannotOpen(Exception):
    """The file may hold anything."""


def is_media(name: str) -> bool:
    """Whether it is a picture, a sound, a document or a model's weights, which hold no rows."""
    plain = name.lower().removesuffix(".gz")
    kind = (mimetypes.guess_type(plain)[0] or "").partition("/")[0]
    return kind in ("image", "audio", "video") or PurePosixPath(plain).suffix in _MEDIA


def words_of(text: str) -> Words:
    return _WORD.findall(text)


def contents(path: Path, encoding: str | None, depth: int = 0) -> Iterator[Content]:
    """All that a file holds. Raises `CannotOpen` for a pickle or an unknown format."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            yield from _contents(path, encoding, depth, Path(scratch))
    except Exception as error:  # Each format's library has errors of its own.
        raise CannotOpen from error


def holds_columns(path: Path, head: Table | None, names: list[str], encoding: str | None) -> bool:
    """Whether a database, an archive or a further sheet has one of these columns.

    `head` is what the file gives when it is read as one table.
    """
    if path.suffix.lower() in (".txt", ".md") or is_media(path.name):
        return False
    if head is not None and not any("several sheets" in line for line in head.warnings):
        return False
    with suppress(CannotOpen):
        return any(isinstance(t, Table) and t.find_all(names) for t in contents(path, encoding))
    return False


def _contents(path: Path, encoding: str | None, depth: int, scratch: Path) -> Iterator[Content]:
    with path.open("rb") as file:
        start = file.read(4096)
    ending = path.suffix.lower()
    if ending in _PICKLES or depth > _DEEPEST:
        raise CannotOpen
    if start.startswith(b"SQLite format 3"):
        yield from _database(path)
    elif start.startswith((b"PAR1", b"ARROW1")):
        yield _arrow(path, "parquet" if start.startswith(b"PAR1") else "ipc")
    elif start.startswith(b"\x93NUMPY"):
        yield from _arrays([np.load(path, mmap_mode="r")])
    elif ending == ".npz":
        with np.load(path) as arrays:
            yield from _arrays(arrays.values())
    elif _is_workbook(path, start):
        yield from _sheets(path)
    elif (members := _members(path, start, scratch)) is not None:
        yield from _archive(members, encoding, depth, scratch)
    else:
        yield from _text(path, start, encoding, scratch)


def _table(names: Iterable[Any], rows: Iterable[Iterable[Any]]) -> Table:
    packed = [pack([sheet_text(cell) for cell in row]) for row in rows]
    return Table("", [f"{name}" for name in names], packed)


def _spread(count: int) -> range:
    return range(0, count, count // _MOST_ROWS + 1)


def _database(path: Path) -> Iterator[Table]:
    address = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
    with closing(sqlite3.connect(address, uri=True)) as database:
        database.text_factory = lambda text: text.decode(errors="replace")
        listed = database.execute("select name from sqlite_master where type = 'table'")
        for name in ['"' + name.replace('"', '""') + '"' for (name,) in listed]:
            kept = _spread(database.execute(f"select count(*) from {name}").fetchone()[0])
            rows = database.execute(f"select * from {name}")
            names = [column[0] for column in rows.description]
            yield _table(names, (row for number, row in enumerate(rows) if number in kept))


def _arrow(path: Path, kind: str) -> Table:
    from pyarrow import dataset

    stored = dataset.dataset(path, format=kind)
    count = stored.count_rows()
    # Of a wide table, fewer rows.
    table = stored.take(np.arange(0, count, count * len(stored.schema) // (10 * _MOST_ROWS) + 1))
    return _table(table.column_names, zip(*(c.to_pylist() for c in table.columns), strict=True))


def _arrays(arrays: Iterable[Any]) -> Iterator[Table]:
    """Arrays of one length are the columns of one table. A wide one is a signal or an embedding."""
    by_length = defaultdict[int, list[Any]](list)
    for array in arrays:
        if array.dtype.names:
            by_length[len(array)] += [array[name] for name in array.dtype.names]
        elif array.ndim == 1 or (array.ndim == 2 and array.shape[1] <= 100):
            by_length[len(array)] += list(np.atleast_2d(array.T))
    for length, columns in by_length.items():
        cells = (column[:: _spread(length).step].tolist() for column in columns)
        yield _table(range(len(columns)), zip(*cells, strict=True))


def _is_workbook(path: Path, start: bytes) -> bool:
    if not start.startswith(b"PK"):
        return start.startswith(b"\xd0\xcf\x11\xe0")
    with zipfile.ZipFile(path) as archive:
        is_excel = any(name.startswith("xl/") for name in archive.namelist())
    return is_excel or b"opendocument.spreadsheet" in start


def _sheets(path: Path) -> Iterator[Table]:
    """Every sheet, the hidden ones too."""
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for name in book.sheet_names:
            if rows := book.get_sheet_by_name(name).to_python():
                yield _table(rows[0], rows[1:])


def _members(path: Path, start: bytes, scratch: Path) -> Iterator[tuple[str, IO[bytes]]] | None:
    """The name and the bytes of each file in an archive. None for what is no archive."""

    def of_zip() -> Iterator[tuple[str, IO[bytes]]]:
        with zipfile.ZipFile(path) as archive:
            yield from ((e.filename, archive.open(e)) for e in archive.infolist() if not e.is_dir())

    def of_tar() -> Iterator[tuple[str, IO[bytes]]]:
        with tarfile.open(path) as archive:
            files = filter(tarfile.TarInfo.isfile, archive)
            yield from ((each.name, file) for each in files if (file := archive.extractfile(each)))

    def of_7z() -> Iterator[tuple[str, IO[bytes]]]:
        from py7zr import SevenZipFile

        with SevenZipFile(path) as archive:
            if sum(each.uncompressed for each in archive.list()) > _MOST_UNPACKED:
                raise CannotOpen
            archive.extractall(home := scratch / "7z")
        files = (each for each in home.rglob("*") if each.is_file() and not each.is_symlink())
        yield from ((str(each.relative_to(home)), each.open("rb")) for each in files)

    if start.startswith(b"PK\x03\x04"):
        return of_zip()
    if start.startswith(b"7z\xbc\xaf"):
        return of_7z()
    stream = next((module for mark, module in _STREAMS.items() if start.startswith(mark)), None)
    if (stream or start[257:262] == b"ustar") and tarfile.is_tarfile(path):
        return of_tar()
    return iter([(path.stem, stream.open(path))]) if stream else None


def _archive(
    members: Iterable[tuple[str, IO[bytes]]], encoding: str | None, depth: int, scratch: Path
) -> Iterator[Content]:
    """Its files' contents, and their names, which may be such as cats/17.jpg."""
    names, opened, unpacked = [], defaultdict[str, int](int), 0
    for name, file in members:
        with file:
            member = PurePosixPath(name)
            names.append(str(member.with_name(member.stem)))
            if holds_secrets(name):
                raise CannotOpen
            if is_media(name) or member.name.startswith(("._", ".DS_Store")):
                continue
            opened[member.suffix] += 1
            if opened[member.suffix] > _MOST_MEMBERS:  # Each is likely one row's.
                continue
            with (copy := scratch / f"member{''.join(member.suffixes[-2:])}").open("wb") as out:
                while block := file.read(2**20):
                    if (unpacked := unpacked + out.write(block)) > _MOST_UNPACKED:
                        raise CannotOpen
        yield from contents(copy, encoding, depth + 1)
    yield words_of(" ".join(names))


def _text(path: Path, start: bytes, encoding: str | None, scratch: Path) -> Iterator[Content]:
    is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    is_binary = start.startswith(b"\x80") or bool(re.search(rb"[\0-\x08]", start))
    if (size := path.stat().st_size) > _MOST_TEXT and not (is_wide or is_binary):
        with path.open("rb") as file, (scratch / path.name).open("wb") as part:
            for place in range(0, size, size // _TEXT_BLOCKS):
                file.seek(place)
                file.readline(10**6 if place else 0)
                part.write(file.read(_MOST_TEXT // _TEXT_BLOCKS) + file.readline(10**6))
        path = scratch / path.name
    is_json = start.lstrip(codecs.BOM_UTF8 + b" \t\r\n").startswith((b"{", b"["))
    if not is_json and (table := peek_table(path, 10 * _MOST_ROWS, encoding)):
        yield table
        if len(table.names) > 1:
            return
    elif is_binary and not is_wide:
        raise CannotOpen
    text = path.read_bytes().decode("utf-16" if is_wide else encoding or "utf-8-sig", "replace")
    documents = _json(text) if is_json else None
    yield from [words_of(text)] if documents is None else _json_tables(documents)
    if documents is not None and "\\n" in text:  # Printed tables, as in a notebook's outputs.
        yield words_of(text.replace("\\n", " "))


def _json(text: str) -> Any:
    """One document, or one a line. None for a text that is neither."""
    for documents in (text, f"[{','.join(filter(str.strip, text.splitlines()))}]"):
        try:
            return json.loads(documents)
        except ValueError:
            continue
    return None


def _json_tables(value: Any) -> Iterator[Table]:
    """A list or a mapping as rows, and one of a few long parts also as columns."""
    if not isinstance(value, dict | list) or not value:
        return
    parts = _entries(value)
    long = {key: _entries(part) for key, part in parts.items() if len(_entries(part)) > len(parts)}
    if len(parts) > 5:
        yield _records([{"": key} | _flat(part, "value") for key, part in parts.items()])
    if len(long) > 1:
        rows = zip_longest(*(part.items() for part in long.values()), fillvalue=("", ""))
        yield _table(["", *long], ([row[0][0], *(cell for _, cell in row)] for row in rows))
    if isinstance(value, dict) and len(lists := _lists_of_cells(value)) > 1:  # {label: [ids]}
        yield _table(["key", "cell"], ((key, cell) for key in lists for cell in lists[key]))
    for part in parts.values() if len(parts) <= _MOST_MEMBERS else ():
        yield from _json_tables(part)


def _lists_of_cells(mapping: dict[str, Any]) -> dict[str, list[Any]]:
    lists = {key: part for key, part in mapping.items() if isinstance(part, list) and part}
    return {key: part for key, part in lists.items() if not isinstance(part[0], dict | list)}


def _entries(value: Any) -> dict[Any, Any]:
    if isinstance(value, list):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else {}


def _flat(value: Any, name: str) -> dict[str, Any]:
    """A record's cells, with those of the records and the short lists in it."""
    if not isinstance(value, dict | list):
        return {name: value}
    inner = list(_entries(value).items())[:100]
    prefix = "" if name == "value" else f"{name}."
    return {k: v for key, part in inner for k, v in _flat(part, f"{prefix}{key}").items()}


def _records(records: list[dict[str, Any]]) -> Table:
    names = list(dict.fromkeys(name for record in records for name in record))[:300]
    return _table(names, (map(record.get, names) for record in records))
