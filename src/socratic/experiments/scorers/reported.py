"""Scores as the experiments claim them. Any sealed rows are scored too, for the user alone."""

from socratic.experiments import stored_code
from socratic.experiments.program import columns_of_experiment
from socratic.experiments.scorers.score_command import ScoringFailed
from socratic.experiments.scorers.scorer import Measurement, Scorer
from socratic.experiments.scorers.sealed import score_on_validation
from socratic.run.state import Experiment


class ReportedScorer(Scorer):
    def score(self, number: int, best: Experiment | None) -> Measurement:
        folder = self.run.folder
        if self.claimed() is None:
            raise ScoringFailed("The command must write its score, one number, to score.txt.")
        if not self.run.task.labelled:
            return Measurement()
        columns_of_experiment(folder, number)
        stored_code.take_fitted(folder, stored_code.fitted_snapshot(number), folder.workspace)
        return score_on_validation(self, number)


SCORER = ReportedScorer
