"""What each column was like in training. New rows are converted by it, and add nothing to it.

It is written once, when the task is sealed. `best/` has a copy, so a new field needs a default.
"""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Literal, Self

from socratic.run.folder import RunFolder, write_whole
from socratic.tasks.reading.dates import DateStyle, date_style
from socratic.tasks.reading.numbers import is_missing, split_numbers
from socratic.tasks.reading.table import Table, read_clean
from socratic.tasks.task import TEST, TRAIN, Task

_FEW = 20  # So many different numbers may be codes, and so many words may stand among numbers.
_MOST_CATEGORIES = 50_000
_LONGEST_CATEGORY = 200  # Cells that are longer on average are free text.
_DATES_TRIED = 500
_PADDED = re.compile(rb"\x000\d")  # Among cells that each follow a zero byte: 004, but not 0.4.
_NUMERIC_DATE = re.compile(r"\d{7,8}|\d{14}|\d\d\.\d{4}")  # 20240131 and 03.2024


@dataclass(frozen=True)
class Column:
    kind: Literal["number", "date", "category", "text"]
    # Cells in their own spelling: the categories, a few numbers, or words among numbers or dates.
    categories: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # How a missing value was written, if any was.
    empty: float = 0  # The share of rows with a gap.
    low: float | None = None  # The range of numbers.
    high: float | None = None
    whole: bool = False  # Every number was written without a decimal point.
    width: int = 0  # Of codes that zeros pad, such as 004.
    composed: bool = True  # No accent stood apart from its letter.
    dates: DateStyle | None = None

    def is_far(self, value: float) -> bool:
        """Whether a number is far outside the range: by its whole width, or ten times too small."""
        if self.low is None or self.high is None:
            return False
        width = self.high - self.low
        floor = max(self.low - width, self.low / 10 if self.low >= 10 else -math.inf)
        return not floor <= value <= self.high + width


@dataclass(frozen=True)
class Schema:
    columns: dict[str, Column]  # The inputs, the targets and the user's id column.
    decimal: str = "."  # The decimal mark of the user's file. The code always gets points.
    separator: str | None = None

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = json.loads(path.read_bytes())
        for name, column in stored["columns"].items():
            if column.get("dates"):
                column["dates"] = DateStyle(**column["dates"])
            stored["columns"][name] = Column(**column)
        return cls(**stored)

    def save(self, path: Path) -> None:
        """Defaults are left out, so that thousands of columns load quickly."""
        stored, defaults = asdict(self), asdict(Column("text"))
        for name, column in stored["columns"].items():
            told = {key: value for key, value in column.items() if value != defaults[key]}
            stored["columns"][name] = {"kind": column["kind"], **told}
        write_whole(path, json.dumps(stored, ensure_ascii=False) + "\n")

    def had_gaps(self, name: str) -> bool:
        return name in self.columns and bool(self.columns[name].gaps)

    def only(self, names: Iterable[str]) -> Self:
        known = (name for name in names if name in self.columns)
        return replace(self, columns={name: self.columns[name] for name in known})


def learn_schema(train: Table, names: list[str], test: Table | None = None) -> Schema:
    """Describe these columns of the labelled rows.

    Words that the user's `test` rows have among numbers are known too, since the code met them.
    """
    columns = {name: seen.column() for name, seen in _survey(train, names).items()}
    if test:
        numeric = {test.find(name): name for name in names if columns[name].kind == "number"}
        for name, seen in _survey(test, list(filter(None, numeric))).items():
            known = columns[numeric[name]].categories
            known += sorted(seen.words.difference(known))[:_FEW]
    return Schema(columns, train.decimal or ".", train.separator)


def rebuild_schema(folder: RunFolder) -> None:
    """Write the schema of a labelled run that was sealed without one, from its own tables."""
    task = Task.load(folder)
    tables = folder.full_data if (folder.full_data / TRAIN).exists() else folder.data
    train, test = read_clean(tables / TRAIN), read_clean(tables / TEST)
    train.decimal = task.decimal
    names = [*test.names[0 if task.own_ids else 1 :], *(target.name for target in task.targets)]
    learn_schema(train, names, test).save(folder.schema)


def _survey(table: Table, names: list[str]) -> dict[str, "_Seen"]:
    seen = {name: _Seen() for name in names}
    # Each block has rows from all over the table, so the cells that are kept are a fair sample.
    for columns in table.column_blocks(names, spread=True):
        for each, cells in zip(seen.values(), columns, strict=True):
            each.add(cells)
    return seen


class _Seen:
    """What one column has held so far. It keeps a bounded number of cells."""

    def __init__(self) -> None:
        self.rows = 0
        self.cells: dict[bytes, None] = {}  # The different cells, in the order of the rows.
        self.complete = True  # Whether those are all of them.
        self.gaps: Counter[str] = Counter()
        self.words: set[str] = set()  # Neither numbers nor gaps. Past a few, the rest is not read.
        self.low, self.high = math.inf, -math.inf
        self.whole, self.padded, self.composed = True, False, True

    def add(self, cells: list[bytes]) -> None:
        self.rows += len(cells)
        distinct = dict.fromkeys(cells)
        joined = b"\0" + b"\0".join(distinct)
        self.padded = self.padded or bool(_PADDED.search(joined))
        self.composed = self.composed and unicodedata.is_normalized("NFC", joined.decode())
        if len(self.words) <= _FEW:
            numbers, others = split_numbers(distinct, self.gaps)
            if numbers:
                self.low, self.high = min(self.low, min(numbers)), max(self.high, max(numbers))
            self.whole = self.whole and not re.search(rb"\d\.|\.\d|\de", joined)
            self.words.update(cell for cell in others if not is_missing(cell))
        else:
            others = {cell.decode() for cell in distinct if len(cell) < 8}
        for gap in filter(is_missing, others):
            self.gaps[gap] += cells.count(gap.encode())
        if self.padded or self.words:
            most = _MOST_CATEGORIES if len(joined) <= _LONGEST_CATEGORY * len(distinct) else 0
        else:
            most = _DATES_TRIED if _NUMERIC_DATE.fullmatch(max(distinct).decode()) else 3 * _FEW
        new = (cell for cell in distinct if cell not in self.cells)
        self.cells.update(dict.fromkeys(list(islice(new, max(0, most - len(self.cells))))))
        self.complete = self.complete and len(self.cells) < most

    def column(self) -> Column:
        gaps = [gap for gap, _ in self.gaps.most_common()]
        return replace(self._kind(), gaps=gaps, empty=self.gaps.total() / max(self.rows, 1))

    def _kind(self) -> Column:
        values = [cell for cell in map(bytes.decode, self.cells) if cell not in self.gaps]
        if dated := self._dates(values):
            return dated
        mostly_numbers = len(self.words) <= _FEW < len(values) - len(self.words)
        if self.low <= self.high and not self.padded and (mostly_numbers or not self.words):
            known = values if len(values) <= _FEW else self.words
            return Column("number", sorted(known), low=self.low, high=self.high, whole=self.whole)
        widths = {len(cell) for cell in values if cell.isdecimal()}
        width = widths.pop() if self.padded and len(widths) == 1 else 0
        if self.complete and len(values) <= max(_FEW, self.rows / 2):
            return Column("category", sorted(values), width=width, composed=self.composed)
        return Column("text", width=width, composed=self.composed)

    def _dates(self, values: list[str]) -> Column | None:
        if not self.words and not all(map(_NUMERIC_DATE.fullmatch, values)):
            return None
        dated = [cell for cell in values if re.search(r"\d", cell)]
        words = set(values).difference(dated)  # Such as "never".
        style = len(words) <= _FEW and date_style(dated[:: len(dated) // _DATES_TRIED + 1])
        return Column("date", sorted(words), dates=style) if style else None
