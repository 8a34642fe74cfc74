"""Running the user's commands on a tree of a codebase, and reading their scores."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from socratic.agents.budget import Budget
from socratic.agents.run import Run
from socratic.experiments.codebase.trees import Trees
from socratic.experiments.reused_folder import ReusedFolder
from socratic.experiments.scorers import noise
from socratic.experiments.scorers.score_command import CommandFailed, run_user_command
from socratic.experiments.scorers.score_text import Score, score_after_label, score_on_last_line
from socratic.experiments.snapshots import Snapshot
from socratic.run.folder import RunFolder, read_or_make, remove
from socratic.run.state import Comparison

Part = Literal["validation", "holdout"]  # Which of the user's two benchmarks.
Side = Literal["old", "new"]  # Each side of a comparison has a folder, and so a build, of its own.


class Benchmark(NamedTuple):
    """What running a command on the untouched code has shown of it."""

    first: float  # Its score with nothing built.
    seconds: float  # Of that run.
    unit: str  # Every later score is converted to this.
    build: list[str]  # What is kept between repeats: see `ReusedFolder`.
    needs_warm_up: bool  # Whether building changes the score, so that the first one is left out.


@dataclass
class Measurer:
    run: Run
    budget: Budget
    trees: Trees
    within_budget: bool  # No budget cuts the first and the last measurements.
    _benchmarks: dict[Part, Benchmark] = field(default_factory=dict)

    @property
    def rule(self) -> noise.Rule:
        def has_time() -> bool:
            return self.budget.seconds_left(reserve=self.within_budget) > 0

        repeats = self.run.settings.repeats or noise.REPEATS
        return noise.Rule(self.run.task.maximize, repeats, has_time)

    def check(self, tree: Snapshot) -> None:
        if command := self.run.settings.check:
            folder = self._folder("new", tree, command)
            run_user_command(self.run, command, folder, self._seconds_left(), is_check=True)

    def scores(self, part: Part, side: Side, tree: Snapshot) -> noise.Measure:
        """A function that measures a tree once more at each call."""
        benchmark = self.benchmark(part)
        folder = self._folder(side, tree, self._command(part))
        folder.build = frozenset(benchmark.build)

        def measure() -> float:
            if benchmark.needs_warm_up and not folder.is_built():
                self._score(folder)
            return self._score(folder, benchmark.unit).value

        return measure

    def compare_afresh(
        self, part: Part, old: Snapshot, new: Snapshot, *, exact: bool
    ) -> Comparison:
        """On new builds too, so that nothing is left of the measurements that chose an edit."""
        for side in ("old", "new"):
            self._folder(side, {}, "").forget_build()
        scores = self.scores(part, "old", old), self.scores(part, "new", new)
        return self.rule.final(*scores, exact=exact)

    def benchmark(self, part: Part) -> Benchmark:
        if part not in self._benchmarks:
            path = _benchmark_file(self.run.folder, part)
            self._benchmarks[part] = Benchmark(
                **read_or_make(path, lambda: self._learn(part)._asdict())
            )
        return self._benchmarks[part]

    def _learn(self, part: Part) -> Benchmark:
        folder = self._folder("old", self.trees.original, self._command(part))
        folder.forget_build()
        began = self.budget.seconds
        first = self._score(folder)
        without_build = Benchmark(first.value, self.budget.seconds - began, first.unit, [], False)
        if not (written := folder.written()):
            return without_build

        def score() -> float:
            return self._score(folder, first.unit).value

        try:
            folder.build = None
            second = score()
            if not (build := folder.build_between(written, folder.written())):
                return without_build
            folder.build, needs_warm_up = frozenset(build), second != first.value
            if score() == second:
                # A stored result would repeat its score too, and so hide the noise in it.
                folder.forget_build()
                if [score() for _ in range(1 + needs_warm_up)][-1] != second:
                    return without_build
        except CommandFailed:  # It cannot run beside what it wrote before.
            return without_build
        return without_build._replace(build=build, needs_warm_up=needs_warm_up)

    def _score(self, folder: ReusedFolder, unit: str | None = None) -> Score:
        printed = run_user_command(self.run, folder.command, folder, self._seconds_left())
        label = self.run.settings.score_label
        try:
            if label:
                score = score_after_label(printed.everything, label)
            else:
                score = score_on_last_line(printed.stdout)
            score = score if unit is None else Score(score.in_unit(unit), unit)
        except ValueError as fault:
            raise printed.no_score(fault) from None
        folder.mark_built()
        return score

    def _folder(self, side: Side, tree: Snapshot, command: str) -> ReusedFolder:
        root, trees = self.run.folder.measuring / side, self.trees
        times = trees.modification_times(tree)
        return ReusedFolder(root, trees.snapshots, tree | trees.git_files, times, command)

    def _command(self, part: Part) -> str:
        settings = self.run.settings
        return str(settings.holdout_command if part == "holdout" else settings.score_command)

    def _seconds_left(self) -> float:
        return self.budget.seconds_left() if self.within_budget else math.inf


def forget_benchmarks(folder: RunFolder) -> None:
    for part in ("validation", "holdout"):
        remove(_benchmark_file(folder, part))


def _benchmark_file(folder: RunFolder, part: Part) -> Path:
    return folder.sealed / f"benchmark-{part}.json"
