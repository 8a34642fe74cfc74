"""Fill `best/` with real files, so that it works wherever it is copied."""

import json
import os
import shlex
import shutil
from pathlib import Path
from typing import Any

from socratic.agents.run import Run
from socratic.experiments import stored_code
from socratic.experiments.delivery import standalone, stored_rows
from socratic.experiments.delivery.fresh_run import MODEL, restore_code
from socratic.experiments.delivery.predictor import Predictor, refit_of
from socratic.experiments.delivery.requirements import requirements
from socratic.experiments.sources import is_our_link
from socratic.run.folder import remove, write_whole
from socratic.run.prompts import prompt
from socratic.run.state import Experiment
from socratic.tasks.task import TRAIN
from socratic.tools.sandbox.interpreter import inspect_python
from socratic.tools.sandbox.workspace import copy_tree, is_plain_file

_MOST_SIDE_BYTES = 500_000_000


def fill_with_predictor(
    run: Run, predictor: Predictor, scores: dict[str, Any], unchecked: str | None
) -> None:
    """The first member's code is at the top. `unchecked` says why it has passed no check."""
    folder, best, lead = run.folder, run.folder.best, predictor.members[0]
    restore_code(folder, lead.recipe, best)
    ours = _free_name(best, "delivered")
    members: list[dict[str, Any]] = []
    for member in predictor.members:
        recipe, place = member.recipe, "."
        if member is not lead:
            place = f"{ours}/{recipe['id']:03d}"
            restore_code(folder, recipe, best / place)
        if member.saved:
            copy_tree(refit_of(folder, recipe["id"]) / MODEL, best / place / MODEL)
        predict = recipe["predict"] if member.saved else None
        members.append({**recipe, "predict": predict, "weight": member.weight, "folder": place})
    form = stored_rows.input_form(folder, run.task) | {"members": members}
    write_whole(best / ours / "predictor.json", json.dumps(form, indent=2) + "\n")
    commands = [each[key] or "" for each in members for key in ("command", "predict")]
    pins = _write_requirements(run, commands)  # Before our own script and the data are there.
    shutil.copyfile(standalone.__file__, best / ours / "run.py")

    left_out = _copy_data(stored_rows.side_entries(folder), best / "data")
    stored_rows.write_test(folder, stored_rows.refit_rows(folder, run.task)[0], best / "data")
    stored_rows.write_training(folder, predictor.trained_on, best / "data" / TRAIN)

    script, predict_sh = f'python "$here/{ours}/run.py"', _free_name(best, "predict.sh")
    alone = f"bash -c {shlex.quote(lead.recipe['command'])}"
    _write_rerun(run, alone if len(members) == 1 else f"{script} train")
    _write_script(run, predict_sh, "Predicts the rows of a CSV file", f'exec {script} predict "$@"')
    facts = {"trained_on": predictor.trained_on, "predict_sh": predict_sh, "unchecked": unchecked}
    _write_card(run, scores=scores, pins=pins, left_out=left_out, form=form, **facts)


def fill_with_experiment(run: Run, experiment: Experiment, scores: dict[str, Any]) -> None:
    """For a task without sealed rows: the code, or the workspace as a score command found it."""
    folder, best = run.folder, run.folder.best
    stored_code.restore(folder, experiment["id"], best, as_scored=True)
    for entry in (*best.iterdir(), *(best / "data").glob("*")):
        if is_our_link(entry, best) and not entry.parent.is_symlink():
            entry.unlink()
    stored_code.restore_named(folder, experiment["id"], experiment["command"], best)
    pins = _write_requirements(run, [experiment["command"]])
    left_out = _copy_data(list(folder.data.iterdir()), best / "data")
    _write_rerun(run, f"bash -c {shlex.quote(experiment['command'])}")
    _write_card(run, scores=scores, pins=pins, left_out=left_out, form=None)


def _copy_data(entries: list[Path], data: Path) -> dict[str, Path]:
    """Copy the smallest first. Return those that are only links, with where each leads."""
    if data.is_symlink() or not data.is_dir():
        remove(data)
        data.mkdir()
    left_out, room = {}, min(_MOST_SIDE_BYTES, shutil.disk_usage(data).free // 2)
    for size, entry in sorted((_size(entry), entry) for entry in entries if entry.exists()):
        remove(copy := data / entry.name)
        if (room := room - size) < 0:
            copy.symlink_to(os.path.relpath(entry, data))
            left_out[entry.name] = entry.resolve()
        elif entry.is_dir():
            shutil.copytree(entry, copy, ignore_dangling_symlinks=True)
        else:
            shutil.copy(entry, copy)
    return left_out


def _size(entry: Path) -> int:
    files = [Path(at, n) for at, _, names in os.walk(entry, followlinks=True) for n in names]
    return sum(file.stat().st_size for file in files or [entry] if file.exists())


def _free_name(best: Path, name: str) -> str:
    """Our files must not replace the Scientist's."""
    return _free_name(best, f"socratic_{name}") if os.path.lexists(best / name) else name


def _write_requirements(run: Run, commands: list[str]) -> str:
    best = run.folder.best
    scripts = [path for path in best.rglob("*") if path.suffix in (".py", ".sh")]
    texts = [path.read_text(errors="replace") for path in scripts if is_plain_file(path)]
    pins = requirements(run.sandbox, [*commands, *texts])
    name = _free_name(best, "requirements.txt")
    header = f"# As installed for Python {inspect_python(run.settings.python).version}."
    write_whole(best / name, "\n".join([header, *pins]) + "\n")
    return name


def _write_rerun(run: Run, program: str) -> None:
    body = f'cd "$here" || exit\nexec {program}'
    _write_script(run, run.folder.rerun.name, "Runs it again here", body)


def _write_script(run: Run, name: str, purpose: str, body: str) -> None:
    interpreter = shlex.quote(str(Path(inspect_python(run.settings.python).executable).parent))
    lines = [
        f"# {purpose}, unconfined. It prefers this folder's .venv to the run's interpreter.",
        'here=$(cd "$(dirname "$0")" && pwd) || exit',
        f'export PATH="$here/.venv/bin":{interpreter}:"$PATH"',
        body,
    ]
    write_whole(run.folder.best / name, "\n".join(lines) + "\n")


def _write_card(run: Run, **facts: Any) -> None:
    python = inspect_python(run.settings.python).version
    card = prompt("card", task=run.task, python=python, **facts)
    write_whole(run.folder.best / _free_name(run.folder.best, "README.md"), card + "\n")
