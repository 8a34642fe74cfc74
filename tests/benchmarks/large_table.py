"""Time and memory to prepare a million rows: `python tests/benchmarks/large_table.py`."""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from socratic.run.folder import RunFolder
from socratic.run.settings import Settings
from socratic.tasks.prepare import prepare
from socratic.tasks.scoring.score import score
from socratic.tasks.task import SAMPLE

ROWS, COLUMNS = 1_000_000, 50
MOST_SECONDS, MOST_TIMES_THE_FILE = 30, 3
# The separator and the spelling of a cell. Short cells are the hard case for memory.
KINDS: dict[str, tuple[str, Callable[[float], str]]] = {
    "decimals": (",", lambda value: f"{value:.4f}"),
    "decimal commas": (";", lambda value: f"{value:.4f}".replace(".", ",")),
    "single digits": (",", lambda value: str(int(value * 1000) % 10)),
}


def write_table(path: Path, rows: int, kind: str) -> None:
    separator, spell = KINDS[kind]
    random = np.random.default_rng(0)
    cells = np.array([spell(value) for value in random.normal(size=100_000)], "O")
    with path.open("w") as file:
        print("id", *(f"x{n}" for n in range(COLUMNS - 2)), "y", sep=separator, file=file)
        for start in range(0, rows, 10_000):
            block = random.choice(cells, (10_000, COLUMNS - 1)).tolist()
            for number, row in enumerate(block, start):
                file.write(f"{number}{separator}{separator.join(row)}\n")


def measure(table: Path) -> tuple[float, float, int, float]:
    """Seconds to prepare, of which on the processor, bytes beyond start-up, seconds to score."""
    folder = RunFolder(table.parent / "run")
    before, start, processor = _peak(), time.perf_counter(), time.process_time()
    prepare(table, Settings(target="y", metric="rmse"), folder)
    prepared, processor, memory = time.perf_counter(), time.process_time() - processor, _peak()
    score(folder, folder.rows / SAMPLE, "validation")
    return prepared - start, processor, memory - before, time.perf_counter() - prepared


def _peak() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def main() -> int:
    print("| Cells | Rows | File | Prepare | On the CPU | Memory | Score |")
    print("|---|---|---|---|---|---|---|")
    met = True
    for kind, rows in [("decimals", ROWS // 10), *((kind, ROWS) for kind in KINDS)]:
        # A fresh process for each step, since a process's peak memory never falls.
        spawn = multiprocessing.get_context("spawn")
        pool = ProcessPoolExecutor(1, spawn, max_tasks_per_child=1)
        with tempfile.TemporaryDirectory() as home, pool:
            table = Path(home, "table.csv")
            pool.submit(write_table, table, rows, kind).result()
            seconds, processor, memory, scoring = pool.submit(measure, table).result()
            size = table.stat().st_size
        print(
            f"| {kind} | {rows:,} | {size / 1e6:.0f} MB | {seconds:.1f} s | {processor:.1f} s "
            f"| {memory / size:.1f} times the file | {scoring:.1f} s |",
            flush=True,
        )
        met &= seconds < MOST_SECONDS and memory < MOST_TIMES_THE_FILE * size
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
