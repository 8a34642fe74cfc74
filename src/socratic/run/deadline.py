"""Waiting for slow work: for a limited time, and only until the person stops the run."""

import contextvars
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TypeVar

Value = TypeVar("Value")

CHECK_INTERVAL = 0.2  # Seconds between checks for a stop.
_must_stop = contextvars.ContextVar[Callable[[], bool]]("must_stop", default=lambda: False)


class Stopped(Exception):
    """A wait was cut short, as the function given to `stoppable` asked."""


@contextmanager
def stoppable(must_stop: Callable[[], bool]) -> Iterator[None]:
    """Inside this, every wait for a command, a model or a person raises `Stopped` when it must."""
    token = _must_stop.set(must_stop)
    try:
        yield
    finally:
        _must_stop.reset(token)


def also_stoppable(must_stop: Callable[[], bool]) -> AbstractContextManager[None]:
    """As `stoppable`, and the reason to stop that already applies still does."""
    earlier = _must_stop.get()
    return stoppable(lambda: earlier() or must_stop())


def raise_if_stopped() -> None:
    if _must_stop.get()():
        raise Stopped


def pause(seconds: float) -> None:
    for interval in _intervals(seconds):
        time.sleep(interval)


def within(seconds: float, work: Callable[[], Value]) -> Value | Exception | None:
    """The work's value or its error, or None if it is still running after that long."""
    outcome: Future[Value | Exception] = Future()

    def run() -> None:
        _must_stop.set(lambda: False)  # The thread that waits does the checking.
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_result(error)
        except BaseException as error:
            outcome.set_exception(error)

    # A daemon, unlike a pool's thread, does not keep the process alive while it hangs.
    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    for interval in _intervals(seconds):
        with suppress(TimeoutError):
            return outcome.result(interval)
    return None


def _intervals(seconds: float) -> Iterator[float]:
    """Short waits that last so long in all, with a check for a stop after each."""
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        yield min(left, CHECK_INTERVAL)
        raise_if_stopped()
