"""Text and figures as a person reads them, in the terminal and on the page alike."""

import difflib
import re
from functools import lru_cache

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Control codes, marks that reorder a line, and halves of a character that no stream can encode.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]",
)

Marked = list[tuple[str, str]]  # Pieces of text, each `same`, `removed` or `added`.

_LONGEST_PLAN = 6000
_WORD = re.compile(r"\s*(?:\w+(?:[.'’-]\w+)*|\S)")


def printable(text: object) -> str:
    """The text with control codes escaped, so that it cannot move the cursor or hide text."""
    return _UNPRINTABLE.sub(_escape, str(text).replace("\r\n", "\n"))


def as_displayed(output: str) -> str:
    """A program's output without its colours, and with each progress bar in its last state."""
    text = _COLOUR.sub("", output)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return text.strip("\n")


def one_line(text: str, width: int = 160) -> str:
    """The start of a text, on one line."""
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1].rstrip() + "…"


def shorten(text: str, limit: int) -> str:
    """Both ends of a long text: a log starts with its set-up and ends with its error."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 2], text[-(limit // 2) :]
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} characters left out …]\n{tail}"


def number(value: float | None) -> str:
    """A score, to four significant digits or more."""
    if value is None:
        return "–"
    if 1000 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:#.4g}".rstrip(".") if value else "0"


def rough(value: float) -> str:
    """A figure that is known to few digits, and so has no zeros added."""
    return number(value) if abs(value) >= 1000 else f"{value:.3g}"


def interval(ends: list[float]) -> str:
    return f"{number(ends[0])} to {number(ends[1])}"


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h {minutes:02d}m" if minutes else f"{hours}h"
    return f"{minutes}m {rest:02d}s" if minutes else f"{rest}s"


def tokens(count: int) -> str:
    if count < 1000:
        return str(count)
    return f"{count / 1e3:.3g}k" if count < 999_500 else f"{round(count / 1e6, 2):g}M"


def money(dollars: float) -> str:
    return f"${dollars:,.4f}" if 0 < dollars < 0.01 else f"${dollars:,.2f}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def _escape(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


@lru_cache(maxsize=2048)  # A live run's report is written again and again from the same texts.
def reworded(before: str, after: str) -> Marked:
    """Both texts merged, with changes marked as whole phrases, which read better than words."""
    old, new = (_WORD.findall(shorten(text, _LONGEST_PLAN)) for text in (before, after))
    matcher = difflib.SequenceMatcher(None, [w.strip() for w in old], [w.strip() for w in new])
    pieces: Marked = []
    i = j = 0
    for a, b, size in matcher.get_matching_blocks():
        at_an_end = (a, b) == (0, 0) or (a + size, b + size) == (len(old), len(new))
        if size >= 3 or at_an_end:  # A shorter match is chance: "the", "of a".
            pieces += [("removed", "".join(old[i:a])), ("added", "".join(new[j:b]))]
            pieces.append(("same", "".join(new[b : b + size])))
            i, j = a + size, b + size
    if sum(len(text) for mark, text in pieces if mark == "same") < len("".join(new)) / 5:
        pieces = [("removed", "".join(old)), ("added", "".join(new))]  # It was written anew.
    return [piece for piece in pieces if piece[1]]
