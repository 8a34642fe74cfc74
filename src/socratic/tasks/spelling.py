"""Spell the cells of new rows as the training table did, since that is all that the code knows.

A cell is converted by its column's entry in the schema. One that could mean two things is refused.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from itertools import chain

from socratic.run.errors import InputError
from socratic.tasks.reading import dates
from socratic.tasks.reading.decimals import decimal_mark_shown
from socratic.tasks.reading.numbers import (
    bare_amount,
    is_missing,
    is_number,
    marks_of,
    split_numbers,
    with_point,
)
from socratic.tasks.reading.table import Table, fold, some, tidy
from socratic.tasks.schema import Column, Schema

_TRUTHS = {"true": "1", "yes": "1", "t": "1", "y": "1", "false": "0", "no": "0", "f": "0", "n": "0"}
_SHAPE = bytes.maketrans(b"12345678", b"99999999")  # Zeros stay, since they show padding.
_MOST_NAMED = 1000  # Of a column's unknown categories, so many are counted.


class UnreadableCell(InputError):
    def __init__(self, message: str, column: str = "") -> None:
        super().__init__(message)
        self.column = column


class Speller:
    """Converts a table's columns, and keeps what the user should hear of them."""

    def __init__(self, table: Table, schema: Schema, names: list[str]) -> None:
        """The table's columns have the schema's names. One that it lacks is left as it is."""
        self.table, self.schema, self.names = table, schema, names
        kinds = {"number": _Numbers, "date": _Dates, "category": _Words, "text": _Words}
        self._columns = {
            name: kinds[column.kind](name, column, self)
            for name in names
            if (column := schema.columns.get(name))
        }

    def rows(self) -> Iterator[bytes]:
        """The packed rows, with only the named columns."""
        return chain.from_iterable(map(self._convert, self.table.column_blocks(self.names)))

    def _convert(self, block: list[list[bytes]]) -> Iterator[bytes]:
        converted = (
            self._columns[name].convert(cells) if name in self._columns else cells
            for name, cells in zip(self.names, block, strict=True)
        )
        return map(b"\0".join, zip(*converted, strict=True))

    def remarks(self, names: Iterable[str]) -> list[str]:
        """Once the rows are converted: how these columns differ from training's."""
        columns = filter(None, map(self._columns.get, names))
        return list(chain.from_iterable(column.remarks() for column in columns))

    @cached_property
    def decimal_shown(self) -> str | None:
        """The decimal mark that the file's own numbers must have, if they show one."""
        numeric = [name for name, each in self._columns.items() if isinstance(each, _Numbers)]
        return decimal_mark_shown(self.table, numeric)

    @cached_property
    def points_in_doubt(self) -> bool:
        """Whether 2.345 may be 2345. In a workbook or between commas, a point is a decimal one."""
        in_text = self.table.separator not in (None, ",")
        return in_text and "," in (self.decimal_shown, self.schema.decimal)


def spell_test_rows(test: Table, schema: Schema, names: list[str]) -> None:
    """Convert these columns of the user's test table, so that it is answered as new rows are.

    A column with a cell that cannot be read stays as it is, since the Scientist gets to see it.
    """
    columns = {str(test.find(name)): schema.columns[name] for name in names}
    numbers_read = replace(test, separator=None)  # They have decimal points already.
    while True:
        speller = Speller(numbers_read, replace(schema, columns=columns), test.names)
        try:
            test.packed = list(speller.rows())
            return
        except UnreadableCell as error:
            del columns[error.column]
            test.warnings.append(f"{error} That column was left as it is.")


class _Cells:
    """What all kinds of columns share: known cells stay, and a gap is written as in training."""

    def __init__(self, name: str, column: Column, speller: Speller) -> None:
        self.name, self.column, self.speller = name, column, speller
        self.filled = False
        self.unknown: set[str] = set()

    def convert(self, cells: list[bytes]) -> list[bytes]:
        distinct = set(cells)
        self.filled = self.filled or not all(map(is_missing, map(bytes.decode, distinct)))
        return self._respell_some(cells, self._to_check(distinct))

    def remarks(self) -> Iterator[str]:
        if not self.filled and self.column.empty ** len(self.speller.table) < 0.05:
            yield (
                f"{self.name!r} is empty in every row, but {1 - self.column.empty:.0%} of the "
                "training rows had it. The answers may be much worse than the model's score."
            )
        if self.unknown:
            yield f"Training never had {some(sorted(self.unknown))} in {self.name!r}."

    def _to_check(self, distinct: set[bytes]) -> Iterable[bytes]:
        """The cells that may need another spelling."""
        return distinct

    def _spell(self, cell: str) -> str:
        raise NotImplementedError

    def _respell_some(self, cells: list[bytes], some_cells: Iterable[bytes]) -> list[bytes]:
        spelt = ((cell, self._respell(cell.decode()).encode()) for cell in some_cells)
        changes = {cell: new for cell, new in spelt if new != cell}
        return [changes.get(cell, cell) for cell in cells] if changes else cells

    def _respell(self, cell: str) -> str:
        for spelling in (cell, tidy(cell)):
            if spelling in self._known:
                return spelling
        if (key := _key(cell)) in self._spellings:
            return self._spellings[key]
        return self._gap(cell) if is_missing(cell) else self._spell(cell)

    def _gap(self, cell: str) -> str:
        gaps = self.column.gaps
        return "" if not gaps or "" in gaps else gaps[0]

    @cached_property
    def _known(self) -> set[str]:
        return {*self.column.categories, *self.column.gaps}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """Training's cell for each key that only one of them has."""
        alike: dict[str, list[str]] = {}
        for cell in self._known:
            alike.setdefault(_key(cell), []).append(cell)
        found = {key: cells[0] for key, cells in alike.items() if len(cells) == 1}
        # In a column of truth values, 1, True and yes are the same.
        truths = {_TRUTHS.get(key, key): c for key, c in found.items() if not is_missing(c)}
        if len(truths) == len(self.column.categories) and truths.keys() == {"0", "1"}:
            return truths | {word: truths[digit] for word, digit in _TRUTHS.items()} | found
        return found

    def _name_unknown(self, cell: str) -> None:
        if len(self.unknown) < _MOST_NAMED:
            self.unknown.add(cell)

    def _refusal(self, cell: str, why: str) -> InputError:
        table = self.speller.table
        row = next((n for n, c in enumerate(table.cells(self.name), 1) if c == cell), None)
        where = f" (data row {row:,})" if row else ""
        said = f"{table.file} has {cell[:60]!r} in {self.name!r}{where}, {why}"
        return UnreadableCell(said, self.name)


class _Words(_Cells):
    """Categories, codes and free text."""

    def _to_check(self, distinct: set[bytes]) -> Iterable[bytes]:
        if self.column.kind == "text" and not self.column.width:
            return [cell for cell in distinct if not (cell and cell.isascii())]
        return distinct

    def _gap(self, cell: str) -> str:
        """A DataFrame does not keep how a gap was written. Any other word may be a category."""
        if len(self.column.gaps) == 1 and fold(cell) in ("", "na", "n/a", "nan", "null"):
            return self.column.gaps[0]
        return self._spell(cell) if cell.strip() else ""

    def _spell(self, cell: str) -> str:
        if self.column.width and (code := re.fullmatch(r"\s*(\d+)(\.0)?\s*", cell)):
            cell = code[1].zfill(self.column.width)
        elif self.column.composed:
            cell = unicodedata.normalize("NFC", cell)
        if self.column.kind == "category" and cell not in self._known:
            self._name_unknown(cell)
        return cell


class _Numbers(_Cells):
    low, high = math.inf, -math.inf  # Of the new rows.

    def convert(self, cells: list[bytes]) -> list[bytes]:
        joined, plain = b"\0".join(cells), cells
        has_points = b"." in joined
        if b"," in joined and not has_points and self.speller.decimal_shown == ",":
            plain = joined.replace(b",", b".").split(b"\0")
        numbers, others = split_numbers(plain, self.column.gaps)
        # Most columns hold plain numbers and gaps, and then only the gaps need a look.
        if (
            self.column.categories
            or not all(map(is_missing, others))
            or (self.column.whole and re.search(rb"\d[.,eE]", joined))
            or (has_points and self.speller.points_in_doubt)
        ):
            cells = super().convert(cells)
            numbers, _ = split_numbers(cells, self.column.gaps)
        else:
            cells = self._respell_some(plain, map(str.encode, others))
        if numbers:
            self.filled = True
            self.low, self.high = min(self.low, min(numbers)), max(self.high, max(numbers))
        return cells

    def remarks(self) -> Iterator[str]:
        yield from super().remarks()
        extremes = {self.low, self.high} if self.low <= self.high else ()
        if far := [f"{value:.10g}" for value in sorted(filter(self.column.is_far, extremes))]:
            yield (
                f"{self.name!r} has {' and '.join(far)}, far outside its range in training, "
                f"{self.column.low:.10g} to {self.column.high:.10g}. Check its unit."
            )

    def _respell(self, cell: str) -> str:
        amount = bare_amount(cell)
        marks = marks_of(amount) if "%" not in cell else []
        if not marks:
            return super()._respell(cell)
        readings = {mark: with_point(amount, mark) for mark in marks}
        plain = readings[
            marks[0] if len(set(readings.values())) == 1 else self._mark(cell, readings)
        ]
        if plain in self._known:
            return plain
        key = _key(plain)
        return self._spellings.get(key, key if self.column.whole else plain)

    def _spell(self, cell: str) -> str:
        if fold(cell).lstrip("+-") in ("inf", "infinity"):
            return cell
        if all(map(is_number, self.column.categories)):
            raise self._refusal(cell, "where training had only numbers.")
        self._name_unknown(cell)
        return cell

    def _mark(self, cell: str, readings: dict[str, str]) -> str:
        """The decimal mark of a cell such as 2.345 or 23,456, which can be read with either."""
        if "." in cell and not self.speller.points_in_doubt:
            return "."
        schema, table, shown = self.speller.schema, self.speller.table, self.speller.decimal_shown
        near = [mark for mark, plain in readings.items() if not self.column.is_far(float(plain))]
        if len(near) == 1 and shown in (None, near[0]):
            return near[0]
        if len(near) == 1:
            raise self._refusal(
                cell,
                f"which is {readings[str(shown)]} by the file's other numbers, but "
                f"{readings[near[0]]} by the column's range in training. Save the table with "
                "decimal points and no thousands marks.",
            )
        if shown:
            return shown
        if self.column.whole:
            return "," if "." in cell else "."
        if table.separator == schema.separator:
            return schema.decimal
        return "," if table.separator == ";" else "." if table.separator == "," else schema.decimal


class _Dates(_Cells):
    def __init__(self, name: str, column: Column, speller: Speller) -> None:
        super().__init__(name, column, speller)
        assert column.dates
        self.style = column.dates
        self.how_read: set[str] = set()
        self.right_shapes: set[bytes] = set()

    def remarks(self) -> Iterator[str]:
        yield from super().remarks()
        yield from sorted(self.how_read)

    def _to_check(self, distinct: set[bytes]) -> Iterable[bytes]:
        """Once a cell has proved right as it is, so is any other of its shape and zone."""
        zone = dates.split_zone(self.style.example)[1].encode()
        for cell in distinct:
            if cell.translate(_SHAPE) not in self.right_shapes or not cell.endswith(zone):
                yield cell

    def _spell(self, cell: str) -> str:
        spelling = self._rewrite(cell)
        # Another cell of this shape could still need its day and month swapped, or summer time.
        if spelling == cell and not self.how_read and "/" not in (self.style.zone or ""):
            self.right_shapes.add(cell.encode().translate(_SHAPE))
        return spelling

    def _rewrite(self, cell: str) -> str:
        style, example = self.style, self.style.example
        advice = f"Write the dates as in training, such as {example!r}."
        if len(style.formats) > 1 and dates.are_alike(cell, example):
            return cell  # Whichever order training's dates have, this one is taken to have it too.
        orders = self._orders(cell)
        try:
            moments = {dates.read_date(cell, order) for order in orders}
        except ValueError:
            if is_number(cell) and is_number(example):
                return cell
            what = "may be a spreadsheet's day number" if is_number(cell) else "is no date"
            raise self._refusal(cell, f"which {what}. {advice}") from None
        moment = moments.pop()
        if moments:
            raise self._refusal(cell, f"which could have the day or the month first. {advice}")
        if style.has_days and not dates.has_day(cell):
            raise self._refusal(cell, f"which lacks the day. {advice}")
        if moment.tzinfo and style.zone is None:
            raise self._refusal(cell, f"but training's dates had no time zone. {advice}")
        if not moment.tzinfo and style.zone is not None:
            if not style.zone:
                raise self._refusal(cell, f"which lacks a time zone. {advice}")
            self.how_read.add(f"{self.name!r} has no time zone, and was taken as in {example!r}.")
        spelling, *others = style.spellings(moment)
        if others:
            doubt = "but training's dates could have the day or the month first."
            raise self._refusal(cell, f"{doubt} {advice}")
        return spelling

    def _orders(self, cell: str) -> list[dates.Order]:
        """How a cell such as 04/03/24 may be read. It is as in training, unless it cannot be."""
        if not dates.depends_on_order(cell):
            return ["dmy"]
        known = list(self.style.formats) if dates.depends_on_order(self.style.example) else []
        alike = dates.are_alike(cell, self.style.example)
        if known == ["ymd"]:
            if alike:
                return known
            known = []
        if len(self._shown) > 1:
            day_first, month_first = self._shown["dmy"], self._shown["mdy"]
            advice = f"Put the day and the month in one order, as in {self.style.example!r}."
            raise self._refusal(month_first, f"but also {day_first!r}. {advice}")
        for order, proof in self._shown.items():
            if len(known) == 1 and known != [order]:
                first = "day" if order == "dmy" else "month"
                self.how_read.add(
                    f"{self.name!r} was read with the {first} first, as in {proof!r}."
                )
            return [order]
        return known if alike and known else ["dmy"] if "." in cell[:3] else known or ["dmy", "mdy"]

    @cached_property
    def _shown(self) -> dict[dates.Order, str]:
        return dates.orders_shown(self.speller.table.cells(self.name))


def _key(cell: str) -> str:
    """What the spellings of one value share: `LYON ` and `Lyon`, or `4.0` and `004`."""
    if not is_number(cell):
        return fold(cell)
    number = Decimal(cell.replace("−", "-"))
    return str(int(number)) if number == int(number) else f"{number:f}".rstrip("0")
