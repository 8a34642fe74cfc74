"""What every node is given beside the state."""

import time
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any, BinaryIO

from socratic.agents.budget import Budget
from socratic.agents.client import ModelClient
from socratic.agents.inbox import Inbox
from socratic.agents.log import EventLog, Watcher
from socratic.agents.memory import MemoryFile
from socratic.agents.review import ReviewContext
from socratic.agents.run import Run
from socratic.experiments.code_changes import code_so_far
from socratic.experiments.scorers import scorer_of, workspace_of
from socratic.experiments.scorers.scorer import Scorer
from socratic.experiments.workspace import Workspace


class Context:
    """It lasts for one execution of a node, and starts from the totals in the state."""

    def __init__(
        self, run: Run, state: Mapping[str, Any], transcript: BinaryIO, watchers: Sequence[Watcher]
    ) -> None:
        self.run = run
        self.budget = Budget(run, state)
        self.log = EventLog(transcript, self.budget, watchers)
        self.models = ModelClient(run, self.log, self.budget, state)
        self.memory = MemoryFile(run.folder, state.get("memory_length", 0))  # Socrates's.
        self.inbox = Inbox(run.folder, self.log, state)  # What the person has sent.

    def totals(self) -> dict[str, Any]:
        """The state's keys from which the next context starts."""
        return {
            "transcript": self.log.next_id,
            "memory_length": self.memory.length,
            "inbox_seen": self.inbox.seen,
            "seconds": self.budget.seconds,
            "clock": time.time(),
            "usage": self.budget.usage,
            "windows": self.models.windows,
            "warned": self.models.warned,
        }

    # Only a research run has the following.

    @cached_property
    def scorer(self) -> Scorer:
        return scorer_of(self.run, self.log, self.budget)

    @cached_property
    def workspace(self) -> Workspace:
        return workspace_of(self.run)

    @cached_property
    def reviewing(self) -> ReviewContext:
        run, memory = self.run, self.memory
        code = partial(code_so_far, run, memory, self.workspace.take_code)
        return ReviewContext(
            run.settings, run.task.brief, self.log.add, self.models.ask, memory.read, code
        )
