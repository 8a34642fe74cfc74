"""Start, resume and fork runs in their folders, under the lock, on the pruning saver.

Each function returns the result. Bad input raises `InputError`, and every other ending is a status.
"""

import shutil
import sqlite3
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from socratic.agents import demo
from socratic.agents.calls import NOBODY_THERE
from socratic.agents.log import Watcher
from socratic.agents.mcp_client import NoClient
from socratic.agents.options import Client, GraphOptions
from socratic.agents.run import Run
from socratic.api import answers
from socratic.api.finish import finish, show_inbox
from socratic.checkpoints import fork as forks
from socratic.checkpoints.saver import open_saver
from socratic.checkpoints.upgrade import open_to_go_on
from socratic.experiments.delivery.deliver import is_delivered
from socratic.experiments.search.workers import stop_workers
from socratic.graph.dialogue import dialogue_graph
from socratic.graph.research import research_graph
from socratic.graph.step import Graph, Node, run_step
from socratic.nodes.baseline import repeat_outdated_baseline
from socratic.nodes.collect import collect_ready
from socratic.nodes.context import Context
from socratic.nodes.startup import (
    abandon,
    absolute_paths,
    check_files,
    check_settings,
    claim,
    needs_base_url,
    settle,
)
from socratic.nodes.wrap_up import wrap_up
from socratic.run.deadline import Stopped, stoppable
from socratic.run.errors import InputError, RunError, is_full_disk
from socratic.run.folder import GraphName, RunFolder
from socratic.run.keys import redact
from socratic.run.locks import hold, is_live
from socratic.run.result import STOPPED, Result, last_ending, read_result
from socratic.run.settings import ROLES, Settings
from socratic.run.state import Update
from socratic.run.transcript import Event, is_cut_short, read_events
from socratic.tools.sandbox import process
from socratic.tools.sandbox.interpreter import inspect_python


@dataclass(frozen=True)
class Audience:
    """Who follows a run. Without `ask`, a question to the person leaves the run waiting."""

    listen: Callable[[Event], None] | None = None
    ask: Callable[[str], str | None] | None = None  # None if no answer came.
    client: Client | None = None  # Plays the Scientist, under `socratic mcp`.
    catch_up: Callable[[list[Event]], None] | None = None  # Gets a resumed run's earlier events.


NOBODY = Audience()


def start(
    graph: GraphName, subject: str, settings: Settings, audience: Audience = NOBODY
) -> Result:
    """Run a task's path or a question in a new run folder."""
    subject, settings = settle(graph, subject, settings)
    check_settings(GraphOptions(graph), settings)
    folder = claim(graph, subject, settings, uuid.uuid4().hex)
    try:
        with _driver(folder, audience) as driver:
            return driver.drive(driver.opening_input())
    except InputError:
        if not folder.transcript.exists():
            for file in (folder.lock, *folder.root.glob(f"{folder.checkpoints.name}*")):
                file.unlink(missing_ok=True)
            abandon(folder)
        raise


def resume(
    run: str | Path,
    changes: dict[str, Any] | None = None,
    answer: str | None = None,
    audience: Audience = NOBODY,
) -> Result:
    """Go on with a run, with changed settings. `answer` is a reply or a follow-up question."""
    folder = open_to_go_on(run)
    if folder.transcript.exists() and not folder.checkpoints.exists():
        raise InputError(f"{run} was run on another checkpointer. Resume it there, from Python.")
    if audience.catch_up:
        audience.catch_up(read_events(folder.transcript))
    with _driver(folder, audience) as driver:
        return driver.resume(changes or {}, answer)


def fork(
    run: str | Path, after: int, changes: dict[str, Any], audience: Audience = NOBODY
) -> Result:
    """Start a new run, in `changes["out"]`, from a research run as it was after an experiment."""
    source = open_to_go_on(run)
    manifest = source.read_manifest()
    if is_live(source):
        raise InputError(f"{run} is still running. Fork it once it has stopped.")
    options = GraphOptions(manifest["graph"])
    settings = _changed(Settings.stored(manifest["settings"]), changes, options)
    if Path(settings.out or "").is_relative_to(source.root):
        raise InputError(f"{run} already holds a run. Give the fork an --out beside it.")
    folder = RunFolder(Path(settings.out or ""))
    with _explaining(folder), tempfile.TemporaryDirectory() as scratch:
        database = Path(scratch, source.checkpoints.name)
        state: Any = forks.copy_checkpoints(source, database, after)
        with forks.building(folder, {**manifest, "settings": settings.model_dump()}):
            forks.copy_files(source, Run(settings, options), state)
            shutil.move(database, folder.checkpoints)
    return resume(folder.root, audience=audience)


@contextmanager
def _driver(folder: RunFolder, audience: Audience) -> Iterator["_Driver"]:
    try:
        with (
            _explaining(folder),
            hold(folder.lock, folder.transcript),
            open_saver(folder.checkpoints) as saver,
        ):
            folder.stop_request.unlink(missing_ok=True)  # It was meant for an earlier process.
            graph = folder.read_manifest()["graph"]
            options = GraphOptions(graph, listener=audience.listen, client=audience.client)
            build = research_graph if options.graph == "research" else dialogue_graph
            yield _Driver(folder, options, build(options, saver), audience)
    finally:
        stop_workers(folder)
        process.release(folder.workspace)


@contextmanager
def _explaining(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise RunError(_explain(error, folder)) from None


class _Driver:
    """One process's turn at a run."""

    def __init__(
        self, folder: RunFolder, options: GraphOptions, graph: Graph, audience: Audience
    ) -> None:
        self.folder, self.options, self.graph, self.audience = folder, options, graph, audience
        self.manifest = folder.read_manifest()
        self.config: RunnableConfig = {"configurable": {"thread_id": self.manifest["thread"]}}
        self.settings = Settings.of_run(folder)

    def state(self) -> Any:
        """The latest state, with the settings of this turn."""
        return self.graph.get_state(self.config).values | {"settings": self.settings.model_dump()}

    def opening_input(self) -> dict[str, Any]:
        subject = self.manifest["subject"]
        if self.options.graph == "research":
            return {"task": subject}
        return {"messages": [{"role": "user", "content": subject, "id": "opening"}]}

    def resume(self, changes: dict[str, Any], answer: str | None) -> Result:
        snapshot = self.graph.get_state(self.config)
        state, begun = snapshot.values, snapshot.tasks or snapshot.values.get("announced")
        ended = begun and not snapshot.tasks
        if is_cut_short(self.folder.transcript, state.get("transcript", 0)):
            self._run_outside(wrap_up if ended else _nothing)
        elif snapshot.interrupts and read_result(self.folder)["reason"] == STOPPED:
            self._run_outside(_nothing)  # It was stopped while it waited, and now waits again.
        result = read_result(self.folder, live=False)
        follow_up = result["status"] != "waiting" and answer is not None
        self._check_answer(answer, changes, follow_up, bool(state and not snapshot.tasks))
        if ended and not follow_up and not self._has_more_to_do(result, state, changes):
            undelivered = (result["best"] or result["refit"] is False) and not (
                result["rerun"] or result["patch"]
            )
            end = last_ending(read_events(self.folder.transcript))
            if undelivered or not (result["reason"] and is_delivered(self.folder, end)):
                finish(self.folder)
            elif len(read_events(self.folder.inbox)) > state.get("inbox", 0):
                show_inbox(self.folder)  # A `drop` may have been killed before it took effect.
            return read_result(self.folder, live=False)

        self._change_settings(changes)
        if not begun:
            return self.drive(self.opening_input())
        if follow_up and self.settings.model == demo.REPLAY:
            raise InputError("The replay has no reply to a follow-up. Name a --model to ask more.")
        if follow_up and result["reason"] and state["turns"] >= self.settings.turns:
            raise InputError(
                f"All {self.settings.turns} turns are spent. Raise --turns to ask more."
            )
        update: dict[str, Any] = {"settings": self.settings.model_dump()}
        # Stored now, since a run that goes on waiting takes no step that would store them.
        self.folder.write_manifest({**self.manifest, "settings": update["settings"]})
        # The servers' context windows may have been raised meanwhile.
        update["windows"] = dict.fromkeys(state.get("windows", ()), 0)
        update |= repeat_outdated_baseline(self.state(), Run(self.settings, self.options))
        if follow_up:
            update["messages"] = [{"role": "user", "content": answer, "id": uuid.uuid4().hex}]
        if ended or (snapshot.next == ("wrap_up",) and self._need_not_end(state)):
            self.graph.update_state(self.config, update, as_node="start")
            return self.drive(None)
        return self.drive(Command(update=update), answer)

    def _check_answer(
        self, answer: str | None, changes: dict[str, Any], follow_up: bool, at_rest: bool
    ) -> None:
        is_dialogue = self.options.graph == "dialogue"
        if follow_up and not (is_dialogue and at_rest):
            raise InputError("This run is not waiting for an answer. Resume it without --answer.")
        if answer is not None and not answer.strip():
            raise InputError("The answer or question is empty.")
        if changes.get("file") and (answer is None or not is_dialogue):
            raise InputError("--file goes with --answer, in a dialogue.")

    def _has_more_to_do(self, result: Result, state: Any, changes: dict[str, Any]) -> bool:
        """Whether a run that has ended goes on when it is resumed."""
        reason = result["reason"] or state["stop"]
        has_failed = result["status"] == "failed"
        only_the_baseline = result["delivered"] and not result["best"]
        gave_up = (has_failed or only_the_baseline) and reason in ("stalled", "finish")
        gave_up = gave_up or (has_failed and reason == "baseline")
        unread = reason == "finish" and read_events(self.folder.inbox)[state.get("inbox", 0) :]
        return reason != "answer" and bool(changes or gave_up or unread or reason == STOPPED)

    def _need_not_end(self, state: Any) -> bool:
        """Whether a run that was about to end was only stopped, or now has more experiments."""
        raised = self.settings.experiments > state["settings"]["experiments"]
        return bool(state["stop"] in (STOPPED, "baseline") or raised)

    def _change_settings(self, changes: dict[str, Any]) -> None:
        copied = self.settings.file
        if changes.get("file"):
            changes = changes | {"file": [*copied, *changes["file"]]}
        self.settings = _changed(self.settings, changes, self.options)
        check_files(self.settings.file, copied)

    def drive(self, given: Any, answer: str | None = None) -> Result:
        """Run the graph until it ends, waits for a person who is not there, or breaks."""
        try:
            while question := self._invoke(given):
                if answer is None and not self.settings.unattended:
                    if not self.audience.ask:
                        break
                    answer = self._ask(self.audience.ask, question)
                    if answer is None and self.settings.advisor == "human":
                        break  # Nobody else can review, so the run waits.
                update = {"settings": self.settings.model_dump()}  # An answer can bring files.
                given, answer = Command(resume=answer or NOBODY_THERE, update=update), None
        except InputError:
            raise
        except Stopped:
            self._run_outside(collect_ready, self.audience.listen)
            finish(self.folder, listener=self.audience.listen)
        except (KeyboardInterrupt, NoClient) as cause:
            from socratic.report.page import write_report

            write_report(self.folder, live=False)
            if isinstance(cause, NoClient):
                return read_result(self.folder, live=False) | {"clients_turn": True}
        except (RunError, OSError, sqlite3.Error) as error:
            return self._fail(_explain(error, self.folder))
        return read_result(self.folder, live=False)

    def _ask(self, ask: Callable[[str], str | None], question: str) -> str | None:
        """The answer from the terminal, or from `resume --answer` in another process."""
        handed = None

        def must_stop() -> bool:
            nonlocal handed
            handed = answers.take(self.folder, redact(question))
            return handed is not None or self.folder.stop_request.exists()

        try:
            with stoppable(must_stop):
                return ask(question)
        except Stopped:
            if handed is None:
                raise
        answer, changes = handed
        if changes:
            self._change_settings(changes)
        return answer

    def _invoke(self, given: Any) -> str | None:
        output = self.graph.invoke(given, self.config, context=self.settings, durability="sync")
        return str(output["__interrupt__"][0].value) if output.get("__interrupt__") else None

    def _fail(self, error: str) -> Result:
        """Record the error after the last checkpoint, where a resume will write over it."""
        with suppress(OSError, sqlite3.Error):  # On a full disk even that can fail.
            if self.state().get("announced"):
                self._run_outside(collect_ready)
                finish(self.folder, error)
        failed = {"status": "failed", "reason": "error", "error": error}
        return read_result(self.folder, live=False) | failed

    def _run_outside(self, node: Node, listener: Watcher | None = None) -> None:
        """Run a node after the last checkpoint, which it leaves as it is.

        Like any step, it first makes the transcript agree with that checkpoint.
        """
        run_step(node, self.state(), GraphOptions(self.options.graph), listener, announces=False)


def _nothing(state: Any, context: Context) -> Update:
    return {}


def _changed(settings: Settings, changes: dict[str, Any], options: GraphOptions) -> Settings:
    if "model" in changes:  # It means every role, also one that had a model of its own.
        changes = dict.fromkeys(f"{role}_model" for role in ROLES) | changes
    new = settings.changed(changes | absolute_paths(changes))
    if "base_url" not in changes and not needs_base_url(new):
        new = new.changed({"base_url": None})
    demo.check_replay(settings, new)
    check_settings(options, new)
    inspect_python(new.python)
    return new


def _explain(error: Exception, folder: RunFolder) -> str:
    if is_full_disk(error):
        return f"The disk that holds {folder.root} is full. Free some space, then resume."
    if isinstance(error, sqlite3.Error):
        return f"Cannot use {folder.checkpoints}: {error}."
    return redact(str(error))
