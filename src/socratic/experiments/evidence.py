"""Evidence for both agents: what a model leans on, what it ignores, and where its error lies.

Copies of some validation rows are made, each with one column shuffled, and all are predicted in
one call. Figures are rounded and cover several rows each, so that none gives a label away.
"""

import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np

from socratic.agents.run import Run
from socratic.experiments.agreement import at
from socratic.experiments.program import OutOfTime, ProgramFailed, with_ids_from
from socratic.experiments.row_check import Batch, check_scored
from socratic.experiments.stored_code import recipe_of
from socratic.run.folder import RunFolder, write_whole
from socratic.run.state import Evidence, Experiment
from socratic.tasks.reading.table import Table
from socratic.tasks.scoring.metrics import Array, gain, metric_of
from socratic.tasks.scoring.sealed_rows import SealedRows
from socratic.tasks.scoring.submission import Guesses, read_clean
from socratic.tasks.task import TEST, TRAIN

Columns = tuple[str, ...]
# How copies of a row are given to a program, from the cheapest way to the one that always works.
Way = Literal["new ids", "repeated ids", "a call each"]

_SECONDS = 6.0  # No further call starts after these, or after a tenth of the fit's time.
_MOST_CELLS = 5_000_000  # In one call.
_FEWEST_ROWS, _MOST_ROWS = 100, 2000  # In one copy.
_LEADING = 8
_ROUNDS = 4
_FEWEST_IN_FIGURE = 5  # Rows behind each figure.
_WORST_SHARE = 0.05


class Copies:
    """Predicts changed copies of a batch's rows, in as few calls as its program allows."""

    def __init__(self, batch: Batch, *, uses_other_rows: bool) -> None:
        self.batch, self.uses_other_rows = batch, uses_other_rows
        self._ways: list[Way] = ["new ids", "repeated ids"] * (not uses_other_rows)
        self._ways.append("a call each")
        self.took_new_ids = False  # True once it has given the same answers under new ids.

    @property
    def way(self) -> Way:
        return self._ways[0]

    def predict(self, places: Array, copies: list[Table]) -> list[Guesses]:
        """The answers for the rows at these places, and then for each changed copy of them."""
        batch = self.batch
        while self.way != "a call each":
            try:
                found = self._in_one_call([batch.rows.take(places), *copies])
                if not batch.moved(at(batch.guesses, places), found[0]).any():
                    self.took_new_ids = self.way == "new ids"
                    return found
            except OutOfTime:
                raise
            except ProgramFailed:
                pass
            self._ways.pop(0)
        if len(copies) > _LEADING:
            raise TooManyCalls
        return [at(batch.guesses, places), *(self._in_place(places, copy) for copy in copies)]

    def _in_one_call(self, copies: list[Table]) -> list[Guesses]:
        size, folder = len(copies[0]), self.batch.program.run.folder
        rows = replace(copies[0], packed=[row for copy in copies for row in copy.packed])
        if self.way == "new ids":
            rows = with_ids_from(first_free_id(folder), rows)
        guesses = self.batch.program.predict(rows)
        return [at(guesses, slice(start, start + size)) for start in range(0, len(rows), size)]

    def _in_place(self, places: Array, copy: Table) -> Guesses:
        """Predict the whole batch again, with the copy's rows in place of their originals."""
        packed = list(self.batch.rows.packed)
        for place, row in zip(places, copy.packed, strict=True):
            packed[place] = row
        guesses = self.batch.program.predict(replace(copy, packed=packed))
        return at(guesses, places)


class TooManyCalls(ProgramFailed):
    """Each copy turns out to need a call of its own, so fewer must be asked for."""


def stored_evidence(folder: RunFolder, number: int) -> Evidence | None:
    path = folder.evidence(number)
    return json.loads(path.read_bytes()) if path.exists() else None


def evidence_of(run: Run, experiment: Experiment, seconds: Callable[[], float]) -> Evidence | None:
    """It is measured now if it was not before. None if that fails, or would take too long."""
    if (stored := stored_evidence(run.folder, experiment["id"])) or run.task.scoring != "sealed":
        return stored
    with suppress(ProgramFailed):
        batch = Batch.scored(run, recipe_of(experiment), seconds)
        if not batch.program.is_slow:
            return measure_evidence(Copies(batch, uses_other_rows=check_scored(batch)))
    return None


def measure_evidence(copies: Copies) -> Evidence:
    """For the call that an experiment was scored on. It is measured once, and stored."""
    batch = copies.batch
    folder, number = batch.program.run.folder, batch.program.recipe["id"]
    if stored := stored_evidence(folder, number):
        return stored
    validation = SealedRows.load(folder, "validation")
    leans_on, unread = shuffle_columns([copies], lambda members: members[0])
    evidence = Evidence(
        leans_on=leans_on,
        unread=unread,
        reads_ids=_reads_ids(copies),
        class_errors=_class_errors(batch, validation),
        worst_rows_share=_worst_rows_share(batch, validation),
    )
    write_whole(folder.evidence(number), json.dumps(evidence))
    return evidence


def shuffle_columns(
    members: list[Copies], blend: Callable[[list[Guesses]], Guesses]
) -> tuple[dict[str, float], list[str]]:
    """The loss in validation score for each leading column, and the columns that change nothing.

    A wide table's columns are shuffled in groups, on few rows. Each further round looks closer at
    the columns that moved the answers most.
    """
    batch = members[0].batch
    validation = SealedRows.load(batch.program.run.folder, "validation")
    order = np.random.default_rng(0).permutation(len(validation.places))
    fit_seconds = sum(each.batch.program.recipe["duration"] for each in members)
    deadline = time.monotonic() + max(_SECONDS, fit_seconds / 10)
    suspects, losses, unread = batch.rows.names[1:], dict[str, float](), list[str]()
    for _ in range(_ROUNDS):
        if not suspects:
            break
        groups, size = _plan_round(members, suspects, len(order))
        rows = _some_rows(validation, order[:size])
        copies = list(shuffled(batch.rows.take(rows.places), groups))
        try:
            answers = [each.predict(rows.places, copies) for each in members]
        except TooManyCalls:
            continue
        except ProgramFailed:  # Such as on a date that cannot go with the rest of its row.
            break
        before, *after = (blend(list(each)) for each in zip(*answers, strict=True))
        score, movement = rows.value_or_nan(before), {}
        for group, guesses in zip(groups, after, strict=True):
            changed = batch.changed(before, guesses)
            if not changed.any():
                unread += [name for name in group if name not in losses]
                continue
            movement[group] = batch.agreement.distances(before, guesses).mean()
            if len(group) == 1 and changed.sum() >= _FEWEST_IN_FIGURE:
                losses[group[0]] = gain(rows.task, score, rows.value_or_nan(guesses))
        is_exact = len(groups) == len(suspects) and size == min(len(order), _MOST_ROWS)
        is_late = time.monotonic() > deadline and bool(losses)  # A group's figure names no column.
        if is_exact or len(suspects) <= _LEADING or is_late:
            break
        leading = sorted(movement, key=movement.__getitem__, reverse=True)
        count = _LEADING if len(groups) == len(suspects) else max(len(groups) // 4, 2)
        suspects = [name for group in leading[:count] for name in group]
        if len(suspects) <= _LEADING:  # The next round's figures are from more rows.
            losses = {}
    costly = sorted((name for name in losses if losses[name] > 0), key=lambda name: -losses[name])
    return {name: _rounded(losses[name]) for name in costly[:_LEADING]}, unread


def first_free_id(folder: RunFolder) -> int:
    """A number above every id of the run. It is stored, since finding it reads all the rows."""
    if not (path := folder.rows / "first_free_id.txt").exists():
        tables = map(read_clean, (folder.full_data / TRAIN, folder.full_data / TEST))
        name = read_clean(folder.rows / TEST, most=1).names[0]
        cells = (cell for table in tables for cell in table.column(name))
        numbers = (int(cell) for cell in cells if cell.isdecimal() and len(cell) < 16)
        write_whole(path, str(max(numbers, default=0) + 1))
    return int(path.read_text())


def _plan_round(members: list[Copies], names: list[str], most: int) -> tuple[list[Columns], int]:
    """The groups of columns to shuffle together, and the number of rows in each copy."""
    most = min(most, _MOST_ROWS)
    if any(each.way == "a call each" for each in members):
        count, size = _LEADING, most
    else:
        room = min(map(_rows_for_one_call, members))
        count = max(room // min(_FEWEST_ROWS, most) - 1, _LEADING)
        size = min(max(room // (min(count, len(names)) + 1), _FEWEST_ROWS // 4), most)
    return [tuple(names[start::count]) for start in range(min(count, len(names)))], size


def _rows_for_one_call(copies: Copies) -> int:
    """As many as the program predicts in a few seconds, at the speed that it was scored at."""
    rows, program = copies.batch.rows, copies.batch.program
    seconds = program.run.folder.predict_seconds(program.recipe["id"])
    took = float(seconds.read_text()) if seconds.exists() else 0
    # About two seconds go to imports, however few the rows.
    by_time = len(rows) * max(_SECONDS / 2, program.recipe["duration"] / 20) / max(took - 2, 0.01)
    return int(min(by_time, _MOST_CELLS / len(rows.names), 50_000))


def _some_rows(rows: SealedRows, chosen: Array) -> SealedRows:
    weights = None if rows.weights is None else rows.weights[chosen]
    places, groups = rows.places[chosen], rows.groups[chosen]
    return replace(
        rows, places=places, truths=at(rows.truths, chosen), groups=groups, weights=weights
    )


def shuffled(rows: Table, groups: Sequence[Columns]) -> Iterator[Table]:
    """For each group, the rows with those columns' cells taken from the next row.

    The rows are in random order, so that is a shuffle in which no row keeps its own cell.
    """
    cells = [row.split(b"\0") for row in rows.packed]
    place_of = {name: place for place, name in enumerate(rows.names)}
    for group in groups:
        places, packed = [place_of[name] for name in group], []
        for own, other in zip(cells, cells[1:] + cells[:1], strict=True):
            row = own.copy()
            for place in places:
                row[place] = other[place]
            packed.append(b"\0".join(row))
        yield replace(rows, packed=packed)


def _reads_ids(copies: Copies) -> bool:
    """Whether its answers change with the rows' ids, as when it joins a side table by id."""
    batch = copies.batch
    if copies.took_new_ids:
        return False
    with suppress(ProgramFailed):
        renumbered = with_ids_from(first_free_id(batch.program.run.folder), batch.rows)
        return bool(batch.moved(batch.guesses, batch.program.predict(renumbered)).any())
    return True


def _class_errors(batch: Batch, validation: SealedRows) -> dict[str, float]:
    """For each class with enough rows, the share of them for which another class is predicted."""
    target, truth = validation.task.targets[0], validation.truths[0]
    guess = batch.guesses[0][validation.places]
    if not target.classes or guess.min() < 0 or (guess.ndim == 2 and guess.max() > 1):
        return {}  # Scores that only rank the rows name no class.
    wrong = (guess if guess.ndim == 1 else guess.argmax(axis=1)) != truth
    errors = {
        label: round(float(wrong[truth == index].mean()), 2)
        for index, label in enumerate(target.classes)
        if (truth == index).sum() >= 2 * _FEWEST_IN_FIGURE
    }
    return dict(sorted(errors.items(), key=lambda each: -each[1])[:_LEADING])


def _worst_rows_share(batch: Batch, validation: SealedRows) -> float | None:
    """The share of the absolute error that lies in the worst twentieth of the rows."""
    count = math.floor(len(validation.places) * _WORST_SHARE)
    if count < _FEWEST_IN_FIGURE or metric_of(validation.task).takes == "labels":
        return None
    guesses = at(batch.guesses, validation.places)
    errors = np.sort(batch.agreement.distances(guesses, validation.truths).sum(axis=1))
    return round(float(errors[-count:].sum() / errors.sum()), 2) if errors.any() else None


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
