"""Handing an answer to a run that is asking in a terminal."""

import json
import time
from contextlib import suppress
from typing import Any

from socratic.run.deadline import CHECK_INTERVAL
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder, write_whole
from socratic.run.locks import is_live
from socratic.run.result import read_result
from socratic.run.settings import Settings

ANSWER_TIMEOUT = 600  # Seconds that a question waits for the person, at a terminal or under MCP.
HANDED_SETTINGS = {"file", "turns"}  # What may change along with an answer.
_LONGEST_WAIT = 10.0  # Seconds.


def hand_over(folder: RunFolder, text: str, changes: dict[str, Any]) -> bool:
    """Whether a live process was asking, and has taken this as its answer."""
    question = read_result(folder)["question"] if is_live(folder) else None
    if question is None or not text.strip() or changes.keys() - HANDED_SETTINGS:
        return False
    handed = {"question": question, "text": text, "changes": changes and _checked(folder, changes)}
    write_whole(folder.handed_answer, json.dumps(handed))
    deadline = time.monotonic() + _LONGEST_WAIT
    while folder.handed_answer.exists() and is_live(folder) and time.monotonic() < deadline:
        time.sleep(CHECK_INTERVAL / 4)
    try:  # Whichever process deletes the file has the answer.
        folder.handed_answer.unlink()
    except FileNotFoundError:
        while read_result(folder)["question"] == question and time.monotonic() < deadline:
            time.sleep(CHECK_INTERVAL / 4)
        return True
    return False


def _checked(folder: RunFolder, changes: dict[str, Any]) -> dict[str, Any]:
    """Bad input is refused here, so that it cannot end the process that asks."""
    from socratic.nodes.startup import absolute_paths, check_files  # Slow to import.

    changes = changes | absolute_paths(changes)
    if files := changes.get("file"):
        if folder.read_manifest()["graph"] != "dialogue":
            raise InputError("--file goes with --answer, in a dialogue.")
        copied = Settings.of_run(folder).file
        check_files([*copied, *files], copied)
    return changes


def take(folder: RunFolder, question: str) -> tuple[str, dict[str, Any]] | None:
    """The answer to this question and the settings that change, if one has been handed over."""
    with suppress(FileNotFoundError):
        handed = json.loads(folder.handed_answer.read_bytes())
        if handed["question"] == question:
            folder.handed_answer.unlink()
            return handed["text"], handed["changes"]
    return None
