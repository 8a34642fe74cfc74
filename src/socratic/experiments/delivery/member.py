"""A program as it is delivered: refitted if that works, with what it needs and with its probes."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from socratic.agents.run import Run
from socratic.experiments import stored_code
from socratic.experiments.agreement import Agreement, at
from socratic.experiments.backtest import forecast_holdout
from socratic.experiments.delivery import needs, next_periods, probes
from socratic.experiments.delivery.probes import Probes
from socratic.experiments.evidence import Copies, measure_evidence, stored_evidence
from socratic.experiments.program import (
    SUBMISSION,
    Program,
    ProgramFailed,
    ids_of,
    side_files,
    source_of,
    with_ids_from,
)
from socratic.experiments.row_check import Batch, check_rows, check_scored, time_column
from socratic.experiments.snapshots import Snapshots
from socratic.experiments.stored_code import Recipe
from socratic.run.folder import RunFolder, remove, write_whole
from socratic.tasks.reading.table import Table, read_clean
from socratic.tasks.scoring.sealed_rows import PARTS, SealedRows
from socratic.tasks.scoring.submission import Guesses, columns_of, write_columns
from socratic.tasks.sealing import user_format
from socratic.tasks.sealing.stand_in import (
    MOST_ROWS,
    first_free_id,
    latest_moved_later,
    stand_in_for_test,
)
from socratic.tasks.task import TEST, TRAIN

_ENOUGH_TEST_ROWS = 30  # To compare a refit with the scored model on.


@dataclass(frozen=True)
class Member:
    """One of the programs that are blended into the user's predictions, or the only one."""

    recipe: Recipe  # Its `predict` is empty if it trains each time.
    is_refitted: bool
    unread: list[str]  # The columns that it does not read.
    side: list[str]  # The side files that it reads.
    reads_ids: bool
    uses_other_rows: bool
    imports: list[str]  # The modules that it was seen to import.
    probes: Probes

    @classmethod
    def stored(cls, folder: RunFolder, number: int) -> Self | None:
        """The refit of an earlier delivery."""
        path = _home(folder, number) / "member.json"
        return cls(**json.loads(path.read_bytes())) if path.exists() else None

    @property
    def number(self) -> int:
        return self.recipe["id"]

    def program(self, run: Run, time_limit: Callable[[], float] = float) -> Program:
        if not self.is_refitted:
            return Program.scored(run, self.recipe, time_limit)
        name = stored_code.refitted_snapshot(self.number)
        saves = self.recipe["predict"]
        files = Snapshots(run.folder).load(name) if saves else source_of(run.folder, self.recipe)
        return Program(run, self.recipe, files, time_limit, is_refitted=True)

    def test_answers(self, folder: RunFolder) -> Path:
        """Its predictions for the user's test rows."""
        path = _home(folder, self.number) / SUBMISSION
        if not self.is_refitted:
            path = path.with_name("as_scored.csv")
            path.parent.mkdir(parents=True, exist_ok=True)
            user_format.write_test_answers(folder, folder.measured(self.number), path)
        return path


def discard_outdated_refit(run: Run, number: int) -> None:
    """A refit is kept for later deliveries, unless a column has been dropped since."""
    home, version = _home(run.folder, number), run.task.version
    if (mark := home / "task_version.txt").exists() and mark.read_text() != version:
        discard_refit(run.folder, number)
    write_whole(mark, version)


def discard_refit(folder: RunFolder, number: int) -> None:
    Snapshots(folder).discard(stored_code.refitted_snapshot(number))
    remove(_home(folder, number) / "member.json")


def refit(scored: Batch, recipe: Recipe) -> Member:
    """Train on all labelled rows. `ProgramFailed` says if that is not the model that was scored."""
    run, number, folder = scored.program.run, recipe["id"], scored.program.run.folder
    was_checked = folder.row_check(number).exists()
    reads_ids, unread = _known_needs(scored, may_run=was_checked)
    test, imports = read_clean(folder.full_data / TEST), set[str]()
    rows, expected = _rows_to_compare(scored, test, may_run=was_checked)
    place_of = {key: place for place, key in enumerate(ids_of(rows))}
    if not reads_ids:  # Its training table now has the sealed rows, under their ids.
        rows = with_ids_from(first_free_id(folder), rows)

    stand_in = test if len(test) else rows.take(range(min(len(rows), MOST_ROWS)))
    program = replace(scored.program, imports=imports).refit(recipe, stand_in)
    guesses, agreement = program.predict(rows), Agreement(folder, folder.measured(number), PARTS)
    if fault := agreement.refit_fault(expected, guesses):
        raise ProgramFailed(fault)
    batch = Batch(replace(program, imports=None), rows, guesses, scored.agreement)
    uses_other_rows = check_scored(scored) if was_checked else check_rows(batch)
    member = _measured(batch, unread, imports, reads_ids=reads_ids, uses_other_rows=uses_other_rows)

    if len(test):
        places = [place_of.get(key, -1) for key in ids_of(test)]
        answers = at(guesses, places) if min(places) >= 0 else batch.program.predict(test)
        _store_test_answers(run, number, test, answers)
    return _store(folder, member)


def refit_forecaster(scored: Batch, recipe: Recipe) -> Member:
    """Fit it for the holdout's cut-offs, and then on all labelled rows.

    The holdout measures code that was fitted as this is, so no two fits need to be compared.
    """
    run, number = scored.program.run, recipe["id"]
    forecast_holdout(run, recipe, scored.program.time_limit)
    imports, uses_other_rows = set[str](), check_scored(scored)
    source = replace(scored.program, recipe=recipe, imports=imports)
    batch, unread = next_periods.refit(source, scored.agreement, uses_other_rows=uses_other_rows)
    reads_ids = _known_needs(scored, may_run=True)[0]
    member = _measured(batch, unread, imports, reads_ids=reads_ids, uses_other_rows=uses_other_rows)
    if len(test := read_clean(run.folder.full_data / TEST)):
        _store_test_answers(run, number, test, batch.program.predict(test))
    return _store(run.folder, member)


def _store_test_answers(run: Run, number: int, test: Table, answers: Guesses) -> None:
    columns = {test.names[0]: ids_of(test)} | columns_of(answers, run.task)
    write_columns(_home(run.folder, number) / SUBMISSION, columns)


def _store(folder: RunFolder, member: Member) -> Member:
    write_whole(_home(folder, member.number) / "member.json", json.dumps(asdict(member)))
    return member


def on_more_rows(
    run: Run, recipe: Recipe, *, unread: list[str], reads_ids: bool, uses_other_rows: bool
) -> Member:
    """Train on the labelled rows of a run that `socratic refit` makes. What it reads may change."""
    folder, imports = run.folder, set[str]()
    source = Program(run, recipe, {}, lambda: 2 * run.settings.experiment_timeout, imports=imports)
    # The scored model's error only sets the scale at which an answer counts as changed.
    scale = Agreement(folder, folder.measured(recipe["id"]), ["validation"])
    if run.task.forecast:
        batch, unread = next_periods.refit(source, scale, uses_other_rows=uses_other_rows)
    else:
        table, names = read_clean(folder.full_data / TRAIN), read_clean(folder.rows / TEST, 0).names
        rows = Table(TEST, names, list(table.select(names)))
        rows = stand_in_for_test(rows, time_column(run, rows))
        if not reads_ids:
            rows = with_ids_from(first_free_id(folder), rows)
        program = source.refit(recipe, rows)
        batch = Batch(replace(program, imports=None), rows, program.predict(rows), scale)
    member = _measured(batch, unread, imports, reads_ids=reads_ids, uses_other_rows=uses_other_rows)
    return _store(folder, member)


def as_scored(scored: Batch) -> Member:
    """The model that was scored, with no more side files and columns than it is found to read."""
    imports, uses_other_rows = set[str](), check_scored(scored)
    reads_ids, unread = _known_needs(scored, may_run=True)
    batch = replace(scored, program=replace(scored.program, imports=imports))
    return _measured(batch, unread, imports, reads_ids=reads_ids, uses_other_rows=uses_other_rows)


def as_scored_unmeasured(scored: Batch) -> Member:
    """The same without running any code, and so with every side file and column."""
    program, uses_other_rows = scored.program, check_scored(scored)
    return Member(
        recipe=program.recipe,
        is_refitted=False,
        unread=[],
        side=list(side_files(program.run.folder)),
        reads_ids=_known_needs(scored, may_run=False)[0],
        uses_other_rows=uses_other_rows,
        imports=[],
        probes=probes.from_batch(scored, uses_other_rows=uses_other_rows),
    )


def _measured(
    batch: Batch, unread: list[str], imports: set[str], *, reads_ids: bool, uses_other_rows: bool
) -> Member:
    program = batch.program
    if program.is_slow:
        unread, side = [], list(side_files(program.run.folder))
        kept = probes.from_batch(batch, uses_other_rows=uses_other_rows)
    else:
        unread = needs.unread_columns(batch, unread, uses_other_rows=uses_other_rows)
        side = needs.side_files_read(batch)
        kept = probes.measure(batch, unread, reads_ids=reads_ids, uses_other_rows=uses_other_rows)
    return Member(
        recipe=program.recipe,
        is_refitted=program.is_refitted,
        unread=unread,
        side=side,
        reads_ids=reads_ids,
        uses_other_rows=uses_other_rows,
        imports=sorted(imports),
        probes=kept,
    )


def _known_needs(scored: Batch, *, may_run: bool) -> tuple[bool, list[str]]:
    """Whether it reads the rows' ids, and the columns that it seems not to read."""
    folder = scored.program.run.folder
    evidence = stored_evidence(folder, scored.program.recipe["id"])
    if may_run and not evidence and not scored.program.is_slow:
        evidence = measure_evidence(Copies(scored, uses_other_rows=check_scored(scored)))
    if evidence:
        return evidence["reads_ids"], evidence["unread"]
    has_data = any(not name.endswith((".md", ".txt")) for name in side_files(folder))
    return has_data or not all(map(str.isdecimal, ids_of(scored.rows))), []


def _rows_to_compare(scored: Batch, test: Table, *, may_run: bool) -> tuple[Table, Guesses]:
    """Rows for a refit to predict, with the scored model's answers for them.

    A forecaster may refuse dates that it was trained on, so in a split by time they are later.
    """
    run, rows, is_slow = scored.program.run, scored.rows, scored.program.is_slow
    if not (time := time_column(run, rows)):
        return rows, scored.guesses
    if len(test) < (1 if is_slow else _ENOUGH_TEST_ROWS):
        holdout = SealedRows.load(run.folder, "holdout").places
        places, later = latest_moved_later(rows.take(holdout), time)
        if is_slow or not may_run:  # Its answers for the earlier dates must do.
            return later, at(scored.guesses, holdout[places])
        with suppress(ProgramFailed):  # It may look each date up in a side table.
            return later, scored.program.predict(later)
    if not len(test):
        return rows, scored.guesses
    place_of = {key: place for place, key in enumerate(ids_of(rows))}
    return test, at(scored.guesses, [place_of[key] for key in ids_of(test)])


def _home(folder: RunFolder, number: int) -> Path:
    return folder.refits / f"{number:03d}"
