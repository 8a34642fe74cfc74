"""The end of a run on a codebase: measure the winner afresh, and deliver it if its gain holds."""

import json
from pathlib import Path
from typing import Any

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.codebase.measuring import Measurer
from socratic.experiments.codebase.patch import Branch, Step, filter_warning, make_patch
from socratic.experiments.codebase.trees import Trees
from socratic.experiments.delivery.overruling import handing_over
from socratic.experiments.reused_folder import discard
from socratic.experiments.scorers.noise import is_loss
from socratic.experiments.scorers.score_command import ScoringFailed
from socratic.run.deadline import Stopped
from socratic.run.errors import RunError
from socratic.run.events import End, Note
from socratic.run.folder import RunFolder, read_or_make, remove, write_whole
from socratic.run.prompts import prompt
from socratic.run.state import Comparison, Experiment
from socratic.tools.sandbox.output import printable


def deliver_patch(
    run: Run, log: EventLog, budget: Budget, best: Experiment | None, end: End, draft: RunFolder
) -> End:
    """Write `draft.patch` and `draft.branch`. Return the run's last event, which says if it did."""
    baseline = _read(run.folder.baseline)
    scores = {key: baseline[key] for key in ("validation", "holdout")}
    end = end._replace(baseline=scores, patch=False)
    try:
        if not best:
            return end
        exact = not (baseline["varies"] or best["edit"]["interval"])
        measurer = Measurer(run, budget, Trees(run.folder), within_budget=False)
        return _deliver(measurer, log, best["id"], exact, end, draft)
    except Stopped:
        return end._replace(patch=None)
    except ScoringFailed as fault:
        error = end.error or f"The last measurement failed. {fault}"
        return end._replace(reason="error", error=error, patch=None)
    finally:
        discard(run.folder.measuring)


def _deliver(
    measurer: Measurer, log: EventLog, winner: int, exact: bool, end: End, draft: RunFolder
) -> End:
    run, trees = measurer.run, measurer.trees
    # Once for each winner, so that resuming cannot try until the noise is kind.
    stored = run.folder.sealed_record(winner) / "final.json"
    final = read_or_make(stored, lambda: _measure_afresh(measurer, log, winner, exact))
    found, holdout = final["validation"], final["holdout"]
    baseline = dict(end.baseline or {}, validation=found["before"])
    if holdout:
        baseline["holdout"] = holdout["before"]
        end = end._replace(holdouts={str(winner): {"holdout": holdout["after"]}})
    end = end._replace(baseline=baseline, gain=final)
    if not found["wins"] or final.get("holdout_fault"):
        return end
    # Also if the holdout is worse: the steps show which experiment to exclude.
    steps = _steps(measurer, log, winner, holdout, exact)
    end = end._replace(gain=final | {"steps": steps})
    if holdout and is_loss(holdout):
        return end

    with handing_over(run.folder) as may:
        if not may:
            return end
        write_whole(draft.patch, make_patch(trees, trees.tree(winner)))
        branch = trees.codebase.head and _write_branch(run, log, trees, steps, draft.branch)
    delivered = {
        "experiments": {str(winner): 1.0},
        "validation": found["after"],
        "holdout": holdout and holdout["after"],
        "holdout_interval": None,
    }
    return end._replace(patch=True, delivered=delivered, branch=branch or None)


def _measure_afresh(measurer: Measurer, log: EventLog, winner: int, exact: bool) -> dict[str, Any]:
    log.add(Note(f"Measuring experiment {winner} and the baseline afresh."))
    old, new = measurer.trees.original, measurer.trees.tree(winner)
    validation = measurer.compare_afresh("validation", old, new, exact=exact)
    final = {"experiment": winner, "validation": validation, "holdout": None}
    if measurer.run.settings.holdout_command:
        try:
            final["holdout"] = measurer.compare_afresh("holdout", old, new, exact=exact)
        except ScoringFailed as fault:  # The untouched code passed it at the start.
            return final | {"holdout_fault": log.redact(str(fault))}
    return final


def _steps(
    measurer: Measurer, log: EventLog, winner: int, holdout: Comparison | None, exact: bool
) -> list[dict[str, Any]]:
    """The kept experiments that lead to the winner, each with its gain on either command."""
    folder, trees = measurer.run.folder, measurer.trees

    def on_holdout(number: int, before: int) -> Comparison | None:
        def measure() -> Comparison:
            log.add(Note(f"Measuring experiment {number} alone on the holdout command."))
            old, new = trees.tree(before), trees.tree(number)
            return measurer.compare_afresh("holdout", old, new, exact=exact)

        if not holdout or (number, before) == (winner, 0):
            return holdout
        try:
            found: Comparison = read_or_make(
                folder.sealed_record(number) / "holdout_step.json", measure
            )
        except (Stopped, ScoringFailed) as fault:  # The verdict on the whole patch stands.
            log.warn(f"Experiment {number} has no holdout gain of its own. {fault}".strip())
            return None
        return found

    steps: list[dict[str, Any]] = []
    number = winner
    while number:
        edit = _read(folder.sealed_record(number) / "measurement.json")["edit"]
        before, _ = edit.pop("against") or 0, edit.pop("total_gain")
        step = {"experiment": number, "validation": edit, "holdout": on_holdout(number, before)}
        steps.insert(0, step)
        number = before
    return steps


def _write_branch(
    run: Run, log: EventLog, trees: Trees, steps: list[dict[str, Any]], repository: Path
) -> str | None:
    commits = []
    for step in steps:
        review = _read(run.folder.sealed_record(step["experiment"]) / "review.json")
        text = log.redact(prompt("commit", step=step, run=run, **review))
        message = printable(text.encode(errors="replace")) + "\n"
        commits.append(Step(message, review["time"], trees.tree(step["experiment"])))
    # With the winner's id, since git would not fetch a later winner over another line of commits.
    name = f"{run.folder.root.name}-experiment-{steps[-1]['experiment']}"
    try:
        source = Path(run.task.source)
        branch = Branch(repository, source, trees).write(name, commits)
        if warning := filter_warning(source, trees, commits[-1].tree, run.folder.patch):
            log.warn(warning)
        return branch
    except RunError as error:
        remove(repository)
        log.warn(f"There is a patch but no branch. {error}")
        return None


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
