"""The person as the advisor."""

import re

from socratic.agents.review.advisors.advisor import Advisor, Verdict
from socratic.agents.review.context import ReviewContext
from socratic.agents.review.verdict import APPROVED, is_confirmed
from socratic.run.errors import InputError
from socratic.run.prompts import prompt
from socratic.run.settings import Settings
from socratic.run.state import Entry, ResearchState


class Person(Advisor):
    def check(self, settings: Settings) -> None:
        if settings.unattended:
            raise InputError("--advisor human needs a person, and --unattended says there is none.")

    def advise(self, state: ResearchState, context: ReviewContext) -> Verdict:
        if (reply := state.get("reply")) is None:
            asking = prompt("human_advisor", review=state["review"], rounds=context.settings.rounds)
            return Verdict("ask the person", asking)
        memory: list[Entry] = [{"speaker": "socrates", "text": reply}] if reply else []
        if is_confirmed(APPROVED, reply) or re.fullmatch(r"approved?[^\w?]*", reply, re.I):
            return Verdict("approved", APPROVED, memory)
        return Verdict("questions", reply, memory)


ADVISOR = Person()
