"""Which column is what: as the user said, or inferred where that is safe."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

from socratic.run.errors import InputError
from socratic.run.settings import Settings
from socratic.tasks.reading.table import Table, fold, id_key, some

_ID_LIKE = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$)|[a-z](Id|ID)$|(?i:^id[\W_])")
_NO_ID = ("", "NA", "NaN", "nan", "null")  # pandas would read these as missing.
_DATE = re.compile(r"\d{1,4}([./-])\d{1,2}\1\d{1,4}\b")
_ROW_NUMBER = re.compile(r"id|index|row|row ?num(ber)?|unnamed: 0|#|no\.?")


@dataclass(frozen=True)
class Roles:
    """The columns that are more than inputs, as the labelled table spells them."""

    targets: list[str]
    id: str | None
    group: str | None
    time: str | None
    weight: str | None
    dropped: list[str]  # Agents never get these, though they may have a role above.
    withheld: list[str] = field(default_factory=list)  # Nor these, which give a target away.
    leaking: list[str] = field(default_factory=list)  # These give one away too, and are kept.
    series: list[str] = field(default_factory=list)


def is_id_like(name: str) -> bool:
    return bool(_ID_LIKE.search(name) or _ROW_NUMBER.fullmatch(fold(name)))


def is_unique(cells: Iterable[str]) -> bool:
    import numpy as np

    # Hashes, because a set of a million ids takes more memory than many a table.
    hashes = np.sort(np.fromiter(map(hash, map(str.strip, chain(cells, _NO_ID))), np.int64))
    return bool((hashes[1:] != hashes[:-1]).all())


def infer_targets(
    train: Table, test: Table | None, sample: Table | None, given: Settings
) -> tuple[list[str], str]:
    """The targets, if they can be inferred, and a phrase that says how."""
    lacking = [name for name in train.names if not (test and _has_values(test, name))]
    if sample:
        in_sample = [train.find(name) for name in sample.names[len(sample.names) > 1 :]]
        if found := [name for name in in_sample if name and name in lacking]:
            return found, f"from {sample.file}"
    if len(lacking) > 1:  # Test rows have no weight either, nor a leak that the user drops.
        named = train.find_all([given.weight or "", *train.listed(given.drop)])
        lacking = [name for name in lacking if name not in named]
    if test and len(lacking) == 1:
        return lacking, f"as the one column that {test.file} lacks"
    return [], ""


def find_roles(train: Table, test: Table | None, sample: Table | None, given: Settings) -> Roles:
    if given.target:
        names = train.listed(given.target) or [given.target]
        targets = list(dict.fromkeys(train.require(name, "--target") for name in names))
    else:
        targets, how = infer_targets(train, test, sample, given)
        if not targets:
            raise InputError(
                f"Say which column of {train.file} to predict with --target. "
                + " ".join([f"It has {some(train.names, 20)}.", *train.warnings])
            )
        train.notes.append(f"Inferred the target {some(targets, 10)} {how}.")

    for name in targets:
        cells = train.column(name) if is_id_like(name) else []
        if len(cells) > 2 and is_unique(cells) and not any("." in id_key(cell) for cell in cells):
            raise InputError(
                f"The target {name!r} is an id: it differs in every row, and only names that row. "
                "Choose the column to predict with --target. If it is an amount, rename it."
            )

    def column(name: str | None, flag: str) -> str | None:
        found = train.require(name, flag) if name else None
        if found in targets:
            raise InputError(f"{found!r} is the target, so it cannot be {flag} too.")
        return found

    id_ = column(given.id, "--id")
    group, time = column(given.group, "--group"), column(given.time, "--time")
    series = [str(column(name, "--series")) for name in train.listed(given.series)]
    if time in series:
        raise InputError(f"{time!r} is --time, so it cannot be --series too.")
    if id_ and not is_unique(train.column(id_)):
        raise InputError(
            f"--id {id_} has repeated or empty cells in {train.file}. Leave --id out, and if "
            f"rows that share it belong together, give --group {id_}."
        )
    if id_ == time:
        id_ = None
    if not id_ and (id_ := _infer_id(train, sample, [*targets, time, *series])):
        train.notes.append(f"Inferred the id column {id_!r}.")
    weight = train.require(given.weight, "--weight") if given.weight else None
    dropped = train.find_all(train.listed(given.drop))
    if both := [name for name in targets if name in dropped]:
        raise InputError(f"{both[0]!r} is the target, so --drop cannot name it.")
    if not set(train.names) - {*targets, *dropped}:
        raise InputError(f"{train.file} has no column to predict {some(targets)} from.")
    return Roles(targets, id_, group, time, weight, dropped, series=list(dict.fromkeys(series)))


def _has_values(table: Table, name: str) -> bool:
    found = table.find(name)
    if found is None:
        return False
    place = table.names.index(found)
    return any(row[place].strip() not in ("", "?") for row in table.rows())


def _infer_id(train: Table, sample: Table | None, taken: list[str | None]) -> str | None:
    names = sorted(filter(is_id_like, train.names), key=lambda name: fold(name) != "id")
    first = train.find(sample.names[0]) if sample else None
    # An id may be replaced by random numbers, which would lose a date that the model needs.
    if first and len(train) and not _DATE.match(train.row(0)[train.names.index(first)]):
        names.insert(0, first)
    return next((n for n in names if n not in taken and is_unique(train.column(n))), None)
