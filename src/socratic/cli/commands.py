"""What each command does. Each returns its exit code."""

import gc
import json
import shlex
import signal
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, TextIO

from socratic.agents import demo
from socratic.api.answers import ANSWER_TIMEOUT
from socratic.cli import steering
from socratic.cli.parser import given_settings
from socratic.report.terminal import Terminal
from socratic.report.text import printable
from socratic.run.errors import InputError
from socratic.run.folder import GraphName, RunFolder, user_path
from socratic.run.result import EXIT_CODES, Result, open_question, read_result
from socratic.run.settings import NO_MODEL
from socratic.run.transcript import read_events

if TYPE_CHECKING:
    from socratic.api.runner import Audience

_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # A step makes thousands, but few reference cycles.


def _demo(options: Namespace) -> int:
    graph: GraphName = "dialogue" if options.dialogue else "research"
    return _start(graph, demo.SUBJECTS[graph], options)


def _show_prediction(result: Result, stream: TextIO) -> None:
    """End the demo with a command that the user can repeat, and its output."""
    if result["predictor"] and result["status"] == "finished":
        from socratic.cli.predict import print_predictions

        table = demo.write_new_rows(Path(result["run"]))
        command = shlex.join(["socratic", "predict", result["run"], str(table)])
        print(f"\nA prediction for three made-up patients:\n$ {command}", file=stream, flush=True)
        print_predictions(result["run"], str(table), stream)


def _predict(options: Namespace) -> int:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from socratic.cli.predict import predict

    return predict(options)


def _refit(options: Namespace) -> int:
    from socratic.cli.predict import refit

    return refit(options)


def _score(options: Namespace) -> int:
    from socratic.cli.predict import score

    return score(options)


def _research(options: Namespace) -> int:
    return _start("research", options.task, options)


def _baseline(options: Namespace) -> int:
    no_model = {"scientist_model": NO_MODEL, "baseline": True}
    return _research(Namespace(**vars(options) | no_model))


def _ask(options: Namespace) -> int:
    if not (options.out and RunFolder(user_path(options.out)).manifest.exists()):
        return _start("dialogue", options.question, options)
    folder = RunFolder.open(options.out)
    earlier = read_result(folder)
    if earlier["graph"] != "dialogue" or earlier["reason"] in (None, "error"):
        raise InputError(
            f"{options.out} holds a run that is not a finished dialogue. Go on with it by "
            "`socratic resume` (with --answer if it waits), or choose another --out."
        )
    if question := open_question(read_events(folder.transcript)):
        raise InputError(
            f"{options.out} was stopped while it asked you this: {question}\n"
            "Answer it first, with `socratic resume` and --answer."
        )
    follow_up = {"run": options.out, "answer": options.question, "out": None}
    return _resume(Namespace(**vars(options) | follow_up))


def _start(graph: GraphName, subject: str, options: Namespace) -> int:
    settings = given_settings(options)
    return _follow(options, partial(_runner().start, graph, subject, settings))


def _resume(options: Namespace) -> int:
    folder, changes = RunFolder.open(options.run), given_settings(options).given()
    if steering.hand_over_answer(options, folder, changes):
        return 0
    return _follow(options, partial(_runner().resume, folder.root, changes, options.answer))


def _fork(options: Namespace) -> int:
    changes = given_settings(options).given()
    return _follow(options, partial(_runner().fork, options.run, options.after, changes))


def _show(options: Namespace) -> int:
    folder = RunFolder.open(options.run)
    result = read_result(folder)
    if options.json:
        print(json.dumps(result))
        return 0
    terminal = Terminal(sys.stdout, options.verbosity)
    for event in read_events(folder.transcript):
        terminal.show(event)
    terminal.summary(result)
    return 0


def _report(options: Namespace) -> int:
    from socratic.report.page import write_report

    print(printable(str(write_report(RunFolder.open(options.run)))))
    return 0


def _mcp(options: Namespace) -> int:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from socratic.mcp.server import serve

    settings = given_settings(options)
    if options.task is None:
        from socratic.mcp.socrates_alone import SocratesAlone

        serve(SocratesAlone(settings))
    from socratic.mcp.research import Research

    serve(Research(options.task, settings))


def _studio(options: Namespace) -> int:
    from socratic.cli.studio import serve

    serve(options.port, browser=not options.no_browser)


def _web(options: Namespace) -> int:
    from socratic.web.server import serve

    serve(user_path(options.folder), options.port, browser=not options.no_browser)
    return 0


def _eval(options: Namespace) -> int:
    from socratic.evals.command import run_command

    return run_command(options, given_settings(options))


def _follow(options: Namespace, run: Callable[["Audience"], Result]) -> int:
    """Show a run as it happens, and then its result."""
    stream = sys.stderr if options.json else sys.stdout
    at_terminal = sys.stdin is not None and sys.stdin.isatty() and stream.isatty()
    # A scheduler's SIGTERM stops the run as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Ray prints messages of its own, and stdout may be for the JSON.
    with Terminal(stream, options.verbosity) as terminal, redirect_stdout(stream):
        ask = partial(terminal.ask, timeout=ANSWER_TIMEOUT) if at_terminal else None
        result = run(_runner().Audience(terminal.show, ask, catch_up=terminal.catch_up))
        # With --quiet the JSON replaces the summary, unless that says how to go on.
        if not (options.json and options.verbosity == "quiet" and result["status"] == "finished"):
            terminal.summary(result)
            if options.command == "demo":
                _show_prediction(result, stream)
    if options.json:
        print(json.dumps(result))
    # A run whose Scientist is an MCP client can go no further than the client's next turn.
    return 0 if result.get("clients_turn") else EXIT_CODES[result["status"]]


def _runner() -> ModuleType:
    """Import the runner late, and with garbage collection off, which saves a tenth of start-up."""
    gc.disable()
    from socratic.api import runner

    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()
    return runner


COMMANDS: dict[str, Callable[[Namespace], int]] = {
    "demo": _demo,
    "research": _research,
    "baseline": _baseline,
    "ask": _ask,
    "resume": _resume,
    "fork": _fork,
    "tell": steering.tell,
    "exclude": steering.exclude,
    "drop": steering.drop,
    "stop": steering.stop,
    "predict": _predict,
    "score": _score,
    "refit": _refit,
    "show": _show,
    "report": _report,
    "mcp": _mcp,
    "studio": _studio,
    "web": _web,
    "eval": _eval,
}
