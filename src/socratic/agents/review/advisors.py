"""Who reviews a plan: a model, the person, the control condition, or nobody."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Literal

from socratic.agents.review import ReviewContext, verdict
from socratic.agents.review.memory import PROMPT_CHARACTERS, recall
from socratic.agents.review.verdict import APPROVED
from socratic.models.history import Viewer
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder
from socratic.run.prompts import prompt
from socratic.run.settings import Settings
from socratic.run.state import Entry, ResearchState
from socratic.run.transcript import read_events

_USUAL_REVIEW = [200, 10]  # The control's characters in each round, without `--match`.
_ENCOURAGEMENT = (
    "Keep going.",
    "Thank you for the update.",
    "Your effort is appreciated.",
    "Carry on with the work.",
    "Keep improving as you go.",
    "It is good to hear from you.",
    "Stay with it.",
    "I look forward to your next report.",
    "Keep up the pace.",
)


@dataclass(frozen=True)
class Verdict:
    # `approved` and `opened` open the gate, the second without approving. The text of `questions`
    # is checked before the Scientist gets it, and that of `encouraged` is not.
    outcome: Literal["approved", "opened", "questions", "encouraged", "ask the person"]
    text: str
    memory: list[Entry] = field(default_factory=list)  # What the advisor is to remember of this.
    rounds: int = 0  # The rounds that this review will have, if not `--rounds`.
    may_rewrite: bool = True  # False once the advisor has had its second reply in this round.


class Advisor(ABC):
    reviews = True  # False if there is no review, and so no gate.
    asks = True  # False if its words are fixed, and never approve.
    is_model = False  # Whether Socrates's model plays it, and the proofreader's reads it.

    def check(self, settings: Settings) -> None:  # noqa: B027 (most need no check)
        """Raise `InputError` if it cannot work under these settings."""

    @abstractmethod
    def advise(self, state: ResearchState, context: ReviewContext) -> Verdict:
        """The verdict on `state["review"]`."""


class ModelAdvisor(Advisor):
    """A model with no tools, which either approves or asks."""

    is_model = True

    def __init__(self, name: str) -> None:
        self._name = name  # `nodes/prompts/advisors/NAME.md` says what it asks about.

    def advise(self, state: ResearchState, context: ReviewContext) -> Verdict:
        template = "any_plan" if context.any_plan else "socrates"
        codebase, memory = bool(context.settings.edit), context.memory()
        system = prompt(template, task=context.task, advisor=self._name, codebase=codebase)

        def shorten(entries: list[Entry], window: int | None, viewer: Viewer) -> list[Entry]:
            room = PROMPT_CHARACTERS - len(system)
            return recall(entries, min(window or room, room), viewer)

        approved, reply, exchange = verdict.ask_for(
            APPROVED,
            "your questions",
            lambda new: context.ask("socrates", system, memory + new, shorten=shorten),
        )
        if approved:
            return Verdict("approved", APPROVED, exchange)
        # A condition that comes twice with the mark spends the round. A rewrite could drop it.
        may_rewrite = not verdict.is_unclear(APPROVED, reply.text)
        return Verdict("questions", reply.text, exchange, may_rewrite=may_rewrite)


class Person(Advisor):
    def check(self, settings: Settings) -> None:
        if settings.unattended:
            raise InputError("--advisor human needs a person, and --unattended says there is none.")

    def advise(self, state: ResearchState, context: ReviewContext) -> Verdict:
        if (reply := state.get("reply")) is None:
            asking = prompt("human_advisor", review=state["review"], settings=context.settings)
            return Verdict("ask the person", asking)
        memory: list[Entry] = [{"speaker": "socrates", "text": reply}] if reply else []
        if verdict.is_confirmed(APPROVED, reply) or re.fullmatch(r"approved?[^\w?]*", reply, re.I):
            return Verdict("approved", APPROVED, memory)
        return Verdict("questions", reply, memory)


class Control(Advisor):
    """The control condition. No model writes its words, so they cannot change the plan."""

    asks = False

    def advise(self, state: ResearchState, context: ReviewContext) -> Verdict:
        """Encourage for as many rounds as the matched review had. The last one opens the gate."""
        assert state["review"]
        schedule = state["schedule"] or [_USUAL_REVIEW[-context.settings.rounds :]]
        done = len(state["experiments"])
        lengths = schedule[-1 if state["review"].get("closing") else done % len(schedule)]
        number = min(state["review"]["rounds"], len(lengths) - 1)
        text, last = _encouragement(lengths[number], done + number), number == len(lengths) - 1
        return Verdict("opened" if last else "encouraged", text, rounds=len(lengths))


class Nobody(Advisor):
    """The Scientist works alone, and the gate is always open."""

    reviews = False
    asks = False

    def advise(self, state: ResearchState, context: ReviewContext) -> Verdict:
        """Reached only if a resume took the advisor away in the middle of a review."""
        return Verdict("opened", "Nobody reviews your plans any more.")


_ADVISORS: dict[str, Advisor] = {"human": Person(), "baseline-pi": Control(), "none": Nobody()}


def advisor_named(name: str) -> Advisor:
    return _ADVISORS.get(name) or ModelAdvisor(name)


def matched_schedule(settings: Settings) -> list[list[int]]:
    """The length of each verdict in the `--match` run, by experiment and then for its closing."""
    if not settings.match:
        return []
    if settings.advisor != "baseline-pi":
        raise InputError("--match is for --advisor baseline-pi.")
    schedule: list[list[int]] = [[]]
    for event in read_events(RunFolder.open(settings.match).transcript):
        if event["kind"] == "verdict":
            schedule[-1].append(len(event["text"]))
        elif event["kind"] in ("experiment", "closing") and schedule[-1]:
            schedule.append([])
    return [lengths for lengths in schedule if lengths]


def _encouragement(length: int, offset: int) -> str:
    """Whole sentences, as near to that many characters as they come."""
    text = _ENCOURAGEMENT[0]
    for sentence in islice(cycle(_ENCOURAGEMENT[1:]), offset, None):
        if len(text) + len(sentence) / 2 >= length:
            break
        text = f"{sentence} {text}"
    return text
