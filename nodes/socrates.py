"""Socrates: the advisor's verdict on a plan. Only here can an approval open the gate."""

from socratic.agents.review import ReviewContext, gate
from socratic.agents.review.advisors import advisor_named
from socratic.experiments.progress import stage
from socratic.run.state import ResearchState, Update


def socrates(state: ResearchState, reviewing: ReviewContext) -> Update:
    if state["question"] or stage(state) != "due":  # The review has got past this point.
        return {}
    # A verdict that the person was asked for counts, even if the advisor has changed since.
    name = reviewing.settings.advisor if state.get("reply") is None else "human"
    verdict = advisor_named(name).advise(state, reviewing)
    return gate.take_verdict(state, verdict, reviewing) | {"reply": None}
