"""Steering: acting on the notes, exclusions and drops that the person has sent."""

from typing import Any

from socratic.agents.review.advisors import advisor_named
from socratic.experiments.progress import stage
from socratic.nodes import rulings
from socratic.nodes.context import Context
from socratic.run.prompts import notice, prompt
from socratic.run.state import Update


def steer(state: Any, context: Context) -> Update:
    entries = context.inbox.peek()
    update: Update = {}
    for entry in entries:
        now = state | update
        if entry["kind"] == "told":
            update |= _tell(now, context, entry["text"])
        elif ruling := rulings.from_inbox(now, context, entry):
            told, changes = rulings.tell_agents(now, context, ruling)
            update |= changes | {"unread": [*now.get("unread", []), *told]}
    context.inbox.taken += len(entries)
    return update | {"inbox": context.inbox.taken}


def take_notes(state: Any, context: Context) -> Update:
    """In a dialogue a note changes no route, so whoever speaks next takes it."""
    return steer(state, context) if context.inbox.peek() else {}


def _tell(state: Any, context: Context, text: str) -> Update:
    """The agents get a note now and in every later session. It voids an approval from before it."""
    run, note = context.run, notice(prompt("told", text=text, advisor=False)) | {"pinned": True}
    unread = [*state.get("unread", []), note]
    update: Update = {"notes": [*state.get("notes", []), note], "unread": unread}
    if not run.is_research:
        return update
    context.memory.append([note | {"text": prompt("told", text=text, advisor=True)}])
    if not advisor_named(run.settings.advisor).reviews:
        return update
    update |= rulings.void_retries(state, lambda number: True)
    if stage(state) == "open" and not state.get("closing"):
        update |= {"review": None, "unread": [*unread, rulings.void_approval(context)]}
    return update
