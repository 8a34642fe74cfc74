"""All that is checked before a study spends anything."""

import filecmp
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from socratic.agents.run import Run
from socratic.evals.builtin import Builtin
from socratic.evals.outcome import IN_USE, ScoreRule
from socratic.evals.run_specs import RunSpec
from socratic.evals.worker import MAY_CHANGE, has_model_calls
from socratic.experiments.scorers import prepare_task
from socratic.experiments.scorers.score_command import ScoringFailed, run_score_command
from socratic.experiments.snapshots import Snapshots
from socratic.nodes.startup import check_files
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder, remove
from socratic.run.locks import hold
from socratic.run.settings import Settings
from socratic.tasks.sealing.revise import as_prepared
from socratic.tasks.task import SAMPLE
from socratic.tools.sandbox.interpreter import inspect_python

_WRITTEN = (
    *("runs", "by-name", "tasks", "preflight", "report.html", "study.json"),
    *("runs.csv", "scores.csv", "comparisons.csv"),
)


@contextmanager
def holding(out: Path) -> Iterator[None]:
    """Lock the study's folder. Refuse one whose files a new study would overwrite."""
    lock = out / "study.lock"
    if not lock.exists() and (taken := [name for name in _WRITTEN if (out / name).exists()]):
        raise InputError(f"A study would overwrite {taken[0]} in {out}. Choose another --out.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock.touch()
    except OSError as error:
        raise InputError(f"Cannot start a study in {out}: {error.strerror}.") from None
    with hold(lock):
        yield


def check(specs: list[RunSpec], out: Path, warn: Callable[[str], None]) -> dict[str, ScoreRule]:
    """Write the built-in tasks and try every task once. Return their score rules by name."""
    rules = {}
    begun = [spec for spec in specs if has_model_calls(spec.folder)]
    for spec in begun:
        _require_unchanged(spec)
    # Begun runs come first, so that a task's data is prepared as theirs was, and compared.
    for spec in begun + specs:
        if isinstance(spec.task.source, Builtin):
            spec.task.source.write(Path(spec.subject), spec.seed)
        if spec.task.name not in rules:
            try:
                rules[spec.task.name] = _check_task(spec, RunFolder(out / "preflight"), warn)
            except InputError as error:
                raise InputError(f"Task {spec.task.name}: {error}") from None
    return rules


def _require_unchanged(spec: RunSpec) -> None:
    """Refuse changed settings, which would mix unlike runs in one table."""
    manifest = RunFolder.open(spec.folder.root).read_manifest()
    old, new = Settings.stored(manifest["settings"]).model_dump(), spec.settings.model_dump()
    if spec.question:
        old["question"], new["question"] = manifest["subject"], spec.subject
    for name in new:
        if old[name] != new[name] and name not in (*MAY_CHANGE, "out", "match"):
            raise InputError(
                f"{spec.folder.root} was run with {name} = {old[name]!r}, and the study now says "
                f"{new[name]!r}. Put it back, or choose another --out."
            )


def _check_task(spec: RunSpec, folder: RunFolder, warn: Callable[[str], None]) -> ScoreRule:
    settings = spec.settings.changed({"out": str(folder.root)})
    inspect_python(settings.python)
    if spec.question:
        check_files(settings.file, [])
        return ScoreRule("accuracy", True, "correct")
    source = Path(spec.subject).resolve()
    if folder.root.is_relative_to(source):
        raise InputError("Its folder holds --out, where agents would see other runs. Move --out.")
    remove(folder.root)
    try:
        task = prepare_task(source, Run(settings))
        if has_model_calls(spec.folder):
            _require_same_data(spec.folder, folder)
        command = settings.holdout_command or settings.score_command
        constant = _grade_sample(command, settings, folder) if command else None
    finally:
        remove(folder.root)
    for warning in task.warnings:
        warn(f"{spec.task.name}: {warning}")
    measure = "validation" if settings.score_command else "claimed"
    if task.labelled or settings.holdout_command:
        measure = "holdout"
    if isinstance(spec.task.source, Builtin) and spec.task.source.in_use:
        measure = IN_USE
    return ScoreRule(task.metric or "score", task.maximize, measure, constant)


def _require_same_data(run: RunFolder, fresh: RunFolder) -> None:
    for new in sorted(fresh.data.iterdir()):
        old = as_prepared(run, run.data / new.name)
        if old.is_file() and not filecmp.cmp(old, new):
            raise InputError(
                f"Its data has changed since {run.root} began: {new.name} differs. "
                "Put it back, give the task another `name`, or choose another --out."
            )


def _grade_sample(command: str, settings: Settings, folder: RunFolder) -> float | None:
    if not (folder.data / SAMPLE).exists():
        return None
    folder.workspace.mkdir()
    shutil.copyfile(folder.data / SAMPLE, folder.workspace / "submission.csv")
    run = Run(settings)
    try:
        run.restore_links()
        workspace = Snapshots(folder).take("sample", folder.workspace)
        return run_score_command(run, command, workspace, settings.hours * 3600)
    except ScoringFailed as fault:
        if "submission.csv" in command:
            raise InputError(f"Its command cannot grade the sample submission. {fault}") from None
        return None  # It may need an experiment's code.
