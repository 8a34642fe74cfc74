"""Only questions reach the Scientist: code checks their form, and a model their meaning."""

import re

from socratic.agents.review import gate, verdict
from socratic.agents.review.advisors import advisor_named
from socratic.agents.review.context import ReviewContext
from socratic.agents.review.memory import from_the_person
from socratic.agents.review.questions import split_questions
from socratic.agents.review.verdict import OK
from socratic.models.history import clip
from socratic.models.reply import Reply
from socratic.models.request import ContextOverflow
from socratic.run.events import Withheld
from socratic.run.prompts import notice, prompt
from socratic.run.state import Entry, ResearchState, Update

_NOT_A_QUESTION = "not a question, or not plainly a single sentence"
_UNREAD = "too long for the proofreader to read"
# The proofreader reads the Scientist's last four reports, cut to 6,000 characters in all.
_REPORTS, _REPORT_CHARACTERS = 4, 6_000
_ADVICE = re.compile(r"\[ADVICE (\d{1,4})\](.*)", re.I)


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
