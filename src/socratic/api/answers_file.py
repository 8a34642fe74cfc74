"""Save predictions in the format that a file's name says, and never over the user's data."""

import os
import tempfile
from pathlib import Path
from typing import Any

from socratic.api.predict import Answers, Predictor
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder
from socratic.tasks.reading.reading import peek_table
from socratic.tasks.reading.table import write_csv

_CSV = (".csv", ".txt", ".dat", ".out", "")
_TABS = (".tsv", ".tab")
_PACKED = (".gz", ".bz2", ".xz", ".zip")
_TYPED = (".xlsx", ".parquet", ".pq", ".json", ".jsonl", ".ndjson")
_MOST_SHEET_ROWS = 2**20
_LONGEST_SHEET_NUMBER = 10**15  # A spreadsheet rounds the digits after the fifteenth.


def require_safe(path: Path, predictor: Predictor, source: Path) -> None:
    """Refuse a file that cannot be written, or that holds data. Earlier answers may be replaced."""
    if (kind := _format_of(path)) not in (*_CSV, *_TABS, *_TYPED) or (
        kind in _TYPED and path.suffix.lower() in _PACKED
    ):
        raise InputError(
            f"--out cannot write {path.name}. End its name with .csv, .tsv, .xlsx, .parquet, "
            ".json, .jsonl or .csv.gz."
        )
    if what := _what_is_lost(path.resolve(), predictor, source.resolve()):
        raise InputError(f"--out {path} is {what}. Give it a new file.")


def save(answers: Answers, path: Path) -> None:
    """Write the file whole, or leave it as it was."""
    try:
        (target := path.resolve()).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".socratic-", dir=target.parent) as home:
            _write(answers, draft := Path(home, path.name))
            draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _what_is_lost(path: Path, predictor: Predictor, source: Path) -> str | None:
    task, outputs = predictor.run.task, predictor.form["outputs"]
    if path.exists() and not path.is_file():
        return "a folder or a device"
    if path.exists() and source.exists() and path.samefile(source):
        return "the table itself"
    head = peek_table(path, 5, predictor.run.settings.encoding) if path.is_file() else None
    has_answers = head is not None and outputs in (head.names, head.names[1:])
    if head and (forecast := task.forecast) and forecast.time in head.names:
        # A table of the past may have the same columns, so the first row must be the next period's.
        first = forecast.times.cell_at(forecast.last + 1)
        has_answers = (
            head.names == [*forecast.keys, *outputs] and head.column(forecast.time)[0] == first
        )
    has_data = path.is_file() and not has_answers and bool(path.stat().st_size)
    for home in path.parents:
        if (run := RunFolder(home)).manifest.is_file():
            own = (*run.contents(), run.checkpoints, run.lock)
            beside_model = path.parent == run.best and path.name != run.submission.name
            if any(map(path.is_relative_to, own)) and (has_data or not beside_model):
                return f"a file of the run {home}"
    if path.exists() and any(path.is_relative_to(os.path.realpath(each)) for each in task.hidden):
        return "one of the files that the model was trained from"
    if has_data and any(map(path.is_relative_to, (Path(task.source), source))):
        return "one of your data files"
    if has_data and head and any(map(head.find, [*task.columns, *predictor.form["columns"]])):
        return "a table of yours" + ", with other columns than the answers" * (not task.forecast)
    return None


def _format_of(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in _PACKED else path).suffix.lower()


def _write(answers: Answers, path: Path) -> None:
    table, kind = answers.table, _format_of(path)
    if kind in _CSV and path.suffix.lower() not in _PACKED:
        write_csv(path, table.names, table.packed)
    elif kind in (*_CSV, *_TABS):
        import pandas as pd

        cells = pd.DataFrame(table.rows(), columns=table.names)
        cells.to_csv(path, sep="\t" if kind in _TABS else ",", index=False)
    elif kind == ".xlsx":
        _write_workbook(answers, path)
    elif kind in (".parquet", ".pq"):
        answers.frame().to_parquet(path, index=False)
    else:
        options: dict[str, Any] = {"force_ascii": False, "double_precision": 15}
        answers.frame().to_json(path, orient="records", lines=kind != ".json", **options)


def _write_workbook(answers: Answers, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(answers.table) >= _MOST_SHEET_ROWS:
        raise InputError(f"A sheet cannot hold {len(answers.table):,} rows. Give --out a .csv.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Predictions")

    def cell_of(value: Any) -> Any:
        is_long = isinstance(value, int) and abs(value) >= _LONGEST_SHEET_NUMBER
        if not (isinstance(value, str) or is_long):
            return value
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        cell.data_type = "s"  # Else an id such as =A1 would be a formula.
        return cell

    columns = answers.columns()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        sheet.append(list(map(cell_of, row)))
    book.save(path)
