"""The status line: what the run is doing, and how much of each budget it has used."""

import time
from typing import Any

from socratic.report import wording
from socratic.report.budgets import budgets
from socratic.report.text import duration, number, one_line
from socratic.run.result import add_usage, best_of, deciding_score, latest_experiments
from socratic.run.transcript import Event


class Status:
    """Another thread reads this while events arrive, so a field is replaced and never mutated."""

    def __init__(self) -> None:
        self.start: Event = {}
        self.turn = 0
        self.doing = "Starting"
        self._outcomes: list[Event] = []  # Of experiments: each attempt's, and any exclusion.
        self._launches: dict[int, Event] = {}  # Of the experiments that workers have.
        self._usage: dict[str, Any] = {}  # By role.
        self._seconds = 0.0  # The run's running time at its latest event,
        self._since = time.monotonic()  # and when that event arrived here.

    def catch_up(self, events: list[Event]) -> None:
        for event in events:
            self.update(event)

    def update(self, event: Event) -> None:
        self._seconds, self._since = event["seconds"], time.monotonic()
        match event["kind"]:
            case "start":
                self.start = event
            case "turn":
                self.turn = event["number"]
            case "excluded":
                self._outcomes = [*self._outcomes, event]
            case "experiment":
                self._outcomes = [*self._outcomes, event]
                self._launches = {n: e for n, e in self._launches.items() if n != event["id"]}
            case "launch":
                self._launches = self._launches | {event["id"]: event}
            case "usage":
                role = event["role"]
                self._usage = self._usage | {role: add_usage(self._usage.get(role), event)}
        self.doing = self._doing_after(event) or self.doing

    def activity(self) -> str:
        return f"{duration(int(time.monotonic() - self._since))} · {one_line(self.doing)}"

    def workers(self) -> list[str]:
        """A line for each worker that has an experiment."""
        return [
            f"worker {each['worker']} · experiment {each['id']} · "
            f"{duration(int(self._running_time() - each['seconds']))} · "
            + one_line(each["hypothesis"] or each["command"])
            for each in sorted(self._launches.values(), key=lambda each: each["worker"])
        ]

    def progress(self) -> str:
        """The best score so far, and the budgets."""
        if not self.start:
            return ""
        done, scoring = latest_experiments(self._outcomes), self.start["scoring"]
        so_far = {"experiments": done, "usage": self._usage, "seconds": int(self._running_time())}
        used = budgets(so_far, self.start["settings"], self.turn)
        dialogue = self.start["graph"] == "dialogue"
        parts = [f"turn {used['turns']}" if dialogue else f"{used['experiments']} experiments"]
        if best := best_of(done, scoring, self.start["maximize"]):
            label = f" ({wording.REPORTED})" if scoring == "reported" else ""
            parts.append(f"best {number(best[deciding_score(scoring)])}{label}")
        parts += [f"{used['hours']}", f"{used['tokens']} tokens"]
        if used["cost"].used is not None:
            parts.append(f"{used['cost']}")
        return " · ".join(parts)

    def _running_time(self) -> float:
        return self._seconds + time.monotonic() - self._since

    def _doing_after(self, event: Event) -> str | None:
        names = wording.names(self.start)
        match event["kind"]:
            case "call":
                what = "Experiment" if event["name"] == "run_experiment" else event["name"]
                return f"{what}: {wording.argument(event)}"
            case "output" if event["name"] in ("propose_experiment", "final_answer"):
                return None if event["ran"] else f"{names[event['speaker']]} is thinking"
            case "output" if self._launches and event["name"] == "run_experiment" and event["ran"]:
                return "Waiting for an experiment to end"
            case "output" | "turn":
                return f"{names[event['speaker']]} is thinking"
            case "plan" | "answers":
                return f"{names['socrates']} is reviewing the plan"
            case "session" | "verdict":
                return f"{names['scientist']} is thinking"
            case "proposal":
                return f"{names['proofreader']} is reading the answer"
            case "delivering":
                return "Checking and delivering the best work"
            case "start" | "reply":
                return "Working"
        return None
