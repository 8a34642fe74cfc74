"""What a run costs in time and space: `python tests/benchmarks/steps.py [--mini PYTHON]`.

The real CLI does tool steps, checkpointed and confined, against a scripted model that answers at
once. `--mini` names an interpreter with mini-swe-agent, which then does the same steps.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, pairwise, repeat
from pathlib import Path
from statistics import median

from instant_model import Exchange, InstantModel, Reply

STEP: Reply = ("bash", {"command": "head -c 1536 /dev/urandom | base64"})  # 2 KB of output.
STEPS_AN_EXPERIMENT = 50
SESSION = 3 * STEPS_AN_EXPERIMENT  # Steps before the Scientist forgets, by default.
PLAN_PARTS = ("hypothesis", "methodology", "expected_outcome")
_MINI = """
import sys, yaml
from minisweagent import package_dir
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel

url = {"api_base": sys.argv[1], "api_key": "none"}
model = LitellmModel(model_name="openai/scientist", model_kwargs=url, cost_tracking="ignore_errors")
config = yaml.safe_load((package_dir / "config" / "default.yaml").read_text())["agent"]
DefaultAgent(model, LocalEnvironment(), **config | {"step_limit": int(sys.argv[2]) + 1}).run("Go.")
"""


@dataclass
class Measured:
    first_request: float
    steps: list[float]
    exchanges: list[Exchange]
    checkpoint_bytes: int
    folder_bytes: int

    def step(self, first: int, last: int) -> float:
        """The median milliseconds from a reply to the next request, over those steps."""
        return 1000 * median(self.steps[first:last])

    def reuse(self, model: str, *, restarts: bool = False) -> float:
        """The share of a role's prompt bytes that repeat the start of its previous request."""
        sent = [e for e in self.exchanges if e.model == model and (restarts or not e.restart)]
        return sum(each.repeated for each in sent) / (sum(each.size for each in sent) or 1)


def measure_research(experiments: int, script: dict[str, Iterator[Reply]]) -> Measured:
    """Run `socratic research` on a small table, with these replies for each role."""

    def command(url: str, folder: Path) -> list[str]:
        draw = random.Random(0)
        rows = (f"{n},{draw.random():.4f},{draw.random():.4f}\n" for n in range(1000))
        (folder / "table.csv").write_text("id,x,y\n" + "".join(rows))
        flags = "--target y --metric rmse --model scientist --socrates-model socrates --out run"
        # The baseline's fit would come before the first request, and the default budget of tokens
        # would end a long run.
        flags += " --no-baseline --no-closing-review --max-tokens 1000000000"
        budget = ["--experiments", str(experiments), "--base-url", url]
        return [sys.executable, "-m", "socratic", "research", "table.csv", *flags.split(), *budget]

    return _measure(command, script)


def measure_socratic(steps: int) -> Measured:
    plan = dict.fromkeys(PLAN_PARTS, "As before. " * 20)
    cycle_of_work: list[Reply] = [
        *[STEP] * STEPS_AN_EXPERIMENT,
        ("propose_experiment", plan),
        ("run_experiment", {"command": "cp data/sample_submission.csv submission.csv"}),
    ]
    script = {"scientist": cycle(cycle_of_work), "socrates": repeat("[APPROVED]")}
    return measure_research(steps // STEPS_AN_EXPERIMENT, script)


def measure_mini(python: str, steps: int) -> Measured:
    return _measure(
        lambda url, _: [python, "-c", _MINI, url, str(steps)], {"scientist": repeat(STEP)}
    )


def _measure(
    command: Callable[[str, Path], list[str]], script: dict[str, Iterator[Reply]]
) -> Measured:
    with InstantModel(script) as model, tempfile.TemporaryDirectory() as scratch:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        arguments = command(model.url, Path(scratch))
        offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "MSWEA_GLOBAL_CONFIG_DIR": scratch}
        env = offline | {name: os.environ[name] for name in ("PATH", "HOME")}
        began = time.perf_counter()
        subprocess.run(arguments, cwd=scratch, env=env, stdout=subprocess.DEVNULL, check=True)
        model.shutdown()
        sizes = [_bytes_of(Path(scratch, "run").glob(p)) for p in ("checkpoints.sqlite*", "**/*")]
    exchanges = model.exchanges()
    steps = [new.arrived - old.answered for old, new in pairwise(exchanges) if old.reply == STEP]
    return Measured(exchanges[0].arrived - began, steps, exchanges, *sizes)


def _bytes_of(paths: Iterator[Path]) -> int:
    """The size of these files. A file with several hard links counts once."""
    files = [path.lstat() for path in paths if not path.is_dir()]
    return sum({file.st_ino: file.st_size for file in files}.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mini", metavar="PYTHON", help="An interpreter with mini-swe-agent.")
    parser.add_argument("--repeats", type=int, default=5, help="Runs behind each comparison (5).")
    options = parser.parse_args()
    runs: dict[str, list[Measured]] = {"socratic": [], "mini-swe-agent": []}
    for _ in range(options.repeats):  # In turns, so that both meet the same load.
        runs["socratic"].append(measure_socratic(SESSION))
        if options.mini:
            runs["mini-swe-agent"].append(measure_mini(options.mini, SESSION))
    print("The model is scripted, and answers at once.")
    for name, each in runs.items():
        if each:
            step = median(run.step(0, SESSION) for run in each)
            first = median(run.first_request for run in each)
            print(f"{name}: {step:.1f} ms a tool step, {first:.2f} s to the first request")

    short, long = measure_socratic(100), measure_socratic(1000)
    early, late = long.step(75, 100), long.step(975, 1000)
    print(f"Step 100: {early:.1f} ms. Step 1,000: {late:.1f} ms ({late / early:.2f} times).")
    print(
        f"Checkpoints: {short.checkpoint_bytes / 1e6:.2f} MB after 100 steps, "
        f"{long.checkpoint_bytes / 1e6:.2f} MB after 1,000 "
        f"({long.checkpoint_bytes / short.checkpoint_bytes:.1f} times)."
    )
    for role in ("scientist", "socrates"):
        print(f"Prompt bytes that repeat the last request's start, {role}: {long.reuse(role):.1%}")


if __name__ == "__main__":
    main()
