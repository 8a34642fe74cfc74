"""Keeping what agents save under `outputs/`, such as charts, for the person.

Each file is copied to the run's own `outputs/`, into a folder for its experiment or answer. Agents
cannot read those copies. No link is followed, since one could lead to the sealed labels.
"""

import os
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
_LONGEST_PATH = 500


def keep_outputs(
    run: Run, log: EventLog, experiment: int | None = None, workspace: Path | None = None
) -> None:
    """Keep the files that are new or changed, and log them.

    Without an experiment they belong to a dialogue's latest question, or else to the session.
    """
    folder, source = run.folder, (workspace or run.folder.workspace) / OUTPUTS
    if not any(_plain_files(source, ())):
        return
    events = read_events(folder.transcript)
    kinds = [event["kind"] for event in events]
    answer = None if run.is_research else kinds.count("problem")
    if experiment:
        place = f"experiment-{experiment:03d}"
    else:
        place = f"session-{kinds.count('session')}" if run.is_research else f"answer-{answer}"
    versions: dict[str, list[Path]] = {}
    for path in kept_files(events):
        versions.setdefault(path.split("/", 2)[2], []).append(folder.root / path)

    kept: list[str] = []
    room, left_out = _MOST_BYTES, 0
    for name, file in _plain_files(source, _users_own(run)):
        if len(kept) >= _MOST_FILES or os.fstat(file.fileno()).st_size > room:
            left_out += 1
            continue
        content = file.read(room)
        if not any(_holds(earlier, content) for earlier in versions.get(name, ())):
            kept.append(f"{folder.outputs.name}/{place}/{name}")
            clear_place(folder.root, kept[-1]).write_bytes(content)
            room -= len(content)
    if kept:
        log.add(Files(kept, experiment, answer))
    if left_out:
        log.warn(
            f"{left_out} file(s) under {OUTPUTS}/ were not kept. At most {_MOST_FILES:,} files and "
            f"{_MOST_BYTES // 10**6} MB are kept for one experiment or answer."
        )


def copy_outputs(source: RunFolder, fork: RunFolder) -> None:
    """Give a fork the files that its transcript lists, unless the person has deleted them."""
    for path in kept_files(read_events(fork.transcript)):
        with suppress(FileNotFoundError):
            write_whole(fork.root / path, (source.root / path).read_bytes())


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
    return not hidden and path.name.isprintable() and len(str(path)) <= _LONGEST_PATH


def _open_plain(name: str, folder: int) -> BinaryIO | None:
    with suppress(OSError):
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            return os.fdopen(descriptor, "rb")
        os.close(descriptor)
    return None


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
