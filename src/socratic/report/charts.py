"""The geometry of the charts. Coordinates are percentages, so that a chart fits any width."""

import math
import statistics
from collections import defaultdict
from itertools import chain
from typing import NamedTuple

from socratic.report.grouping import PlanSection
from socratic.run.result import Result, best_experiment, parents_of


class Axes(NamedTuple):
    places: int  # How many evenly spaced positions the x axis has.
    ticks: list[float]  # Of the y axis, from its lowest value to its highest.

    def x(self, index: float) -> str:
        return f"{100 * (index + 0.5) / self.places:.2f}%"

    def y(self, score: float) -> str:
        low, high = self.ticks[0], self.ticks[-1]
        return f"{100 * min(max((high - score) / (high - low), 0), 1):.2f}%"

    def across(self, value: float) -> str:
        """Where a value lies on an x axis with the same ticks as the y axis."""
        return f"{100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]):.2f}%"

    def fits(self, score: float) -> bool:
        return self.ticks[0] <= score <= self.ticks[-1]

    def label(self, tick: float) -> str:
        step = self.ticks[1] - self.ticks[0]
        decimals = max(-math.floor(math.log10(step) + 1e-6), 0)
        return f"{tick:,.{decimals}f}" if decimals < 7 and abs(tick) < 1e7 else f"{tick:.6g}"

    @property
    def label_every(self) -> int:
        return int(_round_step(max(self.places / 12, 1)))


def axes_for(values: list[float], places: int) -> Axes:
    return Axes(places, _ticks(min(values), max(values)))


def score_axes(result: Result) -> Axes | None:
    """Axes for a run's scores by experiment, if it has any."""
    experiments, measured = result["experiments"], ("validation", "holdout")
    scores = [each[key] for each in experiments for key in (*measured, "claimed")]
    intervals = [each[f"{key}_interval"] or [] for each in experiments for key in measured]
    if not (values := [value for value in chain(scores, *intervals) if value is not None]):
        return None
    always_shown = [best_experiment(result).get(key) for key in measured]
    always_shown.append((result["baseline"] or {}).get("validation"))
    values = _without_outliers(values) + [value for value in always_shown if value is not None]
    low, high = min(values), max(values)
    constant = (result["constant"] or {}).get("validation")
    # A far-off constant guess would stretch the axis until all experiments look level.
    if constant is not None and low - (high - low) <= constant <= high + (high - low):
        values.append(constant)
    return axes_for(values, len(experiments))


def _without_outliers(values: list[float]) -> list[float]:
    """Leave extreme scores out of the axis range. They are drawn at the plot's edge."""
    middle = statistics.median_low(values)
    spread = max(statistics.median(abs(value - middle) for value in values), abs(middle) / 5)
    return [value for value in values if abs(value - middle) <= 10 * (spread or 1)]


def _ticks(low: float, high: float) -> list[float]:
    if math.isclose(low, high, rel_tol=1e-4, abs_tol=1e-100):
        margin = max(abs(low) / 10, 1e-3)
        low, high = low - margin, high + margin
    step = _round_step((high - low) / 6)
    first, last = math.floor(low / step - 0.01), math.ceil(high / step + 0.01)
    first = max(first, 0) if low >= 0 else first
    return [index * step for index in range(first, last + 1)]


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)


class Node(NamedTuple):
    column: int
    row: int
    parents: list[int]
    section: int  # The place of its plan in the report, from 1.
    hypothesis: str


def tree_of(sections: list[PlanSection]) -> dict[int, Node]:
    """By id, with those that are still running. Each stands beside its first parent."""
    begun = {
        event["id"]: (place, event)
        for place, section in enumerate(sections, 1)
        if (event := section.experiment or section.launch)
    }
    parents = {n: [p for p in parents_of(event) if p in begun] for n, (_, event) in begun.items()}
    children = defaultdict(list)  # Those of 0 are the drafts.
    for number in sorted(begun, reverse=True):
        children[parents[number][0] if parents[number] else 0].append(number)
    nodes, row, waiting = {}, 0, [(number, 0) for number in children[0]]
    while waiting:
        number, column = waiting.pop()
        place, event = begun[number]
        nodes[number] = Node(column, row, parents[number], place, event["hypothesis"])
        waiting += [(child, column + 1) for child in children[number]]
        if not children[number]:
            row += 1
    return nodes
