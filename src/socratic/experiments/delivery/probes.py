"""Probes: a few unlabelled rows with their answers, which `best/` predicts again in every call.

They have every kind of cell that the scored rows had, so that a column is read as the same type
however few rows come with them.
"""

from typing import TypedDict

from socratic.experiments.agreement import at
from socratic.experiments.delivery import needs
from socratic.experiments.program import ProgramFailed, with_ids_from
from socratic.experiments.row_check import Batch
from socratic.tasks.reading.table import Table
from socratic.tasks.scoring.metrics import metric_of
from socratic.tasks.scoring.submission import Guesses, columns_of
from socratic.tasks.sealing.stand_in import first_free_id

_SPREAD = 8  # Rows from the lowest prediction to the highest.


class Probes(TypedDict):
    rows: list[list[str]]  # As in the program's `data/test.csv`.
    answers: list[list[str]]  # As in its submission, without the id.
    tolerances: list[float]  # For each target, how far an answer may move.
    may_differ: int  # How many answers may move further, as the program is random.


def measure(batch: Batch, unread: list[str], *, reads_ids: bool, uses_other_rows: bool) -> Probes:
    """Predict the probes on their own. Raise `ProgramFailed` if that changes their answers."""
    places, program = _choose(batch, unread), batch.program
    rows = needs.filled(batch, batch.rows.take(places), unread)
    if not reads_ids:
        rows = with_ids_from(first_free_id(program.run.folder), rows)
    answers = program.predict(rows)
    expected = program.predict(rows) if uses_other_rows else at(batch.guesses, places)
    if batch.moved(expected, answers).any():
        raise ProgramFailed("Its answers for a few rows are not what they got among all the rows.")
    # Rounding moves an answer far less than this.
    moves = (batch.agreement.distances(expected, answers) > batch.tolerances / 100).any()
    is_random = bool(moves) or _may_flip_labels(batch)
    return _probes(batch, rows, answers, list(batch.tolerances), is_random=is_random)


def from_batch(batch: Batch, *, uses_other_rows: bool) -> Probes:
    """Probes that cost no call. There are none if the rest of the batch gave them their answers."""
    places = [] if uses_other_rows else _choose(batch, [])
    # With another seed, a program that trains each time may move by about its error.
    tolerances = batch.agreement.errors if batch.program.trains else batch.tolerances
    rows, answers = batch.rows.take(places), at(batch.guesses, places)
    return _probes(batch, rows, answers, list(tolerances), is_random=batch.program.trains)


def _probes(
    batch: Batch, rows: Table, answers: Guesses, tolerances: list[float], *, is_random: bool
) -> Probes:
    columns = columns_of(answers, batch.program.run.task) if len(rows) else {}
    return Probes(
        rows=list(batch.program.as_it_knew(rows, "test").rows()),
        answers=[list(row) for row in zip(*columns.values(), strict=True)],
        tolerances=list(map(float, tolerances)),
        may_differ=len(rows) // 3 if is_random else 0,
    )


def _may_flip_labels(batch: Batch) -> bool:
    """Two trainings can agree on a few labels by chance, and a third still differ."""
    return batch.program.trains and metric_of(batch.program.run.task).takes == "labels"


def _choose(batch: Batch, unread: list[str]) -> list[int]:
    """Rows from the lowest prediction to the highest, and then one for each other kind of cell."""
    ranked = batch.by_prediction()
    spread = (ranked[step * (len(ranked) - 1) // (_SPREAD - 1)] for step in range(_SPREAD))
    return batch.with_every_kind(spread, set(unread))
