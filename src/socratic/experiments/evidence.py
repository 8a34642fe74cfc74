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
from typing import Literal, NamedTuple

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
from socratic.tasks.scoring.submission import Guesses
from socratic.tasks.sealing.stand_in import first_free_id

Columns = tuple[str, ...]
Blend = Callable[[list[Guesses]], Guesses]
# How copies of a row are given to a program, from the cheapest way to the one that always works.
Way = Literal["new ids", "repeated ids", "a call each"]

_SECONDS = 6.0  # The calls are sized to take these, or a tenth of the fit's time if that is more.
_PATIENCE = 10  # No further round starts after so many times as long.
_START_SECONDS = 8.0  # What imports and loading a model may take.
_MOST_CELLS, _MOST_IN_CALL = 4_500_000, 50_000  # The cells and the rows of one call.
_FEWEST_ROWS, _MOST_ROWS = 100, 2000  # In one copy.
_LEADING = 8
_FEWEST_IN_FIGURE = 5  # Rows behind each figure.
_WORST_SHARE = 0.05


class _Effect(NamedTuple):
    movement: float  # Of the answers, on average.
    loss: float | None  # In score. None if it is of several columns, or of too few rows to show.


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
    validation = _validation_rows(batch)
    leans_on, unread = shuffle_columns([copies], lambda members: members[0])
    if batch.program.run.task.forecast:  # In a few periods, a column may well have one value.
        unread = [name for name in unread if len(set(batch.rows.cells(name))) > 1]
    evidence = Evidence(
        leans_on=leans_on,
        unread=unread,
        reads_ids=_reads_ids(copies),
        class_errors=_class_errors(batch, validation),
        worst_rows_share=_worst_rows_share(batch, validation),
    )
    write_whole(folder.evidence(number), json.dumps(evidence))
    return evidence


def shuffle_columns(members: list[Copies], blend: Blend) -> tuple[dict[str, float], list[str]]:
    """The loss in validation score for each leading column, and the columns that change nothing.

    A wide table's columns are shuffled in groups, on few rows. Each further round looks closer at
    the columns that moved the answers most.
    """
    batch = members[0].batch
    validation = _validation_rows(batch)
    order = np.random.default_rng(0).permutation(len(validation.places))
    deadline = time.monotonic() + _PATIENCE * _seconds_allowed(members)
    suspects, losses, unread = batch.rows.names[1:], dict[str, float](), list[str]()
    while suspects and time.monotonic() < deadline:
        count, size = _plan_round(members, len(suspects), len(order))
        groups = [tuple(suspects[start::count]) for start in range(min(count, len(suspects)))]
        rows = _some_rows(validation, order[:size])
        try:
            effects = _effects(members, blend, rows, groups)
        except TooManyCalls:
            continue
        except ProgramFailed:  # Such as on a date that cannot go with the rest of its row.
            break
        unread += [n for group in groups if group not in effects for n in group if n not in losses]
        found = {g[0]: each.loss for g, each in effects.items() if len(g) == 1 and each.loss}
        leading = sorted(effects, key=lambda group: -effects[group].movement)
        if len(groups) < len(suspects):
            fitting = max(count // len(groups[0]), 2)
            suspects = [name for group in leading[:fitting] for name in group]
        else:
            losses, is_exact = found, size == min(len(order), _MOST_ROWS)
            has_closer_look = len(suspects) > _LEADING and not is_exact
            suspects = [name for (name,) in leading[:_LEADING]] if has_closer_look else []
    costly = sorted((name for name in losses if losses[name] > 0), key=lambda name: -losses[name])
    return {name: _rounded(losses[name]) for name in costly[:_LEADING]}, unread


def _effects(
    members: list[Copies], blend: Blend, rows: SealedRows, groups: list[Columns]
) -> dict[Columns, _Effect]:
    """What shuffling does to these rows' answers, for each group for which it does anything."""
    batch, effects = members[0].batch, {}
    copies = list(shuffled(batch.rows.take(rows.places), groups))
    answers = zip(*(each.predict(rows.places, copies) for each in members), strict=True)
    before, *after = (blend(list(each)) for each in answers)
    score = rows.value_or_nan(before)
    for group, guesses in zip(groups, after, strict=True):
        if changed := batch.changed(before, guesses).sum():
            is_shown = len(group) == 1 and changed >= _FEWEST_IN_FIGURE
            loss = gain(rows.task, score, rows.value_or_nan(guesses)) if is_shown else None
            effects[group] = _Effect(batch.agreement.distances(before, guesses).mean(), loss)
    return effects


def _seconds_allowed(members: list[Copies]) -> float:
    return max(_SECONDS, sum(each.batch.program.recipe["duration"] for each in members) / 10)


def _plan_round(members: list[Copies], columns: int, rows: int) -> tuple[int, int]:
    """The most copies that one round can have, and the number of rows in each."""
    most = min(rows, _MOST_ROWS)
    if any(each.way == "a call each" for each in members):
        return _LEADING, most
    by_time = _seconds_allowed(members) / 2 / sum(map(_seconds_per_row, members))
    room = int(min(by_time, _MOST_CELLS / len(members[0].batch.rows.names), _MOST_IN_CALL))
    count = max(room // min(_FEWEST_ROWS, most) - 1, _LEADING)
    return count, min(max(room // (min(count, columns) + 1), _FEWEST_ROWS), most)


def _seconds_per_row(copies: Copies) -> float:
    """From the call that was scored, less the time that a call takes however few its rows."""
    folder, number = copies.batch.program.run.folder, copies.batch.program.recipe["id"]
    path = folder.predict_seconds(number)
    took = float(path.read_text()) if path.exists() else 0
    return max(took - _START_SECONDS, took / 20, 0.01) / len(copies.batch.rows)


def _validation_rows(batch: Batch) -> SealedRows:
    """Those that the batch has. Of a forecast's, these are the first cut-off's."""
    rows = SealedRows.load(batch.program.run.folder, "validation")
    return _some_rows(rows, np.flatnonzero(rows.places < len(batch.rows)))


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
