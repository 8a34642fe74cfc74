"""The control condition, in Socrates's place: it encourages, and opens the gate unapproved."""

from socratic.agents.review import gate
from socratic.agents.review.advisors import advisor_named
from socratic.nodes.context import Context
from socratic.run.state import ResearchState, Update


def is_controls_turn(state: ResearchState) -> bool:
    """Whether a verdict is due from an advisor that asks nothing.

    `none` is one too, if a resume chose it in mid-review. A verdict that the person has been asked
    for still counts after such a change.
    """
    review, is_persons = state["review"], state["question"] or state.get("reply") is not None
    is_due = review is not None and review["stage"] == "due"
    return is_due and not is_persons and not advisor_named(state["settings"]["advisor"]).asks


def control(state: ResearchState, context: Context) -> Update:
    if not is_controls_turn(state):  # A resume has changed the advisor.
        return {}
    verdict = advisor_named(context.run.settings.advisor).advise(state, context.reviewing)
    return gate.take_verdict(state, verdict, context.reviewing)
