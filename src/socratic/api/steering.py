"""`tell`, `exclude`, `drop` and `stop`. Each needs only the run's folder, and no model or key."""

import time

from socratic.checkpoints.upgrade import open_to_go_on
from socratic.run import transcript
from socratic.run.deadline import CHECK_INTERVAL
from socratic.run.errors import InputError, RunError
from socratic.run.folder import RunFolder
from socratic.run.keys import redact
from socratic.run.locks import is_live
from socratic.run.result import BASELINE, Result, parents_of, read_result, summarize
from socratic.run.transcript import Event, read_events

LONGEST_TEXT = 2_000  # Characters. Every later prompt holds them.
NO_REASON = "No reason was given."
_LONGEST_WAIT = 60.0  # Seconds for a live run to end.
_LONGEST_GAP = 1.0  # Seconds between two steps.


def tell(folder: RunFolder, text: str) -> Result:
    """Leave a standing note for the agents."""
    if not text.strip():
        raise InputError("The note is empty.")
    _send(open_to_go_on(folder.root), {"kind": "told", "text": _checked(text)})
    return _show_sent(folder)


def exclude(folder: RunFolder, number: int, why: str = "") -> Result:
    """Rule an experiment out. A run that has ended delivers again."""
    result = read_result(folder := open_to_go_on(folder.root))
    if result["graph"] != "research":
        raise InputError("A dialogue has no experiments to exclude.")
    if number == BASELINE and result["scoring"] == "sealed":
        raise InputError(
            "The baseline cannot be excluded. If it reads a column that it should not, use "
            "`socratic drop`."
        )
    if number not in [each["id"] for each in result["experiments"]]:
        raise InputError(
            f"This run has no result of an experiment {number}. "
            f"It has {len(result['experiments'])} so far. "
            "One that is running can be excluded once it ends."
        )
    shown = folder.holdout_shown.exists()
    entry = {"id": number, "why": _checked(why) or NO_REASON, "holdout_shown": shown}
    if not any(each.get("id") == number for each in read_events(folder.inbox)):
        _send_ruling(folder, {"kind": "excluded", **entry})
    return _show_sent(folder)


def drop(folder: RunFolder, columns: str, why: str = "") -> Result:
    """Take columns, named with commas between, from every table, and exclude what reads them."""
    from socratic.tasks.sealing.revise import columns_to_drop

    folder = open_to_go_on(folder.root)
    if not (folder.briefing / "task.md").exists():
        raise InputError("Only a research run that has begun has columns to drop.")
    entry = {
        "kind": "dropped",
        "given": columns,
        "columns": columns_to_drop(folder, columns),
        "why": _checked(why) or NO_REASON,
        "holdout_shown": folder.holdout_shown.exists(),
    }
    _send_ruling(folder, entry)
    return _show_sent(folder)


def descendants(folder: RunFolder, number: int) -> list[int]:
    """Those built on this one, directly or not, and not excluded. Some may still be on a worker."""
    events, family = read_events(folder.transcript), {number}
    for event in events:  # A parent ends before its child begins.
        if event["kind"] in ("launch", "experiment") and family.intersection(parents_of(event)):
            family.add(event["id"])
    excluded = {each["id"] for each in summarize(folder, events)["experiments"] if each["excluded"]}
    return sorted(family - excluded - {number})


def stop(folder: RunFolder) -> Result:
    """End the run, and deliver its best so far."""
    deadline = time.monotonic() + _LONGEST_WAIT
    while not read_result(folder)["reason"]:
        if time.monotonic() > deadline:
            raise RunError("The run has been asked to stop, but has not ended within a minute.")
        folder.stop_request.touch()
        if not _is_at_work(folder):
            _finish(folder)
            break
        time.sleep(CHECK_INTERVAL)
    _wait_for_exit(folder)
    folder.stop_request.unlink(missing_ok=True)
    return read_result(folder)


def _checked(text: str) -> str:
    if len(text := text.strip()) > LONGEST_TEXT:
        raise InputError(f"That has {len(text):,} characters, and the limit is {LONGEST_TEXT:,}.")
    return redact(text)


def _send(folder: RunFolder, entry: Event) -> None:
    with transcript.appending(folder.inbox) as file:
        transcript.append(file, entry)


def _show_sent(folder: RunFolder) -> Result:
    """A working run takes what was sent by itself. For any other, it is recorded from here."""
    _wait_for_exit(folder)
    if read_result(folder)["question"] or not _is_at_work(folder):
        _show_inbox(folder)
    return read_result(folder)


def _is_at_work(folder: RunFolder) -> bool:
    """A graph called from Python or Studio holds no lock between two steps, so look a while."""
    deadline = time.monotonic() + _LONGEST_GAP
    may_be_between_steps = not folder.lock.exists() and not read_result(folder)["reason"]
    while not (live := is_live(folder)) and may_be_between_steps and time.monotonic() < deadline:
        time.sleep(CHECK_INTERVAL / 10)
    return live


def _wait_for_exit(folder: RunFolder) -> None:
    """A run's process lives on for a moment after its last event."""
    deadline = time.monotonic() + _LONGEST_WAIT
    while is_live(folder) and read_result(folder)["reason"] and time.monotonic() < deadline:
        time.sleep(CHECK_INTERVAL / 4)


# These imports are slow, and a note or a stop for a live run needs none of them.


def _send_ruling(folder: RunFolder, entry: Event) -> None:
    from socratic.experiments.delivery.deliver import withdraw
    from socratic.experiments.delivery.overruling import overruling

    with overruling(folder):
        withdraw(folder)  # First, so that no kill leaves an excluded model as the submission.
        _send(folder, entry)


def _finish(folder: RunFolder) -> None:
    from socratic.api.finish import finish

    if folder.transcript.exists():  # Otherwise the run has not begun.
        finish(open_to_go_on(folder.root))


def _show_inbox(folder: RunFolder) -> None:
    from socratic.api.finish import show_inbox

    if folder.transcript.exists():
        show_inbox(folder)
