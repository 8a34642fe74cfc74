"""Predict with a delivered model, or train it again. This needs only Python 3.8, and no socratic.

    python run.py predict NEW.csv [--out FILE] [--data FOLDER] [--as-is]
    python run.py train [TRAIN.csv | FOLDER]

It is copied into `best/delivered/`, beside a `predictor.json` that describes the model. The exit
code is 2 if the rows are at fault, and 1 if the model is. The last line on stderr says why.
"""

from __future__ import annotations

import argparse
import csv
import gc
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from operator import itemgetter, mul
from pathlib import Path, PurePosixPath
from typing import IO, Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
TRAIN, TEST, SAMPLE, SUBMISSION = "train.csv", "test.csv", "sample_submission.csv", "submission.csv"

Form = Any  # The content of predictor.json, or a part of it.
Answers = Any  # A list of labels or numbers for each column of a submission but its ids.

_LARGEST_COPIED = 20_000_000  # Bytes. A larger file of the model is linked.
_LEFT_BY_PROGRAMS = (".DS_Store", "Thumbs.db", ".pyc")
_MOST_ROWS_TO_TRY = 2000
_BLOCK = 500  # Rows that are held at a time.


class BadRows(Exception):
    """The message says what is wrong with the user's rows."""


class BadModel(Exception):
    """The message says how the model failed."""


# The rows to predict.


class Rows:
    """The user's rows, written once in the form that the code takes."""

    def __init__(self, form: Form, table: Path, temp: Path, *, as_is: bool) -> None:
        self.form, self.name, self._temp = form, table.name, temp
        self.keys: list[str] = []  # The user's ids, if the table has them.
        self.ids: Sequence[Any] = []  # The ids that the code gets.
        self.files: dict[str, Path] = {}  # Those that the rows name, by their path in data/.
        self._spellings = [] if as_is else _spellings(form)
        self._homes = [table.parent, ROOT / "data"]
        with _reading(table) as (header, rows):
            counts = Counter(header)
            if missing := [name for name in form["columns"] if not counts[name]]:
                raise BadRows(
                    f"{table.name} lacks the columns {', '.join(missing)}. Its first line, which "
                    f"needs their exact names with commas between, is {','.join(header)[:200]!r}."
                )
            if twice := [name for name in form["columns"] if counts[name] > 1]:
                raise BadRows(f"{table.name} has two columns named {twice[0]}.")
            self.key = next((name for name in (form["key"], form["id"]) if name in header), None)
            if form["needs_ids"] and not self.key:
                raise BadRows(
                    f"{table.name} lacks the column {form['key']}, which the model reads."
                )
            self._write(header, _without_last_empty(rows))
        if not self.ids:
            raise BadRows(f"{table.name} has no rows.")
        if form["needs_ids"] and ("" in self.keys or len(set(self.ids)) < len(self.ids)):
            raise BadRows(f"Each row needs a different {self.key}, since the model reads it.")

    def path_for(self, member: Form) -> Path:
        """The rows with a member's own columns, and no header."""
        return self._temp / f"rows-{zlib.crc32(json.dumps(_layout(self.form, member)).encode())}"

    def _write(self, header: list[str], rows: Iterator[list[str]]) -> None:
        form, count, ids = self.form, 0, []
        layouts = {self.path_for(member): _layout(form, member) for member in form["members"]}
        new_id = _id_map(form)
        for block in _blocks(rows):
            if uneven := [at for at, row in enumerate(block) if len(row) != len(header)]:
                raise BadRows(f"Row {count + uneven[0] + 1} does not have {len(header)} cells.")
            columns: dict[str, Any] = dict(zip(header, zip(*block)))
            for spelling in self._spellings:
                spelling.check(columns[spelling.name])
            keys = columns.get(self.key or "", ())
            for name, example in form["files"].items():
                columns[name] = [self._place(cell, example) for cell in columns[name]]
            if form["needs_ids"]:
                columns[form["id"]] = [new_id.get(_id_key(key), key) for key in keys]
            elif form["id"] not in form["files"]:
                first = form["first_id"] + count
                columns[form["id"]] = list(map(str, range(first, first + len(block))))
            if form["needs_ids"] or form["id"] in form["files"]:
                ids += columns[form["id"]]
            for path, layout in layouts.items():
                cells = [columns[n] if cell is None else [cell] * len(block) for n, cell in layout]
                _append(path, cells)
            self.keys += keys
            count += len(block)
        self.ids = ids or range(form["first_id"], form["first_id"] + count)

    def _place(self, cell: str, example: list[str]) -> str:
        """Give the file that a cell names a new name in data/, and return the cell for that.

        The example is one of the run's own cells, which may lack a folder or suffix, and its file.
        """
        if not (path := cell.strip().replace("\\", "/")):
            return ""
        place = PurePosixPath(example[1])
        names = (path, path + place.suffix, f"{place.parent}/{path}")
        found = next((at / n for at in self._homes for n in names if (at / n).is_file()), None)
        if found is None:
            raise BadRows(f"There is no file {cell!r}. Give paths from the table's own folder.")
        # No file of the run has so high a number.
        cell, new_place = renamed(example, found, 10**12 + len(self.files))
        self.files[new_place] = found
        return cell


class Spelling:
    """How training wrote a column's categories or dates. The code would misread any other way."""

    def __init__(self, name: str, column: Form) -> None:
        self.name, self._dates = name, column.get("dates")
        self._known = {"", *column.get("categories", ()), *column.get("gaps", ())}
        self._categories = {_plain(cell): cell for cell in column.get("categories", ())}
        for word, number in (("false", 0), ("true", 1)):
            if word in self._categories:
                self._categories.setdefault(number, self._categories[word])
        self._has_named_one = False

    def check(self, cells: Iterable[str]) -> None:
        for cell in sorted(set(cells) - self._known):
            if (
                usual := self._other_date(cell)
                if self._dates
                else self._categories.get(_plain(cell))
            ):
                raise BadRows(
                    f"{self.name!r} has {cell[:80]!r}, where training had {usual!r}. Write it that "
                    "way, or let `socratic predict` convert it. --as-is lets it through."
                )
            if not (self._dates or self._has_named_one):
                print(f"Training never had {cell[:80]!r} in {self.name!r}.", file=sys.stderr)
                self._has_named_one = True

    def _other_date(self, cell: str) -> str | None:
        """One of training's dates, if this one has another form or time zone."""
        example: str = self._dates["example"]
        zone = re.search(r"[+-]\d\d:?\d\d$", next(iter(self._dates["formats"].values())))
        is_alike = _date_form(cell) == _date_form(example) and cell.endswith(
            zone[0] if zone else ""
        )
        return None if is_alike else example


def _date_form(cell: str) -> str:
    """`4 May 2024` is `0 a Y`. A fraction of a second does not count."""
    cell = re.sub(r"[^\W\d]+", "a", re.sub(r"(?<=:\d\d)\.\d+", "", cell))
    return re.sub(r"\d+", lambda digits: "Y" if len(digits[0]) > 2 else "0", cell)


def _spellings(form: Form) -> list[Spelling]:
    columns = json.loads((HERE / "schema.json").read_bytes())["columns"]
    names = (name for name in form["columns"] if name in columns and name not in form["files"])
    return [Spelling(n, columns[n]) for n in names if columns[n]["kind"] in ("category", "date")]


def renamed(example: list[str], file: Path, number: int) -> tuple[str, str]:
    """The cell and the place in data/ of a file that is named by this number."""
    shape, place = map(PurePosixPath, example)
    ending = file.suffix.lower() if shape.suffix == place.suffix else ""
    cell = f"{example[0][: example[0].rfind(shape.name)]}{number}{ending}"
    return cell, str(place.with_name(f"{number}{ending or place.suffix}"))


def _layout(form: Form, member: Form) -> list[tuple[str, str | None]]:
    """Each column that a member takes, with the filler for one that the user need not give."""
    return [(name, member["fillers"].get(name)) for name in member["header"]]


def _id_map(form: Form) -> dict[str, str]:
    """The ids that the side files have in place of the user's, by `_id_key`."""
    return dict(json.loads((HERE / "ids.json").read_bytes())) if form["maps_ids"] else {}


def _id_key(cell: str) -> str:
    """An id for comparing. pandas reads 007 as 7, and writes 7.0 once a column has been floats."""
    whole = cell.strip()[:-2] if cell.strip().endswith(".0") else cell.strip()
    return whole.lstrip("0") or "0" if whole.isdigit() else cell.strip()


@contextmanager
def _reading(path: Path) -> Iterator[tuple[list[str], Iterator[list[str]]]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = _rows(file)
        yield next(rows, []), rows


def _rows(lines: Iterator[str]) -> Iterator[list[str]]:
    """As `csv.reader`, which takes twice as long as splitting where a line has no quotes."""
    for line in lines:
        if '"' in line:
            yield from csv.reader(chain([line], lines))
        else:
            yield line.rstrip("\r\n").split(",") if line[0] not in "\r\n" else []


def _without_last_empty(rows: Iterable[list[str]]) -> Iterator[list[str]]:
    """An empty line between rows is a row with one empty cell, so that the answers line up."""
    empty = 0
    for row in rows:
        if not row:
            empty += 1
            continue
        if empty:
            yield from [[""]] * empty
            empty = 0
        yield row


@contextmanager
def _writing(path: Path, mode: str = "w") -> Iterator[Any]:
    with path.open(mode, encoding="utf-8", newline="") as file:
        yield csv.writer(file, lineterminator="\n")


def _blocks(items: Iterator[Any]) -> Iterator[list[Any]]:
    return iter(lambda: list(islice(items, _BLOCK)), [])


def _append(path: Path, columns: Sequence[Sequence[str]]) -> None:
    """Add these columns' rows to a CSV file. Where no cell needs quotes, joining is far faster."""
    cells = "".join(map("".join, columns))
    if len(columns) < 2 or any(mark in cells for mark in ',"\r\n'):
        with _writing(path, "a") as out:
            out.writerows(zip(*columns))
    else:
        with path.open("a", encoding="utf-8", newline="") as file:
            file.write("\n".join(map(",".join, zip(*columns))) + "\n")


# Running one member.


@contextmanager
def _laid_out(member: Form, sources: list[Path], files: Mapping[str, Path]) -> Iterator[Path]:
    """A temporary copy of a member, whose data/ has these files, and the entries of the sources."""
    with tempfile.TemporaryDirectory() as temp:
        work = Path(temp)
        for place in member["files"]:
            source, copy = ROOT / member["folder"] / place, work / place
            copy.parent.mkdir(parents=True, exist_ok=True)
            if place.endswith("/"):
                copy.mkdir(exist_ok=True)
            elif source.stat().st_size > _LARGEST_COPIED:
                copy.symlink_to(source)
            else:
                shutil.copy(source, copy)
        (work / "data").mkdir(exist_ok=True)
        for entry in (each for source in sources if source.is_dir() for each in source.iterdir()):
            if entry.name not in (TEST, SAMPLE) and not os.path.lexists(work / "data" / entry.name):
                (work / "data" / entry.name).symlink_to(entry.absolute())
        for place, file in files.items():
            put(file, work / "data", place)
        yield work


def put(file: Path, data: Path, place: str) -> None:
    """Link a file into data/. A linked folder on the way becomes a folder of links."""
    for parent in reversed(list(PurePosixPath(place).parents)):
        if (link := data / parent).is_symlink():
            entries = list(link.resolve().iterdir())
            link.unlink()
            link.mkdir()
            for entry in entries:
                (link / entry.name).symlink_to(entry)
    (data / place).parent.mkdir(parents=True, exist_ok=True)
    (data / place).unlink(missing_ok=True)
    (data / place).symlink_to(file.absolute())


def _write_test(
    form: Form, member: Form, data: Path, rows: Rows | None, probes: list[list[str]]
) -> None:
    with _writing(data / TEST) as out:
        out.writerow(member["header"])
    if rows:
        with rows.path_for(member).open("rb") as body, (data / TEST).open("ab") as test:
            shutil.copyfileobj(body, test)
    with _writing(data / TEST, "a") as out:
        out.writerows(probes)
    with _writing(data / SAMPLE) as out:
        out.writerow([form["id"], *form["sample"]])
    for ids in _blocks(_ids(rows, probes)):
        _append(data / SAMPLE, [ids, *([guess] * len(ids) for guess in form["sample"].values())])


def _ids(rows: Rows | None, probes: list[list[str]]) -> Iterator[str]:
    return chain(map(str, rows.ids if rows else ()), (row[0] for row in probes))


def _run(member: Form, command: str, work: Path) -> None:
    environment = dict(os.environ, PYTHONUTF8="1")
    with tempfile.TemporaryFile() as log:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        if subprocess.call(["bash", "-c", command], cwd=work, env=environment, **streams):
            log.seek(max(log.seek(0, os.SEEK_END) - 4000, 0))
            lines = log.read().decode(errors="replace").splitlines()
            last = " | ".join(filter(None, map(str.strip, lines[-3:])))[-300:]
            raise BadModel(f"Experiment {member['id']} failed. Its output ends: {last}")


def _call(
    form: Form, member: Form, rows: Rows | None, probes: list[list[str]], newer: Path | None = None
) -> Answers:
    """A member's answers for the rows, and then for these probes."""
    files = {place: HERE / "probes" / place for place in member["probe_files"]}
    sources = [path for path in (newer, ROOT / member["folder"] / "data", ROOT / "data") if path]
    with _laid_out(member, sources, {**files, **(rows.files if rows else {})}) as work:
        if member["predict"] and (work / "data" / TRAIN).is_symlink():  # Another member's.
            (work / "data" / TRAIN).unlink()
        _write_test(form, member, work / "data", rows, probes)
        _run(member, member["predict"] or member["command"], work)
        try:
            return _read_answers(form, work / SUBMISSION, rows, probes)
        except (OSError, LookupError, ValueError) as error:
            cause = f"{type(error).__name__}: {error}"
            raise BadModel(f"Experiment {member['id']} gave no usable answer ({cause}).") from None


def _read_answers(form: Form, path: Path, rows: Rows | None, probes: list[list[str]]) -> Answers:
    read: Any = str if form["takes"] == "labels" else float
    answers: Answers = [[] for _ in form["sample"]]
    expected, in_order = _ids(rows, probes), True
    with _reading(path) as (header, lines):
        names = header if form["id"] in header else [name.strip().casefold() for name in header]
        places = [_place_of(name, names) for name in (form["id"], *form["sample"])]
        for block in _blocks(filter(None, lines)):
            keys, *columns = zip(*map(itemgetter(*places), block))
            in_order = in_order and keys == tuple(islice(expected, len(block)))
            for cells, column in zip(answers, columns):
                cells += map(read, column)
    if not in_order or next(expected, None) is not None:
        with _reading(path) as (_, lines):
            row_of = {line[places[0]]: row for row, line in enumerate(filter(None, lines))}
        row_of = {**{_id_key(key): row for key, row in row_of.items()}, **row_of}
        order = [row_of[key if key in row_of else _id_key(key)] for key in _ids(rows, probes)]
        answers = [[cells[row] for row in order] for cells in answers]
    if form["takes"] == "labels":
        return [_labels(cells, each["classes"]) for cells, each in zip(answers, form["targets"])]
    if not all(map(math.isfinite, chain(*answers))):
        raise ValueError("an answer is no finite number")
    return answers


def _place_of(name: str, names: list[str]) -> int:
    return names.index(name) if name in names else list(map(_plain, names)).index(_plain(name))


def _labels(cells: list[str], classes: list[str]) -> list[str]:
    """In the classes' own spelling."""
    loosely = {_plain(label): label for label in classes}
    spelt = {cell: cell if cell in classes else loosely[_plain(cell)] for cell in set(cells)}
    return list(map(spelt.__getitem__, cells))


def _plain(cell: str) -> float | str:
    """A cell for comparing. pandas may have written 1 as 1.0, or true as True."""
    try:
        return number if math.isfinite(number := float(cell)) else cell.strip().casefold()
    except ValueError:
        return unicodedata.normalize("NFC", " ".join(cell.split())).casefold()


# The probes.


def _checked_answers(form: Form, member: Form, rows: Rows, newer: Path | None) -> Answers:
    """A member's answers, if it still gives the probes theirs.

    They go in the same call, unless they and the user's rows could change each other's answers.
    """
    probes, taken = member["probes"], set(rows.ids) if form["needs_ids"] else set()
    apart = member["uses_other_rows"] or newer or form.get("forecast")  # No period comes twice.
    used = [at for at, row in enumerate(probes["rows"]) if not apart and row[0] not in taken]
    if 2 * len(used) < len(probes["rows"]):
        _require_unchanged(form, member)
    try:
        answers = _call(form, member, rows, [probes["rows"][at] for at in used], newer)
    except BadModel:
        _require_unchanged(form, member)  # The fault may not lie with these rows at all.
        raise
    found = [cells[len(rows.ids) :] for cells in answers]
    if change := _change(form, probes, [probes["answers"][at] for at in used], found):
        _require_unchanged(form, member)
        raise BadRows(
            f"Nothing was written: beside these rows, experiment {member['id']} gave {change}. "
            + _cause_in_rows(member, rows)
        )
    for cells in answers:
        del cells[len(rows.ids) :]
    return answers


def _require_unchanged(form: Form, member: Form) -> None:
    """Predict the probes alone."""
    if not (probes := member["probes"])["rows"]:
        return
    try:
        found = _call(form, member, None, probes["rows"])
    except BadModel as error:
        raise BadModel(f"{error} {_cause_elsewhere(form)}") from None
    if change := _change(form, probes, probes["answers"], found):
        raise BadModel(
            f"Nothing was written: experiment {member['id']} now gives {change}. "
            + _cause_elsewhere(form)
        )


def _change(form: Form, probes: Form, expected: list[list[str]], found: Answers) -> str | None:
    """One answer that has changed, if more have than the model's randomness explains."""
    changes = []
    tolerances = [
        tolerance
        for target, tolerance in zip(form["targets"], probes["tolerances"])
        for _ in target["columns"]
    ]
    for before, now in zip(expected, zip(*found)):
        cells = zip(before, now, tolerances)
        moved = [(old, new) for old, new, most in cells if _distance(form, old, new) > most]
        changes += [f"{new} for a stored row whose answer was {old}" for old, new in moved[:1]]
    return changes[0] if len(changes) > probes["may_differ"] else None


def _distance(form: Form, old: Any, new: Any) -> float:
    if form["takes"] == "labels":
        return float(old != new)
    if form["logarithmic"]:
        return abs(math.log1p(float(old)) - math.log1p(max(float(new), 0)))
    return abs(float(old) - float(new))


def _cause_in_rows(member: Form, rows: Rows) -> str:
    """The columns whose type these rows change, as pandas would read them."""
    known = [set(map(kind_of, cells)) for cells in zip(*member["probes"]["rows"])]
    new: dict[str, str] = {}
    with rows.path_for(member).open(encoding="utf-8", newline="") as file:
        for row in csv.reader(file):
            for name, cell, kinds in islice(zip(member["header"], row, known), 1, None):
                if "text" not in kinds and kind_of(cell) not in (*kinds, "whole"):
                    new.setdefault(name, f"{name} has {repr(cell[:40]) if cell else 'a gap'}")
    if not new:
        return "So its answer for a row depends on the other rows."
    return (
        f"The likely cause: {', '.join(list(new.values())[:5])}, which changes the type of the "
        "whole column. Fill such cells as in training, or leave out their rows."
    )


def kind_of(cell: str) -> str:
    """One gap, decimal or text among whole numbers makes pandas read them as another type."""
    if cell.lstrip("-").isdecimal():
        return "whole"
    if cell.strip().lower() in ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"):
        return "gap"
    return "decimal" if isinstance(_plain(cell), float) else "text"


def _cause_elsewhere(form: Form) -> str:
    from importlib import metadata

    causes = [f"data/{name} is not as it was delivered" for name in _edited(form["side"])]
    for name, version in form["packages"].items():
        try:
            if (installed := metadata.version(name)) != version:
                causes.append(f"{name} is {installed} and was {version}")
        except metadata.PackageNotFoundError:
            causes.append(f"{name} is not installed")
    if not causes:
        return "The likely cause is a change to its files, or to a library that it imports."
    return f"The likely cause: {', '.join(causes[:5])}. The versions are in requirements.txt."


# The side files. The probes read few of their rows, so an edit is found by a checksum.


def _require_side_files(form: Form, newer: Path | None) -> None:
    if missing := [name for name in form["side"] if not (ROOT / "data" / name).exists()]:
        raise BadModel(f"The model reads {', '.join(missing)}. Put that in {ROOT / 'data'}.")
    used = {n: mark for n, mark in form["side"].items() if not (newer and (newer / n).exists())}
    if edited := _edited(used):
        raise BadModel(
            f"Nothing was written: data/{edited[0]} is not as it was delivered. To use a newer "
            "version, give it in a folder: beside the rows for `socratic predict`, or with --data "
            "for predict.sh. To train on it, run rerun.sh."
        )


def _edited(marks: Form) -> list[str]:
    """Only a file whose size or time has changed, as in a copy of this folder, is read."""
    data = ROOT / "data"
    touched = (name for name in marks if _stamp(data / name) != marks[name]["stamp"])
    return [name for name in touched if checksum_of(data / name) != marks[name]["checksum"]]


def fingerprint(entry: Path) -> Form:
    return {"stamp": _stamp(entry), "checksum": checksum_of(entry)}


def _stamp(entry: Path) -> int:
    found = [(place, file.stat()) for place, file in _files_in(entry).items()]
    return zlib.crc32(repr([(place, s.st_size, s.st_mtime_ns) for place, s in found]).encode())


def checksum_of(entry: Path) -> int:
    checksum = 0
    for place, file in _files_in(entry).items():
        checksum = zlib.crc32(os.fsencode(place), checksum)
        with file.open("rb") as content:
            while chunk := content.read(1 << 20):
                checksum = zlib.crc32(chunk, checksum)
    return checksum


def _files_in(entry: Path) -> dict[str, Path]:
    """A file, or a folder's files by their paths in it, without what programs leave there."""
    files = [Path(at, n) for at, _, names in os.walk(entry, followlinks=True) for n in names]
    own = [file for file in files if not file.name.endswith(_LEFT_BY_PROGRAMS)] or [entry]
    return {file.relative_to(entry).as_posix(): file for file in sorted(own) if file.is_file()}


def size_of(entry: Path) -> int:
    return sum(file.stat().st_size for file in _files_in(entry).values())


# Blending. The run chooses and scores its blend with `vote` and `mean` too.


def blend(form: Form, members: list[Answers]) -> Answers:
    if len(members) == 1:
        return members[0]
    weights = [member["weight"] for member in form["members"]]
    blended: Answers = []
    for target in form["targets"]:
        start = len(blended)
        if form["takes"] == "labels":
            rows = zip(*(answers[start] for answers in members))
            blended.append([vote(row, weights, target["classes"]) for row in rows])
        else:
            end = start + len(target["columns"])
            rows = zip(*(zip(*answers[start:end]) for answers in members))
            blended += zip(*(mean(form, row, weights) for row in rows))
    return blended


def vote(labels: Sequence[Any], weights: list[float], classes: Sequence[Any]) -> Any:
    """The label with the most weight. A tie goes to the earlier class."""
    votes = dict.fromkeys(sorted(set(labels), key=classes.index), 0.0)
    for label, weight in zip(labels, weights):
        votes[label] += weight
    return max(votes, key=lambda label: round(votes[label], 9))


def mean(metric: Form, members: Sequence[Any], weights: list[float], maths: Any = math) -> Answers:
    """Each member gives a number for each column of one target, or with numpy an array of them."""
    if metric["calibrated"] and len(members[0]) > 1:  # As when scored, a row must sum to 1.
        totals = map(sum, members)
        members = [[value / total for value in each] for each, total in zip(members, totals)]
    if metric["logarithmic"]:
        members = [list(map(maths.log1p, each)) for each in members]
    means = [sum(map(mul, weights, column)) for column in zip(*members)]
    return list(map(maths.expm1, means)) if metric["logarithmic"] else means


# The two commands.


def predict(form: Form, table: Path, newer: Path | None, *, as_is: bool) -> Iterable[Iterable[Any]]:
    """A header, and each row's id and answers."""
    _require_side_files(form, newer)
    members = form["members"]
    # A saved model mostly waits for its imports. Training may need all of the cores and memory.
    threads = os.cpu_count() if all(member["predict"] for member in members) else 1
    with tempfile.TemporaryDirectory() as temp, ThreadPoolExecutor(threads) as pool:
        rows = Rows(form, table, Path(temp), as_is=as_is)
        answers = list(pool.map(lambda each: _checked_answers(form, each, rows, newer), members))
    columns = dict(zip(form["sample"], blend(form, answers)))
    if rows.key:
        columns = {rows.key: rows.keys, **columns}
    return chain([list(columns)], zip(*columns.values()))


def train(form: Form, source: Path | None) -> None:
    """Train each member again, and give its probes their new answers."""
    run = next((p for p in (ROOT.parent, Path(form["run"])) if (p / "sealed").is_dir()), ROOT)
    given = [source] if source and source.is_dir() else []
    sources = [*given, ROOT / "data", run / "data"]
    tables = [source / TRAIN if given else source] if source else [run / "sealed/full" / TRAIN]
    tables += [] if source else [ROOT / "data" / TRAIN]
    if not (table := next((path for path in tables if path.is_file()), None)):
        raise BadRows(f"There is no {tables[0]}. Give the training table: sh rerun.sh TRAIN.csv")
    form["side"] = {name: fingerprint(ROOT / "data" / name) for name in form["side"]}
    for member in form["members"]:
        _train_member(form, member, table, sources)
        if source and _reads_other_columns(form, member, table):
            _ask_for_all_columns(form, member)
        probes = member["probes"]
        if probes["rows"]:
            probes["answers"] = list(map(list, zip(*_call(form, member, None, probes["rows"]))))
        (HERE / "predictor.json").write_text(json.dumps(form, indent=1), encoding="utf-8")
    if (test := run / "sealed/full" / TEST).exists() and form["has_test_rows"]:
        form = {**form, "key": form["id"]}  # The run's tables have the code's ids.
        with _writing(ROOT / SUBMISSION) as out:
            out.writerows(predict(form, test, None, as_is=True))
    print(f"Trained on {table}.", file=sys.stderr)


def _train_member(form: Form, member: Form, table: Path, sources: list[Path]) -> None:
    home = ROOT / member["folder"]
    saved = [f for f in member["files"] if f.startswith("model/") and not f.endswith((".py", "/"))]
    code = [place for place in member["files"] if place not in saved or not member["predict"]]
    with _laid_out({**member, "files": [*code, "model/"]}, sources, {}) as work:
        (work / "data" / TRAIN).unlink(missing_ok=True)
        names = member["training_header"]
        with _training_rows(form, member, table) as rows, _writing(work / "data" / TRAIN) as out:
            out.writerow(names)
            out.writerows([cells[name] for name in names] for cells in rows)
        if not member["predict"]:  # It trains each time, so the table is all that it keeps.
            shutil.copyfile(work / "data" / TRAIN, home / "data" / TRAIN)
            return
        _write_test(form, member, work / "data", None, member["probes"]["rows"])
        _run(member, member["command"], work)
        new = [path.relative_to(work).as_posix() for path in (work / "model").rglob("*")]
        member["files"] = code + [f for f in new if (work / f).is_file() and f not in code]
        for place in saved:
            (home / place).unlink(missing_ok=True)
        for place in member["files"]:
            if (work / place).is_file() and not (work / place).is_symlink():
                (home / place).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(work / place, home / place)


def _reads_other_columns(form: Form, member: Form, table: Path) -> bool:
    """Trained on other rows, it may lean on a column that the user was not asked for."""
    if not set(member["fillers"]) - set(member["dropped"]):
        return False
    with _training_rows(form, member, table) as rows:
        own = list(islice(rows, _MOST_ROWS_TO_TRY))
    filled = [{**cells, **member["fillers"]} for cells in own]
    try:
        expected, found = (
            _call(form, member, None, [[cells[n] for n in member["header"]] for cells in each])
            for each in (own, filled)
        )
    except BadModel:  # A forecaster may refuse the rows that it was trained on.
        return True
    return bool(_change(form, member["probes"], list(map(list, zip(*expected))), found))


def _ask_for_all_columns(form: Form, member: Form) -> None:
    given = [name for name in member["header"][1:] if name not in member["dropped"]]
    if added := [name for name in given if name not in form["columns"]]:
        print(f"The new model may read {', '.join(added)}, so give those too.", file=sys.stderr)
    form["columns"] += added
    member["fillers"] = {n: cell for n, cell in member["fillers"].items() if n not in given}


@contextmanager
def _training_rows(form: Form, member: Form, table: Path) -> Iterator[Iterator[dict[str, str]]]:
    """Each row's cells, as the code takes them. Rows without ids get new ones."""
    names, fillers, new_id = member["training_header"], member["dropped"], _id_map(form)

    def cells_of(number: int, row: list[str]) -> dict[str, str]:
        if len(row) != len(header):
            raise BadRows(f"Row {number + 1} of {table.name} does not have {len(header)} cells.")
        cells = {form["id"]: str(form["first_id"] + number), **dict(zip(header, row)), **fillers}
        cells[form["id"]] = new_id.get(_id_key(cells[form["id"]]), cells[form["id"]])
        return cells

    with _reading(table) as (header, rows):
        if missing := [name for name in names if name not in (*header, *fillers, form["id"])]:
            raise BadRows(f"{table.name} lacks the columns {', '.join(missing)}.")
        yield (cells_of(number, row) for number, row in enumerate(filter(None, rows)))


def main(arguments: list[str], stdout: IO[str]) -> None:
    parser = argparse.ArgumentParser(description="Predict with the delivered model, or train it.")
    commands = parser.add_subparsers(dest="command", required=True)
    predicting = commands.add_parser("predict")
    predicting.add_argument("table", type=Path, help="a UTF-8 CSV file, with cells as in training")
    predicting.add_argument("--out", type=Path, help="a file for the answers, in place of stdout")
    predicting.add_argument("--data", type=Path, help="a folder with newer side files")
    predicting.add_argument("--as-is", action="store_true", help="allow cells unlike training's")
    commands.add_parser("train").add_argument("table", type=Path, nargs="?")
    given, form = parser.parse_args(arguments), json.loads((HERE / "predictor.json").read_bytes())
    csv.field_size_limit(2**31 - 1)
    if given.command == "train":
        train(form, given.table and given.table.absolute())
        return
    if given.out and given.out.resolve() == given.table.resolve():
        raise BadRows("--out is the table itself. Give it a new file.")
    lines = predict(form, given.table.absolute(), given.data, as_is=given.as_is)
    if given.out:
        with _writing(given.out) as out:
            out.writerows(lines)
    else:
        csv.writer(stdout, lineterminator="\n").writerows(lines)


if __name__ == "__main__":
    gc.disable()  # Rows have no reference cycles, and looking for some takes much time.
    try:
        with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as stdout:
            main(sys.argv[1:], stdout)
    except BrokenPipeError:  # As after `| head`.
        pass
    except (BadRows, BadModel, OSError, UnicodeError, csv.Error) as error:
        print("".join(c if c.isprintable() else "?" for c in str(error)), file=sys.stderr)
        sys.exit(1 if isinstance(error, BadModel) else 2)
