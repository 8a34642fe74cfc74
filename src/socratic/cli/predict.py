"""The output of `socratic predict`: CSV alone on stdout or in a file, and the rest on stderr."""

import csv
import sys
from typing import TextIO

from socratic.api.predict import predict_columns
from socratic.report.text import printable
from socratic.run.errors import InputError
from socratic.run.folder import user_path
from socratic.tasks.scoring.submission import write_columns


def print_predictions(run: str, table: str, stream: TextIO) -> None:
    ids, answers = predict_columns(run, table, _say)
    rows = [[*ids, *answers], *zip(*ids.values(), *answers.values(), strict=True)]
    shown = [list(map(printable, row)) for row in rows] if stream.isatty() else rows
    csv.writer(stream, lineterminator="\n").writerows(shown)


def save_predictions(run: str, table: str, out: str) -> None:
    path = user_path(out)
    if path.is_dir() or path.resolve() == user_path(table).resolve():
        raise InputError(f"--out {out} is a folder or the table itself. Give it a new file.")
    ids, answers = predict_columns(run, table, _say)
    try:
        write_columns(path, ids | answers)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None


def _say(text: str) -> None:
    print(f"socratic: {printable(text)}", file=sys.stderr)
