"""Read the user's new rows, and give them the form that `data/test.csv` had."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from socratic.agents.run import Run
from socratic.experiments.delivery.spelling import spelt_like
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder, user_path
from socratic.tasks.reading.encoding import ENCODING_HINT
from socratic.tasks.reading.reading import read_table, sheet_text
from socratic.tasks.reading.table import Table, pack, some
from socratic.tasks.scoring.submission import Columns, read_clean
from socratic.tasks.sealing.roles import is_id_like, is_unique
from socratic.tasks.task import TEST, TRAIN

_MOST_KNOWN_CELLS = 2_000_000  # Of the training table, from which its spelling is learnt.


class NewRows(NamedTuple):
    columns: Columns  # As the script in `best/` takes them.
    files: list[Path]  # Those that they name.
    ids: Columns  # The column by which the user knows them, if there is one.


def read_new_rows(
    source: str | Path | pd.DataFrame, run: Run, form: dict[str, Any], say: Callable[[str], None]
) -> NewRows:
    homes = [Path.cwd(), Path(run.task.source)]
    if isinstance(source, pd.DataFrame):
        table = _from_frame(source, numbered=not run.settings.header)
    elif (path := user_path(source)).is_file():
        table = _from_file(path, run)
        homes.insert(0, path.absolute().parent)
    else:
        raise InputError(f"There is no table {path}.")
    _require_columns(table, run, form["columns"])
    for warning in table.warnings:
        say(warning)

    train = read_clean(run.folder.data / TRAIN)
    features = [name for name in form["columns"] if name not in form["files"]]
    columns, files = _respelt(table, features, train, run.folder), list[Path]()
    for name, (_, example) in form["files"].items():
        paths = [_find_file(cell, Path(example), homes) for cell in table.column_if_any(name)]
        columns[name] = [str(path or "") for path in paths]
        files += filter(None, paths)
    if not columns or form["needs_ids"]:
        key = table.find(form["key"]) or table.find(form["id"])
        if not key and form["needs_ids"]:
            raise InputError(f"{table.file} needs the column {form['key']!r}: the model reads it.")
        columns[form["key"]] = table.column(key) if key else ["1"] * len(table)
    return NewRows(columns, files, _own_ids(table, form))


def _find_file(cell: str, example: Path, homes: list[Path]) -> Path | None:
    if not (path := cell.strip().replace("\\", "/")):
        return None
    names = (path, path + example.suffix, f"{example.parent}/{path}")
    if found := next((at / n for at in homes for n in names if (at / n).is_file()), None):
        return found.resolve()
    raise InputError(f"There is no file {cell!r}. Give paths from the table's own folder.")


def _from_file(path: Path, run: Run) -> Table:
    """The encoding is the run's, so no message may tell the user to name another."""
    like = Table("", [], [], decimal=run.task.decimal)
    try:
        table = read_table(path, like, encoding=run.settings.encoding, header=run.settings.header)
    except InputError as error:
        raise InputError(str(error).replace(ENCODING_HINT, "")) from None
    table.warnings = [line.replace(ENCODING_HINT, "") for line in table.warnings]
    return table


def _from_frame(frame: pd.DataFrame, *, numbered: bool) -> Table:
    if numbered and all(isinstance(name, int) for name in frame.columns):
        frame = frame.set_axis(range(1, frame.shape[1] + 1), axis=1)
    elif named := [n for n in frame.index.names if n is not None and n not in frame.columns]:
        frame = frame.reset_index(named)
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
    packed = [pack(list(map(sheet_text, row))) for row in rows]
    return Table("The DataFrame", list(map(str, frame.columns)), packed)


def _require_columns(table: Table, run: Run, needed: list[str]) -> None:
    """A table without a header gets the names of the training columns that its width fits."""
    if not run.settings.header and table.names == [str(n + 1) for n in range(len(table.names))]:
        every, targets = run.task.columns, [target.name for target in run.task.targets]
        choices = [every, [name for name in every if name not in targets], needed]
        table.names = next((each for each in choices if len(each) == len(table.names)), table.names)
    if missing := [name for name in needed if not table.find(name)]:
        raise InputError(
            f"{table.file} lacks the column{'s' * (len(missing) > 1)} {some(missing, 20)}, "
            f"which the model predicts from. It has {some(table.names, 20)}."
        )
    if not len(table):
        raise InputError(f"{table.file} has no rows to predict.")


def _respelt(table: Table, names: list[str], train: Table, folder: RunFolder) -> Columns:
    step = len(train) * len(train.names) // _MOST_KNOWN_CELLS + 1
    given, known, columns = _columns(table), _columns(train.take(range(0, len(train), step))), {}
    for name in names:
        cells = given[str(table.find(name))]
        try:
            columns[name] = spelt_like(cells, known[name], name, table.file)
        except InputError:  # Such cells may be rare, and among the run's other rows.
            seen = train.column(name) + read_clean(folder.rows / TEST).column(name)
            columns[name] = spelt_like(cells, seen, name, table.file)
    return columns


def _columns(table: Table) -> dict[str, tuple[str, ...]]:
    """All at once, since `Table.column` splits each row again for each column."""
    return dict(zip(table.names, zip(*table.rows(), strict=True), strict=True))


def _own_ids(table: Table, form: dict[str, Any]) -> Columns:
    likely = (name for name in table.names if is_id_like(name) and is_unique(table.column(name)))
    key = table.find(form["key"]) or table.find(form["id"]) or next(likely, None)
    return {key: table.column(key)} if key and key not in form["sample"] else {}
