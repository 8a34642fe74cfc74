"""The last node: reveal the holdout scores, deliver the best work, and write the result."""

import time
from typing import Any

from langchain_core.messages import AIMessage

from socratic.agents.agent import REPLIES_BEFORE_HINT, TEXT_CALLS_HINT, lacks_calls
from socratic.agents.budget import Budget
from socratic.agents.inbox import Inbox
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.delivery.deliver import deliver
from socratic.experiments.outputs import keep_outputs
from socratic.experiments.progress import with_exclusions
from socratic.experiments.scorers import scorer_of
from socratic.experiments.search.tree import take_result
from socratic.experiments.search.workers import ending_of, stop_workers
from socratic.run.deadline import stoppable
from socratic.run.events import End
from socratic.run.prompts import prompt
from socratic.run.result import STOPPED, read_result
from socratic.run.state import Experiment, Update
from socratic.tools.sandbox import process

_SECONDS_TO_DELIVER = 5  # After `socratic stop`, a delivery's commands are cut short at this age.


def wrap_up(
    state: Any, run: Run, log: EventLog, budget: Budget, inbox: Inbox, error: str | None = None
) -> Update:
    """End the run. After an `error` too, the best so far is delivered."""
    process.release(run.folder.workspace)
    stop_workers(run.folder)
    keep_outputs(run, log)
    if budget.usage and budget.calls("scientist") < REPLIES_BEFORE_HINT and lacks_calls(state, run):
        log.warn(TEXT_CALLS_HINT)
    end = End("error" if error else state["stop"] or "experiments", state.get("answer"), error)
    request, deadline = run.folder.stop_request, time.monotonic() + _SECONDS_TO_DELIVER
    experiments, delivered = state.get("experiments", []), None

    def must_stop() -> bool:
        return time.monotonic() > deadline and request.exists()

    with stoppable(must_stop):
        # An exclusion may come while the delivery is under way.
        while (experiments := with_exclusions(experiments, inbox.peek())) != delivered:
            end = end._replace(delivery_began=log.next_id)
            last = _deliver(run, log, budget, experiments, end)
            # A delivery that was cut short makes a stopped run, which a resume takes up again.
            log.add(last._replace(reason=STOPPED) if must_stop() and not last.error else last)
            if any((last.holdouts or {}).values()):
                run.folder.holdout_shown.touch()
            delivered = experiments
    request.unlink(missing_ok=True)
    result = read_result(run.folder)
    return {"result": result, "messages": [AIMessage(prompt("closing", result=result))]}


def wrap_up_early(
    state: Any, run: Run, log: EventLog, budget: Budget, inbox: Inbox, error: str | None = None
) -> Update:
    """End the run outside the graph, with every result that the workers have ready."""
    stop_workers(run.folder)
    for attempt in state.get("running", []):
        if ending_of(run.folder, attempt).exists():
            state = state | take_result(state, scorer_of(run, log, budget), attempt)
    return wrap_up(state, run, log, budget, inbox, error)


def _deliver(
    run: Run, log: EventLog, budget: Budget, experiments: list[Experiment], end: End
) -> End:
    if not (run.folder.briefing / "task.md").exists():  # A dialogue, or a run that has not begun.
        return end
    return deliver(run, log, budget, experiments, end)
