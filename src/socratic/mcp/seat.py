"""Where the run's thread waits, for the client or for the person, and the server finds it."""

import threading
import time

from socratic.agents.mcp_client import NoClient
from socratic.api.steering.answers import ANSWER_TIMEOUT
from socratic.run.deadline import CHECK_INTERVAL, raise_if_stopped
from socratic.run.state import Call, ResearchState


class Seat:
    system: str  # The Scientist's instructions,
    state: ResearchState  # and the state at its latest turn.

    def __init__(self) -> None:
        self.question: str | None = None  # What the run is asking the person.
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
