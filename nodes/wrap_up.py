"""The last node: deliver the best work, reveal the holdout scores, and write the result.

Every run ends in this function. One that ends outside the graph gets here by `api/finish.py`.
"""

import time
from typing import Any

from langchain_core.messages import AIMessage

from socratic.agents.agent import REPLIES_BEFORE_HINT, TEXT_CALLS_HINT, lacks_calls
from socratic.agents.budget import REASONS
from socratic.experiments.delivery.deliver import deliver, withdraw
from socratic.experiments.delivery.overruling import begin_delivery
from socratic.experiments.outputs import keep_outputs, log_outputs
from socratic.experiments.progress import reason_to_end
from socratic.experiments.revision import match_state
from socratic.experiments.search.workers import stop_workers
from socratic.nodes.context import Context
from socratic.nodes.rulings import apply_waiting
from socratic.report.page import refresh_report
from socratic.run.deadline import stoppable
from socratic.run.events import End, Overruled
from socratic.run.prompts import prompt
from socratic.run.result import STOPPED, closing_review, read_result
from socratic.run.state import Update
from socratic.run.transcript import read_events
from socratic.tools.sandbox import process

_SECONDS_TO_DELIVER = 5  # After `socratic stop`, a delivery's commands are cut short at this age.
_NO_REVIEW = {
    STOPPED: ", as the run was stopped",
    "error": ", as the run ended on an error",
    **dict.fromkeys(REASONS, ", as too little of the budget was left"),
}


def wrap_up(state: Any, context: Context, error: str | None = None) -> Update:
    """End the run. After an `error` too, the best so far is delivered."""
    run, log, budget = context.run, context.log, context.budget
    process.release(run.folder.workspace)
    stop_workers(run.folder)
    keep_outputs(run, log)
    log_outputs(run.folder, log)  # Those of experiments that were cut short.
    if budget.usage and budget.calls("scientist") < REPLIES_BEFORE_HINT and lacks_calls(state, run):
        log.warn(TEXT_CALLS_HINT)
    reason = "error" if error else state["stop"] or reason_to_end(state) or "experiments"
    request, deadline = run.folder.stop_request, time.monotonic() + _SECONDS_TO_DELIVER

    def must_stop() -> bool:
        return time.monotonic() > deadline and request.exists()

    while True:
        begin_delivery(run.folder)
        if context.inbox.peek_rulings():
            withdraw(run.folder)
            with stoppable(lambda: False):  # A stop must not keep a ruling from taking effect.
                state = apply_waiting(state, context)
            refresh_report(run.folder, log.warn, always=True)
        began = log.next_id
        with stoppable(must_stop):
            end = End(reason, state.get("answer"), error, delivery_began=began)
            end = _deliver(state, context, end)
        if run.folder.overruled.exists():
            log.add(Overruled(began))
            continue
        # A delivery that was cut short makes a stopped run, which a resume takes up again.
        log.add(end._replace(reason=STOPPED) if must_stop() and not error else end)
        if any((end.holdouts or {}).values()):
            run.folder.holdout_shown.touch()
        if not run.folder.overruled.exists():  # A ruling may have come just before that event.
            break
    request.unlink(missing_ok=True)
    result = read_result(run.folder)
    message = AIMessage(prompt("closing", result=result))
    return {"stop": reason, "result": result, "messages": [message]}


def _deliver(state: Any, context: Context, end: End) -> End:
    run = context.run
    if not (run.folder.briefing / "task.md").exists():  # A dialogue, or a run that has not begun.
        return end
    match_state(run, state)  # A kill may have left a drop or a new split half made.
    end = deliver(run, context.log, context.budget, state["experiments"], end)
    is_research = run.best(state["experiments"]) or (
        end.delivered and not run.settings.baseline_only
    )
    if run.settings.closing_review and is_research:
        _warn_if_unreviewed(context, end.reason)
    return end


def _warn_if_unreviewed(context: Context, reason: str) -> None:
    events = read_events(context.run.folder.transcript)
    if not (closed := closing_review(events)):
        context.log.warn(f"There was no closing review{_NO_REVIEW.get(reason, '')}.")
    elif any(each["kind"] in ("excluded", "dropped") for each in events[events.index(closed) :]):
        context.log.warn("The closing review came before the last exclusion or drop.")
