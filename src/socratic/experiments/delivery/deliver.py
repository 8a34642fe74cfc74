"""What the user takes away: `best/`, the submission and the holdout scores.

A reader sees the old delivery, none, or the new one, and never a part of one.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.baseline.fit import Baseline
from socratic.experiments.baseline.verdict import baseline_scores, with_baseline
from socratic.experiments.codebase.delivery import deliver_patch
from socratic.experiments.delivery import ensemble, next_periods, swap
from socratic.experiments.delivery.best_folder import BestFolder
from socratic.experiments.delivery.member import Member
from socratic.experiments.delivery.overruling import handing_over
from socratic.experiments.delivery.selection import Selection
from socratic.experiments.scorers.command import score_afresh
from socratic.experiments.snapshots import Snapshots
from socratic.run.deadline import stoppable
from socratic.run.events import Delivering, End
from socratic.run.folder import RunFolder, remove, write_whole
from socratic.run.result import STOPPED, name_of
from socratic.run.state import Experiment
from socratic.run.transcript import Event
from socratic.tasks.scoring import own_metric
from socratic.tasks.scoring import score as scoring
from socratic.tasks.scoring.holdout_plot import holdout_plots
from socratic.tasks.sealing import user_format
from socratic.tasks.task import SAMPLE


def deliver(
    run: Run, log: EventLog, budget: Budget, experiments: list[Experiment], end: End
) -> End:
    """Write what the user takes away. Return the run's last event, with the holdout scores."""
    folder, baseline = run.folder, Baseline(run, log, budget)
    experiments = baseline.candidates(experiments)
    if best := run.best(experiments):
        log.add(Delivering(best["id"]))
    if run.task.measures_edits:
        withdraw(folder)
        return deliver_patch(run, log, budget, best, end, folder)
    with stoppable(lambda: False):
        end = end._replace(baseline=baseline_scores(run), forecast=next_periods.describe(run, []))
    # After a stop or an error, a killed run's workers may not have ended yet.
    if run.task.scoring == "sealed" and end.reason not in (STOPPED, "error"):
        Snapshots(folder).delete_unused_files()  # Failed attempts' models, and outdated refits.
    if not best:
        withdraw(folder)
        return end
    scored = [e["id"] for e in experiments if e["status"] == "scored" and "earlier_split" not in e]
    with stoppable(lambda: False):  # A stopped run has its holdout scores too.
        end = end._replace(holdouts={str(number): _holdout(run, number) for number in scored})
        if run.task.labelled and not run.settings.holdout_command:
            end = end._replace(constant=scoring.constant_scores(folder))
            if _has_holdout_answers(run, best["id"]):
                end = end._replace(verdict=scoring.verdict(folder, folder.measured(best["id"])))
    try:
        remove(folder.best_draft)
        if run.task.labelled:
            no_refit = "The run ended on an error." if end.error else None
            return _deliver_predictor(Selection(run, log, budget, no_refit), experiments, best, end)
        scores = _own_scores(best, end) | score_afresh(run, log, budget, best)
        BestFolder(run, folder.best_draft).fill_with_experiment(best, scores)
        _hand_over(run, folder.measured(best["id"]))
        return end._replace(submission=run.task.has_test_rows, rerun=True, delivered=scores)
    except Exception as error:  # No fault here is worth the run's result.
        with suppress(Exception), handing_over(folder) as may:
            remove(folder.best_draft)
            withdraw(folder)
            if may:
                _submit(run, _own_answers(run, best))
        submission = folder.submission.exists()
        kept = " The submission holds its own predictions." if submission else ""
        log.warn(
            f"{name_of(best['id'], capital=True)} could not be delivered in full ({error!r})."
            f"{kept} Its code is in experiments/{best['id']:03d}/code. A resume tries again."
        )
        return end._replace(refit=False, submission=submission, rerun=False)
    finally:
        own_metric.release()


def withdraw(folder: RunFolder) -> None:
    """Take back what was delivered. The refits are kept, and so are the user's files in `best/`."""
    for path in (folder.submission, folder.patch, folder.branch):
        remove(path)
    swap.take_back(folder)


def is_delivered(folder: RunFolder, end: Event) -> bool:
    """Whether all that a run's last event promises is there."""
    paths = {"submission": folder.submission, "rerun": folder.rerun, "patch": folder.patch}
    paths["predictor"] = folder.predictor
    return all(path.exists() for key, path in paths.items() if end.get(key))


def _deliver_predictor(
    selection: Selection, experiments: list[Experiment], best: Experiment, end: End
) -> End:
    run, folder = selection.run, selection.run.folder
    members, draft = selection.choose(experiments), BestFolder(run, folder.best_draft)
    end = end._replace(
        submission=run.task.has_test_rows,
        reproduced={str(number): each for number, each in selection.reproduced.items()},
    )
    fault, name = selection.faults.get(best["id"]), name_of(best["id"], capital=True)
    if not members:
        fault = fault or "It failed its checks."
        draft.fill_with_experiment(best, _own_scores(best, end), fault)
        _hand_over(run, _own_answers(run, best))
        submission = folder.submission.exists()
        kept = " The submission holds its own predictions." if submission else ""
        selection.log.warn(f"{name} cannot predict new rows. {fault}{kept}")
        return end._replace(refit=False, submission=submission)

    weights = {member.number: weight for member, weight in members}
    with stoppable(lambda: False):
        end = _with_scores(selection, experiments, best, weights, end)
    scores = dict(end.delivered or {}, leans_on=selection.leans_on(members))
    columns = draft.fill_with_predictor(members, scores | {"verdict": end.verdict})
    scores["columns"] = columns
    scores["side_files"] = sorted({name for member, _ in members for name in member.side})
    _hand_over(run, _test_answers(run, members) if run.task.has_test_rows else None)
    if fault:
        others = " and ".join(name_of(member.number) for member, _ in members)
        selection.log.warn(
            f"{name}, the best, cannot predict new rows. {fault} What is "
            f"delivered comes from {others} instead."
        )
    return end._replace(
        rerun=True,
        forecast=next_periods.describe(run, columns),
        refit=all(member.is_refitted for member, _ in members),
        delivered=scores,
        predictor="saved" if all(member.recipe["predict"] for member, _ in members) else "trains",
    )


def _holdout(run: Run, number: int) -> dict[str, Any]:
    """An experiment's holdout score, measured when a run first ends after it."""
    folder, path = run.folder, run.folder.holdout(number)
    if not path.exists() and _has_holdout_answers(run, number):
        write_whole(path, json.dumps(_holdout_scores(folder, folder.measured(number))))
    return json.loads(path.read_bytes()) if path.exists() else {}


def _has_holdout_answers(run: Run, number: int) -> bool:
    """A forecaster has them only once it has been made ready for delivery."""
    if run.task.forecast:
        return Member.stored(run.folder, number) is not None
    return run.task.labelled and not run.settings.holdout_command


def _own_answers(run: Run, experiment: Experiment) -> Path | None:
    """Those that it was scored with. A forecaster's do not reach the user's test rows."""
    return None if run.task.forecast else run.folder.measured(experiment["id"])


def _holdout_scores(folder: RunFolder, submission: Path) -> dict[str, Any]:
    score, *interval = scoring.score(folder, submission, "holdout")
    return {"holdout": score, "holdout_interval": interval}


def _own_scores(experiment: Experiment, end: End) -> dict[str, Any]:
    """The result's `delivered` for one experiment."""
    number = str(experiment["id"])
    holdout = (end.holdouts or {}).get(number, {})
    found = {key: holdout.get(key) for key in ("holdout", "holdout_interval")}
    return {"experiments": {number: 1.0}, "validation": experiment["validation"], **found}


def _with_scores(
    selection: Selection,
    experiments: list[Experiment],
    best: Experiment,
    weights: dict[int, float],
    end: End,
) -> End:
    """Add all that is said of the members' predictions, as those were measured before any refit."""
    run, folder = selection.run, selection.run.folder
    parts = [(folder.measured(number), weight) for number, weight in weights.items()]
    measured = _blend(run, folder.rows / SAMPLE, parts, "measured.csv")
    holdouts = {str(number): _holdout(run, number) for number in weights}
    end = end._replace(holdouts=(end.holdouts or {}) | holdouts)
    if len(weights) == 1:
        scores = _own_scores(next(each for each in experiments if each["id"] in weights), end)
    else:
        scores = {
            "experiments": {str(number): weight for number, weight in weights.items()},
            "validation": scoring.score(folder, measured, "validation").value,
            **_holdout_scores(folder, measured),
        }
    if run.settings.holdout_command:  # Its holdout has no rows.
        return end._replace(delivered=scores)
    is_known = list(weights) == [best["id"]] and not run.task.forecast
    verdict = end.verdict if is_known else scoring.verdict(folder, measured)
    if verdict and end.baseline and not run.settings.baseline_only:
        verdict = with_baseline(verdict, run, selection.budget, measured, list(weights))
    plots = holdout_plots(folder, measured)
    return end._replace(delivered=scores, verdict=verdict, holdout_plots=plots)


def _test_answers(run: Run, members: list[tuple[Member, float]]) -> Path:
    parts = [(member.test_answers(run.folder), weight) for member, weight in members]
    return _blend(run, run.folder.full_data / SAMPLE, parts, "submission.csv")


def _blend(run: Run, sample: Path, parts: list[tuple[Path, float]], name: str) -> Path:
    if len(parts) == 1:
        return parts[0][0]
    ensemble.blend(run.task, sample, parts, run.folder.refits / name)
    return run.folder.refits / name


def _hand_over(run: Run, submission: Path | None) -> None:
    """Put the draft and the submission in place of the earlier ones, unless they are overruled."""
    with handing_over(run.folder) as may:
        if may:
            remove(run.folder.submission)
            swap.swap_in(run.folder)
            _submit(run, submission)


def _submit(run: Run, submission: Path | None) -> None:
    if submission and run.task.has_test_rows:
        user_format.deliver(run.folder, submission)
