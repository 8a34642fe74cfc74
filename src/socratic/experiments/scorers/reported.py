"""Scores as the experiments claim them. Any sealed rows are scored too, for the user alone."""

from socratic.experiments.scorers.score_command import ScoringFailed
from socratic.experiments.scorers.scorer import Measurement, Scorer
from socratic.experiments.scorers.sealed import SealedScorer
from socratic.run.state import Experiment


class ReportedScorer(SealedScorer):
    # Claims pick the best, so the sealed scores are neither compared nor reproduced.
    compare, reproduce = Scorer.compare, Scorer.reproduce

    def score(self, number: int, best: Experiment | None) -> Measurement:
        if self.claimed() is None:
            raise ScoringFailed("The command must write its score, one number, to score.txt.")
        return super().score(number, None) if self.run.task.labelled else Measurement()


SCORER = ReportedScorer
