"""Try the user's own metric on the sample submission, before any model is called."""

import math
from pathlib import Path

from socratic.run.errors import InputError, RunError
from socratic.run.folder import RunFolder, write_whole
from socratic.tasks.reading.table import some
from socratic.tasks.scoring.own_metric import MetricFailed, copy_of
from socratic.tasks.scoring.sealed_rows import PARTS, SealedRows
from socratic.tasks.task import Task


def try_own_metric(task: Task, folder: RunFolder) -> None:
    """Copy the metric's file into the run. It must score right answers above a constant guess."""
    own = task.own_metric
    assert own
    if own.is_file:
        write_whole(copy_of(folder), Path(own.origin).read_bytes())
    call = f"It is called as {task.metric}(truth, guess) with NumPy arrays: {_form(task)}."
    advice = "" if own.takes == "numbers" else " Choose labels or probabilities with --submit."
    try:
        verdicts = [_prefers_right_answers(SealedRows.load(folder, part, task)) for part in PARTS]
    except MetricFailed as fault:
        raise InputError(
            f"--metric {task.metric} fails on the sample submission ({fault}). {call}{advice}"
        ) from None
    except RunError as error:
        raise InputError(str(error)) from None
    if not any(verdicts):
        raise InputError(
            f"By {task.metric} with --{'maximize' if task.maximize else 'minimize'}, the right "
            "answers score no better than a constant guess. Check the direction, and the function. "
            + call
        )
    task.notes.append(
        f"The metric is {own.origin}:{task.metric}, and {'higher' if task.maximize else 'lower'} "
        f"is better. Its {_form(task)}."
        + (" For probabilities, give --submit probability." if own.takes == "labels" else "")
        + (" It runs confined, since task.toml names it." if own.confined else "")
    )


def _prefers_right_answers(rows: SealedRows) -> bool:
    """True also if only one of the two has a score: a constant has no correlation, for one."""
    constant, perfect = rows.value(rows.constant_answers()), rows.value_or_nan(rows.right_answers())
    if math.isnan(constant) and math.isnan(perfect):
        raise MetricFailed("it returned NaN or infinity")
    return not (perfect <= constant if rows.task.maximize else perfect >= constant)


def _form(task: Task) -> str:
    assert task.own_metric
    takes, classes = task.own_metric.takes, task.targets[0].classes
    if takes != "probabilities":
        return f"truth and guess hold {f'the labels {some(classes)}' if classes else 'numbers'}"
    if len(classes) == 2:
        return f"truth is 1 for {classes[1]!r} and else 0, and guess is the probability of that"
    return f"truth is 0, 1 and so on for {some(classes)}, and guess has a column for each class"
