"""An MCP client as the Scientist: its tool calls are the replies, and it reads what they added."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from socratic.agents.agent import AgentReply
from socratic.agents.budget import BudgetSpent
from socratic.agents.client import ModelClient
from socratic.agents.inbox import Inbox
from socratic.models.history import spell_call
from socratic.run.deadline import Stopped, raise_if_stopped, stoppable
from socratic.run.events import Message
from socratic.run.folder import RunFolder, write_whole
from socratic.run.prompts import clip, prompt
from socratic.run.state import Entry, ResearchState, Update

# A client that thinks cannot be told from one that was left open overnight.
_LONGEST_COUNTED_PAUSE = 600.0
_LONGEST_RETOLD_CALL = 2_000  # Characters. Only a briefing reads a call back to the client.
_MAILBOX_LOCK = threading.Lock()


class NoClient(Exception):
    """It is the client's turn, and none is connected. The run stops there, and can go on later."""


def ask_client(
    state: ResearchState, models: ModelClient, inbox: Inbox, system: str
) -> AgentReply | None:
    """The client's next tool call, or its answer to the advisor. None if the person came first."""
    budget, client = models.budget, models.run.options.client
    raise_if_stopped()
    if budget.seconds_left() <= 0:
        raise BudgetSpent("hours")
    if not client:
        raise NoClient
    began = time.monotonic()
    try:
        with stoppable(lambda: inbox.must_stop() or bool(inbox.peek())):
            reply = client.await_reply(system, state)
    except Stopped:  # The next step acts on their note, exclusion or stop.
        return None
    finally:
        budget.charge(min(0.0, _LONGEST_COUNTED_PAUSE - (time.monotonic() - began)))

    if isinstance(reply, str):
        models.log.add(Message("scientist", reply))
        return AgentReply(reply, reply, [], [{"speaker": "scientist", "text": reply}], {})
    text = clip(spell_call(reply["name"], reply["args"]), _LONGEST_RETOLD_CALL)
    entry: Entry = {"speaker": "scientist", "text": text}
    return AgentReply("", "", [reply], [entry], Update(pending=[reply], called=True))


@dataclass
class Mailbox:
    """What the client has yet to read. It is a file, since a host may kill the server any time."""

    session: int = 0
    posted: int = 0  # How many entries of that session's conversation have come here.
    unread: list[str] = field(default_factory=list)
    last_read: str = ""
    briefed: int = 0  # The last session whose briefing the client has fetched.
    flags: dict[str, Any] = field(default_factory=dict)  # The server's, as the run last took them.

    def take(self, *, repeat: bool) -> str:
        """All that is unread. If there is none, a reply that never arrived can be repeated."""
        if self.unread:
            self.last_read, self.unread = "\n\n".join(self.unread), []
            return self.last_read
        if repeat and self.last_read:
            return f"No call of yours is running. The last result was this.\n\n{self.last_read}"
        return ""


@contextmanager
def open_mailbox(folder: RunFolder) -> Iterator[Mailbox]:
    with _MAILBOX_LOCK:
        try:
            mailbox = Mailbox(**json.loads(folder.mailbox.read_bytes()))
        except (FileNotFoundError, ValueError):  # A power cut can leave it empty.
            mailbox = Mailbox()
        before = asdict(mailbox)
        yield mailbox
        if asdict(mailbox) != before:
            write_whole(folder.mailbox, json.dumps(asdict(mailbox)))


def post_entries(state: ResearchState, folder: RunFolder) -> None:
    """Put the conversation's new entries in the mailbox, before a new session forgets them."""
    with open_mailbox(folder) as mailbox:
        if mailbox.session != state["session"]:
            if mailbox.session:
                mailbox.unread.append(prompt("mcp/session_over"))
            # `briefing` gives what a session begins with, and what a fork inherits.
            mailbox.session, mailbox.posted = state["session"], len(state["conversation"])
        for entry in state["conversation"][mailbox.posted :]:
            if entry["speaker"] != "scientist" or "tool" in entry:
                label = {"socrates": "Advisor: ", "person": "The person: "}.get(entry["speaker"])
                mailbox.unread.append((label or "") + entry["text"])
        mailbox.posted = len(state["conversation"])
