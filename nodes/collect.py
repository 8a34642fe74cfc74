"""Between two sessions of a tree search: start the workers, and record what they have finished."""

from socratic.experiments.progress import session_is_over
from socratic.experiments.search import tree
from socratic.experiments.search.workers import has_ended, stop_workers, workers_of
from socratic.nodes.context import Context
from socratic.run.result import STOPPED
from socratic.run.state import ResearchState, Update, merged


def collect(state: ResearchState, context: Context) -> Update:
    """Record at most one result, so that each gets a checkpoint of its own."""
    if not state.get("running"):  # A linear search never has any.
        return {"collecting": False}
    workers = workers_of(context.run)
    if state["stop"] != STOPPED and not state.get("closing"):
        workers.launch(state, context.run, context.budget)
    if not session_is_over(state):  # A resume in mid-session only needed the workers started.
        return {"collecting": False}
    recorded = tree.collect(state, context.scorer)
    return recorded | {"collecting": bool(recorded)}


def collect_ready(state: ResearchState, context: Context) -> Update:
    """Stop the workers, and record every result that they had ready, for a run that must end."""
    stop_workers(context.run.folder)
    for attempt in state.get("running", []):
        if has_ended(context.run.folder, attempt):
            state = merged(state, tree.take_result(state, context.scorer, attempt))
    return {}
