"""The form that starts research: what a run would make of uploaded tables, with no model call."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from socratic.report.html import digest
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder
from socratic.run.keys import redact
from socratic.run.settings import Settings
from socratic.run.transcript import map_text
from socratic.tasks.layout import Layout
from socratic.tasks.prepare import prepare
from socratic.tasks.reading.reading import peek_table, read_table
from socratic.tasks.scoring.metrics import METRICS
from socratic.tasks.sealing.roles import infer_targets
from socratic.tasks.task import Task
from socratic.web import uploads
from socratic.web.fields import TASK_FIELDS, settings_in
from socratic.web.pages import Page
from socratic.web.task_files import ROLES, task_files

_ROWS_READ = 200
_ROWS_SHOWN = 5


@dataclass
class TableForm:
    """The person's choices, and what follows from them as far as the first error."""

    chosen: dict[str, str]
    title: str
    roles: dict[str, str] = field(default_factory=dict)  # By the label of the file.
    unlisted: int = 0
    columns: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    inferred_target: str = ""  # Several have commas between them.
    source: Path | None = None
    task: Task | None = None
    error: str | None = None

    @property
    def warnings_id(self) -> str:
        """The form sends this back, which tells whether the person has had these warnings."""
        return digest("".join(self.task.warnings)) if self.task and self.task.warnings else ""

    def page(self) -> Page:
        return "table.html", {"form": self, "role_names": ROLES, "metrics": list(METRICS)}


def check(root: Path, fields: Mapping[str, str]) -> TableForm:
    """The table's first rows and, once it has a target, the task as a run would prepare it."""
    sent = uploads.saved(root, fields["upload"])
    form = TableForm(dict(fields), title=", ".join(file.name for file in sent))
    try:
        files = task_files(sent[0].parent)
        for index, file in enumerate(files.listed):
            form.roles[file.label] = fields.get(f"role-{index}") or file.role
        form.unlisted = len(files.unlisted)
        layout = files.arrange(list(form.roles.values()))
        _read_first_rows(form, layout)
        form.chosen["target"] = fields.get("target") or form.inferred_target
        if form.chosen["target"]:
            settings = _settings(form.chosen).model_dump_json()
            form.source, form.task = layout.source, _prepared(layout.source, settings, root)
    except InputError as error:
        form.error = str(error)
    return form


def _settings(fields: Mapping[str, str]) -> Settings:
    return Settings(**settings_in(fields, TASK_FIELDS), header="no_header" not in fields)


def _read_first_rows(form: TableForm, layout: Layout) -> None:
    assert layout.train
    settings = _settings(form.chosen)
    encoding, header = settings.encoding, settings.header
    train = read_table(layout.train, None, _ROWS_READ, encoding=encoding, header=header)
    test = peek_table(layout.test, _ROWS_READ, encoding, header) if layout.test else None
    sample = peek_table(layout.sample, _ROWS_READ, encoding) if layout.sample else None
    rows = [train.row(index) for index in range(min(len(train), _ROWS_SHOWN))]
    # Before the page shortens a cell, since half a key would not be recognised.
    form.columns, form.rows = map_text(redact, [train.names, rows])
    form.inferred_target = ",".join(infer_targets(train, test, sample, settings)[0])


@lru_cache(maxsize=16)  # Starting a run repeats the last check.
def _prepared(source: Path, settings: str, root: Path) -> Task:
    with tempfile.TemporaryDirectory(dir=uploads.home(root)) as scratch:
        return prepare(source, Settings.stored(json.loads(settings)), RunFolder(Path(scratch)))
