"""A study in the terminal: its size, its progress and its tables."""

import threading
from itertools import groupby
from typing import Any, TextIO, cast

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from socratic.evals.outcome import Run, has_result
from socratic.evals.run_specs import NO_COST_LIMIT, RunSpec
from socratic.evals.summary import Summary
from socratic.evals.tables import NAME_COLUMNS, Table, headline, outcome_text, tables
from socratic.report.stream import SafeStream
from socratic.report.text import duration, money, one_line, plural, printable
from socratic.run.settings import DEFAULT_MAX_COST

_STYLES = {"scored": "", "failed": "yellow", "unfinished": "red"}
_VERDICTS = {"better": "bold green", "worse": "bold red"}


class StudyTerminal:
    def __init__(self, stream: TextIO, verbosity: str) -> None:
        width = None if stream.isatty() else 200  # A file or pipe has no width of its own.
        self._console = Console(file=cast(Any, SafeStream(stream)), width=width, highlight=False)
        self._verbosity, self._lock = verbosity, threading.Lock()
        self._done = self._total = 0

    def say(self, text: str, style: str = "") -> None:
        self._console.print(Text(printable(text), style), soft_wrap=True)

    def warn(self, text: str) -> None:
        self.say(text, "yellow")

    def plan(self, runs: dict[RunSpec, Run]) -> None:
        """How much the study is about to spend, at the most."""
        specs = list(runs)
        left = [spec for spec in specs if not has_result(runs[spec])]
        self._done, self._total = len(specs) - len(left), len(specs)
        unit = "question" if specs[0].question else "task"
        sides: dict[str, set[Any]] = {
            unit: {(spec.task, spec.question) for spec in specs},
            "advisor": {spec.advisor for spec in specs},
            "search method": {spec.search for spec in specs if spec.search},
            "model": {spec.model for spec in specs if spec.model},
            "seed": {spec.seed for spec in specs},
        }
        shape = " × ".join(plural(len(each), noun) for noun, each in sides.items() if each)
        self.say(f"{plural(len(specs), 'run')}: {shape}. {len(left):,} to go.", "bold")
        if left:
            hours = duration(3600 * sum(spec.shared.hours for spec in left))
            cost = sum(spec.shared.max_cost or DEFAULT_MAX_COST for spec in left)
            limit = (
                f"{money(cost)} where the price is known" if cost < NO_COST_LIMIT else "any cost"
            )
            self.say(f"Their budgets allow {hours} of running time in all, and {limit}.")
        if any(spec.advisor == "baseline-pi" and not spec.match for spec in left):
            self.warn("Without socrates among the advisors, baseline-pi is not matched.")

    def began(self, spec: RunSpec) -> None:
        # A study of questions has many short runs, so their starts show only when verbose.
        if self._verbosity == "verbose" or (self._verbosity == "normal" and not spec.question):
            self.say(f"{' ' * len(self._count())} {spec.label} …", "dim")

    def ended(self, spec: RunSpec, run: Run) -> None:
        with self._lock:
            self._done += 1
            if self._verbosity != "quiet":
                style = _STYLES[run["outcome"]]
                self.say(f"{self._count()} {spec.label}: {outcome_text(run)}", style)

    def summary(self, summary: Summary, runs: list[Run]) -> None:
        for table in tables(summary):
            self._table(table)
        self.say(f"\n{headline(summary)}", "bold")
        for error in list(dict.fromkeys(run["error"] for run in runs if run["error"]))[:5]:
            self.say(f"Error: {one_line(error, 500)}", "red")
        for warning in summary["warnings"]:
            self.warn(warning)

    def _table(self, table: Table) -> None:
        self.say(f"\n{table.title}", "bold")
        self._console.print(Text(table.note, "dim"))
        drawn = RichTable(
            box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False
        )
        # A task's name stands above its rows, which leaves a narrow screen room for the figures.
        titles = [title for title in table.rows[0] if title != "Task"]
        for title in titles:
            side: Any = "left" if title in NAME_COLUMNS else "right"
            drawn.add_column(title, justify=side, overflow="fold")
        for task, rows in groupby(table.rows, lambda row: row.get("Task")):
            if task:
                drawn.add_row(Text(printable(task), "cyan"))
            for row in rows:
                name, *figures = (
                    Text(printable(row[t]), _VERDICTS.get(row[t], "")) for t in titles
                )
                drawn.add_row(Padding.indent(name, 1 if task else 0), *figures)
        self._console.print(drawn)

    def _count(self) -> str:
        return f"[{self._done:{len(str(self._total))}}/{self._total}]"
