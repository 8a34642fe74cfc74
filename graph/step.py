"""How our nodes become LangGraph's: each execution gets a `Context`, and stores its totals."""

from collections.abc import Callable
from functools import partial
from typing import Any

from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Checkpointer, interrupt

from socratic.agents.budget import BudgetSpent
from socratic.agents.log import EventLog, Watcher
from socratic.agents.options import GraphOptions
from socratic.agents.run import Run
from socratic.checkpoints.upgrade import upgrade_state
from socratic.experiments.search.workers import has_workers, stop_workers
from socratic.nodes.context import Context
from socratic.nodes.start import start
from socratic.nodes.startup import announce, check_settings
from socratic.report.page import refresh_report
from socratic.run import transcript
from socratic.run.deadline import Stopped, stoppable
from socratic.run.events import Question
from socratic.run.result import STOPPED, read_result
from socratic.run.settings import Settings
from socratic.run.state import Update

Node = Callable[[Any, Context], Update]
Graph = CompiledStateGraph[Any, Settings, Any, Any]
Builder = StateGraph[Any, Settings, Any, Any]

# The kinds of event after which `report.html` is written again.
_REPORTED_SOON = {"verdict", "experiment", "proofread"}
_REPORTED_AT_ONCE = {"question", "end", "told", "excluded", "dropped", "resplit"}


def add_nodes(graph: Builder, options: GraphOptions, **nodes: Node) -> None:
    """Add `start`, which stores the settings, and then these nodes under their names."""
    graph.add_node("start", partial(start, options=options))
    for name, node in nodes.items():
        graph.add_node(name, partial(_execute, name, node, options))


def compile_graph(graph: Builder, checkpointer: Checkpointer, name: str) -> Graph:
    # The budgets end a run, so LangGraph's count of steps must not. And its default durability
    # lets a kill lose finished steps. Only this private key changes that default.
    durable = {"__pregel_durability": "sync"} if checkpointer else {}
    compiled = graph.compile(checkpointer, name=name)
    return compiled.with_config({"recursion_limit": 10**9, "configurable": durable})


def _execute(
    name: str, node: Node, options: GraphOptions, state: Any, runtime: Runtime[Settings]
) -> dict[str, Any]:
    if name == "human":  # LangGraph restarts an interrupted node, so nothing may come before this.
        state = state | {"reply": str(state.get("reply") or interrupt(state["question"])).strip()}
    return run_step(node, state, options, runtime.stream_writer, announces=name != "prepare")


def run_step(
    node: Node,
    state: Any,
    options: GraphOptions,
    stream: Watcher | None = None,
    *,
    announces: bool = True,
) -> dict[str, Any]:
    """Execute a node. With `announces`, settings that a resume changed are first checked."""
    run = Run(Settings.stored(state["settings"]), options)
    folder, length = run.folder, state.get("transcript", 0)
    with transcript.appending(folder.transcript, length) as file:
        update = upgrade_state(state, folder)
        state = state | update
        context = Context(run, state, file, [each for each in (stream, options.listener) if each])
        log = context.log
        if transcript.is_cut_short(folder.transcript, length):
            _restore_events(state, run, EventLog(file, context.budget, []))
        if announces and _settings_changed(state, run):
            check_settings(options, Settings.stored(state["announced"]).changed(state["settings"]))
            announce(run, log, resumed=True)
            update["announced"] = run.settings.model_dump()

        returned = _call(node, state | _observe(state, context), context)
        if remembered := returned.pop("memory", None):
            context.memory.append(remembered)
        update |= returned
        # After the run's last event, whoever sends to the inbox also delivers again.
        observed = {} if "end" in log.kinds else _observe(state | update, context)
        if question := update.get("question"):
            log.add(Question(question))
            update["result"] = read_result(folder)
        if log.kinds & (_REPORTED_SOON | _REPORTED_AT_ONCE):
            refresh_report(folder, log.warn, always=bool(log.kinds & _REPORTED_AT_ONCE))
        totals = observed | context.totals()
    return {key: value for key, value in totals.items() if state.get(key) != value} | update


def _call(node: Node, state: Any, context: Context) -> Update:
    """The node's update. A stop or a spent budget cuts it short, and becomes the update."""
    try:
        with stoppable(context.inbox.must_stop):
            return node(state, context)
    except Stopped:
        if not state.get("announced"):  # There is no state to end, so a resume prepares again.
            raise Stopped("The run was stopped before it had begun.") from None
        return {"stop": STOPPED}
    except BudgetSpent as spent:
        return {"stop": str(spent)}
    except KeyboardInterrupt:
        stop_workers(context.run.folder)
        raise


def _observe(state: Any, context: Context) -> dict[str, Any]:
    """What changes outside the graph, put in the state so that routers can read it."""
    if state.get("announced"):
        context.inbox.peek()
    idle = bool(state.get("running")) and not has_workers(context.run)
    return {"inbox_seen": context.inbox.seen, "workers_idle": idle}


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
