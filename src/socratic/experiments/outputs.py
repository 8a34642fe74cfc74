"""Keeping what agents save under `outputs/`, such as charts, for the person.

Each file is copied to the run's own `outputs/`, into a folder for its experiment or answer. Agents
cannot read those copies. No link is followed, since one could lead to the sealed labels.
"""

import os
import re
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.snapshots import ORIGINAL, Snapshots
from socratic.run.events import Files
from socratic.run.folder import RunFolder, write_whole
from socratic.run.result import kept_files
from socratic.run.transcript import read_events
from socratic.tools.sandbox.workspace import OUTPUTS, clear_place

# For one experiment or answer. Charts and tables fit, and a folder of checkpoints does not.
_MOST_FILES, _MOST_BYTES = 1_000, 200_000_000
_LONGEST_NAME, _LONGEST_PATH = 240, 500  # Bytes. A copy begins as a draft with a longer name.
_PLACE = re.compile(r"(experiment|session|answer)-\d+")


def keep_outputs(run: Run, log: EventLog) -> None:
    """Keep what no experiment has kept, with the session or the answer that is ending."""
    if any(_plain_files(run.folder.workspace / OUTPUTS, ())):
        kinds = [event["kind"] for event in read_events(run.folder.transcript)]
        session, answer = f"session-{kinds.count('session')}", f"answer-{kinds.count('problem')}"
        _copy(run, log, run.folder.workspace, place := session if run.is_research else answer)
        log_outputs(run.folder, log, place)


def copy_outputs(run: Run, log: EventLog, experiment: int, workspace: Path | None = None) -> None:
    """Keep what is new or changed with an experiment. It is logged when the result is."""
    _copy(run, log, workspace or run.folder.workspace, place_of(experiment))


def place_of(experiment: int) -> str:
    return f"experiment-{experiment:03d}"


def log_outputs(folder: RunFolder, log: EventLog, places: str = "*") -> None:
    """Log the copies in these folders that the transcript does not list yet."""
    found = [path for path in sorted(folder.outputs.glob(places)) if _PLACE.fullmatch(path.name)]
    listed = set(kept_files(read_events(folder.transcript))) if found else set()
    for place in found:
        paths = (f"{OUTPUTS}/{place.name}/{name}" for name, _ in _plain_files(place, ()))
        if new := [path for path in paths if path not in listed]:
            kind, number = place.name.split("-")
            owner = {kind: int(number)}
            log.add(Files(new, owner.get("experiment"), owner.get("answer")))


def fork_outputs(source: RunFolder, fork: RunFolder) -> None:
    """Give a fork the files that its transcript lists, unless the person has deleted them."""
    for path in kept_files(read_events(fork.transcript)):
        with suppress(FileNotFoundError):
            write_whole(fork.root / path, (source.root / path).read_bytes())


def _copy(run: Run, log: EventLog, workspace: Path, place: str) -> None:
    if not any(_plain_files(workspace / OUTPUTS, ())):
        return
    earlier = list(run.folder.outputs.glob("*"))
    files, room, left_out = 0, _MOST_BYTES, 0
    for name, file in _plain_files(workspace / OUTPUTS, _users_own(run)):
        if files >= _MOST_FILES or os.fstat(file.fileno()).st_size > room:
            left_out += 1
            continue
        content = file.read(room)
        if not any(_holds(folder / name, content) for folder in earlier):
            write_whole(clear_place(run.folder.root, f"{OUTPUTS}/{place}/{name}"), content)
            files, room = files + 1, room - len(content)
    if left_out:
        log.warn(
            f"{left_out} file(s) under {OUTPUTS}/ were not kept. At most {_MOST_FILES:,} files and "
            f"{_MOST_BYTES // 10**6} MB are kept for one experiment or answer."
        )


def _users_own(run: Run) -> Collection[str]:
    """A codebase may have an `outputs/` of its own."""
    edits = run.is_research and run.task.measures_edits
    return Snapshots(run.folder).load(ORIGINAL) if edits else ()


def _plain_files(source: Path, ignored: Collection[str]) -> Iterator[tuple[str, BinaryIO]]:
    """Each file's path under the folder, and the open file. Hidden ones are passed over."""
    with suppress(FileNotFoundError, PermissionError):
        if not stat.S_ISDIR(source.lstat().st_mode):
            return
        for parent, folders, names, descriptor in os.fwalk(source):
            inside = Path(parent).relative_to(source)
            folders[:] = sorted(name for name in folders if _is_wanted(inside / name))
            for path in sorted(inside / name for name in names):
                wanted = _is_wanted(path) and f"{OUTPUTS}/{path}" not in ignored
                if wanted and (file := _open_plain(path.name, descriptor)):
                    with file:
                        yield str(path), file


def _is_wanted(path: Path) -> bool:
    hidden = path.name.startswith(".") or path.name == "__pycache__"
    fits = len(os.fsencode(path.name)) <= _LONGEST_NAME and len(bytes(path)) <= _LONGEST_PATH
    return not hidden and path.name.isprintable() and fits


def _open_plain(name: str, folder: int) -> BinaryIO | None:
    with suppress(OSError):
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            return os.fdopen(descriptor, "rb")
        os.close(descriptor)
    return None


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
