"""An ordinary research run, driven by the ordinary runner, whose Scientist is the client."""

import shlex
import threading
import time
from pathlib import Path
from typing import Any

from socratic.agents.mcp_client import Mailbox, NoClient, open_mailbox
from socratic.agents.review import gate
from socratic.api.answers import ANSWER_TIMEOUT
from socratic.experiments.progress import experiments_left, stage
from socratic.mcp.server import ANSWER, NO_QUESTION, WAIT, Service
from socratic.models.history import Viewer, condense, view
from socratic.nodes.startup import absolute_paths, settle
from socratic.report import wording
from socratic.report.status import Status
from socratic.run.deadline import CHECK_INTERVAL, raise_if_stopped
from socratic.run.errors import InputError, RunError
from socratic.run.folder import RunFolder
from socratic.run.prompts import prompt
from socratic.run.result import STOPPED, Result, read_result
from socratic.run.settings import MCP_CLIENT, Settings
from socratic.run.state import Call, Entry, ResearchState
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


class Handover:
    """Where the run's thread waits for the client or the person, and the server finds it."""

    system: str  # The Scientist's instructions.
    state: ResearchState  # As at the Scientist's latest turn.

    def __init__(self) -> None:
        self.question: str | None = None  # What the run is asking the person.
        self.cancelled: set[str] = set()
        self._changed = threading.Condition()
        self._awaits_reply = False
        self._reply: Call | str | None = None
        self._closed = False

    def await_reply(self, system: str, state: ResearchState) -> Call | str:
        with self._changed:
            self.system, self.state, self._awaits_reply = system, state, True
            try:
                while self._reply is None:
                    self._wait_a_moment()
            finally:
                self._awaits_reply = False
            reply, self._reply = self._reply, None
        return reply

    def await_person(self, question: str) -> None:
        """No tool answers for the person. Their answer ends this wait as a stop does."""
        deadline = time.monotonic() + ANSWER_TIMEOUT
        with self._changed:
            self.question = question
            try:
                while time.monotonic() < deadline:
                    self._wait_a_moment()
            finally:
                self.question = None

    @property
    def is_clients_turn(self) -> bool:
        with self._changed:
            return self._awaits_reply and self._reply is None

    def give(self, reply: Call | str) -> None:
        with self._changed:
            self._reply = reply
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _wait_a_moment(self) -> None:
        if self._closed:
            raise NoClient
        if not self._changed.wait(CHECK_INTERVAL):
            raise_if_stopped()


class Research(Service):
    def __init__(self, task: str, settings: Settings) -> None:
        self._task, self._given = task, settings.given() | {"scientist_model": MCP_CLIENT}
        offered = Toolbox("research", ()).tools("scientist").values()
        self.tools = [_BRIEFING, *(t for t in offered if not t.unavailable(settings)), ANSWER, WAIT]
        self.instructions = prompt("mcp/instructions")
        self.is_confined, self.has_network = settings.sandbox != "none", settings.network
        self._folder: RunFolder | None = None  # Known from the first call on.
        self._handover, self._status = Handover(), Status()
        self._result: Result | None = None  # Set when the runner has returned.
        self._shown: str | None = None  # The question to the person that the client has read.

    def wake(self) -> None:
        if not self._is_working() and not self._error:
            drove_before = self._result is not None
            self._result, self._handover = None, Handover()
            self._start(lambda: self._drive(drove_before))

    def is_busy(self, name: str) -> bool:
        if question := self._handover.question:
            return name == WAIT.name and question == self._shown
        return self._is_working() and not self._handover.is_clients_turn

    def activity(self) -> str:
        if self._handover.question:
            return "Waiting for the person's answer"
        return self._status.activity()

    def send(self, call: Call) -> None:
        assert self._folder
        name = call["name"]
        with open_mailbox(self._folder) as mailbox:
            if mailbox.unread:
                mailbox.unread.append(f"(All that came before this call. Now for `{name}`.)")
            if self._result or self._handover.question:
                mailbox.unread.append(f"Not run. The run could not take your `{name}` call.")
            elif name != ANSWER.name:
                self._handover.give(call)
            elif stage(self._handover.state) == "questioned":
                self._handover.give(call["args"]["text"])
            else:
                mailbox.unread.append(NO_QUESTION)

    def cancel(self, call: Call) -> None:
        self._handover.cancelled.add(call["id"])

    def read(self, name: str) -> str:
        assert self._folder
        folder, handover, result = self._folder, self._handover, self._result
        run = shlex.quote(str(folder.root))
        self._shown = question = result["question"] if result else handover.question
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
                    told, mailbox.briefed = _briefing(folder, handover), handover.state["session"]
                ending = _next_step(handover.state, mailbox)
        return f"{told}\n\n{ending}" if told else ending

    def close(self) -> None:
        from socratic.report.page import write_report

        in_mid_step = self.is_busy("")
        self._handover.close()
        if self._thread and not in_mid_step:
            self._thread.join(_SECONDS_TO_CLOSE)
        elif self._folder and self._status.start:
            write_report(self._folder, live=False)

    def _drive(self, drove_before: bool) -> None:
        """Start the run, or go on with it. Only a server's first call reopens an ended run."""
        # Imported late, since a host waits only seconds for a server to start.
        from socratic.api import runner

        handover = self._handover
        subject, settings = settle("research", self._task, Settings(**self._given))
        self._folder = folder = self._folder or RunFolder(Path(settings.out or ""))
        audience = runner.Audience(
            self._status.update, handover.await_person, handover, self._status.catch_up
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


def _briefing(folder: RunFolder, handover: Handover) -> str:
    first, *since = handover.state["conversation"]
    return prompt(
        "mcp/briefing",
        system=handover.system,
        briefing=first["text"],
        workspace=folder.workspace,
        since=_retold(since),
        experiments=experiments_left(handover.state),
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
        closing=bool(state.get("closing")),
        questioned=stage(state) == "questioned",
        gate_open=gate.is_open(state["review"], state["settings"]["advisor"]),
    )
