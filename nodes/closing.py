"""The closing review: once the experiments are over, the Scientist reports on what is delivered.

The graph comes here twice. The first visit gives the Scientist its last turn. Its report passes the
same gate as a plan, and the second visit records the outcome. No holdout score exists until then.
"""

from socratic.agents.review import gate
from socratic.agents.review.advisors import advisor_named
from socratic.agents.review.memory import PLAN
from socratic.experiments.baseline.fit import Baseline
from socratic.experiments.code_changes import whole_patch
from socratic.experiments.outputs import keep_outputs
from socratic.experiments.progress import SETUP_CHANGED, experiments_left, reason_to_end
from socratic.experiments.records import result_of
from socratic.nodes.context import Context
from socratic.nodes.new_session import brief_scientist, session_setup
from socratic.run import events
from socratic.run.prompts import notice, prompt
from socratic.run.result import STOPPED, deciding_score
from socratic.run.state import Closing, Experiment, ResearchState, Update
from socratic.tools.sandbox import process

_GOES_ON = "The run had ended, and the person has let it go on. Carry on with the experiments."


def closing(state: ResearchState, context: Context) -> Update:
    run, reason = context.run, reason_to_end(state)
    if (begun := state.get("closing")) and state["session_over"] != SETUP_CHANGED:
        return _record_outcome(state, begun, context)
    if not reason:  # A resume has raised a budget.
        return {}
    is_due = run.settings.closing_review and state.get("reviewed") != _progress(state)
    if is_due and reason not in (STOPPED, "baseline") and _has_candidate(state, context):
        return _begin_last_turn(state, reason, context)
    return {"stop": reason}


def may_experiment_again(state: ResearchState) -> bool:
    """Whether the last turn began by the Scientist's own choice, with experiments left."""
    begun = state.get("closing")
    return bool(begun and begun["reason"] == "finish" and experiments_left(state) > 0)


def deliverable(context: Context, experiments: list[Experiment]) -> str:
    """What would be delivered now, with what was measured of it."""
    from socratic.experiments.delivery.selection import planned
    from socratic.experiments.evidence import evidence_of

    run, seconds = context.run, lambda: max(context.budget.seconds_left(), 1)
    experiments = Baseline(run, context.log, context.budget).candidates(experiments)
    best, by_id = run.best(experiments), {each["id"]: each for each in experiments}
    if run.task.measures_edits:
        return prompt("deliverable_patch", best=best, patch=best and whole_patch(run, best["id"]))
    weights = planned(run, experiments) if best else {}
    return prompt(
        "deliverable",
        task=run.task,
        key=deciding_score(run.task.scoring),
        members=[(by_id[n], weights[n], evidence_of(run, by_id[n], seconds)) for n in weights],
    )


def _has_candidate(state: ResearchState, context: Context) -> bool:
    """Whether anything would be delivered. With no experiment left, the baseline may be."""
    run, experiments = context.run, state["experiments"]
    baseline = Baseline(run, context.log, context.budget)
    return bool(run.best(experiments) or run.best(baseline.candidates(experiments)))


def _begin_last_turn(state: ResearchState, reason: str, context: Context) -> Update:
    run, experiments = context.run, state["experiments"]
    shown = deliverable(context, experiments)
    update: Update = {}
    notes = len(state.get("notes", []))
    begun = Closing(reason=reason, session=state["session"], paused=state["review"], notes=notes)
    if state["session_over"] or state["session_setup"] != session_setup(run):
        update = _brief_anew(state, context)
    context.log.add(events.Closing(reason))
    turn = prompt(
        "last_turn",
        reason=reason,
        deliverable=shown,
        task=run.task,
        reviewed=advisor_named(run.settings.advisor).reviews,
        may_go_on=reason == "finish" and experiments_left(state) > 0,
    )
    asked = prompt("closing_review", deliverable=shown, task=run.task)
    unread = update.get("unread", state.get("unread", []))
    update |= {
        "closing": begun,
        "stop": None,
        "review": None,
        "unread": [*unread, notice(turn)],
        "memory": [notice(asked) | {"gist": PLAN + "the closing report"}],
        "idle_turns": 0,
        "strikes": 0,
    }
    return update


def _brief_anew(state: ResearchState, context: Context) -> Update:
    """The last session cannot go on, so the Scientist begins one in the best experiment's files."""
    run, best = context.run, context.run.best(state["experiments"])
    process.release(run.folder.workspace)
    keep_outputs(run, context.log)
    if run.settings.search == "tree" or run.task.measures_edits:
        context.workspace.branch_from(best)
    starting_point = result_of(run, best, "The best experiment") if best else ""
    return brief_scientist(state, context, starting_point, {})


def _record_outcome(state: ResearchState, begun: Closing, context: Context) -> Update:
    review, is_whole = state["review"], state["session_over"] == gate.REPORT_REVIEWED
    if review and (is_whole or review["questions"]):  # A budget may cut it short after a round.
        doubts = review["questions"]
        outcome = "approved" if review["approved"] else "doubts" if doubts else "unreviewed"
        context.log.add(events.Closed(outcome, doubts))
    # A resume takes up the plan that a budget interrupted, unless a note or a ruling came since.
    unchanged = (begun["session"], begun["notes"]) == (state["session"], _progress(state)[1])
    update: Update = {
        "closing": None,
        "reviewed": _progress(state) if is_whole else None,
        "review": begun["paused"] if unchanged else None,
        "session_over": None if unchanged else "the closing review is over",
        "unread": [*state.get("unread", []), notice(_GOES_ON)],
    }
    if begun["reason"] == "experiments" and experiments_left(state) > 0:  # A resume raised them.
        return update
    return update | {"stop": STOPPED if state["stop"] == STOPPED else begun["reason"]}


def _progress(state: ResearchState) -> list[int]:
    """It changes with each result, note and ruling. Until then, a closing review still holds."""
    return [sum(each["attempts"] for each in state["experiments"]), len(state.get("notes", []))]
