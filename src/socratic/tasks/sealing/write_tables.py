"""Write a labelled task's tables: the Scientist's, the sealed labels and the refit's."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from socratic.run.folder import RunFolder, write_whole
from socratic.tasks.forecast import cutoffs
from socratic.tasks.forecast.forecast import Forecast
from socratic.tasks.reading.numbers import is_number
from socratic.tasks.reading.table import Table, id_key, pack, read_clean, some, write_csv
from socratic.tasks.scoring.metrics import Array
from socratic.tasks.scoring.sealed_rows import Part, seal
from socratic.tasks.sealing import stand_in
from socratic.tasks.sealing.labelled import UNLABELLED, Labelled
from socratic.tasks.sealing.labels import Labels
from socratic.tasks.sealing.roles import is_id_like, is_unique
from socratic.tasks.sealing.split import HOLDOUT, TRAINING, UNUSED, VALIDATION
from socratic.tasks.sealing.user_format import own_sources, plan_delivery, sample_sources
from socratic.tasks.task import SAMPLE, TEST, TRAIN, Scoring

UNLABELLED_ROWS = "unlabelled.csv"
UNSHOWN = "unshown.csv"  # The labelled rows' weights and groups, where agents lack those columns.

_PARTS: dict[Part, int] = {"validation": VALIDATION, "holdout": HOLDOUT}
_HeaderAndRows = tuple[list[str], Iterable[bytes]]


def write_tables(task: Labelled, folder: RunFolder, scoring: Scoring) -> None:
    random = task.secret_random("order")
    mixed = random.permutation(np.concatenate([task.rows(VALIDATION, HOLDOUT), task.test_rows]))
    if task.forecast:
        mixed = _first_window_first(task, task.forecast, mixed[mixed < len(task.train)])
    _write_test(task, folder.rows, mixed)
    if not task.stored_ids:  # Those leave out the unlabelled rows.
        stand_in.store_first_free_id(folder, task.ids.cells)
    write_csv(folder.data / TRAIN, *training_rows(task, task.rows(TRAINING)))
    if scoring == "reported":  # Such experiments predict in the workspace.
        _write_test(task, folder.data, mixed)
    elif task.forecast:
        _write_next_rows(task, task.forecast, folder)
    elif task.test:
        _write_test(task, folder.data, task.test_rows)
    else:
        _write_stand_in(task, folder)
    if len(unlabelled := task.rows(UNLABELLED)) and not task.forecast:
        write_csv(folder.data / UNLABELLED_ROWS, *_test_rows(task, random.permutation(unlabelled)))
        (folder.data / UNLABELLED_ROWS).chmod(0o444)
    for table in (TRAIN, TEST, SAMPLE):
        (folder.data / table).chmod(0o444)
    order, labelled = mixed.argsort(), task.rows(TRAINING, VALIDATION, HOLDOUT, UNUSED)
    yardstick = _yardstick(task, labelled)
    for name, part in _PARTS.items():
        rows = task.rows(part)
        places = order[np.searchsorted(mixed[order], rows)]  # Where `mixed` has these rows.
        truth = np.array([each.values[rows] for each in task.labels])
        weights = None if task.weights is None else task.weights[rows]
        more = {key: each[..., np.searchsorted(labelled, rows)] for key, each in yardstick.items()}
        seal(folder, name, places, truth, task.groups[rows], weights, **more)
    write_csv(folder.full_data / TRAIN, *training_rows(task, labelled))
    _write_test(task, folder.full_data, task.test_rows)


def write_unshown(task: Labelled, folder: RunFolder) -> None:
    """Store what a later split needs of the columns that agents never get."""
    needed = [task.roles.weight, *task.split.columns]
    if names := [name for name in dict.fromkeys(needed) if name and name not in task.shown]:
        labelled = task.train.take(task.rows(TRAINING, VALIDATION, HOLDOUT, UNUSED))
        write_csv(folder.sealed / UNSHOWN, names, labelled.select(names))


def write_users_ids(task: Labelled, folder: RunFolder) -> None:
    """Where agents get other ids: a refit must know which old row a new one replaces."""
    if task.roles.id and task.ids.origin == "replaced":
        labelled = task.train.take(task.rows(TRAINING, VALIDATION, HOLDOUT, UNUSED))
        write_whole(folder.users_ids, json.dumps(labelled.column(task.roles.id)))


def write_delivery(task: Labelled, test: Table, folder: RunFolder) -> None:
    """Store how to answer the test rows: as the user's sample has it, else in a form of ours."""
    sample, ids = task.sample, list(task.ids.of(task.test_rows))
    if sample:
        predicted = [sample.find(name) for name in task.roles.targets]
        keys = [name for name in sample.names if _tells_rows(test, name) and name not in predicted]
        free = [name for name in sample.names if name not in keys]
        if not keys and len(free) > 1 and free[0] not in predicted:
            free = free[1:]  # A row number, which only the sample has.
        rows = _test_row_numbers(sample, test, keys)
        if rows is not None and (sources := sample_sources(sample, free, task.targets)):
            _drop_placeholders(sample, [name for name in free if name not in sources], task)
            plan_delivery(folder, sample, [ids[row] for row in rows], sources)
            return
    column = _own_key(task, test)
    cells = test.column(column) if column else map(str, range(1, len(test) + 1))
    sources = own_sources(task.targets)
    form = Table("", [column or task.ids.name, *sources], [pack([cell]) for cell in cells])
    plan_delivery(folder, form, ids, sources)
    if sample:
        sample.warnings.append(
            f"{sample.file} does not fit the rows of {test.file} or the target's classes, so the "
            f"submission will have a row for each test row and the columns {', '.join(form.names)}."
        )


def _tells_rows(test: Table, name: str) -> bool:
    """A test table may have another target's column too, left empty or filled with zeros."""
    return not {id_key(cell) for cell in test.column_if_any(name)} <= {"", "?", "0"}


def _drop_placeholders(sample: Table, unfilled: list[str], task: Labelled) -> None:
    """A column of the sample that asks for something else must not pass for a prediction."""

    def is_placeholder(name: str) -> bool:
        first, *others = set(sample.column(name))
        return bool(task.train.find(name)) or (not others and (is_number(first) or not first))

    if names := list(filter(is_placeholder, unfilled)):
        sample.drop(names)
        sample.warnings.append(
            f"{sample.file} also asks for {some(names)}, which is not predicted, so the submission "
            "will lack it. To predict several columns, name them all in --target, with commas."
        )


def _own_key(task: Labelled, test: Table) -> str | None:
    """The column by which the user knows their test rows."""
    named = task.roles.id or (task.sample.names[0] if task.sample else "")
    others = [*filter(is_id_like, test.names), test.find(task.roles.time or "")]
    return test.find(named) or next((n for n in others if n and is_unique(test.column(n))), None)


def _test_row_numbers(sample: Table, test: Table, keys: list[str]) -> list[int] | None:
    """The test row that each row of the sample stands for."""
    if keys:
        wanted = sample.row_keys(keys, "\0")
        present = test.row_keys([str(test.find(key)) for key in keys], "\0")
        if set(wanted) != set(present):
            wanted, present = sample.id_keys(keys), test.id_keys(keys)
        if wanted != present:
            places = {key: row for row, key in enumerate(present)}
            fits = is_unique(present) and sorted(wanted) == sorted(present)
            return [places[key] for key in wanted] if fits else None
    return list(range(len(test))) if len(sample) == len(test) else None


def _write_test(task: Labelled, data: Path, test: Array) -> None:
    """Write these rows without their labels, and a sample submission for them."""
    write_csv(data / TEST, *_test_rows(task, test))
    guess = [cell for each in task.labels for cell in _constant(task, each)]
    columns = [column for target in task.targets for column in target.columns]
    write_csv(data / SAMPLE, *_with_ids_first(task, test, columns, [pack(guess)] * len(test)))


def _write_stand_in(task: Labelled, folder: RunFolder) -> None:
    time = task.split.time if task.split.time in task.features else None
    rows = task.secret_random("stand-in").permutation(task.rows(TRAINING))
    names, packed = _test_rows(task, rows if time else rows[: stand_in.MOST_ROWS])
    shown = stand_in.stand_in_for_test(Table(TEST, names, list(packed)), time)
    stand_in.write_test(folder.data, shown, read_clean(folder.rows / SAMPLE, most=1))


def _first_window_first(task: Labelled, forecast: Forecast, rows: Array) -> Array:
    """The rows that the workspace's fit predicts come first, to have one place in all tables."""
    steps = np.array(forecast.steps(task.train.take(rows)))
    return rows[np.argsort(steps > forecast.validation[0] + forecast.horizon, kind="stable")]


def _write_next_rows(task: Labelled, forecast: Forecast, folder: RunFolder) -> None:
    """Not even the user's test rows are shown, as they lie past the cut-off."""
    training, names = read_clean(folder.data / TRAIN), [task.ids.name, *task.features]
    rows = forecast.next_rows(
        forecast.validation[0], training, names, stand_in.first_free_id(folder)
    )
    stand_in.write_test(folder.data, rows, read_clean(folder.rows / SAMPLE, most=1))


def _yardstick(task: Labelled, rows: Array) -> dict[str, Array]:
    if not task.forecast:
        return {}
    values = np.array([each.values[rows] for each in task.labels])
    ahead, naive = cutoffs.yardstick(task.forecast, task.train.take(rows), values)
    return {"ahead": ahead, "naive": naive}


def training_rows(task: Labelled, rows: Array) -> _HeaderAndRows:
    """These rows with their labels, as the Scientist gets them."""
    shown = Table(task.train.file, task.shown, [])
    packed: Iterable[bytes] = task.train.take(rows).select(task.shown)
    for each in task.labels:
        if classes := each.target.classes:
            spelt = map(classes.__getitem__, each.values[rows].astype(int))
            packed = shown.edited(packed, each.target.name, spelt)
    if task.ids.origin == "made":
        return _with_ids_first(task, rows, task.shown, packed)
    if task.ids.origin == "replaced":
        packed = shown.edited(packed, task.ids.name, task.ids.of(rows))
    return task.shown, packed


def _test_rows(task: Labelled, rows: Array) -> _HeaderAndRows:
    """These rows without their labels. They may be of both the labelled and the test table."""
    if not task.features:
        return [task.ids.name], map(str.encode, task.ids.of(rows))
    test, is_test = task.test or task.train, rows >= len(task.train)
    test_names = [str(test.find(name)) for name in task.features]
    from_test = test.take(rows[is_test] - len(task.train)).select(test_names)
    from_train = task.train.take(rows[~is_test]).select(task.features)
    packed = (next(from_test if each else from_train) for each in is_test)
    return _with_ids_first(task, rows, task.features, packed)


def _with_ids_first(
    task: Labelled, rows: Array, names: list[str], packed: Iterable[bytes]
) -> _HeaderAndRows:
    pairs = zip(task.ids.of(rows), packed, strict=True)
    return [task.ids.name, *names], (b"%b\0%b" % (key.encode(), row) for key, row in pairs)


def _constant(task: Labelled, labels: Labels) -> list[str]:
    """The best constant guess, from the training rows alone."""
    values, classes = labels.values[task.parts == TRAINING], labels.target.classes
    weights = None if task.weights is None else task.weights[task.parts == TRAINING]
    if not classes:
        return [f"{task.metric.constant(values, weights=weights):.10g}"]
    scaled = None if weights is None else weights / weights.mean()
    counts = np.bincount(values.astype(int), scaled, len(classes))
    if task.metric.of_positive and len(classes) == 2:  # Never guessing it would score 0.
        return [classes[1]]
    if task.metric.takes == "labels":
        return [classes[counts.argmax()]]
    shares = np.maximum(counts, 0.5) / np.maximum(counts, 0.5).sum()
    return [f"{share:.10g}" for share in shares[-len(labels.target.columns) :]]
