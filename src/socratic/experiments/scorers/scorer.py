"""What a scorer is: it keeps an experiment's code, measures what it left, and delivers the best.

The defaults suit a workspace that the Scientist fills from nothing. A kind must add only `score`.
"""

import json
import math
import re
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments import records, stored_code
from socratic.experiments.scorers.score_command import ScoringFailed, run_score_command
from socratic.experiments.snapshots import Snapshot, Snapshots
from socratic.experiments.sources import find_sources
from socratic.experiments.stored_code import Recipe
from socratic.run.events import End
from socratic.run.folder import remove, write_whole
from socratic.run.state import Attempt, Edit, Experiment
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

    # What counts only if the experiment's own command writes it.
    outputs: ClassVar[tuple[str, ...]] = ("submission.csv", "score.txt")

    def begin(self) -> None:  # noqa: B027
        """Measure whatever must be known before a model is called, or raise `InputError`."""

    # The code.

    @cached_property
    def snapshots(self) -> Snapshots:
        return Snapshots(self.run.folder)

    def take_code(self, name: str) -> tuple[Snapshot, dict[str, str]]:
        """Store the workspace's code under a name. Also return why each other file is left out."""
        sources, left_out = find_sources(self.run.folder.workspace)
        return self.snapshots.take(name, self.run.folder.workspace, sources), left_out

    def record_code(self, number: int) -> Snapshot:
        code, left_out = self.take_code(stored_code.code_snapshot(number))
        stored_code.write_code(self.run.folder, number, code, left_out)
        return code

    def begin_attempt(self, attempt: Attempt) -> None:
        """Ready the workspace for the command, and record the plan and the code as it starts."""
        self.run.restore_links()
        for stale in self.outputs:
            remove(self.run.folder.workspace / stale)
        records.begin(self.run.folder, attempt["id"], attempt["review"])
        self.record_code(attempt["id"])

    def undo_edits(self, kept: Experiment | None, *, failed: int | None = None) -> list[str]:
        """Take the workspace back to the code that is kept, if the task `measures_edits`.

        With `failed`, undo only what is still as that experiment left it. Return the files undone.
        """
        return []

    def branch_from(self, parent: Experiment | None) -> None:
        """Give a session of a tree search the fullest copy of its parent's workspace."""
        folder = self.run.folder
        if not parent:
            self.snapshots.restore({}, folder.workspace)
            return
        number, attempts = parent["id"], parent["attempts"]
        if parent["status"] == "scored" and self.snapshots.has(stored_code.scored_snapshot(number)):
            stored_code.restore(folder, number, folder.workspace, as_scored=True)
        elif self.snapshots.has(stored_code.launched_snapshot(number, attempts)):
            stored_code.restore_launched(folder, number, attempts)
        else:
            self.lay_out(number)

    def lay_out(self, number: int) -> None:
        """Make the workspace anew, from an experiment's code alone."""
        stored_code.restore(self.run.folder, number, self.run.folder.workspace)

    # Measuring.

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

    # Delivering.

    def deliver(self, best: Experiment, experiments: list[Experiment], end: End) -> End:
        """Write what the user takes away. Return the run's last event, with the holdout scores."""
        from socratic.experiments.delivery.deliver import deliver
        from socratic.tasks.scoring.score import constant_scores

        run, folder = self.run, self.run.folder
        holdouts = {
            str(number): json.loads((folder.sealed_record(number) / "holdout.json").read_bytes())
            for number in (each["id"] for each in experiments if each["status"] == "scored")
        }
        comparable = run.task.labelled and not run.settings.holdout_command
        constant = constant_scores(folder) if comparable else None
        end = end._replace(holdouts=holdouts, constant=constant)
        return deliver(run, self.log, self.budget, best, experiments, end)

    def deliver_nothing(self, end: End) -> End:
        """There is no best experiment. Take back what was delivered before an exclusion."""
        for path in (self.run.folder.submission, self.run.folder.best, self.run.folder.refits):
            remove(path)
        return end
