"""The proofreader: of all that Socrates wrote, only questions reach the Scientist."""

from socratic.agents.review import ReviewContext
from socratic.agents.review.proofreading import proofread
from socratic.experiments.progress import stage
from socratic.run.state import ResearchState, Update


def proofreader(state: ResearchState, reviewing: ReviewContext) -> Update:
    # The control's encouragement is fixed text, which needs no check.
    return proofread(state, reviewing) if stage(state) == "drafted" else {}
