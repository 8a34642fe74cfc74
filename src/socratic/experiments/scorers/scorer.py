"""What a scorer is: it measures what an experiment left. A kind of task must add only `score`."""

import json
import math
import re
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.scorers.score_command import ScoringFailed, run_score_command
from socratic.experiments.stored_code import Recipe
from socratic.run.folder import remove, write_whole
from socratic.run.state import Edit, Experiment
from socratic.tools.sandbox.workspace import is_plain_file

_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w)")


@dataclass
class Measurement:
    fault: str | None = None
    validation: float | None = None
    interval: list[float] | None = None
    claimed: float | None = None
    within_noise: bool | None = None
    reproduced: bool | None = None
    reproduction_fault: str | None = None
    edit: Edit | None = None
    holdout: dict[str, Any] = field(default_factory=dict)  # Never enters the state.


@dataclass
class Scorer(ABC):
    run: Run
    log: EventLog
    budget: Budget

    def begin(self) -> None:  # noqa: B027
        """Measure whatever must be known before a model is called, or raise `InputError`."""

    @abstractmethod
    def score(self, number: int, best: Experiment | None) -> Measurement:
        """The scores of the workspace, or `ScoringFailed`. `best` is the best experiment before."""

    def measure(self, number: int, best: Experiment | None) -> Measurement:
        """Score an experiment that ran to its end, and seal its predictions and holdout score."""
        sealed = self.run.folder.sealed_record(number)
        remove(sealed)
        sealed.mkdir(parents=True)
        try:
            self._take_submission(self.run.folder.measured(number))
            found = self.score(number, best)
        except ScoringFailed as fault:
            return Measurement(fault=str(fault), claimed=self.claimed())
        if command := self.run.settings.holdout_command:
            try:
                found.holdout = {"holdout": self.run_command(command)}
            except ScoringFailed as fault:
                found.holdout = {}
                self.log.warn(f"Experiment {number} has no holdout score. {fault}")
        write_whole(sealed / "holdout.json", json.dumps(found.holdout))
        found.claimed = self.claimed()
        return found

    def compare(self, found: Measurement, number: int, best: Experiment | None) -> None:
        """Say whether a score is within noise of the best, which may change while a worker runs."""
        found.within_noise = None

    def reproduce(self, recipe: Recipe, found: Measurement, best: Experiment | None) -> Measurement:
        """The measurement, with whether the experiment's record alone gives it again."""
        return found

    def claimed(self) -> float | None:
        """The one number in `score.txt`. A label beside it does no harm."""
        path = self.run.folder.workspace / "score.txt"
        if not is_plain_file(path) or path.stat().st_size > 1000:
            return None
        numbers = list(map(float, _NUMBER.findall(path.read_text("utf-8", errors="replace"))))
        return numbers[0] if len(numbers) == 1 and math.isfinite(numbers[0]) else None

    def run_command(self, command: str) -> float:
        return run_score_command(self.run, command, self.budget.seconds_left(), self.log.warn)

    def _take_submission(self, copy: Path) -> None:
        from socratic.tasks.scoring import score as scoring

        if is_plain_file(written := self.run.folder.workspace / "submission.csv"):
            shutil.copyfile(written, copy)
        if not self.run.task.has_sample:
            return
        if not copy.exists():
            raise ScoringFailed(
                "The command wrote no submission.csv. It must write one itself, as a plain file "
                "in the workspace; one from before it started does not count."
            )
        try:
            scoring.check(self.run.folder, copy)
        except scoring.InvalidSubmission as fault:
            raise ScoringFailed(str(fault)) from None
