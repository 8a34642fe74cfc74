"""File locks. The kernel drops a lock when its holder dies, so none is ever stale."""

import fcntl
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from socratic.run.deadline import CHECK_INTERVAL, raise_if_stopped
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder

_TRIES = 10  # A reader that asks whether a run is live holds its lock for an instant.


def lock(file: BinaryIO, *, wait: bool) -> bool:
    """Lock an open file until it is closed. False if another process holds it."""
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        return True
    return False


@contextmanager
def hold(path: Path, also_free: Path | None = None) -> Iterator[None]:
    """Be the only process at work in the folder that this lock file is in."""
    with path.open("ab") as file:
        for _ in range(_TRIES):
            if lock(file, wait=False) and not (also_free and _is_locked(also_free)):
                yield
                return
            time.sleep(0.02)
    raise InputError(f"Another process is running {path.parent}. Wait for it, or stop it.")


@contextmanager
def turns(folder: RunFolder) -> Iterator[BinaryIO]:
    """The file by which those on this machine take turns. A turn lasts until it is closed."""
    folder.workers.mkdir(exist_ok=True)
    with (folder.workers / f"{socket.gethostname()}.lock").open("a+b") as file:
        yield file


def wait_for_turn(file: BinaryIO, *, alone: bool, tick: Callable[[], None] = lambda: None) -> None:
    """Wait until no measurement runs, or with `alone` until nobody else has a turn at all."""
    fcntl.flock(file, fcntl.LOCK_UN)
    while True:
        with suppress(BlockingIOError):
            return fcntl.flock(file, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        raise_if_stopped()
        tick()
        time.sleep(CHECK_INTERVAL)


def is_live(folder: RunFolder) -> bool:
    """Whether a process is driving this run. A graph called from Python locks the transcript."""
    return _is_locked(folder.lock) or _is_locked(folder.transcript)


def _is_locked(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open("rb") as file:
        try:  # A shared lock, so that two readers do not take each other for the run.
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
