"""How the nodes become a LangGraph graph."""

from functools import partial
from typing import Any

from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Checkpointer, interrupt

from socratic.agents.options import GraphOptions
from socratic.graph.step import Node, parameters, run_step
from socratic.nodes.start import start
from socratic.run.settings import Settings

Graph = CompiledStateGraph[Any, Settings, Any, Any]
Builder = StateGraph[Any, Settings, Any, Any]


def add_nodes(graph: Builder, options: GraphOptions, prepare: Node, **nodes: Node) -> None:
    """Add `start`, which stores the settings, then `prepare` and the others under their names."""
    graph.add_node("start", partial(start, options=options))
    graph.add_node("prepare", partial(_step, prepare, options, prepares=True))
    for name, node in nodes.items():
        graph.add_node(name, partial(_step, node, options))


def _step(
    node: Node,
    options: GraphOptions,
    state: Any,
    runtime: Runtime[Settings],
    prepares: bool = False,
) -> dict[str, Any]:
    answer = None
    if "answer" in parameters(node):  # An interrupted node restarts, so this comes first.
        answer = str(state.get("reply") or interrupt(state["question"])).strip()
    return run_step(node, state, options, runtime.stream_writer, prepares=prepares, answer=answer)


def compile_graph(graph: Builder, checkpointer: Checkpointer, name: str) -> Graph:
    # The budgets end a run, so LangGraph's count of steps must not. And its default durability
    # lets a kill lose finished steps. Only this private key changes that default.
    durable = {"__pregel_durability": "sync"} if checkpointer else {}
    compiled = graph.compile(checkpointer, name=name)
    return compiled.with_config({"recursion_limit": 10**9, "configurable": durable})
