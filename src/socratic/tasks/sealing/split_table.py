"""From the user's tables to labelled rows in three parts. Nothing here writes a file."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from socratic.run.errors import InputError
from socratic.run.settings import Settings
from socratic.tasks.reading.encoding import require_legible
from socratic.tasks.reading.table import Table, some
from socratic.tasks.scoring.metrics import METRICS, Array, Metric
from socratic.tasks.sealing.choose_split import choose_split, copied_columns
from socratic.tasks.sealing.columns import Column, gives_away, read_columns, sample_rows
from socratic.tasks.sealing.forecast_split import split_for_forecast
from socratic.tasks.sealing.labelled import UNLABELLED, Labelled
from socratic.tasks.sealing.labels import (
    Labels,
    choose_metric,
    class_indexes,
    read_labels,
    read_weights,
)
from socratic.tasks.sealing.roles import find_roles
from socratic.tasks.sealing.split import FEWEST_ROWS, TRAINING
from socratic.tasks.sealing.task_tables import TaskTables
from socratic.tasks.task import Split

_RARE = 0.2  # Below this share of the smaller class, accuracy mostly rewards a constant.


def split_table(
    tables: TaskTables, settings: Settings, usual: str | None, names_files: Callable[[str], bool]
) -> Labelled:
    """Find the columns' roles, withhold those that leak, and split the rows.

    `usual` is the metric if the user names none. `names_files` tells whether a column has paths.
    """
    train, test, sample = tables
    roles = find_roles(train, test, sample, settings)
    _require_rows(train, len(train), "rows")
    for table in filter(None, tables):  # These cells are delivered.
        delivered = map(table.column_if_any, filter(None, (*roles.targets, roles.id)))
        require_legible(table, chain.from_iterable(delivered))
    metric = choose_metric(
        train, roles.targets, sample, settings, usual or ("rmse" if settings.horizon else None)
    )
    labels = [read_labels(train, name, metric, len(roles.targets) > 1) for name in roles.targets]
    is_labelled = ~np.isnan([each.values for each in labels]).any(axis=0)
    rows = np.flatnonzero(is_labelled)
    _require_rows(train, len(rows), "labelled rows")
    metric, labels = _with_positive_class(metric, labels, rows, settings)
    weights = read_weights(train, roles.weight, rows) if roles.weight else None
    parts, groups = np.where(is_labelled, TRAINING, UNLABELLED), np.arange(len(train))
    task = Labelled(
        train, test, sample, roles, metric, labels, parts, groups, weights, settings.seed
    )
    if test and not task.features and not test.find(roles.id or ""):
        raise InputError(
            f"{test.file} shares no column with {train.file}. It has {some(test.names)}. Give "
            "both files the same header."
        )

    rows = sample_rows(train, rows)
    taken = {*roles.targets, roles.id, roles.weight}
    columns = read_columns(train.take(rows), [name for name in train.names if name not in taken])
    task = _without_leaks(task, rows, columns, settings, names_files)
    if settings.horizon:
        return split_for_forecast(task, settings.horizon)
    columns = list(_for_splitting(task, columns))
    task.copied = copied_columns(task, rows, columns)
    if given := _given_split(task, settings):
        return task.divided(given)
    chosen = choose_split(task, rows, columns)
    override = "--group or --time" if chosen.by == "random" else "--split random"
    try:
        return task.divided(replace(chosen, override=override))
    except InputError as error:
        if chosen.by == "random":
            raise
        raise InputError(
            f"A random split would not do: {chosen.why}. But this one fails. {error} For a random "
            "split all the same, give --split random."
        ) from None


def _require_rows(table: Table, count: int, what: str) -> None:
    if count < FEWEST_ROWS:
        raise InputError(
            f"{table.file} has too few {what} to split in three: {count}, "
            f"and at least {FEWEST_ROWS} are needed."
        )


def _with_positive_class(
    metric: Metric, labels: list[Labels], rows: Array, settings: Settings
) -> tuple[Metric, list[Labels]]:
    """Make the class that `--positive` names the positive one. Else, infer f1 for a rare one."""
    if any(len(each.target.classes) != 2 for each in labels):
        if settings.positive:
            names = some(each.target.name for each in labels if len(each.target.classes) != 2)
            raise InputError(f"--positive is for a target of two classes, which {names} is not.")
        return metric, labels
    shares = [each.values[rows].mean() for each in labels]
    is_rare = any(min(share, 1 - share) < _RARE for share in shares)
    infers_f1 = is_rare and metric.name == "accuracy" and not settings.metric
    if settings.positive:
        places = [_place_of(settings.positive, each) for each in labels]
    else:
        places = [int(share <= 0.5 or not infers_f1) for share in shares]
    labels = [
        each if place else _reversed(each) for each, place in zip(labels, places, strict=True)
    ]
    return METRICS["f1"] if infers_f1 else metric, labels


def _place_of(label: str, labels: Labels) -> int:
    name, classes = labels.target.name, labels.target.classes
    if (place := int(class_indexes([label], classes)[0])) < 0:
        raise InputError(f"--positive {label} is no class of {name!r}, which has {some(classes)}.")
    return place


def _reversed(labels: Labels) -> Labels:
    target = replace(labels.target, classes=labels.target.classes[::-1])
    return replace(labels, target=target, values=1 - labels.values)


def _without_leaks(
    task: Labelled,
    rows: Array,
    columns: list[Column],
    settings: Settings,
    names_files: Callable[[str], bool],
) -> Labelled:
    """Withhold each column that gives a target away, unless something speaks for keeping it."""
    roles = task.roles
    # A trend over time is no leak, and the rows' files get random names.
    leaks = [
        each.name
        for each in columns
        if not (each.is_date or each.name in (roles.time, *roles.series, *roles.dropped))
        and gives_away(each, task.labels, rows)
        and not names_files(each.name)
    ]
    kept = task.train.find_all(settings.keep)
    withheld = [n for n in leaks if n not in kept and not (task.test and task.test.find(n))]
    if task.features and set(task.features) <= set(withheld):
        withheld = []
    leaking = [name for name in leaks if name not in withheld]
    return replace(task, roles=replace(roles, withheld=withheld, leaking=leaking))


def _for_splitting(task: Labelled, columns: list[Column]) -> Iterator[Column]:
    """The columns that could order or group the rows.

    A withheld one may still name the groups, as where patients are numbered by diagnosis.
    """
    for each in columns:
        if each.name not in task.roles.withheld:
            yield each
        elif task.targets[0].classes and each.codes.min() >= 0:
            is_amount = each.numbers is not None and (each.numbers % 1).any()
            yield from [] if is_amount else [replace(each, numbers=None)]


def _given_split(task: Labelled, settings: Settings) -> Split | None:
    time, group = task.roles.time, task.roles.group
    flags = " and ".join(flag for flag, name in (("--time", time), ("--group", group)) if name)
    if settings.split == "auto":
        why = f"{flags} {'were' if time and group else 'was'} given"
        return Split.of(time, [group] if group else [], why) if flags else None
    if flags:
        raise InputError(f"--split random contradicts {flags}. Leave one out.")
    return Split.of(why="--split random was given")
