"""An experiment's program: its source, what it saved under `model/`, and how to run it on rows.

The program that is scored is the one that is delivered. It predicts in a fresh folder, so the
sealed rows never enter the workspace. One without a `predict` command trains each time, and so
gets the training table too.
"""

import json
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mode
from typing import Literal, Self, TypedDict

from socratic.agents.run import Run
from socratic.experiments import stored_code
from socratic.experiments.fresh import Ran, run_fresh
from socratic.experiments.snapshots import Snapshot, Snapshots
from socratic.experiments.stored_code import Recipe
from socratic.run.folder import RunFolder, write_whole
from socratic.tasks.forecast import dated_tables
from socratic.tasks.reading.table import Table, pack, read_clean, write_csv
from socratic.tasks.scoring import submission
from socratic.tasks.scoring.submission import Guesses
from socratic.tasks.sealing.stand_in import first_free_id, sample_for, write_test
from socratic.tasks.task import SAMPLE, TEST, TRAIN, Task
from socratic.tools.sandbox.jobs import Tick
from socratic.tools.sandbox.output import SHOWN_BYTES, printable
from socratic.tools.sandbox.workspace import is_plain_file

SUBMISSION = "submission.csv"

_SLOW = 10.0  # Seconds of training, beyond which a program that trains each time is seldom run.
_ROWS_FOR_FILLERS = 50
# With this variable, Python prints a line for each module that it imports.
_TRACE_IMPORTS = "export PYTHONPROFILEIMPORTTIME=1\n"
_IMPORT_LINE = re.compile(rb"import time:.*\| *(\w*).*\n")


class ProgramFailed(Exception):
    """The message names the cause. It is fit for an agent unless the program was refitted."""


class OutOfTime(ProgramFailed):
    pass


class Columns(TypedDict):
    """The headers of the tables that an experiment was given."""

    train: list[str]
    test: list[str]
    fillers: dict[str, str]  # A common cell of each column, for where it is no longer given.


@dataclass(frozen=True)
class Program:
    run: Run
    recipe: Recipe
    files: Snapshot
    time_limit: Callable[[], float]  # Seconds for its next command.
    is_refitted: bool = False  # Whether it is trained on all labelled rows.
    side: Mapping[str, Path] | None = None  # Its side files by their path in data/, if not all.
    imports: set[str] | None = None  # If given, it collects the modules that the commands import.
    cutoff: int | None = (
        None  # A forecaster's, if it is trained further than the workspace's table.
    )

    @classmethod
    def scored(cls, run: Run, recipe: Recipe, time_limit: Callable[[], float]) -> Self:
        """As the experiment left it. If no fitted model was stored, it trains each time."""
        snapshots, fitted = Snapshots(run.folder), stored_code.fitted_snapshot(recipe["id"])
        if recipe["predict"] and snapshots.has(fitted):
            files = stored_code.with_named_code(run.folder, recipe, snapshots.load(fitted))
            return cls(run, recipe, files, time_limit)
        return cls(run, recipe | {"predict": ""}, source_of(run.folder, recipe), time_limit)

    @property
    def trains(self) -> bool:
        """Whether it trains each time that it predicts."""
        return not self.recipe["predict"]

    @property
    def is_slow(self) -> bool:
        """Whether each call costs so much that only the necessary ones are made."""
        fits = len(self.run.task.forecast.validation) if self.run.task.forecast else 1
        return self.trains and self.recipe["duration"] / fits > _SLOW

    @property
    def columns(self) -> Columns:
        return columns_of_experiment(self.run.folder, self.recipe["id"])

    def as_it_knew(self, rows: Table, table: Literal["train", "test"]) -> Table:
        """The rows with any column that has since been dropped, which its code may still name."""
        if rows.names == (names := self.columns[table]):
            return rows
        fillers = self.columns["fillers"]
        cells = (fillers | dict(zip(rows.names, row, strict=True)) for row in rows.rows())
        return Table(rows.file, names, [pack([row[name] for name in names]) for row in cells])

    def training_table(self, spare: Path) -> Path:
        """The run's own file, or else `spare`, filled with the table that this program takes."""
        path = (self.run.folder.full_data if self.is_refitted else self.run.folder.data) / TRAIN
        if self.cutoff is not None:
            table = rows_until(self.run, self.cutoff)
            write_csv(path := spare, table.names, table.packed)
        if read_clean(path, most=0).names == self.columns["train"]:
            return path
        table = self.as_it_knew(read_clean(path), "train")
        write_csv(spare, table.names, table.packed)
        return spare

    def predict(self, rows: Table) -> Guesses:
        """An answer for each row, in their order."""
        with self.running(rows) as ran:
            self.require_success(ran)
            if not is_plain_file(written := ran.folder / SUBMISSION):
                raise _failure("It wrote no submission.csv.", ran)
            try:
                sample = sample_for(rows, self._sample)
                return submission.read_guesses(written, sample, self.run.task)
            except submission.InvalidSubmission as fault:
                raise _failure(str(fault), ran) from None

    def refit(self, recipe: Recipe, rows: Table) -> "Program":
        """Train from source alone on all labelled rows, with these rows as `data/test.csv`.

        The model is stored, and never trained again.
        """
        name = stored_code.refitted_snapshot(recipe["id"])
        return replace(self, is_refitted=True)._trained(recipe, rows, name)

    def fitted_until(self, cutoff: int) -> "Program":
        """Train a forecaster from source alone, on the rows up to a cut-off."""
        snapshots, name = Snapshots(self.run.folder), f"{self.recipe['id']:03d}-cut-off"
        snapshots.discard(name)
        return replace(self, cutoff=cutoff)._trained(self.recipe, next_rows(self.run, cutoff), name)

    def _trained(self, recipe: Recipe, rows: Table, name: str) -> "Program":
        folder = self.run.folder
        source = replace(self, files=source_of(folder, recipe))
        trainer = replace(source, recipe=recipe | {"predict": ""})
        if not recipe["predict"]:
            return trainer
        if not Snapshots(folder).has(name):
            with trainer.running(rows, for_saving=True) as ran:
                self.require_success(ran)
                stored_code.take_fitted(folder, name, ran.folder)
        return replace(source, recipe=recipe, files=Snapshots(folder).load(name))

    @contextmanager
    def running(
        self,
        rows: Table,
        *,
        for_saving: bool = False,
        log: Path | None = None,
        tick: Tick | None = None,
    ) -> Iterator[Ran]:
        """Run it on these rows in a fresh folder. `for_saving` gives it an empty `model/`."""
        folder = self.run.folder
        command = self.recipe["command" if self.trains else "predict"]
        if self.imports is not None:
            command = _TRACE_IMPORTS + command
        files: Snapshot = self.files
        if for_saving:
            files = {stored_code.MODEL: ("folder", ""), **files}
        with tempfile.TemporaryDirectory(prefix="trial-", dir=folder.own_sealed) as temp:
            data = {name: Path(temp, name) for name in (TEST, SAMPLE)}
            write_test(Path(temp), self.as_it_knew(rows, "test"), self._sample)
            if self.trains:
                data[TRAIN] = self.training_table(Path(temp, TRAIN))
            data |= self.side_inputs(Path(temp))
            inputs = {f"data/{name}": path for name, path in data.items()}
            seconds = self.time_limit()
            with run_fresh(self.run, files, inputs, command, seconds, log=log, tick=tick) as ran:
                yield ran

    def side_inputs(self, temp: Path) -> Mapping[str, Path]:
        """Its side files. A forecaster's dated tables are written to `temp`, as of its cut-off."""
        folder, forecast = self.run.folder, self.run.task.forecast
        side = side_files(folder) if self.side is None else self.side
        cutoff = forecast.last if forecast and self.is_refitted else self.cutoff
        if forecast and cutoff is not None:
            return dated_tables.as_of(cutoff, side, folder, forecast, temp)
        return side

    @property
    def _sample(self) -> Table:
        return read_clean(self.run.folder.rows / SAMPLE, most=1)

    def require_success(self, ran: Ran) -> None:
        if ran.outcome.timed_out:
            raise OutOfTime(ran.outcome.ending())
        if ran.outcome.ending():
            raise _failure(ran.outcome.ending(), ran)
        if self.imports is not None:
            names = [name.decode() for name in _IMPORT_LINE.findall(ran.log.read_bytes())]
            # What comes before `site` is the interpreter's own start.
            self.imports.update(names[names.index("site") :] if "site" in names else names)


def source_of(folder: RunFolder, recipe: Recipe) -> Snapshot:
    """The code as the experiment began, with that of earlier experiments if it names them."""
    code = Snapshots(folder).load(stored_code.source_snapshot(recipe["id"]))
    if recipe["predict"]:  # Format 2 stored a model that was saved as text with the code.
        code = stored_code.without_model(code)
    return stored_code.with_named_code(folder, recipe, code)


def side_files(folder: RunFolder) -> dict[str, Path]:
    """All that is under `data/` beside the three tables, by name."""
    entries = sorted(folder.data.iterdir())
    return {entry.name: entry for entry in entries if entry.name not in (TRAIN, TEST, SAMPLE)}


def rows_to_score(folder: RunFolder) -> Table:
    """The validation rows, the holdout rows and the user's test rows, mixed.

    Of a forecast, only the rows after the workspace's cut-off. They are the table's first.
    """
    rows, forecast = read_clean(folder.rows / TEST), Task.load(folder).forecast
    return (
        rows.take(forecast.window(forecast.validation[0], forecast.steps(rows)))
        if forecast
        else rows
    )


def rows_until(run: Run, cutoff: int) -> Table:
    """A forecast's labelled rows up to a cut-off."""
    assert run.task.forecast
    return run.task.forecast.until(cutoff, read_clean(run.folder.full_data / TRAIN))


def next_rows(run: Run, cutoff: int) -> Table:
    """Made-up rows for the periods after a cut-off. They hold nothing that came after it."""
    assert run.task.forecast
    names, first = read_clean(run.folder.rows / TEST, 0).names, first_free_id(run.folder)
    return run.task.forecast.next_rows(cutoff, rows_until(run, cutoff), names, first)


def ids_of(rows: Table) -> list[str]:
    return rows.column(rows.names[0])


def with_ids_from(first: int, rows: Table) -> Table:
    """A copy of the rows, numbered from `first`."""
    numbers = map(str, range(first, first + len(rows)))
    return Table(rows.file, rows.names, list(rows.edited(rows.packed, rows.names[0], numbers)))


def columns_of_experiment(folder: RunFolder, number: int) -> Columns:
    """Stored when first asked for, which is before any column is dropped."""
    if not (path := folder.columns(number)).exists():
        train = read_clean(folder.data / TRAIN, most=_ROWS_FOR_FILLERS)
        cells = zip(train.names, zip(*train.rows(), strict=True), strict=True)
        fillers = {name: mode(list(filter(None, column)) or [""]) for name, column in cells}
        test = read_clean(folder.rows / TEST, most=0)
        write_whole(path, json.dumps(Columns(train=train.names, test=test.names, fillers=fillers)))
    stored: Columns = json.loads(path.read_bytes())
    return stored


def _failure(cause: str, ran: Ran) -> ProgramFailed:
    """With the end of the output, which is where a crash behind a pipe shows."""
    output = printable(_IMPORT_LINE.sub(b"", ran.log.read_bytes())[-SHOWN_BYTES:])
    last = " | ".join(filter(None, map(str.strip, output.splitlines()[-3:])))[-300:]
    return ProgramFailed(f"{cause} Its output ends: {last}" if last else cause)
