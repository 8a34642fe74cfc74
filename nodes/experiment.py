"""The experiment: the only way to the long time limit, a score and a record."""

from socratic.agents.calls import require_time, run_next_call
from socratic.agents.review import gate
from socratic.experiments.progress import must_steer, session_is_over
from socratic.experiments.search import linear, tree
from socratic.experiments.search.attempt import next_attempt
from socratic.nodes.context import Context
from socratic.run.state import ResearchState, Update


def may_run_experiment(state: ResearchState) -> bool:
    """Whether the next call is `run_experiment`, and the gate is open for it."""
    return (
        [call["name"] for call in state["pending"][:1]] == ["run_experiment"]
        and gate.is_open(state["review"], state["settings"]["advisor"])
        and not session_is_over(state)
        and not must_steer(state)  # A note voids the approval.
    )


def experiment(state: ResearchState, context: Context) -> Update:
    if not may_run_experiment(state):  # A resume has changed the advisor, or brought a note.
        return {}
    run = context.run
    run_experiment = tree.run_experiment if state.get("move") else linear.run_experiment

    def action(args: dict[str, str]) -> tuple[str, Update]:
        require_time(context.budget)
        return run_experiment(state, context.scorer, next_attempt(state, run, args))

    update = run_next_call(state, run, context.log, context.budget, {"run_experiment": action})
    if "experiments" not in update:  # It was stopped or refused.
        linear.undo_unrecorded(state, run)
    return update
