"""How much sooner four workers finish than one, with experiments that only sleep.

    uv run python tests/benchmarks/workers.py

The real CLI runs against scripted models that answer at once. Each time is the run's own running
time at its last result. The delivery that follows uses no worker.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from lab import WRITE, Lab, call, propose, together

from socratic.run.result import read_result

LENGTHS = (4, 8, 16, 32)  # Seconds.


def seconds_for(workers, lengths):
    script = [
        reply
        for length in lengths
        for reply in (
            together(WRITE, propose()),
            call("run_experiment", command=f"sleep {length}; python model.py 3"),
        )
    ]
    with tempfile.TemporaryDirectory() as root, Lab(Path(root)) as lab:
        search = {"search": "tree", "workers": workers, "experiments": len(lengths)}
        flags = lab.serve(script).flags(target="y", metric="rmse", **search)
        command = [sys.executable, "-m", "socratic", "research", lab.table]
        command += ["--no-ensemble", "--no-baseline", "--no-closing-review"]
        subprocess.run([*command, *flags], check=True, capture_output=True)
        seconds = lab.events("experiment")[-1]["seconds"]
        statuses = [each["status"] for each in read_result(lab.folder)["experiments"]]
    assert statuses == ["scored"] * len(lengths)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=8, help="experiments of each length")
    lengths = list(LENGTHS) * parser.parse_args().each
    random.Random(0).shuffle(lengths)
    print(f"{len(lengths)} experiments that sleep {sum(lengths)} s in all", flush=True)
    four = seconds_for(4, lengths)
    print(f"four workers: {four:.1f} s", flush=True)
    one = seconds_for(1, lengths)
    print(f"one worker: {one:.1f} s\nratio: {four / one:.3f} (goal: at most 0.3)")


if __name__ == "__main__":
    main()
