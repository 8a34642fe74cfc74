"""Score a run's model on newly labelled rows, and compare that with its holdout score."""

from __future__ import annotations

import logging
import math
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from typing_extensions import TypedDict

from socratic.api.predict import Predictor, open_predictor
from socratic.run.errors import InputError
from socratic.run.result import read_result
from socratic.tasks.reading.numbers import is_missing, to_numbers, units_of
from socratic.tasks.reading.table import Table, read_clean, some
from socratic.tasks.scoring.intervals import score_interval
from socratic.tasks.scoring.metrics import Array, metric_of
from socratic.tasks.scoring.sealed_rows import SealedRows
from socratic.tasks.scoring.submission import InvalidSubmission, guesses_in
from socratic.tasks.sealing.labels import class_indexes, read_weights, use_plain_amounts
from socratic.tasks.sealing.split import group_codes
from socratic.tasks.spelling import Speller
from socratic.tasks.task import TRAIN, Target

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_ROWS = 10  # With fewer, resampling them says little of the noise.


class NewScore(TypedDict):
    score: float
    interval: list[float]  # 95%
    worse: bool | None  # Than the holdout score, beyond noise. None where there is no such score.
    metric: str | None
    rows: int
    holdout: float | None
    holdout_interval: list[float] | None


def score(run: str | Path, table: str | Path | pd.DataFrame, **settings: Any) -> NewScore:
    """The score of a run's model on labelled rows. It takes what `predict` takes."""
    with open_predictor(run, logging.getLogger("socratic").warning, settings) as predictor:
        return score_with(predictor, table)


def score_with(predictor: Predictor, source: str | Path | pd.DataFrame) -> NewScore:
    run, new = predictor.run, predictor.read(source)
    task, table = run.task, new.table
    truths = np.array([truth_of(predictor, table, target) for target in task.targets])
    labelled = np.flatnonzero(~np.isnan(truths).any(axis=0))
    unlabelled = len(table) - len(labelled)
    if (is_old := _trained_on(predictor, table.take(labelled), truths[:, labelled])).any():
        labelled = labelled[~is_old]
        predictor.say(
            f"{is_old.sum():,} rows of {table.file} are among the run's labelled rows, and are not "
            "scored."
        )
    if len(labelled) < _FEWEST_ROWS:
        raise InputError(
            f"{table.file} has {len(labelled)} labelled rows that are new to the model. A score "
            f"needs {_FEWEST_ROWS} or more."
        )
    if unlabelled:
        predictor.say(f"{unlabelled:,} rows of {table.file} have no label, and are not scored.")
    groups, weights = _groups(predictor, table, labelled), _weights(predictor, table, labelled)
    pairs = zip(task.targets, truths[:, labelled], strict=True)
    typed = [truth.astype(int) if target.classes else truth for target, truth in pairs]
    rows = SealedRows(run.folder, task, labelled, typed, groups, weights)

    # Rows without a label are predicted too, since a later row's answer may depend on them.
    new.key, new.users_key, new.unanswered = None, None, []
    try:
        guesses = guesses_in(predictor.answer(new).table.take(labelled), task)
    except InvalidSubmission as fault:
        raise InputError(f"The model's answers cannot be scored. {fault}") from None
    if math.isnan(value := rows.value_or_nan(guesses)):
        raise InputError(
            f"{task.metric} has no value on the rows of {table.file}. It may need more than one "
            "value of the target."
        )
    interval = list(score_interval(rows, guesses, value))
    delivered = read_result(run.folder)["delivered"] or {}
    holdout, holdout_interval = delivered.get("holdout"), delivered.get("holdout_interval")
    worse = None
    if holdout is not None and holdout_interval:
        worse = _is_worse((value, *interval), (holdout, *holdout_interval), task.maximize)
    return {
        "score": value,
        "interval": interval,
        "worse": worse,
        "metric": task.metric,
        "rows": len(labelled),
        "holdout": holdout,
        "holdout_interval": holdout_interval,
    }


def _trained_on(predictor: Predictor, rows: Table, truths: Array) -> Array:
    """Which rows the model has learnt, as when the user gives the whole table again.

    In a coarse table new rows equal old ones by chance, as often as old ones equal each other.
    """
    task, schema = predictor.run.task, predictor.schema
    old = read_clean(predictor.run.folder.full_data / TRAIN)
    names = [name for name in predictor.form["columns"] if name not in predictor.form["files"]]
    if not (names and len(rows)):
        return np.zeros(len(rows), bool)
    new = Table(rows.file, names, list(Speller(rows, schema.only(names), names).rows()))
    old_truths = (
        class_indexes(cells, target.classes) if target.classes else to_numbers(cells)
        for target in task.targets
        for cells in [old.column(target.name)]
    )
    counts = Counter(zip(old.id_keys(names), *(each.tolist() for each in old_truths), strict=True))
    keys = zip(new.id_keys(names), *truths.tolist(), strict=True)
    is_old = np.array([key in counts for key in keys])
    chance = sum(count for count in counts.values() if count > 1) / len(old)
    noise = math.sqrt(chance * (1 - chance) * (1 / len(rows) + 2 / len(old)))
    found: Array = is_old & (is_old.mean() > chance + 3 * noise)
    return found


def _is_worse(new: tuple[float, ...], old: tuple[float, ...], maximize: bool) -> bool:
    """Each is a score and its interval's ends. They are on other rows, so their errors add up."""
    (lower, _, top), (higher, bottom, _) = (new, old) if maximize else (old, new)
    return higher - lower > math.hypot(top - lower, higher - bottom)


def truth_of(predictor: Predictor, table: Table, target: Target) -> Array:
    """Each row's number, or its class's index. NaN where it has no label."""
    if target.name not in table.names:
        raise InputError(f"{table.file} lacks the target {target.name!r}.")
    labels = Table(table.file, [target.name], list(table.select([target.name])), table.separator)
    if not target.classes:
        return _amounts(predictor, labels)
    cells = [cell.decode() for cell in Speller(labels, predictor.schema, labels.names).rows()]
    codes = class_indexes(cells, target.classes)
    unknown = {cells[row] for row in np.flatnonzero(codes < 0) if not is_missing(cells[row])}
    if unknown:
        raise InputError(
            f"{table.file} has {some(sorted(unknown))} in {target.name!r}, and the model knows "
            f"only {some(target.classes, 20)}. Leave out those rows, or start a new run with them."
        )
    return np.where(codes < 0, np.nan, codes)


def _amounts(predictor: Predictor, labels: Table) -> Array:
    (name,), metric = labels.names, metric_of(predictor.run.task)
    if "%" in units_of(labels.cells(name)):  # 12.5% is 12.5, as it was in training.
        labels.decimal = predictor.schema.decimal
        use_plain_amounts(labels, name)
    speller = Speller(labels, predictor.schema, [name])
    values = to_numbers([cell.decode() for cell in speller.rows()])
    for remark in speller.remarks([name]):
        predictor.say(remark)
    if metric.logarithmic and (values < 0).any():
        raise InputError(f"{labels.file} has {name!r} below 0, which {metric.name} cannot score.")
    return values


def _groups(predictor: Predictor, table: Table, rows: Array) -> Array:
    """The rows of a group are resampled together, as the holdout's were."""
    split = predictor.run.task.split
    names = table.find_all(split.group if split else [predictor.run.settings.group or ""])
    return group_codes(table.take(rows), names) if names else np.arange(len(rows))


def _weights(predictor: Predictor, table: Table, rows: Array) -> Array | None:
    if not (weight := predictor.run.settings.weight):
        return None
    copy = table.take(range(len(table)))  # Reading the weights rewrites them.
    copy.decimal = predictor.schema.decimal
    return read_weights(copy, copy.require(weight, "--weight"), rows)[rows]
