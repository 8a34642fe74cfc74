"""Where the Scientist sees new ids or file names, make the side files follow them."""

import re
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from socratic.tasks.layout import is_for_testing, stem
from socratic.tasks.reading.table import id_key, some
from socratic.tasks.sealing.file_columns import Cell, RowFiles, cells_in
from socratic.tasks.sealing.labelled import Labelled
from socratic.tasks.sealing.roles import is_id_like
from socratic.tasks.side_files import SideFiles

# How a file's or a folder's name may hold an id: whole, before its ending, or as its number.
_NAMINGS = [re.compile(form) for form in (r"()(.+)()", r"()(.+?)(\..*)", r"(\D*)(\d+)([_.-].*|)")]


class _NewKeys:
    """What became of each old id or path, by its `id_key`."""

    def __init__(self, changes: Iterable[tuple[Cell, str]]) -> None:
        self._train: dict[str, str] = {}
        self._test: dict[str, str] = {}
        for (is_test, old), new in changes:
            (self._test if is_test else self._train)[id_key(old)] = new
        # A side table may know more rows, and an id of theirs must not pass for a new one.
        news = (*self._train.values(), *self._test.values())
        self._taken = {new: f"-{new}" for new in news if new.isdecimal()}

    def for_file(self, name: str) -> Mapping[str, str]:
        """Where training and test keys collide, only a file's path can say which it means."""
        if is_for_testing(name):
            return ChainMap(self._test, self._train, self._taken)
        return ChainMap(self._train, self._test, self._taken)


def rekey(files: SideFiles, task: Labelled, row_files: RowFiles) -> dict[str, str]:
    """Rewrite side tables that have old ids or paths, and rename files such as images/17.png.

    If any now has our ids, return ours for the `id_key` of each of the user's.
    """
    ids = task.ids
    if row_files.new_cells:
        new_paths = _NewKeys(row_files.new_cells.items())
        for column in row_files.columns:
            if column != ids.name:
                _rewrite(files, files.tables_with(column), column, new_paths)
    if ids.origin != "replaced":
        return {}
    _warn_of_broken_joins(files, task)
    keyed = [name for name in files.tables_with(ids.name) if not _is_lookup(name, task)]
    enough = len(task.train) / 10  # Fewer files with a number in their name are chance.
    if not keyed and len(files.sizes) < enough:
        return {}
    # Not strict, since the test table may lack the id column.
    new_ids = _NewKeys(zip(cells_in(task, [ids.name]), ids.cells, strict=False))
    _rewrite(files, keyed, ids.name, new_ids)
    # A table of many ids is no row's own file, though it be called sales_2023.csv.
    shared = {name for name in keyed if len(set(files.tables[name].column_if_any(ids.name))) > 1}
    names = [name for name in files.sizes if name not in shared and name not in row_files.paths]
    if len(renamed := _rename(names, new_ids)) >= enough:
        files.renamed |= renamed
    return dict(new_ids.for_file("")) if keyed or len(renamed) >= enough else {}


def _is_lookup(name: str, task: Labelled) -> bool:
    """Whether a table's ids are its own, as those of stores.csv are if the task has `store_id`."""
    keys = (stem(Path(column)) for column in task.features if is_id_like(column))
    nouns = filter(None, (key.removesuffix("id").removeprefix("id") for key in keys))
    things = stem(Path(name))
    return any(things.endswith((n, n + "s", n + "es", n[:-1] + "ies")) for n in nouns)


def _rewrite(files: SideFiles, names: list[str], key: str, new_keys: _NewKeys) -> None:
    """Give these tables the new keys, and sort them: the old order would show the old keys."""
    for name in names:
        table, new = files.rewrite(name), new_keys.for_file(name)
        column = table.require(key, "--id")
        cells = [new.get(id_key(cell), cell) for cell in table.column(column)]
        table.replace(column, cells)
        table.packed = table.take(sorted(range(len(table)), key=cells.__getitem__)).packed
    if names:
        files.notes.append(f"The column {key!r} of {some(names)} has the new ids too.")


def _rename(names: list[str], new_ids: _NewKeys) -> dict[str, str]:
    """The old path for each new one, of the files that have an id in their path."""
    paths_by_depth: dict[str, dict[int, str]] = defaultdict(dict)
    ids_at_depth: dict[int, set[str]] = defaultdict(set)
    for name in names:
        parts, new = name.split("/"), new_ids.for_file(name)
        for depth, part in enumerate(parts):
            matches = filter(None, (form.fullmatch(part) for form in _NAMINGS))
            if match := next((each for each in matches if id_key(each[2]) in new), None):
                before, old_id, after = match.groups()
                changed = parts.copy()
                changed[depth] = before + new[id_key(old_id)] + after
                paths_by_depth[name][depth] = "/".join(changed)
                ids_at_depth[depth].add(old_id)
    # In scans/17/1.png the id is the part that takes the most values.
    return {
        paths[max(paths, key=lambda depth: len(ids_at_depth[depth]))]: name
        for name, paths in paths_by_depth.items()
    }


def _warn_of_broken_joins(files: SideFiles, task: Labelled) -> None:
    """Name the side tables that may hold the old ids under another name."""
    found = [
        f"{name}: {column}"
        for name, table in files.tables.items()
        if not any(map(task.train.find, table.names))
        for column in filter(is_id_like, table.names)
    ]
    if found:
        files.warn_all(
            f"{some(found)} keeps the user's ids while {task.ids.name!r} gets random ones, so a "
            "join of the two would pair the wrong rows.",
            f"If it refers to {task.ids.name!r}, give it that name.",
        )
