"""Small made-up tasks, and a view of a run prepared from one."""

import csv
import random
from dataclasses import dataclass
from datetime import date, timedelta

from socratic.run.folder import RunFolder
from socratic.run.settings import Settings
from socratic.tasks.prepare import prepare
from socratic.tasks.task import Task


def homes(count=100, first=1, seed=0):
    draw = random.Random(seed)
    return [
        {
            "id": str(first + row),
            "day": str(date(2023, 1, 1) + timedelta(draw.randrange(400))),
            "city": draw.choice(["Zürich", "Köln", "Ames, IA", "NA", "None"]),
            "size": f"{draw.uniform(20, 3000):.2f}",
            "sold": draw.choice(["yes", "no"]),
            "price": f"{draw.uniform(100, 9000):.2f}",
        }
        for row in range(count)
    ]


def without(rows, *names):
    return [{name: cell for name, cell in row.items() if name not in names} for row in rows]


def save(path, rows, encoding="utf-8", **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def load(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def column(rows, name):
    return [row[name] for row in rows]


@dataclass
class Run:
    task: Task
    folder: RunFolder

    def table(self, name):
        """The Scientist's table, or for `test` and its sample, the rows that are scored."""
        is_scored = name in ("test", "sample_submission") and self.task.labelled
        return load((self.folder.rows if is_scored else self.folder.data) / f"{name}.csv")

    def submit(self, predict, name="submission", data=None):
        """A submission with the cells that `predict` gives for each test row."""
        rows = load(data / "test.csv") if data else self.table("test")
        cells = [dict([next(iter(row.items()))]) | predict(row) for row in rows]
        return save(self.folder.workspace / f"{name}.csv", cells)

    def warned(self, *words):
        return any(all(word in line for word in words) for line in self.task.warnings)


def run_on(source, out=None, **settings):
    folder = RunFolder(out or source.with_name(f"run of {source.name}"))
    return Run(prepare(source, Settings(**settings), folder), folder)


def run_rows(home, rows, **settings):
    return run_on(save(home / "table.csv", rows), **settings)
