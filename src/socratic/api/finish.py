"""Ending a run from outside its graph: after a stop, an error, an exclusion or a failed delivery.

The run's checkpointer may be out of reach, so this reads only the folder. The events go after the
last checkpoint, where a resume writes over them and takes the inbox's entries for itself.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from socratic.agents.log import Watcher
from socratic.agents.options import GraphOptions
from socratic.agents.run import Run
from socratic.nodes.context import Context
from socratic.nodes.rulings import apply_waiting
from socratic.nodes.wrap_up import wrap_up
from socratic.report.page import write_report
from socratic.run import transcript
from socratic.run.folder import RunFolder
from socratic.run.result import (
    STOPPED,
    drops,
    last_ending,
    latest_experiments,
    read_result,
    summarize,
)
from socratic.run.settings import Settings
from socratic.run.state import Experiment
from socratic.run.transcript import read_events


def finish(folder: RunFolder, error: str | None = None, listener: Watcher | None = None) -> None:
    """End the run and deliver. One that had ended keeps its reason, and any other is stopped."""
    with _reopened(folder, listener) as (state, context):
        wrap_up(state, context, error or state["error"])


def show_inbox(folder: RunFolder) -> None:
    """Record what was sent to a run that is not at work. An ended one may have to deliver again."""
    with _reopened(folder) as (state, context):
        apply_waiting(state, context)
    if last_ending(read_events(folder.transcript)) and not read_result(folder)["reason"]:
        finish(folder)


@contextmanager
def _reopened(
    folder: RunFolder, listener: Watcher | None = None
) -> Iterator[tuple[dict[str, Any], Context]]:
    """As much of the state as the transcript holds, and a context that appends to it."""
    with transcript.appending(folder.transcript) as file:
        events = read_events(folder.transcript)
        result, end = summarize(folder, events, live=False), last_ending(events)
        state = {
            "stop": end.get("reason", STOPPED),
            "answer": end.get("answer"),
            "error": end.get("error"),
            "experiments": [
                {key: event[key] for key in Experiment.__annotations__ if key in event}
                for event in latest_experiments(events)
            ],
            "dropped": list(drops(events)),
            "split_by": next(
                ([e["columns"], e["why"]] for e in events if e["kind"] == "resplit"), None
            ),
            "inbox_seen": max((event.get("inbox", 0) for event in events), default=0),
            "seconds": events[-1]["seconds"] if events else 0.0,
            "usage": result["usage"],
            "called": any(event["kind"] == "call" for event in events),
        }
        settings = Settings.of_run(folder)
        hours = settings.hours + result["seconds"] / 3600  # The delivery has all of `--hours`.
        run = Run(settings.changed({"hours": hours}), GraphOptions(result["graph"]))
        yield state, Context(run, state, file, [listener] if listener else [])
    write_report(folder, live=False)
