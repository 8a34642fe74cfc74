"""Processes on this machine.

Each reads its request from stdin, and dies when stdin closes. So it never outlives the process
that launched it, however that ends.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import Any, Protocol

from socratic.tools.sandbox.machine import share_of_hardware

Request = dict[str, Any]  # JSON. Its `cwd` and any `variables` are those of the process.

KILLED = "Its process was killed"


class Launcher(Protocol):
    jobs: int  # How many processes its caller may run at once.
    stopped: bool

    def run(self, request: Request) -> str | None:
        """Start a process and wait for its end. Return the cause if it crashed."""

    def stop(self) -> None:
        """End the processes that are running, and start no more."""


class Local:
    def __init__(self, module: str, jobs: int) -> None:
        self._module, self.jobs, self.stopped = module, jobs, False
        self._processes: set[subprocess.Popen[bytes]] = set()
        threads = thread_limits(share_of_hardware(jobs).cpus) if jobs > 1 else {}
        self._variables = threads | dict(os.environ)

    def run(self, request: Request) -> str | None:
        if self.stopped:
            return None
        with (
            tempfile.TemporaryFile() as log,
            subprocess.Popen(
                [sys.executable, "-P", "-m", self._module],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
                cwd=request["cwd"],
                env=self._variables | request.get("variables", {}),
                start_new_session=True,  # Ctrl-C is for the launching process, which calls `stop`.
            ) as process,
        ):
            assert process.stdin
            self._processes.add(process)
            if self.stopped:  # `stop` came while it was starting.
                process.kill()
            with suppress(BrokenPipeError):
                process.stdin.write(json.dumps(request).encode() + b"\n")
            code = process.wait()
            self._processes.discard(process)
            log.seek(0)
            last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
        if code == 0 or self.stopped:
            return None
        return f"{KILLED} by signal {-code}." if code < 0 else last_line or f"It exited {code}."

    def stop(self) -> None:
        self.stopped = True
        for process in list(self._processes):
            process.kill()


def thread_limits(cpus: int) -> dict[str, str]:
    """Without these variables, each process's numerical libraries would take every core."""
    names = ("OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT")
    return {name: os.environ.get(name) or str(cpus) for name in names}


def read_request() -> Request:
    """What a launched process calls first."""

    def exit_when_stdin_closes() -> None:
        os.read(0, 1)
        os._exit(130)

    request: Request = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=exit_when_stdin_closes, daemon=True).start()
    return request
