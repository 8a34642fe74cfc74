"""The start of a run on a codebase: check and score the untouched code, and brief the agents."""

import json
from dataclasses import replace
from pathlib import Path
from statistics import mean

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.codebase.listing import MOST_BYTES
from socratic.experiments.codebase.measuring import Benchmark, Measurer, Part, forget_benchmarks
from socratic.experiments.codebase.prepare import prepare_codebase
from socratic.experiments.codebase.trees import Trees
from socratic.experiments.codebase.workspace import CodebaseWorkspace
from socratic.experiments.scorers import noise
from socratic.experiments.scorers.command_needs import DENIED, has_word
from socratic.experiments.scorers.score_command import CommandFailed
from socratic.run.errors import InputError
from socratic.run.events import Baseline, Note
from socratic.run.folder import write_whole
from socratic.run.prompts import prompt
from socratic.tasks.brief import describe
from socratic.tasks.reading.table import some

_MOST_NAMED = 40
_TRIES = 4  # A command can fail on one read-only link after another.


def measure_baseline(run: Run, log: EventLog, budget: Budget) -> None:
    """Raise `InputError` if the untouched code fails, before any model is called."""
    log.add(Note("Checking and scoring the untouched code."))
    copied: list[str] = []
    for tries_left in reversed(range(_TRIES)):
        measurer = Measurer(run, budget, Trees(run.folder), within_budget=False)
        try:
            _measure(measurer, log)
            break
        except CommandFailed as fault:
            refusal = InputError(log.redact(_explanation(fault)))
            more = _links_to_copy(run, measurer.trees, fault)
        if not (more and tries_left):
            raise refusal
        log.add(Note(f"A command failed. Trying it with copies of {some(more)}, which were links."))
        copied += more
        try:
            run.task = prepare_codebase(Path(run.task.source), run.settings, run.folder, copied)
        except InputError:  # They are too many to copy.
            raise refusal from None
        del run.sandbox  # It names the links.
    CodebaseWorkspace(run).lay_out(0)


def _measure(measurer: Measurer, log: EventLog) -> None:
    run, original = measurer.run, measurer.trees.original
    forget_benchmarks(run.folder)
    measurer.check(original)
    benchmark = measurer.benchmark("validation")
    scores = _first_scores(
        measurer, "validation", min(measurer.rule.repeats, noise.RUNS_TO_FIND_NOISE)
    )
    has_holdout = bool(run.settings.holdout_command)
    holdout = _first_scores(measurer, "holdout", 1)[0] if has_holdout else None
    baseline = Baseline(mean(scores), varies=not noise.is_steady(scores))
    write_whole(run.folder.baseline, json.dumps(baseline._asdict() | {"holdout": holdout}))
    log.add(baseline)
    if benchmark.build:
        log.add(Note(_build_note(benchmark)))

    turns = measurer.rule.repeats if baseline.varies else noise.RUNS_TO_CONFIRM
    seconds = benchmark.seconds + (measurer.benchmark("holdout").seconds if has_holdout else 0)
    brief = _brief(run, measurer.trees, baseline, benchmark)
    run.task = replace(run.task, brief=brief, closing_seconds=2 * turns * seconds)
    run.task.save(run.folder)


def _first_scores(measurer: Measurer, part: Part, count: int) -> list[float]:
    benchmark = measurer.benchmark(part)
    scores = [] if benchmark.needs_warm_up else [benchmark.first]
    measure = measurer.scores(part, "old", measurer.trees.original)
    return scores + [measure() for _ in range(count - len(scores))]


def _links_to_copy(run: Run, trees: Trees, fault: CommandFailed) -> list[str]:
    """The linked data that a failed command may have needed to write, such as an old checkpoint."""
    source, linked = Path(run.task.source), trees.codebase.linked_data
    denials = "\n".join(filter(DENIED.search, fault.output.splitlines()))
    sizes = {
        place: (source / place).stat().st_size for place in linked if (source / place).is_file()
    }

    def if_they_fit(files: list[str]) -> list[str]:
        return files if sum(sizes[place] for place in files) <= MOST_BYTES else []

    if named := [place for place in linked if has_word(denials, Path(place).name)]:
        # A build or a training run that writes one file of a folder goes on to the others.
        folders = tuple(f"{place.partition('/')[0]}/" for place in named)
        return sorted({*named, *if_they_fit([each for each in sizes if each.startswith(folders)])})
    if f"{source}/" in denials:  # A linked package may have followed a link to the untouched code.
        return [place for place in linked if trees.original[place][0] == "folder"]
    if not fault.exit_code:  # It ran out of time, or printed no score.
        return []
    named = [place for place in sizes if has_word(fault.output, Path(place).name)]
    return named or if_they_fit(list(sizes))


def _explanation(fault: CommandFailed) -> str:
    limits = (
        "Your commands run in a copy of your folder, with a home of their own, and each part of a "
        "pipeline must succeed. --read PATH, --env NAME and --network give them more."
    )
    return "\n".join(
        [f"The untouched code must pass first. {fault.in_full}", *(fault.advice or [limits])]
    )


def _build_note(benchmark: Benchmark) -> str:
    places = (
        shape.removeprefix("work/").replace("scratch/home/", "~/") for shape in benchmark.build
    )
    tops = {"/".join(place.split("/")[: 3 if place[0] == "~" else 1]) for place in places}
    first = " The run that builds is not counted." if benchmark.needs_warm_up else ""
    return f"The score command's build is kept between its repeats: {some(sorted(tops))}.{first}"


def _brief(run: Run, trees: Trees, baseline: Baseline, benchmark: Benchmark) -> str:
    kind, content = trees.original.get("description.md", ("", ""))
    brief = prompt(
        "codebase",
        run=run,
        description=describe(trees.snapshots.content(content), None) if kind == "file" else "",
        top=some((place for place in sorted(trees.original) if "/" not in place), _MOST_NAMED),
        editable=some(trees.editable(), _MOST_NAMED),
        has_git=bool(trees.git_files),
        baseline=baseline,
        unit=benchmark.unit,
    )
    return brief + "\n"
