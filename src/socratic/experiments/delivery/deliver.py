"""What the user takes away: the predictor, its submission and `best/`."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.delivery import best_folder, ensemble
from socratic.experiments.delivery.fresh_run import SUBMISSION
from socratic.experiments.delivery.predictor import Predictor, refit_of
from socratic.experiments.delivery.selection import Selection
from socratic.experiments.scorers.repository import RepositoryScorer
from socratic.run.events import Delivering, End
from socratic.run.folder import RunFolder, remove
from socratic.run.state import Experiment
from socratic.tasks.scoring import own_metric
from socratic.tasks.scoring import score as scoring
from socratic.tasks.scoring.metrics import gain
from socratic.tasks.sealing import user_format
from socratic.tasks.task import SAMPLE


def deliver(
    run: Run, log: EventLog, budget: Budget, experiments: list[Experiment], end: End
) -> End:
    """Write what the user takes away. Return the run's last event, with the holdout scores."""
    folder, best = run.folder, run.best(experiments)
    if best:
        log.add(Delivering(best["id"]))
    if run.task.measures_edits:
        withdraw(folder)
        return RepositoryScorer(run, log, budget).deliver(best, end, folder)
    if not best:
        withdraw(folder)
        return end
    holdouts = {
        str(number): json.loads((folder.sealed_record(number) / "holdout.json").read_bytes())
        for number in (each["id"] for each in experiments if each["status"] == "scored")
    }
    comparable = run.task.labelled and not run.settings.holdout_command
    constant = scoring.constant_scores(folder) if comparable else None
    return _deliver(
        run, log, budget, best, experiments, end._replace(holdouts=holdouts, constant=constant)
    )


def withdraw(folder: RunFolder) -> None:
    """Take back what was delivered."""
    for path in (folder.submission, folder.best, folder.refits, folder.patch, folder.branch):
        remove(path)


def _deliver(
    run: Run,
    log: EventLog,
    budget: Budget,
    best: Experiment,
    experiments: list[Experiment],
    end: End,
) -> End:
    """Fill `best/` and write the submission. Return the last event, which now describes them."""
    measured = run.folder.measured(best["id"])
    try:
        if run.task.labelled:
            selection = Selection(run, log, budget, after_error=bool(end.error))
            end = _deliver_predictor(selection, experiments, best, end)
        else:
            best_folder.fill_with_experiment(run, best, _scores(run, [best], {best["id"]: 1}, end))
            _submit(run, measured)
        return end._replace(submission=run.task.has_test_rows, rerun=True)
    except Exception as error:  # No fault here is worth the run's result.
        with suppress(Exception):
            _submit(run, measured)
        submission = run.folder.submission.exists()
        kept = " The submission holds its own predictions." if submission else ""
        log.warn(
            f"Experiment {best['id']} could not be delivered in full ({error!r}).{kept} Its code "
            f"is in experiments/{best['id']:03d}/code. A resume tries again."
        )
        return end._replace(refit=False, submission=submission, rerun=False)
    finally:
        own_metric.release()


def _deliver_predictor(
    selection: Selection, experiments: list[Experiment], best: Experiment, end: End
) -> End:
    run, folder = selection.run, selection.run.folder
    remove(folder.predictor)
    checked, fault = selection.predictor(experiments, best), selection.faults[best["id"]]
    predictor = checked or Predictor.alone(best, "all")  # best/ gets code in any case.
    scores = _scores(run, experiments, predictor.weights, end)
    refitted = bool(checked and checked.trained_on == "all")
    answers = _refit_submission(run, predictor) if refitted and run.task.has_test_rows else None
    if answers and fault:
        # For the user's test rows, the best's measured predictions stand unless others match them.
        refitted = gain(run.task, scores["validation"], best["validation"] or 0) >= 0
    _submit(run, answers if answers and refitted else folder.measured(best["id"]))
    if fault:
        selection.log.warn(_warning(run, best["id"], fault, checked, refitted=refitted))
    best_folder.fill_with_predictor(run, predictor, scores, None if checked else fault)
    if answers:
        shutil.copyfile(answers, folder.best / SUBMISSION)
    if checked:
        checked.save(folder)
    saved = all(member.saved for member in predictor.members)
    usable = checked or selection.reproduced.get(best["id"]) is not False
    return end._replace(
        refit=refitted,
        delivered=scores if refitted else None,
        reproduced={str(number): each for number, each in selection.reproduced.items()},
        predictor=("saved" if saved else "trains") if usable else None,
    )


def _scores(
    run: Run, experiments: list[Experiment], weights: dict[int, float], end: End
) -> dict[str, Any]:
    """The result's `delivered` for these members, from their measured predictions."""
    folder, members = run.folder, {str(number): weight for number, weight in weights.items()}
    if len(weights) == 1:
        (only,) = (each for each in experiments if each["id"] in weights)
        holdout = (end.holdouts or {}).get(str(only["id"]), {})
        found = {key: holdout.get(key) for key in ("holdout", "holdout_interval")}
        return {"experiments": members, "validation": only["validation"], **found}
    blend = folder.refits / "measured.csv"
    parts = [(folder.measured(number), weight) for number, weight in weights.items()]
    ensemble.blend(run.task, folder.data / SAMPLE, parts, blend)
    score, *interval = scoring.score(folder, blend, "holdout")
    return {
        "experiments": members,
        "validation": scoring.score(folder, blend, "validation").value,
        "holdout": score,
        "holdout_interval": interval,
    }


def _refit_submission(run: Run, predictor: Predictor) -> Path:
    """The refitted members' predictions for the user's test rows."""
    folder = run.folder
    parts = [(refit_of(folder, n) / SUBMISSION, weight) for n, weight in predictor.weights.items()]
    if len(parts) == 1:
        return parts[0][0]
    ensemble.blend(run.task, folder.full_data / SAMPLE, parts, folder.refits / SUBMISSION)
    return folder.refits / SUBMISSION


def _submit(run: Run, submission: Path) -> None:
    remove(run.folder.submission)  # It could be an earlier experiment's.
    if run.task.has_test_rows:
        user_format.deliver(run.folder, submission)


def _warning(
    run: Run, best: int, fault: str, predictor: Predictor | None, *, refitted: bool
) -> str:
    lines = [f"Experiment {best}, the best, was not refitted on all labelled rows. {fault}"]
    if run.task.has_test_rows and not refitted:
        lines.append("The submission holds its own predictions, as they were measured.")
    if predictor and best not in predictor.weights:
        others = " and ".join(map(str, sorted(predictor.weights)))
        uses = "What is delivered comes" if refitted else "`socratic predict` and best/ come"
        lines.append(f"{uses} from experiment {others} instead.")
    elif predictor:
        lines.append("`socratic predict` trains it on the training rows alone.")
    return "\n".join(lines)
