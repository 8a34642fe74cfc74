"""The check of form: which sentences of an advisor's reply are questions.

A question passes whole or not at all. Where form cannot tell whether a full stop ends a sentence,
the text on both sides of it is withheld together, and the advisor may write it again.
"""

import re
from collections.abc import Iterator
from typing import Literal

from socratic.models.reply import without_reasoning

QUESTION_MARKS = "?？؟"
CODE_BLOCK = re.compile(r"(```|~~~).*?(\1|\Z)", re.S)
_ITEM = re.compile(r"^[> \t]*(?:#+|[-*+•]|\(?(?:Q?\d+|[a-z])[.):])[ \t]+|^[> \t]*$|^[> \t]*>", re.M)
_BREAK = re.compile(r"[.!?؟…]+[\"'”’)\]*_]*(?=\s|$)|[。！？]+[”」』）*]*|\n")
_ASKS = re.compile(rf"[{QUESTION_MARKS}]!?[)）]?[\"”*_]*$")


def visible_text(reply: str) -> str:
    """A reviewer's reply without its reasoning, which for a reviewer includes `<analysis>`."""
    return without_reasoning(re.sub(r"(?i)<(/?)analysis>", r"<\1think>", reply))


def split_questions(reply: str) -> tuple[list[str], list[str]]:
    """The reply's questions, and everything else in it that a reader would see."""
    text = re.sub(r"(?i)\[\s*not\s+approved\s*\]", "\n\n", visible_text(reply))
    questions: list[str] = []
    rest = [block.group() for block in CODE_BLOCK.finditer(text)]
    open_sentence = False
    for item in _ITEM.split(re.sub(rf"(?s)(?::\s*)?{CODE_BLOCK.pattern}", "\n\n", text)):
        for sentence, certain in _sentences(item.strip()):
            # As in "Why does", a block of code, and then "fail?".
            fragment = open_sentence and (sentence[0].islower() or sentence[0].isdigit())
            open_sentence = sentence[-1].isalnum() or sentence[-1] == ","
            asks = certain and not fragment and _ASKS.search(sentence)
            (questions if asks else rest).append(sentence)
    return list(dict.fromkeys(questions)), rest


def _sentences(text: str) -> Iterator[tuple[str, bool]]:
    """Each sentence, and whether it is certainly just one."""
    start, certain = 0, True
    for end in [*(found.end() for found in _BREAK.finditer(text)), len(text)]:
        before, after = text[start:end], text[end:].lstrip(" \t\r\n*_\"'“(¿")
        ends = _ends_sentence(before.strip(), after) if after else True
        in_brackets = after and "\n" not in before and before.count("(") > before.count(")")
        if ends == "unsure" or (ends and in_brackets):
            certain = False
        elif ends:
            if any(map(str.isalpha, before)):
                sentence = re.sub(r"\s*\n\s*", " ", before.strip())
                yield re.sub(r"^([*_]+)(.*)\1$", r"\2", sentence), certain
            start, certain = end, True


def _ends_sentence(before: str, after: str) -> bool | Literal["unsure"]:
    """Whether the punctuation or line break between these two texts ends a sentence."""
    if before.count("`") % 2:
        return False
    last, following = before.rstrip("*_").split()[-1:], after.split()[0]
    word = last[0] if last else ""
    small = following[0].islower() or not following[0].isalpha()
    if not word or word[-1] in "。！？」』）":
        return True
    if re.search(r"[!?؟]\W*$", word):  # It may be quoted, or stand for a missing value.
        return not (small and (len(word) == 1 or word[-1] not in "!?؟"))
    if not re.search(r"[.…]\W*$", word):  # A line ends without punctuation.
        wrapped = small and word[-1] != ":"
        return not wrapped and (_is_plain(following) or "unsure")
    stem = word.strip(".…\"'“”’()[]")
    if re.fullmatch(r"(?:[^\W\d]\.)+[^\W\d]", stem) or re.fullmatch(r"\w\.", following):
        return False  # Initials, as in "U.S." and "z. B.".
    if small:  # A short word is abbreviated, unless the writer uses no capitals anyway.
        return "unsure" if len(stem) > 6 or before[0].islower() else False
    if re.fullmatch(r"\d\d?", stem):  # An ordinal comes before a noun, as in "2. Experiment".
        return False if re.fullmatch(r"\w{7,}", following) and following.istitle() else "unsure"
    short = len(stem) <= 2 or (len(stem) <= 4 and stem.istitle())  # As in "vs." and "Prof.".
    return (
        "unsure"
        if (short and stem.isascii() and stem.isalpha())
        else _is_plain(following) or "unsure"
    )


def _is_plain(word: str) -> bool:
    """Whether a word looks like a sentence's first, and not like a name such as XGBoost."""
    return not any(map(str.isupper, word[1:]))
