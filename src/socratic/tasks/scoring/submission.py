"""Read a submission, or say why it is invalid. No message here can depend on a sealed label."""

import csv
from collections import Counter
from pathlib import Path

import numpy as np

from socratic.tasks.reading.numbers import is_missing, is_number, to_numbers
from socratic.tasks.reading.table import Table, fold, id_key, pack, some, write_csv
from socratic.tasks.scoring.metrics import Array, Metric, metric_of
from socratic.tasks.sealing.labels import class_indexes
from socratic.tasks.task import Target, Task

Guesses = list[Array]  # Each target's predictions, in the form that the metric takes.
Columns = dict[str, list[str]]  # Cells, by their column's name.

_UNNAMED = ("", "Unnamed: 0")
_LARGEST = 1e100  # Its square still fits a float.


class InvalidSubmission(ValueError):
    """The message tells the Scientist what to mend."""


def truth_in(table: Table, target: Target) -> Array:
    """A target's values in a training table that we wrote: numbers, or classes by their index."""
    cells = table.column(target.name)
    return class_indexes(cells, target.classes) if target.classes else to_numbers(cells)


def write_columns(path: Path, columns: Columns) -> None:
    write_csv(path, list(columns), map(pack, zip(*columns.values(), strict=True)))


def read_submission(path: Path, sample: Table) -> Table:
    """The submission with the sample's columns and ids, in the sample's order."""
    if _has_spare_index(sample):
        rest = Table(sample.file, sample.names[1:], list(sample.select(sample.names[1:])))
        rows = _in_order(_parse(path, rest, skip=_UNNAMED), rest).rows()
        numbered = zip(sample.column(sample.names[0]), rows, strict=True)
        return Table(path.name, sample.names, [pack([number, *row]) for number, row in numbered])
    return _in_order(_parse(path, sample), sample)


def read_guesses(path: Path, sample: Table, task: Task) -> Guesses:
    return guesses_in(read_submission(path, sample), task)


def guesses_in(table: Table, task: Task) -> Guesses:
    return [_guess(table, target, metric_of(task)) for target in task.targets]


def columns_of(guesses: Guesses, task: Task) -> Columns:
    """The reverse of `guesses_in`: a submission's columns, apart from its ids."""
    columns = {}
    for target, guess in zip(task.targets, guesses, strict=True):
        if metric_of(task).takes == "labels":
            columns[target.name] = [target.classes[code] for code in guess]
        else:  # Of two classes, a submission has only the positive one's column.
            values = guess.reshape(len(guess), -1).T[-len(target.columns) :]
            for name, column in zip(target.columns, values, strict=True):
                columns[name] = list(map(repr, column.tolist()))
    return columns


def check_cells(table: Table, sample: Table) -> None:
    """For a task without sealed labels: where the sample has numbers, so must the submission."""
    for name in sample.names[len(_key_columns(sample)) :]:
        if all(map(is_number, sample.column(name))):
            _numbers(table, name)


def _has_spare_index(sample: Table) -> bool:
    """Whether pandas's row numbers stand before the sample's ids. A submission may omit them."""
    unnamed = len(sample.names) > 2 and sample.names[0] in _UNNAMED
    return unnamed and 1 < len(set(sample.column(sample.names[1]))) == len(sample)


def _predicts_first(sample: Table) -> bool:
    """Whether the sample starts with its constant guess, and the test's own columns follow."""
    first, last = sample.names[0], sample.names[-1]
    return (
        len(set(sample.column(first))) == 1
        and not all(map(is_number, sample.column(last)))
        and len(set(sample.column(last))) > 1
    )


def _in_order(table: Table, sample: Table) -> Table:
    if keys := _key_columns(sample):
        order = _match(table.row_keys(keys), sample.row_keys(keys), " and ".join(keys))
        table = table.take(order)
        for name in keys:  # The submission may spell the id 007 as 7.0.
            if table.column(name) != (ids := sample.column(name)):
                table.replace(name, ids)
        return table
    if len(table) != len(sample):
        raise InvalidSubmission(
            f"submission.csv has {len(table):,} rows. It needs the sample's {len(sample):,}, "
            "in the same order."
        )
    first = sample.names[-1 if _predicts_first(sample) else 0]
    if len(sample.names) > 1 and table.column(first) != sample.column(first):
        raise InvalidSubmission(f"submission.csv must have the sample's {first!r} in each row.")
    return table


def _parse(path: Path, sample: Table, skip: tuple[str, ...] = ()) -> Table:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file)
            rows = filter(None, reader)
            header = next(rows, None)
            if header is None:
                raise InvalidSubmission("submission.csv is empty.")
            kept = [place for place, name in enumerate(header) if name not in skip]
            places = [kept[at] for at in _places([header[place] for place in kept], sample.names)]
            packed = []
            for row in rows:
                if len(row) != len(header) or "\0" in "".join(row):
                    raise InvalidSubmission(
                        f"Line {reader.line_num} of submission.csv does not have one text cell "
                        f"for each of its {len(header)} columns."
                    )
                packed.append(pack([row[place] for place in places]))
                if len(packed) > 2 * len(sample) + 1000:
                    raise InvalidSubmission(
                        f"submission.csv has far more rows than the sample's {len(sample):,}."
                    )
    except FileNotFoundError:
        raise InvalidSubmission("There is no submission.csv.") from None
    except (UnicodeError, csv.Error) as error:
        raise InvalidSubmission(f"submission.csv is not UTF-8 CSV: {error}") from None
    return Table("submission.csv", sample.names, packed)


def _places(header: list[str], names: list[str]) -> list[int]:
    """Where each of the sample's columns is in the submission."""
    if sorted(header) == sorted(names):
        return [header.index(name) for name in names]
    given, wanted = list(map(fold, header)), list(map(fold, names))
    if sorted(given) == sorted(wanted):
        return [given.index(name) for name in wanted]
    missing = [name for name in names if fold(name) not in given]
    raise InvalidSubmission(
        f"submission.csv has the columns {some(header, 12)}, and needs exactly {some(names, 12)}, "
        "separated by commas."
        + (f" It lacks {some(missing)}." if missing else "")
        + (" Write it with index=False." if "" in given else "")
    )


def _key_columns(sample: Table) -> list[str]:
    """The leading columns that tell the rows apart. Without any, rows pair by position."""
    if _predicts_first(sample):
        return []
    for count in range(1, min(len(sample.names), 4)):
        if len(set(sample.row_keys(sample.names[:count]))) == len(sample):
            return sample.names[:count]
    return []


def _match(given: list[str], wanted: list[str], name: str) -> list[int]:
    """Where each of the sample's ids is among the submission's."""
    known = set(wanted)
    if not known.issuperset(given):
        loose = Counter(map(_as_whole, wanted))
        spelling = {_as_whole(key): key for key in wanted if loose[_as_whole(key)] == 1}
        given = [key if key in known else spelling.get(_as_whole(key), key) for key in given]
    places = {key: place for place, key in enumerate(given)}
    if len(given) == len(wanted) and places.keys() == known:
        return [places[key] for key in wanted]
    faults = {
        "missing": [key for key in wanted if key not in places],
        "extra (not in the sample)": [key for key in places if key not in known],
        "repeated": [key for key, count in Counter(given).items() if count > 1],
    }
    found = "; ".join(f"{len(ids):,} {kind}: {some(ids)}" for kind, ids in faults.items() if ids)
    raise InvalidSubmission(
        f"submission.csv needs one row for each {name} of data/sample_submission.csv. Ids {found}."
    )


def _as_whole(key: str) -> str:
    return ",".join(map(id_key, key.split(",")))


def _guess(table: Table, target: Target, metric: Metric) -> Array:
    if metric.takes == "labels":
        return _labels(table, target)
    columns = [_numbers(table, name) for name in target.columns]
    for name, values in zip(target.columns, columns, strict=True):
        if metric.logarithmic:
            _refuse(table, name, values < 0, f"negative, which {metric.name} cannot score")
        if metric.calibrated:
            _refuse(table, name, (values < 0) | (values > 1 + 1e-6), "not a probability in [0, 1]")
    if not target.classes:
        return columns[0]
    if len(columns) == 1:
        return np.column_stack([1 - columns[0], columns[0]])
    if metric.calibrated:
        _refuse(table, target.columns[0], np.sum(columns, axis=0) == 0, "0, like every other class")
    return np.column_stack(columns)


def _numbers(table: Table, name: str) -> Array:
    values = to_numbers(table.column(name))
    _refuse(table, name, np.isnan(values), "empty, NaN, infinite or not a number")
    _refuse(table, name, np.abs(values) > _LARGEST, "too large to score")
    return values


def _labels(table: Table, target: Target) -> Array:
    cells = table.column(target.name)
    values = class_indexes(cells, target.classes)
    blank = any(is_missing(cells[row]) for row in np.flatnonzero(values < 0))
    fault = f"{'empty, NaN or ' if blank else ''}not one of the labels {some(target.classes, 20)}"
    _refuse(table, target.name, values < 0, fault)
    return values


def _refuse(table: Table, name: str, wrong: Array, fault: str) -> None:
    if wrong.any():
        row = table.row(int(wrong.argmax()))
        raise InvalidSubmission(
            f"In {wrong.sum():,} of submission.csv's rows {name!r} is {fault}. The first is "
            f"{row[table.names.index(name)][:60]!r}, for {table.names[0]} {row[0][:60]!r}."
        )
