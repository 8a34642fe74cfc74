"""The experiment: the only way to the long time limit, a score and a record."""

from socratic.agents.calls import require_time, run_next_call
from socratic.agents.review import gate
from socratic.agents.run import Run
from socratic.experiments.progress import (
    experiments_begun,
    failed_experiment,
    must_steer,
    session_is_over,
)
from socratic.experiments.search import linear, tree
from socratic.nodes.context import Context
from socratic.run.result import parents_of
from socratic.run.state import Attempt, ResearchState, Update


def may_run_experiment(state: ResearchState) -> bool:
    """Whether the next call is `run_experiment`, and the gate is open for it."""
    return (
        [call["name"] for call in state["pending"][:1]] == ["run_experiment"]
        and gate.is_open(state["review"], state["settings"]["advisor"])
        and not session_is_over(state)
        and not state.get("closing")
        and not must_steer(state)  # A note voids the approval.
    )


def experiment(state: ResearchState, context: Context) -> Update:
    if not may_run_experiment(state):  # A resume has changed the advisor, or brought a note.
        return {}
    run = context.run
    run_experiment = tree.run_experiment if state.get("move") else linear.run_experiment

    def action(args: dict[str, str]) -> tuple[str, Update]:
        require_time(context.budget)
        return run_experiment(state, context.scorer, _next_attempt(state, run, args))

    update = run_next_call(state, run, context.log, context.budget, {"run_experiment": action})
    if "experiments" not in update:  # It was stopped or refused.
        linear.undo_unrecorded(state, run)
    return update


def _next_attempt(state: ResearchState, run: Run, args: dict[str, str]) -> Attempt:
    """The attempt that an open gate lets through. A retry keeps its experiment's id and parents."""
    review, done, move = state["review"], state["experiments"], state.get("move")
    if not review or review["stage"] != "open":  # Without an advisor no plan is needed.
        review = gate.unreviewed(gate.NO_PLAN)
    number = experiments_begun(state) + 1
    if review["attempts"]:
        failed = failed_experiment(state)
        number, parents = failed["id"], parents_of(failed)
    elif move:
        parents = move["parents"]
    elif run.task.measures_edits:
        parents = [best["id"]] if (best := run.best(done)) else []
    else:
        parents = [each["id"] for each in done[-1:]]
    return Attempt(id=number, session=state["session"], parents=parents, review=review, args=args)
