"""Predict the user's new rows with the script in a run's `best/`, confined."""

import json
import logging
import shlex
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from socratic.agents.run import Run
from socratic.checkpoints.upgrade import open_run
from socratic.experiments.delivery.new_rows import NewRows, read_new_rows
from socratic.run.errors import InputError, RunError
from socratic.run.settings import Settings
from socratic.run.transcript import read_events
from socratic.tasks.scoring.submission import Columns, read_clean, write_columns
from socratic.tools.sandbox import process

Say = Callable[[str], None]


def predict(run: str | Path, table: str | Path | pd.DataFrame) -> pd.DataFrame:
    """A prediction for each row of a file or a DataFrame, in its order and with its ids.

    Whatever there is to say, such as that the model is trained again, is logged as a warning.
    """
    ids, answers = predict_columns(run, table, logging.getLogger("socratic").warning)
    frame = pd.DataFrame({name: _typed(cells) for name, cells in (ids | answers).items()})
    if isinstance(table, pd.DataFrame):
        frame.index = table.index
        for name in ids:
            if name in table.columns:
                frame[name] = table[name].array
            elif name in table.index.names:
                del frame[name]
    return frame


def predict_columns(
    path: str | Path, source: str | Path | pd.DataFrame, say: Say
) -> tuple[Columns, Columns]:
    """The user's id column, if they have one, and the predictions."""
    folder = open_run(path)
    run = Run(Settings.of_run(folder))
    if not ((folder.sealed / "task.json").exists() and run.task.labelled):
        raise InputError(f"{path} has no model: only research on labelled rows makes one.")
    with _best_folder(run, say) as best:
        form = json.loads((best / "delivered/predictor.json").read_bytes())
        new = read_new_rows(source, run, form, say)
        for member in form["members"]:
            if not member["predict"]:
                say(f"Experiment {member['id']} has no saved model, so it trains again.")
        return new.ids, _run_script(run, best, new, form["outputs"])


@contextmanager
def _best_folder(run: Run, say: Say) -> Iterator[Path]:
    folder = run.folder
    if folder.predictor.exists() and "format" in (
        form := json.loads(folder.predictor.read_bytes())
    ):
        excluded = {each["id"] for each in read_events(folder.inbox) if each["kind"] == "excluded"}
        if excluded.isdisjoint(member["id"] for member in form["members"]):
            yield folder.best
            return
    from socratic.experiments.delivery.on_demand import predictor_folder

    with predictor_folder(run, say) as best:
        yield best


def _run_script(run: Run, best: Path, new: NewRows, outputs: list[str]) -> Columns:
    with tempfile.TemporaryDirectory(prefix="socratic-") as temp:
        work = Path(temp, "work")
        write_columns(work / "rows.csv", new.columns)
        linked = (entry.resolve() for entry in best.glob("data/*"))
        sandbox = replace(
            run.sandbox,
            workspace=work,
            scratch=Path(temp, "scratch"),
            inherits=(run.sandbox.scratch,),
            readable=(best, *linked, *new.files, *map(Path, run.task.linked)),
        )
        script = shlex.quote(str(best / "delivered/run.py"))
        command, seconds = f"python {script} predict rows.csv --out out.csv", 86_400
        try:
            outcome = process.run(sandbox, command, seconds, Path(temp, "log.txt"))
        finally:
            process.release(work)
        if outcome.ending():
            cause = outcome.output.strip().rpartition("\n")[2] or outcome.ending()
            raise (InputError if outcome.exit_code == 2 else RunError)(cause)
        answers = read_clean(work / "out.csv")
        return {name: answers.column(name) for name in outputs}


def _typed(cells: list[str]) -> list[Any]:
    """Numbers or truth values where that loses nothing, so the id 007 stays text."""
    kinds: list[Callable[[str], Any]] = [int, float, lambda cell: cell == "True"]
    for kind in kinds:
        with suppress(ValueError):
            if list(map(str, values := list(map(kind, cells)))) == cells:
                return values
    return cells
