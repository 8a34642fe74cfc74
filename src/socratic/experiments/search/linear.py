"""The paper's search: experiments run one after another in the Scientist's own workspace."""

from dataclasses import replace
from functools import partial

from socratic.agents.journal import journal_of_call
from socratic.agents.review import gate
from socratic.agents.review.advisors import advisor_named
from socratic.agents.run import Run
from socratic.experiments import records, stored_code
from socratic.experiments.scorers import workspace_of
from socratic.experiments.scorers.scorer import Scorer
from socratic.experiments.search.attempt import record_result, run_attempt
from socratic.report.page import refresh_report
from socratic.run.prompts import notice, prompt
from socratic.run.state import Attempt, ResearchState, Update


def begin_session(state: ResearchState, scorer: Scorer, number: int) -> tuple[str, Update]:
    """Set up the workspace. Return the last result, for the briefing, and the update."""
    run, done = scorer.run, state["experiments"]
    workspace_of(scorer.run).undo_edits(run.best(done))
    last = records.result_of(run, done[-1], "The last experiment") if done else ""
    told = notice(f"Session {number} begins. The Scientist now knows only its files.")
    return last, {"review": None, "memory": [told] if number > 1 else []}


def run_experiment(state: ResearchState, scorer: Scorer, attempt: Attempt) -> tuple[str, Update]:
    """Run and record an attempt. Return what the Scientist is told, and the update."""
    run, number = scorer.run, attempt["id"]
    workspace, journal = workspace_of(run), journal_of_call(state, run.folder)
    if not journal.has_finished:
        undo_unrecorded(state, run)
        workspace.begin_attempt(attempt)
        workspace.keep_start(number)
        refresh_report(run.folder, scorer.log.warn)
    once = partial(journal.once, budget=scorer.budget)
    ending = run_attempt(attempt, scorer, once, lambda: state["experiments"])
    finding, update = record_result(state, run, scorer.log, attempt, ending)
    unspent = gate.spend(attempt["review"], not ending.found.fault)
    if not unspent:
        workspace.undo_edits(run.best(update["experiments"]))

    record = records.record_path(run, number)
    text = prompt(
        "experiment_result",
        # The finding says how the command ended.
        output=replace(ending.outcome, exit_code=0, timed_out=False).describe(f"{record}/log.txt"),
        finding=finding,
        record=record,
        task=run.task,
        left_out=[
            e for e in stored_code.left_out(run.folder, number) if not e.startswith("model/")
        ],
        retries=gate.ATTEMPTS - unspent["attempts"] if unspent else 0,
        left=run.settings.experiments - number,
        gated=advisor_named(run.settings.advisor).reviews,
    )
    return text, update | {"review": unspent, "idle_turns": 0}


def undo_unrecorded(state: ResearchState, run: Run) -> None:
    """Undo what the pending call's command did to the workspace before a kill or a stop.

    Otherwise a command that appends a line to a file would, on its next try, append it again.
    """
    if journal_of_call(state, run.folder).has_started:
        workspace_of(run).return_to_start()
