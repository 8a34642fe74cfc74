"""Seal a split table: decide what agents get, then write that and the sealed labels."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from socratic.run.errors import InputError
from socratic.run.folder import RunFolder, write_whole
from socratic.run.settings import Settings
from socratic.tasks import brief
from socratic.tasks.forecast import dated_tables
from socratic.tasks.layout import Layout
from socratic.tasks.reading.encoding import compose_accents, is_utf8
from socratic.tasks.schema import Schema, learn_schema
from socratic.tasks.scoring import own_metric
from socratic.tasks.scoring.metrics import direction
from socratic.tasks.sealing import brief_sections, messages, withhold
from socratic.tasks.sealing.class_folders import withhold_all_but_examples
from socratic.tasks.sealing.file_columns import files_of_rows, follow_files
from socratic.tasks.sealing.labelled import UNLABELLED, Labelled
from socratic.tasks.sealing.rekey import rekey
from socratic.tasks.sealing.write_tables import (
    write_delivery,
    write_tables,
    write_unshown,
    write_users_ids,
)
from socratic.tasks.side_files import SideFiles, list_side_files, place, require_disk_space
from socratic.tasks.spelling import spell_test_rows
from socratic.tasks.task import Task, clear_data


def seal(layout: Layout, task: Labelled, settings: Settings, folder: RunFolder) -> Task:
    maximize = direction(task.metric, settings)
    own = own_metric.describe(task.metric, settings, layout.source)
    originals = [path for table in task.tables for path in table.sources]
    files = list_side_files(layout, settings, folder, originals)
    files.require_kept(task.train)
    # The stages below change cells, and the submission must name the rows as the user does.
    users_test = task.test and task.test.take(range(len(task.test)))

    # Decide what agents get. The input may still be refused, so nothing is written yet.
    has_class_folders = not task.train.sources
    if has_class_folders:
        withhold_all_but_examples(files, task, layout)
    else:
        files.peek_at_tables(files.sizes)
        exempt = set(filter(None, files_of_rows(files, task)[1].values()))
        exempt |= {layout.description.name} if layout.description else set()
        withhold.copies_of_labels(files, task, exempt)
    row_files = follow_files(files, task, always_rename=has_class_folders)
    _convert_to_utf8(files, [p for p in layout.other_tables if p.name not in row_files.paths])
    schema = _use_one_spelling(files, task, row_files.columns)
    withhold.dropped_columns(files, task, settings.drop)
    withhold.warn_of_leaks(files, task)
    new_ids = rekey(files, task, row_files)
    dated = {}
    if task.forecast:
        whole = {*row_files.paths, layout.description.name if layout.description else ""}
        rows = task.train.take(np.flatnonzero(task.parts != UNLABELLED))
        dated = dated_tables.cut_side_tables(files, task.forecast, rows, whole)
        task.forecast = replace(task.forecast, dated={name: dated[name][1] for name in dated})
    size = sum(files.sizes[name] for name in files.renamed.values())
    require_disk_space(folder.data, size, "Copying the rows' files under new names")

    clear_data(folder)
    write_tables(task, folder, settings.scoring)
    write_unshown(task, folder)
    write_users_ids(task, folder)
    for name, (table, _) in dated.items():
        dated_tables.store_whole(folder, name, table)
    if new_ids:
        write_whole(folder.id_map, json.dumps(new_ids))
    schema.save(folder.schema)
    if users_test:
        write_delivery(task, users_test, folder)
    linked = place(files, folder.data)

    code = own_metric.readable_code(own, files) if own else None
    if own and not code:
        files.hidden.append(Path(own.origin))
    cautions = list(messages.warnings(task))
    shared = [*filter(None, (each.for_agents for each in cautions)), *files.for_agents]
    cautions += messages.split_warnings(task)
    sections = [
        brief_sections.rows_section(task, row_files, settings.scoring),
        brief_sections.split_section(task),
        brief_sections.warnings_section(shared),
        brief_sections.columns_section(task),
        brief.scoring_section(settings.scoring, task.metric, maximize, code),
        brief_sections.submission_section(task, settings.scoring),
    ]
    return Task(
        scoring=settings.scoring,
        metric=task.metric.name,
        maximize=maximize,
        labelled=True,
        has_sample=True,
        has_test_rows=bool(task.test),
        brief=brief.write_brief(layout.description, settings, folder.data, sections),
        notes=[*messages.notes(task, settings), *files.notes],
        warnings=[*(each.for_user for each in cautions), *files.warnings],
        source=str(layout.source),
        linked=linked,
        hidden=list(map(str, files.hidden)),
        targets=task.targets,
        own_metric=own,
        split=task.split,
        forecast=task.forecast,
        withheld=messages.withheld_columns(task),
        table=None if has_class_folders else task.train.file,
        columns=task.train.names,
        decimal=task.train.decimal,
        key=task.roles.id,
        own_ids=task.ids.origin == "own",
    )


def _convert_to_utf8(files: SideFiles, tables: list[Path]) -> None:
    """The labelled table becomes UTF-8, so a side table must too, or their words would differ."""
    for path in tables:
        if path.name in files.tables and path.suffix in (".csv", ".tsv") and not is_utf8(path):
            with suppress(InputError):  # The Scientist may still make sense of it.
                files.rewrite(path.name)


def _use_one_spelling(files: SideFiles, task: Labelled, file_columns: list[str]) -> Schema:
    """Describe the labelled rows, and spell the user's test rows as they are.

    Ids, paths and the keys of side tables must keep the spelling that other files have.
    """
    sides = files.tables.values()
    names = [name for name in task.features if name not in file_columns]
    unshared = [name for name in names if not any(side.find(name) for side in sides)]
    compose_accents(task.train, unshared)
    labelled = task.train.take(np.flatnonzero(task.parts != UNLABELLED))
    described = [*filter(None, [task.roles.id]), *task.features, *task.roles.targets]
    schema = learn_schema(labelled, described, task.test)
    if task.test:
        spell_test_rows(task.test, schema, unshared)
    return schema
