"""Train a run's delivered code again, on its labelled rows and newer ones. No model is called.

The new run holds only what predicting and a further refit need. No row was kept from it, so it has
no score until `socratic score` measures one.
"""

from __future__ import annotations

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.api.more_rows import MoreRows
from socratic.api.predict import Predictor, open_predictor
from socratic.checkpoints.fork import building
from socratic.experiments import stored_code
from socratic.experiments.delivery import member, next_periods, swap
from socratic.experiments.delivery.best_folder import BestFolder
from socratic.experiments.program import ProgramFailed
from socratic.experiments.snapshots import Snapshots
from socratic.nodes.startup import abandon
from socratic.report.page import write_report
from socratic.run import transcript
from socratic.run.errors import InputError, RunError
from socratic.run.events import Closed, End, Note, Start
from socratic.run.folder import RunFolder, remove, user_path
from socratic.run.result import REFIT, Result, name_of, read_result
from socratic.run.settings import Settings
from socratic.run.transcript import read_events

if TYPE_CHECKING:
    import pandas as pd

_NOT_COPIED = shutil.ignore_patterns(  # Of the sealed folder.
    "experiments", "baseline*", "original", "refits", "trial*", "measuring"
)


def refit(
    run: str | Path, table: str | Path | pd.DataFrame, out: str | Path, **settings: Any
) -> Result:
    """Make a new run in `out`, and return its result. The rest is as for `score`.

    A row with the id of an old row replaces that row.
    """
    with open_predictor(run, logging.getLogger("socratic").warning, settings) as predictor:
        return refit_with(predictor, table, out)


def refit_with(predictor: Predictor, source: str | Path | pd.DataFrame, out: str | Path) -> Result:
    old, folder = predictor.run.folder, RunFolder(user_path(out).resolve())
    if folder.root.is_relative_to(old.root):
        raise InputError(f"{old.root} already holds a run. Give the refit an --out beside it.")
    rows = MoreRows(predictor, predictor.read(source))
    run = Run(Settings.stored(predictor.run.settings.model_dump() | {"out": str(folder.root)}))
    with _whole_or_nothing(run, old), transcript.appending(folder.transcript) as file:
        _copy_task_and_code(predictor, folder)
        rows.write(folder)
        log = EventLog(file, Budget(run, {}), [])
        _carry_over(old, run, log)
        text = f"{rows.added:,} new rows, and {rows.replaced:,} that replace old ones"
        log.add(Note(f"Refitted on {len(rows.table):,} labelled rows, with {text}."))
        predictor.say(f"Training on {len(rows.table):,} rows: {text}.")
        log.add(_deliver(predictor, run, len(rows.table)))
    write_report(folder, live=False)
    return read_result(folder, live=False)


@contextmanager
def _whole_or_nothing(run: Run, old: RunFolder) -> Iterator[None]:
    folder, manifest = run.folder, old.read_manifest()
    manifest["settings"] = run.settings.model_dump()
    has_begun = False
    try:
        with building(folder, manifest):
            has_begun = True
            yield
    except BaseException:
        if has_begun:
            remove(folder.lock)
            remove(folder.unfinished_fork)
            abandon(folder)
        raise


def _copy_task_and_code(predictor: Predictor, folder: RunFolder) -> None:
    old, numbers = predictor.run.folder, [each["id"] for each in predictor.form["members"]]
    shutil.copytree(old.sealed, folder.sealed, symlinks=True, ignore=_NOT_COPIED)
    shutil.copytree(old.data, folder.data, symlinks=True)
    if old.scratch.exists():  # It has the packages that the Scientist installed.
        temp = shutil.ignore_patterns(predictor.run.sandbox.temp.name)
        shutil.copytree(old.scratch, folder.scratch, symlinks=True, ignore=temp)
    for number in numbers:
        shutil.copytree(old.sealed_record(number), folder.sealed_record(number))
    sources = map(stored_code.source_snapshot, range(max(numbers) + 1))
    Snapshots(old).copy_to(Snapshots(folder), sources)
    replace(predictor.run.task, has_test_rows=False).save(folder)


def _carry_over(old: RunFolder, run: Run, log: EventLog) -> None:
    """What was dropped, and what was doubted, holds for the same code on more rows too."""
    result, events = read_result(old), read_events(old.transcript)
    start = next(each for each in reversed(events) if each["kind"] == "start")
    facts = {name: start[name] for name in Start._fields if name in start}
    dropped = [{key: each[key] for key in ("column", "by", "why")} for each in result["dropped"]]
    facts |= {"settings": run.settings.model_dump(), "withheld": dropped, "split": None}
    facts |= {"models": {}, "replay": False, "resumed": False}
    log.add(Start(**facts))
    if result["doubts"]:
        log.add(Closed("doubts", result["doubts"]))


def _deliver(predictor: Predictor, run: Run, rows: int) -> End:
    members, form = [], predictor.form
    for each in form["members"]:
        earlier = member.Member.stored(predictor.run.folder, each["id"])
        recipe = stored_code.Recipe(
            id=each["id"],
            command=each["command"],
            predict=each["predict"] or "",
            duration=earlier.recipe["duration"] if earlier else 0,
        )
        try:
            trained = member.on_more_rows(
                run,
                recipe,
                unread=list(each["fillers"]),
                reads_ids=form["needs_ids"],
                uses_other_rows=each["uses_other_rows"],
            )
        except ProgramFailed as fault:
            raise RunError(f"{name_of(each['id'], capital=True)} failed. {fault}") from None
        members.append((trained, each["weight"]))
    delivered: dict[str, Any] = {
        "experiments": {str(each.number): weight for each, weight in members},
        **dict.fromkeys(("validation", "holdout", "holdout_interval", "leans_on")),
        "rows": rows,
        "side_files": sorted({name for each, _ in members for name in each.side}),
    }
    draft = BestFolder(run, run.folder.best_draft)
    delivered["columns"] = draft.fill_with_predictor(members, delivered)
    swap.swap_in(run.folder)
    kind = "saved" if all(each.recipe["predict"] for each, _ in members) else "trains"
    end = End(REFIT, None, None, refit=True, rerun=True, delivered=delivered, predictor=kind)
    return end._replace(forecast=next_periods.describe(run, delivered["columns"]))
