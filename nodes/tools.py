"""The research graph's tools node: it answers one call. No experiment can run here."""

from socratic.agents.calls import Action, Refusal, run_next_call, skip_next_call
from socratic.agents.review import ReviewContext, gate
from socratic.experiments.progress import (
    experiments_left,
    failed_experiment,
    must_steer,
    retrying,
    session_is_over,
    under_review,
)
from socratic.experiments.search.linear import undo_unrecorded
from socratic.nodes.closing import may_experiment_again
from socratic.nodes.context import Context
from socratic.nodes.experiment import may_run_experiment
from socratic.nodes.rulings import scientists_tools
from socratic.run.result import STOPPED, nearest_scored
from socratic.run.state import ResearchState, Update

_LAST_TURN = "Refused: the experiments are over. Call finish with your report."


def tools(state: ResearchState, context: Context) -> Update:
    run, log, budget = context.run, context.log, context.budget
    if state["question"]:
        return {}
    if state["pending"][0]["name"] == "run_experiment":
        if may_run_experiment(state) or must_steer(state):  # A resume has changed something.
            return {}
        undo_unrecorded(state, run)  # A kill may have cut it off while the gate was still open.
    if under_review(state):
        return skip_next_call(state, log, "it followed a proposal. Repeat it after the review.")
    if state["stop"] == STOPPED:
        return skip_next_call(state, log, "the person stopped the run.")
    if session_is_over(state):
        return skip_next_call(state, log, "the session is over.")

    def refuse(args: dict[str, str]) -> tuple[str, Update]:
        raise Refusal(_LAST_TURN if state.get("closing") else gate.refusal(state["review"]))

    def propose(args: dict[str, str]) -> tuple[str, Update]:
        if state.get("closing"):
            return _leave_last_turn(state)
        undone = _undo_given_up(state, context)  # Before Socrates is shown the code.
        text, update = _propose(state, context.reviewing, args)
        return text + undone, update

    actions: dict[str, Action] = {
        "propose_experiment": propose,
        "run_experiment": refuse,
        "finish": lambda args: _finish(state, context, args["summary"]),
    }
    update = run_next_call(state, run, log, budget, actions | scientists_tools(state, context))
    if state["pending"][0]["name"] not in actions and (results := update.get("conversation")):
        assert isinstance(results, list)
        update |= gate.note_output(update.get("review", state["review"]), results[0]["text"])
    return update


def _propose(
    state: ResearchState, reviewing: ReviewContext, report: dict[str, str]
) -> tuple[str, Update]:
    if session_is_over(state | {"review": None}):  # Giving up its retries ends an experiment.
        return "Not reviewed: the failed experiment was the session's last.", {"review": None}
    update = gate.propose(state["review"], report, reviewing)
    if gate.is_open(update["review"], reviewing.settings.advisor):
        return "Plan recorded. Run it with run_experiment.", update
    return "Sent for review.", update


def _leave_last_turn(state: ResearchState) -> tuple[str, Update]:
    if not may_experiment_again(state):
        raise Refusal(_LAST_TURN)
    update: Update = {"closing": None, "review": None, "answer": None}
    text = "The experiments go on. A new session begins, where you can propose your plan."
    return text, update | {"session_over": "the Scientist has another plan"}


def _undo_given_up(state: ResearchState, context: Context) -> str:
    """A new plan gives up a failed experiment. Return what the Scientist must know of that."""
    if not retrying(state):
        return ""
    failed = failed_experiment(state)["id"]
    if undone := context.workspace.undo_edits(
        nearest_scored([failed], state["experiments"]), failed=failed
    ):
        return f" The failed experiment's edits to {', '.join(undone[:20])} were undone."
    return ""


def _finish(state: ResearchState, context: Context, summary: str) -> tuple[str, Update]:
    if state.get("unread") or must_steer(state):
        raise Refusal("Not finished: the person has just written. Read that, and decide again.")
    if state.get("closing"):
        update = gate.report(state["review"], summary, context.reviewing)
        return "Your report is recorded.", update | {"answer": summary}
    if state["finish_refused"] or experiments_left(state) <= 0:
        return "The experiments are over.", {"stop": "finish", "answer": summary}
    minutes = context.budget.seconds_left() / 60
    text = (
        f"Not finished yet: the budget still has {experiments_left(state)} experiment(s) and "
        f"{minutes:.0f} minutes. If an idea that is really different remains, "
        "try it. If none does, call finish again."
    )
    return text, {"finish_refused": True}
