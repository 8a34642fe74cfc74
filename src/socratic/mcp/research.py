"""An ordinary research run, driven by the ordinary runner, whose Scientist is the client."""

import shlex
from pathlib import Path
from typing import Any

from socratic.agents.mcp_client import Mailbox, open_mailbox
from socratic.agents.review import gate
from socratic.experiments.progress import experiments_left, stage
from socratic.mcp.seat import Seat
from socratic.mcp.service import ANSWER, NO_QUESTION, WAIT, Service
from socratic.models.history import Viewer, condense, view
from socratic.models.text_calls import text_call
from socratic.nodes.startup import absolute_paths, settle
from socratic.report import wording
from socratic.report.status import Status
from socratic.run.errors import InputError, RunError
from socratic.run.folder import RunFolder
from socratic.run.prompts import prompt
from socratic.run.result import STOPPED, Result, read_result
from socratic.run.settings import MCP_CLIENT, Settings
from socratic.run.state import Entry, ResearchState
from socratic.tools.tool import Tool, schema
from socratic.tools.toolbox import Toolbox

_BRIEFING = Tool(
    schema(
        "briefing",
        "Call this first, and again in each fresh context: your role, the task, the workspace, "
        "the experiments so far and the budget.",
    )
)
_SESSION_CHARACTERS = 16_000  # Of the session so far, in a briefing.
_SECONDS_TO_CLOSE = 10.0


class Research(Service):
    def __init__(self, task: str, settings: Settings) -> None:
        self._task, self._given = task, settings.given() | {"scientist_model": MCP_CLIENT}
        offered = Toolbox("research", ()).tools("scientist").values()
        self.tools = [_BRIEFING, *(t for t in offered if not t.unavailable(settings)), ANSWER, WAIT]
        self.instructions = prompt("mcp/instructions")
        self._folder: RunFolder | None = None  # Known from the first call on.
        self._seat, self._status = Seat(), Status()
        self._result: Result | None = None  # Set when the runner has returned.
        self._shown: str | None = None  # The question to the person that the client has read.

    def wake(self) -> None:
        if not self._is_working() and not self._error:
            drove_before = self._result is not None
            self._result, self._seat = None, Seat()
            self._start(lambda: self._drive(drove_before))

    def is_busy(self, name: str) -> bool:
        if question := self._seat.question:
            return name == WAIT.name and question == self._shown
        return self._is_working() and not self._seat.is_clients_turn

    def activity(self) -> str:
        if self._seat.question:
            return "Waiting for the person's answer"
        return self._status.activity()

    def send(self, name: str, args: dict[str, str]) -> None:
        assert self._folder
        with open_mailbox(self._folder) as mailbox:
            if mailbox.unread:
                mailbox.unread.append(f"(All that came before this call. Now for `{name}`.)")
            if self._result or self._seat.question:
                mailbox.unread.append(f"Not run. The run could not take your `{name}` call.")
            elif name != ANSWER.name:
                self._seat.give(text_call(name, args))
            elif stage(self._seat.state) == "questioned":
                self._seat.give(args["text"])
            else:
                mailbox.unread.append(NO_QUESTION)

    def read(self, name: str) -> str:
        assert self._folder
        folder, seat, result = self._folder, self._seat, self._result
        run = shlex.quote(str(folder.root))
        self._shown = question = result["question"] if result else seat.question
        with open_mailbox(folder) as mailbox:
            if not result or result["reason"] != STOPPED:
                mailbox.flags = self._given
            told = mailbox.take(repeat=name == WAIT.name and not question)
            if question:
                ending = prompt("mcp/question", question=question, run=run)
            elif result:
                outcome = wording.outcome(result)
                ending = prompt(
                    "mcp/ending", result=result, outcome=outcome, run=run, folder=folder
                )
            else:
                if name == _BRIEFING.name:
                    told, mailbox.briefed = _briefing(folder, seat), seat.state["session"]
                ending = _next_step(seat.state, mailbox)
        return f"{told}\n\n{ending}" if told else ending

    def close(self) -> None:
        from socratic.report.page import write_report

        in_mid_step = self.is_busy("")
        self._seat.close()
        if self._thread and not in_mid_step:
            self._thread.join(_SECONDS_TO_CLOSE)
        elif self._folder and self._status.start:
            write_report(self._folder, live=False)

    def _drive(self, drove_before: bool) -> None:
        """Start the run, or go on with it. Only a server's first call reopens an ended run."""
        from socratic.api import (
            runner,  # Late, since a host waits only seconds for a server to start.
        )

        seat = self._seat
        subject, settings = settle("research", self._task, Settings(**self._given))
        self._folder = folder = self._folder or RunFolder(Path(settings.out or ""))
        audience = runner.Audience(
            self._status.update, seat.await_person, seat.await_reply, self._status.catch_up
        )
        if folder.manifest.exists():
            changes, result = _changes(folder, subject, self._given), read_result(folder)
            has_ended = result["reason"] not in (None, "error")
            stays_ended = result["reason"] == STOPPED or (has_ended and drove_before)
            if not stays_ended:
                result = runner.resume(folder.root, changes, audience=audience)
        else:
            settings = Settings(**self._given | {"out": folder.root})
            result = runner.start("research", self._task, settings, audience)
        self._result = result
        if result["reason"] == "error":
            raise RunError(result["error"])


class Misconfigured(Research):
    """Offers a run's tools, and answers each call with the error in the command line."""

    def __init__(self, error: Exception) -> None:
        super().__init__("", Settings.stored({}))
        self._cause = error

    def wake(self) -> None:
        raise self._cause


def _changes(folder: RunFolder, subject: str, flags: dict[str, Any]) -> dict[str, Any]:
    """The flags, if they differ from the run's. Otherwise none, so that an ended run stays so."""
    manifest = RunFolder.open(folder.root).read_manifest()
    if (manifest["graph"], manifest["subject"]) != ("research", subject):
        raise InputError(f"{folder.root} holds a run of another task. Choose another --out.")
    with open_mailbox(folder) as mailbox:
        if flags == mailbox.flags:  # They must not undo what the person has changed in a resume.
            flags = {"scientist_model": MCP_CLIENT}
    given = {name: value for name, value in flags.items() if name != "out"}
    stored = Settings.stored(manifest["settings"])
    same = stored.changed(given | absolute_paths(given)).model_dump() == stored.model_dump()
    return {} if same else given


def _briefing(folder: RunFolder, seat: Seat) -> str:
    first, *since = seat.state["conversation"]
    return prompt(
        "mcp/briefing",
        system=seat.system,
        briefing=first["text"],
        workspace=folder.workspace,
        since=_retold(since),
        experiments=experiments_left(seat.state),
    )


def _retold(entries: list[Entry]) -> str:
    """The session so far, for a client that has lost its context or restarted."""
    viewer = Viewer(
        "scientist", "", {"scientist": "You", "socrates": "Advisor", "person": "The person"}
    )
    return str(view("", condense(entries, _SESSION_CHARACTERS, viewer), viewer)[-1].text)


def _next_step(state: ResearchState, mailbox: Mailbox) -> str:
    return prompt(
        "mcp/next",
        briefed=mailbox.briefed == state["session"],
        questioned=stage(state) == "questioned",
        gate_open=gate.is_open(state["review"], state["settings"]["advisor"]),
    )
