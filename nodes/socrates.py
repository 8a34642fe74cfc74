"""Socrates: the advisor's verdict on a plan. Only here can an approval open the gate."""

from socratic.agents.review import gate
from socratic.agents.review.advisors import advisor_named
from socratic.experiments.progress import must_steer, stage
from socratic.nodes.context import Context
from socratic.nodes.control import is_controls_turn
from socratic.run.state import ResearchState, Update


def socrates(state: ResearchState, context: Context) -> Update:
    if state["question"] or stage(state) != "due":  # The review has got past this point.
        return {}
    if must_steer(state) or is_controls_turn(state):  # A resume brought a note, or a new advisor.
        return {}
    # A verdict that the person was asked for counts, even if the advisor has changed since.
    name = context.run.settings.advisor if state.get("reply") is None else "human"
    verdict = advisor_named(name).advise(state, context.reviewing)
    return gate.take_verdict(state, verdict, context.reviewing) | {"reply": None}
