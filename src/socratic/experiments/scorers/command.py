"""Scores from the user's own program."""

from socratic.experiments.scorers.scorer import Measurement, Scorer
from socratic.experiments.snapshots import Snapshots
from socratic.experiments.stored_code import scored_snapshot
from socratic.run.state import Experiment


class CommandScorer(Scorer):
    def score(self, number: int, best: Experiment | None) -> Measurement:
        score = self.run_command(str(self.run.settings.score_command))
        # What was scored may be any file, and need not come from the experiment's command. It is
        # kept for every experiment, since an exclusion can make any of them the best.
        Snapshots(self.run.folder).take(scored_snapshot(number), self.run.folder.workspace)
        return Measurement(validation=score)


SCORER = CommandScorer
