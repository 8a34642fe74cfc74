"""The runs under a folder: finding them, reading their events, and a row of the list for each."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from socratic.report import wording
from socratic.report.status import budgets
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder
from socratic.run.keys import redact
from socratic.run.locks import is_live
from socratic.run.result import best_experiment, deciding_score, summarize
from socratic.run.transcript import Event, parse_events, read_events

_DEPTH = 5  # Enough for a study's runs, from the folder above the study.
_FIRST = {"waiting": 0, "running": 1}


def run_names(root: Path) -> Iterator[str]:
    """No link is followed, and no run is entered: agents could make a false one in theirs."""
    for parent, folders, files in os.walk(root):
        path = Path(parent).relative_to(root)
        is_run = RunFolder(root).manifest.name in files
        if is_run:
            yield str(path)
        enter = not is_run and len(path.parts) < _DEPTH
        folders[:] = [name for name in folders if enter and not name.startswith(".")]


def open_run(root: Path, name: str) -> RunFolder:
    if name not in run_names(root):
        raise InputError(f"There is no run called {name} in this folder.")
    return RunFolder.open(root / name)


def rows(root: Path) -> list[dict[str, Any]]:
    """Those that wait for the person come first, then the live ones, then the latest."""
    found = []
    for name in run_names(root):
        folder = RunFolder(root / name)
        changed = stamp(folder.transcript) or stamp(folder.manifest) or (0, 0)
        row = _row(folder, changed, is_live(folder))
        found.append(row | {"name": name, "changed": changed[0]})
    return sorted(found, key=lambda row: (_FIRST.get(row["status"], 2), -row["changed"]))


def first_start(events: list[Event]) -> Event:
    return next((event for event in events if event["kind"] == "start"), {})


def stamp(path: Path) -> tuple[float, int] | None:
    """A file's time and size, which change when it does. None if it is missing or empty."""
    with suppress(OSError):
        if (found := path.stat()).st_size:
            return found.st_mtime, found.st_size
    return None


@lru_cache(maxsize=8192)
def _row(folder: RunFolder, changed: object, live: bool) -> dict[str, Any]:
    try:
        subject = RunFolder.open(folder.root).read_manifest()["subject"]
        events = tail_of(folder.transcript).events() if live else read_events(folder.transcript)
        result = summarize(folder, events, live=live)
    except (InputError, OSError, KeyError, TypeError) as error:
        return {"status": "unreadable", "error": str(error)}
    start = first_start(events)
    shown = ("status", "reason", "graph", "metric", "scoring", "replay")
    excerpt = result["question"] or (result["graph"] == "dialogue" and result["answer"])
    return {key: result[key] for key in shown} | {
        "title": redact(wording.title(result, start, subject)),
        "source": wording.source(start, subject) if wording.targets(start) else None,
        "began": start.get("time"),
        "excerpt": redact(excerpt or ""),
        "experiments": len(result["experiments"]),
        "score": best_experiment(result).get(deciding_score(result["scoring"])),
        "holdout": (result["delivered"] or {}).get("holdout"),
        "cost": budgets(result, {})["cost"].used,
    }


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
