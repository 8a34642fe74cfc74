"""The parts of task.md that describe a sealed task. They may show nothing of a sealed row."""

import numpy as np

from socratic.tasks import brief
from socratic.tasks.reading.numbers import is_missing
from socratic.tasks.reading.table import Table, some
from socratic.tasks.scoring.metrics import Metric
from socratic.tasks.sealing import forecast_split
from socratic.tasks.sealing.file_columns import RowFiles
from socratic.tasks.sealing.labelled import UNLABELLED, Labelled
from socratic.tasks.sealing.messages import split_warnings
from socratic.tasks.sealing.split import TRAINING, VALIDATION
from socratic.tasks.sealing.write_tables import training_rows
from socratic.tasks.task import Scoring, Target

_PROFILED_ROWS = 5000


def rows_section(task: Labelled, row_files: RowFiles, scoring: Scoring) -> str:
    if scoring == "reported":
        test = "the rows to predict, shuffled"
    elif task.forecast:
        test = "made-up rows for the periods after them, only to show the form of new rows"
    elif task.test:
        test = "the user's rows to predict"
    else:
        test = "some of them without their labels, only to show the form of new rows"
    lines = [
        f"Predict {some(task.roles.targets, 30)}. data/train.csv has the labelled rows, and "
        f"data/test.csv {test}."
    ]
    if task.ids.origin != "own":
        lines.append(f"The ids in {task.ids.name!r} are random and mean nothing.")
    if row_files.new_cells:
        lines.append(
            f"Each cell of {some(row_files.columns)} is the path of that row's file, from "
            f"data/{row_files.folder}. The files' names are random."
        )
    if weight := task.roles.weight:
        by = repr(weight) if weight in task.shown else "a number that you do not get"
        lines.append(f"The score weights each row by {by}.")
    if lacking := task.not_in_test:
        lines.append(f"data/test.csv lacks {some(lacking, 30)}: a model cannot take that as input.")
    if blank := [each for target in task.targets for each in target.classes if is_missing(each)]:
        lines.append(f"{some(blank)} is a class, though pandas may read it as a missing value.")
    if len(task.rows(UNLABELLED)) and not task.forecast:
        lines.append("data/unlabelled.csv has more rows without a label. They are not scored.")
    lines.append(
        "At the end the delivered code's command is run once more, on all "
        f"{len(task.train) - len(task.rows(UNLABELLED)):,} labelled rows, in a new folder that "
        "holds only your source files. So let it train from scratch, use relative paths, and "
        "assume no number of rows."
    )
    return "## Rows\n\n" + " ".join(lines)


def split_section(task: Labelled) -> str:
    if task.forecast:
        return forecast_split.brief_section(task, task.forecast)
    training, validation = (len(task.rows(part)) for part in (TRAINING, VALIDATION))
    labelled = np.count_nonzero(task.parts != UNLABELLED)
    lines = [
        f"The {labelled:,} labelled rows were split {task.split_method}. data/train.csv has "
        f"{training:,} of them, and validation has {validation:,}."
    ]
    if task.small_validation:
        lines.append(
            "The validation part is small and its score noisy: cross-validate on data/train.csv "
            "to choose between ideas."
        )
    lines += [each.for_agents for each in split_warnings(task) if each.for_agents]
    return "## Split\n\n" + " ".join(lines)


def warnings_section(warnings: list[str]) -> str:
    return "## Warnings\n\n" + "\n".join(f"- {each}" for each in warnings) if warnings else ""


def columns_section(task: Labelled) -> str:
    rows = np.sort(np.random.default_rng(0).permutation(task.rows(TRAINING))[:_PROFILED_ROWS])
    names, packed = training_rows(task, rows)
    heading = f"In {len(rows):,} rows of data/train.csv:"
    return brief.columns_section(Table("", names, list(packed)), heading, task.roles.targets)


def submission_section(task: Labelled, scoring: Scoring) -> str:
    writer = "Each experiment" if scoring == "reported" else "An experiment's `predict` command"
    lines = [f"- `{task.ids.name}`: the row's id, as in data/test.csv."]
    lines += [f"- {_prediction(target, task.metric)}." for target in task.targets]
    return (
        f"## Submission\n\n{writer} must write submission.csv in the current folder, with a "
        "header and one row for each row of data/test.csv, in any order. "
        "data/sample_submission.csv is a valid one. Its columns are:\n\n" + "\n".join(lines)
    )


def _prediction(target: Target, metric: Metric) -> str:
    if metric.takes == "numbers":
        return f"`{target.name}`: the predicted number" + (", 0 or more" * metric.logarithmic)
    if metric.takes == "labels":
        binary = metric.of_positive and len(target.classes) == 2
        positive = f". The positive class is {target.classes[1]!r}" if binary else ""
        return f"`{target.name}`: the predicted label, one of {some(target.classes, 30)}{positive}"
    if len(target.columns) == 1:
        return f"`{target.name}`: the probability that it is {target.classes[1]!r}, not a label"
    return f"{some(target.columns, 30)}: the probability of each class of `{target.name}`"
