"""The Scientist: one reply, with tools. It is asked only once all its calls have their results."""

from socratic.agents.agent import MOST_STRIKES, ask_agent
from socratic.agents.mcp_client import ask_client, post_entries
from socratic.agents.review import gate
from socratic.agents.review.advisors import advisor_named
from socratic.agents.run import Run
from socratic.experiments.progress import (
    SETUP_CHANGED,
    in_session,
    must_steer,
    session_is_over,
    stage,
    under_review,
)
from socratic.models.request import ContextOverflow
from socratic.nodes.context import Context
from socratic.nodes.new_session import session_setup
from socratic.run.prompts import notice, prompt
from socratic.run.state import ResearchState, Update

_MOST_IDLE_TURNS = 60


def scientist(state: ResearchState, context: Context) -> Update:
    run, models, inbox = context.run, context.models, context.inbox
    is_client = run.settings.scientist_is_client
    if is_client:
        post_entries(state, run.folder)
    if state["pending"] or under_review(state) or session_is_over(state):
        return {}
    if must_steer(state) or state["workers_idle"]:
        return {}
    if why := _reason_to_forget(state, run):
        return {"session_over": why}
    if is_client and state.get("unread"):  # It reads only what is in the conversation.
        return {"conversation": state["unread"], "unread": []}
    closing = bool(state.get("closing"))
    review, gated = state["review"], advisor_named(run.settings.advisor).reviews
    system = prompt("scientist", gated=gated, tree=run.settings.search == "tree", task=run.task)
    # Between experiments the files hold all that matters. Mid-plan, forgetting would lose work.
    may_forget = review is None and bool(in_session(state)) and not closing
    try:
        if is_client:
            reply = ask_client(state, models, inbox, system)
        else:
            entries = state["conversation"]
            reply = ask_agent(
                state, models, "scientist", system, entries, may_condense=not may_forget
            )
    except ContextOverflow:
        return {"session_over": "the context is full"}
    if not reply:
        return {}

    update: Update = reply.update | {
        "conversation": reply.entries,
        "idle_turns": state["idle_turns"] + 1,
    }
    questioned = stage(state) == "questioned"
    if reply.calls:  # Words beside a call may be part of the answer.
        if questioned and reply.words:
            update["memory"] = [{"speaker": "scientist", "text": reply.words}]
        return update
    if reply.text and questioned and closing and not state["answer"]:
        report = gate.report(review, reply.text, context.reviewing)  # A ruling voided the first.
        return update | report | {"strikes": 0, "answer": reply.text}
    if reply.text and review and questioned:
        return update | gate.answer(review, reply.text, context.reviewing) | {"strikes": 0}
    if reply.text:
        gate_open = gate.is_open(review, run.settings.advisor)
        reply.entries.append(notice(prompt("no_call", gate_open=gate_open, closing=closing)))
    return update | {"strikes": state["strikes"] + 1}


def _reason_to_forget(state: ResearchState, run: Run) -> str | None:
    if state["session_setup"] != session_setup(run):
        return SETUP_CHANGED
    if state["strikes"] >= MOST_STRIKES:
        return f"{MOST_STRIKES} replies in a row could not be used"
    # A client takes a turn for each call, and its turns cost the run no tokens.
    if state["idle_turns"] >= _MOST_IDLE_TURNS and not run.settings.scientist_is_client:
        return f"{_MOST_IDLE_TURNS} turns passed without an experiment"
    return None
