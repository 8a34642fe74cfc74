"""Plato, the dialogue's proofreader. He reads after each turn, and his reading ends it."""

from socratic.agents.agent import MOST_STRIKES, ask_agent
from socratic.agents.log import EventLog
from socratic.agents.review import verdict
from socratic.agents.review.advisors import advisor_named
from socratic.agents.review.verdict import OK
from socratic.agents.run import Run
from socratic.nodes.context import Context
from socratic.nodes.startup import model_roles
from socratic.nodes.steer import take_notes
from socratic.run.events import Proofread
from socratic.run.prompts import notice, prompt
from socratic.run.state import DialogueState, Entry, Update, merged
from socratic.tools.sandbox.kernel import VARIABLES_GONE

MOST_REPLIES = 30  # In one turn, and in one reading.


def plato(state: DialogueState, context: Context) -> Update:
    notes = take_notes(state, context)
    return notes | _read_turn(merged(state, notes), context)


def _read_turn(state: DialogueState, context: Context) -> Update:
    run, log, models, inbox = context.run, context.log, context.models, context.inbox
    if state["stop"]:
        return {}
    final, aside = state["proposal"] is not None, state["aside"]
    if "proofreader" not in model_roles(run.settings):
        if final:
            log.warn("Nobody proofread this answer.")
        return _end_turn(state, run, passed=True, entries=[])
    strikes = state["strikes"] if aside else 0
    if strikes >= MOST_STRIKES or sum("message" in entry for entry in aside) >= MOST_REPLIES:
        return _judge(state, run, log, "I reached no verdict on this.", aside, passed=False)

    cue = [] if aside else [notice(prompt("plato_cue", final=final))]
    reply = ask_agent(
        state, models, "proofreader", prompt("plato"), state["conversation"] + aside + cue
    )
    new = cue + reply.entries
    ask_again = verdict.ask_again(OK, "your objection")
    asked_again = ask_again in aside
    if reply.calls or (final and inbox.peek()):  # A verdict from before a note does not count.
        return reply.update | {"aside": new, "strikes": strikes}
    if not reply.text and (final or asked_again):  # Silence lets only an ordinary turn by.
        return reply.update | {"aside": new, "strikes": strikes + 1}
    if verdict.is_unclear(OK, reply.text) and not asked_again:
        return reply.update | {"aside": [*new, ask_again], "strikes": strikes}
    passed = not reply.text or verdict.is_confirmed(OK, reply.text)
    return reply.update | _judge(state, run, log, reply.text, aside + new, passed)


def _judge(
    state: DialogueState, run: Run, log: EventLog, text: str, work: list[Entry], passed: bool
) -> Update:
    """Give the verdict. Only an objection joins the conversation, with the work behind it."""
    final = state["proposal"] is not None
    log.add(Proofread(passed, text, final))
    entries = [] if passed else [entry for entry in work if entry["speaker"] != "harness"]
    if any(VARIABLES_GONE in entry["text"] for entry in work):  # Only Plato has heard it so far.
        entries.append(notice(VARIABLES_GONE))
    if final and not passed:
        entries.append(
            notice("Plato has not passed that answer. Settle his doubt and answer again.")
        )
    return _end_turn(state, run, passed, entries)


def _end_turn(state: DialogueState, run: Run, passed: bool, entries: list[Entry]) -> Update:
    alone = not advisor_named(run.settings.advisor).reviews
    update: Update = {
        "conversation": entries,
        "aside": {"anew": []},
        "proposal": None,
        "analyst": "scientist" if alone or state["analyst"] == "socrates" else "socrates",
        "replies": 0,
        "strikes": 0,
    }
    if passed and state["proposal"]:
        return update | {"stop": "answer", "answer": state["proposal"]["answer"]}
    if state["turns"] >= run.settings.turns:
        return update | {"stop": "turns"}
    if state["turns"] == run.settings.turns - 1:
        entries.append(notice("The budget allows one more turn. Give the final answer in it."))
    elif alone:
        entries.append(notice("Go on, and call final_answer when you have the answer."))
    return update
