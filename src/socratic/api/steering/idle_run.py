"""Steering a run that is not at work: it waits, was killed or has ended.

Its checkpointer may be out of reach, so this reads only the folder. The events go after the last
checkpoint, where a resume writes over them and takes the inbox's entries for itself.
"""

from typing import Any

from socratic.agents.budget import Budget
from socratic.agents.inbox import Inbox
from socratic.agents.log import EventLog
from socratic.agents.options import GraphOptions
from socratic.agents.run import Run
from socratic.nodes.wrap_up import wrap_up
from socratic.report.page import write_report
from socratic.run import transcript
from socratic.run.folder import RunFolder
from socratic.run.result import STOPPED, latest_experiments, summarize
from socratic.run.settings import Settings
from socratic.run.state import Experiment
from socratic.run.transcript import Event, read_events


def record(folder: RunFolder, *, stop: bool) -> None:
    """Show what is new in the inbox. Deliver if the run must stop, or has lost an experiment."""
    if not folder.transcript.exists():  # It has not begun.
        return
    with transcript.appending(folder.transcript) as file:
        events = read_events(folder.transcript)
        result = summarize(folder, events, live=False)
        run = _run(folder, result["seconds"])
        budget = Budget(run, {"seconds": events[-1]["seconds"] if events else 0.0})
        log = EventLog(file, budget, [])
        shown = max((event.get("inbox", 0) for event in events), default=0)
        inbox = Inbox(folder, log, shown)
        inbox.take()
        reason = result["reason"]
        events = read_events(folder.transcript)
        if (reason and _excluded_since_end(events)) or (stop and not reason):
            state = {
                "stop": reason or STOPPED,
                "answer": result["answer"],
                "experiments": _experiments(events),
            }
            wrap_up(state, run, log, budget, inbox, result["error"])
    write_report(folder, live=False)


def _run(folder: RunFolder, seconds: float) -> Run:
    """The run, with all of `--hours` left for a delivery."""
    settings = Settings.of_run(folder)
    hours = settings.hours + seconds / 3600
    return Run(settings.changed({"hours": hours}), GraphOptions(folder.read_manifest()["graph"]))


def _excluded_since_end(events: list[Event]) -> bool:
    """Also true if an earlier `exclude` was killed while it delivered."""
    kinds: list[str] = [each["kind"] for each in events if each["kind"] in ("excluded", "end")]
    return kinds[-1] == "excluded"


def _experiments(events: list[Event]) -> list[dict[str, Any]]:
    return [
        {key: event[key] for key in Experiment.__annotations__ if key in event}
        for event in latest_experiments(events)
    ]
