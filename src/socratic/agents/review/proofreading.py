"""Only questions reach the Scientist: code checks their form, and a model their meaning.

A question passes whole or not at all. Where form cannot tell whether a full stop ends a sentence,
the text on both sides of it is withheld together, and the advisor may write it again.
"""

import re
from collections.abc import Iterator
from typing import Literal

from socratic.agents.review import ReviewContext, gate, verdict
from socratic.agents.review.advisors import advisor_named
from socratic.agents.review.memory import from_the_person
from socratic.agents.review.verdict import CODE_BLOCK, OK, QUESTION_MARKS, visible_text
from socratic.models.reply import Reply
from socratic.models.request import ContextOverflow
from socratic.run.events import Withheld
from socratic.run.prompts import clip, notice, prompt
from socratic.run.state import Entry, ResearchState, Update

_NOT_A_QUESTION = "not a question, or not plainly a single sentence"
_UNREAD = "too long for the proofreader to read"
# The proofreader reads the Scientist's last four reports, cut to 6,000 characters in all.
_REPORTS, _REPORT_CHARACTERS = 4, 6_000
_ADVICE = re.compile(r"\[ADVICE (\d{1,4})\](.*)", re.I)
_ITEM = re.compile(r"^[> \t]*(?:#+|[-*+•]|\(?(?:Q?\d+|[a-z])[.):])[ \t]+|^[> \t]*$|^[> \t]*>", re.M)
_BREAK = re.compile(r"[.!?؟…]+[\"'”’)\]*_]*(?=\s|$)|[。！？]+[”」』）*]*|\n")
_ASKS = re.compile(rf"[{QUESTION_MARKS}]!?[)）]?[\"”*_]*$")


def proofread(state: ResearchState, context: ReviewContext) -> Update:
    """Send the draft back for its one rewrite, or pass on what is sound in it."""
    review, settings = state["review"], context.settings
    assert review
    questions, statements = split_questions(review["draft"])
    faults = dict.fromkeys(statements, _NOT_A_QUESTION)
    by_model = advisor_named(settings.advisor).is_model
    # A person is asked again only if no question is left.
    may_rewrite = not review["rewritten"] and (by_model or not questions)
    if questions and by_model and settings.proofreader and not (faults and may_rewrite):
        faults |= _advice_among(questions, context)
    for why in dict.fromkeys(faults.values()):
        context.record(Withheld("\n".join(text for text in faults if faults[text] == why), why))

    if may_rewrite and (faults or not questions):
        return {
            "review": review | {"stage": "due", "rewritten": True},
            "memory": [notice(prompt("rewrite", faults=faults))],
        }
    passed = [question for question in questions if question not in faults]
    update = gate.question(state, passed, context)
    if faults or not passed:
        update["memory"] = [notice(prompt("withheld", passed=passed)), *update.get("memory", [])]
    return update


def _advice_among(questions: list[str], context: ReviewContext) -> dict[str, str]:
    """The questions that the proofreader objects to, each with its reason."""
    memory = context.memory()
    said = [each["text"] for each in memory if each["speaker"] == "scientist"][-_REPORTS:]
    read, reports = questions, [clip(text, _REPORT_CHARACTERS // len(said)) for text in said]
    while read:
        person = from_the_person(memory) if reports else ""
        asked = notice(prompt("proofread", questions=read, context=reports, person=person))
        try:
            objections = _objections(read, asked, context)
            return objections | dict.fromkeys(questions[len(read) :], _UNREAD)
        except ContextOverflow:  # Condensed questions could pass unread, so it gets fewer.
            read, reports = read if reports else read[: len(read) // 2], []
    return dict.fromkeys(questions, _UNREAD)


def _objections(questions: list[str], asked: Entry, context: ReviewContext) -> dict[str, str]:
    def ask(exchange: list[Entry]) -> tuple[Reply, Entry]:
        return context.ask("proofreader", prompt("proofreader"), [asked, *exchange], shorten=None)

    def named(reply: Reply) -> dict[str, str]:
        return {
            questions[int(number) - 1]: why.strip(" :*-") or "advice"
            for number, why in _ADVICE.findall(reply.text)
            if 1 <= int(number) <= len(questions) and not reply.cut_short
        }

    passed, reply, exchange = verdict.ask_for(OK, "your [ADVICE n] lines", ask, objects=named)
    if objections := named(reply):
        return objections
    if passed or not exchange:  # A first reply that is empty objects to nothing.
        return {}
    # An objection that names no question holds for them all.
    return dict.fromkeys(questions, reply.text or "no clear verdict")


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
