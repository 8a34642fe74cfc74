"""The harness's side of the supervisors: start a job in a sandbox, watch it, end it."""

import atexit
import contextlib
import marshal
import os
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from socratic.run.deadline import raise_if_stopped
from socratic.run.errors import RunError
from socratic.tools.sandbox import landlock, supervisor
from socratic.tools.sandbox.access import access_of
from socratic.tools.sandbox.environment import variables
from socratic.tools.sandbox.policy import Sandbox
from socratic.tools.sandbox.supervisor import CONFINES, NUMBER, STOP

Tick = Callable[[], None]

TICK_EVERY = 1.0  # Seconds.
_TIMEOUT = 30  # Seconds for a supervisor to answer. Freeing much memory takes a while.
_CHUNK = 1 << 20  # The most that a pipe holds, so one read empties it.

_lock = threading.RLock()
_supervisors: list["Supervisor"] = []


class Supervisor:
    """One supervisor process. It belongs to one caller from `start` until `stop`."""

    def __init__(self, workspace: Path, confines: bool) -> None:
        self.workspace, self.confines = workspace, confines
        self.busy = True
        self.job: int | None = None
        self._held = contextlib.ExitStack()  # The job's ruleset.
        self.channel, theirs = socket.socketpair()
        self.channel.settimeout(_TIMEOUT)
        program = [sys.executable, "-I", "-S", "-X", "utf8", supervisor.__file__]
        with theirs:
            # In a session of its own, it outlives a kill of the harness's process group.
            self.process = subprocess.Popen(
                [*program, CONFINES] if confines else program,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")},
                start_new_session=True,
            )

    def submit(self, sandbox: Sandbox, request: bytes, streams: Sequence[int]) -> bool:
        """Start a job. False if the supervisor has died."""
        descriptors = list(streams)
        if sandbox.enforced:
            ruleset = landlock.ruleset(access_of(sandbox).rules(), sandbox.network)
            descriptors.append(self._held.enter_context(ruleset))
        with contextlib.suppress(ConnectionError):
            socket.send_fds(self.channel, [NUMBER.pack(len(request))], descriptors)
            self.channel.sendall(request)
            self.job = self._receive()
        return self.job is not None

    def stop(self) -> int | None:
        """End what is left of the job. Returns its exit code, or None if it was cut off."""
        code = None
        try:
            with contextlib.suppress(ConnectionError):
                self.channel.sendall(NUMBER.pack(STOP))
            code = self._receive()
        finally:
            self._held.close()
            with _lock:
                if code is not None:
                    self.job = None
                    self.busy = self not in _supervisors  # It may have been shut down meanwhile.
                reusable = not self.busy
            if not reusable:
                self.discard()
        return code if reusable else None

    def shut_down(self) -> None:
        """End the job and the supervisor. Safe while another thread watches the job."""
        with _lock, contextlib.suppress(ValueError):
            _supervisors.remove(self)
        with contextlib.suppress(OSError):
            self.channel.shutdown(socket.SHUT_WR)
        try:
            self.process.wait(_TIMEOUT)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        if self.process.returncode and self.job:  # It was killed, before it could end its job.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.job, signal.SIGKILL)
            self.job = None

    def discard(self) -> None:
        """Shut down a supervisor that no other thread is using."""
        self.shut_down()
        self.channel.close()
        self._held.close()

    def _receive(self) -> int | None:
        with contextlib.suppress(ConnectionError, TimeoutError):
            if answer := self.channel.recv(NUMBER.size):
                return int(NUMBER.unpack(answer)[0])
        return None


def start(sandbox: Sandbox, command: list[str], streams: Sequence[int]) -> Supervisor:
    """Start a command with these three standard streams. The caller must `stop` it."""
    workspace = sandbox.workspace.absolute()
    request = marshal.dumps((command, variables(sandbox), str(workspace), landlock.device_rights()))
    for _ in range(2):
        chosen = _idle(workspace, sandbox.enforced)
        try:
            if chosen.submit(sandbox, request, streams):
                return chosen
        except BaseException:
            chosen.discard()
            raise
        chosen.discard()
    raise RunError("The system would not start a process. Free some memory, then resume the run.")


def watch(
    pipes: Mapping[int, Callable[[bytes], None]],
    until: Sequence[socket.socket],
    timeout: float,
    tick: Tick | None,
) -> bool:
    """Pass on the pipes' output until a socket is readable. False if time ran out first."""
    now = time.monotonic()
    deadline, next_tick = now + timeout, now + TICK_EVERY
    with selectors.PollSelector() as selector:
        for source in (*pipes, *(channel.fileno() for channel in until)):
            selector.register(source, selectors.EVENT_READ)
        while (now := time.monotonic()) < deadline:
            if now >= next_tick:
                next_tick = now + TICK_EVERY
                raise_if_stopped()
                if tick:
                    tick()
            for key, _ in selector.select(min(deadline, next_tick) - now):
                if key.fd not in pipes:
                    return True
                if chunk := os.read(key.fd, _CHUNK):
                    pipes[key.fd](chunk)
                else:
                    selector.unregister(key.fd)
    return False


def drain(pipes: Mapping[int, Callable[[bytes], None]]) -> None:
    """Pass on what the pipes hold now, without waiting for a writer that lives on."""
    for pipe, take in pipes.items():
        os.set_blocking(pipe, False)
        with contextlib.suppress(BlockingIOError):
            take(os.read(pipe, _CHUNK))


@atexit.register
def shut_down(workspace: Path | None = None) -> None:
    """End the jobs of one workspace, or of all, and every supervisor that then has no job."""
    with _lock:
        ending = [
            each for each in _supervisors if workspace in (None, each.workspace) or not each.busy
        ]
        for each in ending:
            _supervisors.remove(each)
    for each in ending:
        each.shut_down()
        if not each.busy:
            each.discard()


def _idle(workspace: Path, confines: bool) -> Supervisor:
    """Reuse one of the same kind, since starting one costs ten times as much as a command."""
    with _lock:
        for each in list(_supervisors):
            if not each.busy and each.confines == confines:
                if each.process.poll() is None:
                    each.busy, each.workspace = True, workspace
                    return each
                each.discard()
        _supervisors.append(Supervisor(workspace, confines))
        return _supervisors[-1]


def _close_inherited_sockets() -> None:
    """A fork that kept these sockets open would hide the harness's death from the supervisors."""
    global _lock
    _lock = threading.RLock()
    while _supervisors:
        _supervisors.pop().channel.close()


os.register_at_fork(after_in_child=_close_inherited_sockets)
