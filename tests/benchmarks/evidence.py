"""What the evidence costs beside a boosted model's fit: `python tests/benchmarks/evidence.py`.

A scripted Scientist fits LightGBM to 100,000 rows and 200 columns, of which five carry the target.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from lab import Lab, call, propose

from socratic.experiments.scorers import sealed

ROWS, COLUMNS, MOST_SECONDS, MOST_SHARE = 100_000, 200, 10, 0.2
WEIGHTS = {"x3": 5, "x50": 4, "x99": 3, "x120": 2, "x199": 1}
MODEL = """\
import sys, lightgbm, pandas as pd
if sys.argv[1] == "fit":
    rows = pd.read_csv("data/train.csv", index_col="id")
    data = lightgbm.Dataset(rows.drop(columns="y"), rows.y)
    lightgbm.train({"verbose": -1, "num_threads": 1}, data, 200).save_model("model/trees.txt")
else:
    rows = pd.read_csv("data/test.csv", index_col="id")
    y = lightgbm.Booster(model_file="model/trees.txt").predict(rows, num_threads=1)
    pd.Series(y, rows.index, name="y").to_csv("submission.csv")
"""


def cpu_seconds() -> float:
    """Of this process and all that it has started, ended or not."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(each.cpu_times()[:4]) for each in family)


def timed(owner: object, name: str, costs: dict[str, tuple[float, float]]) -> None:
    function = getattr(owner, name)

    def wrapper(*arguments, **options):
        cpu, clock = cpu_seconds(), time.monotonic()
        result = function(*arguments, **options)
        costs[name] = cpu_seconds() - cpu, time.monotonic() - clock
        return result

    setattr(owner, name, wrapper)


def main() -> None:
    random, costs = np.random.default_rng(0), {}
    table = pd.DataFrame(random.normal(size=(ROWS, COLUMNS)).round(3)).add_prefix("x")
    table["y"] = table[list(WEIGHTS)] @ pd.Series(WEIGHTS) + random.normal(size=ROWS)
    for name in ("run_experiment", "predict"):
        timed(sealed.SealedScorer, name, costs)
    for name in ("check_scored", "measure_evidence"):
        timed(sealed, name, costs)
    with tempfile.TemporaryDirectory() as temp, Lab(Path(temp)) as lab:
        table.rename_axis("id").to_csv(lab.root / "table.csv")
        run = call("run_experiment", command="python m.py fit", predict="python m.py predict")
        wait = call("ask_human", question="Is that enough?")
        lab.serve([call("write_file", path="m.py", content=MODEL), propose(), run, wait])
        lab.research(split="random", experiments=2, baseline=False)
        print("Leans on:", lab.events("experiment")[0]["evidence"]["leans_on"])
    for name, (cpu, clock) in costs.items():
        print(f"{name:17} {cpu:5.1f} CPU s {clock:6.1f} s")
    goal = max(MOST_SECONDS, MOST_SHARE * costs["run_experiment"][0])
    sys.exit(0 if costs["measure_evidence"][0] <= goal else f"The goal is {goal:.1f} s.")


if __name__ == "__main__":
    main()
