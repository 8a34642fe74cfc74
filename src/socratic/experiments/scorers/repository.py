"""Scores of a codebase: the user's commands on the original with the Scientist's edits alone."""

import json
from dataclasses import asdict
from typing import Any

from socratic.experiments.codebase.baseline import measure_baseline
from socratic.experiments.codebase.measuring import Measurer
from socratic.experiments.codebase.workspace import CodebaseWorkspace
from socratic.experiments.scorers import noise
from socratic.experiments.scorers.score_command import ScoringFailed
from socratic.experiments.scorers.scorer import Measurement, Scorer
from socratic.experiments.snapshots import differences
from socratic.run.folder import read_or_make, write_whole
from socratic.run.state import Experiment


class RepositoryScorer(Scorer):
    def begin(self) -> None:
        measure_baseline(self.run, self.log, self.budget)

    def measure(self, number: int, best: Experiment | None) -> Measurement:
        """Stored, since the workspace may have been put back by the time a resume asks again."""

        def measure() -> dict[str, Any]:
            try:
                return asdict(self.score(number, best))
            except ScoringFailed as fault:
                return {"fault": self.log.redact(str(fault))}

        stored = self.run.folder.sealed_record(number) / "measurement.json"
        return Measurement(**read_or_make(stored, measure))

    def score(self, number: int, best: Experiment | None) -> Measurement:
        workspace, against = CodebaseWorkspace(self.run), best["id"] if best else None
        trees = workspace.trees
        old, new = trees.tree(against or 0), workspace.record_code(number)
        diffs = trees.snapshots.diffs(old, new, differences(old, new))
        write_whole(self.run.folder.changes(number), json.dumps(diffs))
        known, varies = self._known(best)
        if new == old:
            found = noise.unchanged(known)
        else:
            measurer = Measurer(self.run, self.budget, trees, within_budget=True)
            measurer.check(new)
            incumbent = measurer.scores("validation", "old", old)
            candidate = measurer.scores("validation", "new", new)
            found = measurer.rule.step(incumbent, candidate, None if varies else known)
        could_be_gain = bool(found["interval"] and found["interval"][1] > 0)
        earlier_gain = best["edit"]["total_gain"] if best else 0.0
        return Measurement(
            validation=found["after"],
            within_noise=could_be_gain and not found["wins"],
            edit={**found, "against": against, "total_gain": earlier_gain + found["gain"]},
        )

    def _known(self, best: Experiment | None) -> tuple[float, bool]:
        """The score of the best so far, and whether it varies."""
        if best:
            return best["edit"]["after"], bool(best["edit"]["interval"])
        baseline = json.loads(self.run.folder.baseline.read_bytes())
        return baseline["validation"], baseline["varies"]


SCORER = RepositoryScorer
