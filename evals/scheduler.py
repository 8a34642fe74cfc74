"""Start a study's unfinished runs, each control after the Socrates run that it copies."""

import os
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from socratic.evals.outcome import Run, ScoreRule, has_result, read_run
from socratic.evals.run_specs import RunSpec
from socratic.evals.terminal import StudyTerminal
from socratic.experiments.launch.local import Launcher
from socratic.run.keys import redact


@dataclass
class Scheduler:
    runs: dict[RunSpec, Run]  # The latest result of each run.
    rules: dict[str, ScoreRule]
    launcher: Launcher
    terminal: StudyTerminal

    def run_all(self) -> None:
        controls = {spec.match: spec for spec in self.runs if spec.match}

        def run_with_control(spec: RunSpec) -> None:
            self.run(spec)
            if spec in controls:
                self.run(controls[spec])

        with ThreadPoolExecutor(self.launcher.jobs) as pool:
            jobs = [pool.submit(run_with_control, spec) for spec in self.runs if not spec.match]
            for job in as_completed(jobs):
                if error := job.exception():
                    self.launcher.stop()
                    raise error

    def run(self, spec: RunSpec, trace: dict[str, str] | None = None) -> Run:
        """Start or resume a run, unless it has its result."""
        if has_result(self.runs[spec]) or self.launcher.stopped:
            return self.runs[spec]
        if spec.match and not has_result(self.runs[spec.match]):
            fault: str | None = "It waits for the Socrates run that it copies."
        else:
            self.terminal.began(spec)
            _link(spec)
            request = {"graph": spec.task.graph, "subject": spec.subject, "trace": trace}
            fault = self.launcher.run(
                request | {"settings": spec.settings.model_dump(), "cwd": str(Path.cwd())}
            )
        run = self.runs[spec] = read_run(spec, self.rules[spec.task.name])
        if fault and not has_result(run):
            run["error"] = redact(fault)
        if not self.launcher.stopped:
            self.terminal.ended(spec, run)
        return run


def _link(spec: RunSpec) -> None:
    """Link to the run under a readable name. The link is relative, so the study can be moved."""
    with suppress(OSError):  # It is there already, or the disk takes no links. No run needs it.
        spec.link.parent.mkdir(parents=True, exist_ok=True)
        spec.link.symlink_to(os.path.relpath(spec.folder.root, spec.link.parent))
