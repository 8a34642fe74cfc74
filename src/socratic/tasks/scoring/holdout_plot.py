"""The holdout's predictions beside its labels, as the report plots them."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from socratic.run.folder import RunFolder
from socratic.tasks.scoring.metrics import Array
from socratic.tasks.scoring.own_metric import MetricFailed
from socratic.tasks.scoring.sealed_rows import SealedRows
from socratic.tasks.scoring.submission import Guesses

_MOST_TARGETS = 4
_MOST_POINTS = 500
_MOST_CLASSES = 10


def holdout_plots(folder: RunFolder, predictions: Path) -> list[dict[str, Any]]:
    """For each target: `points` of true and predicted value, or `counts` by pair of classes.

    A forecast begins with its score by `steps` ahead.
    """
    rows = SealedRows.load(folder, "holdout")
    each = list(zip(rows.task.targets, rows.truths, rows.guesses(predictions), strict=True))
    return [*_by_steps_ahead(rows, predictions)] + [
        {"target": target.name, "rows": len(truth)}
        | (_counts(target.classes, truth, guess) if target.classes else _points(truth, guess))
        for target, truth, guess in each[:_MOST_TARGETS]
    ]


def _by_steps_ahead(rows: SealedRows, predictions: Path) -> Iterator[dict[str, Any]]:
    """The score at each step, beside the seasonal naive's. None where a step's rows give none."""
    if not rows.task.forecast or rows.ahead is None:
        return
    steps = [rows.ahead == step + 1 for step in range(rows.task.forecast.horizon)]

    def scores(guesses: Guesses) -> list[float | None]:
        measure, found = rows.measure(guesses), [math.nan] * len(steps)
        for place, counts in enumerate(steps):
            with suppress(MetricFailed):
                found[place] = measure(counts.astype(float)) if counts.any() else math.nan
        return [score if math.isfinite(score) else None for score in found]

    plot = {"steps": scores(rows.guesses(predictions)), "naive": scores(rows.yardstick())}
    if any(score is not None for score in plot["steps"]):
        yield {"target": ", ".join(target.name for target in rows.task.targets), **plot}


def _points(truth: Array, guess: Array) -> dict[str, Any]:
    shown = np.random.default_rng(0).permutation(len(truth))[:_MOST_POINTS]
    return {"points": [[float(f"{truth[row]:.8g}"), float(f"{guess[row]:.8g}")] for row in shown]}


def _counts(classes: list[str], truth: Array, guess: Array) -> dict[str, Any]:
    """A row for each true class, and a column for each predicted one. Rare classes share one."""
    predicted = guess.argmax(axis=1) if guess.ndim > 1 else guess
    sizes = np.bincount(truth, minlength=len(classes))
    kept = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    names = [classes[index] for index in kept] + ["all others"] * (len(kept) < len(classes))
    place = np.full(len(classes), len(kept))
    place[kept] = np.arange(len(kept))
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (place[truth], place[predicted]), 1)
    return {"classes": names, "counts": counts.tolist(), "from_probabilities": guess.ndim > 1}
