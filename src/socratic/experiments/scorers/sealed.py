"""Scores measured on sealed rows, which never enter the workspace.

`command` fits in the workspace. `predict` then runs in a fresh folder with the rows to score, and
its answers are scored. A `command` that comes alone runs only in the fresh folder.
"""

import shutil
from dataclasses import replace
from functools import partial

from socratic.experiments import stored_code
from socratic.experiments.backtest import finish_validation
from socratic.experiments.evidence import Copies, measure_evidence
from socratic.experiments.fresh import Ran
from socratic.experiments.outputs import copy_outputs
from socratic.experiments.program import (
    SUBMISSION,
    OutOfTime,
    Program,
    ProgramFailed,
    rows_to_score,
)
from socratic.experiments.row_check import Batch, check_scored
from socratic.experiments.scorers.scorer import Measurement, Scorer
from socratic.experiments.stored_code import Recipe
from socratic.run.deadline import Stopped
from socratic.run.folder import remove, write_whole
from socratic.run.prompts import prompt
from socratic.run.result import name_of
from socratic.run.state import Experiment
from socratic.tasks.scoring import score as scoring
from socratic.tasks.scoring.metrics import gain
from socratic.tasks.sealing import user_format
from socratic.tools.sandbox.jobs import Tick
from socratic.tools.sandbox.output import Outcome
from socratic.tools.sandbox.workspace import clear_place, is_plain_file

_LEAST_SECONDS = 30.0  # To predict, for a model whose fit ended just inside the budget.


class SealedScorer(Scorer):
    def run_experiment(self, recipe: Recipe, tick: Tick) -> Outcome:
        folder, number = self.run.folder, recipe["id"]
        remove(folder.sealed_record(number))
        if recipe["predict"]:
            return super().run_experiment(recipe, tick)
        program = Program.scored(self.run, recipe, self.time_limit)
        log = folder.record(number) / "log.txt"
        with program.running(rows_to_score(folder), log=log, tick=tick) as ran:
            self._seal_answers(number, ran)
            for workspace in (folder.workspace, ran.folder):
                copy_outputs(self.run, self.log, number, workspace)
            if (claimed := self.claimed(ran.folder)) is not None:
                clear_place(folder.workspace, "score.txt").write_text(f"{claimed!r}\n")
            return ran.outcome

    def predict(self, recipe: Recipe, outcome: Outcome) -> Outcome:
        folder, number = self.run.folder, recipe["id"]
        if not recipe["predict"]:
            # A run of format 2 may have been killed after such a command ended in the workspace.
            has_answered = folder.predict_seconds(number).exists()
            outcome = outcome if has_answered else self.run_experiment(recipe, lambda: None)
            return self._with_later_cutoffs(recipe, outcome)
        stored_code.take_fitted(folder, stored_code.fitted_snapshot(number), folder.workspace)
        return self.predict_sealed_rows(recipe, outcome)

    def predict_sealed_rows(self, recipe: Recipe, outcome: Outcome) -> Outcome:
        """Run `predict` on the stored model. Return the outcome of the fit and this together."""
        folder, number = self.run.folder, recipe["id"]
        program = Program.scored(self.run, recipe, partial(self.time_limit, _LEAST_SECONDS))
        heading = f"[predict: {recipe['predict']}]\n"
        with program.running(rows_to_score(folder)) as ran:
            self._seal_answers(number, ran)
            with (folder.record(number) / "log.txt").open("ab") as log:
                log.write(b"\n" + heading.encode(errors="replace") + ran.log.read_bytes())
        output = ran.outcome.output and f"\n{heading}{ran.outcome.output}"
        both = replace(
            ran.outcome,
            output=outcome.output + output,
            seconds=outcome.seconds + ran.outcome.seconds,
            overflowed=outcome.overflowed or ran.outcome.overflowed,
        )
        return self._with_later_cutoffs(recipe, both)

    def _with_later_cutoffs(self, recipe: Recipe, outcome: Outcome) -> Outcome:
        """A forecaster is fitted for validation's other cut-offs too, or raises `ProgramFailed`."""
        if not self.run.task.forecast or outcome.ending():
            return outcome
        seconds = finish_validation(self.run, recipe, partial(self.time_limit, _LEAST_SECONDS))
        return replace(outcome, seconds=outcome.seconds + seconds)

    def take_submission(self, number: int) -> None:
        self.require_submission(number, "program")
        if self.run.settings.holdout_command and self.run.task.has_test_rows:
            # That command grades the workspace's submission, which may hold no sealed row.
            path = clear_place(self.run.folder.workspace, SUBMISSION)
            user_format.write_test_answers(self.run.folder, self.run.folder.measured(number), path)

    def score(self, number: int, best: Experiment | None) -> Measurement:
        found = score_on_validation(self, number)
        self.compare(found, number, best)
        return found

    def compare(self, found: Measurement, number: int, best: Experiment | None) -> None:
        folder, found.within_noise = self.run.folder, None
        if best:
            ours, rival = folder.measured(number), folder.measured(best["id"])
            found.within_noise = scoring.within_noise(folder, ours, rival)

    def check(self, recipe: Recipe, found: Measurement, best: Experiment | None) -> Measurement:
        """A would-be best must pass the row check. Its evidence is measured then too."""
        to_beat = best["validation"] if best and best.get("reproduced") is not False else None
        if found.validation is None or (
            to_beat is not None and gain(self.run.task, found.validation, to_beat) <= 0
        ):
            return found
        batch = Batch.scored(self.run, recipe, partial(self.time_limit, _LEAST_SECONDS))
        if batch.program.is_slow and recipe["duration"] > self.budget.seconds_left() / 10:
            return found  # It is checked if it comes to be delivered.
        try:
            copies = Copies(batch, uses_other_rows=check_scored(batch))
            found = replace(found, reproduced=True)
            if not batch.program.is_slow:
                found.evidence = measure_evidence(copies)
        except Stopped:
            pass
        except ProgramFailed as failed:
            if isinstance(failed, OutOfTime) and self.budget.seconds_left() <= 0:
                return found  # The run's time was short, which is no fault of the code's.
            fault = prompt("row_check", fault=self.log.redact(str(failed)))
            return Measurement(fault=fault, claimed=found.claimed, reproduced=False)
        return found

    def _seal_answers(self, number: int, ran: Ran) -> None:
        folder = self.run.folder
        write_whole(folder.predict_seconds(number), str(ran.outcome.seconds))
        if is_plain_file(ran.folder / SUBMISSION):
            place = folder.first_window if self.run.task.forecast else folder.measured
            shutil.copyfile(ran.folder / SUBMISSION, place(number))


def score_on_validation(scorer: Scorer, number: int) -> Measurement:
    folder = scorer.run.folder
    validation = scoring.score(folder, folder.measured(number), "validation")
    if warning := scoring.too_good(folder, validation.value):
        scorer.log.warn(f"{name_of(number, capital=True)}: {warning}")
    return Measurement(validation=validation.value, interval=[validation.low, validation.high])


SCORER = SealedScorer
