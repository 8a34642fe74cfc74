"""Prepare a task without sealed labels: the agents get its files as they are."""

from socratic.run.errors import InputError
from socratic.run.folder import RunFolder
from socratic.run.settings import Settings, flag
from socratic.tasks import brief
from socratic.tasks.layout import Layout
from socratic.tasks.reading.reading import read_table
from socratic.tasks.reading.table import write_csv
from socratic.tasks.scoring.metrics import METRICS, direction
from socratic.tasks.side_files import SideFiles, list_side_files, place
from socratic.tasks.task import SAMPLE, Scoring, Task, clear_data


def leave_unsealed(layout: Layout, settings: Settings, folder: RunFolder) -> Task:
    _refuse_sealed_settings(settings)
    scoring: Scoring = "command" if settings.score_command else "reported"
    named = METRICS.get(settings.metric or "")
    maximize = direction(named, settings, layout.maximize)
    metric = named if scoring == "reported" else None
    checked = layout.sample and (scoring == "reported" or layout.competition or layout.test)
    sample = (
        read_table(layout.sample, encoding=settings.encoding) if layout.sample and checked else None
    )
    files = list_side_files(layout, settings, folder)
    if layout.root:
        files.require_kept(files.peek(layout.train.name) if layout.train else None)
    else:
        files.sizes[layout.source.name] = layout.source.stat().st_size
    if not (files.sizes or settings.goal):
        raise InputError(f"{layout.source} is empty. Add data or a description.md, or give --goal.")

    clear_data(folder)
    sections = [_profile(layout, files, settings), brief.scoring_section(scoring, metric, maximize)]
    if sample:
        write_csv(folder.data / SAMPLE, sample.names, sample.packed)
        (folder.data / SAMPLE).chmod(0o444)
        files.withhold(SAMPLE)  # The clean one stands in for it.
        sections.append(brief.sample_section(sample.names, len(sample)))
    linked = place(files, folder.data)
    notes = [f"Found the MLE-bench competition {layout.competition}."] if layout.competition else []
    if scoring == "reported":
        notes.append(
            "No labels are sealed, so the scores are reported by the experiments, not measured. "
            "To have them measured, give --target, with --group or --time where rows hang together."
        )
    warnings = files.warnings + (sample.warnings if sample else [])
    if layout.competition and not sample:
        warnings.append(
            "Found no sample submission, so submissions are neither checked nor delivered. Save "
            f"one as {SAMPLE} in {layout.source if files.temporary else layout.root}."
        )
    if settings.score_command and (settings.target or settings.group or settings.time):
        warnings.append("With --score-command no rows are sealed, so the split's flags do nothing.")
    return Task(
        scoring=scoring,
        metric=metric.name if metric else None,
        maximize=maximize,
        labelled=False,
        has_sample=bool(sample),
        has_test_rows=bool(sample),
        brief=brief.write_brief(layout.description, settings, folder.data, sections),
        notes=[*notes, f"A {'higher' if maximize else 'lower'} score is better."],
        warnings=warnings,
        source=str(layout.source),
        linked=linked,
        hidden=list(map(str, files.hidden)),
    )


def _refuse_sealed_settings(settings: Settings) -> None:
    """Ignoring --drop would show agents the very columns that it names."""
    given = [
        flag(name) for name in ("drop", "weight", "submit", "positive") if getattr(settings, name)
    ]
    if given or settings.own_metric:
        what = given[0] if given else "A --metric of your own"
        raise InputError(
            f"{what} needs sealed rows, and here agents would get the files as they are. Give a "
            "labelled table with --target, and no --score-command."
        )


def _profile(layout: Layout, files: SideFiles, settings: Settings) -> str:
    name = layout.train.name if layout.train else ""
    if name not in files.sizes or not settings.header:
        return ""
    files.peek_at_tables([name])
    if not (table := files.tables.get(name)):
        return ""
    return brief.columns_section(table, f"In the first {len(table):,} rows of data/{name}:", [])
