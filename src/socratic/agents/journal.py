"""Started and done marks for the tool call in hand, or for a wait on the workers.

A kill loses the running node, and a resume runs it again. The marks say whether its call had
finished, so that its result is reused, or was in flight.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langgraph.errors import GraphBubbleUp

from socratic.agents.budget import Budget
from socratic.run.folder import RunFolder
from socratic.run.state import State
from socratic.run.transcript import append, read_events

Tick = Callable[[], None]


def once(
    state: State,
    folder: RunFolder,
    budget: Budget,
    work: Callable[[Tick], Any],
    *,
    if_cut_off: Any = None,
) -> Any:
    """The work's JSON result. Work that was in flight gives `if_cut_off`, or else runs again.

    The work calls its argument now and then, so that a kill does not erase the time it took.
    """
    path, key = folder.journal, [state["transcript"], *state["pending"][:1]]
    marks = read_marks(path)
    in_flight = marks.get("key") == key
    spent = marks["seconds"] if in_flight else 0.0
    budget.charge(spent)
    if in_flight and "result" in marks:
        return marks["result"]
    if in_flight and if_cut_off is not None:
        return if_cut_off
    began = time.monotonic() - spent
    path.unlink(missing_ok=True)  # To truncate or replace a file would wait for the disk.
    with path.open("ab", buffering=0) as file:

        def mark(**fields: Any) -> None:
            append(file, {"seconds": time.monotonic() - began, **fields})

        mark(key=key)
        try:
            result = work(mark)
        except GraphBubbleUp:  # A user's tool raised an interrupt, and expects to be run again.
            path.unlink()
            raise
        mark(result=result)
    return result


def read_marks(path: Path) -> dict[str, Any]:
    """The latest call's `key`, its `seconds` so far, and its `result` if it finished."""
    return {name: value for mark in read_events(path) for name, value in mark.items()}
