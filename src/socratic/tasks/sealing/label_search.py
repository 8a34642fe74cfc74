"""Tell by its values whether a table or a text holds the labelled rows' labels.

Its rows are paired with the labelled ones in each way that an agent could pair them: by an id or
another column that tells rows apart, by several columns together, and by position. It holds
labels if a column then equals the target or gives it away. Columns' names are not needed.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from socratic.tasks.reading.numbers import is_missing, to_number
from socratic.tasks.reading.table import Table, fold, pack
from socratic.tasks.scoring.metrics import Array
from socratic.tasks.sealing.columns import gives_away, read_column
from socratic.tasks.sealing.contents import Content, Words
from socratic.tasks.sealing.labelled import UNLABELLED, Labelled
from socratic.tasks.sealing.split import FEWEST_ROWS

_MOST_ROWS, _MOST_CELLS, _MOST_PAIRS = 200_000, 2_000_000, 600
_MOST_PAIRINGS = 4
_MOST_KEYS = 12  # The labelled table's columns with the most values.
_FEWEST_HITS = 6  # Beyond those that chance gives.
_MOST_OF_ROWS = 0.9
_NEAR = 40  # In a text, a label is looked for within so many words of its row's key.
_TELLING_DIGITS = 5
_TOP_ROWS = 30  # Of a transposed table, those that may hold the labels.

Values = list[str]  # Cells, each spelt by `_spelling`.
Pairs = list[tuple[int, int]]  # A labelled row, and a row of the other table.


class LabelSearch:
    def __init__(self, task: Labelled) -> None:
        self._task, self._random = task, np.random.default_rng(0)
        self._rows = self._random.permutation(np.flatnonzero(task.parts != UNLABELLED))[:_MOST_ROWS]

    def finds_labels(self, content: Content) -> bool:
        if not isinstance(content, Table):
            return len(content) >= _FEWEST_HITS and self._in_words(content)
        tables = [content, *([_transposed(content)] if len(content.names) >= FEWEST_ROWS else [])]
        return any(len(table) >= _FEWEST_HITS and self._in_table(table) for table in tables)

    def _in_table(self, table: Table) -> bool:
        count = min(_MOST_ROWS, _MOST_CELLS // max(len(table.names), 1))
        rows = self._random.permutation(len(table))[:count]
        columns = list(map(_spelt, zip(*table.take(rows).rows(), strict=False)))
        if any(map(self._has_telling_labels, columns)):
            return True
        pairings = [*self._by_one_column(columns), *self._by_several_columns(table, columns)]
        pairings += self._by_position(rows, len(table))
        return any(self._reveals(pairs, columns) for pairs in pairings)

    def _in_words(self, text: Words) -> bool:
        words = _spelt(text)
        if self._has_telling_labels(words):
            return True
        by_position = self._by_position(np.arange(len(words)), len(words))
        if any(self._reveals(pairs, [words]) for pairs in by_position):
            return True
        padded = [""] * _NEAR + words + [""] * _NEAR
        for pairs in self._by_one_column([words]):
            pairs = self._some(pairs)
            near = [[padded[at + step] for _, at in pairs] for step in range(2 * _NEAR + 1)]
            if self._reveals([(row, place) for place, (row, _) in enumerate(pairs)], near):
                return True
        return False

    # The labelled rows.

    @cached_property
    def _keys(self) -> dict[str, dict[int, str]]:
        """For the columns that tell rows apart best, each row's value."""
        train, targets = self._task.train, self._task.roles.targets
        some = zip(train.names, zip(*train.take(self._rows[:500]).rows(), strict=True), strict=True)
        variety = {name: len(set(cells)) for name, cells in some if name not in targets}
        names = sorted(variety, key=lambda name: (name != self._task.roles.id, -variety[name]))
        table, rows = train.take(self._rows), self._rows.tolist()
        return {
            n: dict(zip(rows, _spelt(table.column(n)), strict=True)) for n in names[:_MOST_KEYS]
        }

    @cached_property
    def _row_by_key(self) -> list[dict[str, int]]:
        return [_unique(values) for values in self._keys.values()]

    @cached_property
    def _labels(self) -> list[dict[int, str]]:
        table, rows = self._task.train.take(self._rows), self._rows.tolist()
        columns = (_spelt(table.column(name)) for name in self._task.roles.targets)
        return [dict(zip(rows, cells, strict=True)) for cells in columns]

    @cached_property
    def _telling(self) -> tuple[set[str], set[str]]:
        """Labels with many digits, and numbers that differ from them in the last digit alone."""
        labels = {label for each in self._labels for label in each.values()}
        numbers = [each.rstrip("0") if "." in each else each for each in labels]
        long = {n for n in numbers if len(n.strip("-0.").replace(".", "")) >= _TELLING_DIGITS}
        long = {each for each in long if each[-1] in "123456789" and math.isfinite(to_number(each))}
        return long, {each[:-1] + str(int(each[-1]) % 9 + 1) for each in long} - labels

    # Pairing rows.

    def _by_one_column(self, columns: list[Values]) -> Iterator[Pairs]:
        """Amounts meet by chance too, so only the columns that share most are tried."""
        options = []
        for place, distinct in enumerate(map(set, columns)):
            for key, index in enumerate(self._row_by_key):
                if (shared := len(distinct & index.keys())) >= _FEWEST_HITS:
                    options.append((-(shared**2) / len(distinct) / len(index), key, place))
        best = sorted(options)[:_MOST_PAIRINGS]
        best += [each for each in sorted(options) if each[1] == 0][:_MOST_PAIRINGS]  # By the id.
        return (
            _paired(self._row_by_key[key], columns[place]) for _, key, place in dict.fromkeys(best)
        )

    def _by_several_columns(self, table: Table, columns: list[Values]) -> Iterator[Pairs]:
        """By those of the same names, and by those whose values are as frequent."""
        named = {n: table.names.index(found) for n in self._keys if (found := table.find(n))}
        for places in (named, self._alike(columns)):
            if len(places) > 1:
                ours = map("\0".join, zip(*(self._keys[n].values() for n in places), strict=True))
                theirs = map("\0".join, zip(*(columns[at] for at in places.values()), strict=True))
                yield _paired(_unique(dict(zip(self._rows.tolist(), ours, strict=True))), theirs)

    def _alike(self, columns: list[Values]) -> dict[str, int]:
        """The place of the column that is most like each of ours. No two get the same."""
        theirs, overlaps = list(map(_shares, columns)), []
        for name, ours in self._key_shares.items():
            for place, shares in enumerate(theirs):
                overlap = sum(min(ours[each], shares[each]) for each in ours.keys() & shares.keys())
                overlaps.append((-overlap, place, name))
        places: dict[str, int] = {}
        for overlap, place, name in sorted(overlaps):
            if overlap < -0.5 and name not in places and place not in places.values():
                places[name] = place
        return {name: place for name, place in places.items() if name in self._keys}

    @cached_property
    def _key_shares(self) -> dict[str, dict[str, float]]:
        """The targets are here too, so that a copy of one is not taken for a similar input."""
        columns = self._keys | dict(zip(self._task.roles.targets, self._labels, strict=True))
        return {name: _shares(list(values.values())) for name, values in columns.items()}

    def _by_position(self, rows: Array, count: int) -> Iterator[Pairs]:
        """A first row may have been taken for a header, or a header for a row."""
        if abs(shift := len(self._task.train) - count) <= 1:
            known = self._labels[0]
            yield [(row, at) for at, row in enumerate((rows + shift).tolist()) if row in known]

    # Judging the pairs.

    def _has_telling_labels(self, values: Values) -> bool:
        """Numbers such as 73914.27 give themselves away, with no row to pair them with."""
        (labels, others), distinct = self._telling, set(values)
        hits, chance = len(distinct & labels), len(distinct & others)
        enough = max(_FEWEST_HITS, min(len(labels), len(distinct)) / 2)
        return hits >= enough and chance < len(others) / len(labels) * hits / 5

    def _reveals(self, pairs: Pairs, columns: list[Values]) -> bool:
        pairs = self._some(pairs)
        for values in columns:
            cells = [(row, values[at]) for row, at in pairs if values[at]]
            found = any(self._equal(cells, labels) for labels in self._labels)
            if (found or self._gives_away(dict(cells))) and not self._is_an_input(dict(cells)):
                return True
        return False

    def _some(self, pairs: Pairs) -> Pairs:
        """All the pairs of some rows: those with the rarest labels, and a spread of the rest."""
        labels, shares = self._labels[0], self._key_shares[self._task.roles.targets[0]]
        rows = sorted(dict(pairs), key=lambda row: shares[labels[row]])
        kept = {*rows[: _MOST_PAIRS // 6], *rows[:: len(rows) // _MOST_PAIRS + 1]}
        return [pair for pair in pairs if pair[0] in kept][: 20 * _MOST_PAIRS]

    def _equal(self, cells: list[tuple[int, str]], labels: dict[int, str]) -> bool:
        """Whether most rows have their label among their cells, and not just any row's label."""
        present, rows = set(cells), list(dict(cells))
        hits = sum((row, labels[row]) in present for row in rows)
        if hits < _MOST_OF_ROWS * len(rows):
            return False
        others = self._random.permutation(rows).tolist()
        chance = sum(
            (row, labels[other]) in present for row, other in zip(rows, others, strict=True)
        )
        return hits - chance >= max(_FEWEST_HITS, _MOST_OF_ROWS * (len(rows) - chance))

    def _gives_away(self, cells: dict[int, str]) -> bool:
        if len(cells) < FEWEST_ROWS:
            return False
        rows = self._random.permutation(list(cells))
        column = read_column("", [cells[row] for row in rows.tolist()])
        return not column.is_date and gives_away(column, self._task.labels, rows)

    def _is_an_input(self, cells: dict[int, str]) -> bool:
        """Whether these cells repeat the ids, or a column that agents get anyway."""
        task, rows = self._task, list(cells)[:200]
        known = {*task.features, task.roles.id}
        ours = zip(task.train.names, zip(*task.train.take(rows).rows(), strict=True), strict=True)
        wanted = [cells[row] for row in rows]
        return any(name in known and _spelt(column) == wanted for name, column in ours)


def _transposed(table: Table) -> Table:
    """A table may have a column for each labelled row, as one of gene expression has."""
    top = [table.names, *table.take(range(min(len(table), _TOP_ROWS))).rows()]
    return Table("", list(map(str, range(len(top)))), list(map(pack, zip(*top, strict=True))))


def _spelling(cell: str) -> str:
    """One spelling for 7, 007 and 7.0, for `Yes` and `yes`, and for a float32 of a number."""
    number = to_number(cell)
    if math.isnan(number):
        return "" if is_missing(cell) else fold(cell)
    if cell.isdecimal():
        return cell.lstrip("0") or "0"
    return f"{number:.0f}" if number.is_integer() else f"{number:.6g}"


def _spelt(cells: Sequence[str]) -> Values:
    spellings = {cell: _spelling(cell) for cell in set(cells)}
    return list(map(spellings.__getitem__, cells))


def _shares(values: Values) -> dict[str, float]:
    return {value: count / len(values) for value, count in Counter(values).items()}


def _unique(values: dict[int, str]) -> dict[str, int]:
    """The row of each value that only one row has."""
    counts = Counter(values.values())
    return {value: row for row, value in values.items() if value and counts[value] == 1}


def _paired(index: dict[str, int], values: Iterable[str]) -> Pairs:
    return [(index[value], at) for at, value in enumerate(values) if value in index]
