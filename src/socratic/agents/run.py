"""The run that a step belongs to: its settings, folder, task and sandbox."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from socratic.agents.demo import REPLAY
from socratic.run.folder import RunFolder
from socratic.run.result import best_of
from socratic.run.settings import ROLES, Settings
from socratic.tasks.task import Task
from socratic.tools.sandbox.policy import Sandbox, always_hidden, enforcement, require_confinement
from socratic.tools.sandbox.workspace import restore_links

if TYPE_CHECKING:  # These import LangGraph, which `socratic predict` should not wait for.
    from socratic.agents.options import GraphOptions
    from socratic.run.state import Experiment


class Run:
    def __init__(
        self, settings: Settings, options: GraphOptions | None = None, worker_for: int | None = None
    ) -> None:
        """Without `options` it is a research run that calls no model."""
        self.settings, self._options = settings, options
        self.folder = RunFolder(Path(settings.out or ""), worker_for)
        self.is_research = not options or options.graph == "research"

    @property
    def options(self) -> GraphOptions:
        assert self._options
        return self._options

    @cached_property
    def task(self) -> Task:
        """A dialogue has none."""
        return Task.load(self.folder)

    @cached_property
    def sandbox(self) -> Sandbox:
        folder = self.folder
        shared = (folder.data, folder.briefing, folder.experiments, folder.tool_output)
        linked, hidden = (self.task.linked, self.task.hidden) if self.is_research else ([], [])
        roots = self.task.import_roots if self.is_research else None
        return Sandbox(
            workspace=folder.workspace,
            scratch=folder.scratch,
            readable=(*shared, *map(Path, linked)),
            hidden=(*always_hidden(folder.root), *map(Path, hidden)),
            inherits=(RunFolder(folder.root).scratch,) if folder.worker_for else (),
            user_paths=tuple(map(Path, self.settings.read)),
            user_variables=tuple(self.settings.env),
            stored_variables=tuple(self.task.variables.items()) if self.is_research else (),
            original=None if roots is None else Path(self.task.source),
            import_roots=tuple(roots or ()),
            python=self.settings.python,
            network=self.settings.network,
            confined=confines(self.settings),
        )

    def set_task(self, task: Task) -> None:
        """After a drop or a new split. The sandbox may then have other paths to hide."""
        self.task = task
        self.__dict__.pop("sandbox", None)

    def restore_links(self) -> None:
        restore_links(self.folder, bare=self.is_research and self.task.bare_workspace)

    def best(self, experiments: list[Experiment]) -> Experiment | None:
        return best_of(experiments, self.task.scoring, self.task.maximize) if experiments else None


def confines(settings: Settings) -> bool:
    """Whether code is confined. Only code that we ship runs unconfined without consent."""
    is_ours = settings.baseline_only or all(settings.model_for(role) == REPLAY for role in ROLES)
    if settings.sandbox == "auto" and not is_ours:
        require_confinement()
    return enforcement(settings.sandbox) == "landlock"
