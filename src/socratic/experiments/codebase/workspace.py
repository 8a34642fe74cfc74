"""A codebase's workspace: a copy of the user's folder, in which edits are kept or undone."""

import json
import time
from functools import cached_property

from socratic.experiments.codebase.trees import Trees
from socratic.experiments.snapshots import STARTING_POINT, Snapshot
from socratic.experiments.workspace import Workspace
from socratic.run.folder import remove, write_whole
from socratic.run.state import Attempt, Experiment


class CodebaseWorkspace(Workspace):
    outputs = ()  # Files of those names would be the user's.

    def take_code(self, name: str) -> tuple[Snapshot, dict[str, str]]:
        return self.trees.take(name)

    def begin_attempt(self, attempt: Attempt) -> None:
        """Also forget the attempt before, and keep what this one's commit needs."""
        super().begin_attempt(attempt)
        review, sealed = attempt["review"], self.run.folder.sealed_record(attempt["id"])
        remove(sealed)
        remove(self.run.folder.changes(attempt["id"]))
        rounds = [each.partition("\n\n") for each in review["sections"]]
        said = [text for heading, _, text in rounds if heading.startswith("## Advisor")]
        hypothesis = review["plan"]["hypothesis"]
        about = {"hypothesis": hypothesis, "advisor": said, "time": int(time.time())}
        write_whole(sealed / "review.json", json.dumps(about))

    def undo_edits(self, kept: Experiment | None, *, failed: int | None = None) -> list[str]:
        only_from = self.trees.tree(failed) if failed else None
        return self.trees.reset_workspace(self.trees.tree(kept["id"] if kept else 0), only_from)

    def branch_from(self, parent: Experiment | None) -> None:
        self.undo_edits(parent)  # Only the edits are put back, so that builds and caches stay.

    def lay_out(self, number: int) -> None:
        self.trees.lay_out(self.trees.tree(number))
        self.snapshots.save(STARTING_POINT, self.trees.tree(number))

    def _return_to(self, start: Snapshot) -> None:
        unedited = self.snapshots.load(STARTING_POINT)
        self.trees.reset_workspace(start, None)
        self.snapshots.save(STARTING_POINT, unedited)  # Socrates's diffs still start from there.

    @cached_property
    def trees(self) -> Trees:
        return Trees(self.run.folder)
