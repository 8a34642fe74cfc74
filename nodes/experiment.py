"""The experiment: the only way to the long time limit, a score and a record."""

from socratic.agents.budget import Budget
from socratic.agents.calls import require_time, run_next_call
from socratic.agents.log import EventLog
from socratic.agents.review import gate
from socratic.agents.run import Run
from socratic.experiments.progress import session_is_over
from socratic.experiments.scorers.scorer import Scorer
from socratic.experiments.search import linear, tree
from socratic.experiments.search.attempt import next_attempt
from socratic.run.state import ResearchState, Update


def may_run_experiment(state: ResearchState) -> bool:
    """Whether the next call is `run_experiment`, and the gate is open for it."""
    return (
        [call["name"] for call in state["pending"][:1]] == ["run_experiment"]
        and gate.is_open(state["review"], state["settings"]["advisor"])
        and not session_is_over(state)
    )


def experiment(
    state: ResearchState, run: Run, log: EventLog, budget: Budget, scorer: Scorer
) -> Update:
    if not may_run_experiment(state):  # A resume has changed the advisor or the budget.
        return {}

    def action(args: dict[str, str]) -> tuple[str, Update]:
        require_time(budget)
        attempt = next_attempt(state, run, args)
        if state.get("move"):
            return tree.run_experiment(state, scorer, attempt)
        return linear.run_experiment(state, scorer, attempt)

    return run_next_call(state, run, log, budget, {"run_experiment": action})
