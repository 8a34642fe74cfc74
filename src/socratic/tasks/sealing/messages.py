"""What the user is told of a labelled table when the run starts. Agents get none of it."""

from collections.abc import Iterator

from socratic.tasks.reading.numbers import is_missing, to_numbers
from socratic.tasks.reading.table import Table, some
from socratic.tasks.sealing.labelled import UNLABELLED, Labelled
from socratic.tasks.sealing.split import HOLDOUT, TRAINING, UNUSED, VALIDATION

_SERIAL_DATES = range(25_569, 54_789)  # 1970 to 2049, as spreadsheets count days.


def notes(task: Labelled, metric_given: bool) -> Iterator[str]:
    """What was inferred and how the rows were split."""
    yield from task.train.notes
    if not metric_given:
        yield f"Inferred the metric {task.metric.name}. Choose another with --metric."
    for target in task.targets:
        if len(target.classes) == 2 and (task.metric.of_positive or task.metric.takes != "labels"):
            yield f"The positive class of {target.name!r} is {target.classes[1]!r}."
    sizes = [len(task.rows(part)) for part in (TRAINING, VALIDATION, HOLDOUT)]
    counts = "{:,} training, {:,} validation and {:,} holdout rows".format(*sizes)
    yield f"Split into {counts}, {task.split_method}."
    if task.test:
        yield f"{task.test.file} has {len(task.test):,} rows to predict."
    if task.roles.weight:
        yield f"Each row counts in the score by its {task.roles.weight!r}."
    if why := task.ids.why_replaced:
        yield f"The Scientist sees random ids in {task.ids.name!r}, because {why}."


def warnings(task: Labelled) -> Iterator[str]:
    for table in task.tables:
        yield from table.warnings
    if count := len(task.rows(UNLABELLED)):
        yield (
            f"{count:,} unlabelled rows of {task.train.file} were set aside. They are not scored, "
            "and the Scientist has them in data/unlabelled.csv."
        )
    if count := len(task.rows(UNUSED)):
        yield f"{count:,} rows were set aside, because their group began in an earlier part."
    if why := task.small_validation:
        yield (
            f"The validation part is too small to choose on: it has {why}. Its scores will be "
            "noisy, so the Scientist is asked to cross-validate."
        )
    if task.roles.time:
        yield from _time_warnings(task, task.roles.time)
    yield from _class_warnings(task)
    if task.test:
        yield from _column_warnings(task, task.test)


def _time_warnings(task: Labelled, name: str) -> Iterator[str]:
    cells = task.train.take(task.rows(TRAINING, HOLDOUT)).column(name)
    days = to_numbers(cells)
    if ((days >= _SERIAL_DATES.start) & (days < _SERIAL_DATES.stop)).all():
        yield (
            f"--time {name} has numbers such as {cells[0]}, which may be a spreadsheet's day "
            "numbers. They split the rows in the right order, but the Scientist gets them as "
            "numbers. If they are dates, format the column as dates and save it again."
        )


def _class_warnings(task: Labelled) -> Iterator[str]:
    for each in task.labels:
        name, classes = each.target.name, each.target.classes
        if not classes:
            continue
        seen = [set(each.values[task.rows(part)]) for part in (TRAINING, VALIDATION, HOLDOUT)]
        if rare := [c for k, c in enumerate(classes) if k not in seen[VALIDATION] | seen[HOLDOUT]]:
            yield (
                f"The class {some(rare)} of {name!r} is too rare to split. Its rows stay in "
                "training, and no score covers it."
            )
        if unseen := [c for k, c in enumerate(classes) if k not in seen[TRAINING]]:
            yield f"The class {some(unseen)} of {name!r} has no training row."
        doubtful = [c for c in classes if is_missing(c) and c.lower() != "none"]
        if doubtful:
            yield (
                f"{some(doubtful)} counts as a class of {name!r}. If it means that the label is "
                "missing, leave those cells empty."
            )


def _column_warnings(task: Labelled, test: Table) -> Iterator[str]:
    if task.not_in_test:
        yield f"{test.file} lacks {some(task.not_in_test)}, so the sealed rows go without it too."
    known = {test.find(name) for name in [*task.features, task.roles.id or "", *task.roles.dropped]}
    if extra := [name for name in test.names if name not in known]:
        yield f"The Scientist does not see {some(extra)} of {test.file}."
