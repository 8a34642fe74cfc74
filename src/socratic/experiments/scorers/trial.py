"""Running the user's commands on a tree of a codebase. Each run gets a fresh copy and home."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

from socratic.agents.budget import Budget
from socratic.agents.run import Run
from socratic.experiments.codebase.trees import Trees
from socratic.experiments.scorers.score_command import (
    ScoringFailed,
    last_line,
    named_paths,
    time_limit,
)
from socratic.experiments.snapshots import Snapshot
from socratic.models.history import clip
from socratic.run.diffs import read_both_ends
from socratic.run.folder import remove
from socratic.tools.sandbox import process
from socratic.tools.sandbox.access import real
from socratic.tools.sandbox.output import printable

_NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:nan\b|inf\b|(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d*)?(?:e[-+]?\d+)?)",
    re.IGNORECASE,
)
_WHOLE_LOG, _SHOWN = 10_000_000, 3_000


class CommandFailed(ScoringFailed):
    def __init__(self, why: str, output: str, *, may_be_private: bool) -> None:
        self.in_full = f"{why} It printed:\n{clip(output, _SHOWN) or '(nothing)'}"
        brief = f"{why} Its last line: {last_line(output)!r}"
        super().__init__(brief if may_be_private else self.in_full)


@dataclass(frozen=True)
class Trial:
    run: Run
    budget: Budget
    trees: Trees
    number: int  # Of the experiment. 0 for the first and last measurements, which no budget cuts.
    tree: Snapshot

    def check(self) -> None:
        if command := self.run.settings.check:
            self._run("The check", command)

    def score(self) -> float:
        return self._score(str(self.run.settings.score_command))

    def holdout(self) -> float:
        return self._score(str(self.run.settings.holdout_command))

    def _score(self, command: str) -> float:
        stdout, output = self._run("The scorer", command)
        label = self.run.settings.score_label
        try:
            return read_score(output if label else stdout, label)
        except ValueError as fault:
            raise self._failure(f"The scorer gave no score: {fault}.", output) from None

    def _run(self, what: str, command: str) -> tuple[str, str]:
        """A command's standard output, cut short, and all that it printed."""
        run, place = self.run, self.run.folder.sealed / f"trial-{self.number:03d}"
        timeout = time_limit(run, self.budget.seconds_left() if self.number else math.inf)
        sandbox = replace(
            run.sandbox,
            workspace=place / "code",
            scratch=place / "scratch",
            readable=(*map(Path, run.task.linked), self._private, *named_paths(command)),
            hidden=tuple(path for path in run.sandbox.hidden if path != self._private),
        )
        remove(place)
        try:
            self.trees.lay_out(self.tree, sandbox.workspace)
            if self._private.exists():
                (sandbox.workspace / "private").symlink_to(self._private)
            log = place / "log.txt"
            outcome = process.run(sandbox, command, timeout, log, always_log=True, stdout_only=True)
            output = printable(read_both_ends(log, _WHOLE_LOG).encode()).strip()
        finally:
            process.release(sandbox.workspace)
            remove(place)
        if outcome.ending():
            raise self._failure(f"{what} failed. {outcome.ending()}", output)
        return outcome.output, output

    @property
    def _private(self) -> Path:
        return real(Path(self.run.task.source, "private"))

    def _failure(self, why: str, output: str) -> CommandFailed:
        return CommandFailed(why, output, may_be_private=self._private.exists())


def read_score(output: str, label: str | None) -> float:
    """The first number in the line after the label's last appearance, or else the last line."""
    if not label:
        try:
            score = float(last_line(output))
        except ValueError:
            raise ValueError("its last line is not a number, and no --score-label is set") from None
    elif label not in output:
        raise ValueError(f"it did not print {label!r}")
    else:
        line = output.rpartition(label)[2].lstrip(": \t\n").partition("\n")[0]
        if not (found := _NUMBER.search(line)):
            raise ValueError(f"no number follows the last {label!r}")
        if "." not in found[0] and re.match(r",\d", line[found.end() :]):
            raise ValueError(f"the number after {label!r} has a decimal comma")
        score = float(found[0].replace(",", ""))
    if not math.isfinite(score):
        raise ValueError(f"it is {score}")
    return score
