"""Running the user's score, holdout or check command.

Such a command usually runs the Scientist's code beside the private files. So it is confined too,
works on a copy, and where there are private files only its last line comes back.
"""

import os
import shlex
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from socratic.agents.run import Run
from socratic.experiments.fresh import run_fresh
from socratic.experiments.reused_folder import ReusedFolder
from socratic.experiments.scorers.command_needs import (
    absolute_paths,
    granted_paths,
    missing_flags,
    named_files,
    words_of,
)
from socratic.experiments.scorers.score_text import last_line, score_on_last_line
from socratic.experiments.snapshots import Snapshot, Snapshots
from socratic.run.diffs import read_both_ends
from socratic.run.errors import InputError
from socratic.run.folder import user_path
from socratic.run.prompts import clip
from socratic.tasks.secret_files import holds_secrets
from socratic.tools.sandbox.interpreter import inspect_python
from socratic.tools.sandbox.output import printable
from socratic.tools.sandbox.workspace import MODULE_SUFFIXES, MOST_LINKS, hides_module

_LEAST_TIME = 10.0  # An experiment that ended just inside the budget still gets its score.
_WHOLE_LOG, _SHOWN = 10_000_000, 3_000
_PROGRAM_SUFFIXES = (
    *(".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".r", ".jl", ".rb", ".pl", ".php"),
    *(".awk", ".lua", ".jar", ".java", ".go", ".c", ".cpp", ".rs"),
)
_BROKEN_PIPE = 128 + signal.SIGPIPE


class ScoringFailed(Exception):
    """An experiment gets no score. The message is fit for the Scientist."""


class CommandFailed(ScoringFailed):
    """The user's command failed. `in_full` and `advice` are for the user alone."""

    def __init__(
        self, why: str, printed: "Printed", exit_code: int | None = 0, advice: Sequence[str] = ()
    ) -> None:
        output = printed.everything
        self.output, self.exit_code, self.advice = output, exit_code, advice
        self.in_full = f"{why} It printed:\n{clip(output, _SHOWN) or '(nothing)'}"
        brief = f"{why} Its last line: {last_line(output)!r}"
        super().__init__(brief if printed.may_be_private else self.in_full)


class Printed(NamedTuple):
    stdout: str  # Cut short.
    everything: str
    may_be_private: bool

    def no_score(self, fault: ValueError) -> CommandFailed:
        return CommandFailed(f"The scorer gave no score: {fault}.", self)


def run_user_command(
    run: Run,
    command: str,
    snapshot: Snapshot | ReusedFolder,
    seconds_left: float,
    *,
    is_check: bool = False,
) -> Printed:
    """Run a command on a snapshot, with `private/` beside it. Raise `CommandFailed` if it fails."""
    task, private = run.task, task_folder(Path(run.task.source)) / "private"
    inputs = {"private": private} if private.exists() else {}
    readable = list(granted_paths(command))
    if not task.measures_edits:
        inputs |= _shared_files(run)
        readable += [Path(path) for path in (task.source, *task.hidden) if not holds_secrets(path)]
    # `python check.py | tee log` fails if its first part does, and a check fails if any step does.
    script = (
        f"set -{'e' if is_check else ''}o pipefail; {_exports(task.private_variables)}{command}"
    )
    with run_fresh(
        run,
        snapshot,
        inputs,
        script,
        min(run.settings.experiment_timeout, max(seconds_left, _LEAST_TIME)),
        readable=tuple(readable),
        with_installs=not task.measures_edits,
        stdout_only=True,
        log=run.folder.own_sealed / "score_command.log",
    ) as ran:
        output = printable(read_both_ends(ran.log, _WHOLE_LOG).encode()).strip()
        printed = Printed(ran.outcome.output, output, private.exists() or not task.measures_edits)
        # In `./bench | head -1` the first part is cut off only after the score has been read.
        if not ran.outcome.ending() or (ran.outcome.exit_code == _BROKEN_PIPE and not is_check):
            return printed
        why = f"The {'check' if is_check else 'scorer'} failed. {ran.outcome.ending()}"
        advice = missing_flags(clip(output, _SHOWN), ran.sandbox, task.secret_files)
    raise CommandFailed(why, printed, ran.outcome.exit_code, advice)


def run_score_command(run: Run, command: str, workspace: Snapshot, seconds_left: float) -> float:
    """The number that a command gives a stored workspace, where the task is not a codebase."""
    _refuse_hiding_modules(run, workspace)
    files = {place: item for place, item in workspace.items() if place.split("/")[0] != "private"}
    folder = task_folder(Path(run.task.source))
    # A new run is refused such a command. A stored run may have one. It keeps the user's script,
    # and the modules beside it that the Scientist has not replaced.
    if exposed := _exposed_files(command, folder):
        script = folder / exposed[0]
        own = Snapshots(run.folder).take("scorer", folder, [script, *script.parent.glob("*.py")])
        files = own | files | {exposed[0]: own[exposed[0]]}
    printed = run_user_command(run, command, files, seconds_left)
    try:
        return score_on_last_line(printed.stdout).value
    except ValueError as fault:
        raise printed.no_score(fault) from None


def check_score_command(command: str, folder: Path) -> list[str]:
    """Refuse a command whose script the Scientist could replace. Return warnings."""
    if exposed := _exposed_files(command, folder):
        raise InputError(
            f"`{command}` runs among the Scientist's files, so the Scientist could replace "
            f"{exposed[0]}. Move your scorer, with the files that it needs, into "
            f"{folder / 'private'}, and name it there, as in `python private/score.py`."
        )
    own = [path.name for path in _own_programs(command, folder)]
    scripts = [word for word in words_of(command) if word.lower().endswith(_PROGRAM_SUFFIXES)]
    scripts = [script for script in dict.fromkeys(scripts) if Path(script).name not in own]
    for script in map(user_path, scripts):
        is_the_users = script.is_absolute() or script.parts[0] == "private" or script.exists()
        if is_the_users and not (folder / script).exists():
            raise InputError(
                f"There is no {folder / script} for `{command}`. A relative path starts from the "
                "task's folder: put your scorer in private/ there, or give its absolute path."
            )
    return [
        f"`{command}` will run the Scientist's {script}. If that is part of the scorer, move it "
        "into private/."
        for script in scripts
    ]


def task_folder(source: Path) -> Path:
    return source if source.is_dir() else source.parent


def _exposed_files(command: str, folder: Path) -> list[str]:
    """The task's files outside `private/` that a command names, unless it has a safe scorer too.

    With such a scorer they are the work to be scored, as in `python private/score.py solution.py`.
    """
    named = [place for place in named_files(command, folder) if not place.startswith("private/")]
    programs_first = sorted(named, key=lambda place: not _is_program(folder / place))
    return [] if _own_programs(command, folder) else programs_first


def _own_programs(command: str, folder: Path) -> list[Path]:
    """The programs that a command names and that the Scientist cannot change."""
    private = [place for place in named_files(command, folder) if place.startswith("private/")]
    # The workspace's data/ shows the task's folder, read-only.
    shown = [word.removeprefix("data/") for word in words_of(command) if word.startswith("data/")]
    # Not any executable: /usr/bin/python is no scorer.
    outside = [path for path in absolute_paths(command) if path.suffix.lower() in _PROGRAM_SUFFIXES]
    return list(filter(_is_program, [*(folder / place for place in private + shown), *outside]))


def _is_program(path: Path) -> bool:
    is_executable = not path.suffix and os.access(path, os.X_OK)
    return path.is_file() and (is_executable or path.suffix.lower() in _PROGRAM_SUFFIXES)


def _shared_files(run: Run) -> dict[str, Path]:
    """The run's read-only files, by the places at which the workspace links to them."""
    folder = run.folder
    shared = [folder.experiments, folder.tool_output, *folder.briefing.glob("*")]
    data = {f"data/{entry.name}": entry for entry in folder.data.iterdir()}
    data = data if len(data) <= MOST_LINKS else {"data": folder.data}
    return {path.name: path for path in shared} | data


def _exports(variables: Mapping[str, str]) -> str:
    return "".join(f"export {name}={shlex.quote(value)}; " for name, value in variables.items())


def _refuse_hiding_modules(run: Run, workspace: Snapshot) -> None:
    """A scorer in Python would import such a file in place of a standard or installed module."""
    sites = list(map(str, inspect_python(run.settings.python).sites))
    for path in map(Path, workspace):
        module = path.parent if path.name.startswith("__init__.") else path
        importable = path.suffix in MODULE_SUFFIXES and len(module.parts) == 1
        if importable and hides_module(module.name, sites):
            why = "it would hide a Python module from the scorer"
            raise ScoringFailed(f"Rename {module.name}: {why}.")
