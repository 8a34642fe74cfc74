"""The form that starts research: what a run would make of uploaded tables, with no model call."""

import tempfile
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from socratic.run.errors import InputError
from socratic.run.folder import RunFolder
from socratic.run.keys import redact
from socratic.run.settings import Settings
from socratic.run.transcript import map_text
from socratic.web import uploads

TASK_FIELDS = ("target", "metric", "drop", "id", "group", "time", "encoding")
_ROWS_READ = 200
_ROWS_SHOWN = 5


def task_path(files: list[Path]) -> Path:
    """One table is the task. Several files are a task folder."""
    if not files:
        raise InputError("Choose a table to upload.")
    if any(file.name.lower() == "task.toml" for file in files):
        raise InputError("A task.toml can name commands to run. Start such a task in a terminal.")
    return files[0] if len(files) == 1 else files[0].parent


def check(root: Path, form: Mapping[str, str]) -> dict[str, Any]:
    """The table's first rows and, once it has a target, the task as a run would prepare it."""
    from socratic.tasks.prepare import prepare
    from socratic.tasks.scoring.metrics import METRICS

    files = uploads.saved(root, form["upload"])
    found: dict[str, Any] = {"columns": [], "rows": [], "task": None, "error": None}
    try:
        given = {name: form.get(name) for name in TASK_FIELDS}
        settings = Settings(**given, header="no_header" not in form)
        source = task_path(files)
        with tempfile.TemporaryDirectory(dir=files[0].parents[2]) as scratch:
            # Before the page shortens a cell, since half a key would not be recognised.
            found |= map_text(redact, _first_rows(source, settings, Path(scratch, "unpacked")))
            if form.get("target"):
                found["task"] = prepare(source, settings, RunFolder(Path(scratch)))
    except InputError as error:
        found["error"] = str(error)
    return found | {"files": [file.name for file in files], "form": form, "metrics": list(METRICS)}


def _first_rows(source: Path, settings: Settings, scratch: Path) -> dict[str, Any]:
    from socratic.tasks.archive import is_zipped_folder, unpacked
    from socratic.tasks.layout import find_layout
    from socratic.tasks.reading.reading import read_table

    with unpacked(source, scratch) if is_zipped_folder(source) else nullcontext(source) as task:
        if not (train := find_layout(task).train):
            raise InputError("Among several files, the labelled table must be called train.")
        table = read_table(
            train, None, _ROWS_READ, encoding=settings.encoding, header=settings.header
        )
    rows = [table.row(index) for index in range(min(len(table), _ROWS_SHOWN))]
    return {"columns": table.names, "rows": rows}
