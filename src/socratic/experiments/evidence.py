"""Evidence for both agents: what a model leans on, what it ignores, and where its error lies.

Copies of some validation rows are made, each with one column shuffled, and all are predicted in
one call. Figures are rounded and cover several rows each, so that none gives a label away.
"""

import json
import math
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
from socratic.tasks.scoring.score import too_good
from socratic.tasks.scoring.sealed_rows import SealedRows
from socratic.tasks.scoring.submission import Guesses
from socratic.tasks.sealing.stand_in import first_free_id

Columns = tuple[str, ...]
Blend = Callable[[list[Guesses]], Guesses]
# How copies of a row are given to a program, from the cheapest way to the one that always works.
Way = Literal["new ids", "repeated ids", "a call each"]

# The table's shape sets the size of each call, so a busy machine measures the same as an idle one.
# The clock counts only for a program whose scored call took longer than this many seconds.
_SLOW_CALL = 30.0
_LEAST_SECONDS = 60.0  # For such a program's rounds, or a fifth of its fit's time if that is more.
_MOST_CELLS, _MOST_IN_CALL = 4_100_000, 50_000  # The cells and the rows of one call.
_FEWEST_ROWS, _MOST_ROWS = 100, 2000  # In one copy.
_LEADING = 8
_FEWEST_IN_FIGURE = 5  # Rows behind each figure.
_WORST_SHARE = 0.05


class _Effect(NamedTuple):
    movement: float  # Of the answers, on average.
    loss: float | None  # In score. None if it is of several columns, or of too few rows to show.


_FAILS = _Effect(math.inf, None)


class Shuffling(NamedTuple):
    leans_on: dict[str, float] | None  # None if the time ran out before any column's turn.
    unread: list[str]
    fails_on: list[str]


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
    leans_on, unread, fails_on = shuffle_columns([copies], lambda members: members[0])
    if batch.program.run.task.forecast:  # In a few periods, a column may well have one value.
        unread = [name for name in unread if len(set(batch.rows.cells(name))) > 1]
    evidence = Evidence(
        leans_on=leans_on,
        unread=unread,
        fails_on=fails_on,
        reads_ids=_reads_ids(copies),
        too_good=bool(
            too_good(folder, validation.value_or_nan(at(batch.guesses, validation.places)))
        ),
        class_errors=_class_errors(batch, validation),
        worst_rows_share=_worst_rows_share(batch, validation),
    )
    write_whole(folder.evidence(number), json.dumps(evidence))
    return evidence


def shuffle_columns(members: list[Copies], blend: Blend) -> Shuffling:
    """The loss in validation score for each leading column, and the columns that change nothing.

    A wide table's columns are shuffled in groups, on few rows. Each further round looks closer at
    the columns that moved the answers most.
    """
    batch = members[0].batch
    validation = _validation_rows(batch)
    order = np.random.default_rng(0).permutation(len(validation.places))
    suspects, losses, unread, failing = batch.rows.names[1:], None, set[str](), set[str]()
    seconds = max(_LEAST_SECONDS, sum(m.batch.program.recipe["duration"] for m in members) / 5)
    while suspects and (seconds > 0 or losses is None):
        count, size = _plan_round(members, len(suspects), len(order), max(seconds / 2, 0))
        groups = [tuple(suspects[start::count]) for start in range(min(count, len(suspects)))]
        try:
            effects = _effects(members, blend, _some_rows(validation, order[:size]), groups)
        except TooManyCalls:
            continue
        except OutOfTime:
            break
        seconds -= sum(_expected_seconds(each, len(groups), size) for each in members)
        unread.update(n for g in groups if g not in effects for n in g if n not in (losses or ()))
        failing.update(g[0] for g, each in effects.items() if len(g) == 1 and each is _FAILS)
        leading = sorted(effects, key=lambda group: -effects[group].movement)
        if leading and len(groups) < len(suspects):
            fitting = max(count // len(groups[0]), 2)
            suspects = [name for group in leading[:fitting] for name in group]
        else:
            losses = {name: each.loss for (name,), each in effects.items() if each.loss}
            has_closer_look = len(suspects) > _LEADING and size < min(len(order), _MOST_ROWS)
            closer = [name for (name,) in leading if name not in failing][:_LEADING]
            suspects = closer if has_closer_look else []
    in_order = ([name for name in batch.rows.names if name in each] for each in (unread, failing))
    return Shuffling(losses and _largest(losses), *in_order)


def _largest(losses: dict[str, float]) -> dict[str, float]:
    costly = sorted((name for name in losses if losses[name] > 0), key=lambda name: -losses[name])
    return {name: float(f"{losses[name]:.2g}") for name in costly[:_LEADING]}


def _effects(
    members: list[Copies], blend: Blend, rows: SealedRows, groups: list[Columns]
) -> dict[Columns, _Effect]:
    """What shuffling does to these rows' answers, for each group for which it does anything."""
    batch, effects = members[0].batch, {}
    copies = list(shuffled(batch.rows.take(rows.places), groups))
    try:
        answers = [each.predict(rows.places, copies) for each in members]
    except (OutOfTime, TooManyCalls):
        raise
    except ProgramFailed:  # Such as on a shop and a product that never go together.
        if len(groups) == 1:
            return {groups[0]: _FAILS}
        alone = (_effects(members, blend, rows, [group]) for group in groups)
        return {group: effect for each in alone for group, effect in each.items()}
    before, *after = (blend(list(each)) for each in zip(*answers, strict=True))
    usual = rows.value_or_nan(before)
    for group, guesses in zip(groups, after, strict=True):
        if changed := batch.changed(before, guesses).sum():
            is_shown = len(group) == 1 and changed >= _FEWEST_IN_FIGURE
            loss = gain(rows.task, usual, rows.value_or_nan(guesses)) if is_shown else None
            effects[group] = _Effect(batch.agreement.distances(before, guesses).mean(), loss)
    return effects


def _plan_round(members: list[Copies], columns: int, rows: int, seconds: float) -> tuple[int, int]:
    """The most copies that one round can have, and the number of rows in each."""
    most = min(rows, _MOST_ROWS)
    if any(each.way == "a call each" for each in members):
        return _LEADING, most
    cells = _MOST_CELLS if columns > _LEADING else _MOST_CELLS // 2
    room = min(cells // len(members[0].batch.rows.names), _MOST_IN_CALL)
    if per_row := sum(map(_seconds_per_row, members)):
        room = min(room, int(seconds / per_row))
    count = max(room // min(_FEWEST_ROWS, most) - 1, _LEADING)
    return count, min(max(room // (min(count, columns) + 1), _FEWEST_ROWS), most)


def _expected_seconds(copies: Copies, count: int, size: int) -> float:
    rows = count * len(copies.batch.rows) if copies.way == "a call each" else (count + 1) * size
    return rows * _seconds_per_row(copies)


def _seconds_per_row(copies: Copies) -> float:
    """Zero, unless the call that was scored was slow."""
    folder, number = copies.batch.program.run.folder, copies.batch.program.recipe["id"]
    path = folder.predict_seconds(number)
    took = float(path.read_text()) if path.exists() else 0
    return max(took - _SLOW_CALL, 0) / len(copies.batch.rows)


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
