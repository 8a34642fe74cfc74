"""How far a research run has come. Pure functions of the state, for nodes and routers alike."""

from socratic.run.state import Attempt, Experiment, ResearchState, Stage
from socratic.run.transcript import Event

LAUNCHED = "its experiment was launched"  # Why a session of a tree search is over.


def retrying(state: ResearchState) -> bool:
    """Whether the last experiment failed and may still be mended."""
    return bool(state["review"] and state["review"]["attempts"])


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


def with_exclusions(experiments: list[Experiment], inbox: list[Event]) -> list[Experiment]:
    why = {entry["id"]: entry["why"] for entry in inbox if entry["kind"] == "excluded"}
    return [e | {"excluded": why[e["id"]]} if e["id"] in why else e for e in experiments]


def has_room_for_session(state: ResearchState) -> bool:
    """Whether a new session would have an experiment to run, and a worker to run it."""
    free = len(state.get("running", [])) < int(state["settings"].get("workers", 1))
    return free and (experiments_left(state) > 0 or bool(mendable(state)))


def session_is_over(state: ResearchState) -> bool:
    """Whether this session has ended, alone or with the whole run."""
    full = len(in_session(state)) >= int(state["settings"]["experiments_per_session"])
    spent = (full or experiments_left(state) <= 0) and not retrying(state)
    return bool(state["stop"] or state["session_over"] or spent)


def stage(state: ResearchState) -> Stage | None:
    return state["review"]["stage"] if state["review"] else None


def under_review(state: ResearchState) -> bool:
    """Whether the Scientist is waiting for a verdict."""
    return stage(state) in ("due", "drafted", "deadlocked")
