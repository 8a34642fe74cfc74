"""What a run's page shows: the report's values, and what only a live page has."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from socratic.report.page import template_values
from socratic.report.status import Status
from socratic.report.text import as_displayed
from socratic.run.diffs import read_both_ends
from socratic.run.locks import is_live
from socratic.run.result import BASELINE, Result, latest_experiments, open_question, summarize
from socratic.run.transcript import Event
from socratic.web.downloads import available
from socratic.web.pages import Page
from socratic.web.run_list import open_run, stamp, tail_of

_PLANS_AT_A_TIME = 20
_LOG_BYTES = 16_000
_LOG_LINES = 200
# What a question asks of the person, by the kind of event that led to it.
_ASKED_AFTER = {"call": "answer", "verdict": "decision"}
_ASKED_AFTER |= dict.fromkeys(("plan", "answers", "report"), "review")


class RunView:
    """One open page. What comes from the transcript is worked out again only when that changes."""

    def __init__(
        self, root: Path, name: str, first_plan: int, fetched: list[int], link: Callable[[str], str]
    ) -> None:
        """A page opens with the latest plans. A link to an earlier one adds that to `fetched`."""
        self._name, self._folder = name, open_run(root, name)
        self._tail = tail_of(self._folder.transcript)
        self._first_plan, self._fetched = first_plan, fetched
        self._events: list[Event] = []
        self._live = False
        self._code: list[object] = []  # When the running experiments' code was stored.
        self._files_address = link(f"/files/{name}")
        self._values: dict[str, Any] = {}

    def page(self) -> Page:
        self._folder.manifest.stat()  # It raises if the run was moved.
        # In this order, a run that ends between the two does not look interrupted.
        live, events = is_live(self._folder), self._tail.events()
        underway = self._running_experiments(events) if live else []
        code: list[object] = [stamp(self._folder.record(number) / "code") for number in underway]
        if events is not self._events or (live, code) != (self._live, self._code):
            self._events, self._live, self._code = events, live, code
            self._values = self._from_transcript(events)
        result, status = self._values["result"], self._values["status"]
        running = result["status"] == "running"
        since = int(time.time() - events[-1]["time"]) if running and events else 0
        now = result | {"seconds": result["seconds"] + since}
        meters = status.budgets(now)
        logs = {number: self._log_end(number) for number in underway}
        changing = {"since": since, "budgets": meters, "logs": logs}
        return f"{result['graph']}.html", self._values | changing

    def _from_transcript(self, events: list[Event]) -> dict[str, Any]:
        result, status = summarize(self._folder, events, live=self._live), Status(events)
        values = template_values(self._folder, events, result)
        plans = values.get("shown_plans", [])
        self._first_plan = self._first_plan or max(len(plans) - _PLANS_AT_A_TIME, 0) + 1
        return values | {
            "layout": "live.html",
            "run_name": self._name,
            "first_plan": self._first_plan,
            "shown_plans": [index for index in plans if self._shows_plan(index)],
            "status": status,
            "wanted": _wanted(result, events),
            "question": values["hide"](open_question(events) or ""),
            "question_id": question_id(events),
            "address_of": lambda file: f"{self._files_address}&path={quote(file.path)}",
            "downloads": available(self._folder, result),
        }

    def _shows_plan(self, index: int) -> bool:
        with_fetched = any(0 <= each - index < _PLANS_AT_A_TIME for each in self._fetched)
        return index >= self._first_plan or with_fetched

    def _running_experiments(self, events: list[Event]) -> list[int]:
        """Those that have begun an attempt and not ended it."""
        # A record alone does not tell, since an experiment that a stop cut short has left one.
        if not _may_have_experiment_running(events):
            return []
        records = self._folder.experiments.glob("*")
        begun = {int(path.name) for path in records if path.name.isdigit()} - {BASELINE}
        for ended in latest_experiments(events):
            # A retry begins by setting the failed attempt's log aside.
            set_aside = self._folder.record(ended["id"]) / f"log.{ended['attempts']}.txt"
            if ended["status"] != "failed" or not set_aside.exists():
                begun.discard(ended["id"])
        return sorted(begun)

    def _log_end(self, experiment: int) -> str:
        text = read_both_ends(self._folder.record(experiment) / "log.txt", _LOG_BYTES)
        return "\n".join(self._values["hide"](as_displayed(text)).split("\n")[-_LOG_LINES:])


def question_id(events: list[Event]) -> str:
    """Tells one question from the next, so that a late answer cannot approve another plan."""
    if open_question(events) is None:
        return ""
    return str(sum(event["kind"] == "question" for event in events))


def _wanted(result: Result, events: list[Event]) -> str | None:
    """What the run would take from the person besides a note: a `follow-up`, or an answer."""
    is_dialogue, has_ended = result["graph"] == "dialogue", result["reason"] not in (None, "error")
    if result["status"] == "waiting" or (is_dialogue and has_ended and open_question(events)):
        causes = (event["kind"] for event in reversed(events) if event["kind"] in _ASKED_AFTER)
        return _ASKED_AFTER[next(causes, "call")]
    return "follow-up" if is_dialogue and has_ended else None


def _may_have_experiment_running(events: list[Event]) -> bool:
    """Whether `run_experiment` has yet to return, or workers run the experiments."""
    last = next((event for event in reversed(events) if event["kind"] in ("call", "output")), {})
    unanswered = last.get("kind") == "call" and last["name"] == "run_experiment"
    return unanswered or any(event["kind"] == "launch" for event in events)
