"""The row check: a row's answer must not depend on the rows that are predicted with it.

It may depend on rows of its own group, and in a split by time on earlier rows. Code that encodes or
scales by the batch, or reads today's label from tomorrow's row, scores well and fails in use.
"""

import json
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from socratic.agents.run import Run
from socratic.experiments.agreement import Agreement, at
from socratic.experiments.delivery.standalone import kind_of
from socratic.experiments.program import OutOfTime, Program, ProgramFailed, rows_to_score
from socratic.experiments.stored_code import Recipe
from socratic.run.errors import InputError
from socratic.run.folder import write_whole
from socratic.tasks.reading.numbers import is_number
from socratic.tasks.reading.table import Table
from socratic.tasks.scoring.metrics import Array
from socratic.tasks.scoring.submission import Guesses, columns_of
from socratic.tasks.sealing.split import group_codes
from socratic.tasks.sealing.stand_in import moments_of

MOST_CHOSEN = 40  # Rows that are chosen to have every kind of cell.

_SHARE_OF_ERROR = 0.1  # A difference below this share of the model's error passes.
_FEW_ROWS = 8
_MOST_CELLS = 400_000  # That are looked at to find unusual rows.


@dataclass
class Batch:
    """Rows that a program predicted together, with its answers. Other calls are held to these."""

    program: Program
    rows: Table
    guesses: Guesses
    agreement: Agreement
    # For each target, how far an answer moved when the same call was made again.
    randomness: Array | None = None

    @classmethod
    def scored(cls, run: Run, recipe: Recipe, time_limit: Callable[[], float]) -> Self:
        """The call that an experiment was scored on. No holdout label is read."""
        agreement = Agreement(run.folder, run.folder.measured(recipe["id"]), ["validation"])
        program = Program.scored(run, recipe, time_limit)
        rows = rows_to_score(run.folder)
        return cls(program, rows, at(agreement.measured, slice(len(rows))), agreement)

    @property
    def tolerances(self) -> Array:
        """For each target, how far an answer may move."""
        randomness = 0 if self.randomness is None else self.randomness
        return np.asarray(_SHARE_OF_ERROR * np.array(self.agreement.errors) + 2 * randomness)

    def moved(self, expected: Guesses, found: Guesses) -> Array:
        """Whether each answer moved by more than the tolerance and the program's randomness."""
        distances = self.agreement.distances(expected, found)
        if self.randomness is None and (distances > self.tolerances).any():
            again = self.program.predict(self.rows)
            self.randomness = self.agreement.distances(self.guesses, again).max(axis=0)
        return np.asarray((distances > self.tolerances).any(axis=1))

    def changed(self, expected: Guesses, found: Guesses) -> Array:
        """Whether each answer changed by more than rounding."""
        rounding = 1e-6 * np.array(self.agreement.errors)
        return np.asarray((self.agreement.distances(expected, found) > rounding).any(axis=1))

    def require_same(self, places: Sequence[int], what: str) -> Guesses:
        """Predict these rows without the others. `what` names them in a `ProgramFailed`."""
        expected = at(self.guesses, places)
        try:
            found = self.program.predict(self.rows.take(places))
        except ProgramFailed as fault:
            raise type(fault)(f"With only {what} in data/test.csv, it failed. {fault}") from None
        if len(moved := np.flatnonzero(self.moved(expected, found))):
            among, alone = (self._spelt(at(each, moved[:1])) for each in (expected, found))
            raise ProgramFailed(
                f"With only {what} in data/test.csv, it gave {alone} for a row that got {among} "
                "among all the rows."
            )
        return found

    def by_prediction(self) -> list[int]:
        """The rows' places, from the lowest prediction of the first target to the highest."""
        values = self.agreement.as_numbers(self.guesses)[0]
        return list(map(int, values[:, -1].argsort(kind="stable")))

    @cached_property
    def cell_kinds(self) -> dict[int, list[str]]:
        """For rows spread through the batch, by their place: the kind of each cell but the id."""
        step = len(self.rows) * len(self.rows.names) // _MOST_CELLS + 1
        places = range(0, len(self.rows), step)
        return {place: list(map(kind_of, self.rows.row(place)[1:])) for place in places}

    def with_every_kind(self, places: Iterable[int], unread: Container[str] = ()) -> list[int]:
        """These rows, and one more for each kind of cell that they lack, such as a gap."""
        names, chosen = self.rows.names[1:], set(places)
        kinds = {
            place: {cell for cell in zip(names, row, strict=True) if cell[0] not in unread}
            for place, row in self.cell_kinds.items()
        }
        lacking = set().union(*kinds.values()).difference(*(kinds.get(at, ()) for at in chosen))
        while lacking and len(chosen) < MOST_CHOSEN:
            chosen.add(most := max(kinds, key=lambda place: len(kinds[place] & lacking)))
            lacking -= kinds[most]
        return sorted(chosen)

    def _spelt(self, guesses: Guesses) -> str:
        cells = [cell for (cell,) in columns_of(guesses, self.program.run.task).values()]
        return ", ".join(f"{float(c):.6g}" if is_number(c) else repr(c) for c in cells[:5])


def check_scored(batch: Batch) -> bool:
    """`check_rows` for the call that an experiment was scored on. A pass is stored."""
    folder, number = batch.program.run.folder, batch.program.recipe["id"]
    if not (path := folder.row_check(number)).exists():
        write_whole(path, json.dumps({"uses_other_rows": check_rows(batch)}))
    return bool(json.loads(path.read_bytes())["uses_other_rows"])


def check_rows(batch: Batch) -> bool:
    """Whether answers depend on other rows. Raise `ProgramFailed` unless the split allows that."""
    ranked = batch.by_prediction()
    highest, lowest = _most_miscoded(batch, ranked[::-1][:_FEW_ROWS]), ranked[0]
    misreadable = _most_misreadable(batch)
    most = 1 if batch.program.is_slow else None
    related = _Related(batch)
    trials = [([highest], "a single row"), (sorted(ranked[:_FEW_ROWS]), "a few rows")]
    if any("gap" in kinds for kinds in batch.cell_kinds.values()):  # The batch may fill those.
        trials.append((batch.with_every_kind(ranked[:_FEW_ROWS]), "a few rows with gaps"))
    trials += [([place], "a single row") for place in misreadable if place != highest]
    try:
        for places, what in trials[:most]:
            batch.require_same(places, what)
        return False
    except OutOfTime:
        raise
    except ProgramFailed:
        if not related.name:
            raise
    for place in list(dict.fromkeys([*related.earliest(ranked), highest, lowest]))[:most]:
        batch.require_same(related.to(place), f"a row and {related.name}")
    return True


def time_column(run: Run, rows: Table) -> str | None:
    """The column in whose order the rows were split, if the program gets it."""
    time = run.task.split.time if run.task.split else run.settings.time
    return rows.find(time) if time else None


def group_columns(run: Run, rows: Table) -> list[str]:
    """The columns by which rows were kept together, if the program gets them."""
    return rows.find_all(run.task.split.group if run.task.split else [run.settings.group or ""])


class _Related:
    """The other rows that an answer may depend on."""

    def __init__(self, batch: Batch) -> None:
        run, self._rows = batch.program.run, batch.rows
        self._time, self._group = time_column(run, batch.rows), group_columns(run, batch.rows)
        self.name = "the earlier rows" if self._time else "its group" if self._group else None

    @cached_property
    def _times(self) -> Array:
        if not self._time:
            return np.zeros(len(self._rows))
        try:
            return moments_of(self._rows.column(self._time))
        except InputError:  # The user's test rows were never required to have a valid time.
            cause = f"Its answers depend on other rows, and {self._time!r} does not order them all."
            raise ProgramFailed(cause) from None

    def to(self, place: int) -> list[int]:
        """A row and those that it may depend on. A later row of its group may hold its label."""
        related = self._times < self._times[place]
        if self._group:
            groups = group_codes(self._rows, self._group)
            related |= (groups == groups[place]) & (self._times == self._times[place])
        related[place] = True
        return list(map(int, np.flatnonzero(related)))

    def earliest(self, ranked: list[int]) -> Iterator[int]:
        """Two early rows. With so few rows before them, an encoding by the batch shows."""
        if self._time:
            limit = np.sort(self._times)[:3].max()
            early = [place for place in ranked if self._times[place] <= limit]
            yield from (early[-1], early[0])


def _most_miscoded(batch: Batch, places: list[int]) -> int:
    """Of these rows, the one with the most text that does not sort first in its column.

    Codes that are made from the batch are all 0 for a lone row, which is right for the first text.
    """
    sample = (batch.rows.row(place)[1:] for place in batch.cell_kinds)
    firsts = [min(filter(None, column), default="") for column in zip(*sample, strict=True)]

    def weight(place: int) -> int:
        cells = zip(batch.rows.row(place)[1:], firsts, strict=True)
        return sum(cell != first and kind_of(cell) == "text" for cell, first in cells)

    return max(places, key=weight)


def _most_misreadable(batch: Batch) -> list[int]:
    """The row, if any, with the most text that is read as a number when alone, such as `07`."""
    kinds = batch.cell_kinds
    texts = [at for at, column in enumerate(zip(*kinds.values(), strict=True)) if "text" in column]

    def weight(place: int) -> int:
        cells = batch.rows.row(place)[1:]
        numbers = [cells[at] for at in texts if kinds[place][at] in ("whole", "decimal")]
        return len(numbers) + sum(cell != "0" and cell.startswith("0") for cell in numbers)

    most = max(kinds, key=weight)
    return [most] if weight(most) else []
