"""The program that calls the user's own metric. It imports nothing of socratic's.

Requests are pickles from the harness. Replies are lines of JSON, since this code is not trusted.
"""

import importlib
import inspect
import json
import os
import pickle
import sys
import types
from collections.abc import Callable
from typing import Any


def load(origin: str, name: str, source: bytes | None) -> Callable[..., Any]:
    if source is None:
        module = importlib.import_module(origin)
    else:
        module = sys.modules["own_metric"] = types.ModuleType("own_metric")
        module.__file__ = origin
        exec(compile(source, origin, "exec"), vars(module))
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        raise LookupError(f"{origin} has no function {name!r}")
    return function


def call(function: Callable[..., Any], truth: Any, guess: Any, weights: Any) -> float:
    options = {}
    if weights is not None:
        names = list(inspect.signature(function).parameters)
        named = [name for name in ("sample_weight", "weights", "weight") if name in names]
        if not named:
            raise TypeError("--weight needs it to have a parameter named sample_weight")
        options[named[0]] = weights
    value = function(truth, guess, **options)
    if not hasattr(value, "__float__") or getattr(value, "shape", None):
        raise TypeError(f"it must return one number, not {type(value).__name__}")
    return float(value)


def serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(0), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    function = None
    while requests.peek(1):
        request = pickle.load(requests)
        try:
            if function is None:
                sys.path[:] = request[0]
                function, reply = load(*request[1:]), 0.0
            else:
                reply = call(function, *request)
            print(json.dumps(reply), file=replies, flush=True)
        except BaseException as error:  # sys.exit() in the user's code is an error like any other.
            print(json.dumps(f"{type(error).__name__}: {error}"[:500]), file=replies, flush=True)


if __name__ == "__main__":
    serve()
