"""One execution of a node: it is given what it asks for, and its update gains the accounts."""

import inspect
import time
from collections.abc import Callable, Collection
from functools import lru_cache, partial
from typing import Any

from socratic.agents.budget import Budget, BudgetSpent
from socratic.agents.client import ModelClient
from socratic.agents.inbox import Inbox
from socratic.agents.log import EventLog, Watcher
from socratic.agents.memory import MemoryFile
from socratic.agents.options import GraphOptions
from socratic.agents.review import ReviewContext
from socratic.agents.run import Run
from socratic.checkpoints.migrations import upgrade
from socratic.experiments.code_changes import code_so_far
from socratic.experiments.scorers import scorer_of, workspace_of
from socratic.experiments.search.workers import keeping_busy
from socratic.graph.steering import steer
from socratic.nodes.startup import announce, check_settings
from socratic.report.page import refresh_report
from socratic.run import transcript
from socratic.run.deadline import Stopped, stoppable
from socratic.run.events import Question
from socratic.run.result import STOPPED, read_result
from socratic.run.settings import Settings
from socratic.run.state import Update

Node = Callable[..., Update]

_REPORTED_SOON = {"verdict", "experiment", "proofread"}
_REPORTED_AT_ONCE = {"question", "end", "told", "excluded"}


def run_step(
    node: Node,
    state: Any,
    options: GraphOptions,
    stream: Watcher | None = None,
    *,
    prepares: bool = False,
    answer: str | None = None,
) -> dict[str, Any]:
    """Call a node with those of `state`, `run`, `log`, `budget`, `models`, `memory`, `inbox`,
    `scorer`, `reviewing` and the person's `answer` that it has as parameters.

    A node that `prepares` announces the run itself, and launches no worker.
    """
    run = Run(Settings.stored(state["settings"]), options)
    folder, budget, length = run.folder, Budget(run, state), state.get("transcript", 0)
    with transcript.appending(folder.transcript, length) as file:
        log = EventLog(file, budget, [each for each in (stream, options.listener) if each])
        memory = MemoryFile(folder, state.get("memory_length", 0))
        inbox = Inbox(folder, log, state.get("inbox", 0))

        # Catch up with what changed since the last step: the version, the disk, or the person.
        before = upgrade(state, folder, memory)
        if transcript.is_cut_short(folder.transcript, length):
            _restore_events(state, run, EventLog(file, budget, []))
        if not prepares and _settings_changed(state, run):
            check_settings(options, Settings.stored(state["announced"]).changed(state["settings"]))
            announce(run, log, resumed=True)
            before["announced"] = run.settings.model_dump()
        before |= steer(state | before, run, log, inbox, memory)
        # The node sees the settings as they were last announced, to know which files are new.
        state = state | {key: before[key] for key in before if key != "announced"}

        models = ModelClient(run, log, budget, state)
        offered = {"state": state, "run": run, "log": log, "budget": budget, "answer": answer}
        offered |= {"models": models, "memory": memory, "inbox": inbox}
        if "scorer" in parameters(node) or "reviewing" in parameters(node):
            offered["scorer"] = scorer = scorer_of(run, log, budget)
            code = partial(code_so_far, run, memory, workspace_of(scorer.run).take_code)
            offered["reviewing"] = ReviewContext(
                run.settings, run.task.brief, log.add, models.ask, memory.read, code
            )
        try:
            with stoppable(inbox.must_stop), keeping_busy(state, run, budget, launch=not prepares):
                update = node(**{key: offered[key] for key in offered if key in parameters(node)})
        except Stopped:
            if not state.get("announced"):  # There is no state to end, so a resume prepares again.
                raise Stopped("The run was stopped before it had begun.") from None
            update = {"stop": STOPPED}
        except BudgetSpent as spent:
            update = {"stop": str(spent)}

        if remembered := update.pop("memory", None):
            memory.append(remembered)
        update |= steer(state | update, run, log, inbox, memory)
        if question := update.get("question"):
            log.add(Question(question))
            update["result"] = read_result(folder)
        if log.kinds & (_REPORTED_SOON | _REPORTED_AT_ONCE):
            refresh_report(folder, log.warn, always=bool(log.kinds & _REPORTED_AT_ONCE))
        accounts = {
            "transcript": file.tell(),
            "memory_length": memory.length,
            "seconds": budget.seconds,
            "clock": time.time(),
            "usage": budget.usage,
            "windows": models.windows,
            "warned": models.warned,
        }
    changed = {key: value for key, value in accounts.items() if state.get(key) != value}
    return before | changed | update


@lru_cache(maxsize=64)
def parameters(node: Node) -> Collection[str]:
    return inspect.signature(node).parameters


def _settings_changed(state: Any, run: Run) -> bool:
    """Whether they differ from those announced, beyond the fields that an older version lacked."""
    announced, now = state["announced"], run.settings.model_dump()
    return bool(announced != now and Settings.stored(announced).model_dump() != now)


def _restore_events(state: Any, run: Run, log: EventLog) -> None:
    """After a power cut, write again those lost events that the result is read from."""
    events = transcript.read_events(run.folder.transcript)
    if not any(event["kind"] == "start" for event in events):
        announce(run, log, resumed=False)
    kept = {(each["id"], each["attempts"]) for each in events if each["kind"] == "experiment"}
    for experiment in state.get("experiments", []):
        if (experiment["id"], experiment["attempts"]) not in kept:
            log.add_experiment(experiment)
    if question := state.get("question"):
        log.add(Question(question))
