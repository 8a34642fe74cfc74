"""Running the user's score or holdout command.

Such a command usually runs the Scientist's code beside the private files. So it is confined too,
works on a copy that is thrown away, and only its last line comes back.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from socratic.agents.run import Run
from socratic.experiments.scorers.scorer_files import home_of, plant_scorer
from socratic.experiments.scorers.shell_words import words_of
from socratic.models.history import clip
from socratic.run.folder import remove, user_path
from socratic.tools.sandbox import process
from socratic.tools.sandbox.interpreter import inspect_python
from socratic.tools.sandbox.policy import Sandbox, always_hidden
from socratic.tools.sandbox.workspace import MODULE_SUFFIXES, copy_tree, hides_module

_LEAST_TIME = 10.0  # An experiment that ended just inside the budget still gets its score.


class ScoringFailed(Exception):
    """An experiment gets no score. The message is fit for the Scientist."""


def run_score_command(
    run: Run, command: str, seconds_left: float, warn: Callable[[str], None]
) -> float:
    folder = run.folder
    run.restore_links()
    _refuse_hiding_modules(run)
    copy_tree(folder.workspace, folder.trial)
    sandbox = _prepare_trial(run, command, warn)
    timeout = time_limit(run, seconds_left)
    log = folder.own_sealed / "score_command.log"
    try:
        outcome = process.run(sandbox, command, timeout, log, always_log=True, stdout_only=True)
    finally:
        process.release(folder.trial)
        remove(folder.trial)
        remove(sandbox.scratch)
    if outcome.ending():
        said = last_line(log.read_text("utf-8", errors="replace"))
        raise ScoringFailed(f"The scorer failed. {outcome.ending()} Its last line: {said!r}")
    printed = last_line(outcome.output)
    with suppress(ValueError):
        if math.isfinite(score := float(printed)):
            return score
    raise ScoringFailed(f"The scorer's last line is not a number: {printed!r}")


def time_limit(run: Run, seconds_left: float) -> float:
    return min(run.settings.experiment_timeout, max(seconds_left, _LEAST_TIME))


def _prepare_trial(run: Run, command: str, warn: Callable[[str], None]) -> Sandbox:
    """Add the user's own files to the copy, and say what the command may read."""
    folder, source = run.folder, Path(run.task.source)
    home = home_of(source)
    remove(folder.trial / "private")
    if (home / "private").is_dir():
        (folder.trial / "private").symlink_to(home / "private")
    if script := plant_scorer(command, home, folder.trial):
        warn(
            f"`{command}` ran the task's {script}, not the Scientist's. If that file is the work "
            "to be scored, call it from a scorer in private/."
        )
    scratch = folder.own_sealed / "trial_scratch"
    if run.settings.network and folder.scratch.exists():  # It holds what the Scientist installed.
        copy_tree(folder.scratch, scratch)
    return replace(
        run.sandbox,
        workspace=folder.trial,
        scratch=scratch,
        readable=(*run.sandbox.readable, source, home / "private", *named_paths(command)),
        hidden=always_hidden(folder.root),
    )


def _refuse_hiding_modules(run: Run) -> None:
    """A scorer in Python would import such a file in place of a standard or installed module."""
    sites = list(map(str, inspect_python(run.settings.python).sites))
    for path in run.folder.workspace.iterdir():
        importable = path.suffix in MODULE_SUFFIXES or any(path.glob("__init__.*"))
        if importable and hides_module(path.name, sites):
            why = "it would hide a Python module from the scorer"
            raise ScoringFailed(f"Rename {path.name}: {why}.")


def absolute_paths(command: str) -> list[Path]:
    """Those in the command that exist."""
    paths = (user_path(word.rpartition("=")[2]) for word in words_of(command))
    return [path for path in paths if path.is_absolute() and path.exists()]


def named_paths(command: str) -> Iterator[Path]:
    """Each absolute path in the command, and the folder that a file among them stands in."""
    for path in absolute_paths(command):
        beside = path.parent.parent if path.parent.name == "bin" else path.parent
        too_wide = Path.home().is_relative_to(beside)
        yield path if path.is_dir() or too_wide else beside


def last_line(text: str) -> str:
    return clip(text.strip().rpartition("\n")[2].strip(), 300)
