"""The event log: a step's events, written to the transcript and shown to whoever watches."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, BinaryIO

from socratic.agents.budget import Budget
from socratic.run import transcript
from socratic.run.events import Note, TypedEvent, kind_of
from socratic.run.keys import known_keys, redact
from socratic.run.state import Experiment

Watcher = Callable[[transcript.Event], None]


class EventLog:
    def __init__(self, file: BinaryIO, budget: Budget, watchers: Sequence[Watcher]) -> None:
        self._file, self._budget, self._watchers = file, budget, watchers
        self._keys: list[str] | None = None
        self.kinds: set[str] = set()  # Those of the events that this step has added.

    @property
    def next_id(self) -> int:
        return self._file.tell()

    def add(self, event: TypedEvent) -> None:
        self._write(kind_of(event), event._asdict())

    def add_experiment(self, experiment: Experiment) -> None:
        self._write("experiment", experiment)

    def add_from_worker(self, event: transcript.Event) -> None:
        stamps = ("kind", "event_id", "time", "seconds")
        self._write(event["kind"], {key: event[key] for key in event if key not in stamps})

    def warn(self, text: str) -> None:
        self.add(Note(text, warning=True))

    def redact(self, text: str) -> str:
        """The text without any of the user's keys."""
        self._keys = known_keys() if self._keys is None else self._keys
        return redact(text, self._keys)

    def _write(self, kind: str, fields: Mapping[str, Any]) -> None:
        event = {
            "kind": kind,
            "event_id": self.next_id,
            "time": round(time.time(), 3),
            "seconds": round(self._budget.seconds, 3),
            **transcript.map_text(self.redact, fields),
        }
        transcript.append(self._file, event)
        self.kinds.add(kind)
        for watcher in self._watchers:
            watcher(event)
