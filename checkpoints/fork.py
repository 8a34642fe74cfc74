"""Copying a run as it was after one of its experiments. The source is only read."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from socratic.agents.memory import MemoryFile
from socratic.agents.run import Run
from socratic.checkpoints.saver import open_saver
from socratic.experiments import records, stored_code
from socratic.experiments.outputs import fork_outputs
from socratic.experiments.progress import retrying
from socratic.experiments.revision import match_state
from socratic.experiments.scorers import workspace_of
from socratic.experiments.snapshots import GIT_FILES, ORIGINAL, Snapshots
from socratic.experiments.workspace import Workspace
from socratic.nodes.startup import reserve
from socratic.run.errors import InputError
from socratic.run.folder import Manifest, RunFolder, remove
from socratic.run.locks import hold
from socratic.run.result import BASELINE
from socratic.run.transcript import append, appending, read_events


@contextmanager
def building(fork: RunFolder, manifest: Manifest) -> Iterator[None]:
    """Fill a fork's folder. The manifest comes last, so until then the folder is not a run."""
    if fork.manifest.exists() or not fork.unfinished_fork.exists():
        reserve(fork, fork.unfinished_fork)
    with hold(fork.lock):
        if fork.manifest.exists():
            raise InputError(f"Another process has just made a run in {fork.root}.")
        for left_by_a_killed_fork in fork.contents():
            remove(left_by_a_killed_fork)
        fork.unfinished_fork.write_text(json.dumps(manifest, indent=2) + "\n")
        yield
        fork.unfinished_fork.replace(fork.manifest)


def copy_checkpoints(source: RunFolder, database: Path, experiment: int) -> dict[str, Any]:
    """Copy the checkpoints up to the one after an experiment, and return the state in that one."""
    # SQLite writes beside any database that it opens, so it gets only the copy.
    for suffix in ("", "-wal"):
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{source.checkpoints}{suffix}", f"{database}{suffix}")
    with open_saver(database) as saver:
        state = saver.rewind(source.read_manifest()["thread"], experiment)
    if not state:
        advice = " To go back to before the first, start a new run." if experiment < 1 else ""
        raise InputError(
            f"{source.root} has no checkpoint after an experiment {experiment}.{advice}"
        )
    return state


def copy_files(source: RunFolder, run: Run, state: Any) -> None:
    """Copy the task, and all that had been recorded when the run was in that state."""
    fork, experiments = run.folder, state["experiments"]
    for name in ("data", "briefing"):
        shutil.copytree(source.root / name, fork.root / name, symlinks=True)
    later = shutil.ignore_patterns("experiments", "refit*", "trial*", "measuring", "*.log")
    shutil.copytree(source.sealed, fork.sealed, symlinks=True, ignore=later)
    fork.baseline_seconds.write_text(str(state.get("baseline_seconds", 0)))
    _copy_history(source, fork, state)
    match_state(run, state)  # A later drop or split is undone.
    fork_outputs(source, fork)

    workspace = workspace_of(run)
    _copy_records(source, workspace, state)
    if run.task.measures_edits and not retrying(state):  # An edit that was no gain had been undone.
        workspace.lay_out(best["id"] if (best := run.best(experiments)) else 0)
    else:
        workspace.lay_out(experiments[-1]["id"])
    records.write_answers(fork, MemoryFile(fork, state.get("memory_length", 0)).read())
    records.write_overview(run, experiments, state["rejected"])


def _copy_history(source: RunFolder, fork: RunFolder, state: Any) -> None:
    """The transcript, long outputs and Socrates's memory as they were, and the person's inbox."""
    with source.transcript.open("rb") as events:
        fork.transcript.write_bytes(events.read(state["transcript"]))
    if length := state.get("memory_length"):
        fork.memory.write_bytes(source.memory.read_bytes()[:length])
    fork.tool_output.mkdir()
    for output in source.tool_output.glob("[0-9]*.txt"):  # Named after its place in the transcript.
        if int(output.stem) < state["transcript"]:
            shutil.copyfile(output, fork.tool_output / output.name)
    # Every note holds in a fork, however late it came, and so do its experiments' exclusions.
    # A later drop does not, so that a fork can bring a column back.
    ids = [each["id"] for each in state["experiments"]]
    with appending(fork.inbox) as file:
        for place, entry in enumerate(read_events(source.inbox)):
            came_before = place < state.get("inbox_seen", state.get("inbox", 0))
            if came_before or entry["kind"] == "told" or entry.get("id") in ids:
                append(file, entry)


def _copy_records(source: RunFolder, workspace: Workspace, state: Any) -> None:
    fork, running = workspace.run.folder, state.get("running", [])
    copy_snapshots = partial(Snapshots(source).copy_to, workspace.snapshots)
    unsettled = {each["id"]: each["review"] for each in (*running, *state.get("to_mend", []))}
    reviews = filter(None, [state["review"], *unsettled.values()])
    copy_snapshots([ORIGINAL, GIT_FILES, *(each["code"] for each in reviews if "code" in each)])
    for home in (RunFolder.record, RunFolder.sealed_record):
        if home(source, BASELINE).exists():  # It runs again if the fork's tables are others.
            shutil.copytree(home(source, BASELINE), home(fork, BASELINE))
    copy_snapshots([stored_code.source_snapshot(BASELINE), stored_code.fitted_snapshot(BASELINE)])
    for each in state["experiments"]:
        number, attempts = each["id"], each["attempts"]
        shutil.copytree(source.record(number), fork.record(number))
        copy_snapshots(stored_code.launched_snapshot(number, n) for n in range(1, attempts + 1))
        if number in unsettled:
            _forget_later_attempts(workspace, number, attempts)
            continue
        if source.sealed_record(number).exists():
            shutil.copytree(source.sealed_record(number), fork.sealed_record(number), symlinks=True)
        kinds = (
            stored_code.code_snapshot,
            stored_code.fitted_snapshot,
            stored_code.scored_snapshot,
        )
        copy_snapshots(name_for(number) for name_for in kinds)
    for attempt in running:  # It runs again in the fork, under its approval.
        number, attempts = attempt["id"], attempt["review"]["attempts"] + 1
        copy_snapshots([stored_code.launched_snapshot(number, attempts)])
        stored_code.restore_launched(fork, number, attempts)
        workspace.begin_attempt(attempt)


def _forget_later_attempts(workspace: Workspace, number: int, attempts: int) -> None:
    """Take the record of an experiment that was mended later back to this failure."""
    record = workspace.run.folder.record(number)
    for name in ("log", "score"):
        with suppress(FileNotFoundError):
            (record / f"{name}.{attempts}.txt").replace(record / f"{name}.txt")
        (record / f"{name}.{attempts + 1}.txt").unlink(missing_ok=True)
    stored_code.restore_launched(workspace.run.folder, number, attempts)
    workspace.record_code(number)
