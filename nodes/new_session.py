"""A new session: the Scientist forgets, the gate closes, and the briefing comes from the files."""

from socratic.agents.budget import Budget
from socratic.agents.run import Run
from socratic.experiments.outputs import keep_outputs
from socratic.experiments.progress import (
    experiments_left,
    reason_to_end,
    sessions_without_score,
)
from socratic.experiments.records import write_overview
from socratic.experiments.search import linear, tree
from socratic.experiments.search.workers import workers_of
from socratic.nodes.context import Context
from socratic.run.events import Session
from socratic.run.prompts import notice, prompt
from socratic.run.state import ResearchState, Update
from socratic.tools.sandbox.kernel import stop_kernel
from socratic.tools.sandbox.machine import describe


def new_session(state: ResearchState, context: Context) -> Update:
    if reason_to_end(state):  # A resume has lowered a budget.
        return {}
    run = context.run
    stop_kernel(run.sandbox)
    keep_outputs(run, context.log)
    begin_session = tree.begin_session if run.settings.search == "tree" else linear.begin_session
    starting_point, update = begin_session(state, context.scorer, state["session"] + 1)
    return brief_scientist(state, context, starting_point, update)


def brief_scientist(
    state: ResearchState, context: Context, starting_point: str, update: Update
) -> Update:
    """Begin a session in the workspace as it is. `update` is what its kind of search needs."""
    run, number = context.run, state["session"] + 1
    why = state["session_over"] or "the Scientist forgets"
    context.log.add(Session(number, why, update.get("move")))
    text = _briefing(state, run, context.budget, number, starting_point)
    briefing = notice(text) | {"pinned": True}
    return update | {
        "session": number,
        "session_setup": session_setup(run),
        "session_over": None,
        "sessions_without_score": sessions_without_score(state),
        "conversation": {"anew": [briefing]},
        "unread": state.get("notes", []),
        "idle_turns": 0,
        "strikes": 0,
        "variables": False,
    }


def session_setup(run: Run) -> str:
    """The Scientist's model, way of calling tools, advisor and search. A change ends a session."""
    settings = run.settings
    model = run.options.model_name("scientist", settings)
    search = " tree" if settings.search == "tree" else ""
    return f"{model} {settings.tool_calls} {settings.advisor}{search}"


def _briefing(
    state: ResearchState, run: Run, budget: Budget, number: int, starting_point: str
) -> str:
    folder, overview = run.folder, write_overview(run, state["experiments"], state["rejected"])
    worker = workers_of(run).hardware if run.settings.search == "tree" else None
    return prompt(
        "briefing",
        task=(folder.briefing / "task.md").read_text("utf-8"),
        overview=overview,
        starting_point=starting_point,
        best=(folder.briefing / "best_score.txt").read_text("utf-8"),
        machine=describe(run.sandbox, worker),
        settings=run.settings,
        session=number,
        closing=bool(reason_to_end(state)),
        experiments=experiments_left(state),
        minutes=int(budget.seconds_left() / 60),
        tokens=budget.tokens,
        cost=budget.cost,
    )
