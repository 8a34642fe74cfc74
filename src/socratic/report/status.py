"""What a run is doing, and how much of each budget it has used."""

import math
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from socratic.report import wording
from socratic.report.text import duration, money, number, one_line, tokens
from socratic.run.result import (
    Result,
    add_usage,
    best_of,
    deciding_score,
    latest_experiments,
    tokens_of,
)
from socratic.run.settings import DEFAULT_MAX_COST, DEFAULT_UNPRICED_TOKENS
from socratic.run.transcript import Event

_REVIEWED = {"plan": "plan", "answers": "answers", "report": "closing report"}


class Budget(NamedTuple):
    setting: str
    used: Any  # None for the cost, where no model has a price.
    limit: float | None
    spell: Callable[[Any], str]

    def __str__(self) -> str:
        return self.spell(self.used) + (f"/{self.spell(self.limit)}" if self.limit else "")

    @property
    def doubled(self) -> str:
        """Twice the limit, or twice what was used if the run overshot it, as a flag's value."""
        doubled = 2 * max(self.limit or 0, self.used or 0)
        return f"{doubled:.2g}" if doubled < 1 else str(math.ceil(doubled))


def budgets(result: Result, settings: dict[str, Any], turns: int = 0) -> dict[str, Budget]:
    """The budgets, by the `reason` of a run that has spent one."""
    limit, usage = settings.get, result["usage"].values()
    priced = [each for each in usage if each["cost"] is not None]
    most_tokens = limit("max_tokens")
    if not most_tokens and len(priced) < len(usage) and not result["replay"]:
        most_tokens = DEFAULT_UNPRICED_TOKENS + tokens_of(priced)
    costs = [each["cost"] for each in priced]
    experiments, cost = len(result["experiments"]), sum(costs) if costs else None
    return {
        "experiments": Budget("experiments", experiments, limit("experiments"), str),
        "turns": Budget("turns", turns, limit("turns"), str),
        "hours": Budget("hours", result["seconds"] / 3600, limit("hours"), _hours),
        "tokens": Budget("max_tokens", tokens_of(usage), most_tokens, tokens),
        "cost": Budget("max_cost", cost, limit("max_cost") or DEFAULT_MAX_COST, money),
    }


def _hours(count: float) -> str:
    return duration(round(count * 3600, 1))


class Status:
    """Another thread reads this while events arrive, so a field is replaced and never mutated."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.start: Event = {}
        self.turn = 0
        self.doing = "Starting"
        self._outcomes: list[Event] = []  # Of experiments: each attempt's, and any ruling.
        self._launches: dict[int, Event] = {}  # Of the experiments that workers have.
        self._usage: dict[str, Any] = {}  # By role.
        self._seconds = 0.0  # The run's running time at its latest event,
        self._since = time.monotonic()  # and when that event arrived here.
        self.catch_up(events)

    def catch_up(self, events: Iterable[Event]) -> None:
        for event in events:
            self.update(event)

    def update(self, event: Event) -> None:
        self._seconds, self._since = event["seconds"], time.monotonic()
        match event["kind"]:
            case "start":
                self.start = event
            case "turn":
                self.turn = event["number"]
            case "excluded" | "dropped" | "resplit":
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

    def budgets(self, result: Result) -> dict[str, Budget]:
        found = budgets(result, self.start.get("settings", {}), self.turn)
        del found["turns" if result["graph"] == "research" else "experiments"]
        return found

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
        so_far["replay"] = self.start["replay"]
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
            case "output" if event["name"] in ("propose_experiment", "final_answer", "finish"):
                return None if event["ran"] else f"{names[event['speaker']]} is thinking"
            case "output" if self._launches and event["name"] == "run_experiment" and event["ran"]:
                return "Waiting for an experiment to end"
            case "output" | "turn":
                return f"{names[event['speaker']]} is thinking"
            case "plan" | "answers" | "report":
                return f"{names['socrates']} is reviewing the {_REVIEWED[event['kind']]}"
            case "session" | "verdict" | "closing":
                return f"{names['scientist']} is thinking"
            case "proposal":
                return f"{names['proofreader']} is reading the answer"
            case "delivering":
                return "Checking and delivering the best work"
            case "note" if event.get("doing"):
                return str(event["text"]).removesuffix(".")
            case "start" | "reply" | "baseline":
                return "Working"
        return None
