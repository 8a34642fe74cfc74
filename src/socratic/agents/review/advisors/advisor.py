"""What an advisor is: a plan and the memory go in, and a typed verdict comes out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Literal

from socratic.agents.review.context import ReviewContext
from socratic.run.settings import Settings
from socratic.run.state import Entry, ResearchState


@dataclass(frozen=True)
class Verdict:
    # `approved` and `opened` open the gate, the second without approving. The text of `questions`
    # is checked before the Scientist gets it, and that of `encouraged` is not.
    outcome: Literal["approved", "opened", "questions", "encouraged", "ask the person"]
    text: str
    memory: list[Entry] = field(default_factory=list)  # What the advisor is to remember of this.
    rounds: int = 0  # The rounds that this review will have, if not `--rounds`.


class Advisor(ABC):
    reviews = True  # False if there is no review, and so no gate.
    is_model = False  # Whether Socrates's model plays it, and the proofreader's reads it.

    def check(self, settings: Settings) -> None:  # noqa: B027 (most need no check)
        """Raise `InputError` if it cannot work under these settings."""

    @abstractmethod
    def advise(self, state: ResearchState, context: ReviewContext) -> Verdict:
        """The verdict on `state["review"]`."""
