"""A model as the advisor. It has no tools, and either approves or asks."""

from socratic.agents.review import verdict
from socratic.agents.review.advisors.advisor import Advisor, Verdict
from socratic.agents.review.context import ReviewContext
from socratic.agents.review.memory import PROMPT_CHARACTERS, recall
from socratic.agents.review.verdict import APPROVED
from socratic.models.history import Viewer
from socratic.run.prompts import prompt
from socratic.run.state import Entry, ResearchState


class ModelAdvisor(Advisor):
    is_model = True

    def __init__(self, name: str) -> None:
        self._name = name  # Of the prompt that says what to ask about.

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
        return Verdict("questions", reply.text, exchange)
