"""`socratic eval`: read a study, run what it lacks, and report on all of it."""

import json
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path

from socratic.evals import preflight, tracing
from socratic.evals.outcome import read_run
from socratic.evals.report import write_reports
from socratic.evals.run_specs import list_runs, read_tasks, slug
from socratic.evals.scheduler import Scheduler
from socratic.evals.study import Study, find_study, read_study
from socratic.evals.summary import summarize, with_worst_scores
from socratic.evals.terminal import StudyTerminal
from socratic.experiments.launch.cluster import Cluster, connected, live_nodes
from socratic.experiments.launch.local import Launcher, Local
from socratic.run.errors import InputError, RunError
from socratic.run.folder import user_path
from socratic.run.settings import Settings

_WORKER = "socratic.evals.worker"
_MOST_QUEUED = 256


def run_command(options: Namespace, flags: Settings) -> int:
    """Exit 0 if every run has a result, failed runs included, and 1 if some are unfinished."""
    if options.jobs < 1:
        raise InputError("--jobs must be 1 or more.")
    file = find_study(options.study)
    study, name = read_study(file), slug(file.stem)
    out = user_path(flags.out or f"runs/{name}").resolve()
    specs = list_runs(study, read_tasks(study, file.parent, flags.given()), out)
    client = tracing.connect() if options.langsmith else None
    terminal = StudyTerminal(sys.stderr if options.json else sys.stdout, options.verbosity)

    # Ray and LangSmith print messages of their own, and stdout may be for the JSON.
    with preflight.holding(out), redirect_stdout(sys.stderr), ExitStack() as stack:
        rules = preflight.check(specs, out, terminal.warn)
        launcher: Launcher = Local(_WORKER, options.jobs)
        if options.cluster:
            stack.enter_context(connected(options.cluster))
            launcher = _cluster(study, options.jobs, out)
        so_far = {spec: read_run(spec, rules[spec.task.name]) for spec in specs}
        terminal.plan(so_far)
        scheduler = Scheduler(so_far, rules, launcher, terminal)
        with _stop_on_signal(launcher):
            if client:
                tracing.run_traced(name, scheduler, client)
            else:
                scheduler.run_all()

        runs = with_worst_scores(list(scheduler.runs.values()), rules)
        summary = summarize(runs, rules)
        # With --quiet the JSON replaces the summary, unless that says how to go on.
        if not (options.json and options.verbosity == "quiet") or summary["unfinished"]:
            terminal.summary(summary, runs)
        try:
            write_reports(name, runs, summary, out)
        except OSError as error:
            raise RunError(f"Cannot write the report in {out}: {error.strerror}.") from None
    terminal.say(f"Report: {out / 'report.html'}")
    if options.json:
        print(json.dumps({"runs": runs, "summary": summary}))
    if launcher.stopped:
        return 130
    return 1 if summary["unfinished"] else 0


def _cluster(study: Study, jobs: int, out: Path) -> Cluster:
    if not any(node.cpus >= study.cpus and node.gpus >= study.gpus for node in live_nodes()):
        raise InputError(
            f"No node of the cluster has the {study.cpus:g} CPUs and {study.gpus:g} GPUs that a "
            "run asks for. Start one, or lower `cpus` and `gpus` in the study."
        )
    jobs = jobs if jobs > 1 else _MOST_QUEUED  # Ray then runs as many as fit.
    return Cluster(_WORKER, jobs, study.cpus, study.gpus, out / "study.lock")


@contextmanager
def _stop_on_signal(launcher: Launcher) -> Iterator[None]:
    """Ctrl-C ends the runs, and the study still reports. A second one does not wait for that."""

    def stop(*_: object) -> None:
        if launcher.stopped:
            raise KeyboardInterrupt
        launcher.stop()

    usual = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
