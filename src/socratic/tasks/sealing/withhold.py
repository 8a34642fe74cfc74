"""Keep sealed labels and dropped columns from reaching agents through a task's other files."""

import filecmp
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from socratic.tasks.layout import stem
from socratic.tasks.reading.reading import is_table, zipped_files
from socratic.tasks.reading.table import Table, fold, some
from socratic.tasks.sealing.contents import CannotOpen, contents, holds_columns, is_media, words_of
from socratic.tasks.sealing.label_search import LabelSearch
from socratic.tasks.sealing.labelled import Labelled
from socratic.tasks.sealing.split import FEWEST_ROWS
from socratic.tasks.side_files import SideFiles

_OTHER_FORMATS = {".pkl", ".pickle", ".feather", ".arrow", ".h5", ".rds", ".bak"}
_MANY, _SAMPLED = 100, 20  # Of more files of one kind in a folder, only some are opened at first.
_SMALL, _MOST_SMALL = 2000, 5000  # Files of so few bytes are also read as one, up to so many.


def copies_of_labels(files: SideFiles, task: Labelled, exempt: set[str]) -> None:
    """Withhold the side files that hold labels, and those that cannot be looked into.

    `exempt` are the rows' own files and the description.
    """
    copies = {name for name, table in files.tables.items() if _has_labels(table, task)}
    for original in map(Path.resolve, task.train.sources):
        copies |= {name for name in files.sizes if _is_copy(files.root / name, original)}
    rest = [
        name for name in files.sizes if not (name in copies or name in exempt or is_media(name))
    ]
    found = dict(_look_into(files, rest, search := LabelSearch(task)))
    # As in photos/cat/17.png, where 17 is an id. Files that a column names get new names instead.
    by_class = _in_class_folders(sorted(files.sizes.keys() - exempt), task)
    if search.finds_labels(words_of(" ".join(str(Path(n).with_suffix("")) for n in by_class))):
        copies |= set(by_class)
    copies |= {name for name, opened in found.items() if opened}
    if kept := sorted(filter(files.is_kept, copies)):
        files.warn_all(
            f"{some(kept)} may give the target away, and --keep lets the Scientist read it.",
            "If it has the labels, these scores will be too good.",
        )
    if names := files.hide_unless_kept(sorted(copies)):
        files.warnings.append(
            f"The Scientist does not get {some(names)}, which may give the target away. If it has "
            f"more labelled rows to learn from, add them to {task.train.file}. If it will be known "
            "when you predict, name it with --keep."
        )
    if names := files.hide_unless_kept([name for name, opened in found.items() if not opened]):
        files.warnings.append(
            f"The Scientist does not get {some(names)}, which cannot be opened safely to check it "
            "for labels and keys. If it has none, name it or its folder with --keep."
        )


def _look_into(
    files: SideFiles, names: list[str], search: LabelSearch
) -> Iterator[tuple[str, bool]]:
    """Each file that has labels or cannot be opened, and whether it could be opened."""

    def check(names: list[str]) -> Iterator[tuple[str, bool]]:
        for name in names:
            try:
                if any(map(search.finds_labels, contents(files.root / name, files.encoding))):
                    yield name, True
            except CannotOpen:
                yield name, False

    kinds = defaultdict(list)
    for name in sorted(names, key=lambda name: -files.sizes[name]):
        *folders, _ = name.split("/")
        kinds[(*folders[:1], len(folders), Path(name).suffix)].append(name)
    for alike in kinds.values():
        sampled = alike[:_SAMPLED] + alike[_SAMPLED :: len(alike) // _SAMPLED + 1]
        if len(alike) <= _MANY or any(check(sampled)):
            yield from check(alike)
        # One file for each row, such as labels/17.txt, or one for each day.
        small = [name for name in alike if files.sizes[name] <= _SMALL]
        random.Random(0).shuffle(small)  # In a sorted table, the next file's id follows the label.
        texts = (
            f"{Path(name).stem} {(files.root / name).read_text(errors='replace')}"
            for name in small[:_MOST_SMALL]
        )
        if len(small) >= FEWEST_ROWS and search.finds_labels(words_of(" ".join(texts))):
            yield from ((name, True) for name in alike)


def _in_class_folders(names: Iterable[str], task: Labelled) -> list[str]:
    classes = {fold(label) for target in task.targets for label in target.classes}
    return [name for name in names if "/" in name and fold(name.split("/")[-2]) in classes]


def _has_labels(table: Table, task: Labelled) -> bool:
    if not any(map(table.find, task.roles.targets)):
        return False
    shared = sum(bool(table.find(name)) for name in task.features)
    by_position = len(table.names) <= len(task.targets) + 1 and len(table) >= FEWEST_ROWS
    return bool(table.find(task.roles.id or "")) or shared > len(task.features) / 2 or by_position


def _is_copy(path: Path, original: Path) -> bool:
    """Whether a file has the original's bytes, or it or a file zipped in it is named like that."""
    named_alike = any(_is_named_like(each, original) for each in [path, *zipped_files(path)])
    return named_alike or filecmp.cmp(path, original, shallow=False)


def _is_named_like(path: Path, original: Path) -> bool:
    """Whether this is, say, train.pkl or train.csv.old for train.csv."""
    name = path.name.lower()
    if not name.startswith(original.name.partition(".")[0].lower() + "."):
        return False
    ending = path.suffix.lower()
    saved_as = ending in _OTHER_FORMATS or (is_table(path) and ending != ".txt")
    return name.startswith(original.name.lower()) or (saved_as and stem(path) == stem(original))


def dropped_columns(files: SideFiles, task: Labelled, drop: str | None) -> None:
    """Rewrite every side table that has a column which `--drop` names, without it."""
    wanted = [*task.train.listed(drop), *task.roles.withheld]
    if not wanted:
        return
    heads = {name: files.peek(name) for name in files.sizes}
    for column in wanted:
        if not any(table.find(column) for table in [task.test, *heads.values()] if table):
            task.train.require(column, "--drop")
    narrowed, holding = [], []
    for name, head in heads.items():
        if head is not None and head.find_all(wanted):
            files.rewrite(name).drop(wanted)
            narrowed.append(name)
        elif holds_columns(files.root / name, head, wanted, files.encoding):
            holding.append(name)
    also = f", not even in {some(narrowed)}" if narrowed else ""
    files.notes.append(f"The agents do not get {some(wanted, 20)}{also}.")
    if names := files.hide_unless_kept(holding):
        files.warnings.append(
            f"The Scientist does not get {some(names)}, which has {some(wanted)} and cannot be "
            "written without it. Save its tables as CSV."
        )
    if kept := [n for n in files.sizes if files.is_kept(n) and heads[n] is None]:
        files.warnings.append(
            f"--keep gives {some(kept)} as it is. If it has {some(wanted)}, agents can read that."
        )


def warn_of_leaks(files: SideFiles, task: Labelled) -> None:
    """Name the side tables and folders whose names point to the target, though they stay."""
    as_named = files.sizes.keys() - files.renamed.values()
    found = [
        f"{name} (its column {some(columns)})"
        for name, table in files.tables.items()
        if name in as_named and (columns := table.find_all(task.roles.targets))
    ]
    named = sorted({name.rpartition("/")[0] for name in _in_class_folders(as_named, task)})
    if len(named) > 1:
        found.append(f"The name of a folder ({some(named)})")
    for each in found:
        files.warn_all(
            f"{each} may give the target away, and the Scientist can read it.",
            "If it will not be known when you predict, move it to private/.",
        )
