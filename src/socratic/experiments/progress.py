"""How far a research run has come. Pure functions of the state, for nodes and routers alike."""

from socratic.run.result import STOPPED
from socratic.run.settings import NO_MODEL
from socratic.run.state import Attempt, Experiment, ResearchState, Stage
from socratic.run.transcript import Event

LAUNCHED = "its experiment was launched"  # Why a session of a tree search is over.
SETUP_CHANGED = "the model or the advisor changed"
_MOST_SESSIONS_WITHOUT_SCORE = 3


def retrying(state: ResearchState) -> bool:
    """Whether the last experiment failed and may still be mended."""
    return bool(state["review"] and state["review"]["attempts"])


def failed_experiment(state: ResearchState) -> Experiment:
    """The one whose retries the open gate is for."""
    if move := state.get("move"):
        return next(each for each in state["experiments"] if each["id"] == move["parents"][0])
    return state["experiments"][-1]


def in_session(state: ResearchState) -> list[Experiment]:
    return [each for each in state["experiments"] if each["session"] == state["session"]]


def experiments_begun(state: ResearchState) -> int:
    ended = {each["id"] for each in state["experiments"]}
    return len(ended.union(each["id"] for each in state.get("running", [])))


def experiments_left(state: ResearchState) -> int:
    return int(state["settings"]["experiments"]) - experiments_begun(state)


def mendable(state: ResearchState) -> list[Attempt]:
    """The failed attempts with retries left. A change of advisor voids them."""
    advisor = state["settings"]["advisor"]
    return [each for each in state.get("to_mend", []) if each.get("advisor") == advisor]


def excluding(experiments: list[Experiment], numbers: list[int], why: str) -> list[Experiment]:
    return [each | {"excluded": why} if each["id"] in numbers else each for each in experiments]


def with_exclusions(experiments: list[Experiment], inbox: list[Event]) -> list[Experiment]:
    for entry in inbox:
        if entry["kind"] == "excluded":
            experiments = excluding(experiments, [entry["id"]], entry["why"])
    return experiments


def has_room_for_session(state: ResearchState) -> bool:
    """Whether a new session would have an experiment to run, and a worker to run it."""
    free = len(state.get("running", [])) < int(state["settings"].get("workers", 1))
    return free and (experiments_left(state) > 0 or bool(mendable(state)))


def session_is_over(state: ResearchState) -> bool:
    """Whether this session has ended, alone or with the whole run."""
    if state.get("closing"):  # The last turn has no experiments to count.
        return bool(state["stop"] or state["session_over"])
    full = len(in_session(state)) >= int(state["settings"]["experiments_per_session"])
    spent = (full or experiments_left(state) <= 0) and not retrying(state)
    return bool(state["stop"] or state["session_over"] or spent)


def sessions_without_score(state: ResearchState) -> int:
    """In a row, with the one that has just ended. One that a resume ended does not count."""
    scored = any(each["status"] == "scored" for each in in_session(state))
    if scored or state["session_over"] == LAUNCHED:
        return 0
    counts = bool(state["session_setup"]) and state["session_over"] != SETUP_CHANGED
    return state["sessions_without_score"] + counts


def reason_to_end(state: ResearchState) -> str | None:
    """Why no further session can begin. Ask it once every worker's result is in."""
    if state["stop"]:
        return state["stop"]
    if state["settings"].get("scientist_model") == NO_MODEL:
        return "baseline"
    if closing := state.get("closing"):
        return closing["reason"]
    if not has_room_for_session(state):  # Only for want of time is an attempt left unstarted.
        return "hours" if state.get("running") else "experiments"
    return "stalled" if sessions_without_score(state) >= _MOST_SESSIONS_WITHOUT_SCORE else None


def must_steer(state: ResearchState) -> bool:
    """Whether the person has sent something that the run has yet to act on."""
    return state["inbox_seen"] > state["inbox"] and state["stop"] != STOPPED


def stage(state: ResearchState) -> Stage | None:
    return state["review"]["stage"] if state["review"] else None


def is_approved(state: ResearchState) -> bool:
    return bool(state["review"] and state["review"]["approved"])


def under_review(state: ResearchState) -> bool:
    """Whether the Scientist is waiting for a verdict."""
    return stage(state) in ("due", "drafted", "deadlocked")
