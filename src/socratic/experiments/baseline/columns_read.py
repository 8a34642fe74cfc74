"""The columns that the baseline may read if it is delivered: those that an experiment reads.

A Scientist may leave a column out because it leaks. So a column counts as read only once a change
to it has been seen to change an experiment's answers.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.agreement import Agreement
from socratic.experiments.evidence import Copies, TooManyCalls, shuffled
from socratic.experiments.program import Program, ProgramFailed, rows_to_score
from socratic.experiments.row_check import Batch, check_scored
from socratic.experiments.stored_code import recipe_of
from socratic.run.events import Note
from socratic.run.folder import read_or_make
from socratic.run.result import counts
from socratic.run.state import Experiment
from socratic.run.transcript import read_events
from socratic.tasks.reading.table import some

_MOST_EXPERIMENTS = 10  # The best are tried first, and they usually read all that the others do.
_MOST_CELLS = 5_000_000  # In one call.
_MOST_CALLS = 8
_FEWEST_ROWS, _MOST_ROWS = 20, 300


def columns_read(
    run: Run, log: EventLog, experiments: list[Experiment], columns: list[str]
) -> list[str]:
    """Those of the columns that some remaining experiment reads. All, if none was ever scored."""
    if not (scored := [each for each in experiments if each["status"] == "scored"]):
        return columns
    # After a drop or a new split none may remain. The Scientist's choice of columns still holds.
    events = read_events(run.folder.transcript)
    ruled_out = {event["id"] for event in events if event["kind"] == "excluded"}
    remaining = list(filter(counts, scored)) or [e for e in scored if e["id"] not in ruled_out]
    remaining.sort(key=lambda each: each["validation"] or 0, reverse=run.task.maximize)
    unread = columns
    for each in remaining[:_MOST_EXPERIMENTS]:
        if unread:
            path = run.folder.sealed_record(each["id"]) / "columns_read.json"
            read = read_or_make(path, partial(_read_by, run, each, columns))
            unread = [name for name in unread if name not in read]
    note = f"No experiment reads {some(unread)}, so the baseline must do without."
    if unread == columns:
        note = "The baseline is left out: no remaining experiment reads any of its columns."
    if unread and not any(event.get("text") == note for event in events):
        log.add(Note(note))
    return [name for name in columns if name not in unread]


def _read_by(run: Run, experiment: Experiment, columns: list[str]) -> list[str]:
    evidence = experiment.get("evidence")
    read = list(evidence["leans_on"] or ()) if evidence else []
    known = {*read, *(evidence["unread"] if evidence else ())}
    if unknown := [name for name in columns if name not in known]:
        with suppress(ProgramFailed):
            for name in _changing_answers(_batch_of(run, experiment), unknown):
                read.append(name)
    return read


def _batch_of(run: Run, experiment: Experiment) -> Batch:
    recipe, time_limit = recipe_of(experiment), lambda: run.settings.experiment_timeout
    if counts(experiment):
        return Batch.scored(run, recipe, time_limit)
    # Its stored answers are for other rows, or came from a column that is gone.
    program, rows = Program.scored(run, recipe, time_limit), rows_to_score(run.folder)
    scale = Agreement(run.folder, run.folder.whole_baseline / "submission.csv", ["validation"])
    return Batch(program, rows, program.predict(rows), scale)


def _changing_answers(batch: Batch, names: list[str]) -> Iterator[str]:
    """Shuffle one column at a time. On a very wide table, the last columns are not reached."""
    width = len(batch.rows.names)
    size = int(np.clip(_MOST_CELLS // (width * len(names)), _FEWEST_ROWS, _MOST_ROWS))
    places = np.random.default_rng(0).permutation(len(batch.rows))[:size]
    copies = Copies(batch, uses_other_rows=check_scored(batch))
    for _ in range(1 if batch.program.is_slow else _MOST_CALLS):
        in_one_call = copies.way != "a call each"
        tried = names[: max(_MOST_CELLS // (width * size), 1) if in_one_call else _MOST_CALLS]
        if not tried or (batch.program.is_slow and not in_one_call):
            return
        with suppress(TooManyCalls):
            changed = list(shuffled(batch.rows.take(places), [(name,) for name in tried]))
            before, *after = copies.predict(places, changed)
            # Between two calls, answers may also differ by the program's own randomness.
            differs = batch.moved if copies.way == "a call each" else batch.changed
            yield from (n for n, g in zip(tried, after, strict=True) if differs(before, g).any())
            names = names[len(tried) :]
