"""The second node: fill the run folder, or take up a run that had ended."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from socratic.agents import demo
from socratic.agents.budget import REASONS
from socratic.agents.calls import result_entry
from socratic.agents.review.advisors import matched_schedule
from socratic.agents.run import Run
from socratic.experiments.scorers import prepare_task
from socratic.nodes.baseline import require_baseline_if_alone, retry_failed_baseline
from socratic.nodes.context import Context
from socratic.nodes.startup import abandon, announce, check_files, model_roles
from socratic.run.errors import InputError
from socratic.run.events import Note, Problem
from socratic.run.folder import write_whole
from socratic.run.result import STOPPED
from socratic.run.settings import flag
from socratic.run.state import DialogueState, ResearchState, State, Update, unheard
from socratic.tools.sandbox.interpreter import inspect_python


def prepare_research(state: ResearchState, context: Context) -> Update:
    run, log = context.run, context.log
    if state.get("question"):
        return _chat_reply(state)
    update = _cleared(state, run) | {
        "sessions_without_score": 0,
        "finish_refused": False,
        "closing": None,
        "session_setup": "",  # So the session that ends here is not counted as one without a score.
    }
    if state.get("announced"):
        announce(run, log, resumed=True)
        if state["stop"] in (*REASONS, STOPPED):  # In mid-session, perhaps with an approval.
            return _cleared(state, run)
        return update | retry_failed_baseline(run) | {"session_over": "the run goes on"}

    with _abandoning_on_bad_input(run):
        schedule = matched_schedule(run.settings)
        _set_up_task(context)
    return update | {
        "experiments": [],
        "rejected": [],
        "review": None,
        "schedule": schedule,
        "session": 0,
        "session_over": "the run begins",
        "speaker": "scientist",
    }


def _set_up_task(context: Context) -> None:
    """Fill the run folder, say what was found, and write the agents' brief."""
    run, log = context.run, context.log
    subject = run.folder.read_manifest()["subject"]
    with tempfile.TemporaryDirectory() as scratch:
        is_demo = subject == demo.SUBJECTS["research"]
        source = demo.write_task(Path(scratch, "diabetes")) if is_demo else Path(subject)
        task = prepare_task(source, run)
    require_baseline_if_alone(run)
    announce(run, log, resumed=False)
    for note in task.notes:
        log.add(Note(note))
    for name in ("score_command", "holdout_command", "check"):  # A task.toml can set them.
        if command := getattr(run.settings, name):
            log.add(Note(f"{flag(name)}: {command}"))
    for warning in task.warnings:
        log.warn(warning)
    context.scorer.begin()
    write_whole(run.folder.briefing / "task.md", run.task.brief)


def prepare_dialogue(state: DialogueState, context: Context) -> Update:
    run, log = context.run, context.log
    if state.get("question"):
        return _chat_reply(state)
    first, turns = not state.get("announced"), state.get("turns", 0)
    problem = "\n\n".join([run.folder.read_manifest()["subject"]] if first else unheard(state))
    with _abandoning_on_bad_input(run) if first else nullcontext():
        files = copy_files(state, run)
    announce(run, log, resumed=not first)
    # New input can overtake the calls of a run that was killed, and each still needs a result.
    entries = [
        result_entry(state["speaker"], call, "Skipped: the person wrote a new message.")
        for call in state.get("pending", [])
        if state["speaker"] != "proofreader"
    ]
    update = _cleared(state, run) | {"aside": {"anew": []}, "turns": turns, "conversation": entries}
    problem = problem.strip()
    if turns >= run.settings.turns and (problem or not state["replies"]):
        update["stop"] = "turns"
    if problem:
        log.add(Problem(problem))
        entries.append({"speaker": "person", "text": problem + files, "pinned": True})
        update |= {"problem": problem, "replies": 0, "proposal": None}
        update["analyst"] = "socrates" if "socrates" in model_roles(run.settings) else "scientist"
    elif state["answer"]:
        update |= {"stop": "answer", "answer": state["answer"]}
    return update


def copy_files(state: State, run: Run) -> str:
    """Copy the new files. Return a paragraph that names them, to follow the person's words."""
    data = run.folder.data
    data.mkdir(exist_ok=True)
    files = check_files(run.settings.file, state.get("announced", {}).get("file", []))
    for file in files:
        (data / file.name).unlink(missing_ok=True)
        shutil.copyfile(file, data / file.name)
        (data / file.name).chmod(0o444)
    return "\n\nFiles: " + ", ".join(f"data/{file.name}" for file in files) if files else ""


def _chat_reply(state: State) -> Update:
    """In a chat, a new message answers the open question."""
    new = unheard(state)
    return {"reply": "\n\n".join(new), "heard": state.get("heard", 0) + len(new)}


def _cleared(state: State, run: Run) -> Update:
    """The update that lets a run begin, or go on after its end."""
    update: Update = {"stop": None, "answer": None, "question": None, "pending": [], "strikes": 0}
    if not state.get("announced"):
        update |= {"called": False, "script": "", "variables": False, "inbox": 0}
    heard = state.get("heard", 0) + len(unheard(state))
    return update | {"heard": heard, "announced": run.settings.model_dump()}


@contextmanager
def _abandoning_on_bad_input(run: Run) -> Iterator[None]:
    try:
        inspect_python(run.settings.python)
        yield
    except InputError:
        abandon(run.folder)
        raise
