"""A worker's process: it runs and measures one attempt of a tree search, in its own workspace."""

import gc
import io
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from socratic.agents.budget import Budget
from socratic.agents.journal import Journal
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.launch.local import Request, read_request
from socratic.experiments.scorers import scorer_of
from socratic.experiments.search.attempt import Command, run_attempt
from socratic.experiments.search.workers import ending_of, has_ended
from socratic.experiments.stored_code import restore_launched
from socratic.run.errors import InputError, RunError
from socratic.run.folder import remove
from socratic.run.locks import lock, turns, wait_for_turn
from socratic.run.result import latest_experiments
from socratic.run.settings import Settings
from socratic.run.state import Attempt
from socratic.run.transcript import Event, read_events
from socratic.tools.sandbox import process
from socratic.tools.sandbox.policy import enforcement


def main() -> None:
    gc.freeze()  # Or the exit spends a third of a second on what was imported.
    try:
        work(read_request())
    except (InputError, RunError, OSError) as error:
        sys.exit(" ".join(str(error).split()))


def work(request: Request) -> None:
    attempt: Attempt = request["attempt"]
    run = Run(Settings.stored(request["settings"]), worker_for=attempt["id"])
    if request["confined"] and enforcement("auto") == "none":
        host = socket.gethostname()
        raise RunError(f"{host} cannot confine code. Use other nodes, or --sandbox none.")
    run.folder.own.mkdir(parents=True, exist_ok=True)
    with (run.folder.own / "lock").open("ab") as file:
        lock(file, wait=True)  # A worker on a lost node may still be at this attempt.
        if not has_ended(run.folder, attempt):
            _run(run, attempt, request)


def _run(run: Run, attempt: Attempt, request: Request) -> None:
    folder = run.folder

    def recorded() -> list[Any]:
        return latest_experiments(read_events(folder.transcript))

    budget = Budget(run, {"seconds": request["seconds"], "experiments": recorded()})
    budget.charge(max(time.time() - request["clock"], 0))  # The time that it waited for a node.
    events: list[Event] = []
    log = EventLog(io.BytesIO(), budget, [events.append])
    journal = Journal(folder.journal, "attempt")  # Each attempt gets an empty folder.
    if not journal.has_finished:
        _set_up(run, attempt)
    with _taking_turns(run, request) as wait_to_measure:

        def once(command: Command) -> Any:
            outcome = journal.once(command)
            wait_to_measure()
            return outcome

        ending = run_attempt(attempt, scorer_of(run, log, budget), once, recorded)
    ending.events = events
    ending.save(ending_of(folder, attempt))
    process.release(folder.workspace)
    for path in (folder.workspace, folder.scratch, folder.measuring, folder.journal):
        remove(path)


@contextmanager
def _taking_turns(run: Run, request: Request) -> Iterator[Callable[[], None]]:
    """Yield what waits until no other worker on this machine runs the user's commands.

    Those may bind a port or measure a time. In a codebase an experiment's own command often runs
    the benchmark too, so it does not run during a measurement either.
    """
    if request["own_gpu"] or not run.settings.score_command:
        yield lambda: None
        return
    with turns(run.folder) as file:
        if run.task.measures_edits:
            wait_for_turn(file, alone=False)
        yield lambda: wait_for_turn(file, alone=True)


def _set_up(run: Run, attempt: Attempt) -> None:
    """Make the workspace as the Scientist left it, with the same folders beside it."""
    folder = run.folder
    remove(run.sandbox.installs)  # It names the Scientist's, which move with the run.
    for shared in (folder.data, folder.briefing, folder.experiments, folder.tool_output):
        remove(folder.own / shared.name)
        (folder.own / shared.name).symlink_to(f"../../{shared.name}")
    restore_launched(folder, attempt["id"], attempt["review"]["attempts"] + 1)


if __name__ == "__main__":
    main()
