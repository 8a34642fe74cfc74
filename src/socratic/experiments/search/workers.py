"""The workers of a tree search: launch an attempt, and collect the next that ends.

The state says which attempts are running, and a worker leaves its ending in the run folder. So
nothing here outlives this process or needs to: the next one launches whatever has no ending yet.
"""

import errno
import os
import queue
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from socratic.agents.budget import Budget
from socratic.agents.journal import Tick
from socratic.agents.run import Run
from socratic.experiments.launch import cluster
from socratic.experiments.launch.local import KILLED, Launcher, Local, thread_limits
from socratic.experiments.search.attempt import Ending
from socratic.run.deadline import CHECK_INTERVAL, raise_if_stopped
from socratic.run.errors import RunError
from socratic.run.folder import RunFolder
from socratic.run.state import Attempt
from socratic.tools.sandbox.environment import user_variables
from socratic.tools.sandbox.machine import Hardware, gpu_ids, share_of_hardware

_MODULE = "socratic.experiments.search.worker"
_held: dict[Path, "Workers"] = {}


class Workers:
    """Local processes, or with `--ray` those of a cluster."""

    def __init__(self, run: Run) -> None:
        self.setup = (run.settings.workers, run.settings.ray)
        self._folder, self._count = run.folder, run.settings.workers
        self._busy: dict[int, tuple[Attempt, threading.Thread]] = {}  # By worker, from 0.
        self._exits: queue.SimpleQueue[tuple[int, str | None]] = queue.SimpleQueue()
        self._gpus = {} if run.settings.ray else gpu_ids()
        self._launcher: Launcher = Local(_MODULE, self._count)
        # What an experiment has, unless that is all of this machine.
        self.hardware: Hardware | None = share_of_hardware(self._count) if self._count > 1 else None
        self._own_gpus = any(len(ids) >= self._count for ids in self._gpus.values())
        with ExitStack() as stack:
            if run.settings.ray:
                stack.enter_context(cluster.connected(run.settings.ray))
                self.hardware, gpus = cluster.share_of_cluster(self._count, cluster.live_nodes())
                self._own_gpus = gpus == 1
                needs = (self.hardware.cpus, gpus)
                self._launcher = cluster.Cluster(_MODULE, self._count, *needs, run.folder.manifest)
            self._connection = stack.pop_all()

    def launch(self, state: Mapping[str, Any], run: Run, budget: Budget) -> None:
        """Start each of the state's running attempts that has no worker and no ending."""
        for attempt in state.get("running", []):
            worker = (attempt["worker"] - 1) % self._count  # A resume may have fewer.
            if worker in self._busy or has_ended(run.folder, attempt):
                continue
            if budget.seconds_left() <= 0:
                return
            request = {
                "settings": run.settings.model_dump(),
                "attempt": attempt,
                "seconds": budget.seconds,
                "clock": time.time(),
                "confined": run.sandbox.confined,
                "cwd": str(Path.cwd()),
                "own_gpu": self._own_gpus,
                "variables": {
                    **(thread_limits(self.hardware.cpus) if self.hardware else {}),
                    **user_variables(run.sandbox.user_variables),
                    **gpu_of(worker, self._gpus),
                },
            }
            thread = threading.Thread(target=self._run, args=(worker, request), daemon=True)
            self._busy[worker] = (attempt, thread)
            thread.start()

    @property
    def at_work(self) -> bool:
        return bool(self._busy)

    def first_ended(self, running: list[Attempt]) -> Attempt | None:
        """Of those that have left an ending, and whose process is gone."""
        while not self._exits.empty():
            self._free(*self._exits.get())
        busy = [attempt["id"] for attempt, _ in self._busy.values()]
        ended = [e for e in running if e["id"] not in busy and has_ended(self._folder, e)]
        return min(ended, key=lambda e: ending_of(self._folder, e).stat().st_mtime_ns, default=None)

    def wait(self, running: list[Attempt], tick: Tick) -> Attempt | None:
        """The next attempt to end, or None if no worker is busy. `tick` is called once a second."""
        ticked = time.monotonic()
        while not (ended := self.first_ended(running)) and self._busy:
            raise_if_stopped()
            if time.monotonic() > ticked + 1:
                tick()
                ticked = time.monotonic()
            with suppress(queue.Empty):
                self._free(*self._exits.get(timeout=CHECK_INTERVAL))
        return ended

    def stop(self) -> None:
        """End every process. Its attempt stays in the state, and runs again in a resume."""
        with self._connection:
            self._launcher.stop()
            for _, thread in self._busy.values():
                thread.join()

    def _run(self, worker: int, request: dict[str, Any]) -> None:
        try:
            crash = self._launcher.run(request)
        except Exception as error:  # In a thread, it would otherwise be waited for without end.
            crash = repr(error)
        self._exits.put((worker, crash))

    def _free(self, worker: int, crash: str | None) -> None:
        attempt, _ = self._busy.pop(worker)
        if has_ended(self._folder, attempt):
            return
        if os.strerror(errno.ENOSPC) in (crash or ""):
            raise OSError(errno.ENOSPC, crash)
        if not (crash or "").startswith(KILLED):
            raise RunError(f"The worker of experiment {attempt['id']} could not go on. {crash}")
        # The usual cause is a lack of memory, which the Scientist can mend.
        Ending.cut_off(f"Its worker was lost. {crash}").save(ending_of(self._folder, attempt))


def workers_of(run: Run) -> Workers:
    """A run's workers last from step to step, until `stop_workers`."""
    if not has_workers(run):
        stop_workers(run.folder)  # A resume may have changed their number.
        _held[run.folder.root] = Workers(run)
    return _held[run.folder.root]


def has_workers(run: Run) -> bool:
    """Whether this process has set up the workers that the settings ask for."""
    workers = _held.get(run.folder.root)
    return workers is not None and workers.setup == (run.settings.workers, run.settings.ray)


def stop_workers(folder: RunFolder) -> None:
    if workers := _held.pop(folder.root, None):
        workers.stop()


def ending_of(folder: RunFolder, attempt: Attempt) -> Path:
    """Where a worker writes an attempt's `Ending`."""
    return RunFolder(folder.root, attempt["id"]).own / "ending.json"


def has_ended(folder: RunFolder, attempt: Attempt) -> bool:
    """It lists the folder. Asked for a missing file, NFS says so for up to a minute afterwards."""
    ending = ending_of(folder, attempt)
    with suppress(FileNotFoundError):
        return ending in ending.parent.iterdir()
    return False


def gpu_of(worker: int, gpus: dict[str, list[str]]) -> dict[str, str]:
    """The variables that give a worker one GPU of several. With too few, workers share in turn."""
    return {name: ids[worker % len(ids)] for name, ids in gpus.items() if len(ids) > 1}
