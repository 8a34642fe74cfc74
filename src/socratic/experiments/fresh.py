"""Run a command on stored files, in a folder that no agent can read and that is thrown away.

The command cannot reach the workspace. Its home and temp folders are new too, or it could leave
sealed labels there for a later session.
"""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from socratic.agents.run import Run
from socratic.experiments.reused_folder import ReusedFolder
from socratic.experiments.snapshots import Snapshot, Snapshots
from socratic.run.folder import remove
from socratic.tools.sandbox import jobs, process
from socratic.tools.sandbox.access import real
from socratic.tools.sandbox.policy import Sandbox
from socratic.tools.sandbox.workspace import clear_place


class Ran(NamedTuple):
    outcome: process.Outcome
    folder: Path  # Where the command ran, with what it wrote.
    log: Path  # All that it printed.
    sandbox: Sandbox


@contextmanager
def run_fresh(
    run: Run,
    snapshot: Snapshot | ReusedFolder,
    inputs: Mapping[str, Path],
    command: str,
    seconds: float,
    *,
    readable: tuple[Path, ...] = (),
    with_installs: bool = True,
    stdout_only: bool = False,
    log: Path | None = None,
    tick: jobs.Tick | None = None,
) -> Iterator[Ran]:
    """Lay out a snapshot, link each input at its relative path, and run the command there.

    It may read those inputs, what the task's data links to, and `readable`. `with_installs` gives
    it the packages and weights that the Scientist downloaded. A `ReusedFolder` is put back to its
    snapshot instead of being made and thrown away.
    """
    run.folder.measuring.mkdir(parents=True, exist_ok=True)
    reused = isinstance(snapshot, ReusedFolder) and snapshot.root
    home = reused or Path(tempfile.mkdtemp(dir=run.folder.measuring))
    work, granted = home / "work", {real(path) for path in (*inputs.values(), *readable)}
    sandbox = replace(
        run.sandbox,
        workspace=work,
        scratch=home / "scratch",
        inherits=(run.sandbox.scratch, *run.sandbox.inherits) if with_installs else (),
        readable=(*sorted(granted), *map(Path, run.task.linked)),
        hidden=tuple(path for path in run.sandbox.hidden if path not in granted),
    )
    try:
        if isinstance(snapshot, ReusedFolder):
            snapshot.reset()
        else:
            Snapshots(run.folder).restore(snapshot, work)
        for place, path in inputs.items():
            clear_place(work, place).symlink_to(path.absolute())
        log = log or home / "log.txt"
        outcome = process.run(
            sandbox, command, seconds, log, always_log=True, stdout_only=stdout_only, tick=tick
        )
        work.chmod(0o755)  # The command may have locked it.
        yield Ran(outcome, work, log, sandbox)
    finally:
        if not reused:
            remove(home)
