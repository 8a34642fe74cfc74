"""Scores from the user's own program."""

from typing import Any

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.scorers import noise
from socratic.experiments.scorers.score_command import ScoringFailed, run_score_command
from socratic.experiments.scorers.scorer import Measurement, Scorer
from socratic.experiments.snapshots import Snapshots
from socratic.experiments.stored_code import scored_snapshot
from socratic.run.deadline import Stopped
from socratic.run.folder import read_or_make
from socratic.run.state import Experiment


class CommandScorer(Scorer):
    def score(self, number: int, best: Experiment | None) -> Measurement:
        # What was scored may be any file, and need not come from the experiment's command. It is
        # kept for every experiment, since an exclusion can make any of them the best.
        command = str(self.run.settings.score_command)
        return Measurement(validation=self.run_command(command, scored_snapshot(number)))


def score_afresh(run: Run, log: EventLog, budget: Budget, best: Experiment) -> dict[str, Any]:
    """What to change in the result's `delivered`, if the winner's score varies from run to run.

    The best of many noisy scores is a lucky one, so it is left out of the mean.
    """
    workspace = Snapshots(run.folder).load(scored_snapshot(best["id"]))
    repeats, command = run.settings.repeats or noise.REPEATS, str(run.settings.score_command)
    if run.task.scoring != "command" or repeats == 1 or not workspace:
        return {}

    def measure() -> dict[str, Any]:
        scores: list[float] = []
        while len(scores) < repeats:
            scores.append(run_score_command(run, command, workspace, run.settings.hours * 3600))
            if len(scores) < noise.RUNS_TO_CONFIRM:
                continue
            if set(scores) == {best["validation"]}:
                return {}
            if budget.seconds_left(reserve=False) <= 0:
                break
        mean, interval = noise.mean_and_interval(scores)
        return {"validation": mean, "validation_interval": interval, "repeats": len(scores)}

    try:
        found: dict[str, Any] = read_or_make(
            run.folder.sealed_record(best["id"]) / "final.json", measure
        )
    except (Stopped, ScoringFailed) as fault:
        why = str(fault) or "The run was stopped first."
        log.warn(f"Experiment {best['id']} was not scored afresh, so it may have been lucky. {why}")
        return {}
    return found


SCORER = CommandScorer
