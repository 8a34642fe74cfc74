"""Bringing a run that an earlier version stored to the current format.

The folder is upgraded when it is opened. The state may be in any checkpointer, so it is upgraded
by the first step that runs on it. A kill can cut an upgrade short, so each part can run twice.
"""

from pathlib import Path
from typing import Any

from socratic.run.errors import InputError
from socratic.run.folder import FORMAT, RunFolder
from socratic.run.locks import is_live, lock
from socratic.run.result import REFIT, read_result
from socratic.run.transcript import read_events

_BEFORE_FORMAT_3: dict[str, Any] = {"baseline": False}  # How a run behaved without these settings.


def open_run(path: str | Path) -> RunFolder:
    """An existing run, in the current format. To only read its transcript, use `RunFolder.open`."""
    folder = RunFolder.open(path)
    if folder.read_manifest()["format"] < FORMAT:
        if is_live(folder):
            raise InputError(f"An earlier version of socratic is running {path}. Stop it first.")
        try:
            _upgrade_folder(folder)
        except OSError as error:
            raise InputError(
                f"{path} is from an earlier version, and cannot be upgraded where it is "
                f"({error.strerror}). Copy it to a folder that you can write to."
            ) from None
    return folder


def open_to_go_on(path: str | Path) -> RunFolder:
    """The same, for resuming, forking or steering it."""
    folder = open_run(path)
    if not folder.checkpoints.exists() and read_result(folder)["reason"] == REFIT:
        raise InputError(
            f"{path} is a refit, which has no research of its own. Change the run that it came "
            "from, and refit that again."
        )
    return folder


def _upgrade_folder(folder: RunFolder) -> None:
    with folder.manifest.open("rb") as file:
        lock(file, wait=True)  # Another process may be upgrading it.
        manifest = folder.read_manifest()
        has_task = (folder.briefing / "task.md").exists()  # Not a dialogue, nor a failed start.
        if has_task and manifest["format"] < 2:
            _folder_to_format_2(folder)
        if has_task and manifest["format"] < 3:
            _folder_to_format_3(folder)
        if manifest["format"] < FORMAT:
            settings = _BEFORE_FORMAT_3 | manifest["settings"]
            folder.write_manifest(manifest | {"format": FORMAT, "settings": settings})


def _folder_to_format_2(folder: RunFolder) -> None:
    """Format 1 kept plain copies of the code, and no mark that holdout scores had been shown."""
    from socratic.experiments.snapshots import Snapshots
    from socratic.experiments.stored_code import code_snapshot, scored_snapshot

    snapshots = Snapshots(folder)
    for code in folder.experiments.glob("[0-9]*/code"):
        number = int(code.parent.name)
        snapshots.take(code_snapshot(number), code)
        if (scored := folder.sealed_record(number) / "workspace").exists():
            snapshots.take(scored_snapshot(number), scored)
    if any(any((each.get("holdouts") or {}).values()) for each in read_events(folder.transcript)):
        folder.holdout_shown.touch()


def _folder_to_format_3(folder: RunFolder) -> None:
    """Format 2 had no schema, and showed the Scientist the rows to score."""
    from socratic.experiments.delivery.upgrade import upgrade_tables_and_models
    from socratic.tasks.schema import rebuild_schema
    from socratic.tasks.task import Task

    upgrade_tables_and_models(folder)
    if Task.load(folder).labelled:
        rebuild_schema(folder)


def upgrade_state(state: dict[str, Any], folder: RunFolder) -> dict[str, Any]:
    """The update that brings a state to the current format. It is empty for a current one."""
    if state.get("format") == FORMAT:
        return {}
    _upgrade_folder(folder)
    update = _state_to_format_2(state, folder) if state.get("seat") is not None else {}
    return update | _state_to_format_3(state | update, folder) | {"format": FORMAT}


def _state_to_format_2(state: dict[str, Any], folder: RunFolder) -> dict[str, Any]:
    """Socrates's memory moves from the state to a file, and three keys get new names."""
    from socratic.agents.memory import MemoryFile
    from socratic.experiments.records import write_answers

    memory = MemoryFile(folder, 0)
    memory.append(state["memory"])
    write_answers(folder, state["memory"])
    return {
        "memory": {"anew": []},
        "memory_length": memory.length,
        "seat": None,
        "session_setup": state["seat"],
        "sessions_without_score": state["barren_sessions"],
        "review": _renamed(state["review"], {"looks": "tool_outputs"}),
    }


def _state_to_format_3(state: Any, folder: RunFolder) -> dict[str, Any]:
    """The journal named a call by the transcript's length, and a review had `minutes`."""
    from socratic.agents.journal import Journal, journal_of_call

    if state.get("pending"):
        earlier = Journal(folder.journal, [state["transcript"], state["pending"][0]])
        earlier.rename(journal_of_call(state, folder).key)
    update = dict.fromkeys(("inbox", "inbox_seen"), state.get("inbox", 0))
    update["settings"] = state["settings"] | _BEFORE_FORMAT_3
    if state.get("review"):
        update["review"] = _upgrade_review(state["review"])
    for key in ("running", "to_mend"):
        if state.get(key):
            update[key] = [
                each | {"review": _upgrade_review(each["review"])} for each in state[key]
            ]
    return update


def upgrade_standalone(stored: dict[str, Any]) -> dict[str, Any]:
    """The stored state of a review outside the graph, with the current names of its keys."""
    renamed: dict[str, Any] = _renamed(stored, {"looking": "ungated_calls"})
    return renamed | {"review": _upgrade_review(stored.get("review"))}


def _upgrade_review(review: Any) -> Any:
    return _renamed(review, {"looks": "tool_outputs", "minutes": "sections"})


def _renamed(stored: Any, names: dict[str, str]) -> Any:
    return stored and {names.get(key, key): value for key, value in stored.items()}
