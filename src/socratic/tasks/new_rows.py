"""Read the rows that a user wants answered, so that each answer can be matched to its row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from socratic.run.errors import InputError
from socratic.tasks.layout import stem
from socratic.tasks.reading.encoding import require_legible
from socratic.tasks.reading.reading import holds_table, read_cells, read_frame
from socratic.tasks.reading.table import Table, fold, some
from socratic.tasks.schema import Schema
from socratic.tasks.sealing.roles import is_id_like, is_unique
from socratic.tasks.task import Task

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class NewRows:
    """The user's rows as they wrote them, under the names that training gave the columns."""

    table: Table
    key: str | None  # The column by which the user knows the rows.
    users_key: str | None  # Its name in their table.
    # Without a key, answers are matched by position. So an empty row gets an empty answer, and
    # this says for each how many of the table's rows stand above it.
    unanswered: list[int] = field(default_factory=list)
    folder: Path | None = None  # One that they came in, which may have newer side files.

    def in_place(self, answers: Iterable[bytes], empty: bytes) -> Iterator[bytes]:
        """The packed answers, with an `empty` one for each row that was not predicted."""
        answers, done = iter(answers), 0
        for place in self.unanswered:
            yield from (next(answers) for _ in range(place - done))
            yield empty
            done = place
        yield from answers


def find_rows(folder: Path) -> Path:
    """The table of a folder's rows to predict."""
    tables = [path for path in folder.iterdir() if stem(path) == "test" and holds_table(path)]
    if len(tables) != 1:
        found = some(sorted(path.name for path in tables)) or "none"
        raise InputError(f"{folder} must have the rows in one table named test.*, and has {found}.")
    return tables[0]


def read_new_rows(
    source: Path | pd.DataFrame,
    task: Task,
    schema: Schema,
    needed: list[str],
    *,
    key: str,
    encoding: str | None,
    header: bool,
) -> NewRows:
    """The table, or an error if it lacks a row or a `needed` column. `key` names the ids."""
    known = list(dict.fromkeys([*task.columns, *schema.columns, *needed, key]))
    if not isinstance(source, Path):
        table = read_frame(source, numbered=not header)
    elif source.is_file():
        table = read_cells(source, encoding=encoding, header=header, expected=known)
    else:
        raise InputError(f"There is no table {source}.")
    if not header:
        _name_by_width(table, task, schema, needed)
    users_names = _use_known_names(table, known)
    present = set(table.names)
    if missing := [name for name in needed if name not in present]:
        raise InputError(
            f"{table.file} lacks the column{'s' * (len(missing) > 1)} {some(missing, 20)}, "
            f"which the model predicts from. It has {some(users_names.values(), 20)}."
        )
    if not len(table):
        raise InputError(f"{table.file} has no rows to predict.")
    found = _find_key(table, task, key)
    _check_encoding(table, schema, [*needed, *filter(None, [found])])
    new = NewRows(table, found, found and users_names[found])
    if table.empty_rows and not found:
        _keep_empty_rows(new, all(schema.had_gaps(name) for name in needed))
    return new


def _name_by_width(table: Table, task: Task, schema: Schema, needed: list[str]) -> None:
    """A table without a header gets the names of the training columns that its width fits."""
    if table.names != [str(place + 1) for place in range(len(table.names))]:
        return
    is_split = (table.separator, len(table.names)) == (",", 2) and schema.separator != ","
    if is_split and len(needed) == 1 and schema.decimal == ",":  # One column of numbers like 2,5.
        table.names, table.separator = ["1"], schema.separator
        table.packed = [row.replace(b"\0", b",") for row in table.packed]
    targets = {target.name for target in task.targets}
    inputs = [name for name in task.columns if name not in targets]
    choices = [task.columns, inputs, [name for name in inputs if name != task.key], needed]
    table.names = next((each for each in choices if len(each) == len(table.names)), table.names)


def _use_known_names(table: Table, known: list[str]) -> dict[str, str]:
    """Rename the columns as training spelt them. Return the user's name for each.

    Letter case and spaces do not matter, unless they tell two columns apart, such as t and T.
    """
    ours, theirs = defaultdict(list), defaultdict(list)
    if unmatched := set(table.names).difference(known):
        for name in set(known).difference(table.names):
            ours[fold(name)].append(name)
        for name in unmatched:
            theirs[fold(name)].append(name)
    renamed = {
        names[0]: ours[k][0] for k, names in theirs.items() if len(names) == len(ours[k]) == 1
    }
    users_names = {renamed.get(name, name): name for name in table.names}
    table.names = list(users_names)
    return users_names


def _find_key(table: Table, task: Task, key: str) -> str | None:
    answers = {name for target in task.targets for name in (target.name, *target.columns)}
    if key in table.names and key not in answers:
        return key
    likely = (name for name in table.names if is_id_like(name) and name not in answers)
    return next((name for name in likely if is_unique(table.cells(name))), None)


def _check_encoding(table: Table, schema: Schema, names: list[str]) -> None:
    """A word that training had shows that it was read rightly. Any other may be garbled."""
    if table.assumed_western:
        known = {cell for column in schema.columns.values() for cell in column.categories}
        cells = chain.from_iterable(map(table.cells, names))
        require_legible(table, (cell for cell in cells if cell not in known))


def _keep_empty_rows(new: NewRows, can_predict: bool) -> None:
    """Where training had a gap in each column, an empty row is one more row to predict."""
    table = new.table
    new.unanswered = table.empty_rows
    if can_predict:
        table.packed = list(new.in_place(table.packed, b"\0" * (len(table.names) - 1)))
        new.unanswered = []
    else:
        count = len(new.unanswered)
        table.warnings.append(
            f"{table.file} has {count:,} empty row{'s' * (count > 1)} among the others. Each gets "
            "an empty answer, so that the answers line up with the rows."
        )
