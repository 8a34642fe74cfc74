"""Read a table in any of the formats that people save."""

import json
import os
import re
import tempfile
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from socratic.run.errors import InputError
from socratic.tasks.reading.decimals import use_ascii_digits, use_decimal_points
from socratic.tasks.reading.delimited import read_delimited, require_few_lines
from socratic.tasks.reading.encoding import ENCODING_HINT, encoding_warnings, open_text
from socratic.tasks.reading.find_header import name_columns, table_from_rows
from socratic.tasks.reading.table import Table, fold, pack, require_few_rows

if TYPE_CHECKING:
    import pandas as pd

_FORMATS = {".csv", ".tsv", ".tab", ".txt", ".arff", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_FORMATS |= {".parquet", ".pq", ".jsonl", ".ndjson", ".json"}
_STREAMS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_ARCHIVES = {*_STREAMS, ".zip", ".7z"}
_NO_TABLES = {  # By their first bytes.
    "a PDF": rb"%PDF-",
    "a picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM....\0\0\0\0|II\*\0|MM\0\*|RIFF....WEBP"
    rb"|....ftyp(hei|mif|avif)",
    "a sound or a video": rb"RIFF....(WAVE|AVI )|ID3[\2-\4]|OggS\0|\0...ftyp",
    "a database": rb"SQLite forma",
}
_LARGEST = 4 * 10**9
_LARGEST_WORKBOOK = 100 * 10**6


def is_table(path: Path) -> bool:
    inner = path.with_suffix("") if path.suffix.lower() in _ARCHIVES else path
    return inner.suffix.lower() in _FORMATS


def holds_table(path: Path) -> bool:
    """Whether this is a table, or a zip of one whatever the zip's own name, such as train.zip."""
    return is_table(path) or [is_table(file) for file in zipped_files(path)] == [True]


def zipped_files(path: Path) -> list[Path]:
    """The files in a zip, but for dotfiles. Any other file, and a broken zip, has none."""
    if path.suffix.lower() == ".zip":
        with suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
            files = [Path(each.filename) for each in archive.infolist() if not each.is_dir()]
            return [file for file in files if not file.name.startswith(".")]
    return []


def peek_table(path: Path, rows: int, encoding: str | None, header: bool = True) -> Table | None:
    """A table's first rows. None for any other file, such as notes or settings."""
    if holds_table(path):
        with suppress(InputError):
            return read_table(path, limit=rows, encoding=encoding, header=header)
    return None


def read_table(
    path: Path,
    like: Table | None = None,
    limit: int | None = None,
    *,
    encoding: str | None = None,
    header: bool = True,
) -> Table:
    """The table, or its first `limit` rows. Numbers in doubt are read as those of `like`."""
    table = read_cells(path, limit, encoding=encoding, header=header)
    use_ascii_digits(table)
    use_decimal_points(table, like)
    return table


def read_cells(
    path: Path,
    limit: int | None = None,
    *,
    encoding: str | None = None,
    header: bool = True,
    expected: Collection[str] = (),
) -> Table:
    """The table with its numbers as they were written. Rows to predict have `expected` names."""
    try:
        if path.suffix.lower() in _ARCHIVES:
            with tempfile.TemporaryDirectory() as home:
                table = _read(_unpack(path, Path(home)), limit, encoding, header, expected)
        else:
            table = _read(path, limit, encoding, header, expected)
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not {encoding or 'UTF-8 or Windows-1252'} text throughout "
            f"({getattr(error, 'reason', error)}). Save it as UTF-8{ENCODING_HINT}."
        ) from None
    except Exception as error:  # Each format's library has errors of its own for a broken file.
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"Cannot read {path.name}: {cause}. Save it again as CSV.") from None
    table.file, table.sources = path.name, [path]
    return table


def read_frame(frame: "pd.DataFrame", *, numbered: bool) -> Table:
    """A DataFrame's columns and named index. With `numbered`, pandas's 0, 1 become 1, 2."""
    import numpy as np
    import pyarrow as pa

    if numbered and all(isinstance(name, int) for name in frame.columns):
        frame = frame.set_axis(range(1, frame.shape[1] + 1), axis=1)
    elif named := [n for n in frame.index.names if n is not None and n not in frame.columns]:
        frame = frame.reset_index(named)
    if frame.columns.empty:
        raise InputError("The DataFrame has no columns.")
    table = Table("The DataFrame", name_columns("The DataFrame", list(map(str, frame.columns))), [])
    kinds = [kind.kind for kind in frame.dtypes]
    floats = [place for place, kind in enumerate(kinds) if kind == "f"]
    others = [place for place, kind in enumerate(kinds) if kind != "f"]
    size = 10 * table.block_size  # Each call of pandas has a high fixed cost.
    for start in range(0, len(frame), size):
        block = frame.iloc[start : start + size]
        cells = np.empty(block.shape, object)
        # Arrow writes floats four times as fast as Python does.
        values = pa.array(block.iloc[:, floats].to_numpy(float).ravel(), from_pandas=True)
        texts = values.cast(pa.string()).fill_null("").to_numpy(zero_copy_only=False)
        cells[:, floats] = texts.reshape(len(block), len(floats))
        rest = block.iloc[:, others]
        filled = np.where(rest.isna().to_numpy(bool), "", rest.to_numpy(object))
        for place, column in zip(others, filled.T, strict=True):
            cells[:, place] = list(map(str if kinds[place] in "biu" else sheet_text, column))
        table.packed += map(pack, cells.tolist())
    return table


def _read(
    path: Path, limit: int | None, encoding: str | None, header: bool, expected: Collection[str]
) -> Table:
    with path.open("rb") as file:
        start = file.read(12)
    if not start:
        raise InputError(f"{path.name} is empty.")
    if limit is None:
        _require_memory(path.name, path.stat().st_size)
    for kind, signature in _NO_TABLES.items():
        if re.match(signature, start, re.DOTALL):
            raise InputError(f"{path.name} is {kind}, not a table. Give the rows as CSV or xlsx.")
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(path, limit, header, expected)
    if start.startswith(b"PAR1"):
        return _parquet(path, limit)
    if limit is None and path.suffix.lower() != ".json":  # There, a row can take many lines.
        require_few_lines(path)
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        table = _json(path, limit, encoding)
    else:
        table = read_delimited(path, limit, encoding, header, expected)
    if doubts := encoding_warnings(path, encoding):
        table.assumed_western = True
        table.warnings += doubts
    return table


def _require_memory(name: str, size: int, most: int = _LARGEST) -> None:
    most = min(most, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 3)
    if size > most:
        raise InputError(
            f"{name} is too large: it holds {size / 1e6:,.0f} MB, and the limit here is "
            f"{most / 1e6:,.0f} MB. Give a sample of its rows as CSV, or use --score-command."
        )


def _unpack(path: Path, home: Path) -> Path:
    """An archive's one table, as a file under `home`."""
    kind = path.suffix.lower()
    if kind == ".zip":
        with zipfile.ZipFile(path) as archive:
            name = _only_member(path, archive.namelist())
            _require_memory(path.name, archive.getinfo(name).file_size)
            return Path(archive.extract(name, home))
    if kind == ".7z":
        from py7zr import SevenZipFile

        with SevenZipFile(path) as seven:
            name = _only_member(path, seven.getnames())
            _require_memory(path.name, sum(each.uncompressed for each in seven.list()))
            seven.extract(home, [name])
        return home / name
    with import_module(_STREAMS[kind]).open(path) as packed, (home / path.stem).open("wb") as file:
        while block := packed.read(2**20):
            file.write(block)
            _require_memory(path.name, file.tell())
    return home / path.stem


def _only_member(path: Path, names: list[str]) -> str:
    tables = [name for name in names if is_table(Path(name)) and Path(name).name[0] != "."]
    if len(tables) != 1:
        raise InputError(f"{path.name} holds {len(tables)} tables. Unpack it, and give the folder.")
    return tables[0]


def read_sheets(path: Path, limit: int | None = None) -> dict[str, list[bytes]]:
    """The packed rows of each visible sheet that has any, the likeliest labelled table first."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    _require_memory(path.name, path.stat().st_size, _LARGEST_WORKBOOK)
    sheets = {}
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for each in book.sheets_metadata:
            if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet:
                sheet = book.get_sheet_by_name(each.name)
                rows = islice(sheet.iter_rows(), limit) if sheet.height else ()
                sheets[each.name] = [pack(list(map(sheet_text, row))) for row in rows]
    filled = Counter({name: sum(bool(r.strip(b"\0")) for r in sheets[name]) for name in sheets})
    order = sorted(+filled, key=lambda name: (not fold(name).startswith("train"), -filled[name]))
    return {name: sheets[name] for name in order}


def _workbook(path: Path, limit: int | None, header: bool, expected: Collection[str]) -> Table:
    if not (sheets := read_sheets(path, limit)):
        raise InputError(f"{path.name} is empty.")
    to_predict = [name for name in sheets if expected and fold(name).startswith("test")]
    title = next(iter(to_predict or sheets))
    lines = enumerate(sheets[title], 1)
    table = table_from_rows(path.name, lines, named=header, ragged=True, expected=expected)
    table.separator = ","  # Numbers stored as text are read as they would be in a CSV.
    if len(sheets) > 1:
        table.warnings.append(f"{path.name} has several sheets. Only {title!r} was read.")
    return table


def sheet_text(value: Any) -> str:
    """A spreadsheet keeps every number as a float, also the id 201."""
    if isinstance(value, str):
        return value.replace("\0", "")
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e16
    return _text(int(value) if whole else value)


def _parquet(path: Path, limit: int | None) -> Table:
    import pyarrow as pa
    from pyarrow import compute, parquet

    def as_text(column: Any) -> Any:
        if pa.types.is_nested(column.type) or pa.types.is_boolean(column.type):
            return pa.array(map(_text, column.to_pylist()), pa.string())
        return compute.replace_substring(column.cast(pa.string()).fill_null(""), "\0", "")

    packed: list[bytes] = []
    with parquet.ParquetFile(path) as file:
        if limit is None:
            require_few_rows(path.name, file.metadata.num_rows)
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level")]
        for batch in file.iter_batches(10_000, columns=names):
            rows = compute.binary_join_element_wise(*map(as_text, batch.columns), "\0")
            packed += rows.cast(pa.binary()).to_pylist()
            if limit and len(packed) >= limit:
                break
            if limit is None:
                _require_memory(path.name, rows.nbytes * file.metadata.num_rows // len(batch))
        indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    # pandas stores evenly spaced ids as a range in the metadata, and not as a column.
    for index in indexes:
        if isinstance(index, dict) and index["name"] and index["name"] not in names:
            names.insert(0, str(index["name"]))
            for row, cells in enumerate(packed):
                packed[row] = b"%d\0%b" % (index["start"] + row * index["step"], cells)
    return Table(path.name, name_columns(path.name, names), packed)


def _json(path: Path, limit: int | None, encoding: str | None) -> Table:
    names: dict[str, None] = {}
    packed = []
    for record in islice(_records(path, encoding), limit):
        if not isinstance(record, dict):
            raise InputError(f"{path.name} must hold one JSON object for each row.")
        names.update(dict.fromkeys(record))
        packed.append(pack([_text(record.get(name)) for name in names]))
    if not names:
        raise InputError(f"{path.name} is empty.")
    for row, cells in enumerate(packed):  # Earlier rows lack the keys that only later ones have.
        packed[row] = cells + b"\0" * (len(names) - 1 - cells.count(b"\0"))
    return Table(path.name, name_columns(path.name, list(names)), packed)


def _records(path: Path, encoding: str | None) -> Iterator[Any]:
    with open_text(path, encoding) as file:
        for number, line in enumerate(file, 1):
            if line.lstrip().startswith("["):
                yield from json.loads(line + file.read())
            elif line.strip():
                try:
                    yield json.loads(line)
                except ValueError:
                    raise InputError(f"Line {number} of {path.name} is not valid JSON.") from None


def _text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime) and value.time() == time() and not value.tzinfo:
        return date.isoformat(value)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value).replace("\0", "")
