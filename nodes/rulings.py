"""Rulings change what may be delivered: excluding an experiment, dropping columns, a new split.

The person makes them through the inbox, and the Scientist with its three tools. Each only makes a
score more cautious, so none needs an approval. A step that a kill cut off makes its ruling again.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

from socratic.agents.calls import Action, Refusal
from socratic.experiments import revision
from socratic.experiments.delivery.deliver import withdraw
from socratic.experiments.progress import excluding, experiments_left, retrying
from socratic.experiments.records import write_overview
from socratic.experiments.search import tree
from socratic.nodes.closing import deliverable
from socratic.nodes.context import Context
from socratic.run import events
from socratic.run.deadline import Stopped
from socratic.run.errors import InputError
from socratic.run.prompts import notice, prompt
from socratic.run.result import EARLIER_SPLIT, counts, deciding_score, reads_dropped
from socratic.run.state import Entry, ResearchState, Update
from socratic.run.transcript import Event

Who = Literal["person", "scientist"]

_LONGEST_REASON = 2_000  # Characters. Every later prompt holds them.
_HOLDOUT_SEEN = (
    "The rows were split again during the run, so the agents had seen some of the holdout's rows "
    "as training rows. No delivered model was trained on them before it was scored."
)


class Ruling(NamedTuple):
    """One whose event is written, and whose files are changed."""

    text: str  # For both agents, now and in every later session.
    excluded: list[int]
    update: Update


def from_inbox(state: Any, context: Context, entry: Event) -> Ruling | None:
    """The person's exclusion or drop. None if there is nothing left of it to do."""
    if entry["kind"] == "excluded":  # Its event was written when it arrived.
        return _exclude(state, entry["id"], entry["why"], "person")
    if set(entry["columns"]) <= set(state.get("dropped", [])):
        return None
    try:
        return _drop(state, context, entry["given"], entry["why"], "person")
    except InputError as error:  # Another drop came first.
        context.log.warn(f"{entry['given']} was not dropped. {error}")
        return None


def scientists_tools(state: ResearchState, context: Context) -> dict[str, Action]:
    def tool(rule: Callable[[ResearchState, Context, str, str], Ruling], subject: str) -> Action:
        def action(args: dict[str, str]) -> tuple[str, Update]:
            try:
                ruling = rule(state, context, args[subject], args["why"].strip()[:_LONGEST_REASON])
            except InputError as error:
                raise Refusal(f"Refused. {error}") from None
            withdraw(context.run.folder)  # A run that had ended and goes on still has a delivery.
            told, update = tell_agents(state, context, ruling)
            return "\n\n".join(entry["text"] for entry in told), update

        return action

    return {
        "retract": tool(_retract, "experiment"),
        "drop_columns": tool(partial(_drop, by="scientist"), "columns"),
        "split_by": tool(_split, "columns"),
    }


def _retract(state: ResearchState, context: Context, name: str, why: str) -> Ruling:
    choices = [each["id"] for each in state["experiments"] if counts(each)]
    number = name.lower().removeprefix("experiment").strip()
    if not number.isdecimal() or int(number) not in choices:
        listed = ", ".join(map(str, sorted(choices))) or "none"
        raise InputError(f"No experiment {name} has a score that counts. Those that do: {listed}.")
    context.log.add(events.Excluded(int(number), why, by="scientist"))
    return _exclude(state, int(number), why, "scientist")


def _exclude(state: Any, number: int, why: str, by: Who) -> Ruling:
    experiments = excluding(state["experiments"], [number], why)
    text = prompt("excluded", number=number, why=why, by=by)
    return Ruling(text, [number], {"experiments": experiments})


def _drop(state: Any, context: Context, given: str, why: str, by: Who) -> Ruling:
    from socratic.tasks.sealing.revise import columns_to_drop

    run, experiments = context.run, state["experiments"]
    revision.match_state(run, state)  # A kill may have left this drop half made.
    columns, best = columns_to_drop(run.folder, given), run.best(experiments)
    update: Update = {"dropped": [*state.get("dropped", []), *columns]}
    tree.start_again(state, run)
    revision.match_state(run, state | update)
    try:
        readers = revision.experiments_reading(run, experiments, columns)
    except Stopped:
        revision.match_state(run, state)
        raise
    update["experiments"] = excluding(experiments, readers, reads_dropped(columns, why))
    before: Any = best and dict(best)[deciding_score(run.task.scoring)]
    context.log.add(events.Dropped(columns, by, why, before, readers))
    return Ruling(
        prompt("dropped", columns=columns, why=why, by=by, readers=readers), readers, update
    )


def _split(state: Any, context: Context, given: str, why: str) -> Ruling:
    from socratic.tasks.sealing.revise import columns_to_split_by

    run = context.run
    revision.match_state(run, state)
    columns = columns_to_split_by(run.folder, given)
    update: Update = {
        "split_by": [columns, why],
        "experiments": [
            {"excluded": EARLIER_SPLIT} | each | {"earlier_split": True}
            for each in state["experiments"]
        ],
    }
    if not state.get("closing"):
        update |= {"review": None, "session_over": "the rows were split again"}
    tree.start_again(state, run, from_source=True)
    revision.keep_only_source(run, context.workspace, context.log)
    revision.match_state(run, state | update)
    assert run.task.split
    context.log.add(events.Resplit(columns, why, run.task.split.summary))
    context.log.warn(_HOLDOUT_SEEN)
    text = prompt("split_again", split=run.task.split, why=why)
    return Ruling(text, [each["id"] for each in state["experiments"]], update)


def tell_agents(state: Any, context: Context, ruling: Ruling) -> tuple[list[Entry], Update]:
    """Tell Socrates, and give up any work that builds on what was excluded.

    Return what the Scientist must read, and the whole update.
    """
    run, after = context.run, state | ruling.update
    best, note = run.best(after["experiments"]), notice(ruling.text) | {"pinned": True}
    write_overview(run, after["experiments"], state["rejected"])
    if state.get("closing"):
        standing = deliverable(context, after["experiments"])
    else:
        key, left = deciding_score(run.task.scoring), experiments_left(state)
        standing = prompt("best_now", best=best, key=key, left=left)
    told = [note, notice(standing)]
    if "split_by" in ruling.update:  # Socrates's line for each older review has its score.
        told[1]["gist"] = "the rows were split again, so no score above counts"
    context.memory.append(told)
    update = ruling.update | void_retries(state, lambda number: number in ruling.excluded)
    update["notes"] = [*state.get("notes", []), note]

    lost_edit = run.task.measures_edits and best != run.best(state["experiments"])
    if state.get("closing"):
        update["answer"] = None  # Any report so far was of something else.
        if lost_edit:
            context.workspace.undo_edits(best)
    elif move := state.get("move"):
        if set(ruling.excluded) & set(move["parents"]) and not after["session_over"]:
            update["session_over"] = "its parent was excluded"
            if not state["question"]:  # The person's answer still needs the review that it is for.
                update |= {"review": None, "reply": None}
    else:
        if lost_edit:
            update["session_over"] = "the workspace held an excluded edit"
        if retrying(after) and after["experiments"][-1]["id"] in ruling.excluded:
            told.append(void_approval(context))
            update["review"] = None
    return told, update


def void_approval(context: Context) -> Entry:
    """Record that the open review is void, and return what the Scientist is told of it."""
    told = notice("That voids the last approval.") | {"gist": "its approval was voided"}
    context.memory.append([told])
    context.log.add(events.Note("The plan's approval is void, so it must be proposed again."))
    return notice(prompt("voided"))


def void_retries(state: Any, applies: Callable[[int], bool]) -> Update:
    """In a tree search, these experiments will not be mended. One that is running goes on."""
    if "running" not in state:
        return {}
    return {
        "running": [e | {"void": True} if applies(e["id"]) else e for e in state["running"]],
        "to_mend": [each for each in state.get("to_mend", []) if not applies(each["id"])],
    }


def apply_waiting(state: Any, context: Context) -> Any:
    """The state after the inbox's rulings, for a run whose agents cannot be told now.

    The entries stay in the inbox, and `steer` takes them if the run goes on.
    """
    for entry in context.inbox.peek_rulings():
        if ruling := from_inbox(state, context, entry):
            state = state | ruling.update
    return state
