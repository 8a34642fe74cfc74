"""The research protocol. The Scientist proposes, Socrates asks, and the gate waits for approval.

The gate starts closed. `[APPROVED]` opens it for one scored experiment (a failed attempt may be
retried twice), and a new plan or a new session closes it again. Socrates has no tools, and only its
questions reach the Scientist. The Scientist forgets between sessions, and Socrates remembers.

A plan that `--rounds` verdicts do not approve is a deadlock. It is rejected, unless the user chose
`--on-deadlock proceed` or `ask`. What runs through that choice, or under the control conditions
(`--advisor baseline-pi` and `none`), is recorded as not approved. Only `ask` takes the `deadlock`
edge. The Scientist learns of a rejection, or of going ahead, with the last questions.

Where things happen:

- A table's `baseline` runs first, with no model, and again when the tables change.
- An experiment runs and is scored in `experiment` (see `experiments/search/` and `scorers/`).
- Under `--search tree`, `experiment` only queues it, which ends the session. `collect` then starts
  a worker process that runs and scores it, and records the results as they come.
- The Scientist retracts an experiment, drops a column or splits the rows again in `tools`. What the
  person sends is acted on in `steer`, before any further request. See `nodes/rulings.py` for both.
- When the experiments or a budget are spent, `closing` gives the Scientist a last turn. Its report
  takes the same path as a plan. Questions that stay open go to the user with the result.
- Every run ends in `wrap_up`. It delivers (see `experiments/delivery/`), and only then are there
  holdout scores.

A resume enters at the Scientist, who says nothing while a call or a verdict is due.
"""

from langgraph.graph import END, START, StateGraph
from langgraph.types import Checkpointer

from socratic.agents.options import GraphOptions, Models, Tools
from socratic.experiments.progress import (
    is_approved,
    must_steer,
    reason_to_end,
    session_is_over,
    stage,
    under_review,
)
from socratic.graph.schemas import Output, ResearchChannels, ResearchInput
from socratic.graph.step import Graph, add_nodes, compile_graph
from socratic.nodes.baseline import baseline, baseline_is_due
from socratic.nodes.closing import closing
from socratic.nodes.collect import collect
from socratic.nodes.control import control, is_controls_turn
from socratic.nodes.experiment import experiment, may_run_experiment
from socratic.nodes.human import human
from socratic.nodes.new_session import new_session
from socratic.nodes.prepare import prepare_research
from socratic.nodes.proofreader import proofreader
from socratic.nodes.scientist import scientist
from socratic.nodes.socrates import socrates
from socratic.nodes.steer import steer
from socratic.nodes.tools import tools
from socratic.nodes.wrap_up import wrap_up
from socratic.run.settings import Settings
from socratic.run.state import ResearchState


def build_research_graph(
    checkpointer: Checkpointer = None, *, models: Models | None = None, tools: Tools = ()
) -> Graph:
    """The compiled research graph.

    `models` maps `scientist`, `socrates` or `proofreader` to a chat model, in place of the one
    that the settings name. `tools` are added to the Scientist's, and run unconfined.
    """
    return research_graph(GraphOptions("research", models, tools), checkpointer)


def research_graph(options: GraphOptions, checkpointer: Checkpointer) -> Graph:
    graph = StateGraph(ResearchChannels, Settings, input_schema=ResearchInput, output_schema=Output)
    add_nodes(
        graph,
        options,
        prepare=prepare_research,  # Seals the task's labels, or takes up a run that had ended.
        baseline=baseline,  # Scores a fixed script, for research to start from and to beat.
        new_session=new_session,  # The Scientist forgets, and is briefed from the files.
        scientist=scientist,  # Replies, once each of its calls has a result.
        tools=tools,  # Answers one call. It refuses `run_experiment` while the gate is closed.
        socrates=socrates,  # Approves the plan, or drafts questions.
        proofreader=proofreader,  # Withholds what is not a question, and advice in disguise.
        control=control,  # For studies: encourages in Socrates's place, and never approves.
        experiment=experiment,  # Runs and scores the command, which spends the approval.
        collect=collect,  # Starts a tree search's workers, and records their results.
        steer=steer,  # Acts on what the person has sent.
        human=human,  # Answers a question, plays Socrates or settles a deadlock.
        closing=closing,  # Gives the Scientist a last turn, and records its report's review.
        wrap_up=wrap_up,  # Delivers the best work, and reveals the holdout scores.
    )
    graph.add_edge(START, "start")
    graph.add_edge("start", "prepare")
    graph.add_edge("prepare", "baseline")
    graph.add_conditional_edges(
        "baseline", after_baseline, {"begin": "collect", "go on": "scientist"}
    )
    graph.add_edge("new_session", "scientist")
    graph.add_conditional_edges(
        "scientist",
        after_scientist,
        {
            "the person wrote": "steer",
            "run_experiment, gate open": "experiment",
            "other call": "tools",
            "session over": "collect",
            "plan, answers or report": "socrates",
            "the same, for the control": "control",
            "no call": "scientist",
        },
    )
    graph.add_conditional_edges(
        "tools",
        after_tools,
        {"result": "scientist", "ask the person": "human", "new tables": "baseline"},
    )
    graph.add_conditional_edges(
        "socrates",
        after_socrates,
        {
            "[APPROVED]": "scientist",
            "not approved": "proofreader",
            "ask the person": "human",
            "the person changed something": "steer",
            "budget spent": "collect",
        },
    )
    graph.add_conditional_edges(
        "proofreader",
        after_proofreader,
        {"questions, or budget spent": "scientist", "rewrite": "socrates", "deadlock": "human"},
    )
    graph.add_conditional_edges("human", after_human, {"review": "socrates", "answer": "scientist"})
    graph.add_edge("control", "scientist")
    graph.add_edge("experiment", "scientist")
    graph.add_conditional_edges(
        "steer", after_steer, {"done": "scientist", "new tables": "baseline"}
    )
    graph.add_conditional_edges(
        "collect",
        after_collect,
        {
            "the person wrote": "steer",
            "a worker's result": "collect",
            "workers restarted": "scientist",
            "next session": "new_session",
            "experiments over": "closing",
        },
    )
    graph.add_conditional_edges(
        "closing", after_closing, {"last turn": "scientist", "run over": "wrap_up"}
    )
    graph.add_edge("wrap_up", END)
    return compile_graph(graph, checkpointer, "research")


def after_baseline(state: ResearchState) -> str:
    """A run that waits for the person, or that a budget stopped, goes on where it was."""
    is_waiting = state["question"] or state["pending"]
    return "begin" if session_is_over(state) and not is_waiting else "go on"


def after_scientist(state: ResearchState) -> str:
    if must_steer(state):
        return "the person wrote"
    if may_run_experiment(state):
        return "run_experiment, gate open"
    if state["pending"]:
        return "other call"
    if (session_is_over(state) or state["workers_idle"]) and not state["question"]:
        return "session over"
    if is_controls_turn(state):
        return "the same, for the control"
    return "plan, answers or report" if under_review(state) else "no call"


def after_tools(state: ResearchState) -> str:
    if state["question"]:
        return "ask the person"
    return "new tables" if baseline_is_due(state) else "result"


def after_steer(state: ResearchState) -> str:
    return "new tables" if baseline_is_due(state) else "done"


def after_socrates(state: ResearchState) -> str:
    if state["stop"]:
        return "budget spent"
    if state["question"]:
        return "ask the person"
    if stage(state) == "drafted":
        return "not approved"
    return "[APPROVED]" if is_approved(state) else "the person changed something"


def after_proofreader(state: ResearchState) -> str:
    if state["question"]:
        return "deadlock"
    return "rewrite" if stage(state) == "due" else "questions, or budget spent"


def after_human(state: ResearchState) -> str:
    return "review" if under_review(state) else "answer"


def after_collect(state: ResearchState) -> str:
    if must_steer(state):
        return "the person wrote"
    if state["collecting"]:
        return "a worker's result"
    if not session_is_over(state):
        return "workers restarted"
    return "experiments over" if reason_to_end(state) else "next session"


def after_closing(state: ResearchState) -> str:
    return "run over" if state["stop"] else "last turn"
