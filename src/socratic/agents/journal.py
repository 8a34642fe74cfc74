"""Running a piece of work once, whatever kills the process: a tool call, or an experiment.

A kill loses the running node, and a resume runs it again. The journal's marks then say whether the
work had finished, so that its result is reused, or was cut off.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from socratic.agents.budget import Budget
from socratic.run.folder import RunFolder
from socratic.run.transcript import append, appending, read_events

Tick = Callable[[], None]


@dataclass(frozen=True)
class Journal:
    """A file holds the marks of the latest work only. `key` is JSON that says which work it is."""

    path: Path
    key: Any

    @property
    def has_started(self) -> bool:
        return bool(self._marks())

    @property
    def has_finished(self) -> bool:
        return "result" in self._marks()

    def once(
        self, work: Callable[[Tick], Any], budget: Budget | None = None, *, if_cut_off: Any = None
    ) -> Any:
        """The work's JSON result. Work that was cut off gives `if_cut_off`, or else runs again.

        The work calls its argument now and then, so that the time before a kill counts in `budget`.
        """
        marks = self._marks()
        spent = marks.get("seconds", 0.0)
        if budget:
            budget.charge(spent)
        if "result" in marks:
            return marks["result"]
        if marks and if_cut_off is not None:
            return if_cut_off
        began = time.monotonic() - spent
        self.forget()  # To truncate or replace a file would wait for the disk.
        with self.path.open("ab", buffering=0) as file:

            def mark(**fields: Any) -> None:
                append(file, {"seconds": time.monotonic() - began, **fields})

            mark(key=self.key)
            result = work(mark)
            mark(result=result)
        return result

    def forget(self) -> None:
        self.path.unlink(missing_ok=True)

    def rename(self, key: Any) -> None:
        if self.has_started:
            with appending(self.path) as file:
                append(file, {"key": key})

    def _marks(self) -> dict[str, Any]:
        marks = read_marks(self.path)
        return marks if marks.get("key") == self.key else {}


def journal_of_call(state: Any, folder: RunFolder) -> Journal:
    """The journal of the first pending call, which is known by its place in the conversation."""
    session_or_turn = state.get("session") or state.get("turns")
    place = [session_or_turn, len(state["conversation"]), len(state.get("aside", []))]
    return Journal(folder.journal, [place, state["pending"][0]])


def read_marks(path: Path) -> dict[str, Any]:
    """The latest work's `key`, its `seconds` so far, and its `result` if it finished."""
    return {name: value for mark in read_events(path) for name, value in mark.items()}
