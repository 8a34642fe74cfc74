"""The model client: a role's next reply, within the budgets and on the record."""

from collections.abc import Mapping, Sequence
from typing import Any

from socratic.agents import demo
from socratic.agents.budget import Budget, BudgetSpent
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.models.history import Viewer, condense, own_entry, size, spell_call
from socratic.models.reply import Reply
from socratic.models.request import ModelCall, OutOfTime, Shorten
from socratic.run import events
from socratic.run.result import add_usage
from socratic.run.settings import Role
from socratic.run.state import Entry
from socratic.tools.tool import Schema

_NAMES = {  # The Scientist meets every kind of advisor under one name, so that they compare fairly.
    "research": {"scientist": "Scientist", "socrates": "Advisor", "proofreader": "Proofreader"},
    "dialogue": {"scientist": "Theaetetus", "socrates": "Socrates", "proofreader": "Plato"},
}


class ModelClient:
    def __init__(self, run: Run, log: EventLog, budget: Budget, state: Mapping[str, Any]) -> None:
        self.run, self.log, self.budget, self._state = run, log, budget, state
        self.windows: dict[str, int] = dict(state.get("windows", {}))
        self.warned: list[str] = list(state.get("warned", []))

    def ask(
        self,
        role: Role,
        system: str,
        entries: list[Entry],
        tools: Sequence[Schema] = (),
        *,
        shorten: Shorten | None = condense,
    ) -> tuple[Reply, Entry]:
        """A role's next reply, and the same as an entry of the conversation."""
        options, settings, budget = self.run.options, self.run.settings, self.budget
        name = options.model_name(role, settings)
        call = ModelCall(
            options.model(role, settings, budget.calls(role)),
            Viewer(role, name, _NAMES[options.graph] | {"person": "The person"}),
            shorten,
            self.windows.get(name),
            settings.request_timeout,
            budget.seconds_left,
            lambda text: self.log.add(events.Note(text)),
            {"role": role, **self._position()},
        )
        budget.require(
            role, call.model, len(system) + len(str(tools)) + size(call.fitting(entries))
        )
        try:
            reply = call.reply(system, entries, list(tools))
        except OutOfTime:
            raise BudgetSpent("hours") from None

        used = events.Usage(role, reply.input_tokens, reply.output_tokens, reply.cost)
        self.log.add(used)
        budget.usage[role] = add_usage(budget.usage.get(role), used._asdict())
        if call.window:
            self.windows[name] = call.window
        for warning in sorted({*reply.warnings} - {*self.warned}) if name != demo.REPLAY else ():
            self.warned.append(warning)
            self.log.warn(warning)
        calls = [spell_call(each["name"], each["args"]) for each in reply.calls]
        return reply, own_entry(call.viewer, reply.message, "\n".join([reply.text, *calls]).strip())

    def _position(self) -> dict[str, int]:
        """Where in the run a call falls, for its trace."""
        state = self._state
        if not self.run.is_research:
            return {"turn": state["turns"] + (not state["replies"] and not state["aside"])}
        retrying = bool(state["review"] and state["review"]["attempts"])
        return {"session": state["session"], "experiment": len(state["experiments"]) + 1 - retrying}
