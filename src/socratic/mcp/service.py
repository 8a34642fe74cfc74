"""What the server offers: a research run, or Socrates alone. Both work in a background thread."""

import threading
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable

from socratic.run.errors import InputError, RunError
from socratic.tools.tool import Tool, schema

ANSWER = Tool(
    schema(
        "answer",
        "Answer the advisor's open questions, if your plan stands. Returns further questions or "
        "the approval. If the plan changes, call propose_experiment with `answers` instead.",
        text="Your answers, with what you checked or measured.",
    )
)
WAIT = Tool(
    schema(
        "wait",
        "Get the result of a call that was still running, or that was cancelled or cut off. "
        "If there is none, it repeats the last result.",
    )
)
NO_QUESTION = "Not sent: the advisor has no open question."


class Service(ABC):
    """The server calls `wake`, and then `send` or `read` only while the service is not busy."""

    instructions: str
    tools: list[Tool]
    _thread: threading.Thread | None = None
    _error: Exception | None = None

    @abstractmethod
    def wake(self) -> None:
        """Begin, or take up what an error or an earlier server left unfinished."""

    def is_busy(self, name: str) -> bool:
        """Whether a call of this tool must wait."""
        return self._is_working()

    @abstractmethod
    def activity(self) -> str:
        """What it is busy with."""

    @abstractmethod
    def send(self, name: str, args: dict[str, str]) -> None:
        """Start a call of any tool but `briefing` and `wait`."""

    @abstractmethod
    def read(self, name: str) -> str:
        """The result of a call of this tool: all that is unread, and what to do next."""

    def close(self) -> None:  # noqa: B027 (a review needs nothing)
        """Prepare for the end of the process."""

    def raise_error(self) -> None:
        """Raise, once, the error that ended the background work."""
        error, self._error = self._error, None
        if error:
            raise error

    def _is_working(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def _start(self, work: Callable[[], None]) -> None:
        def keeping_errors() -> None:
            try:
                work()
            except (InputError, RunError) as error:
                self._error = error
            except Exception as error:
                traceback.print_exc()
                self._error = RunError(f"{type(error).__name__}: {error}")

        self._thread = threading.Thread(target=keeping_errors, daemon=True)
        self._thread.start()
