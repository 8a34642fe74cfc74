"""What the harness itself costs on a codebase of many files, with a scripted model.

    python tests/benchmarks/codebase.py 2000 20000

The score command prints the clock, so the time between two of its runs is the harness's own.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from lab import Lab, bash, propose
from repositories import RUN, commit, write

from socratic.experiments.reused_folder import discard

GOALS = {2_000: 0.3, 20_000: 1.5}  # Seconds for one measurement.
REPEATS = 6


def make_repository(root, files):
    lines = "".join(f"def function_{line}(x):\n    return x + {line}\n" for line in range(40))
    modules = {f"src/part{n // 50}/module{n}.py": f"# {n}\n{lines}" for n in range(files)}
    return commit(write(root, modules | {"src/size.py": "10"}))


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(lab, repository, command, **settings):
    lab.serve([bash("echo 5 > src/size.py"), propose(), RUN])
    flags = lab.flags(edit="src", score_command=command, experiments=1, **settings)
    before = cpu_seconds()
    command = [sys.executable, "-m", "socratic", "research", repository, "--minimize", *flags]
    done = subprocess.run(command, capture_output=True, text=True, input="")
    assert done.returncode == 0 and lab.folder.patch.exists(), done.stdout + done.stderr
    return cpu_seconds() - before


def measure(root, files):
    repository, clock = make_repository(root / "repository", files), root / "clock"
    score = "echo $(cat src/siz*).0$RANDOM"
    with Lab(root / "confined") as lab:
        cpu = run(lab, repository, score)
    with Lab(root / "timed") as lab:  # Unconfined, the command can keep a record.
        run(lab, repository, f"date +%s.%N >> {clock}; {score}", sandbox="none")
    last = map(float, clock.read_text().split()[-2 * REPEATS :])
    return statistics.median(after - before for before, after in pairwise(last)), cpu


def main():
    os.environ["SOCRATIC_CLOSING_REVIEW"] = "false"  # The script ends with its experiment.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=int, nargs="*", default=list(GOALS))
    print("| Files | One measurement, s | Goal | A run with one edit, CPU s |\n|---|---|---|---|")
    for files in parser.parse_args().files:
        with tempfile.TemporaryDirectory() as root:
            seconds, cpu = measure(Path(root), files)
            discard(Path(root))
        print(f"| {files:,} | {seconds:.2f} | {GOALS.get(files, '')} | {cpu:.1f} |", flush=True)


if __name__ == "__main__":
    main()
