"""Turn what the user points at into a run's data folder, its sealed labels and a `Task`.

1. `layout` finds the task's parts, once `archive` has unpacked a zip.
2. `task_tables` reads the labelled rows, or `class_folders` makes them from folders.
3. `split_table` finds the columns' roles and the metric, and splits the rows.
4. `seal` decides what agents get, and writes it. Without labelled rows, `unsealed` does.
"""

from dataclasses import replace
from pathlib import Path

from socratic.run.errors import InputError
from socratic.run.folder import RunFolder
from socratic.run.settings import Settings, flag
from socratic.tasks.archive import is_zipped_folder, unpacked
from socratic.tasks.layout import Layout, find_labelled, find_layout, with_tables_below
from socratic.tasks.reading.encoding import encoding_warnings
from socratic.tasks.scoring.score import try_own_metric
from socratic.tasks.sealing.class_folders import split_class_folders
from socratic.tasks.sealing.file_columns import FileIndex
from socratic.tasks.sealing.forecast_split import require_forecast_settings
from socratic.tasks.sealing.labelled import Labelled
from socratic.tasks.sealing.roles import infer_targets
from socratic.tasks.sealing.seal import seal
from socratic.tasks.sealing.split_table import split_table
from socratic.tasks.sealing.task_tables import read_tables, with_label_table
from socratic.tasks.side_files import list_side_files
from socratic.tasks.task import Task
from socratic.tasks.unsealed import leave_unsealed


def prepare(source: Path, settings: Settings, folder: RunFolder) -> Task:
    """Write `folder.data` and `folder.sealed`. Bad tables are refused before either is touched."""
    for name in ("check", "score_label", *(() if settings.score_command else ("repeats",))):
        if getattr(settings, name):
            raise InputError(f"{flag(name)} is for a codebase. Name its files with --edit.")
    require_forecast_settings(settings)
    layout = find_layout(source)
    _require_apart(layout, folder)
    # A score command finds its files beside the task, so it gets a zip as it is.
    if settings.score_command or not is_zipped_folder(layout.source):
        # Without a target, a folder such as this may be a task that scores itself.
        seals = settings.target and not settings.score_command
        task = _prepare(with_tables_below(layout) if seals else layout, settings, folder)
    else:
        with unpacked(layout.source, folder.sealed / "unpacked") as root:
            layout = replace(with_tables_below(find_layout(root)), source=layout.source)
            task = _prepare(layout, settings, folder)
            if (root / "task.toml").exists():
                task.warnings.append("A zip's task.toml is not read. Unpack it to have that done.")
        task = replace(task, hidden=[task.source])
    if task.own_metric:
        try_own_metric(task, folder)
    task.save(folder)
    return task


def _prepare(layout: Layout, settings: Settings, folder: RunFolder) -> Task:
    if labelled := _split(layout, settings, folder):
        task = seal(layout, labelled, settings, folder)
        if twin := layout.test_beside:
            task.warnings.append(
                f"{twin.name} is not read, so there will be no submission. To have its rows "
                "predicted, give the folder in place of the file."
            )
    else:
        task = leave_unsealed(layout, settings, folder)
    task.warnings.extend(encoding_warnings(layout.description, settings.encoding))
    return task


def _split(layout: Layout, settings: Settings, folder: RunFolder) -> Labelled | None:
    """The labelled rows in their three parts, or None for a task that is left unsealed."""
    asked_to_split = bool(settings.target or settings.group or settings.time)
    # A competition is split only on request, since a random split of related rows would leak.
    if settings.score_command or (layout.competition and not asked_to_split):
        return None
    # A direction with no metric, like --scoring reported, says that experiments score themselves.
    has_direction_only = settings.maximize is not None and not settings.metric
    may_report = not asked_to_split and (settings.scoring == "reported" or has_direction_only)
    train = layout.train or (find_labelled(layout, settings) if asked_to_split else None)
    if train is None:
        labelled = None if may_report else split_class_folders(layout, settings, folder)
        if asked_to_split and not labelled:
            raise InputError(
                f"{layout.source} has neither a table with the target nor a folder for each class."
            )
        return labelled

    tables = read_tables(train, layout, settings)
    inferred = [] if settings.target else infer_targets(*tables, settings)[0]
    if not inferred:
        if may_report:
            return None
        tables = with_label_table(tables, layout, settings)

    def names_files(column: str) -> bool:
        index = FileIndex(list(list_side_files(layout, settings, folder).sizes))
        return index.names_files(
            tables.train.take(range(min(len(tables.train), 50))).column(column)
        )

    try:
        return split_table(tables, settings, layout.metric, names_files)
    except InputError:
        needs_sealed_rows = asked_to_split or settings.drop or settings.weight
        if settings.scoring == "reported" and not needs_sealed_rows:
            return None
        raise


def _require_apart(layout: Layout, folder: RunFolder) -> None:
    """Preparing empties the run's data folder, which must never be one of the user's."""
    theirs = folder.data.is_dir() and any(folder.data.iterdir()) and not folder.sealed.is_dir()
    inside = any(layout.source.is_relative_to(p.resolve()) for p in (folder.data, folder.sealed))
    if theirs or inside or layout.source == folder.root.resolve():
        raise InputError(f"{folder.root} holds files of yours. Give --out a new folder.")
