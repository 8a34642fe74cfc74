"""What a dropped column or a new split does to the run's files."""

from collections.abc import Mapping
from typing import Any

from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.outputs import keep_outputs
from socratic.experiments.stored_code import without_model
from socratic.experiments.workspace import Workspace
from socratic.run.folder import remove, write_whole
from socratic.run.result import counts
from socratic.run.state import Experiment
from socratic.tools.sandbox import process


def match_state(run: Run, state: Mapping[str, Any]) -> None:
    """Give the tables and the brief the state's `dropped` columns and `split_by`, and no others."""
    if not run.task.labelled:
        return
    from socratic.tasks.sealing.revise import revise

    split_by = state.get("split_by")
    run.set_task(revise(run.folder, state.get("dropped", []), split_by and tuple(split_by)))
    write_whole(run.folder.briefing / "task.md", run.task.brief)


def experiments_reading(run: Run, experiments: list[Experiment], columns: list[str]) -> list[int]:
    """Those that still count, and whose answers depend on these columns, which are now dropped."""
    from socratic.experiments.delivery.needs import survives_drop

    def reads_one(experiment: Experiment) -> bool:
        leans_on = experiment["evidence"]["leans_on"] if "evidence" in experiment else None
        return any(name in (leans_on or ()) for name in columns) or not survives_drop(
            run, experiment
        )

    return [each["id"] for each in experiments if counts(each) and reads_one(each)]


def keep_only_source(run: Run, workspace: Workspace, log: EventLog) -> None:
    """Delete the caches, models and variables that could hold labels which are now sealed."""
    process.release(run.folder.workspace)
    keep_outputs(run, log)
    source, _ = workspace.take_code("before-split")
    workspace.snapshots.restore(without_model(source), run.folder.workspace)
    remove(run.sandbox.temp)
    for path in run.sandbox.home.glob("*"):
        if path.name != ".cache":  # It has the downloaded weights.
            remove(path)
