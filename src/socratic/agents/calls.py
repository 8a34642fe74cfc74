"""Answering a tool call. A step answers one, so that a resume never repeats a finished call."""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from langgraph.errors import GraphBubbleUp

from socratic.agents.agent import variables_lost
from socratic.agents.budget import Budget
from socratic.agents.journal import Tick, journal_of_call
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.run import events
from socratic.run.deadline import Stopped, also_stoppable, raise_if_stopped
from socratic.run.locks import turns, wait_for_turn
from socratic.run.result import STOPPED
from socratic.run.settings import Role
from socratic.run.state import Call, Entry, State, Update
from socratic.tools import code
from socratic.tools.sandbox import kernel
from socratic.tools.tool import Tool, ToolContext

# What a node does for a tool that acts on the protocol: the caller's result, and an update.
Action = Callable[[dict[str, str]], tuple[str, Update]]

NOBODY_THERE = "Nobody is there to answer. State the most reasonable assumption, and go on."
_INTERRUPTED = (
    "Interrupted: the run was stopped while this call was running, and has been resumed. "
    "The call may have done part of its work, so check before you repeat it."
)
_STOPPED = (
    "Interrupted: the person stopped the run before this call had finished, and it has no result. "
    "It may have done part of its work, so check before you repeat it. It spent no approval."
)
_CANCELLED = (
    "Cancelled: this call was stopped before it had finished, and it has no result. "
    "It may have done part of its work, so check before you repeat it. It spent no approval."
)
_REPEATS_BEFORE_NOTICE = 3


class Refusal(Exception):
    """A call will not run. The message tells its maker what to do instead."""


def run_next_call(
    state: State, run: Run, log: EventLog, budget: Budget, actions: Mapping[str, Action]
) -> Update:
    """Answer the first pending call."""
    call = _log_call(state, log)
    try:
        tool, args = run.options.toolbox.read(call, state["speaker"], run.settings)
    except ValueError as fault:
        update: Update = answer_call(state, log, f"Not run. {fault}", ran=False)
        # A reply is one strike, however many calls it has.
        return update | {"strikes": state["strikes"] + (not update["pending"])}
    usable: Update = {"strikes": 0, "repeats": []}
    cancelled = run.options.client.cancelled if run.options.client else set()
    try:
        raise_if_stopped()
        if tool.name == "ask_human":
            if run.settings.unattended:
                raise Refusal(NOBODY_THERE)
            return usable | {"question": str(args["question"])}
        with also_stoppable(lambda: call["id"] in cancelled):
            if tool.name in actions:
                text, update = actions[tool.name](args)
                return answer_call(state, log, text, ran=True) | usable | update
            text, update = _run_tool(state, run, log, budget, tool, args)
    except Stopped:
        if call["id"] in cancelled:
            return answer_call(state, log, _CANCELLED, ran=False)
        return answer_call(state, log, _STOPPED, ran=False) | {"stop": STOPPED}
    except Refusal as refusal:
        text, repeats = _count_repeats(state, str(refusal))
        return answer_call(state, log, text, ran=False) | repeats
    text, repeats = _count_repeats(state, text)
    return answer_call(state, log, text, ran=True) | usable | update | repeats


def skip_next_call(state: State, log: EventLog, why: str) -> Update:
    _log_call(state, log)
    return answer_call(state, log, f"Skipped: {why}", ran=False)


def answer_call(state: State, log: EventLog, text: str, *, ran: bool) -> Update:
    """Give the first pending call its result."""
    (call, *later), speaker, text = state["pending"], state["speaker"], log.redact(text)
    log.add(events.Output(speaker, call["name"], text, ran))
    if speaker == "proofreader":
        return {"aside": [result_entry(speaker, call, text)], "pending": later}
    return {"conversation": [result_entry(speaker, call, text)], "pending": later}


def result_entry(speaker: Role, call: Call, text: str) -> Entry:
    entry: Entry = {"speaker": speaker, "tool": call["name"], "text": text or "(no output)"}
    return entry | {"call": call["id"]} if call["native"] else entry


def require_time(budget: Budget) -> None:
    if budget.seconds_left() <= 0:
        raise Refusal("Skipped: the run's time is up.")


def _log_call(state: State, log: EventLog) -> Call:
    call = state["pending"][0]
    log.add(events.Call(state["speaker"], call["name"], call["args"]))
    return call


def _run_tool(
    state: State, run: Run, log: EventLog, budget: Budget, tool: Tool, args: dict[str, Any]
) -> tuple[str, Update]:
    if why := tool.unavailable(run.settings):
        raise Refusal(why)
    require_time(budget)
    folder, is_python = run.folder, tool.name == "python"
    lost = is_python and variables_lost(state, run)

    def work(tick: Tick) -> list[Any]:
        assert tool.function
        output = folder.tool_output / f"{state['transcript']}.txt"
        run.restore_links()
        with ExitStack() as stack:
            if tool in code.TOOLS and state.get("running") and run.task.measures_edits:
                # The Scientist's own run of the benchmark would disturb a worker's measurement.
                wait_for_turn(stack.enter_context(turns(folder)), alone=False, tick=tick)
            timeout = min(run.settings.tool_timeout, budget.seconds_left())
            text = tool.function(ToolContext(run.sandbox, timeout, output, tick), args)
        return [log.redact(text), is_python and kernel.has_kernel(run.sandbox)]

    cut_off = None if tool.repeatable else [_INTERRUPTED, False]
    journal = journal_of_call(state, folder)
    try:
        text, variables = journal.once(work, budget, if_cut_off=cut_off)
    except GraphBubbleUp:  # A user's tool raised an interrupt, and expects to be run again.
        journal.forget()
        raise
    if not is_python:
        return text, {}
    return (f"{kernel.VARIABLES_GONE}\n\n{text}" if lost else text), {"variables": variables}


def _count_repeats(state: Any, result: str) -> tuple[str, Update]:
    """Tell an agent that repeats a call to the same result, and then count it as unusable."""
    call, *later = state["pending"]
    session_or_turn = state.get("session") or state["turns"]
    facts = [session_or_turn, state["speaker"], call["name"], call["args"], result]
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
    last, times = state.get("repeats") or ("", 0)
    times = times + 1 if digest == last else 1
    update: Update = {"repeats": [digest, times]}
    if times >= _REPEATS_BEFORE_NOTICE:
        result += (
            f"\n\nYou have made this call {times} times in a row, with the same result. "
            "Do something else."
        )
    if times > _REPEATS_BEFORE_NOTICE:
        update["strikes"] = state["strikes"] + (not later)
    return result, update
