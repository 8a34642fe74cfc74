"""The person: the graph stops at an interrupt until they answer, in `reply`."""

import re
from typing import cast

from socratic.agents.calls import NOBODY_THERE, answer_call
from socratic.agents.review import gate
from socratic.experiments.records import write_answers
from socratic.nodes.context import Context
from socratic.nodes.prepare import copy_files
from socratic.run.events import Reply
from socratic.run.prompts import prompt
from socratic.run.state import Entry, ResearchState, State, Update

_YES = r"proceed|yes|y|go|go ahead|run|run it|approved?|ok"
_NO = r"reject(ed)?|no|n|drop|drop it|stop"


def human(state: ResearchState, context: Context) -> Update:
    """In research the person answers the Scientist, plays Socrates, or settles a deadlock."""
    answer, reviewing = state["reply"] or "", context.reviewing
    if state["pending"]:
        update = answer_agent(state, context)
        write_answers(context.run.folder, [*reviewing.memory(), *update.get("memory", [])])
        return update
    context.log.add(Reply(answer))
    if state["review"] and state["review"]["stage"] == "due":
        return {"question": None, "reply": answer}
    first_clause = re.split(r"[,.!;:]", answer.lower().strip("[]*`\"' "))[0]
    decision = first_clause.replace("please", "").strip()
    if answer != NOBODY_THERE and not re.fullmatch(f"{_YES}|{_NO}", decision):
        return {"question": prompt("deadlock", review=state["review"], again=True), "reply": None}
    proceed = bool(re.fullmatch(_YES, decision))
    return gate.break_deadlock(state, proceed, reviewing) | {"question": None, "reply": None}


def answer_agent(state: State, context: Context) -> Update:
    """Give an `ask_human` call its result. The person's words outlast condensing and sessions."""
    run, log, answer = context.run, context.log, state["reply"] or ""
    log.add(Reply(answer))
    text = (answer or NOBODY_THERE) + ("" if run.is_research else copy_files(state, run))
    update = answer_call(state, log, text, ran=text != NOBODY_THERE)
    if text != NOBODY_THERE:
        (entry,) = cast(list[Entry], update["conversation"])
        exchange = f"(asked: {state['question']}) {entry['text']}"
        entry |= {"pinned": True, "gist": f"The person: {exchange}"}
        if run.is_research:
            update["memory"] = [{"speaker": "person", "text": exchange, "pinned": True}]
    return update | {"question": None, "reply": None}
