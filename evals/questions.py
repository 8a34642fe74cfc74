"""The questions of a dialogue study, and whether an answer to one is right."""

import json
import random
import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from socratic.evals import game24
from socratic.run.errors import InputError
from socratic.tasks.reading.encoding import open_text

_QUESTION_KEYS = ("question", "problem", "prompt", "input")
_ANSWER_KEYS = ("answer", "target", "output", "solution")
_BRIEFLY = "As the final answer, give the result alone, with no working."
_NUMBER = re.compile(
    r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d{1,50}|(?=\.\d))(?:\.\d{1,50})?"
    r"(?:e[-+]?\d{1,2}|/[1-9]\d{0,50})?"
)
_FORMATTING = str.maketrans("−", "-", "$€£¥*`\\")


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    answer: str | None = None
    hand: game24.Hand | None = None  # A hand of the 24 game has many right answers.

    def is_answered_by(self, given: str) -> bool:
        return game24.solves(self.hand, given) if self.hand else _same(self.answer or "", given)


def game24_questions() -> list[Question]:
    """The solvable hands, in an order that is shuffled and always the same."""
    hands = game24.solvable_hands()
    random.Random(0).shuffle(hands)
    text = (
        "Make 24 from {}, {}, {} and {}. Use each number once, with only + - * / and brackets. "
        "As the final answer, give the expression alone."
    )
    return [Question("-".join(map(str, hand)), text.format(*hand), hand=hand) for hand in hands]


def read_questions(file: Path) -> list[Question]:
    """A JSON Lines file's questions, numbered from 1."""
    questions: list[Question] = []
    for where, record in _records(file):
        if not isinstance(record, dict):
            shape = '{"question": "…", "answer": "…"}'
            raise InputError(f"{where} is not a JSON object. Each must be like {shape}.")
        record = {key.strip().lower(): value for key, value in record.items()}
        text = _field(record, _QUESTION_KEYS, where)
        # GSM8K puts its working first, and the result after this mark.
        answer = _field(record, _ANSWER_KEYS, where).rpartition("####")[2].strip()
        questions.append(Question(f"q{len(questions) + 1}", f"{text}\n\n{_BRIEFLY}", answer))
    if not questions:
        raise InputError(f"{file.name} holds no questions.")
    return questions


def _records(file: Path) -> list[tuple[str, Any]]:
    """Each line's value and its place. A file that is one JSON array does as well."""
    try:
        with open_text(file) as stream:
            text = stream.read()
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {file}: {error}") from None
    if isinstance(items := _parsed(text), list):
        return [(f"Item {n} of {file.name}", item) for n, item in enumerate(items, 1)]
    # Not `splitlines`, which also cuts at separators that JSON allows inside a string.
    lines = [line.strip().strip("\ufeff\x1a") for line in re.split(r"\r\n?|\n", text)]
    return [(f"Line {n} of {file.name}", _parsed(line)) for n, line in enumerate(lines, 1) if line]


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _field(record: dict[str, Any], keys: tuple[str, ...], where: str) -> str:
    value = next((record[key] for key in keys if key in record), None)
    if not isinstance(value, str | int | float) or value != value or not str(value).strip("# \n"):
        raise InputError(
            f'{where} has no "{keys[0]}" that is text or a number. '
            "If the file is a table to learn from, give its `target`."
        )
    return str(value).strip()


def _same(expected: str, given: str) -> bool:
    expected, given = _plain(expected), _plain(given)
    if not _NUMBER.fullmatch(expected := expected.removesuffix("%")):
        return expected.strip("()") == given.removesuffix("%").strip("()")
    # A remark in brackets and the working before an equals sign are not the result.
    result = (re.sub(r"\(.*?\)", "", given).strip() or given).rpartition("=")[2]
    numbers = [_exact(each) for each in _NUMBER.findall(result)]
    hedged = len(set(numbers)) > 1 and re.search(r"\b(or|between|maybe)\b|\d[-–]\d", result)
    return numbers[-1:] == [_exact(expected)] and not hedged


def _plain(text: str) -> str:
    text = re.sub(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", text)
    text = re.sub(r"\\[()\[\]]", " ", text).replace("{,}", ",")  # LaTeX's brackets hold no remark.
    text = re.sub(r"\\text(?:bf)?\{([^{}]*)\}", r" \1 ", text)
    text = re.sub(r"\\boxed\{(.*)\}", r"\1", text)
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().translate(_FORMATTING).split())
    return re.sub(r"^(the )?(final )?answer( is:?|:) ", "", text).rstrip(".!").strip("\"' ")


def _exact(number: str) -> Fraction:
    top, _, bottom = number.replace(",", "").partition("/")
    return Fraction(top) / int(bottom or 1)
