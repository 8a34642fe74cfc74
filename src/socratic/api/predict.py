"""Predict the user's new rows: convert them by the schema, and run the script in `best/`, confined.

The training table is never opened, so the time does not grow with it.
"""

from __future__ import annotations

import json
import logging
import shlex
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from socratic.agents.run import Run
from socratic.checkpoints.upgrade import open_run
from socratic.run.errors import InputError, RunError
from socratic.run.folder import user_path
from socratic.run.settings import Settings
from socratic.run.transcript import read_events
from socratic.tasks import side_tables
from socratic.tasks.forecast.forecast import NEXT_ROWS
from socratic.tasks.new_rows import NewRows, find_rows, read_new_rows
from socratic.tasks.reading.table import Table, id_key, read_clean, some, tidy, write_csv
from socratic.tasks.schema import Column, Schema
from socratic.tasks.spelling import Speller
from socratic.tools.sandbox import process

if TYPE_CHECKING:  # The command must not wait for pandas.
    import pandas as pd

Say = Callable[[str], None]

_MOST_REMARKS = 10
_MOST_SECONDS = 86_400


def predict(
    run: str | Path, table: str | Path | pd.DataFrame | None = None, **settings: Any
) -> pd.DataFrame:
    """A prediction for each row of a file, a folder or a DataFrame, in its order and with its ids.

    Under `--horizon`, no table means the next periods of each series.

    The settings `encoding`, `python` and `sandbox` replace the run's. Whatever there is to say,
    such as a category that training never had, is logged as a warning.
    """
    with open_predictor(run, logging.getLogger("socratic").warning, settings) as predictor:
        if table is None:
            return predictor.forecast().frame()
        new = predictor.read(table)
        if isinstance(table, str | Path):
            return predictor.answer(new).frame()
        frame = predictor.answer(replace(new, key=None, users_key=None)).frame()
    frame.index = table.index
    for place, name in enumerate(table.columns):  # The ids keep their type.
        if new.users_key and tidy(str(name)) == tidy(new.users_key):
            frame.insert(0, name, table.iloc[:, place].array)
    return frame


@contextmanager
def open_predictor(path: str | Path, say: Say, changes: dict[str, Any]) -> Iterator[Predictor]:
    """What a run delivered, or would deliver now. `changes` replace its settings."""
    if unknown := sorted(changes.keys() - {"encoding", "python", "sandbox"}):
        raise InputError(f"Predicting takes encoding, python and sandbox, and not {unknown[0]}.")
    folder, given = open_run(path), {name: value for name, value in changes.items() if value}
    run = Run(Settings.stored(Settings.of_run(folder).model_dump() | given))
    if not ((folder.sealed / "task.json").exists() and run.task.labelled):
        raise InputError(f"{path} has no model: only research on labelled rows makes one.")
    form = json.loads(folder.predictor.read_bytes()) if folder.predictor.exists() else {}
    excluded = {each["id"] for each in read_events(folder.inbox) if each["kind"] == "excluded"}
    if "format" in form and excluded.isdisjoint(member["id"] for member in form["members"]):
        yield Predictor(run, folder.best, form, say)
        return
    from socratic.experiments.delivery.on_demand import predictor_folder

    with predictor_folder(run, say) as best:
        form = json.loads((best / "delivered/predictor.json").read_bytes())
        yield Predictor(run, best, form, say)


@dataclass(frozen=True)
class Answers:
    """A row for each of the user's: their id if they have one, then the predictions."""

    table: Table
    types: dict[str, Callable[[str], Any]]  # For each column.

    def columns(self) -> dict[str, list[Any]]:
        columns: dict[str, list[Any]] = {name: [] for name in self.types}
        for block in self.table.column_blocks(list(columns)):
            for (name, convert), cells in zip(self.types.items(), block, strict=True):
                columns[name] += [convert(cell.decode()) if cell else None for cell in cells]
        return columns

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.columns())


@dataclass
class Predictor:
    run: Run
    best: Path
    form: dict[str, Any]  # The content of `best/delivered/predictor.json`.
    say: Say

    @cached_property
    def schema(self) -> Schema:
        return Schema.load(self.run.folder.schema)

    @property
    def needed(self) -> list[str]:
        """The columns that the model reads."""
        return [*[self.form["key"]] * self.form["needs_ids"], *self.form["columns"]]

    def read(self, source: str | Path | pd.DataFrame) -> NewRows:
        """The rows of a DataFrame, of a file, or of a folder that may have side files too."""
        settings, folder = self.run.settings, None
        if isinstance(source, str | Path):
            source = user_path(source)
            if source.is_dir():
                folder, source = source, find_rows(source)
        new = read_new_rows(
            source,
            self.run.task,
            self.schema,
            self.needed,
            key=self.form["key"],
            encoding=settings.encoding,
            header=settings.header,
        )
        for warning in new.table.warnings:
            self.say(warning)
        return replace(new, folder=folder)

    @property
    def next_rows(self) -> Path:
        return self.best / "delivered" / NEXT_ROWS

    def forecast(self) -> Answers:
        """The next periods of each series, with the columns that name them."""
        if not (forecast := self.run.task.forecast):
            raise InputError(
                "Give the table of rows to predict. Only a run with --horizon can do without one."
            )
        if needs := self.form["forecast"]["needs"]:
            raise InputError(
                f"To forecast the next {forecast.ahead}, the model needs their {some(needs, 20)}. "
                f"Add {'those columns' if needs[1:] else 'that column'} to a copy of "
                f"{self.next_rows}, and give that as the table."
            )
        rows = read_clean(self.next_rows)
        keys = Table("", forecast.keys, list(rows.select(forecast.keys)))
        types = {name: _type_of(keys.column(name)) for name in keys.names}
        rows.decimal = "."
        answers = self.answer(NewRows(rows, None, None))
        keys.add_columns(answers.table)
        return Answers(keys, types | answers.types)

    def answer(self, new: NewRows) -> Answers:
        """Run the model. The rows are used up, so that it has their memory."""
        keys = list(new.table.select([new.key])) if new.key else []
        outputs = self.form["outputs"]
        with tempfile.TemporaryDirectory(prefix="socratic-") as temp:
            work = Path(temp, "work")
            granted = self._write_inputs(new, work)
            new.table.packed = []
            self._run_script(work, granted)
            answers = read_clean(work / "out.csv")
        rows = answers.select(outputs)
        if new.key:
            rows = map(b"\0".join, zip(keys, rows, strict=True))
        names = [*filter(None, [new.users_key]), *outputs]
        table = Table("", names, list(new.in_place(rows, b"\0" * (len(outputs) - 1))))
        return Answers(table, dict(zip(names, self._types(new, keys), strict=True)))

    def _write_inputs(self, new: NewRows, work: Path) -> list[Path]:
        """Write the rows and the newer side files. Return the user's files that these name."""
        form, table = self.form, new.table
        files = self.find_files(new)
        schema = self.schema.only(name for name in self.needed if name not in form["files"])
        if key := schema.columns.get(form["key"]):  # An id need not be one that training had.
            schema.columns[form["key"]] = key if key.dates else Column("text", width=key.width)
        speller = Speller(table, schema, self.needed)
        if self.needed:
            write_csv(work / "rows.csv", self.needed, speller.rows())
        else:
            write_csv(work / "rows.csv", ["row"], [b"1"] * len(table))
        newer = self.copy_newer(new.folder, work / "newer")
        remarks = speller.remarks(form["columns"])
        if forecast := self.run.task.forecast:
            times = self._join_keys(table, schema, [forecast.time])
            if outside := forecast.outside_window(times):
                remarks.append(f"{outside} The model's score does not hold for those.")
        for name, join in form.get("joins", {}).items():
            top, *rest = Path(name).parts
            if (path := newer.get(top, self.best / "data" / top).joinpath(*rest)).exists():
                rows = self._join_keys(table, schema, side_tables.row_columns(join))
                remarks += filter(None, [side_tables.check_join(rows, schema, path, join)])
        for remark in remarks[-_MOST_REMARKS:]:
            self.say(remark)
        if len(remarks) > _MOST_REMARKS:
            self.say(f"{len(remarks) - _MOST_REMARKS:,} more columns differ from training's too.")
        return [*files, *(path.resolve() for path in newer.values() if path.is_symlink())]

    def find_files(self, new: NewRows) -> set[Path]:
        """Put its whole path in each cell that names a file."""
        homes = [*(path.parent for path in new.table.sources), Path(), Path(self.run.task.source)]
        files: set[Path | None] = set()
        for name, (_, example) in self.form["files"].items():
            paths = [_find_file(cell, Path(example), homes) for cell in new.table.cells(name)]
            new.table.replace(name, (str(path or "") for path in paths))
            files.update(paths)
        return set(filter(None, files))

    def copy_newer(self, folder: Path | None, home: Path) -> dict[str, Path]:
        """The folder's versions of the side files that the model reads, by their names."""
        copies = {}
        for name in self.form["side"]:
            if folder and (newer := side_tables.find_newer(folder, name)):
                old, ids = self.best / "data" / name, {self.form["id"]: self.codes_ids}
                side_tables.copy_newer(newer, old, home / name, self.run.settings.encoding, ids)
                copies[name] = home / name
                self.say(f"Using {newer} in place of the run's {name}.")
        return copies

    def _join_keys(self, table: Table, schema: Schema, names: list[str]) -> Table:
        """These columns of the rows, as the code gets them."""
        form = self.form
        theirs = [form["key"] if name == form["id"] else name for name in names]
        keys = Table(table.file, names, list(Speller(table, schema, theirs).rows()))
        if form["id"] in names:
            ids = keys.column(form["id"])
            keys.replace(form["id"], [self.codes_ids.get(id_key(cell), cell) for cell in ids])
        return keys

    @cached_property
    def codes_ids(self) -> dict[str, str]:
        """Where the side files have other ids than the user's: those, by the user's `id_key`."""
        path = self.best / "delivered/ids.json"
        return json.loads(path.read_bytes()) if self.form["maps_ids"] else {}

    def _run_script(self, work: Path, granted: list[Path]) -> None:
        for member in self.form["members"]:
            if not member["predict"]:
                self.say(f"Experiment {member['id']} has no saved model, so it trains again.")
        linked = (entry.resolve() for entry in self.best.glob("data/*"))
        sandbox = replace(
            self.run.sandbox,
            workspace=work,
            scratch=work.with_name("scratch"),
            inherits=(self.run.sandbox.scratch,),
            readable=(self.best, *linked, *granted, *map(Path, self.run.task.linked)),
        )
        command = ["python", str(self.best / "delivered/run.py"), "predict", "rows.csv"]
        command += ["--as-is", "--out", "out.csv", *["--data", "newer"] * (work / "newer").exists()]
        try:
            log = work.with_name("log.txt")
            outcome = process.run(sandbox, shlex.join(command), _MOST_SECONDS, log)
        finally:
            process.release(work)
        if outcome.ending():
            cause = outcome.output.strip().rpartition("\n")[2] or outcome.ending()
            raise (InputError if outcome.exit_code == 2 else RunError)(cause)

    def _types(self, new: NewRows, keys: list[bytes]) -> Iterator[Callable[[str], Any]]:
        """The type of the ids, and of each output. A class has the type that all classes share."""
        if new.key:
            known = self.schema.columns.get(new.key)
            is_text = known and known.kind != "number"
            yield str if is_text else _type_of([key.decode() for key in keys])
        for target in self.run.task.targets:
            for _ in target.columns:
                yield _type_of(target.classes) if self.form["takes"] == "labels" else float


def _find_file(cell: str, example: Path, homes: list[Path]) -> Path | None:
    """The file that a cell names. Like the run's own cells, it may lack a folder or a suffix."""
    if not (path := cell.strip().replace("\\", "/")):
        return None
    names = (path, path + example.suffix, f"{example.parent}/{path}")
    if found := next((at / n for at in homes for n in names if (at / n).is_file()), None):
        return found.resolve()
    raise InputError(f"There is no file {cell!r}. Give paths from the table's own folder.")


def _type_of(cells: list[str]) -> Callable[[str], Any]:
    """Numbers or truth values where that loses nothing, so the id 007 stays text."""
    kinds: list[Callable[[str], Any]] = [int, float, "True".__eq__]
    for kind in kinds:
        with suppress(ValueError):
            if all(str(kind(cell)) == cell for cell in cells):
                return kind
    return str
