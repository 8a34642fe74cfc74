"""The script that a score command runs: it is the user's, whatever the Scientist left there."""

import filecmp
import re
import shutil
from itertools import pairwise
from pathlib import Path

from socratic.experiments.scorers.shell_words import scripts_run, words_of
from socratic.run.errors import InputError
from socratic.tools.sandbox.workspace import clear_place


def check_command(command: str, source: Path) -> list[str]:
    """Refuse a command whose scorer is missing or unclear. Warn of what the Scientist supplies."""
    home = home_of(source)
    scorer = _scorer(command, home)
    modules = (f"{name}.py" for flag, name in pairwise(words_of(command)) if flag == "-m")
    doubts = [
        f"`{command}` will run the Scientist's {module}. To run yours, name the file."
        for module in modules
        if (home / module).is_file()
    ]
    for script in scripts_run(command):
        if not _found(script, command, home):
            doubts.append(
                f"The task has no {script}, so `{command}` will run whatever the Scientist puts "
                "there."
            )
        elif _replaceable(script) and script != scorer:
            doubts.append(
                f"`{command}` will run the Scientist's {script}. If that is part of the scorer, "
                "move it into private/."
            )
    if scorer and (modules_beside := _imported(home, scorer)):
        doubts.append(
            f"{scorer} imports {', '.join(map(str, modules_beside))}, which the Scientist can "
            "replace. If that is part of the scorer, move both into private/."
        )
    return doubts


def plant_scorer(command: str, home: Path, trial: Path) -> Path | None:
    """Put the user's script into a copy of the workspace, and what it needs that the copy lacks.

    Any other file that the Scientist has stays, since it may be the very code to be scored.
    Returns the script if it took the place of a different file.
    """
    if not (script := _scorer(command, home)):
        return None
    left = trial / script
    displaced = left.is_file() and not filecmp.cmp(home / script, left, shallow=False)
    shutil.copy(home / script, clear_place(trial, script))
    beside = (home / script).parent.rglob("*") if len(script.parts) > 1 else ()
    for place in [*_imported(home, script), *(path.relative_to(home) for path in beside)]:
        if (home / place).is_file() and not (trial / place).exists():
            shutil.copy(home / place, clear_place(trial, place))
    return script if displaced else None


def home_of(source: Path) -> Path:
    return source if source.is_dir() else source.parent


def _scorer(command: str, home: Path) -> Path | None:
    """The task's script that needs planting: none if the command runs one that is out of reach."""
    scripts = scripts_run(command)
    if not all(map(_replaceable, scripts)):
        return None
    known = [script for script in scripts if (home / script).is_file()]
    if len(known) > 1:
        raise InputError(
            f"`{command}` runs {' and '.join(map(str, known))}, and it is not clear which of them "
            "the Scientist may change. Move the scorer into private/, and name it so."
        )
    return known[0] if known else None


def _found(script: Path, command: str, home: Path) -> bool:
    """Whether the task has the script. A path that only the user can have meant must exist."""
    if script.parts[:1] == ("data",):  # There the workspace shows the task's folder.
        if (home / script.relative_to("data")).exists():
            return True
        if (home / script).exists():
            raise InputError(f"`{command}` would find that script as data/{script}. Name it so.")
    if (home / script).exists():
        return True
    if script.is_absolute() or script.parts[0] == "private" or script.exists():
        raise InputError(
            f"There is no {home / script} for `{command}`. A relative path starts from the task's "
            "folder: put the script there, or give its absolute path."
        )
    return False


def _replaceable(path: Path) -> bool:
    """Whether a command's path names a place that the Scientist can write."""
    inside = not path.is_absolute() and ".." not in path.parts
    return inside and path.parts[:1] not in (("private",), ("data",))


def _imported(home: Path, script: Path) -> list[Path]:
    """The Python modules beside the script that it imports."""
    text = (home / script).read_text("utf-8", errors="replace") if script.suffix == ".py" else ""
    lists = re.findall(r"\b(?:from|import) +(\w[\w, ]*)", text)
    modules = (script.with_name(f"{name}.py") for name in re.findall(r"\w+", " ".join(lists)))
    return sorted({path for path in modules if path != script and (home / path).is_file()})
