"""The person may exclude an experiment or drop a column while a delivery is being built.

That delivery must never be put in place. So the person's process and the run take turns: one marks
the delivery as overruled, and the other looks for that mark before it hands anything over.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from socratic.run.folder import RunFolder
from socratic.run.locks import lock


@contextmanager
def overruling(folder: RunFolder) -> Iterator[None]:
    """For sending a ruling. No delivery that has already begun is handed over afterwards."""
    with _turn(folder):
        folder.overruled.touch()
        yield


@contextmanager
def handing_over(folder: RunFolder) -> Iterator[bool]:
    """Whether the delivery may be put in place. A ruling waits until that is done."""
    with _turn(folder):
        yield not folder.overruled.exists()


def begin_delivery(folder: RunFolder) -> None:
    """Call this before reading the inbox, which then has every ruling that left the mark."""
    if folder.overruled.exists():
        with _turn(folder):
            folder.overruled.unlink()


@contextmanager
def _turn(folder: RunFolder) -> Iterator[None]:
    with folder.delivery_lock.open("ab") as file:
        lock(file, wait=True)
        yield
