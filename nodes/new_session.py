"""A new session: the Scientist forgets, the gate closes, and the briefing comes from the files."""

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.outputs import keep_outputs
from socratic.experiments.progress import (
    LAUNCHED,
    experiments_left,
    has_room_for_session,
    in_session,
)
from socratic.experiments.records import write_overview
from socratic.experiments.scorers.scorer import Scorer
from socratic.experiments.search import linear, tree
from socratic.experiments.search.workers import workers_of
from socratic.run.events import Session
from socratic.run.prompts import notice, prompt
from socratic.run.state import ResearchState, Update
from socratic.tools.sandbox.kernel import stop_kernel
from socratic.tools.sandbox.machine import describe

_MOST_SESSIONS_WITHOUT_SCORE = 3


def new_session(
    state: ResearchState, run: Run, log: EventLog, budget: Budget, scorer: Scorer
) -> Update:
    is_tree = run.settings.search == "tree"
    if is_tree and (collected := tree.collect(state, scorer)):
        return collected | {"collecting": True}
    if state["stop"]:
        return {"collecting": False}
    without_score = _sessions_without_score(state, run)
    if reason := _reason_to_stop(state, without_score):
        # What is still running is waited for.
        return {"stop": reason, "review": None, "collecting": is_tree}

    number = state["session"] + 1
    stop_kernel(run.sandbox)
    keep_outputs(run, log)
    begin_session = tree.begin_session if is_tree else linear.begin_session
    starting_point, update = begin_session(state, scorer, number)
    log.add(Session(number, state["session_over"] or "the Scientist forgets", update.get("move")))
    briefing = notice(_briefing(state, run, budget, number, starting_point)) | {"pinned": True}
    return update | {
        "session": number,
        "session_setup": session_setup(run),
        "session_over": None,
        "sessions_without_score": without_score,
        "conversation": {"anew": [briefing]},
        "unread": state.get("notes", []),
        "idle_turns": 0,
        "strikes": 0,
        "variables": False,
        "collecting": False,
    }


def session_setup(run: Run) -> str:
    """The Scientist's model, way of calling tools, advisor and search. A change ends a session."""
    settings = run.settings
    model = run.options.model_name("scientist", settings)
    search = " tree" if settings.search == "tree" else ""
    return f"{model} {settings.tool_calls} {settings.advisor}{search}"


def _sessions_without_score(state: ResearchState, run: Run) -> int:
    """In a row. One that a change of settings ended does not count."""
    scored = any(each["status"] == "scored" for each in in_session(state))
    if scored or state["session_over"] == LAUNCHED:
        return 0
    return state["sessions_without_score"] + (state["session_setup"] == session_setup(run))


def _reason_to_stop(state: ResearchState, without_score: int) -> str | None:
    if not has_room_for_session(state):  # Only for want of time is an attempt left unstarted.
        return "hours" if state.get("running") else "experiments"
    return "stalled" if without_score >= _MOST_SESSIONS_WITHOUT_SCORE else None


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
        experiments=experiments_left(state),
        minutes=int(budget.seconds_left() / 60),
        tokens=budget.tokens,
        cost=budget.cost,
    )
