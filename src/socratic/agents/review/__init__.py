"""The review of a plan. `gate.py` has its rules, and `ReviewContext` is what they work with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from socratic.models.reply import Reply
from socratic.models.request import Shorten
from socratic.run.events import TypedEvent
from socratic.run.settings import Role, Settings
from socratic.run.state import Entry


class Ask(Protocol):
    def __call__(
        self, role: Role, system: str, entries: list[Entry], *, shorten: Shorten | None
    ) -> tuple[Reply, Entry]: ...


@dataclass(frozen=True)
class ReviewContext:
    """Given by whatever runs the review: the research graph, or `StandaloneReview`."""

    settings: Settings
    task: str  # As the Scientist was given it.
    record: Callable[[TypedEvent], None]
    ask: Ask
    memory: Callable[[], list[Entry]]  # All that Socrates has heard so far.
    code: Callable[[], Entry] | None = None  # The Scientist's new code, if it has a workspace.
    any_plan: bool = False  # Whether plans are of any kind, and their tool calls are not seen.
