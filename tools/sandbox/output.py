"""What a job printed, made safe and short for a prompt, with the long form kept in a log."""

import re
import signal
from dataclasses import dataclass
from pathlib import Path

from socratic.run.keys import known_keys

SHOWN = 8_000  # Characters in a prompt.
SHOWN_BYTES = 4 * SHOWN  # Enough for that many in any script.
_LOG_HALF = 4_999_900  # Bytes at each end of a log: 10 MB with the marker.
CUT = "The output was cut. More of it is in {log}."

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Outcome:
    """How a command or a piece of Python ended."""

    exit_code: int | None  # Negative for a signal. None if it never got to exit.
    timed_out: bool
    output: str
    seconds: float
    overflowed: bool  # The output was cut, and the log has more of it.

    def describe(self, log: str) -> str:
        """The output as an agent reads it. `log` is where the agent finds more of a long one."""
        more = CUT.format(log=log) if self.overflowed else ""
        return "\n".join(filter(None, [self.output.rstrip(), self.ending(), more]))

    def ending(self) -> str:
        """One sentence for the agent on what went wrong, or nothing."""
        if self.timed_out:
            return f"It was stopped at the time limit, after {round(self.seconds, 1):g} s."
        if self.exit_code is None:
            return "It was ended from outside before it finished."
        # A shell reports a child's signal as 128 plus its number.
        number = -self.exit_code if self.exit_code < 0 else self.exit_code - 128
        if number == signal.SIGKILL:
            return "It was killed (SIGKILL), probably for using too much memory."
        if number in list(signal.Signals):
            return f"It was killed by {signal.Signals(number).name}."
        return f"It ended with exit code {self.exit_code}." if self.exit_code else ""


class Capture:
    """The head and the tail of a stream of any length, with no key in them."""

    def __init__(self, log: Path | None = None, live: bool = False) -> None:
        """A live log grows as output arrives. Any other is written only if `close` cuts."""
        self._log = log
        self._live = live
        self._keys = [key.encode(errors="replace") for key in known_keys()]
        self._waiting = b""  # The end of an unfinished line, which may be half a key.
        self._head, self._tail = bytearray(), bytearray()
        self._size = 0
        if live:
            self._write(b"", "wb")

    def add(self, chunk: bytes) -> None:
        chunk = self._waiting + chunk
        for key in self._keys:
            chunk = chunk.replace(key, b"[key]")
        safe = max(chunk.rfind(b"\n") + 1, len(chunk) - max(map(len, self._keys), default=0))
        self._waiting = chunk[safe:]
        self._keep(chunk[:safe])

    def of(self, text: str) -> tuple[str, bool]:
        """What `close` returns for a stream that is this text."""
        self.add(text.encode(errors="replace"))
        return self.close()

    def close(self) -> tuple[str, bool]:
        """The text for a prompt, and whether it was cut."""
        self._keep(self._waiting)
        rest = bytes(self._tail)
        if lost := self._size - len(self._head) - len(rest):
            rest = f"\n[... {lost:,} bytes left out ...]\n".encode() + rest
        whole = bytes(self._head) + rest
        text, cut = excerpt(whole[:SHOWN_BYTES], whole[-SHOWN_BYTES:], self._size)
        if self._live:
            self._write(rest, "ab")
        elif cut:
            self._write(whole, "wb")
        return text, cut

    def _keep(self, chunk: bytes) -> None:
        self._size += len(chunk)
        room = _LOG_HALF - len(self._head)
        if first := chunk[:room]:
            self._head += first
            if self._live:
                self._write(first, "ab")
        self._tail += chunk[room:]
        del self._tail[:-_LOG_HALF]

    def _write(self, content: bytes, mode: str) -> None:
        if self._log:
            self._log.parent.mkdir(parents=True, exist_ok=True)
            with self._log.open(mode) as file:
                file.write(content)


def excerpt(head: bytes, tail: bytes, size: int) -> tuple[str, bool]:
    """Text from the first and last `SHOWN_BYTES` of `size` bytes, and whether any is left out."""
    start = printable(head)
    if size <= len(head) and len(start) <= SHOWN:
        return start, False
    start, end = start[: SHOWN // 2], printable(tail)[-SHOWN // 2 :]
    # Cut at line ends, since part of a line or of a number could be taken for the whole.
    if (edge := start.rfind("\n")) > SHOWN // 4:
        start = start[:edge]
    if 0 <= (edge := end.find("\n")) < min(SHOWN // 4, len(end) - 1):
        end = end[edge + 1 :]
    return f"{start}\n[... the middle of {size:,} bytes is left out ...]\n{end}", True


def printable(raw: bytes) -> str:
    """Any bytes as text that every provider, database and terminal takes."""
    text = raw.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROL.sub("\ufffd", _COLOUR.sub("", text))
