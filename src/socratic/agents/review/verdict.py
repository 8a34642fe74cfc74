"""A verdict is asked for, not parsed: an advisor's `[APPROVED]`, or a proofreader's `[OK]`.

The mark alone is the verdict. A reply that has it among other words is unclear, and its author is
asked once more. No rule here knows a word of any language.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from socratic.models.reply import Reply, without_reasoning
from socratic.run.prompts import notice, prompt
from socratic.run.state import Entry

APPROVED, OK = "[APPROVED]", "[OK]"
QUESTION_MARKS = "?？؟"
CODE_BLOCK = re.compile(r"(```|~~~).*?(\1|\Z)", re.S)


class Answer(NamedTuple):
    marked: bool  # Whether it gives the verdict.
    reply: Reply  # The last one.
    exchange: list[Entry]


def ask_for(
    mark: str,
    otherwise: str,
    ask: Callable[[list[Entry]], tuple[Reply, Entry]],
    objects: Callable[[Reply], object] = lambda reply: False,
) -> Answer:
    """Ask a reviewer that has no tools, and once more if it is unclear and not plainly `objects`.

    `ask` is given the exchange so far.
    """
    reply, entry = ask([])
    exchange, marked = _words(reply, entry), is_alone(mark, reply.text)
    if is_unclear(mark, reply.text) and not objects(reply):
        exchange.append(ask_again(mark, otherwise))
        reply, entry = ask(exchange)
        exchange, marked = exchange + _words(reply, entry), is_confirmed(mark, reply.text)
    # The part that was cut off could be a condition.
    return Answer(marked and not reply.cut_short, reply, exchange)


def ask_again(mark: str, otherwise: str) -> Entry:
    return notice(prompt("unclear", mark=mark, otherwise=otherwise))


def is_alone(mark: str, reply: str) -> bool:
    """Whether the reply is the mark and nothing else, in any case or emphasis."""
    return bool(re.fullmatch(rf"{_pattern(mark)}[.!。]*", _without_emphasis(reply), re.I))


def is_unclear(mark: str, reply: str) -> bool:
    """Whether the mark stands among other words, or has lost its brackets."""
    found = re.search(_pattern(mark), visible_text(reply), re.I) or _is_bare(mark, reply)
    return bool(found) and not is_alone(mark, reply)


def is_confirmed(mark: str, reply: str) -> bool:
    """Whether a second reply, or a person's first, gives the verdict.

    There the mark also counts as the last sentence, as in "Looks sound. Verdict: [APPROVED]", if
    nothing in the reply is a question. Any text after the mark could be a condition.
    """
    if is_alone(mark, reply) or _is_bare(mark, reply):
        return True
    text = _without_emphasis(CODE_BLOCK.sub("\n(code):\n", visible_text(reply)))
    start = r"(?:\A|[.!。！]\s*|[^\s:：,]\s*\n\s*)(?:\w+[:：]\s*)?"
    last_sentence = re.search(rf"{start}{_pattern(mark)} *[.!。！]?\Z", text, re.I)
    return bool(last_sentence) and not re.search(f"[{QUESTION_MARKS}]", text)


def visible_text(reply: str) -> str:
    """A reviewer's reply without its reasoning, which for a reviewer includes `<analysis>`."""
    return without_reasoning(re.sub(r"(?i)<(/?)analysis>", r"<\1think>", reply))


def _words(reply: Reply, entry: Entry) -> list[Entry]:
    """Only a reviewer's words are kept: no reasoning, and no call that it attempted."""
    return [entry | {"text": reply.text, "message": {"content": reply.text}}] if reply.text else []


def _pattern(mark: str) -> str:
    return rf"\\?\[\s*{mark[1:-1]}\s*\\?\]"


def _is_bare(mark: str, reply: str) -> bool:
    return _without_emphasis(reply).rstrip(".!").upper() == mark[1:-1]


def _without_emphasis(reply: str) -> str:
    return re.sub(r"```\w*(?=\s*?\n)|[*_`#]", "", visible_text(reply)).strip()
