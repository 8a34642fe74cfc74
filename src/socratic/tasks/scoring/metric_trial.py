"""Try the user's own metric on the sample submission, before any model is called."""

import math
from dataclasses import replace
from pathlib import Path

from socratic.run.errors import InputError, RunError
from socratic.run.folder import RunFolder, write_whole
from socratic.tasks.reading.table import some
from socratic.tasks.scoring.own_metric import MetricFailed, copy_of
from socratic.tasks.scoring.sealed_rows import PARTS, SealedRows
from socratic.tasks.task import Task


def try_own_metric(task: Task, folder: RunFolder) -> Task:
    """Copy the metric's file into the run, and return the task with the form of its classes.

    A function may expect the user's labels, or 0 and 1. It gets the form in which it runs and
    scores right answers above the sample's constant guess.
    """
    own = task.own_metric
    assert own
    if own.is_file:
        write_whole(copy_of(folder), Path(own.origin).read_bytes())
    usual = own.takes == "probabilities"
    forms = [usual] if own.takes == "numbers" else [usual, not usual]
    faults, backwards = [], []
    for class_indexes in forms:
        option = replace(task, own_metric=replace(own, class_indexes=class_indexes))
        try:
            parts = [SealedRows.load(folder, part, option) for part in PARTS]
            verdicts = list(map(_prefers_right_answers, parts))  # It must run on both.
            if any(verdicts):
                return _noted(option)
            backwards.append(option)
        except MetricFailed as fault:
            faults.append(fault)
        except RunError as error:
            raise InputError(str(error)) from None
    if not backwards:
        advice = "" if own.takes == "numbers" else " Choose labels or probabilities with --submit."
        raise InputError(
            f"--metric {task.metric} fails on the sample submission ({faults[0]}). It is called "
            f"as {task.metric}(truth, guess) with NumPy arrays, and guess holds {own.takes}."
            f"{advice}"
        )
    task.warnings.append(
        f"By {task.metric} with --{'maximize' if task.maximize else 'minimize'}, the right answers "
        "score no better than a constant guess. Check the function and its direction."
    )
    return _noted(backwards[0])


def _prefers_right_answers(rows: SealedRows) -> bool:
    """True also if only one of the two has a score: a constant has no correlation, for one."""
    constant, perfect = rows.value(rows.constant_answers()), rows.value_or_nan(rows.right_answers())
    if math.isnan(constant) and math.isnan(perfect):
        raise MetricFailed("it returned NaN or infinity")
    return not (perfect <= constant if rows.task.maximize else perfect >= constant)


def _noted(task: Task) -> Task:
    own, classes = task.own_metric, task.targets[0].classes
    assert own
    truth = f"the classes {some(classes)}" if classes else "numbers"
    truth += " as 0, 1 and so on" if own.class_indexes else ""
    task.notes.append(
        f"The metric is {own.origin}:{task.metric}, and {'higher' if task.maximize else 'lower'} "
        f"is better. Its truth holds {truth}, and its guess {own.takes}."
        + (" For probabilities, give --submit probability." if own.takes == "labels" else "")
        + (" It runs confined, since task.toml names it." if own.confined else "")
    )
    return task
