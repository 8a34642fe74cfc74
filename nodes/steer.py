"""Steering: what the person's notes and exclusions do to a run."""

from collections.abc import Callable
from typing import Any

from socratic.agents.memory import MemoryFile
from socratic.agents.review.advisors import advisor_named
from socratic.agents.run import Run
from socratic.experiments.progress import retrying, stage, with_exclusions
from socratic.experiments.records import write_overview
from socratic.nodes.context import Context
from socratic.run.events import Note
from socratic.run.prompts import notice, prompt
from socratic.run.result import deciding_score
from socratic.run.state import Entry, Update
from socratic.run.transcript import Event


def steer(state: Any, context: Context) -> Update:
    """Act on all that is new in the inbox."""
    run, memory, entries = context.run, context.memory, context.inbox.peek()
    update: Update = {}
    for entry in entries:
        if entry["kind"] == "told":
            update |= _tell(state | update, run, memory, entry["text"])
        elif entry["kind"] == "excluded":
            update |= _exclude(state | update, run, memory, entry)
    if "review" in update and stage(state) == "open":
        context.log.add(Note("The plan's approval is void, so it must be proposed again."))
    context.inbox.taken += len(entries)
    return update | {"inbox": context.inbox.taken}


def take_notes(state: Any, context: Context) -> Update:
    """In a dialogue a note changes no route, so whoever speaks next takes it."""
    return steer(state, context) if context.inbox.peek() else {}


def _tell(state: Any, run: Run, memory: MemoryFile, text: str) -> Update:
    update = _standing_note(state, prompt("told", text=text, advisor=False))
    if not run.is_research:
        return update
    memory.append([_pinned(prompt("told", text=text, advisor=True))])
    if not advisor_named(run.settings.advisor).reviews:
        return update
    update |= _void_retries(state, lambda number: True)
    if stage(state) == "open":
        return update | _void_approval(state | update, memory)
    return update


def _exclude(state: Any, run: Run, memory: MemoryFile, entry: Event) -> Update:
    number, experiments = entry["id"], with_exclusions(state["experiments"], [entry])
    write_overview(run, experiments, state["rejected"])
    best, key = run.best(experiments), deciding_score(run.task.scoring)
    text = prompt("excluded", number=number, why=entry["why"])
    best_now = notice(prompt("best_now", best=best, key=key))
    memory.append([_pinned(text), best_now])
    update = _standing_note(state, text) | _void_retries(state, lambda each: each == number)
    update["experiments"] = experiments
    update["unread"].append(best_now)

    # The session cannot go on with work that builds on what was excluded.
    if move := state.get("move"):
        if number in move["parents"] and not state["session_over"]:
            update["session_over"] = "its parent was excluded"
            if not state["question"]:  # The person's answer still needs the review that it is for.
                update |= {"review": None, "reply": None}
        return update
    if run.task.measures_edits and best != run.best(state["experiments"]):
        update["session_over"] = "the workspace held an excluded edit"
    if retrying(state) and experiments[-1]["id"] == number:
        return update | _void_approval(state | update, memory)
    return update


def _standing_note(state: Any, text: str) -> Update:
    """Give the agents with tools this text now, and again in every new session."""
    entry = _pinned(text)
    return {"notes": [*state.get("notes", []), entry], "unread": [*state.get("unread", []), entry]}


def _void_approval(state: Any, memory: MemoryFile) -> Update:
    memory.append([notice("That voids the last approval.") | {"gist": "its approval was voided"}])
    return {"review": None, "unread": [*state["unread"], notice(prompt("voided"))]}


def _void_retries(state: Any, applies: Callable[[int], bool]) -> Update:
    """In a tree search, these experiments will not be mended. One that is running goes on."""
    if "running" not in state:
        return {}
    return {
        "running": [e | {"void": True} if applies(e["id"]) else e for e in state["running"]],
        "to_mend": [each for each in state.get("to_mend", []) if not applies(each["id"])],
    }


def _pinned(text: str) -> Entry:
    return notice(text) | {"pinned": True}
