"""The process for one run of a study, so that a crash in one run does not affect the others.

A run can be resumed from any point at which it is killed.
"""

import os
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from socratic.experiments.launch.local import Request, read_request
from socratic.run.errors import InputError, RunError
from socratic.run.folder import RunFolder, remove
from socratic.run.locks import is_live
from socratic.run.result import read_result
from socratic.run.settings import Settings

# These settings do not affect what a study compares, so they may change when it is resumed.
MAY_CHANGE = ("base_url", "request_timeout", "python")
_TRACING = [f"{a}_{b}" for a in ("LANGSMITH", "LANGCHAIN") for b in ("TRACING", "TRACING_V2")]


def has_model_calls(folder: RunFolder) -> bool:
    """Whether any model has answered in this run. Until then there is nothing to keep."""
    return folder.transcript.exists() and bool(read_result(folder, live=False)["usage"])


def main() -> None:
    request = read_request()  # graph, subject, settings, and the LangSmith `trace` or None.
    os.environ.update(dict.fromkeys(_TRACING, "false"))
    tracing: Any = nullcontext()
    if request["trace"]:
        from socratic.evals.tracing import within_trace

        tracing = within_trace(request["trace"])
    try:
        with tracing:
            start_or_resume(request)
    except (InputError, RunError) as error:
        sys.exit(" ".join(str(error).split()))


def start_or_resume(request: Request) -> None:
    from socratic.api import runner

    settings = Settings.stored(request["settings"])
    folder = RunFolder(Path(request["settings"]["out"]))
    deadline = time.monotonic() + 30
    while is_live(folder):  # An earlier attempt on a lost Ray node may still be running.
        if time.monotonic() > deadline:
            raise RunError(f"Another process is running {folder.root}. Wait for it, or stop it.")
        time.sleep(0.2)
    if has_model_calls(folder):
        stored, wanted = folder.read_manifest()["settings"], request["settings"]
        runner.resume(folder.root, {k: wanted[k] for k in MAY_CHANGE if wanted[k] != stored[k]})
    else:
        remove(folder.root)
        runner.start(request["graph"], request["subject"], settings)


if __name__ == "__main__":
    main()
