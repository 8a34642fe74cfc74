"""The baseline runs before any experiment, and again after a drop or a new split."""

from typing import Any

from socratic.agents.run import Run
from socratic.experiments.baseline.fit import Baseline, forget_failure, is_outdated, why_none
from socratic.experiments.progress import must_steer
from socratic.experiments.records import write_overview
from socratic.nodes.context import Context
from socratic.run import events
from socratic.run.errors import InputError
from socratic.run.prompts import notice
from socratic.run.result import BASELINE
from socratic.run.state import ResearchState, Update


def baseline_is_due(state: ResearchState) -> bool:
    is_wanted = state["settings"].get("baseline") and not state["stop"]
    return bool(is_wanted) and state.get("baseline_of") != _tables(state)


def baseline(state: ResearchState, context: Context) -> Update:
    """Fit and score it, and tell both agents. It needs no approval, and spends no experiment."""
    run, log = context.run, context.log
    if must_steer(state):  # A drop may be waiting, and `steer` leads back here.
        return {}
    update: Update = {"baseline_of": _tables(state)}
    if not baseline_is_due(state) or run.task.measures_edits:  # A codebase is its own baseline.
        return update
    if why := why_none(run):
        log.add(events.Note(f"There is no baseline. {why}"))
    fit = Baseline(run, log, context.budget).on_all_columns()
    update["baseline_seconds"] = context.budget.baseline_seconds()
    write_overview(run, state["experiments"], state["rejected"])
    if not fit or fit["validation"] is None:
        return update
    leans_on = fit["evidence"]["leans_on"] if "evidence" in fit else None
    log.add(events.Baseline(fit["validation"], varies=False, leans_on=leans_on))
    told = notice((run.folder.record(BASELINE) / "score.txt").read_text("utf-8").strip())
    return {
        **update,
        "memory": [told | {"gist": f"the baseline: {fit['validation']:.6g}"}],
        "unread": [*state.get("unread", []), told],  # A new session has it in its briefing instead.
    }


def require_baseline_if_alone(run: Run) -> None:
    if run.settings.baseline_only and (why := why_none(run)):
        raise InputError(f"This task has no baseline. {why} Use `socratic research` for it.")


def retry_failed_baseline(run: Run) -> Update:
    """For a resume, which may come with more --hours, or after a library was installed."""
    return {"baseline_of": []} if forget_failure(run) else {}


def repeat_outdated_baseline(state: ResearchState, run: Run) -> Update:
    """A fork from before a drop or a new split has a copy of the baseline from after it."""
    return {"baseline_of": []} if state.get("baseline_of") and is_outdated(run) else {}


def _tables(state: ResearchState) -> list[Any]:
    """How the tables have been changed since they were sealed."""
    return [state.get("dropped", []), state.get("split_by")]
