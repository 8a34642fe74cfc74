"""Handing an answer to a run that is asking in a terminal."""

import json
import time
from contextlib import suppress

from socratic.run.deadline import CHECK_INTERVAL
from socratic.run.folder import RunFolder, write_whole
from socratic.run.locks import is_live
from socratic.run.result import read_result

ANSWER_TIMEOUT = 600  # Seconds that a question waits for the person, at a terminal or under MCP.
_LONGEST_WAIT = 10.0  # Seconds.


def hand_over(folder: RunFolder, text: str) -> bool:
    """Whether a live process was asking, and has taken this as its answer."""
    question = read_result(folder)["question"] if is_live(folder) else None
    if question is None or not text.strip():
        return False
    write_whole(folder.handed_answer, json.dumps({"question": question, "text": text}))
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


def take(folder: RunFolder, question: str) -> str | None:
    """The answer to this question, if one has been handed over."""
    with suppress(FileNotFoundError):
        handed = json.loads(folder.handed_answer.read_bytes())
        if handed["question"] == question:
            folder.handed_answer.unlink()
            return str(handed["text"])
    return None
