"""Run an experiment's code from its record alone, in a folder that no agent can read.

The code finds no earlier prediction there and cannot reach the workspace or the run's own tables.
Its home and temp folders are new too, or it could leave labels for a later session.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from socratic.agents.run import Run
from socratic.experiments import stored_code
from socratic.experiments.delivery import stored_rows
from socratic.experiments.delivery.caches import find_caches
from socratic.experiments.delivery.standalone import link_data
from socratic.experiments.stored_code import Recipe
from socratic.run.folder import RunFolder, remove
from socratic.tasks.reading.table import Table, write_csv
from socratic.tasks.scoring import submission
from socratic.tasks.task import SAMPLE, TRAIN
from socratic.tools.sandbox import disk, process
from socratic.tools.sandbox.policy import Sandbox
from socratic.tools.sandbox.workspace import copy_tree, is_plain_file

MODEL, SUBMISSION = "model", "submission.csv"


class RunFailed(Exception):
    """The message names the cause. It is fit for an agent unless the code had sealed labels."""

    def __init__(self, cause: str, output: str = "") -> None:
        # A crash behind a pipe shows only at the end of the output.
        last = " | ".join(filter(None, map(str.strip, output.splitlines()[-3:])))[-300:]
        super().__init__(f"{cause} Its output ends: {last}" if last else cause)


class OutOfTime(RunFailed):
    pass


class Predictions(NamedTuple):
    guesses: submission.Guesses  # In the order of the rows.
    output: str


@dataclass(frozen=True)
class FreshRun:
    """Leaves the submission, the saved model and the log in `home`, and nothing else."""

    run: Run
    recipe: Recipe
    home: Path
    seconds: float = math.inf  # For a command, if less than twice an experiment's time limit.
    files: Mapping[str, Path] = field(default_factory=dict)  # More files, by their path in data/.

    def train(self, rows: Table, trained_on: stored_rows.TrainedOn) -> Predictions:
        """Run the experiment's command."""
        work = self._lay_out(rows)
        stored_rows.write_training(self.run.folder, trained_on, work / "data" / TRAIN)
        return self._execute(self.recipe["command"], work, keep_model=bool(self.recipe["predict"]))

    def predict(self, rows: Table, model: Path) -> Predictions:
        """Run its `predict` command, with a saved model and no training table."""
        work = self._lay_out(rows)
        if model.is_dir():
            copy_tree(model, work / MODEL)
        return self._execute(self.recipe["predict"], work, keep_model=False)

    def _lay_out(self, rows: Table) -> Path:
        folder, work = self.run.folder, self.home / "work"
        remove(self.home)
        restore_code(folder, self.recipe, work)
        link_data(stored_rows.side_entries(folder), work / "data", self.files)
        stored_rows.write_test(folder, rows, work / "data")
        return work

    def _execute(self, command: str, work: Path, *, keep_model: bool) -> Predictions:
        sandbox, sample = self._sandbox(work), submission.read_clean(work / "data" / SAMPLE)
        try:
            output = self._run_command(command, sandbox)
            table = submission.read_submission(work / SUBMISSION, sample)
            guesses = submission.guesses_in(table, self.run.task)
            write_csv(self.home / SUBMISSION, table.names, table.packed)
            if keep_model and (work / MODEL).is_dir() and not (work / MODEL).is_symlink():
                (work / MODEL).rename(self.home / MODEL)
            return Predictions(guesses, output)
        except submission.InvalidSubmission as fault:
            raise RunFailed(str(fault), output) from None
        finally:
            remove(work)
            remove(sandbox.scratch)

    def _run_command(self, command: str, sandbox: Sandbox) -> str:
        """Its output, if it succeeds and leaves a submission."""
        work, log = sandbox.workspace, self.home / "log.txt"
        timeout = max(min(2 * self.run.settings.experiment_timeout, self.seconds), 0.01)
        try:
            with disk.reclaiming(work, sandbox.scratch):
                outcome = process.run(sandbox, command, timeout, log, always_log=True)
        except disk.DiskFilled:
            raise RunFailed("It filled the disk.") from None
        finally:
            process.release(work)
        if outcome.timed_out:
            raise OutOfTime(str(outcome.ending()))
        work.chmod(0o755)  # The code may have locked it.
        if outcome.ending() or not is_plain_file(work / SUBMISSION):
            raise RunFailed(outcome.ending() or "It wrote no submission.csv.", outcome.output)
        return outcome.output

    def _sandbox(self, work: Path) -> Sandbox:
        folder, agents = self.run.folder, self.run.sandbox
        sandbox = replace(
            agents,
            workspace=work,
            scratch=self.home / "scratch",
            readable=(folder.data, *map(Path, self.run.task.linked)),
            hidden=(*agents.hidden, *(folder.data / name for name in stored_rows.TABLES)),
        )
        if agents.installs.exists():  # What the Scientist installed and downloaded.
            copy_tree(agents.installs, sandbox.installs)
            for name in ("huggingface", "torch"):
                cache = agents.home / ".cache" / name
                if cache.is_dir() and cache.resolve().is_relative_to(agents.home.resolve()):
                    copy_tree(cache, sandbox.home / ".cache" / name)
        return sandbox


def restore_code(folder: RunFolder, recipe: Recipe, destination: Path) -> None:
    """Fill a folder with an experiment's source files, and those of earlier ones that it names."""
    stored_code.restore(folder, recipe["id"], destination)
    if recipe["predict"]:  # A model that was saved as text is no source file.
        for path in list((destination / MODEL).rglob("*")):
            if path.is_file() and path.suffix != ".py":
                path.unlink()
    stored_code.restore_named(
        folder, recipe["id"], recipe["command"] + recipe["predict"], destination
    )
    for path in find_caches(folder, destination):
        path.unlink()
