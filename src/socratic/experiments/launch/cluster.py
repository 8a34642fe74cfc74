"""Processes on a Ray cluster whose nodes share a disk."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

from socratic.experiments.launch.local import Local, Request
from socratic.run.errors import InputError

_LOST_NODES = 5  # How often one process may lose its node.


def check_address(address: str) -> None:
    """Ray would try a dead address for many minutes, and take `local` as a cluster to start."""
    if not find_spec("ray"):
        raise InputError('--ray needs Ray. In the project\'s folder: pip install ".[ray]"')
    if address == "auto":
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not host or not port.isdigit() or int(port) > 65535:
        raise _unusable(address, "give HOST:PORT or auto. On one machine, leave out --ray.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, ValueError) as error:
        raise _unusable(address, error) from None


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


def node_sizes() -> list[tuple[float, float]]:
    """The CPUs and GPUs of each live node."""
    nodes = [node["Resources"] for node in _ray().nodes() if node["Alive"]]
    return [(node.get("CPU", 0), node.get("GPU", 0)) for node in nodes]


class Cluster:
    """Ray starts a process whose node is lost on another one. Each must see the file `shared`."""

    def __init__(self, module: str, jobs: int, cpus: float, gpus: float, shared: Path) -> None:
        self._module, self.jobs, self._shared, self.stopped = module, jobs, shared, False
        needs = {"num_cpus": cpus, "num_gpus": gpus, "max_retries": _LOST_NODES}
        self._remote = _ray().remote(**needs)(_on_a_node)

    def run(self, request: Request) -> str | None:
        if self.stopped:
            return None
        ray = _ray()
        try:
            task = self._remote.remote(self._module, request, self._shared)
            while not ray.wait([task], timeout=0.5)[0]:
                if self.stopped:
                    ray.cancel(task, force=True)
                    return None
            return cast(str | None, ray.get(task))
        except (ray.exceptions.RayError, ValueError) as error:
            return "Ray could not run it. " + str(error).strip().rpartition("\n")[2]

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
