"""The first node: store the settings, so that a resume needs no context."""

from pathlib import Path
from typing import Any

from langgraph.runtime import Runtime

from socratic.agents import demo
from socratic.agents.options import GraphOptions
from socratic.nodes.startup import absolute_paths, check_settings, claim, settle
from socratic.run.errors import InputError
from socratic.run.folder import FORMAT, RunFolder, user_path
from socratic.run.settings import Settings
from socratic.run.state import Update, unheard


def start(state: Any, runtime: Runtime[Settings], options: GraphOptions) -> Update:
    given, served = runtime.context or Settings(), runtime.server_info is not None
    if served:  # A form sends its untouched fields too.
        given = Settings(**given.model_dump(exclude_unset=True, exclude_defaults=True))
    subject = str(state.get("task") or "".join(unheard(state)[-1:]))
    if state.get("announced"):
        return _go_on(state, subject, given, options)
    thread = str(runtime.execution_info and runtime.execution_info.thread_id)
    subject, settings = settle(options.graph, subject, given, served=served)
    check_settings(options, settings)
    if served and given.out:  # One assistant's settings serve many threads.
        settings = settings.changed({"out": str(Path(settings.out or "") / thread)})
    claim(options.graph, subject, settings, thread)
    return {"settings": settings.model_dump(), "format": FORMAT}


def _go_on(state: Any, subject: str, given: Settings, options: GraphOptions) -> Update:
    """New input on a thread that has run: it goes on, in its folder, with what was given anew."""
    if options.graph == "research" and subject and (state.get("task") or not state["question"]):
        own = RunFolder.open(state["settings"]["out"]).read_manifest()["subject"]
        meant = demo.SUBJECTS["research"] if demo.is_meant("research", subject) else None
        if own not in (meant, str(user_path(subject).resolve())):
            raise InputError("This thread already holds a run. Give another task a new thread_id.")
    changes = {name: value for name, value in given.given().items() if name != "out"}
    settings = Settings.stored(state["settings"]).changed(changes | absolute_paths(changes))
    check_settings(options, settings)
    return {"settings": settings.model_dump()}
