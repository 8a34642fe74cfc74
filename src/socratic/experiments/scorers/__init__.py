"""What differs by kind of task. Each kind has a module here, named as its `scoring`."""

from importlib import import_module
from pathlib import Path

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.scorers.command_needs import commands_of, with_variables
from socratic.experiments.scorers.score_command import check_score_command, task_folder
from socratic.experiments.scorers.scorer import Scorer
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
    if commands := commands_of(settings):
        folder = task_folder(source)
        for command in commands:
            task.warnings.extend(check_score_command(command, folder))
        task = with_variables(task, settings, [], (folder / "private").rglob("*"))
        task.save(run.folder)
    return task


def scorer_of(run: Run, log: EventLog, budget: Budget) -> Scorer:
    kind: type[Scorer] = import_module(f"{__name__}.{run.task.scoring}").SCORER
    return kind(run, log, budget)


def workspace_of(run: Run) -> Workspace:
    if run.task.measures_edits:
        from socratic.experiments.codebase.workspace import CodebaseWorkspace

        return CodebaseWorkspace(run)
    return Workspace(run)
