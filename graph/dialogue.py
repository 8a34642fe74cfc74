"""The dialogue. Two analysts take turns, and Plato reads each turn and must pass the answer.

A turn lasts until the analyst replies without a call, or proposes an answer. Plato then replies
`[OK]` or objects. The run ends when he passes a proposed answer, or when a budget is spent.
"""

from langgraph.graph import END, START, StateGraph
from langgraph.types import Checkpointer

from socratic.agents.agent import MOST_STRIKES
from socratic.agents.options import GraphOptions, Models, Tools
from socratic.graph.schemas import DialogueChannels, DialogueInput, Output
from socratic.graph.step import Graph, add_nodes, compile_graph
from socratic.nodes.analyst import analyst
from socratic.nodes.dialogue_tools import tools
from socratic.nodes.human import answer_agent
from socratic.nodes.plato import MOST_REPLIES, plato
from socratic.nodes.prepare import prepare_dialogue
from socratic.nodes.wrap_up import wrap_up
from socratic.run.settings import Settings
from socratic.run.state import DialogueState


def build_dialogue_graph(
    checkpointer: Checkpointer = None, *, models: Models | None = None, tools: Tools = ()
) -> Graph:
    """The compiled dialogue graph.

    `models` maps `socrates`, `scientist` (Theaetetus) or `proofreader` (Plato) to a chat model, in
    place of the one that the settings name. `tools` are added to everyone's, and run unconfined.
    """
    return dialogue_graph(GraphOptions("dialogue", models, tools), checkpointer)


def dialogue_graph(options: GraphOptions, checkpointer: Checkpointer) -> Graph:
    graph = StateGraph(DialogueChannels, Settings, input_schema=DialogueInput, output_schema=Output)
    add_nodes(
        graph,
        options,
        prepare=prepare_dialogue,  # Takes the question or a follow-up, with its files.
        socrates=analyst,
        scientist=analyst,  # Theaetetus.
        proofreader=plato,
        tools=tools,  # Answers one call.
        human=answer_agent,
        wrap_up=wrap_up,
    )
    graph.add_edge(START, "start")
    graph.add_edge("start", "prepare")
    graph.add_conditional_edges(
        "prepare",
        after_prepare,
        {
            "to Socrates": "socrates",
            "to Theaetetus": "scientist",
            "to Plato": "proofreader",
            "ask the person": "human",
        },
    )
    for name in ("socrates", "scientist"):
        graph.add_conditional_edges(
            name, after_analyst, {"call": "tools", "turn over": "proofreader", "unusable": name}
        )
    graph.add_conditional_edges(
        "tools",
        after_tools,
        {
            "to Socrates": "socrates",
            "to Theaetetus": "scientist",
            "to Plato": "proofreader",
            "next call": "tools",
            "ask the person": "human",
        },
    )
    graph.add_conditional_edges(
        "proofreader",
        after_plato,
        {
            "answer [OK], or budget spent": "wrap_up",
            "to Socrates": "socrates",
            "to Theaetetus": "scientist",
            "call": "tools",
            "unclear": "proofreader",
        },
    )
    graph.add_edge("human", "tools")
    graph.add_edge("wrap_up", END)
    return compile_graph(graph, checkpointer, "dialogue")


def after_prepare(state: DialogueState) -> str:
    if state["question"]:
        return "ask the person"
    return "to Plato" if state["proposal"] or state["stop"] else _to_analyst(state)


def after_analyst(state: DialogueState) -> str:
    if state["pending"]:
        return "call"
    return "unusable" if 0 < state["strikes"] < MOST_STRIKES and not state["stop"] else "turn over"


def after_tools(state: DialogueState) -> str:
    """Whoever called a tool speaks again, unless the turn is over."""
    if state["question"]:
        return "ask the person"
    if state["pending"]:
        return "next call"
    too_long = state["replies"] >= MOST_REPLIES or state["strikes"] >= MOST_STRIKES
    if state["speaker"] == "proofreader" or state["proposal"] or too_long:
        return "to Plato"
    return _to_analyst(state)


def after_plato(state: DialogueState) -> str:
    if state["stop"]:
        return "answer [OK], or budget spent"
    if state["pending"]:
        return "call"
    return "unclear" if state["aside"] else _to_analyst(state)


def _to_analyst(state: DialogueState) -> str:
    return "to Socrates" if state["analyst"] == "socrates" else "to Theaetetus"
