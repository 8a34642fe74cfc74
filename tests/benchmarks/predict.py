"""What `socratic predict` costs beside the model: `python tests/benchmarks/predict.py FOLDER`.

The runs are made once, in FOLDER, by a scripted Scientist. Its model adds up the numeric columns.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from lab import Lab, call, propose

MOST_EXTRA_SECONDS, MOST_TIMES_THE_CPU, MOST_TIMES_THE_MEMORY = 0.6, 2, 1.5
MODEL = """\
import pandas as pd
rows = pd.read_csv("data/test.csv", index_col="id")
y = rows.select_dtypes("number").sum(axis=1) + (rows.city == "Lyon")
(y + (rows.day.str[-1] == "1")).rename("y").to_csv("submission.csv")
"""
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1]).to_csv(sys.argv[2], index=False)"
# What the call adds to a program that has its DataFrame already.
FROM_PYTHON = "import sys, pandas, socratic; rows = pandas.read_csv(sys.argv[2]); "
CALL = "socratic.predict(sys.argv[1], rows)"


def table(rows: int, columns: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(rows, columns - 3)).round(4)
    frame = pd.DataFrame(numbers).add_prefix("x")
    days = pd.date_range("2023-01-01", periods=500).strftime("%Y-%m-%d")
    others = {
        "count": random.integers(3, size=rows),
        "city": random.choice(["Lyon", "Nice", "Metz"], rows),
        "day": random.choice(days, rows),
        "y": numbers.sum(axis=1) + random.normal(size=rows),
    }
    return pd.concat([frame, pd.DataFrame(others)], axis=1).rename_axis("id")


def trained(home: Path, rows: int, columns: int) -> Path:
    with Lab(home / f"{rows}x{columns}") as lab:
        if not lab.folder.predictor.exists():
            shutil.rmtree(lab.root, ignore_errors=True)
            lab.root.mkdir(parents=True)
            table(rows, columns, 0).to_csv(lab.root / "table.csv")
            experiment = call("run_experiment", command="true", predict="python model.py")
            lab.serve([call("write_file", path="model.py", content=MODEL), propose(), experiment])
            lab.research(split="random", baseline=False, closing_review=False)
    return lab.out


class Cost(NamedTuple):
    seconds: float  # On the CPU, of all of a command's processes.
    largest: float  # The peak memory of one process, in MB.
    together: float  # The peak of their sum.


def cost(*command: object, cwd: Path | None = None) -> Cost:
    process, largest, together = subprocess.Popen(list(map(str, command)), cwd=cwd), 0, 0
    parent = psutil.Process(process.pid)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(psutil.Error):
            sizes = [each.memory_info().rss for each in (parent, *parent.children(recursive=True))]
            largest, together = max(largest, *sizes), max(together, sum(sizes))
        time.sleep(0.05)
    process.returncode = ended[1]
    assert ended[1] == 0, command
    return Cost(ended[2].ru_utime + ended[2].ru_stime, largest / 1e6, together / 1e6)


def one_row(home: Path, rows: int, columns: int) -> bool:
    run, new = trained(home, rows, columns), home / "data/test.csv"
    new.parent.mkdir(exist_ok=True)
    table(1, columns, 1).drop(columns="y").to_csv(new)
    python = sys.executable

    def seconds() -> list[float]:
        loaded = cost(python, "-c", FROM_PYTHON, run, new).seconds
        return [
            cost(python, run / "best/model.py", cwd=home)[0],
            cost("sh", run / "best/predict.sh", new, "--out", home / "a.csv")[0],
            cost(python, "-m", "socratic", "predict", run, new, "--out", home / "a.csv")[0],
            cost(python, "-c", FROM_PYTHON + CALL, run, new).seconds - loaded,
        ]

    own, *others = map(statistics.median, zip(*(seconds() for _ in range(5)), strict=True))
    added = " | ".join(f"{each - own:+.2f} s" for each in others)
    print(f"| {rows:,} rows, {columns:,} columns | {own:.2f} s | {added} |", flush=True)
    return max(others) - own <= MOST_EXTRA_SECONDS


def million_rows(home: Path) -> bool:
    run, new, python = trained(home, 10_000, 10), home / "million.csv", sys.executable
    table(1_000_000, 10, 1).drop(columns="y").to_csv(new)
    seconds, memory, _ = cost(python, "-c", PANDAS, new, home / "copy.csv")
    print(f"| pandas reads and writes them | {seconds:.1f} s | {memory:.0f} MB | {memory:.0f} MB |")
    commands = {
        "`socratic predict`": ["-m", "socratic", "predict", run, new, "--out", home / "a.csv"],
        "pandas reads them, then `socratic.predict`": ["-c", FROM_PYTHON + CALL, run, new],
    }
    met = True
    for name, command in commands.items():
        ours = cost(python, *command)
        ratios = ours.seconds / seconds, ours.largest / memory, ours.together / memory
        print(f"| {name} |", *(f"{ratio:.2f} times |" for ratio in ratios), flush=True)
        met &= ratios[0] <= MOST_TIMES_THE_CPU and ratios[1] <= MOST_TIMES_THE_MEMORY
    return met


def main(home: Path) -> int:
    print("| One row, trained on | The model's script | `best/` | The command | From Python |")
    print("|---|---|---|---|---|")
    met = [one_row(home, *shape) for shape in [(10_000, 10), (1_000_000, 10), (300, 6_000)]]
    print("\n| A million rows | CPU | The largest process | All together |\n|---|---|---|---|")
    return 0 if million_rows(home) and all(met) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute()))
