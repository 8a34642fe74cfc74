"""The harness's own time for an experiment on a worker.

    uv run python tests/benchmarks/worker_time.py

A tree search with one worker runs against scripted models. The experiments are a line of awk, which
costs about 2 ms, so the rest is the harness's. The Scientist has 200 MB of packages installed.
"""

import argparse
import resource
import sys
import tempfile
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from lab import Lab, bash, call, propose, write_table

from socratic.api import runner

PREDICT = (
    "awk -F, -v slope=$(cat model/slope) "
    """'NR == 1 {print "id,y"} NR > 1 {print $1 "," slope * $2}' data/test.csv > submission.csv"""
)
INSTALL = (
    "cd $(python -c 'import site; print(site.getsitepackages()[0])'); mkdir large; "
    "head -c 200000000 /dev/zero | split -b 100000 -a 3 - large/"
)


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(slopes, rows):
    """For each experiment, the seconds and the CPU seconds from its launch to its result."""
    script, marks = [bash(INSTALL)], []
    for slope in slopes:
        fit = f"mkdir -p model; echo {slope} > model/slope; {PREDICT}"
        script += [propose(), call("run_experiment", command=fit, predict=PREDICT)]

    def mark(event):
        if event["kind"] in ("launch", "experiment"):
            marks.append((event["seconds"], children_cpu()))

    with tempfile.TemporaryDirectory() as root, Lab(Path(root)) as lab:
        table = write_table(Path(root, "table.csv"), rows)
        search = {"search": "tree", "experiments": len(slopes), "ensemble": False, "network": True}
        settings = lab.serve(script).settings(**search)
        result = runner.start("research", str(table), settings, runner.Audience(mark))
    assert [each["status"] for each in result["experiments"]] == ["scored"] * len(slopes)
    pairs = zip(marks[::2], marks[1::2], strict=True)
    return [(end[0] - start[0], end[1] - start[1]) for start, end in pairs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000, help="of the table (2,000)")
    gains, losses = [1, 1.4, 1.8, 2.2, 2.6, 3], [0.9, 0.8, 0.7, 0.6, 0.5, 0.4]
    times = measure(gains + losses, parser.parse_args().rows)
    for name, part in (("a new best", times[: len(gains)]), ("any other", times[len(gains) :])):
        seconds, cpu = map(median, zip(*part, strict=True))
        print(f"{name}: {seconds:.2f} s, {cpu:.2f} CPU s in the worker (goal: 1 s)")


if __name__ == "__main__":
    main()
