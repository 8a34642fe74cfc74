"""A worker's process: it runs and measures one attempt of a tree search, in its own workspace."""

import gc
import io
import json
import socket
import sys
import time
from typing import Any

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.launch.local import Request, read_request
from socratic.experiments.scorers import scorer_of
from socratic.experiments.search.attempt import Command, run_attempt
from socratic.experiments.search.workers import ending_of
from socratic.experiments.stored_code import restore_launched
from socratic.run.errors import InputError, RunError
from socratic.run.folder import RunFolder, remove, write_whole
from socratic.run.locks import lock
from socratic.run.result import latest_experiments
from socratic.run.settings import Settings
from socratic.run.state import Attempt
from socratic.run.transcript import Event, read_events
from socratic.tools.sandbox import process


def main() -> None:
    gc.freeze()  # Or the exit spends a third of a second on what was imported.
    try:
        work(read_request())
    except (InputError, RunError, OSError) as error:
        sys.exit(" ".join(str(error).split()))


def work(request: Request) -> None:
    attempt: Attempt = request["attempt"]
    run = Run(Settings.stored(request["settings"]), worker_for=attempt["id"])
    if request["confined"] and not run.sandbox.confined:
        host = socket.gethostname()
        raise RunError(f"{host} cannot confine code. Use other nodes, or --sandbox none.")
    run.folder.own.mkdir(parents=True, exist_ok=True)
    with (run.folder.own / "lock").open("ab") as file:
        lock(file, wait=True)  # A worker on a lost node may still be at this attempt.
        if not ending_of(run.folder, attempt).exists():
            _run(run, attempt, request)


def _run(run: Run, attempt: Attempt, request: Request) -> None:
    folder = run.folder

    def recorded() -> list[Any]:
        return latest_experiments(read_events(folder.transcript))

    budget = Budget(run, {"seconds": request["seconds"], "experiments": recorded()})
    budget.charge(max(time.time() - request["clock"], 0))  # The time that it waited for a node.
    events: list[Event] = []
    scorer = scorer_of(run, EventLog(io.BytesIO(), budget, [events.append]), budget)
    ran = folder.own / "ran.json"

    def once(command: Command) -> Any:
        if not ran.exists():
            write_whole(ran, json.dumps(command(lambda: None)))
        return json.loads(ran.read_bytes())

    if not ran.exists():
        _set_up(folder, attempt)
    ending = run_attempt(attempt, scorer, once, recorded)
    ending.events = events
    ending.save(ending_of(folder, attempt))
    process.release(folder.workspace)
    for path in (folder.workspace, folder.scratch, ran):
        remove(path)


def _set_up(folder: RunFolder, attempt: Attempt) -> None:
    """Make the workspace as the Scientist left it, with the same folders beside it."""
    for shared in (folder.data, folder.briefing, folder.experiments, folder.tool_output):
        remove(folder.own / shared.name)
        (folder.own / shared.name).symlink_to(f"../../{shared.name}")
    restore_launched(folder, attempt["id"], attempt["review"]["attempts"] + 1)


if __name__ == "__main__":
    main()
