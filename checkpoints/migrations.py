"""Reading what format 1 stored. Its state is upgraded by the first step that runs on it."""

from typing import Annotated, Any

from socratic.agents.memory import MemoryFile
from socratic.experiments.records import write_answers
from socratic.run.folder import RunFolder
from socratic.run.state import Entry, ResearchState, add_entries


class StoredResearchState(ResearchState):
    """The state with the keys that only format 1 wrote. LangGraph loads no undeclared key."""

    memory: Annotated[list[Entry], add_entries]
    seat: str | None
    barren_sessions: int


def upgrade(state: dict[str, Any], folder: RunFolder, memory: MemoryFile) -> dict[str, Any]:
    """The update that brings a state to the current format. It is empty for a current one."""
    if state.get("seat") is None:
        return {}
    folder.write_manifest(folder.read_manifest())
    memory.append(state["memory"])
    write_answers(folder, state["memory"])
    return {
        "memory": {"anew": []},
        "seat": None,
        "session_setup": state["seat"],
        "sessions_without_score": state["barren_sessions"],
        "review": _upgrade_review(state["review"]),
    }


def upgrade_middleware(stored: dict[str, Any]) -> dict[str, Any]:
    """The state of `SocratesMiddleware`, with the current names of its keys."""
    renamed = {"ungated_calls" if key == "looking" else key: stored[key] for key in stored}
    return renamed | {"review": _upgrade_review(stored.get("review"))}


def _upgrade_review(review: Any) -> Any:
    return review and {"tool_outputs" if key == "looks" else key: review[key] for key in review}
