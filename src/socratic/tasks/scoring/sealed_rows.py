"""One sealed part's labels: how they are stored, and how predictions are measured on them."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from socratic.run.folder import RunFolder
from socratic.tasks.reading.table import Table, read_clean
from socratic.tasks.scoring import own_metric
from socratic.tasks.scoring.metrics import Array, Weighted, metric_of
from socratic.tasks.scoring.submission import Guesses, read_guesses
from socratic.tasks.task import SAMPLE, Target, Task

Part = Literal["validation", "holdout"]
PARTS: tuple[Part, ...] = ("validation", "holdout")


def seal(
    folder: RunFolder,
    part: Part,
    rows: Array,
    truth: Array,
    groups: Array,
    weights: Array | None,
    **more: Any,
) -> None:
    """Store a part: its rows' places in the sample, their labels (a row a target) and the rest."""
    folder.sealed.mkdir(parents=True, exist_ok=True)
    groups = np.unique(groups, return_inverse=True)[1]
    more |= {} if weights is None else {"weights": weights}
    np.savez(folder.sealed / f"{part}.npz", rows=rows, truth=truth, groups=groups, **more)


@dataclass(frozen=True)
class SealedRows:
    folder: RunFolder
    task: Task
    places: Array  # Where the rows are in the sample.
    truths: list[Array]  # For each target: numbers, or classes by their index.
    groups: Array
    weights: Array | None
    # In a forecast: each row's periods after its cut-off, and the seasonal naive's answers.
    ahead: Array | None = None
    naive: Array | None = None

    @classmethod
    def load(cls, folder: RunFolder, part: Part, task: Task | None = None) -> Self:
        task = task or Task.load(folder)
        with np.load(folder.sealed / f"{part}.npz") as stored:
            truths = [
                truth.astype(int) if target.classes else truth
                for target, truth in zip(task.targets, stored["truth"], strict=True)
            ]
            optional = map(stored.get, ("weights", "ahead", "naive"))
            return cls(folder, task, stored["rows"], truths, stored["groups"], *optional)

    @cached_property
    def sample(self) -> Table:
        return read_clean(self.folder.rows / SAMPLE)

    def guesses(self, submission: Path) -> Guesses:
        """A submission's predictions for these rows."""
        return [guess[self.places] for guess in read_guesses(submission, self.sample, self.task)]

    def measure(self, guesses: Guesses) -> Weighted:
        """The mean score over the targets, as a function of how often each row counts."""
        each = list(map(self._measure, self.task.targets, self.truths, guesses))
        return lambda counts: sum(measure(counts) for measure in each) / len(each)

    def value(self, guesses: Guesses) -> float:
        return self.measure(guesses)(np.ones(len(self.groups)))

    def value_or_nan(self, guesses: Guesses) -> float:
        """For guesses that we made up, on which the user's own metric may well fail."""
        try:
            return self.value(guesses)
        except own_metric.MetricFailed:
            return math.nan

    def yardstick(self) -> Guesses:
        """What a model must beat: the sample's constant guess, or the seasonal naive forecast."""
        if self.naive is not None:
            return list(self.naive)
        return self.guesses(self.folder.rows / SAMPLE)

    def right_answers(self, like: Guesses | None = None) -> Guesses:
        """Guesses that predict the truth. A probability is as high as the highest in `like`."""
        return self._predicting(self.truths, like)

    def wrong_answers(self, like: Guesses) -> Guesses:
        """Guesses that predict the next class, or another row's number."""
        random = np.random.default_rng(0)
        others = [
            (truth + 1) % len(target.classes) if target.classes else random.permutation(truth)
            for target, truth in zip(self.task.targets, self.truths, strict=True)
        ]
        return self._predicting(others, like)

    def _predicting(self, values: list[Array], like: Guesses | None) -> Guesses:
        if metric_of(self.task).takes != "probabilities":
            return values
        sure = max(guess.max() for guess in like) if like else 1 - 1e-9
        sizes = [len(target.classes) for target in self.task.targets]
        return [
            np.where(classes[:, None] == np.arange(size), sure, (1 - sure) / (size - 1))
            for classes, size in zip(values, sizes, strict=True)
        ]

    @cached_property
    def _own_metric(self) -> own_metric.Function:
        return own_metric.function_of(self.folder, self.task)

    def _measure(self, target: Target, truth: Array, guess: Array) -> Weighted:
        metric, weights = metric_of(self.task), self.weights
        of = (len(target.classes) == 2 and metric.of_positive) or metric.of
        if of is None:
            return self._own_metric.measure(target, truth, guess, weights)
        score = of(truth, guess)
        if weights is None:
            return score
        return lambda counts: score(counts * weights) if counts @ weights else math.nan
