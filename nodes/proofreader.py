"""The proofreader: of all that Socrates wrote, only questions reach the Scientist."""

from socratic.agents.review.proofreading import proofread
from socratic.experiments.progress import stage
from socratic.nodes.context import Context
from socratic.run.state import ResearchState, Update


def proofreader(state: ResearchState, context: Context) -> Update:
    return proofread(state, context.reviewing) if stage(state) == "drafted" else {}
