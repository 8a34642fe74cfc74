"""What a scorer is: it measures what an experiment left. A kind of task must add only `score`."""

import json
import shutil
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.outputs import copy_outputs
from socratic.experiments.scorers.score_command import (
    CommandFailed,
    ScoringFailed,
    run_score_command,
)
from socratic.experiments.scorers.score_text import only_number
from socratic.experiments.snapshots import Snapshots
from socratic.experiments.stored_code import Recipe
from socratic.run.folder import remove, write_whole
from socratic.run.state import Edit, Evidence, Experiment
from socratic.tools.sandbox import process
from socratic.tools.sandbox.jobs import Tick
from socratic.tools.sandbox.output import Outcome
from socratic.tools.sandbox.workspace import is_plain_file


@dataclass
class Measurement:
    fault: str | None = None
    validation: float | None = None
    interval: list[float] | None = None
    claimed: float | None = None
    within_noise: bool | None = None
    reproduced: bool | None = None
    evidence: Evidence | None = None
    edit: Edit | None = None
    holdout: dict[str, Any] = field(default_factory=dict)  # Never enters the state.


@dataclass
class Scorer(ABC):
    run: Run
    log: EventLog
    budget: Budget

    def begin(self) -> None:  # noqa: B027
        """Measure whatever must be known before a model is called, or raise `InputError`."""

    def run_experiment(self, recipe: Recipe, tick: Tick) -> Outcome:
        """Run an experiment's command, on the long time limit."""
        log, seconds = self.run.folder.record(recipe["id"]) / "log.txt", self.time_limit()
        command = recipe["command"]
        outcome = process.run(self.run.sandbox, command, seconds, log, always_log=True, tick=tick)
        copy_outputs(self.run, self.log, recipe["id"])
        return outcome

    def predict(self, recipe: Recipe, outcome: Outcome) -> Outcome:
        """Run what comes between the command and the score. Return the outcome of both."""
        return outcome

    @abstractmethod
    def score(self, number: int, best: Experiment | None) -> Measurement:
        """The scores of the workspace, or `ScoringFailed`. `best` is the best experiment before."""

    def measure(self, number: int, best: Experiment | None) -> Measurement:
        """Score an experiment that ran to its end, and seal its predictions."""
        try:
            self.take_submission(number)
            found = self.score(number, best)
        except ScoringFailed as fault:
            return Measurement(fault=str(fault), claimed=self.claimed())
        if command := self.run.settings.holdout_command:
            try:
                found.holdout = {"holdout": self.run_command(command)}
            except ScoringFailed as fault:
                self.log.warn(f"Experiment {number} has no holdout score. {fault}")
            write_whole(self.run.folder.holdout(number), json.dumps(found.holdout))
        found.claimed = self.claimed()
        return found

    def compare(self, found: Measurement, number: int, best: Experiment | None) -> None:
        """Say whether a score is within noise of the best, which may change while a worker runs."""
        found.within_noise = None

    def check(self, recipe: Recipe, found: Measurement, best: Experiment | None) -> Measurement:
        """The measurement, after whatever a new best must pass."""
        return found

    def time_limit(self, least: float = 0.01) -> float:
        return min(self.run.settings.experiment_timeout, max(self.budget.seconds_left(), least))

    def claimed(self, folder: Path | None = None) -> float | None:
        """The one number in `score.txt`. A label beside it does no harm."""
        path = (folder or self.run.folder.workspace) / "score.txt"
        if not is_plain_file(path) or path.stat().st_size > 1000:
            return None
        with suppress(ValueError):
            return only_number(path.read_text("utf-8", errors="replace"))
        return None

    def run_command(self, command: str, snapshot: str = "") -> float:
        """The number that the user's command gives the workspace, stored under that name."""
        folder = self.run.folder
        name = snapshot or f"holdout{folder.worker_for or ''}"
        workspace = Snapshots(folder).take(name, folder.workspace)
        try:
            return run_score_command(self.run, command, workspace, self.budget.seconds_left())
        except CommandFailed as fault:
            for advice in fault.advice:
                self.log.warn(f"`{command}` failed. {advice}")
            raise

    def take_submission(self, number: int) -> None:
        """Seal the workspace's submission, in place of all that an earlier attempt sealed."""
        folder = self.run.folder
        remove(folder.sealed_record(number))
        folder.sealed_record(number).mkdir(parents=True)
        if is_plain_file(written := folder.workspace / "submission.csv"):
            shutil.copyfile(written, folder.measured(number))
        if self.run.task.has_sample:
            self.require_submission(number, "command")

    def require_submission(self, number: int, writer: str) -> None:
        from socratic.tasks.scoring import score as scoring

        if not (copy := self.run.folder.measured(number)).exists():
            raise ScoringFailed(
                f"The {writer} wrote no submission.csv. It must write one itself, as a plain file "
                "in its folder; one from before it started does not count."
            )
        try:
            scoring.check(self.run.folder, copy)
        except scoring.InvalidSubmission as fault:
            raise ScoringFailed(str(fault)) from None
