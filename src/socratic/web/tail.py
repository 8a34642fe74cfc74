"""A transcript that is read as it grows, since a long one takes too long to read at each event."""

import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from socratic.run.transcript import Event, parse_events


class Tail:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._events: list[Event] = []
        self._length, self._last_line = 0, b""

    def events(self) -> list[Event]:
        """All whole events. It is the same list as before if there is no new one."""
        with self._lock, suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._length - len(self._last_line))
            if file.read(len(self._last_line)) != self._last_line:  # A resume wrote over the end.
                self._events, self._length, self._last_line = [], file.seek(0), b""
            data = file.read()
            if end := data.rfind(b"\n") + 1:
                self._events = parse_events(data, self._events)
                self._length += end
                self._last_line = data[data.rfind(b"\n", 0, end - 1) + 1 : end]
        return self._events


@lru_cache(maxsize=8)
def tail_of(transcript: Path) -> Tail:
    """The pages that show a run share its events."""
    return Tail(transcript)
