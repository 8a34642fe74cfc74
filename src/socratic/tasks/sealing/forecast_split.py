"""Split a table under `--horizon`, and tell the user and the agents how it will be scored."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from socratic.run.errors import InputError
from socratic.run.settings import Settings
from socratic.tasks.forecast.cutoffs import parts_and_groups, plan_forecast
from socratic.tasks.forecast.forecast import YARDSTICK, Forecast
from socratic.tasks.reading.table import Table, some
from socratic.tasks.sealing.labelled import UNLABELLED, Labelled
from socratic.tasks.sealing.split import TRAINING, VALIDATION
from socratic.tasks.task import Split


def require_forecast_settings(settings: Settings) -> None:
    if settings.series and not settings.horizon:
        raise InputError("--series is for a forecast. Give --horizon and --time too.")
    if not settings.horizon:
        return
    if not settings.time:
        raise InputError("--horizon counts periods, so name the column of times with --time.")
    if settings.group:
        raise InputError("--horizon takes no --group. Name what tells series apart with --series.")
    others = {
        "--split random": settings.split == "random",
        "--scoring reported": settings.scoring == "reported",
        "--score-command": settings.score_command,
        "--holdout-command": settings.holdout_command,
    }
    if given := [flag for flag, is_given in others.items() if is_given]:
        raise InputError(f"--horizon scores at cut-offs of its own, so leave out {given[0]}.")


def split_for_forecast(task: Labelled, horizon: int) -> Labelled:
    time, series = str(task.roles.time), task.roles.series
    if task.targets[0].classes:
        raise InputError(
            f"--horizon forecasts numbers, and {task.metric.name} scores classes. Choose a "
            "--metric such as mae, or split by --time alone."
        )
    if lacking := [name for name in (*series, time) if name not in task.features]:
        raise InputError(
            f"Each row to forecast needs {some(lacking)}. Keep it in every table, and do not name "
            "it in --drop, --id or --weight."
        )
    places = np.flatnonzero(task.parts != UNLABELLED)
    rows = task.train.take(places)
    forecast = plan_forecast(rows, time, series, horizon)
    if task.test:
        _require_next_periods(task.test, forecast)
    parts, groups = task.parts.copy(), task.groups.copy()
    parts[places], groups[places] = parts_and_groups(forecast, rows)
    why = f"each score is for the {forecast.ahead} after a cut-off"
    task = replace(
        task, parts=parts, groups=groups, split=Split.of(time, why=why), forecast=forecast
    )
    task.require_scorable()
    return task


def _require_next_periods(test: Table, forecast: Forecast) -> None:
    times = test.column_if_any(forecast.time)
    rows = Table(test.file, [forecast.time], list(map(str.encode, times)))
    if fault := forecast.outside_window(rows):
        raise InputError(
            f"{fault} Give a --horizon that reaches them all, or leave those rows out."
        )


def notes(forecast: Forecast) -> Iterator[str]:
    cell_at, season = forecast.times.cell_at, forecast.times.period.season
    validation, holdout = (
        ", ".join(map(cell_at, c)) for c in (forecast.validation, forecast.holdout)
    )
    yield (
        f"The period is {forecast.times.length(1)}. Each score is for the {forecast.ahead} after "
        f"a cut-off: {validation} for validation, and {holdout} for the holdout."
    )
    before = f"the value {forecast.times.length(season)} before" if season > 1 else "its last value"
    yield f"The yardstick is {YARDSTICK}: for each series, {before}."


def unknown_columns(task: Labelled) -> list[str]:
    """The inputs whose future cells the user would have to know. With test rows, they do."""
    if not task.forecast or task.test:
        return []
    rows = task.train.take(np.flatnonzero(task.parts != UNLABELLED))
    known = task.forecast.known_ahead(rows, task.features)
    return [name for name in task.features if name not in known]


def brief_section(task: Labelled, forecast: Forecast) -> str:
    times, fits = forecast.times, len(forecast.validation)
    training, validation = (len(task.rows(part)) for part in (TRAINING, VALIDATION))
    series = f"each series, named by {some(forecast.series)}" if forecast.series else "one series"
    lines = [
        f"This is a forecast of {series}, for {forecast.ahead} ahead by {forecast.time!r}. An "
        "experiment is fitted on the rows up to a cut-off, and then predicts the rows of the "
        f"{forecast.ahead} after it, in any order. data/train.csv has the {training:,} rows up to "
        f"{times.cell_at(forecast.validation[0])}. `predict` gets no labels, so save under model/ "
        "all the history that it needs. A series may have gaps, or start late."
    ]
    if fits > 1:
        lines.append(
            f"One cut-off has too few rows, so validation has {fits}, with {validation:,} rows in "
            f"all. So each experiment costs {fits} fits: your command runs {fits - 1} more "
            f"time{'s' * (fits > 2)}, each with a longer data/train.csv, in a new folder that "
            "holds only your source files. You do not see what those runs print."
        )
    else:
        lines.append(f"Validation has that one cut-off, with {validation:,} rows.")
    lines.append(
        "What is delivered is fitted in the same way for as many later cut-offs, which give the "
        "holdout score. So take the cut-off from data/train.csv, and write no date into the code. "
        f"The yardstick is {YARDSTICK}."
    )
    if task.small_validation:
        lines.append("Validation is noisy: backtest on data/train.csv to choose between ideas.")
    return "## Split\n\n" + " ".join(lines)
