"""A forecast's baseline, the seasonal naive: each value is that of one season before.

`python baseline.py fit` saves under model/, and `predict` writes submission.csv. `baseline.json`
names the columns and the period.
"""

import csv
import json
import re
import sys
from collections import defaultdict
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from socratic.tasks.forecast.seasons import Period, seasonal_naive
else:
    from seasons import Period, seasonal_naive

SAVED = Path("model/history.json")
TASK: dict[str, Any] = json.loads(Path("baseline.json").read_bytes())
PERIOD = Period(**TASK["period"])


@cache
def step_of(cell: str) -> int:
    if not (form := TASK["format"]):
        return PERIOD.step(float(cell))
    if "%q" in form:
        year, quarter = map(int, re.findall(r"\d+", cell))
        return PERIOD.step(datetime(year, 3 * quarter - 2, 1))
    try:
        return PERIOD.step(datetime.strptime(cell.strip(), form))
    except ValueError:  # Such as a midnight that a spreadsheet wrote without its time.
        from dateutil.parser import parse

        return PERIOD.step(parse(cell, dayfirst=form.find("%d") < form.find("%m")))


def read(path: str) -> list[dict[str, str]]:
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def series_and_step(row: dict[str, str]) -> tuple[str, int]:
    return "\0".join(row[name] for name in TASK["series"]), step_of(row[TASK["time"]])


def fit() -> None:
    """Keep each series' latest row for each point of the season."""
    rows = sorted(read("data/train.csv"), key=series_and_step)
    latest = {}
    for row in rows:
        series, step = series_and_step(row)
        latest[series, step % PERIOD.season] = series, step, [row[n] for n in TASK["targets"]]
    SAVED.parent.mkdir(exist_ok=True)
    SAVED.write_text(json.dumps(list(latest.values())))


def predict() -> None:
    rows, saved = read("data/test.csv"), json.loads(SAVED.read_bytes())
    key = next(iter(rows[0]))
    columns: list[list[Any]] = [[row[key] for row in rows]]
    for target in range(len(TASK["targets"])):
        history: dict[Any, dict[int, float]] = defaultdict(dict)
        for series, step, values in saved:
            history[series][step] = float(values[target])
        columns.append(seasonal_naive(history, map(series_and_step, rows), PERIOD.season))
    with Path("submission.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([[key, *TASK["targets"]], *zip(*columns, strict=True)])


if __name__ == "__main__":
    csv.field_size_limit(2**31 - 1)
    {"fit": fit, "predict": predict}[sys.argv[1]]()
