"""An analyst of the dialogue, Socrates or Theaetetus: one reply, with tools."""

from socratic.agents.agent import ask_agent
from socratic.agents.review.advisors import advisor_named
from socratic.nodes.context import Context
from socratic.nodes.steer import take_notes
from socratic.run.events import Turn
from socratic.run.prompts import prompt
from socratic.run.state import DialogueState, Update, merged


def analyst(state: DialogueState, context: Context) -> Update:
    run, log, models, notes = context.run, context.log, context.models, take_notes(state, context)
    role, turns = state["analyst"], state["turns"] + (not state["replies"])
    if not state["replies"]:
        log.add(Turn(turns, role))
    alone = not advisor_named(run.settings.advisor).reviews
    system = prompt("analyst", role=role, alone=alone, settings=run.settings)
    reply = ask_agent(merged(state, notes), models, role, system, state["conversation"])
    strikes = state["strikes"] if reply.calls else 0 if reply.text else state["strikes"] + 1
    return (
        notes
        | reply.update
        | {
            "conversation": reply.entries,
            "strikes": strikes,
            "turns": turns,
            "replies": state["replies"] + 1,
        }
    )
