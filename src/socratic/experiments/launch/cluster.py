"""Processes on a Ray cluster whose nodes share a disk."""

import logging
import math
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, cast

from socratic.experiments.launch.local import KILLED, Local, Request
from socratic.run.errors import InputError
from socratic.tools.sandbox.machine import Hardware

_LOST_NODES = 5  # How often one process may lose its node.
_CLIENT, _CLIENT_PORT = "ray://", 10001


class Node(NamedTuple):
    cpus: float
    gpus: float
    memory: float = 0
    gpu_model: str = "GPU"


def check_address(address: str) -> None:
    """Ray would try a dead address for many minutes, and take `local` as a cluster to start."""
    if not find_spec("ray"):
        raise InputError('--ray needs Ray. In the project\'s folder: pip install ".[ray]"')
    if address == "auto":
        return
    host, _, port = address.removeprefix(_CLIENT).rpartition(":")
    if not host or not port.isdigit() or int(port) > 65535:
        raise _unusable(address, "give HOST:PORT or auto. On one machine, leave out --ray.")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), timeout=10) as connection:
            head_is_here = connection.getsockname()[0] == connection.getpeername()[0]
    except (OSError, ValueError) as error:
        raise _unusable(address, error) from None
    if not (address.startswith(_CLIENT) or head_is_here or _runs_a_node()):
        advice = f"From here, give --ray {_CLIENT}{host}:{_CLIENT_PORT}"
        raise _unusable(address, f"that form works only on a node of the cluster. {advice}")


def _runs_a_node() -> bool:
    import psutil

    return any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"]))


@contextmanager
def connected(address: str) -> Iterator[None]:
    check_address(address)
    ray = _ray()
    if ray.is_initialized():  # The connection is the calling program's to close.
        yield
        return
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError, ImportError, ray.exceptions.RayError) as error:
        ray.shutdown()
        raise _unusable(address, error) from None
    try:
        yield
    finally:
        ray.shutdown()


def live_nodes() -> list[Node]:
    nodes = []
    for has in (node["Resources"] for node in _ray().nodes() if node["Alive"]):
        models = [key.partition(":")[2] for key in has if key.startswith("accelerator_type:")]
        nodes.append(Node(has.get("CPU", 0), has.get("GPU", 0), has.get("memory", 0), *models[:1]))
    return nodes


def share_of_cluster(workers: int, nodes: list[Node]) -> tuple[Hardware, float]:
    """What a worker has at least, and the GPUs that it asks for.

    It gets a whole GPU, or as much of one as lets every worker have some. It gets as many CPUs as
    it can without fewer workers fitting on the nodes.
    """
    nodes = [node for node in nodes if node.cpus >= 1]
    if not nodes:
        raise InputError("No node of the cluster has a CPU for a worker. Start one, then resume.")
    all_gpus = sum(node.gpus for node in nodes)
    gpus = math.floor(1000 / math.ceil(workers / all_gpus)) / 1000 if all_gpus else 0

    def room(node: Node, cpus: int) -> int:
        return int(min(node.cpus // cpus, node.gpus / gpus if gpus else math.inf))

    def fitting(cpus: int) -> int:
        return min(sum(room(node, cpus) for node in nodes), workers)

    most = int(max(node.cpus for node in nodes))
    cpus = max(count for count in range(1, most + 1) if fitting(count) == fitting(1))
    used = [node for node in nodes if room(node, cpus)]
    memory = min(node.memory / min(room(node, cpus), workers) for node in used)
    models = " or ".join(sorted({node.gpu_model for node in used}))
    return Hardware(cpus, memory, f"{gpus:g} x {models}" if gpus else "none"), gpus


class Cluster:
    """A process whose node is lost starts again on another. Each must see the file `shared`."""

    def __init__(self, module: str, jobs: int, cpus: float, gpus: float, shared: Path) -> None:
        self._module, self.jobs, self._shared, self.stopped = module, jobs, shared, False
        # With any retries at all, Ray would retry a task that runs out of memory without end.
        self._remote = _ray().remote(num_cpus=cpus, num_gpus=gpus, max_retries=0)(_on_a_node)

    def run(self, request: Request) -> str | None:
        errors = _ray().exceptions
        lost = (errors.NodeDiedError, errors.WorkerCrashedError, errors.LocalRayletDiedError)
        for _ in range(1 + _LOST_NODES):
            try:
                return self._run_once(request)
            except errors.OutOfMemoryError:
                return f"{KILLED} by Ray, for using too much memory."
            except (errors.RayError, ValueError) as error:
                crash = "Ray could not run it. " + str(error).strip().rpartition("\n")[2]
                if not isinstance(error, lost):
                    break
        return crash

    def _run_once(self, request: Request) -> str | None:
        if self.stopped:
            return None
        ray, task = _ray(), self._remote.remote(self._module, request, self._shared)
        while not ray.wait([task], timeout=0.5)[0]:
            if self.stopped:
                ray.cancel(task, force=True)
                return None
        return cast(str | None, ray.get(task))

    def stop(self) -> None:
        self.stopped = True


def _ray() -> Any:
    """Ray is optional, and slow to import."""
    # Under `uv run`, Ray would upload the current folder, `.env` included, to every node.
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    return import_module("ray")


def _on_a_node(module: str, request: Request, shared: Path) -> str | None:
    out = shared.parent
    if not shared.exists():
        return f"{socket.gethostname()} cannot see {out}. Put --out on a disk that all nodes share."
    cwd = request["cwd"] if Path(request["cwd"]).is_dir() else str(out)
    return Local(module, 1).run(request | {"cwd": cwd})


def _unusable(address: str, cause: object) -> InputError:
    return InputError(f"Cannot use a Ray cluster at {address}: {cause}")
