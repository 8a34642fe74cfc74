"""An attempt at an experiment: running, measuring and recording it, the same in either search."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from socratic.agents.journal import Tick
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments import code_changes, records, stored_code
from socratic.experiments.outputs import log_outputs, place_of
from socratic.experiments.program import ProgramFailed
from socratic.experiments.progress import experiments_left, with_exclusions
from socratic.experiments.scorers.scorer import Measurement, Scorer
from socratic.experiments.snapshots import Snapshots
from socratic.experiments.stored_code import Recipe
from socratic.run.errors import is_full_disk
from socratic.run.folder import write_whole
from socratic.run.prompts import clip, notice, prompt
from socratic.run.result import deciding_score, nearest_scored
from socratic.run.state import Attempt, Experiment, ResearchState, Update
from socratic.run.transcript import Event, read_events
from socratic.tools.sandbox import kernel, process

Command = Callable[[Tick], Any]  # Runs, and returns its outcome as JSON.

_OUTPUT_FOR_SOCRATES = 800


@dataclass
class Ending:
    """What came of an attempt."""

    outcome: process.Outcome
    found: Measurement
    rival: int | None = None  # The experiment that it was measured against.
    events: list[Event] = field(default_factory=list)  # A worker's, for the transcript.

    @classmethod
    def cut_off(cls, fault: str, seconds: float = 0) -> Self:
        return cls(process.Outcome(None, False, "", seconds, False), Measurement(fault=fault))

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = json.loads(path.read_bytes())
        outcome, found = stored.pop("outcome"), stored.pop("found")
        return cls(process.Outcome(**outcome), Measurement(**found), **stored)

    def save(self, path: Path) -> None:
        write_whole(path, json.dumps(asdict(self)))


def rival_of(attempt: Attempt, run: Run, experiments: list[Experiment]) -> Experiment | None:
    """What an attempt is measured against: the edit that it builds on, or else the best so far."""
    if run.task.measures_edits:
        parent: Experiment | None = nearest_scored(attempt["parents"], experiments)
        return parent
    return run.best([each for each in experiments if each["id"] != attempt["id"]])


def run_attempt(
    attempt: Attempt,
    scorer: Scorer,
    once: Callable[[Command], Any],
    recorded: Callable[[], list[Experiment]],
) -> Ending:
    """`once` runs the command, unless it had ended before a kill and need only be measured.

    `recorded` is asked only after the command, as other workers may have finished by then.

    A full disk stops the run, and a resume tries again. The second time, the attempt is taken for
    the cause and fails, or code that writes without end would stop every resume.
    """
    # These files are empty, so a full disk still takes them.
    first, second = (scorer.run.folder.own / f"disk-was-full-{count}" for count in (1, 2))
    try:
        if second.exists():
            ending = Ending.cut_off("The disk filled up twice while it ran. Write less to it.")
        else:
            ending = _run_and_measure(attempt, scorer, once, recorded)
    except OSError as error:
        if is_full_disk(error):
            with suppress(OSError):
                (second if first.exists() else first).touch()
        raise
    first.unlink(missing_ok=True)
    second.unlink(missing_ok=True)
    return ending


def _run_and_measure(
    attempt: Attempt,
    scorer: Scorer,
    once: Callable[[Command], Any],
    recorded: Callable[[], list[Experiment]],
) -> Ending:
    run, number, args = scorer.run, attempt["id"], attempt["args"]
    predict = args.get("predict", "").strip()
    recipe = Recipe(id=number, command=args["command"], predict=predict, duration=0)
    # Paused, the Python kernel cannot swap a file between its check and its reading.
    with kernel.paused(run.sandbox):
        outcome = process.Outcome(**once(lambda tick: asdict(scorer.run_experiment(recipe, tick))))
        if outcome.ending():
            return Ending(outcome, Measurement(fault=outcome.ending()))
        try:
            outcome = scorer.predict(recipe, outcome)
        except ProgramFailed as failed:
            return Ending(outcome, Measurement(fault=str(failed)))
        if outcome.ending():
            fault = f"Its `predict` command failed. {outcome.ending()}"
            return Ending(outcome, Measurement(fault=fault))
        rival, recipe["duration"] = rival_of(attempt, run, recorded()), outcome.seconds
        found = scorer.check(recipe, scorer.measure(number, rival), rival)
    return Ending(outcome, found, rival["id"] if rival else None)


def record_result(
    state: ResearchState, run: Run, log: EventLog, attempt: Attempt, ending: Ending
) -> tuple[str, Update]:
    """Store what came of an attempt and tell Socrates. Return the finding, and the update."""
    number = attempt["id"]
    # It can be excluded while a worker mends it, or after a kill that lost this step.
    (result,) = with_exclusions([_experiment(attempt, ending)], read_events(run.folder.inbox))
    earlier = [each for each in state["experiments"] if each["id"] != number]
    experiments = [*earlier, result]
    finding = records.close(run, result, run.best(earlier))
    if result["fault"]:
        Snapshots(run.folder).discard(stored_code.fitted_snapshot(number))
    records.write_overview(run, experiments, state["rejected"])
    log_outputs(run.folder, log, place_of(number))
    log.add_experiment(result)

    text = prompt(
        "experiment_memory",
        finding=finding,
        left=experiments_left(state | {"experiments": experiments}),
        command=result["command"],
        output=clip(ending.outcome.output.strip(), _OUTPUT_FOR_SOCRATES),
        changes=code_changes.since_review(run, number, attempt["review"]),
    )
    score = "failed" if result["fault"] else f"{dict(result)[deciding_score(run.task.scoring)]:.6g}"
    gist, code = f"experiment {number}: {score}", stored_code.code_snapshot(number)
    told = notice(text) | {"gist": gist, "code": code}
    return finding, {"experiments": experiments, "memory": [told]}


def _experiment(attempt: Attempt, ending: Ending) -> Experiment:
    review, found = attempt["review"], ending.found
    result: Experiment = {
        "id": attempt["id"],
        "session": attempt["session"],
        "approved": review["approved"],
        "rounds": review["rounds"],
        "status": "failed" if found.fault else "scored",
        "validation": found.validation,
        "validation_interval": found.interval,
        "claimed": found.claimed,
        "within_noise": found.within_noise,
        "hypothesis": review["plan"]["hypothesis"],
        "command": attempt["args"]["command"],
        "attempts": review["attempts"] + 1,
        "duration": round(ending.outcome.seconds, 3),
        "fault": found.fault,
        "predict": attempt["args"].get("predict", "").strip(),
        "reproduced": found.reproduced,
        "parents": attempt["parents"],
    }
    if found.edit:
        result["edit"] = found.edit
    if found.evidence:
        result["evidence"] = found.evidence
    return result
