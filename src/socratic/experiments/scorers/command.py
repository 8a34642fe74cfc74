"""Scores from the user's own program."""

from socratic.experiments.scorers.scorer import Measurement, Scorer
from socratic.experiments.stored_code import scored_snapshot
from socratic.run.events import End
from socratic.run.state import Experiment


class CommandScorer(Scorer):
    def score(self, number: int, best: Experiment | None) -> Measurement:
        score = self.run_command(str(self.run.settings.score_command))
        # What was scored may be any file, and need not come from the experiment's command. It is
        # kept for every experiment, since an exclusion can make any of them the best.
        self.snapshots.take(scored_snapshot(number), self.run.folder.workspace)
        return Measurement(validation=score)

    def deliver(self, best: Experiment, experiments: list[Experiment], end: End) -> End:
        copy_of_format_1 = self.run.folder.sealed_record(best["id"]) / "workspace"
        if not (self.snapshots.has(scored_snapshot(best["id"])) or copy_of_format_1.exists()):
            self.log.warn(
                f"Only the source files of experiment {best['id']} were kept, as it was not the "
                "best then. To make the other files that were scored, run best/rerun.sh."
            )
        return super().deliver(best, experiments, end)


SCORER = CommandScorer
