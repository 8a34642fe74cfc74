"""A review outside the research graph, whose whole state is one JSON object."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel

from socratic.agents.review import ReviewContext, gate
from socratic.agents.review.advisors import advisor_named
from socratic.agents.review.proofreading import proofread
from socratic.models.connect import model_name
from socratic.models.history import Viewer, own_entry
from socratic.models.reply import Reply
from socratic.models.request import ModelCall, Shorten
from socratic.run.events import Note, TypedEvent, kind_of
from socratic.run.settings import Role, Settings
from socratic.run.state import Entry, Update

_NAMES = {"scientist": "Scientist", "socrates": "Socrates"}


class StandaloneReview:
    def __init__(
        self,
        state: dict[str, Any],
        settings: Settings,
        models: Mapping[Role, BaseChatModel],
        watcher: Callable[[dict[str, Any]], None],
        *,
        any_plan: bool = False,
    ) -> None:
        self.state: Any = {"review": None, "memory": [], "rejected": [], "windows": {}} | state
        self._models, self._watcher = models, watcher
        self.context = ReviewContext(
            settings,
            state["task"],
            self._record,
            self._ask,
            lambda: self.state["memory"],
            any_plan=any_plan,
        )

    def apply(self, update: Update) -> Any:
        """Take an update in, and return its entries for the agent."""
        self.state |= {key: value for key, value in update.items() if key in ("review", "rejected")}
        self.state["memory"] = self.state["memory"] + update.get("memory", [])
        return update.get("conversation", [])

    def hold_round(self, submitted: Update) -> str:
        """Review a plan or an answer, and return what the agent is told."""
        told, advisor = self.apply(submitted), advisor_named(self.context.settings.advisor)
        while not told:
            if self.state["review"]["stage"] == "due":
                verdict = advisor.advise(self.state, self.context)
                told = self.apply(gate.take_verdict(self.state, verdict, self.context))
            else:
                told = self.apply(proofread(self.state, self.context))
        return "\n\n".join("Socrates: " * (e["speaker"] == "socrates") + e["text"] for e in told)

    def _record(self, event: TypedEvent) -> None:
        self._watcher({"kind": kind_of(event), **event._asdict()})

    def _ask(
        self, role: Role, system: str, entries: list[Entry], *, shorten: Shorten | None
    ) -> tuple[Reply, Entry]:
        model = self._models[role]
        call = ModelCall(
            model,
            Viewer(role, model_name(model), _NAMES),
            shorten,
            self.state["windows"].get(role),
            self.context.settings.request_timeout,
            lambda: math.inf,
            lambda text: self._record(Note(text)),
            {"role": role},
        )
        reply = call.reply(system, entries, [])
        self.state["windows"] = self.state["windows"] | {role: call.window}
        return reply, own_entry(call.viewer, reply.message, reply.text)
