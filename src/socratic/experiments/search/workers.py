"""The workers of a tree search: launch an attempt, and collect the next that ends.

The state says which attempts are running, and a worker leaves its ending in the run folder. So
nothing here outlives this process or needs to: the next one launches whatever has no ending yet.
"""

import math
import queue
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from socratic.agents.budget import Budget
from socratic.agents.journal import Tick
from socratic.agents.run import Run
from socratic.experiments.launch import cluster
from socratic.experiments.launch.local import KILLED, Launcher, Local
from socratic.experiments.search.attempt import Ending
from socratic.run.deadline import CHECK_INTERVAL, raise_if_stopped
from socratic.run.errors import InputError, RunError
from socratic.run.folder import RunFolder
from socratic.run.result import STOPPED
from socratic.run.state import Attempt
from socratic.tools.sandbox.machine import gpu_ids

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
        with ExitStack() as stack:
            self._launcher: Launcher = Local(_MODULE, self._count)
            if run.settings.ray:
                stack.enter_context(cluster.connected(run.settings.ray))
                self._launcher = _on_cluster(run)
            self._connection = stack.pop_all()

    def launch(self, state: Mapping[str, Any], run: Run, budget: Budget) -> None:
        """Start each of the state's running attempts that has no worker and no ending."""
        for attempt in state.get("running", []):
            worker = (attempt["worker"] - 1) % self._count  # A resume may have fewer.
            if worker in self._busy or ending_of(run.folder, attempt).exists():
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
                "variables": gpu_of(worker, self._gpus),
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
        idle = {ending_of(self._folder, each): each for each in running if each["id"] not in busy}
        endings = [path for path in idle if path.exists()]
        return idle[min(endings, key=lambda path: path.stat().st_mtime_ns)] if endings else None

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
        if (ending := ending_of(self._folder, attempt)).exists():
            return
        if not (crash or "").startswith(KILLED):
            raise RunError(f"The worker of experiment {attempt['id']} could not go on. {crash}")
        # The usual cause is a lack of memory, which the Scientist can mend.
        Ending.cut_off(f"Its worker was lost. {crash}").save(ending)


def workers_of(run: Run) -> Workers:
    """A run's workers last from step to step, until `stop_workers`."""
    root = run.folder.root
    if root in _held and _held[root].setup != (run.settings.workers, run.settings.ray):
        stop_workers(run.folder)
    if root not in _held:
        _held[root] = Workers(run)
    return _held[root]


@contextmanager
def keeping_busy(
    state: Mapping[str, Any], run: Run, budget: Budget, *, launch: bool
) -> Iterator[None]:
    """Around every step: the state's running attempts have workers, and Ctrl-C ends them."""
    try:
        if launch and state.get("running") and state["stop"] != STOPPED:
            workers_of(run).launch(state, run, budget)
        yield
    except KeyboardInterrupt:
        stop_workers(run.folder)
        raise


def stop_workers(folder: RunFolder) -> None:
    if workers := _held.pop(folder.root, None):
        workers.stop()


def ending_of(folder: RunFolder, attempt: Attempt) -> Path:
    """Where a worker writes an attempt's `Ending`."""
    return RunFolder(folder.root, attempt["id"]).own / "ending.json"


def gpu_of(worker: int, gpus: dict[str, list[str]]) -> dict[str, str]:
    """The variables that give a worker one GPU of several. With too few, workers share in turn."""
    return {name: ids[worker % len(ids)] for name, ids in gpus.items() if len(ids) > 1}


def gpu_share(workers: int, gpus: float) -> float:
    """What a worker asks of Ray: a whole GPU, or as much as lets every worker have some."""
    return math.floor(1000 / math.ceil(workers / gpus)) / 1000 if gpus else 0


def _on_cluster(run: Run) -> Launcher:
    sizes = [(cpus, gpus) for cpus, gpus in cluster.node_sizes() if cpus >= 1]
    if not sizes:
        raise InputError("No node of the cluster has a CPU for a worker. Start one, then resume.")
    count = run.settings.workers
    share = gpu_share(count, sum(gpus for _, gpus in sizes))
    return cluster.Cluster(_MODULE, count, 1, share, run.folder.manifest)
