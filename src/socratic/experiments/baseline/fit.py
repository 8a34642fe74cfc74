"""Running the baseline. It is fitted, scored and checked as an experiment is, under the number 0.

The fit on all columns is the one that agents are shown and research is compared with. If it is to
be delivered beside experiments, it is fitted again on only the columns that they read.
"""

import json
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from socratic.agents.run import Run
from socratic.experiments import stored_code
from socratic.experiments.baseline.columns_read import columns_read
from socratic.experiments.delivery.member import discard_refit
from socratic.experiments.delivery.needs import file_columns
from socratic.experiments.delivery.selection import planned
from socratic.experiments.program import OutOfTime, Program, ProgramFailed
from socratic.experiments.scorers.sealed import SealedScorer
from socratic.experiments.snapshots import Snapshots
from socratic.experiments.stored_code import Recipe
from socratic.run.deadline import Stopped
from socratic.run.events import Note
from socratic.run.folder import remove, write_whole
from socratic.run.prompts import prompt
from socratic.run.result import BASELINE
from socratic.run.state import Experiment
from socratic.tasks.forecast import seasons
from socratic.tasks.forecast.forecast import YARDSTICK
from socratic.tasks.reading.table import read_clean
from socratic.tasks.schema import Column, Schema
from socratic.tasks.scoring.metrics import metric_of
from socratic.tasks.task import TEST, TRAIN
from socratic.tools.sandbox.output import Outcome

SCRIPT = Path(__file__).with_name("script.py")
_FORECAST_SCRIPTS = {
    "baseline.py": SCRIPT.with_name("naive.py"),
    "seasons.py": Path(seasons.__file__),
}

_SHARE_OF_HOURS = 0.1  # For all of its fits together.
_METHOD = "a blend of fixed, cross-validated models"
_RECIPE = Recipe(
    id=BASELINE, command="python baseline.py fit", predict="python baseline.py predict", duration=0
)


def why_none(run: Run) -> str | None:
    """Why this task can have no baseline."""
    if run.task.scoring != "sealed":
        return "It needs a labelled table that is scored on sealed rows."
    if not input_columns(run):
        return "It reads a table's own columns, and no images or other files."
    return None


def last_fit(run: Run) -> Experiment | None:
    """The baseline as it was last fitted, unless the tables have changed since."""
    fit: Experiment | None = _stored(run, run.folder.sealed_record(BASELINE)).get("experiment")
    return fit


def fit_on_all_columns(run: Run) -> Experiment | None:
    fit: Experiment | None = _stored(run, run.folder.whole_baseline).get("experiment")
    return fit if run.settings.baseline else None


def is_outdated(run: Run) -> bool:
    """Whether it applies, and has not been tried on the tables as they are."""
    return not _stored(run, run.folder.whole_baseline) and not why_none(run)


def forget_failure(run: Run) -> bool:
    """Whether there was one. The next call then tries again."""
    if has_failed := _stored(run, run.folder.whole_baseline).get("experiment", True) is None:
        remove(run.folder.whole_baseline)
    return has_failed


def left_out(run: Run) -> list[str]:
    """The columns that its last fit was not given. A fit that a stop cut short names none."""
    given = _stored(run, run.folder.sealed_record(BASELINE)).get("columns")
    return [name for name in input_columns(run) if given and name not in given]


@dataclass
class Baseline(SealedScorer):
    """It never enters the Scientist's workspace: both of its steps run in a fresh folder."""

    _deadline: float = 0.0

    def on_all_columns(self) -> Experiment | None:
        """It is fitted once for each state of the tables. None if it does not apply, or fails."""
        run, home = self.run, self.run.folder.whole_baseline
        if not run.settings.baseline or why_none(run):
            return None
        if not _stored(run, home):
            self.log.add(Note("Fitting the baseline, which needs no language model.", doing=True))
            remove(run.folder.record(BASELINE))
            if fit := self._fit(input_columns(run)):
                self._write_record(fit)
            for old in (home, draft := home.with_suffix(".draft")):
                remove(old)
            shutil.copytree(run.folder.sealed_record(BASELINE), draft).rename(home)
        return fit_on_all_columns(run)

    def candidates(self, experiments: list[Experiment]) -> list[Experiment]:
        """What may be delivered: the experiments, and the baseline if it may be chosen."""
        with suppress(Stopped):
            whole = self.on_all_columns()
            if whole and self._may_be_chosen(whole, experiments):
                columns = input_columns(self.run)
                if not self.run.task.forecast:  # A series and its time cannot leak.
                    columns = columns_read(self.run, self.log, experiments, columns)
                if columns and (fit := self._fit(columns)):
                    return [*experiments, fit]
        return experiments

    def _may_be_chosen(self, whole: Experiment, experiments: list[Experiment]) -> bool:
        best = self.run.best(experiments)
        if not (best and best.get("reproduced")) or left_out(self.run) or self.run.task.forecast:
            return True
        return BASELINE in planned(self.run, [*experiments, whole])

    def time_limit(self, least: float = 0.01) -> float:
        left = min(self._deadline - time.monotonic(), self.budget.seconds_left(reserve=False))
        return max(min(left, self.run.settings.experiment_timeout), 0.01)

    def claimed(self, folder: Path | None = None) -> None:
        return None

    def _fit(self, columns: list[str]) -> Experiment | None:
        folder, began = self.run.folder, time.monotonic()
        home = folder.sealed_record(BASELINE)
        if (stored := _stored(self.run, home)).get("columns") == columns and stored["experiment"]:
            found: Experiment = stored["experiment"]
            return found
        remove(home)
        discard_refit(folder, BASELINE)
        spent = self.budget.baseline_seconds()
        allowed = self.run.settings.hours * 3600 * _SHARE_OF_HOURS - spent
        # The script aims at a quarter, and as much is kept for a refit. Checks need time too.
        self._deadline, fit = began + allowed * 0.75, None
        try:
            fit = self._measured(self._train(columns, min(allowed / 4, self.time_limit() / 2)))
        except OutOfTime:
            self.log.warn(
                "The baseline was cut off. It may take a tenth of --hours, and a step of it "
                "no longer than --experiment-timeout."
            )
        except ProgramFailed as fault:
            self.log.warn(f"The baseline failed. {_with_cure(str(fault))}")
        write_whole(folder.baseline_seconds, str(spent + time.monotonic() - began))
        facts = {"tables": self.run.task.version, "columns": columns, "experiment": fit}
        write_whole(home / "fit.json", json.dumps(facts))
        return fit

    def _train(self, columns: list[str], seconds: float) -> Outcome:
        folder = self.run.folder
        with TemporaryDirectory() as temp:
            scripts = _FORECAST_SCRIPTS if self.run.task.forecast else {"baseline.py": SCRIPT}
            for name, path in scripts.items():
                shutil.copyfile(path, Path(temp, name))
            described = json.dumps(describe(self.run, columns) | {"seconds": round(seconds, 1)})
            Path(temp, "baseline.json").write_text(described + "\n")
            source = Snapshots(folder).take(stored_code.source_snapshot(BASELINE), Path(temp))
        trainer = Program(self.run, _RECIPE | {"predict": ""}, source, self.time_limit)
        (log := folder.record(BASELINE) / "log.txt").parent.mkdir(parents=True, exist_ok=True)
        with trainer.running(read_clean(folder.data / TEST, 1), for_saving=True) as ran:
            trainer.require_success(ran)
            stored_code.take_fitted(folder, stored_code.fitted_snapshot(BASELINE), ran.folder)
            with log.open("ab") as file:
                file.write(f"[fit on {len(columns)} columns]\n".encode() + ran.log.read_bytes())
            return ran.outcome

    def _measured(self, trained: Outcome) -> Experiment:
        outcome = self.predict_sealed_rows(_RECIPE, trained)
        if outcome.ending():
            failure = OutOfTime if outcome.timed_out else ProgramFailed
            raise failure(f"{outcome.ending()} Its output ends: {outcome.output[-300:]}")
        recipe = _RECIPE | {"duration": round(outcome.seconds, 3)}
        found = self.check(recipe, self.measure(BASELINE, None), None)
        if found.fault:
            raise (OutOfTime if time.monotonic() > self._deadline else ProgramFailed)(found.fault)
        fit: Any = recipe | {
            "status": "scored",
            "hypothesis": f"It is {YARDSTICK if self.run.task.forecast else _METHOD}.",
            "validation": found.validation,
            "validation_interval": found.interval,
            "reproduced": found.reproduced,
        }
        measured: Experiment = fit | ({"evidence": found.evidence} if found.evidence else {})
        return measured

    def _write_record(self, fit: Experiment) -> None:
        folder = self.run.folder
        source = Snapshots(folder).load(stored_code.source_snapshot(BASELINE))
        stored_code.write_code(folder, BASELINE, source, {})
        text = prompt("baseline", baseline=fit, task=self.run.task)
        write_whole(folder.record(BASELINE) / "score.txt", text + "\n")


def describe(run: Run, columns: list[str]) -> dict[str, Any]:
    """What the script must know of the task, as `baseline.json` has it."""
    task, schema = run.task, Schema.load(run.folder.schema)
    if forecast := task.forecast:
        style = forecast.times.style
        return {
            "targets": [target.name for target in task.targets],
            "series": forecast.series,
            "time": forecast.time,
            "format": style and _for_reading(style.formats[forecast.times.order]),
            "period": vars(forecast.times.period),
        }
    train = read_clean(run.folder.data / TRAIN, 0)
    time_column = (
        train.find(task.split.columns[0]) if task.split and task.split.by == "time" else None
    )
    return {
        "targets": [vars(target) for target in task.targets],
        "metric": task.metric,
        "takes": metric_of(task).takes,
        "weight": train.find(run.settings.weight or ""),
        "group": train.find_all(task.split.group or task.split.also) if task.split else [],
        "group_is_new": bool(task.split and len(task.split.group) == 1 < len(columns)),
        "time": time_column in schema.columns and _described(time_column, schema),
        "columns": [_described(name, schema) for name in columns],
    }


def _described(name: Any, schema: Schema) -> dict[str, Any]:
    column: Column = schema.columns[name]
    if not column.dates:
        return {"name": name, "kind": column.kind}
    order, form = next(iter(column.dates.formats.items()))
    form = "mixed" if "%q" in form or column.dates.zone is not None else _for_reading(form)
    day_first = order == "dmy" and not re.match(r"\d{4}\D", column.dates.example)
    return {"name": name, "kind": "date", "format": form, "day_first": day_first}


def _for_reading(form: str) -> str:
    """`strptime` reads 4 as %d, any fraction as %f and any offset as %z."""
    return re.sub(r"%[-^39:]", "%", form)


def input_columns(run: Run) -> list[str]:
    """All that rows to predict have, except the id, the weight and the names of files."""
    if run.task.forecast:
        return run.task.forecast.keys
    rows = read_clean(run.folder.rows / TEST, 50)
    others = {*file_columns(run.folder, rows), rows.find(run.settings.weight or "")}
    return [name for name in rows.names[1:] if name not in others]


def _stored(run: Run, home: Path) -> dict[str, Any]:
    path = home / "fit.json"
    facts = json.loads(path.read_bytes()) if path.exists() else {}
    return facts if facts.get("tables") == run.task.version else {}


def _with_cure(fault: str) -> str:
    if missing := re.search(r"No module named '(\w+)", fault):
        return (
            f"The interpreter of --python lacks {missing[1]}. Install lightgbm, pandas and "
            "scikit-learn in it, or give --no-baseline."
        )
    return fault
