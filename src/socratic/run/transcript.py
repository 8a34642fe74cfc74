"""The transcript: one JSON event a line. The result, the terminal and the report all read it.

The kinds of event are in `events.py`.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from socratic.run.locks import lock

Event = dict[str, Any]


def read_events(path: Path, length: int | None = None) -> list[Event]:
    """All whole events, or those in the first bytes. A kill can leave the last line unfinished."""
    with suppress(FileNotFoundError):
        return parse_events(path.read_bytes()[:length], [])
    return []


def parse_events(data: bytes, earlier: list[Event]) -> list[Event]:
    """The earlier events, followed by those in the whole lines of `data`."""
    events = [*earlier]
    for line in data.split(b"\n")[:-1]:
        try:
            events.append(json.loads(line))
        except ValueError:
            events.append(_gap_warning(len(line), events[-1] if events else {}))
    return events


def _gap_warning(size: int, before: Event) -> Event:
    when = {key: before.get(key, 0) for key in ("time", "seconds")}
    text = (
        f"The transcript has lost {size:,} bytes, from {when['seconds']:.0f} s into the run, as "
        "after a power cut. What was said there is missing here, and its tokens from the usage."
    )
    return {"kind": "note", **when, "text": text, "warning": True}


def is_cut_short(path: Path, length: int) -> bool:
    """Whether the events just before a checkpoint's length are lost."""
    if not length:
        return False
    with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
        return os.pread(file.fileno(), 2, length - 2) != b"}\n"
    return True


def map_text(change: Callable[[str], str], value: Any) -> Any:
    """A copy of JSON data with every text in it changed."""
    if isinstance(value, dict):
        return {name: map_text(change, each) for name, each in value.items()}
    if isinstance(value, list):
        return [map_text(change, each) for each in value]
    return change(value) if isinstance(value, str) else value


@contextmanager
def appending(path: Path, length: int | None = None) -> Iterator[BinaryIO]:
    """Open the transcript at the length that the last checkpoint vouches for.

    Without a length, it opens after the last whole line.

    A step that a crash cut short runs again, and its events replace those of its first try.
    Lost bytes become one unreadable line, so that every checkpoint's length stays true.
    The lock tells a reader that the run is live, whoever drives the graph. It also makes a resume
    wait for a step that a server has cancelled but cannot stop.
    """
    with path.open("a+b", buffering=0) as file:
        lock(file, wait=True)
        if length is None:
            length = path.read_bytes().rfind(b"\n") + 1
        if file.seek(0, os.SEEK_END) > length:
            file.truncate(length)
            file.seek(length)
        if length and os.pread(file.fileno(), 1, length - 1) != b"\n":
            file.truncate(length - 1)
            file.write(b"\n")
        yield file


def append(file: BinaryIO, event: Event) -> None:
    line = json.dumps(event, ensure_ascii=False).encode(errors="replace") + b"\n"
    while line:  # On a nearly full disk a write is partial, and only the next one raises.
        line = line[file.write(line) :]
