"""What the user gets at the end: predictions for their own test rows, in their own format."""

import json
from pathlib import Path

from socratic.run.folder import RunFolder, write_whole
from socratic.tasks.reading.numbers import is_missing, is_number
from socratic.tasks.reading.table import Table, fold, read_clean, write_csv
from socratic.tasks.scoring import submission
from socratic.tasks.scoring.metrics import Array
from socratic.tasks.sealing.labels import class_key
from socratic.tasks.task import SAMPLE, Target, Task

# Where a delivered column comes from: a target's index, and a class's index for its probability,
# "label" for the likeliest class, or None for the prediction as it is.
Source = tuple[int, int | str | None]


def deliver(folder: RunFolder, path: Path) -> None:
    """Write the run's submission.csv from an experiment's or the refit's."""
    task = Task.load(folder)
    if not task.labelled:
        # Some graders pair rows by position, so the sample's order matters.
        table = submission.read_submission(path, read_clean(folder.data / SAMPLE))
        write_csv(folder.submission, table.names, table.packed)
        return
    table = _test_answers(folder, path)
    form = json.loads((folder.sealed / "delivery.json").read_bytes())
    places = {key.strip(): row for row, key in enumerate(table.column(table.names[0]))}
    table = table.take(places[key.strip()] for key in form["ids"])
    guesses, columns = submission.guesses_in(table, task), {}
    for name, source in form["columns"].items():
        if source is None:
            columns[name] = form["kept"][name]
        else:
            index, which = source
            columns[name] = _column(table, task.targets[index], guesses[index], which)
    submission.write_columns(folder.submission, columns)


def write_test_answers(folder: RunFolder, path: Path, out: Path) -> None:
    """Copy a submission's rows for the user's test rows, with our ids and columns."""
    table = _test_answers(folder, path)
    write_csv(out, table.names, table.packed)


def _test_answers(folder: RunFolder, path: Path) -> Table:
    sample = read_clean(folder.full_data / SAMPLE)
    try:
        return submission.read_submission(path, sample)
    except submission.InvalidSubmission:  # An experiment's has the sealed rows too.
        table = submission.read_submission(path, read_clean(folder.rows / SAMPLE))
    places = {key: row for row, key in enumerate(table.column(table.names[0]))}
    return table.take(places[key] for key in sample.column(sample.names[0]))


def plan_delivery(
    folder: RunFolder, form: Table, ids: list[str], sources: dict[str, Source]
) -> None:
    """Store the user's format. `ids` are our ids for its rows; `sources` fill its columns."""
    stored = {
        "ids": ids,
        "columns": {name: sources.get(name) for name in form.names},
        "kept": {name: form.column(name) for name in form.names if name not in sources},
    }
    write_whole(folder.sealed / "delivery.json", json.dumps(stored))


def own_sources(targets: list[Target]) -> dict[str, Source]:
    """The columns of our own sample."""
    return {
        name: (index, place if len(target.columns) > 1 else None)
        for index, target in enumerate(targets)
        for place, name in enumerate(target.columns)
    }


def sample_sources(sample: Table, free: list[str], targets: list[Target]) -> dict[str, Source]:
    """How predictions fill the `free` columns of the user's sample. Empty if they cannot."""
    sources: dict[str, Source] = {}
    for index, target in enumerate(targets):
        by_class = {
            name: (index, place)
            for place, label in enumerate(target.classes)
            if (name := _class_column(free, target, label))
        }
        name = sample.find(target.name)
        if name is None and len(free) == len(targets):
            name = free[index]
        if name is not None and (len(target.columns) == 1 or len(by_class) < 2):
            cells = [cell for cell in set(sample.column(name)) if not is_missing(cell)]
            keys = set(map(class_key, target.classes))
            words = any(not is_number(cell) and class_key(cell) in keys for cell in cells)
            sources[name] = (index, "label" if words or len(target.columns) > 1 else None)
        elif target.classes and len(by_class) == len(target.classes):
            sources |= by_class
        else:
            return {}
    return sources


def _class_column(names: list[str], target: Target, label: str) -> str | None:
    spellings = {fold(f"{start}_{label}") for start in (target.name, "class", "prob", "p")}
    fits = (n for n in names if class_key(n) == class_key(label) or fold(n) in spellings)
    return label if label in names else next(fits, None)


def _column(table: Table, target: Target, guess: Array, which: int | str | None) -> list[str]:
    are_labels = bool(target.classes) and guess.ndim == 1
    if isinstance(which, int):
        chances = (guess == which).astype(int) if are_labels else guess[:, which]
        return list(map(str, chances.tolist()))
    if are_labels or which == "label":
        return [target.classes[code] for code in (guess if are_labels else guess.argmax(axis=1))]
    return [cell.strip() for cell in table.column(target.name)]
