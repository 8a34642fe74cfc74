"""Runs of the real graphs on a small table, with scripted models behind a loopback server."""

import json
import random
import subprocess
import sys
import time
from contextlib import ExitStack

from model_server import ModelServer, scripted

from socratic import Settings
from socratic.api import runner
from socratic.run.folder import RunFolder
from socratic.run.settings import ROLES
from socratic.run.transcript import read_events

APPROVED, OK = "[APPROVED]", "[OK]"
# The table's y is about 3x, so a slope nearer to 3 scores better.
MODEL = """\
import csv, sys
slope = float(sys.argv[1])
with open("submission.csv", "w") as out:
    print("id,y", file=out)
    for row in csv.DictReader(open("data/test.csv")):
        print(f"{row['id']},{slope * float(row['x'])}", file=out)
"""


def call(name, content=None, /, **args):
    return {"content": content, "calls": [{"name": name, "args": args}]}


def together(*replies):
    return {"calls": [each for reply in replies for each in reply["calls"]]}


def propose(hypothesis="A line fits.", **more):
    plan = {"methodology": "Fit a slope.", "expected_outcome": "A small error."}
    return call("propose_experiment", hypothesis=hypothesis, **plan | more)


def run(slope=3):
    return call("run_experiment", command=f"python model.py {slope}")


def run_after(command, slope=3):
    """An experiment whose command runs in the workspace, once."""
    return call("run_experiment", command=command, predict=f"python model.py {slope}")


def bash(command):
    return call("bash", command=command)


WRITE = call("write_file", path="model.py", content=MODEL)
FINISH = call("finish", summary="Done.")


def write_table(path, rows=200, labelled=True, first=1):
    draw = random.Random(first)
    lines = ["id,x,y" if labelled else "id,x"]
    for number in range(first, first + rows):
        x = draw.uniform(0, 10)
        lines.append(f"{number},{x:.3f}" + f",{3 * x + draw.gauss(0, 4):.6f}" * labelled)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    return path


def write_leaky_task(folder):
    """Its y is about 3x. `late` is y with less noise, and is known only afterwards."""
    draw, rows = random.Random(0), []
    for number in range(210):
        x = draw.uniform(0, 10)
        y = 3 * x + draw.gauss(0, 4)
        inputs = f"{number},{x:.3f},{y + draw.gauss(0, 2):.3f},shop {draw.randrange(30)}"
        rows.append(f"{inputs},{y:.3f}\n" if number < 200 else f"{inputs}\n")
    folder.mkdir()
    (folder / "train.csv").write_text("id,x,late,shop,y\n" + "".join(rows[:200]))
    (folder / "test.csv").write_text("id,x,late,shop\n" + "".join(rows[200:]))
    return folder


def text_of(request):
    return "\n".join(
        (message.get("content") or "") + json.dumps(message.get("tool_calls") or "")
        for message in request["messages"]
    )


def until(condition):
    """Wait for something that is bound to happen, however busy the machine is."""
    deadline = time.monotonic() + 150
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def socratic(*arguments, **options):
    """The installed command, in a process of its own."""
    command = [sys.executable, "-m", "socratic", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, input="", timeout=170, **options)


class Lab(ExitStack):
    def __init__(self, root):
        super().__init__()
        self.root, self.out, self.server = root, root / "run", None
        self.folder = RunFolder(self.out)

    @property
    def table(self):
        path = self.root / "table.csv"
        return path if path.exists() else write_table(path)

    def serve(self, scientist=(), socrates=(APPROVED,), proofreader=(OK,), context=None, **more):
        script = {"scientist": scientist, "socrates": socrates, "proofreader": proofreader}
        self.server = self.enter_context(ModelServer(scripted(script | more), context=context))
        return self

    def values(self, **settings):
        models = {f"{role}_model": role for role in ROLES}
        return models | {"base_url": self.server.url, "out": str(self.out)} | settings

    def settings(self, **settings):
        return Settings(
            **self.values(**{"target": "y", "metric": "rmse", "experiments": 1} | settings)
        )

    def flags(self, **settings):
        pairs = self.values(**settings).items()
        return [
            word for name, value in pairs for word in ("--" + name.replace("_", "-"), str(value))
        ]

    def research(self, task=None, **settings):
        return self._sound(
            runner.start("research", str(task or self.table), self.settings(**settings))
        )

    def ask(self, question, **settings):
        return self._sound(runner.start("dialogue", question, Settings(**self.values(**settings))))

    def resume(self, answer=None, **changes):
        return self._sound(runner.resume(self.out, changes, answer))

    def requests(self, role):
        return [request for request in self.server.requests if request["model"] == role]

    def prompts(self, role):
        return [text_of(request) for request in self.requests(role)]

    def events(self, kind):
        return [event for event in read_events(self.folder.transcript) if event["kind"] == kind]

    def outputs(self, name):
        return [event["text"] for event in self.events("output") if event["name"] == name]

    def assert_gate_held(self, approvals):
        """No attempt ran without an unspent approval, and each call got its result."""
        events = read_events(self.folder.transcript)
        attempts = 0
        for event in events:
            if event["kind"] in ("plan", "session"):
                attempts = 0
            elif event["kind"] == "verdict" and event["outcome"] == "approved":
                attempts = 3
            elif event["kind"] == "experiment":
                assert attempts and event["approved"]
                attempts = 0 if event["status"] == "scored" else attempts - 1
        assert sum(e.get("outcome") == "approved" for e in events) == approvals
        steps = [e["kind"] for e in events if e["kind"] in ("call", "output")]
        assert steps and steps == ["call", "output"] * (len(steps) // 2)

    def _sound(self, result):
        assert self.server.malformed == []
        assert "The report could not be written" not in str(result["warnings"])
        return result
