"""Bringing the tables, models and `best/` of a run of format 1 or 2 to the present format.

Each step can be taken again, so a kill does no harm.
"""

import json
from pathlib import Path

from socratic.experiments import stored_code
from socratic.experiments.delivery import swap
from socratic.experiments.delivery.best_folder import OUR_NAMES
from socratic.experiments.program import columns_of_experiment
from socratic.experiments.snapshots import Snapshots
from socratic.run.folder import RunFolder, remove
from socratic.tasks.reading.table import Table, pack, read_clean, write_csv
from socratic.tasks.scoring.sealed_rows import PARTS, SealedRows
from socratic.tasks.sealing.stand_in import stand_in_for_test, store_first_free_id, write_test
from socratic.tasks.task import SAMPLE, TEST, TRAIN, Task


def upgrade_tables_and_models(folder: RunFolder) -> None:
    if (task := Task.load(folder)).measures_edits:
        return
    _list_our_files(folder)
    if task.labelled:
        _seal_rows(folder, task)
        _store_refits(folder)
        for measured in folder.sealed.glob("experiments/*/submission.csv"):
            columns_of_experiment(folder, int(measured.parent.name))


def _seal_rows(folder: RunFolder, task: Task) -> None:
    """The rows to score were the Scientist's `data/test.csv`."""
    if not (folder.rows / TEST).exists():
        test, sample = read_clean(folder.data / TEST), read_clean(folder.data / SAMPLE)
        write_csv(folder.rows / SAMPLE, sample.names, sample.packed)
        write_csv(folder.rows / TEST, test.names, test.packed)
    test, sample = read_clean(folder.rows / TEST), read_clean(folder.rows / SAMPLE)
    if not (folder.full_data / TRAIN).exists():  # Format 1 had it only with the user's test rows.
        write_test(folder.full_data, test.take([]), sample)
        train = _all_labelled_rows(folder, test)
        write_csv(folder.full_data / TRAIN, train.names, train.packed)
    labelled = read_clean(folder.full_data / TRAIN).column(test.names[0])
    store_first_free_id(folder, [*labelled, *test.column(test.names[0])])
    if task.scoring == "sealed":
        shown = read_clean(folder.full_data / TEST)
        if not len(shown):
            training = Table(
                TEST, test.names, list(read_clean(folder.data / TRAIN).select(test.names))
            )
            time = folder.read_manifest()["settings"].get("time")
            shown = stand_in_for_test(training, training.find(time) if time else None)
        write_test(folder.data, shown, sample)


def _all_labelled_rows(folder: RunFolder, test: Table) -> Table:
    train = read_clean(folder.data / TRAIN)
    for part in PARTS:
        sealed = SealedRows.load(folder, part)
        rows = test.take(sealed.places)
        cells = {name: rows.column(name) for name in rows.names}
        for target, truth in zip(sealed.task.targets, sealed.truths, strict=True):
            cells[target.name] = [
                target.classes[each] if target.classes else repr(each).removesuffix(".0")
                for each in truth.tolist()
            ]
        train.packed += map(pack, zip(*(cells[name] for name in train.names), strict=True))
    return train


def _store_refits(folder: RunFolder) -> None:
    """Format 2 kept a refit's `model/` apart from its code."""
    snapshots = Snapshots(folder)
    for passed in folder.refits.glob("*/passed.json"):
        home, recipe = passed.parent, json.loads(passed.read_bytes())["recipe"]
        if (model := home / stored_code.MODEL).is_dir():
            name = stored_code.refitted_snapshot(recipe["id"])
            code = stored_code.without_model(
                snapshots.load(stored_code.code_snapshot(recipe["id"]))
            )
            saved = snapshots.take(name, home, [model, *model.rglob("*")])
            snapshots.save(name, stored_code.with_named_code(folder, recipe, code) | saved)
        passed.unlink()
        remove(model)


def _list_our_files(folder: RunFolder) -> None:
    """No list was kept, so ours are the files that a delivery could have written."""
    best, snapshots = folder.best, Snapshots(folder)
    if not best.is_dir() or (best / swap.LIST).exists():
        return
    stored = (path.stem for path in folder.snapshots.glob("[0-9]*.json"))
    places = {place for name in stored for place in snapshots.load(name)}
    folders = {*OUR_NAMES, *(f"socratic_{name}" for name in OUR_NAMES), "model", "experiments"}
    data = {entry.name for entry in folder.data.iterdir()}

    def is_ours(place: Path) -> bool:
        is_data = place.parts[0] == "data" and data.issuperset(place.parts[1:2])
        return is_data or place.parts[0] in folders or str(place) in places

    swap.list_as_ours(best, (path for path in best.rglob("*") if is_ours(path.relative_to(best))))
