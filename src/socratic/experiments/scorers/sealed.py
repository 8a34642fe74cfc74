"""Scores measured on sealed rows, whose labels no agent can read."""

from dataclasses import replace

from socratic.experiments.delivery import checks
from socratic.experiments.delivery.fresh_run import FreshRun, OutOfTime, RunFailed
from socratic.experiments.scorers.scorer import Measurement, Scorer
from socratic.experiments.stored_code import Recipe
from socratic.run.deadline import Stopped
from socratic.run.state import Experiment
from socratic.tasks.scoring import score as scoring
from socratic.tasks.scoring.metrics import gain


class SealedScorer(Scorer):
    def score(self, number: int, best: Experiment | None) -> Measurement:
        folder = self.run.folder
        submission = folder.measured(number)
        validation = scoring.score(folder, submission, "validation")
        if warning := scoring.too_good(folder, validation):
            self.log.warn(f"Experiment {number}: {warning}")
        holdout, *interval = scoring.score(folder, submission, "holdout")
        found = Measurement(
            validation=validation.value,
            interval=[validation.low, validation.high],
            holdout={"holdout": holdout, "holdout_interval": interval},
        )
        self.compare(found, number, best)
        return found

    def compare(self, found: Measurement, number: int, best: Experiment | None) -> None:
        folder, found.within_noise = self.run.folder, None
        if best:
            ours, rival = folder.measured(number), folder.measured(best["id"])
            found.within_noise = scoring.within_noise(folder, ours, rival)

    def reproduce(self, recipe: Recipe, found: Measurement, best: Experiment | None) -> Measurement:
        run, left = self.run, self.budget.seconds_left()
        if found.validation is None:
            return found
        # While the best does not reproduce, any experiment may be the one that mends it.
        to_beat = best["validation"] if best and best.get("reproduced") is not False else None
        is_wanted = to_beat is None or gain(run.task, found.validation, to_beat) > 0
        if not is_wanted or recipe["duration"] > left / 10:
            return found
        home = run.folder.own_sealed / f"trial-{recipe['id']:03d}"
        try:
            fault = checks.reproduce(FreshRun(run, recipe, home, left / 5))
        except Stopped:
            return found
        except RunFailed as failed:
            if isinstance(failed, OutOfTime) and left / 5 < 2 * run.settings.experiment_timeout:
                return found  # The run's time was short, which is no fault of the code's.
            return replace(found, reproduced=False, reproduction_fault=self.log.redact(str(failed)))
        return replace(found, reproduced=True, reproduction_fault=fault and self.log.redact(fault))


SCORER = SealedScorer
