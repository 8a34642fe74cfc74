"""Choose the experiments that predict for the user, and make each ready to be delivered."""

from dataclasses import dataclass, field
from functools import partial

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments import stored_code
from socratic.experiments.delivery import ensemble, member
from socratic.experiments.delivery.member import Member
from socratic.experiments.evidence import Copies, shuffle_columns, stored_evidence
from socratic.experiments.program import OutOfTime, ProgramFailed
from socratic.experiments.row_check import Batch, check_scored
from socratic.experiments.snapshots import Snapshots
from socratic.experiments.stored_code import Recipe, recipe_of
from socratic.run.deadline import Stopped
from socratic.run.events import Note
from socratic.run.result import name_of
from socratic.run.state import Experiment

_MOST_MEMBERS = 5
_MOST_FAILURES = 5  # After these, only experiments that have already passed are considered.
_LEAST_SECONDS = 30.0  # For a call of `predict`, however little of the run's time is left.


def planned(run: Run, experiments: list[Experiment]) -> dict[int, float]:
    """The weight of each experiment that would be delivered now. No code is run."""
    usable = [
        each for each in experiments if run.best([each]) and each.get("reproduced") is not False
    ]
    # Only sealed scores may choose among experiments, or measure a blend.
    if run.task.scoring != "sealed" or run.settings.holdout_command:
        return {best["id"]: 1.0} if (best := run.best(experiments)) and best in usable else {}
    measured = {each["id"]: run.folder.measured(each["id"]) for each in usable}
    return ensemble.choose(run.folder, measured, _MOST_MEMBERS if run.settings.ensemble else 1)


@dataclass
class Selection:
    """Checks and refits each experiment at most once, and only when it would be delivered."""

    run: Run
    log: EventLog
    budget: Budget
    no_refit: str | None = None  # Why nothing is to be trained, such as after an error.
    faults: dict[int, str] = field(default_factory=dict)  # Why each was left out.
    reproduced: dict[int, bool] = field(default_factory=dict)  # Of those whose row check is known.
    _members: dict[int, Member] = field(default_factory=dict)

    def choose(self, experiments: list[Experiment]) -> list[tuple[Member, float]]:
        """The members with their weights, the best first. Empty if none can be delivered."""
        while True:  # Choose again, until all that are chosen are ready.
            marked = [e if self._may_pass(e) else e | {"reproduced": False} for e in experiments]
            weights = planned(self.run, marked)
            if (members := self.ready(experiments, weights)) or not weights:
                return members

    def ready(
        self, experiments: list[Experiment], weights: dict[int, float]
    ) -> list[tuple[Member, float]]:
        """These members, the best first. Empty if one of them cannot be delivered."""
        chosen = [each for each in experiments if each["id"] in weights]
        lead = self.run.best(chosen)
        chosen.sort(key=lambda each: each is not lead)
        if not all(map(self._is_ready, chosen)):
            return []
        return [(self._members[each["id"]], weights[each["id"]]) for each in chosen]

    def leans_on(self, members: list[tuple[Member, float]]) -> dict[str, float] | None:
        """For the members' blend, as they were scored. None if that could not be measured."""
        if len(members) == 1:
            evidence = stored_evidence(self.run.folder, members[0][0].number)
            return evidence["leans_on"] if evidence else None
        copies = [
            Copies(
                Batch.scored(self.run, each.recipe, self._time_limit),
                uses_other_rows=each.uses_other_rows,
            )
            for each, _ in members
        ]
        if any(each.batch.program.is_slow for each in copies):
            return None
        blend = partial(ensemble.mix, self.run.task, weights=[weight for _, weight in members])
        try:
            self._require_time(0)
            return shuffle_columns(copies, blend).leans_on
        except (OutOfTime, Stopped):
            return None

    def _may_pass(self, experiment: Experiment) -> bool:
        number = experiment["id"]
        has_tries = len(self.faults) < _MOST_FAILURES
        return number not in self.faults and (has_tries or number in self._members)

    def _is_ready(self, experiment: Experiment) -> bool:
        if (number := experiment["id"]) not in self._members:
            try:
                self._members[number] = self._member(recipe_of(experiment))
                self.reproduced[number] = True
            except (ProgramFailed, Stopped) as fault:
                if not isinstance(fault, OutOfTime | Stopped):
                    self.reproduced[number] = False
                self.faults[number] = self.log.redact(str(fault)) or "The run was stopped first."
                if self.run.task.forecast and isinstance(fault, OutOfTime | Stopped):
                    self.faults[number] += (
                        " `socratic predict` or a resume fits it on all the rows."
                    )
                name = name_of(number, capital=True)
                self.log.add(Note(f"{name} is left out. {self.faults[number]}"))
        return number in self._members

    def _member(self, recipe: Recipe) -> Member:
        """The refit if it works, or else the scored model. One of them must pass the row check."""
        folder, number = self.run.folder, recipe["id"]
        member.discard_outdated_refit(self.run, number)
        if stored := Member.stored(folder, number):
            return stored
        scored = Batch.scored(self.run, recipe, self._time_limit)
        # A run of an older format stored no scored model, so there the refit is checked.
        if scored.program.recipe == recipe:
            self._check(scored)
        if self.run.task.forecast:  # The scored model lacks the latest periods, so it will not do.
            self._require_time(recipe["duration"])
            self.log.add(Note(f"Fitting {name_of(number)} for the holdout, and on all the rows."))
            return member.refit_forecaster(scored, recipe)
        try:
            self._require_time_to_refit(recipe)
            return member.refit(scored, recipe)
        except (ProgramFailed, Stopped) as fault:
            why = self.log.redact(str(fault)) or "The run was stopped first."
        self._check(scored)
        try:
            self._require_time(0)
            ready = member.as_scored(scored)
        except (OutOfTime, Stopped):
            ready = member.as_scored_unmeasured(scored)
        self.log.warn(
            f"{name_of(number, capital=True)} was not refitted on all labelled rows, so the model "
            f"that was scored is delivered. {why}"
        )
        return ready

    def _check(self, scored: Batch) -> None:
        recipe = scored.program.recipe
        if scored.program.is_slow and not self.run.folder.row_check(recipe["id"]).exists():
            self._require_time(recipe["duration"])
        check_scored(scored)

    def _require_time_to_refit(self, recipe: Recipe) -> None:
        if not Snapshots(self.run.folder).has(stored_code.refitted_snapshot(recipe["id"])):
            if self.no_refit:
                raise OutOfTime(self.no_refit)
            self._require_time(recipe["duration"])
            self.log.add(Note(f"Running {name_of(recipe['id'])} again on all the labelled rows."))

    def _require_time(self, seconds: float) -> None:
        if self.budget.seconds_left(reserve=False) < seconds:
            raise OutOfTime("Too little of --hours was left.")

    def _time_limit(self) -> float:
        left = max(self.budget.seconds_left(reserve=False), _LEAST_SECONDS)
        return min(2 * self.run.settings.experiment_timeout, left)
