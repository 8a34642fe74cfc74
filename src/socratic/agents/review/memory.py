"""What Socrates is shown of its memory: recent reviews whole, and a line for each older one."""

from itertools import pairwise

from socratic.models.history import Viewer, condense, size
from socratic.run.prompts import clip, notice
from socratic.run.state import Entry

PROMPT_CHARACTERS = 105_000  # At most about 30,000 tokens.
PLAN = "Plan: "  # Begins the gist of a plan.
_LONGEST_RESULT = 80
_PLAN_LENGTHS = (200, 140, 100, 70, 50, 35, 20)  # The first is used at which all the lines fit.
_HEADING = "Your earlier reviews, a line for each:"


def recall(entries: list[Entry], window: int, viewer: Viewer) -> list[Entry]:
    """The memory in at most about `window` characters.

    Many reviews are condensed at once, so that most requests still begin like the one before and a
    provider's cache hits.
    """
    room, cut, whole, condensed = window * 2 // 3, 0, 0, 0
    starts = [index for index, entry in enumerate(entries) if _is_plan(entry)]
    for start, end in pairwise([0, *starts, len(entries)]):
        whole += size(entries[start:end])
        if whole + min(condensed, room) > window:
            condensed += sum(map(len, _lines(entries[cut:start], _PLAN_LENGTHS[0])))
            cut, whole = start, size(entries[start:end])
    if not cut:
        return condense(entries, window, viewer)
    summary = _summary(entries[:cut], room)
    return [summary, *condense(entries[cut:], window - len(summary["text"]), viewer)]


def _summary(entries: list[Entry], room: int) -> Entry:
    pinned = clip(from_the_person(entries), room // 2)
    room -= len(pinned)
    for length in _PLAN_LENGTHS:
        if len(text := "".join(_lines(entries, length))) <= room:
            break
    else:  # Only a small context, or a run of about a thousand plans, loses the oldest.
        text = f"\n[…]{text[-room:]}"
    return notice(f"{pinned}{_HEADING}{text}")


def from_the_person(entries: list[Entry]) -> str:
    """Their answers, notes and exclusions, whole."""
    return "".join(
        f"{'The person: ' if each['speaker'] == 'person' else ''}{each['text']}\n"
        for each in entries
        if each.get("pinned")
    )


def _lines(entries: list[Entry], plan_length: int) -> list[str]:
    """Each plan on a new line, followed by what came of it."""
    pieces: list[str] = []
    for entry in entries:
        gist = " ".join(entry.get("gist", "").split())
        line = f"\n{gist[len(PLAN) :][:plan_length]}"
        if _is_plan(entry) and pieces[-1:] != [line]:
            pieces.append(line)
        elif gist and entry["speaker"] == "harness":
            pieces.append(f" -> {gist[:_LONGEST_RESULT]}")
    return pieces


def _is_plan(entry: Entry) -> bool:
    return entry.get("gist", "").startswith(PLAN)
