"""What the person can do from a page: start a run, or steer one. Each takes a form and replies.

The page acts only through the command line, in processes that outlive it and the server.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

from socratic.agents import demo
from socratic.report import wording
from socratic.report.status import Budget, Status
from socratic.report.text import printable
from socratic.run.errors import InputError
from socratic.run.folder import GraphName, RunFolder, new_run_name
from socratic.run.keys import redact
from socratic.run.result import summarize
from socratic.web import uploads
from socratic.web.fields import LABELS, TASK_FIELDS, amount, flags_in
from socratic.web.run_list import open_run, stamp, tail_of
from socratic.web.run_view import question_id

# A `message` or an `error` to show, a `location` to go to, a `page` to update from, or a `file`.
Reply = dict[str, Any]

_MODELS = ("model", "base_url")
_LIMITS = ("hours", "max_tokens", "max_cost")
_RESEARCH_FIELDS = (*TASK_FIELDS, "goal", "experiments", "workers", "advisor", "on_deadlock")
_PATIENCE = 20  # Seconds. Delivering again can take as long as an experiment.
_LONGEST_TEXT = 100_000  # Bytes. Linux takes no argument over 128 KiB.
_UNDER_WAY: Reply = {"message": "This is still under way. The page will show the result."}


class Form(NamedTuple):
    root: Path  # The folder of runs.
    fields: dict[str, str]  # With the parameters of the form's address.
    files: list[Path]

    def run(self) -> RunFolder:
        return open_run(self.root, self.fields["run"])

    def required(self, name: str) -> str:
        if not self.fields.get(name):
            raise InputError(f"“{LABELS[name]}” is empty." if name in LABELS else "Type something.")
        return self.fields[name]

    def flags(self, *names: str) -> list[str]:
        return flags_in(self.fields, names)

    def file_flags(self) -> list[str]:
        return [f"--file={file}" for file in self.files]


def start_demo(form: Form) -> Reply:
    graph: GraphName = "dialogue" if form.fields.get("graph") == "dialogue" else "research"
    options = ["--dialogue"] if graph == "dialogue" else []
    # Away from `.env` and the user's variables: with a model named there, it would cost money.
    uploads.home(form.root).mkdir(parents=True, exist_ok=True)
    variables = {name: text for name, text in os.environ.items() if "SOCRATIC_" not in name}
    out = form.root / new_run_name(graph, demo.SUBJECTS[graph])
    return _start(out, "demo", options, env=variables, cwd=uploads.home(form.root))


def start_question(form: Form) -> Reply:
    question = form.fields.get("question", "")
    options = [*form.flags(*_MODELS, *_LIMITS, "turns"), *form.file_flags(), "--", question]
    return _start(form.root / new_run_name("dialogue", question), "ask", options)


def upload_table(form: Form) -> Reply:
    if not form.files:
        raise InputError("Choose a table to upload.")
    if any(file.name.lower() == "task.toml" for file in form.files):
        raise InputError("A task.toml can name commands to run. Start such a task in a terminal.")
    return {"location": f"/tables/{uploads.id_of(form.files)}"}


def check_table(form: Form) -> Reply:
    from socratic.web import table_form  # Late, since reading tables is slow to import.

    return {"page": table_form.check(form.root, form.fields).page()}


def start_research(form: Form) -> Reply:
    """Start a run, unless its task has an error, or warnings that the page has not shown."""
    from socratic.web import table_form

    checked = table_form.check(form.root, form.fields)
    if not checked.task:
        return {"page": checked.page(), "error": checked.error or "Choose the column to predict."}
    if checked.warnings_id not in ("", form.fields.get("warnings")):
        again = "Nothing has started, since there are new warnings above. Read them, then start."
        return {"page": checked.page(), "error": again}
    command, models = ("baseline", ()) if "baseline" in form.fields else ("research", _MODELS)
    options = flags_in(checked.chosen, (*models, *_LIMITS, *_RESEARCH_FIELDS))
    if "no_header" in form.fields:
        options.append("--no-header")
    out = form.root / new_run_name("research", checked.chosen["target"])
    return _start(out, command, [*options, "--", str(checked.source)])


def answer(form: Form) -> Reply:
    """A reply to the open question, or with none open a dialogue's follow-up."""
    run, choice = form.run(), form.fields.get("choice")
    if form.fields.get("question", "") != question_id(tail_of(run.transcript).events()):
        raise InputError("The run has moved on since this question. Nothing was sent.")
    options = [f"--answer={choice or form.required('text')}", *form.flags("turns")]
    if choice and form.fields.get("text"):  # First, so that the agents' next request has it.
        tell(form)
    _launch(run, "resume", [*options, *form.file_flags(), "--", str(run.root)])
    return {"message": ""}


def resume(form: Form) -> Reply:
    run, options = form.run(), form.flags(*_MODELS, *_LIMITS, "experiments", "turns")
    events = tail_of(run.transcript).events()
    result = summarize(run, events)
    if wording.has_only_baseline(result):
        form.required("model")
    budgets = Status(events).budgets(result)
    for reason, budget in budgets.items():
        if typed := form.fields.get(budget.setting):
            if amount(budget.setting, typed) <= (budget.used or 0):
                raise _spent(budget)
        elif options and reason == result["reason"]:
            raise _spent(budget)
    if _launch(run, "resume", [*options, "--", str(run.root)]) is None:
        return {"location": f"/runs/{form.fields['run']}"}  # Opened anew, it follows the run.
    if result["reason"] in budgets:
        raise _spent(budgets[result["reason"]])
    raise InputError("The run has nothing more to do. Raise a budget, or send a note, to go on.")


def _spent(budget: Budget) -> InputError:
    label, used = LABELS[budget.setting], budget.spell(budget.used or 0)
    return InputError(f"“{label}” is the total for the run, which has used {used}. Give more.")


def predict(form: Form) -> Reply:
    """Predict a table's rows. Several files are a folder with test.* and newer side tables."""
    if not form.files:
        raise InputError("Choose a table to predict.")
    folder = form.files[0].parent
    rows = form.files[0] if len(form.files) == 1 else folder
    out = folder.with_name("predictions.csv")
    arguments = ["predict", f"--out={out}", *form.flags("encoding"), "--", str(form.run().root)]
    notes = _run_command([*arguments, str(rows)], until=lambda: False)
    file = {"name": f"{rows.stem}-predictions.csv", "text": out.read_bytes().decode()}
    uploads.discard(form.files)
    return {"file": file, "message": (notes or "").replace("socratic: ", "")}


def tell(form: Form) -> Reply:
    if form.files:
        raise InputError("A note cannot have files.")
    return _steer("tell", "--", str(form.run().root), form.required("text"))


def exclude(form: Form) -> Reply:
    run, number = form.run(), form.required("experiment")
    return _steer("exclude", *form.flags("why"), "--", str(run.root), number)


def drop(form: Form) -> Reply:
    return _steer("drop", *form.flags("why"), "--", str(form.run().root), form.required("drop"))


def stop(form: Form) -> Reply:
    reply = _steer("stop", "--", str(form.run().root))
    return reply if reply == _UNDER_WAY else {"message": ""}  # The page itself shows the result.


STEERING = (answer, resume, tell, exclude, drop, stop)


def _start(out: Path, command: str, options: list[str], **popen: Any) -> Reply:
    printed = _launch(RunFolder(out), command, [f"--out={out}", *options], **popen)
    if printed is not None:
        raise InputError(printed or "The run's process ended before the run began.")
    return {"location": f"/runs/{out.name}"}


def _launch(run: RunFolder, command: str, options: list[str], **popen: Any) -> str | None:
    """None once the run has written an event, or else what the command printed."""
    before = stamp(run.transcript)

    def has_begun() -> bool:
        """Bad input is refused before the first event."""
        return stamp(run.transcript) != before

    printed = _run_command([command, "--quiet", *options], has_begun, **popen)
    return None if has_begun() else printed


def _steer(*arguments: str) -> Reply:
    deadline = time.monotonic() + _PATIENCE
    printed = _run_command(list(arguments), until=lambda: time.monotonic() > deadline)
    return _UNDER_WAY if printed is None else {"message": printed}


def _run_command(arguments: list[str], until: Callable[[], bool], **popen: Any) -> str | None:
    """What `socratic ARGUMENTS` printed, or None if it is still going once `until` holds."""
    for argument in arguments:
        if "\0" in argument or len(os.fsencode(argument)) > _LONGEST_TEXT:
            raise InputError(f"A text can have up to {_LONGEST_TEXT:,} bytes, and no zero byte.")
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "socratic", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            start_new_session=True,
            **popen,
        )
        threading.Thread(target=process.wait, daemon=True).start()
        while process.returncode is None:
            if until():
                return None
            time.sleep(0.05)
        # A run that ends as failed or waiting exits with a code too, but its page says why.
        if process.returncode and (complaint := _text(errors)):
            _, found, message = complaint.rpartition("socratic: ")
            raise InputError(message if found else complaint.splitlines()[-1])
        return _text(output) or _text(errors)


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return printable(redact(file.read().decode(errors="replace").strip()))
