"""Choose the experiments that predict for the user, and refit them on all labelled rows."""

import json
from dataclasses import dataclass, field

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.delivery import checks, ensemble
from socratic.experiments.delivery.fresh_run import MODEL, FreshRun, OutOfTime, RunFailed
from socratic.experiments.delivery.predictor import Member, Predictor, recipe_of, refit_of
from socratic.experiments.stored_code import Recipe
from socratic.run.deadline import Stopped
from socratic.run.events import Note
from socratic.run.folder import remove, write_whole
from socratic.run.state import Experiment

_MOST_MEMBERS = 5
_MOST_FAILURES = 5  # After these, only experiments that have already passed are considered.


@dataclass
class Selection:
    """Checks each experiment at most once, and only when it would be delivered."""

    run: Run
    log: EventLog
    budget: Budget
    after_error: bool  # Then no code is run, so only the checks of an earlier delivery count.
    faults: dict[int, str | None] = field(default_factory=dict)  # Of all that were checked.
    reproduced: dict[int, bool] = field(default_factory=dict)  # Of those where that is known.

    def predictor(self, experiments: list[Experiment], best: Experiment) -> Predictor | None:
        run, settings = self.run, self.run.settings
        # Others take the best's place only if it does not reproduce, and not for want of a refit.
        if self._fault(best, optional=False) and self.reproduced.get(best["id"]) is not False:
            return Predictor.alone(best, "training") if best["id"] in self.reproduced else None
        # Only sealed scores may choose among experiments, or measure a blend.
        measurable = run.task.scoring == "sealed" and not settings.holdout_command
        pool = {e["id"]: e for e in experiments if run.best([e]) and (measurable or e == best)}
        most = _MOST_MEMBERS if settings.ensemble else 1
        while True:  # Choose again, until all that are chosen have passed.
            numbers = [number for number, each in pool.items() if self._may_pass(each)]
            candidates = {number: run.folder.measured(number) for number in numbers}
            weights = ensemble.choose(run.folder, candidates, most)
            if not any(self._fault(pool[number], optional=True) for number in weights):
                break
        chosen = [each for each in experiments if each["id"] in weights]
        lead = run.best(chosen)
        members = [
            Member(recipe_of(e), weights[e["id"]], (refit_of(run.folder, e["id"]) / MODEL).is_dir())
            for e in sorted(chosen, key=lambda each: each != lead)
        ]
        return Predictor(members, "all") if members else None

    def _may_pass(self, experiment: Experiment) -> bool:
        if experiment["id"] in self.faults:
            return not self.faults[experiment["id"]]
        failures = sum(map(bool, self.faults.values()))
        return failures < _MOST_FAILURES and experiment.get("reproduced") is not False

    def _fault(self, experiment: Experiment, *, optional: bool) -> str | None:
        if (number := experiment["id"]) not in self.faults:
            try:
                self._check(experiment, optional=optional)
                self.faults[number] = None
            except (RunFailed, Stopped) as fault:
                self.faults[number] = str(fault) or "The run was stopped first."
                remove(refit_of(self.run.folder, number) / MODEL)
                if optional:
                    self.log.add(Note(f"Experiment {number} is left out. {self.faults[number]}"))
        return self.faults[number]

    def _check(self, experiment: Experiment, *, optional: bool) -> None:
        """Reproduce it, if that is still due and there is time, and refit it."""
        recipe, number = recipe_of(experiment), experiment["id"]
        home = refit_of(self.run.folder, number)
        if (known := experiment.get("reproduced")) is not None:
            self.reproduced[number] = known
        if known is False:
            raise checks.not_reproduced(experiment.get("reproduction_fault"))
        passed = home / "passed.json"
        if passed.exists() and (stored := json.loads(passed.read_bytes()))["recipe"] == recipe:
            if stored["reproduced"]:
                self.reproduced[number] = True
            return
        if self.after_error:
            raise RunFailed("The run ended on an error.")
        left = self.budget.seconds_left(reserve=False)
        has_time = left > (2 if known else 3) * recipe["duration"]
        if left < recipe["duration"] or (optional and not has_time):
            raise RunFailed("Too little of --hours was left.")
        self.log.add(Note(f"Running experiment {number} again on all the labelled rows."))
        if known is None and has_time and self.run.task.scoring == "sealed":
            self._reproduce(recipe)
        if predict_fault := checks.refit(self._fresh_run(recipe)):
            self.log.warn(
                f"The predict command of experiment {number} failed its check, so predicting "
                f"trains it again. {predict_fault}"
            )
        elif recipe["predict"]:
            (home / MODEL).mkdir(exist_ok=True)  # A rule that learns nothing saves nothing.
        write_whole(passed, json.dumps({"recipe": recipe, "reproduced": number in self.reproduced}))

    def _reproduce(self, recipe: Recipe) -> None:
        try:
            checks.reproduce(self._fresh_run(recipe))
        except OutOfTime:  # That says nothing of whether it would have.
            raise
        except RunFailed as fault:
            self.reproduced[recipe["id"]] = False
            raise checks.not_reproduced(fault) from None
        self.reproduced[recipe["id"]] = True

    def _fresh_run(self, recipe: Recipe) -> FreshRun:
        home = refit_of(self.run.folder, recipe["id"])
        return FreshRun(self.run, recipe, home, self.budget.seconds_left(reserve=False))
