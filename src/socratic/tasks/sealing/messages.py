"""What the user is told of a labelled table when the run starts, and what agents may hear too."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from socratic.run.settings import Settings
from socratic.tasks.reading.numbers import is_missing, to_numbers
from socratic.tasks.reading.table import Table, some
from socratic.tasks.scoring.metrics import Array
from socratic.tasks.sealing import forecast_split
from socratic.tasks.sealing.labelled import UNLABELLED, Labelled
from socratic.tasks.sealing.roles import is_id_like
from socratic.tasks.sealing.split import HOLDOUT, TRAINING, UNUSED, VALIDATION

_SERIAL_DATES = range(25_569, 54_789)  # 1970 to 2049, as spreadsheets count days.
_ENTITY = re.compile(r"(patient|subject|customer|user|client|participant|person)s?", re.IGNORECASE)
_GIVES_AWAY = "alone explains over 99% of the target"


class Caution(NamedTuple):
    """A warning. Agents get the fact, and the user also what to do about it."""

    fact: str
    advice: str = ""
    is_secret: bool = False  # It says something of a sealed row's label.

    @property
    def for_user(self) -> str:
        return f"{self.fact} {self.advice}".strip()

    @property
    def for_agents(self) -> str | None:
        return None if self.is_secret else self.fact


def withheld_columns(task: Labelled) -> list[dict[str, str]]:
    return [
        *({"column": n, "by": "person", "why": "--drop names it"} for n in task.roles.dropped),
        *({"column": n, "by": "harness", "why": f"it {_GIVES_AWAY}"} for n in task.roles.withheld),
    ]


def notes(task: Labelled, settings: Settings) -> Iterator[str]:
    """What was inferred and how the rows were split."""
    yield from task.train.notes
    if not settings.metric:
        why = ", since one class is rare" if task.metric.name == "f1" else ""
        yield f"Inferred the metric {task.metric.name}{why}. Choose another with --metric."
    for target in task.targets:
        if len(target.classes) == 2 and (task.metric.of_positive or task.metric.takes != "labels"):
            other = "" if settings.positive else " Choose the other with --positive."
            yield f"The positive class of {target.name!r} is {target.classes[1]!r}.{other}"
    sizes = [len(task.rows(part)) for part in (TRAINING, VALIDATION, HOLDOUT)]
    counts = "{:,} training, {:,} validation and {:,} holdout rows".format(*sizes)
    yield f"Split into {counts}, {task.split_method}."
    if task.forecast:
        yield from forecast_split.notes(task.forecast)
    if flags := task.split.override:
        yield f"That split was chosen because {task.split.why}. {flags} overrides it."
    if task.test:
        yield f"{task.test.file} has {len(task.test):,} rows to predict."
    if task.roles.weight:
        yield f"Each row counts in the score by its {task.roles.weight!r}."
    if reason := task.ids.why_replaced:
        yield f"The Scientist sees random ids in {task.ids.name!r}, because {reason}."


def warnings(task: Labelled) -> Iterator[Caution]:
    """Those that hold however the rows are split."""
    for table in task.tables:
        yield from map(Caution, table.warnings)
    if count := len(task.rows(UNLABELLED)):
        yield Caution(
            f"{count:,} unlabelled rows of {task.train.file} were set aside.",
            "They count as gaps in their series."
            if task.forecast
            else "They are not scored, and the Scientist has them in data/unlabelled.csv.",
        )
    if names := forecast_split.unknown_columns(task):
        yield Caution(
            f"The rows to forecast have {some(names, 20)}. A model that reads one there is scored "
            "as if it were known in advance, and can forecast only if the user supplies it.",
            "If one will not be known, name it in --drop.",
        )
    if names := task.roles.withheld:
        yield Caution(
            f"The column {some(names, 20)} is withheld, because it {_GIVES_AWAY}.",
            f"If it will be known when you predict, give --keep {names[0]}.",
        )
    if names := task.roles.leaking:
        yield Caution(
            f"The column {some(names, 20)} all but gives the target away.",
            "If it will not be known when you predict, these scores are too good: name it in "
            "--drop.",
        )
    if task.roles.time:
        yield from _time_warnings(task, task.roles.time)
    for target in task.targets:
        if doubtful := [c for c in target.classes if is_missing(c) and c.lower() != "none"]:
            yield Caution(
                f"{some(doubtful)} counts as a class of {target.name!r}.",
                "If it means that the label is missing, leave those cells empty.",
            )
    for each in task.labels:
        if not each.target.classes and _numbers_the_rows(each.values):
            yield Caution(
                f"The target {each.target.name!r} looks like an id: it gives each row a whole "
                "number of its own, with few gaps.",
                "Unless it is a rank, choose the column to predict with --target.",
                is_secret=True,
            )
    if task.test:
        yield from _column_warnings(task, task.test)


def split_warnings(task: Labelled) -> Iterator[Caution]:
    if count := len(task.rows(UNUSED)):
        late = "rows are not scored, because their series began after the cut-off before them"
        early = "rows were set aside, because their group began in an earlier part"
        yield Caution(f"{count:,} {late if task.forecast else early}.")
    if why := task.small_validation:
        yield Caution(
            f"The validation part is too small to choose on: it has {why}.",
            "Its scores will be noisy.",
            is_secret=True,
        )
    yield from (Caution(fact, is_secret=True) for fact in _class_warnings(task))
    if task.copied and (copies := _duplicates(task)):
        yield Caution(
            f"{copies:,} validation and holdout rows are duplicates of training rows, which may "
            "flatter the scores.",
            "Remove the duplicates, or keep them together with --group.",
        )
    if not (task.split.group or task.forecast) and (name := _repeating_id(task)):
        yield Caution(
            f"{name!r} looks like an id and repeats across the split.",
            f"If you will predict for new values of it, give --group {name}.",
            is_secret=name not in task.shown,
        )


def _numbers_the_rows(values: Array) -> bool:
    values = values[~np.isnan(values)]
    is_dense = np.ptp(values) < 2 * len(values)
    return bool(is_dense and not (values % 1).any() and len(np.unique(values)) == len(values))


def _time_warnings(task: Labelled, name: str) -> Iterator[Caution]:
    cells = task.train.take(task.rows(TRAINING, HOLDOUT)).column(name)
    days = to_numbers(cells)
    if ((days >= _SERIAL_DATES.start) & (days < _SERIAL_DATES.stop)).all():
        yield Caution(
            f"--time {name} has numbers such as {cells[0]}, which may be a spreadsheet's day "
            "numbers.",
            "They split the rows in the right order, but the Scientist gets them as numbers. If "
            "they are dates, format the column as dates and save it again.",
            is_secret=name not in task.shown,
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


def _column_warnings(task: Labelled, test: Table) -> Iterator[Caution]:
    if lacking := task.not_in_test:
        yield Caution(f"{test.file} lacks {some(lacking)}, so the sealed rows go without it too.")
    known = {test.find(name) for name in [*task.features, task.roles.id or "", *task.roles.dropped]}
    if extra := [name for name in test.names if name not in known]:
        yield Caution(f"The Scientist does not see {some(extra)} of {test.file}.", is_secret=True)


def _duplicates(task: Labelled) -> int:
    """How many sealed rows have a training row's inputs. Labels have no say, so agents may know."""
    hashes = np.fromiter(map(hash, task.train.select(task.copied)), np.int64)
    # A search in one sorted copy, since np.isin would be a large table's peak of memory.
    training, sealed = np.sort(hashes[task.rows(TRAINING)]), hashes[task.rows(VALIDATION, HOLDOUT)]
    return int((training.take(training.searchsorted(sealed), mode="clip") == sealed).sum())


def _repeating_id(task: Labelled) -> str | None:
    names = [name for name in task.train.names if is_id_like(name) or _ENTITY.fullmatch(name)]
    for name in names:
        if name not in (*task.roles.targets, task.roles.id, *task.split.columns):
            seen = set(task.train.take(task.rows(TRAINING)).column(name)) - {""}
            if not seen.isdisjoint(task.train.take(task.rows(VALIDATION, HOLDOUT)).column(name)):
                return name
    return None
