"""Scores of a codebase: the user's commands on the original with the Scientist's edits alone."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from statistics import mean
from typing import Any

from socratic.experiments.codebase import noise, patch
from socratic.experiments.codebase.trees import Trees
from socratic.experiments.codebase.workspace import CodebaseWorkspace
from socratic.experiments.scorers.score_command import ScoringFailed, absolute_paths
from socratic.experiments.scorers.scorer import Measurement, Scorer
from socratic.experiments.scorers.shell_words import scripts_run
from socratic.experiments.scorers.trial import CommandFailed, Trial
from socratic.experiments.snapshots import Snapshot, differences
from socratic.experiments.stored_code import code_snapshot
from socratic.run.deadline import Stopped
from socratic.run.errors import InputError, RunError
from socratic.run.events import Baseline, End, Note
from socratic.run.folder import RunFolder, write_whole
from socratic.run.prompts import prompt
from socratic.run.state import Experiment
from socratic.tasks.brief import describe
from socratic.tasks.reading.table import some
from socratic.tools.sandbox.access import real

_MOST_NAMED = 40


class RepositoryScorer(Scorer):
    def begin(self) -> None:
        """Check and score the untouched code, and brief the agents with the result."""
        run, settings, original = self.run, self.run.settings, self._trees.original
        self.log.add(Note("Checking and scoring the untouched code."))
        trial = self._trial(0, original)
        try:
            trial.check()
            began = self.budget.seconds
            scores = self._rule().baseline(trial.score)
            seconds = (self.budget.seconds - began) / len(scores)
            holdout = trial.holdout() if settings.holdout_command else None
        except CommandFailed as fault:
            message = f"The untouched code must pass first. {fault.in_full}\n{self._limits()}"
            raise InputError(self.log.redact(message)) from None
        baseline = Baseline(mean(scores), varies=not noise.is_steady(scores))
        write_whole(self._baseline_file, json.dumps(baseline._asdict() | {"holdout": holdout}))
        self.log.add(baseline)

        turns = self._rule().repeats if baseline.varies else noise.RUNS_TO_CONFIRM
        closing_seconds = 2 * turns * seconds * (1 if holdout is None else 2)
        run.task = replace(run.task, brief=self._brief(baseline), closing_seconds=closing_seconds)
        run.task.save(run.folder)
        self._workspace.lay_out(0)
        self._warn_of_commands()

    def _limits(self) -> str:
        """Why a command that works in the user's shell may fail here."""
        run, original = self.run, self._trees.original
        limits = "It runs in a copy of your folder, with an empty home and few of your variables."
        if run.sandbox.confined:
            limits += " It is confined, so give a program in your home its full path, without ~."
        if linked := [place for place in original if original[place][1] in run.task.linked]:
            limits += f" {some(linked)} cannot be written."
        return limits

    def _warn_of_commands(self) -> None:
        settings, source = self.run.settings, Path(self.run.task.source)
        given = (settings.score_command, settings.holdout_command, settings.check)
        commands = [command for command in given if command]
        copied = [place for place, (kind, _) in self._trees.original.items() if kind != "link"]
        named = {real(path) for command in commands for path in absolute_paths(command)}
        if named & {source, *(source / place for place in copied)}:
            self.log.warn(
                f"A command names {source}, which is never edited, so it may measure the untouched "
                "code every time. Use relative paths, which lead into the copy."
            )
        scripts = {str(script) for command in commands for script in scripts_run(command)}
        if own := sorted(scripts & set(self._trees.editable())):
            self.log.warn(
                f"The Scientist may edit {some(own)}, which your commands run, and so can change "
                "what they print. Read the patch before you trust its score."
            )

    def _brief(self, baseline: Baseline) -> str:
        original = self._trees.original
        kind, content = original.get("description.md", ("", ""))
        brief = prompt(
            "codebase",
            run=self.run,
            description=describe(self._trees.snapshots.content(content), None)
            if kind == "file"
            else "",
            top=some((place for place in sorted(original) if "/" not in place), _MOST_NAMED),
            editable=some(self._trees.editable(), _MOST_NAMED),
            baseline=baseline,
        )
        return brief + "\n"

    # Measuring.

    def measure(self, number: int, best: Experiment | None) -> Measurement:
        """Stored, since the workspace may have been put back by the time a resume asks again."""

        def measure() -> dict[str, Any]:
            try:
                return asdict(self.score(number, best))
            except ScoringFailed as fault:
                return {"fault": self.log.redact(str(fault))}

        return Measurement(**self._once(number, "measurement.json", measure))

    def score(self, number: int, best: Experiment | None) -> Measurement:
        against = best["id"] if best else None
        old, new = self._tree(against or 0), self._workspace.record_code(number)
        diffs = self._trees.snapshots.diffs(old, new, differences(old, new))
        write_whole(self.run.folder.changes(number), json.dumps(diffs))
        known, varies = self._known(best)
        if new == old:
            found = noise.unchanged(known)
        else:
            incumbent, candidate = self._trial(number, old), self._trial(number, new)
            candidate.check()
            found = self._rule().step(incumbent.score, candidate.score, None if varies else known)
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
        baseline = _read(self._baseline_file)
        return baseline["validation"], baseline["varies"]

    # Delivering.

    def deliver(self, best: Experiment | None, end: End, draft: RunFolder) -> End:
        """Write `draft.patch` and `draft.branch`, if the best edit holds when measured afresh."""
        end = self.deliver_nothing(end)
        if not best:
            return end
        try:
            # Once for each winner, so that resuming cannot try until the noise is kind.
            final = self._once(best["id"], "final.json", lambda: self._measure_afresh(best))
        except Stopped:
            return self._write_patch(draft, best["id"], end, best["edit"]["after"], None)
        except ScoringFailed as fault:
            error = end.error or f"The last measurement failed. {fault}"
            return end._replace(reason="error", error=error, patch=None)
        found, holdout = final["validation"], final["holdout"]
        baseline = dict(end.baseline or {}, validation=found["before"])
        if holdout:
            baseline["holdout"] = holdout["before"]
            end = end._replace(holdouts={str(best["id"]): {"holdout": holdout["after"]}})
        end = end._replace(baseline=baseline, gain=final)
        if not found["wins"]:
            return end
        return self._write_patch(
            draft, best["id"], end, found["after"], holdout and holdout["after"]
        )

    def deliver_nothing(self, end: End) -> End:
        baseline = _read(self._baseline_file)
        scores = {key: baseline[key] for key in ("validation", "holdout")}
        return end._replace(baseline=scores, patch=False)

    def _measure_afresh(self, best: Experiment) -> dict[str, Any]:
        self.log.add(Note(f"Measuring experiment {best['id']} and the baseline afresh."))
        old, new = self._trial(0, self._trees.original), self._trial(0, self._tree(best["id"]))
        rule, exact = self._rule(reserve=False), not (self._known(None)[1] or self._known(best)[1])
        validation, holdout = rule.final(old.score, new.score, exact=exact), None
        if self.run.settings.holdout_command:
            try:
                holdout = rule.final(old.holdout, new.holdout, exact=exact)
            except ScoringFailed as fault:
                self.log.warn(f"Experiment {best['id']} has no holdout score. {fault}")
        return {"experiment": best["id"], "validation": validation, "holdout": holdout}

    def _write_patch(
        self, draft: RunFolder, number: int, end: End, validation: float, holdout: float | None
    ) -> End:
        write_whole(draft.patch, patch.make_patch(self._trees, self._tree(number)))
        scores = {"validation": validation, "holdout": holdout, "holdout_interval": None}
        delivered = {"experiments": {str(number): 1.0}, **scores}
        branch = self._write_branch(draft, number) if self._trees.codebase.head else None
        return end._replace(patch=True, delivered=delivered, branch=branch)

    def _write_branch(self, draft: RunFolder, winner: int) -> str | None:
        steps: list[patch.Step] = []
        number = winner
        while number:
            sealed = self.run.folder.sealed_record(number)
            edit, review = _read(sealed / "measurement.json")["edit"], _read(sealed / "review.json")
            message = prompt("commit", number=number, edit=edit, run=self.run, **review)
            step = patch.Step(self.log.redact(message) + "\n", review["time"], self._tree(number))
            steps.insert(0, step)
            number = edit["against"]
        try:
            source = Path(self.run.task.source)
            return patch.write_branch(
                self.run.folder, draft.branch, source, self._trees, steps, winner
            )
        except RunError as error:
            self.log.warn(f"There is a patch but no branch. {error}")
            return None

    # What those share.

    @cached_property
    def _workspace(self) -> CodebaseWorkspace:
        return CodebaseWorkspace(self.run)

    @cached_property
    def _trees(self) -> Trees:
        return Trees(self.run.folder)

    def _tree(self, number: int) -> Snapshot:
        """An experiment's tree, or for 0 the original."""
        return self._trees.snapshots.load(code_snapshot(number))

    def _trial(self, number: int, tree: Snapshot) -> Trial:
        return Trial(self.run, self.budget, self._trees, number, tree)

    def _rule(self, *, reserve: bool = True) -> noise.Rule:
        maximize, repeats = self.run.task.maximize, self.run.settings.repeats or noise.REPEATS
        return noise.Rule(maximize, repeats, lambda: self.budget.seconds_left(reserve=reserve) > 0)

    def _once(self, number: int, name: str, measure: Callable[[], Any]) -> Any:
        """What a file of an experiment's sealed record holds, measured if there is none yet."""
        if not (path := self.run.folder.sealed_record(number) / name).exists():
            write_whole(path, json.dumps(measure()))
        return _read(path)

    @property
    def _baseline_file(self) -> Path:
        return self.run.folder.sealed / "baseline.json"


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())


SCORER = RepositoryScorer
