"""Run a shell command in a sandbox, and leave nothing of it behind."""

import functools
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from socratic.run.deadline import raise_if_stopped
from socratic.run.errors import RunError
from socratic.tools.sandbox import jobs, kernel
from socratic.tools.sandbox.output import Capture, Outcome
from socratic.tools.sandbox.policy import Sandbox

__all__ = ["Outcome", "release", "run"]

_LONGEST_ARGUMENT = 100_000  # Linux refuses one of 128 KiB.


def run(
    sandbox: Sandbox,
    command: str,
    timeout: float,
    log: Path,
    *,
    always_log: bool = False,
    stdout_only: bool = False,
    tick: jobs.Tick | None = None,
) -> Outcome:
    """Run a command with bash. However this call ends, all of the command's processes have too.

    The log is written if the output is cut, or with `always_log` as it arrives. `stdout_only`
    implies that, and keeps stderr for the log. `tick` is called once a second, and may raise.
    """
    raise_if_stopped()  # A row of short commands would otherwise never be checked.
    started = time.monotonic()
    logged = Capture(log, live=always_log or stdout_only)
    shown = Capture() if stdout_only else logged

    def both(chunk: bytes) -> None:
        logged.add(chunk)
        shown.add(chunk)

    with ExitStack() as stack:
        pipes: dict[int, Callable[[bytes], None]] = {}
        script, source = stack.enter_context(_script(command))
        streams = [source]
        for take in (both, logged.add) if stdout_only else (logged.add,):
            ours, theirs = os.pipe()
            stack.callback(os.close, ours)
            stack.callback(os.close, theirs)
            pipes[ours] = take
            streams.append(theirs)
        bash = [_bash(), "-c", "--", script, "bash"]
        job = jobs.start(sandbox, bash, [*streams[:2], streams[-1]])
        try:
            finished = jobs.watch(pipes, [job.channel], timeout, tick)
        finally:
            code = job.stop()
        jobs.drain(pipes)
    output, cut = logged.close()
    if stdout_only:
        output, cut = shown.close()
    seconds = time.monotonic() - started
    return Outcome(code if finished else None, not finished, output, seconds, cut)


def release(workspace: Path) -> None:
    """End everything that is held for a workspace, even a call that another thread waits on."""
    kernel.discard(workspace)
    jobs.shut_down(workspace.absolute())


@contextmanager
def _script(command: str) -> Iterator[tuple[str, int]]:
    """What bash is to run, and its standard input, where the command finds nothing to read."""
    raw = command.encode(errors="replace")
    if len(raw) <= _LONGEST_ARGUMENT:
        with Path(os.devnull).open("rb") as nothing:
            yield raw.decode(), nothing.fileno()
    else:
        with tempfile.TemporaryFile() as file:
            file.write(raw)
            file.seek(0)
            yield 'eval "$(cat)"', file.fileno()


@functools.cache
def _bash() -> str:
    if found := shutil.which("bash", path=os.defpath) or shutil.which("bash"):
        return found
    raise RunError("Agents' commands need bash. Install it, then resume the run.")
