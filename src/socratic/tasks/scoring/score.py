"""Score a submission on the sealed rows, with its uncertainty."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from socratic.report.text import number
from socratic.run.errors import InputError, RunError
from socratic.run.folder import RunFolder, write_whole
from socratic.tasks.forecast.forecast import YARDSTICK
from socratic.tasks.reading.table import read_clean, some
from socratic.tasks.scoring import submission
from socratic.tasks.scoring.intervals import bootstrap, score_interval
from socratic.tasks.scoring.metrics import gain
from socratic.tasks.scoring.own_metric import MetricFailed, copy_of
from socratic.tasks.scoring.sealed_rows import PARTS, Part, SealedRows
from socratic.tasks.scoring.submission import Guesses
from socratic.tasks.scoring.submission import InvalidSubmission as InvalidSubmission
from socratic.tasks.task import SAMPLE, TRAIN, Task


class Score(NamedTuple):
    """A score and its 95% interval."""

    value: float
    low: float
    high: float


class Comparison(NamedTuple):
    """Two sets of predictions for the holdout's rows, compared row by row."""

    outcome: str  # better, no better or worse, beyond noise
    other: float  # The score that the first set is held against.
    gain: float
    interval: list[float]  # Of the gain, at 95%.
    in_words: str


def check(folder: RunFolder, path: Path) -> None:
    """Raise `InvalidSubmission` unless a submission fits the sample and can be scored."""
    task = Task.load(folder)
    sample = read_clean((folder.rows if task.labelled else folder.data) / SAMPLE)
    if not task.labelled:
        submission.check_cells(submission.read_submission(path, sample), sample)
        return
    guesses = submission.read_guesses(path, sample, task)
    for part in PARTS if task.own_metric else ():
        rows = SealedRows.load(folder, part)
        if fault := _fault(rows, [guess[rows.places] for guess in guesses]):
            write_whole(folder.sealed / "metric.log", f"On the {part} rows: {fault}\n")
            # That message may quote sealed labels, so the Scientist gets one made without them.
            unsealed = _fault(_with_training_labels(rows, len(sample)), guesses)
            why = f" ({unsealed})" if unsealed else ""
            raise InvalidSubmission(f"The metric {task.metric} cannot score submission.csv{why}.")


def score(folder: RunFolder, path: Path, part: Part) -> Score:
    rows = SealedRows.load(folder, part)
    guesses = rows.guesses(path)
    value = rows.value(guesses)
    return Score(value, *score_interval(rows, guesses, value))


def within_noise(folder: RunFolder, path: Path, best: Path) -> bool:
    """Whether two submissions differ on validation by no more than other rows could undo."""
    rows = SealedRows.load(folder, "validation")
    new, old = (rows.measure(rows.guesses(each)) for each in (path, best))
    low, high = bootstrap(lambda counts: new(counts) - old(counts), rows.groups)
    return low <= 0 <= high


def constant_scores(folder: RunFolder) -> dict[str, float | None]:
    """What the yardstick scores. None where the user's own metric is undefined."""
    scores: dict[str, float | None] = {}
    for part in PARTS:
        rows = SealedRows.load(folder, part)
        value = rows.value_or_nan(rows.yardstick())
        scores[part] = None if math.isnan(value) else value
    return scores


def verdict(folder: RunFolder, path: Path) -> dict[str, str] | None:
    """How a submission compares with the yardstick on the holdout, row by row, in words.

    None where the user's own metric has no score for a constant.
    """
    rows = SealedRows.load(folder, "holdout")
    guesses, yardstick = rows.guesses(path), rows.yardstick()
    if not (found := compare(rows, guesses, yardstick)):
        return None
    if rows.task.forecast and np.allclose(guesses, yardstick, rtol=1e-9, atol=0):
        text = f"It is {YARDSTICK} itself, which other forecasts must beat."
        return {"outcome": "no better", "text": text}
    is_noise = found.outcome == "no better"
    noise = "The difference is within noise." if is_noise else "That is beyond noise."
    other = YARDSTICK if rows.task.forecast else "a constant guess"
    text = f"{found.outcome.capitalize()} than {other}: {found.in_words}. {noise}"
    return {"outcome": found.outcome, "text": text}


def compare(rows: SealedRows, guesses: Guesses, others: Guesses) -> Comparison | None:
    """None where the user's own metric has no score for one of the two."""
    task, value, other = rows.task, rows.value_or_nan(guesses), rows.value_or_nan(others)
    if math.isnan(value - other):
        return None
    first, second = rows.measure(guesses), rows.measure(others)
    low, high = bootstrap(lambda counts: gain(task, first(counts), second(counts)), rows.groups)
    outcome = "better" if low > 0 else "worse" if high < 0 else "no better"
    words = f"{task.metric} {number(value)} against {number(other)} on the holdout"
    return Comparison(outcome, other, gain(task, value, other), [low, high], words)


def too_good(folder: RunFolder, value: float) -> str | None:
    """A warning if a validation score leaves under 1% of the constant guess's error."""
    rows = SealedRows.load(folder, "validation")
    constant, perfect = map(rows.value_or_nan, (rows.yardstick(), rows.right_answers()))
    if abs(perfect - value) < 0.01 * abs(perfect - constant):
        return (
            f"A validation {rows.task.metric} of {number(value)} may be too good to be true. "
            "Check for a leak: a column or file that gives the target away, or rows repeated "
            "across the split."
        )
    return None


def _fault(rows: SealedRows, guesses: Guesses) -> str | None:
    """Why the user's own metric gives these guesses no score."""
    try:
        return "it returned NaN or infinity" if math.isnan(rows.value(guesses)) else None
    except MetricFailed as error:
        return str(error)


def _with_training_labels(rows: SealedRows, count: int) -> SealedRows:
    """So many made-up rows, whose truth is no secret."""
    train = read_clean(rows.folder.data / TRAIN)
    train = train.take(np.resize(np.random.default_rng(0).permutation(len(train)), count))
    truths = [submission.truth_in(train, target) for target in rows.task.targets]
    weights = None if rows.weights is None else np.ones(count)
    return replace(rows, truths=truths, groups=np.arange(count), weights=weights)


def try_own_metric(task: Task, folder: RunFolder) -> None:
    """Copy the user's metric into the run. It must score right answers above a constant guess."""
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
    constant, perfect = rows.value(rows.yardstick()), rows.value_or_nan(rows.right_answers())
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
