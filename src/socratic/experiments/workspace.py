"""The Scientist's workspace: storing its code, and laying it out again from a record."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from socratic.agents.run import Run
from socratic.experiments import records, stored_code
from socratic.experiments.snapshots import BEFORE_COMMAND, Snapshot, Snapshots, differences
from socratic.experiments.sources import find_sources
from socratic.run.folder import remove
from socratic.run.state import Attempt, Experiment
from socratic.tools.sandbox.workspace import clear_place


@dataclass
class Workspace:
    """One that the Scientist fills from nothing. A codebase has a subclass."""

    run: Run

    # What counts only if the experiment's own command writes it.
    outputs: ClassVar[tuple[str, ...]] = ("submission.csv", "score.txt")

    @cached_property
    def snapshots(self) -> Snapshots:
        return Snapshots(self.run.folder)

    def take_code(self, name: str) -> tuple[Snapshot, dict[str, str]]:
        """Store the workspace's code under a name. Also return why each other file is left out."""
        sources, left_out = find_sources(self.run.folder.workspace)
        return self.snapshots.take(name, self.run.folder.workspace, sources), left_out

    def record_code(self, number: int) -> Snapshot:
        code, left_out = self.take_code(stored_code.code_snapshot(number))
        stored_code.write_code(self.run.folder, number, code, left_out)
        return code

    def begin_attempt(self, attempt: Attempt) -> None:
        """Ready the workspace for the command, and record the plan and the code as it starts."""
        self.run.restore_links()
        for stale in self.outputs:
            remove(self.run.folder.workspace / stale)
        if self.run.task.labelled and attempt["args"].get("predict", "").strip():
            self._empty_model()
        records.begin(self.run.folder, attempt["id"], attempt["review"])
        self.record_code(attempt["id"])

    def keep_start(self, number: int) -> None:
        """Keep what `return_to_start` needs, once an attempt's code has been recorded."""
        if self.run.task.scoring == "command":  # It scores the whole workspace.
            self.snapshots.take(BEFORE_COMMAND, self.run.folder.workspace)
        else:
            self.snapshots.save(
                BEFORE_COMMAND, self.snapshots.load(stored_code.code_snapshot(number))
            )

    def return_to_start(self) -> None:
        """Undo what an attempt's command did to the files that are measured. Caches stay."""
        if self.snapshots.has(BEFORE_COMMAND):
            self._return_to(self.snapshots.load(BEFORE_COMMAND))

    def _return_to(self, start: Snapshot) -> None:
        root = self.run.folder.workspace
        if self.run.task.scoring == "command":
            self.snapshots.restore(start, root)
            return
        for place in differences(self.take_code("cut-off")[0], start):
            path = clear_place(root, place)
            if place in start:
                self.snapshots.put(start[place], path)

    def _empty_model(self) -> None:
        """What `predict` loads must come from this attempt's command."""
        workspace = self.run.folder.workspace
        model = workspace / stored_code.MODEL
        if model.is_symlink() or not model.is_dir():
            remove(model)
        model.mkdir(exist_ok=True)
        model.chmod(0o755)
        for entry in model.iterdir():
            is_package = not entry.is_symlink() and (entry / "__init__.py").exists()
            if stored_code.is_saved_by_command(entry.relative_to(workspace)) and not is_package:
                remove(entry)

    def undo_edits(self, kept: Experiment | None, *, failed: int | None = None) -> list[str]:
        """Take the workspace back to the code that is kept, if the task `measures_edits`.

        With `failed`, undo only what is still as that experiment left it. Return the files undone.
        """
        return []

    def branch_from(self, parent: Experiment | None) -> None:
        """Give a session of a tree search the fullest copy of its parent's workspace."""
        folder = self.run.folder
        if not parent:
            self.snapshots.restore({}, folder.workspace)
            return
        number, attempts = parent["id"], parent["attempts"]
        if parent["status"] == "scored" and self.snapshots.has(stored_code.scored_snapshot(number)):
            stored_code.restore(folder, number, folder.workspace, as_scored=True)
        elif self.snapshots.has(stored_code.launched_snapshot(number, attempts)):
            stored_code.restore_launched(folder, number, attempts)
        else:
            self.lay_out(number)

    def lay_out(self, number: int) -> None:
        """Make the workspace anew, from an experiment's code alone."""
        stored_code.restore(self.run.folder, number, self.run.folder.workspace)
