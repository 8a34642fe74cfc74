"""`socratic predict`, `score` and `refit`: the answer alone on stdout, and the rest on stderr."""

import csv
import io
import json
import os
import shlex
import sys
from argparse import Namespace
from itertools import chain
from typing import Any, TextIO

from socratic.api import answers_file
from socratic.api.predict import Answers, open_predictor
from socratic.report.text import interval, number, printable
from socratic.run.folder import user_path


def predict(options: Namespace) -> int:
    out = user_path(options.out) if options.out else None
    with open_predictor(options.run, _say, _changes(options)) as predictor:
        table = options.table
        if out:
            source = predictor.next_rows if table is None else user_path(table)
            answers_file.require_safe(out, predictor, source)
        answers = predictor.forecast() if table is None else predictor.answer(predictor.read(table))
    if out:
        answers_file.save(answers, out)
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):  # The CSV is UTF-8 in any locale.
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        _print(answers, sys.stdout)
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def score(options: Namespace) -> int:
    from socratic.api.score import score_with

    with open_predictor(options.run, _say, _changes(options)) as predictor:
        found = score_with(predictor, options.table)
    if options.json:
        print(json.dumps(found, indent=2))
        return 0
    scored = _with_interval(found["score"], found["interval"])
    print(printable(f"{found['metric']} on {found['rows']:,} rows: {scored}."))
    if found["holdout"] is None or not found["holdout_interval"]:
        print("The model has no holdout score to compare that with.")
    else:
        holdout = _with_interval(found["holdout"], found["holdout_interval"])
        if found["worse"]:
            print(f"That is worse, beyond noise, than its holdout score of {holdout}.")
        else:
            print(f"Allowing for noise, that is no worse than its holdout score of {holdout}.")
    return 0


def refit(options: Namespace) -> int:
    from socratic.api.refit import refit_with
    from socratic.report.findings import predict_command, unscored

    with open_predictor(options.run, _say, _changes(options)) as predictor:
        result = refit_with(predictor, options.table, options.out)
    command = shlex.join(predict_command(result, result["run"]))
    print(json.dumps(result) if options.json else printable(f"{unscored(result)}\n{command}"))
    return 0


def print_predictions(run: str, table: str, stream: TextIO) -> None:
    with open_predictor(run, _say, {}) as predictor:
        _print(predictor.answer(predictor.read(table)), stream)


def _print(answers: Answers, stream: TextIO) -> None:
    rows = chain([answers.table.names], answers.table.rows())
    shown = (list(map(printable, row)) for row in rows) if stream.isatty() else rows
    csv.writer(stream, lineterminator="\n").writerows(shown)
    stream.flush()


def _with_interval(value: float, ends: list[float]) -> str:
    return f"{number(value)} (95% interval {interval(ends)})"


def _changes(options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("encoding", "python", "sandbox")}


def _say(text: str) -> None:
    print(f"socratic: {printable(text)}", file=sys.stderr)
