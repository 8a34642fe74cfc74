"""The user's own metric: keep a copy of its file, and call it in a process of its own.

There it cannot print into our output, exit our process or hang it, and it can be confined. The
process is kept between scores, since importing scikit-learn takes longer than scoring does.
"""

import hashlib
import json
import math
import os
import pickle
import socket
import sys
import tempfile
import weakref
from contextlib import ExitStack
from functools import lru_cache
from multiprocessing.connection import wait
from pathlib import Path

import numpy as np

from socratic.run.errors import InputError, RunError
from socratic.run.folder import RunFolder
from socratic.run.settings import Settings, read_toml
from socratic.tasks.reading.numbers import to_numbers
from socratic.tasks.scoring.metrics import Array, Metric, Weighted
from socratic.tasks.scoring.submission import InvalidSubmission
from socratic.tasks.side_files import SideFiles
from socratic.tasks.task import OwnMetric, Target, Task
from socratic.tools.sandbox import jobs
from socratic.tools.sandbox.policy import Sandbox, always_hidden, enforcement

_PROGRAM = Path(__file__).resolve().with_name("metric_process.py")
_TIMEOUT = 120  # Seconds to load the function, and for each call.
_MOST_REMEMBERED = 50_000


class MetricFailed(InvalidSubmission):
    """The function gave no number. Its own message may quote the labels that it was given."""


def describe(metric: Metric, settings: Settings, source: Path) -> OwnMetric | None:
    """What the run stores of `--metric`, if that names a function."""
    if not settings.own_metric:
        return None
    origin, toml = settings.own_metric[0], source / "task.toml"
    if origin.endswith(".py") and not (Path(origin).is_file() and os.access(origin, os.R_OK)):
        raise InputError(f"There is no readable file {origin} for --metric.")
    # A task.toml may be a stranger's, so the code that it names is trusted no more than agents'.
    confined = toml.is_file() and ":" in str(read_toml(toml).get("metric"))
    confined = confined and settings.sandbox != "none"
    return OwnMetric(origin, metric.takes, confined, class_indexes=metric.takes == "probabilities")


def readable_code(own: OwnMetric, files: SideFiles) -> str | None:
    """Where agents can read the function: in its module, or in a side file that they get anyway."""
    if not own.is_file:
        return f"the module {own.origin}"
    name = os.path.relpath(Path(own.origin).resolve(), files.root)
    return f"data/{name}" if name in files.sizes else None


def copy_of(folder: RunFolder) -> Path:
    return folder.sealed / "metric.py"


class Function:
    """The loaded function. Its process ends with this object, or when a call gets no reply."""

    def __init__(self, root: Path, own: OwnMetric, name: str, source: bytes | None) -> None:
        self._own, stack = own, ExitStack()
        self._scores: dict[bytes, float] = {}  # By the digest of their arguments.
        self._end = weakref.finalize(self, stack.close)
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        hidden = always_hidden(root)
        sandbox = Sandbox(home / "work", home, (_PROGRAM,), hidden, confined=own.confined)
        stack.callback(jobs.shut_down, sandbox.workspace)
        self._channel, theirs = socket.socketpair()
        stack.enter_context(self._channel).settimeout(_TIMEOUT)
        with theirs, Path(os.devnull).open("wb") as nowhere:
            streams = [theirs.fileno(), nowhere.fileno(), nowhere.fileno()]
            stack.callback(jobs.start(sandbox, [sys.executable, "-P", str(_PROGRAM)], streams).stop)
        path = [str(Path(entry).absolute()) for entry in sys.path]
        self._ask(pickle.dumps((path, Path(own.origin).name, name, source)))

    def has_ended(self) -> bool:
        """Between calls, there is something to read only if the other end has closed."""
        return not self._end.alive or bool(wait([self._channel], 0))

    def measure(
        self, target: Target, truth: Array, guess: Array, weights: Array | None
    ) -> Weighted:
        """Its score as a function of how often each row counts. It gets each row that often."""
        if self._own.takes == "probabilities":
            guess = guess[:, 1] if guess.shape[1] == 2 else guess / guess.sum(axis=1, keepdims=True)
        if target.classes and not self._own.class_indexes:
            labels = _as_pandas_reads(target.classes)
            truth, guess = labels[truth], labels[guess] if self._own.takes == "labels" else guess

        def score(counts: Array) -> float:
            rows = np.repeat(np.arange(len(truth)), counts.astype(int))
            return self._call(truth[rows], guess[rows], None if weights is None else weights[rows])

        return score

    def _call(self, *arguments: Array | None) -> float:
        """Scores are remembered, since a noise check repeats the resamples of two intervals."""
        if len(self._scores) > _MOST_REMEMBERED:
            self._scores.clear()
        request = pickle.dumps(arguments)
        if (digest := hashlib.sha256(request).digest()) not in self._scores:
            self._scores[digest] = self._ask(request)
        return self._scores[digest]

    def _ask(self, request: bytes) -> float:
        reply = None
        try:
            self._channel.sendall(request)
            with self._channel.makefile("rb") as replies:
                reply = json.loads(replies.readline(10_000))
        except TimeoutError:
            raise MetricFailed(f"it took over {_TIMEOUT} seconds") from None
        except (OSError, ValueError):
            raise MetricFailed("its process ended") from None
        finally:
            if reply is None:  # A late reply must not pass for the next call's.
                self._end()
        if not isinstance(reply, float):
            raise MetricFailed(str(reply))
        return reply if math.isfinite(reply) else math.nan


_latest_function = lru_cache(maxsize=1)(Function)


def function_of(folder: RunFolder, task: Task) -> Function:
    """The task's function, in the process that was last used if that still runs it."""
    own = task.own_metric
    assert own
    if own.confined and enforcement("auto") == "none":
        raise RunError(
            f"task.toml names the code {own.origin} as its metric, and this system cannot confine "
            "it. Read that code, then give --sandbox none to run it as it is."
        )
    key = (folder.root, own, task.metric, copy_of(folder).read_bytes() if own.is_file else None)
    try:
        if _latest_function(*key).has_ended():
            release()
        return _latest_function(*key)
    except MetricFailed as fault:
        advice = (
            "Only that file is copied into the run, so it cannot use files beside it."
            if own.is_file
            else "The module must be installed beside socratic. Give a file as FILE.py:NAME."
        )
        raise RunError(
            f"Cannot load --metric {own.origin}:{task.metric} ({fault}). {advice}"
        ) from None


def release() -> None:
    """Keep the process no longer."""
    _latest_function.cache_clear()


def _as_pandas_reads(classes: list[str]) -> Array:
    numbers = to_numbers(classes)
    if not np.isnan(numbers).any():
        return numbers if (numbers % 1).any() else numbers.astype(int)
    words = np.char.lower(classes)
    return words == "true" if set(words) == {"true", "false"} else np.array(classes)
