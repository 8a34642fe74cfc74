"""Studies through the real command. The models are scripted: nothing here measures an effect."""

import io
import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest
from lab import WRITE, bash, call, propose, run, text_of, write_table
from model_server import ModelServer

from socratic import cli
from socratic.evals import command, worker
from socratic.experiments.launch.local import Local

QUESTION = "What did you measure that shows the relation between x and y to be a straight line?"


def scientist(request):
    """Fits the right slope after Socrates's question, and a poor one otherwise."""
    said, system = text_of(request), request["messages"][0]["content"]
    done = [c["function"]["name"] for m in request["messages"] for c in m.get("tool_calls") or []]
    if "write_file" not in done:
        return WRITE
    if "propose_experiment" not in done:
        return propose()
    advised = QUESTION in said or "Keep going." in said.removeprefix(system)
    if advised and "bash" not in done:
        return bash("wc -l data/train.csv")
    if advised and done.count("propose_experiment") < 2:
        return propose(answers="I counted the rows.")
    return run(3 if QUESTION in said else 2)


def socrates(request):
    return "[APPROVED]" if "I counted the rows." in text_of(request) else QUESTION


class InThisProcess(Local):
    """Spares each run the start of a process. They take turns, as they share its state."""

    turn = threading.Lock()

    def run(self, request):
        with self.turn:
            worker.start_or_resume(json.loads(json.dumps(request)))


class Bench(ExitStack):
    def __init__(self, root):
        super().__init__()
        self.root, self.out, self.file = root, root / "out", root / "study.toml"
        self.roles = {"scientist": scientist, "socrates": socrates, "analyst": self._analyst}
        self.server = self.enter_context(ModelServer(self._respond))
        write_table(root / "line" / "train.csv")
        (root / "line" / "task.toml").write_text('target = "y"\nmetric = "rmse"\n')

    def write(self, top, settings="", model="scientist"):
        lines = [top, "[settings]", f'base_url = "{self.server.url}"', "proofreader = false"]
        lines += [f'model = "{model}"'] * bool(model)
        lines += ['socrates_model = "socrates"', "experiments = 1"] * (model == "scientist")
        self.file.write_text("\n".join([*lines, settings]) + "\n")

    def run(self, *flags, code=0, processes=False):
        """The study's JSON, or the message if it is refused."""
        with (
            patch.object(command, "Local", Local if processes else InThisProcess),
            redirect_stdout(io.StringIO()) as printed,
            redirect_stderr(io.StringIO()) as said,
        ):
            ended = cli.main(self._arguments(flags))
        self.said = said.getvalue()
        assert ended == code, self.said
        assert self.server.malformed == []
        return self.said if code == 2 else json.loads(printed.getvalue())

    def start(self, *flags, **options):
        words = [sys.executable, "-m", "socratic", *self._arguments(flags)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = self.enter_context(subprocess.Popen(words, **pipes, **options))
        self.callback(process.kill)
        return process

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 150
        while not (found := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return found

    def _arguments(self, flags):
        return list(map(str, ["eval", self.file, "--out", self.out, "--json", *flags]))

    def _respond(self, request):
        return self.roles[request["model"]](request)

    @staticmethod
    def _analyst(request):
        """Right in a dialogue, and wrong alone."""
        alone = "You are an analyst who" in request["messages"][0]["content"]
        return call("final_answer", answer="5" if alone else "It is 4.")


@pytest.fixture
def bench(tmp_path):
    with Bench(tmp_path) as bench:
        yield bench
