"""What differs by kind of task. Each kind has a module here, named as its `scoring`."""

from importlib import import_module
from pathlib import Path

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.scorers.scorer import Scorer
from socratic.experiments.scorers.scorer_files import check_command
from socratic.experiments.workspace import Workspace
from socratic.tasks.task import Task


def prepare_task(source: Path, run: Run) -> Task:
    """Fill the run folder from what the user points at. This settles the kind of task."""
    settings = run.settings
    if settings.edit:
        from socratic.experiments.codebase.prepare import prepare_codebase

        return prepare_codebase(source, settings, run.folder)
    from socratic.tasks.prepare import prepare

    task = prepare(source, settings, run.folder)
    for command in filter(None, (settings.score_command, settings.holdout_command)):
        task.warnings.extend(check_command(command, source))
    return task


def scorer_of(run: Run, log: EventLog, budget: Budget) -> Scorer:
    kind: type[Scorer] = import_module(f"{__name__}.{run.task.scoring}").SCORER
    return kind(run, log, budget)


def workspace_of(run: Run) -> Workspace:
    if run.task.measures_edits:
        from socratic.experiments.codebase.workspace import CodebaseWorkspace

        return CodebaseWorkspace(run)
    return Workspace(run)
