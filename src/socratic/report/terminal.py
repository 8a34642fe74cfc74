"""A run in the terminal: in colour on a screen, and as plain lines in a pipe or a file."""

import os
import select
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, Self, TextIO

from socratic.report import wording
from socratic.report.event_text import EventFormatter
from socratic.report.status import Status
from socratic.report.stream import SafeStream, Styled
from socratic.report.summary import summary
from socratic.report.text import duration
from socratic.run.deadline import CHECK_INTERVAL, raise_if_stopped
from socratic.run.result import Result
from socratic.run.transcript import Event

if TYPE_CHECKING:
    from socratic.report.rich_output import RichOutput

Verbosity = Literal["quiet", "normal", "verbose"]


class Terminal:
    """Shows events as they come. Inside a `with`, a screen also has a status line."""

    def __init__(self, stream: TextIO, verbosity: Verbosity = "normal") -> None:
        self._stream = SafeStream(stream)
        self._quiet = verbosity == "quiet"
        self._formatter = EventFormatter(verbose=verbosity == "verbose")
        self._status = Status()
        self._replay_labelled = False
        self._typed: str | None = None  # The last answer, which is on the screen already.
        self._rich: RichOutput | None = None
        if stream.isatty():
            from socratic.report import rich_output

            self._rich = rich_output.RichOutput(self._stream, self._status)

    def __enter__(self) -> Self:
        self._status_line(shown=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._status_line(shown=False)

    def catch_up(self, events: list[Event]) -> None:
        """Process a resumed run's earlier events without printing them."""
        self._status.catch_up(events)
        for event in events:
            self._formatter.format(event)

    def show(self, event: Event) -> None:
        self._status.update(event)
        start = self._status.start
        if not self._replay_labelled and start and (label := wording.replay(start, start)):
            self._replay_labelled = True
            self._print([Styled(label, "bold yellow")])
        lines = self._formatter.format(event)
        on_screen = event["kind"] == "reply" and event["text"] == self._typed
        urgent = event["kind"] == "question" or event.get("warning")
        if lines and not on_screen and (urgent or not self._quiet):
            self._print(lines)

    def ask(self, question: str, timeout: float) -> str | None:
        """The person's answer to the question just shown, or None if none comes in time."""
        self._status_line(shown=False)
        self._typed = None
        try:
            self._stream.write(f"\nAnswer within {duration(timeout)}, or Ctrl-D for none.\n> ")
            self._typed = _read_answer(timeout)
            return self._typed
        finally:
            if self._typed is None:
                self._stream.write("\n")
            self._status_line(shown=True)

    def summary(self, result: Result) -> None:
        self._status_line(shown=False)
        self._print(summary(result, self._status.start))

    def _status_line(self, *, shown: bool) -> None:
        if self._rich and not self._quiet:
            self._rich.show_status(shown)

    def _print(self, lines: list[Styled]) -> None:
        if self._rich:
            self._rich.write(lines)
        else:
            self._stream.write("".join(line.plain() for line in lines))


def _read_answer(timeout: float) -> str | None:
    """A line from stdin, with any lines pasted along with it. A stray Enter is no answer."""
    deadline, typed = time.monotonic() + timeout, b""
    with suppress(OSError, ValueError):  # Stdin is closed, or its terminal is gone.
        while True:
            if select.select([sys.stdin], [], [], CHECK_INTERVAL)[0]:
                if not (more := os.read(sys.stdin.fileno(), 65536)):  # Ctrl-D.
                    break
                typed += more
            elif (typed.strip() and typed.endswith(b"\n")) or time.monotonic() > deadline:
                break
            else:
                raise_if_stopped()
    return typed.decode(errors="replace").strip() or None
