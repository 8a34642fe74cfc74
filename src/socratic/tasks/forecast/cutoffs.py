"""Choose a forecast's cut-offs, and say which rows are scored after each."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from socratic.run.errors import InputError
from socratic.tasks.forecast.forecast import Forecast
from socratic.tasks.forecast.seasons import seasonal_naive
from socratic.tasks.forecast.times import find_times
from socratic.tasks.reading.table import Table
from socratic.tasks.scoring.metrics import Array
from socratic.tasks.sealing.split import HOLDOUT, TRAINING, UNUSED, VALIDATION, codes_of

_MOST_CUTOFFS = 5  # For validation, and as many for the holdout.
_ENOUGH_ROWS = 100
_FEWEST_GROUPS = 5


def plan_forecast(rows: Table, time: str, series: list[str], horizon: int) -> Forecast:
    """For these labelled rows. The latest windows are the holdout's, and those before validation's.

    A part gets one more cut-off while it has too few rows and half of the periods stay to train.
    """
    times = find_times(rows.column(time), time)
    forecast = Forecast(horizon, time, series, times, [], [], 0)
    forecast.require_one_row_each(rows)
    steps, first = _steps_and_starts(forecast, rows)
    span = int(steps.max()) + 1
    cutoffs, sizes, end = list[int](), list[int](), span - 1
    while len(cutoffs) < 2 * _MOST_CUTOFFS and (cutoff := end - horizon) + 1 >= max(horizon, 2):
        if size := int(((first <= cutoff) & (steps > cutoff) & (steps <= end)).sum()):
            cutoffs.append(cutoff)
            sizes.append(size)
        end = int(steps[steps <= cutoff].max())  # No window lies wholly in a gap.
    if len(cutoffs) < 2:
        raise InputError(
            f"{rows.file} spans {times.length(span)}, and --horizon {horizon} needs at least "
            f"{2 * horizon + max(horizon, 2)} with rows: {horizon} each for validation and the "
            "holdout, and some to train on. Give a shorter --horizon, or more of the past."
        )
    count = 1
    while (
        min(sum(sizes[:count]), sum(sizes[count : 2 * count])) < _ENOUGH_ROWS
        and 2 * (count + 1) <= len(cutoffs)
        and 2 * (cutoffs[2 * count + 1] + 1) >= span
    ):
        count += 1
    validation, holdout = sorted(cutoffs[count : 2 * count]), sorted(cutoffs[:count])
    return replace(forecast, validation=validation, holdout=holdout, last=span - 1)


def parts_and_groups(forecast: Forecast, rows: Table) -> tuple[Array, Array]:
    """Each row's part, and its group for the intervals: a series' errors in a window go together.

    A series is scored only from the first cut-off by which it has a row, as only then could one
    ask for its next periods. Its earlier rows still train the later fits.
    """
    steps, first = _steps_and_starts(forecast, rows)
    parts = np.where(steps <= forecast.validation[0], TRAINING, UNUSED)
    windows = np.zeros(len(rows), int)
    for part, cutoffs in ((VALIDATION, forecast.validation), (HOLDOUT, forecast.holdout)):
        for cutoff in cutoffs:
            is_scored = (first <= cutoff) & (steps > cutoff) & (steps <= cutoff + forecast.horizon)
            parts[is_scored], windows[is_scored] = part, cutoff
    groups = codes_of(zip(forecast.series_of(rows), windows.tolist(), strict=True))
    has_enough = len(np.unique(groups[parts == HOLDOUT])) >= _FEWEST_GROUPS
    return parts, groups if has_enough else np.arange(len(rows))


def yardstick(forecast: Forecast, rows: Table, values: Array) -> tuple[Array, Array]:
    """For each row in a window: how many steps ahead it is, and its seasonal naive forecasts.

    `values` and the forecasts have a row for each target.
    """
    steps, series = forecast.steps(rows), forecast.series_of(rows)
    ahead, naive = np.zeros(len(rows), int), np.zeros_like(values)
    for cutoff in (*forecast.validation, *forecast.holdout):
        window = forecast.window(cutoff, steps)
        ahead[window] = [steps[place] - cutoff for place in window]
        wanted = [(series[place], steps[place]) for place in window]
        for target, known in enumerate(values.tolist()):
            history: dict[Hashable, dict[int, float]] = defaultdict(dict)
            for each, step, value in zip(series, steps, known, strict=True):
                if step <= cutoff:
                    history[each][step] = value
            naive[target, window] = seasonal_naive(history, wanted, forecast.times.period.season)
    return ahead, naive


def _steps_and_starts(forecast: Forecast, rows: Table) -> tuple[Array, Array]:
    """For each row: its step, and the step at which its series begins."""
    steps, series = np.array(forecast.steps(rows)), codes_of(forecast.series_of(rows))
    first = np.full(series.max() + 1, steps.max())
    np.minimum.at(first, series, steps)
    return steps, first[series]
