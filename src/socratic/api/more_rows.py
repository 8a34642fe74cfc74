"""A run's labelled rows together with newer ones, in the form that its code takes."""

import json
import secrets
import shutil
import tempfile
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from socratic.api.predict import Predictor
from socratic.api.score import truth_of
from socratic.experiments.delivery import standalone
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder, remove, write_whole
from socratic.run.result import BASELINE
from socratic.tasks import side_tables
from socratic.tasks.forecast import dated_tables
from socratic.tasks.new_rows import NewRows
from socratic.tasks.reading.table import Table, id_key, pack, read_clean, some, write_csv
from socratic.tasks.schema import Column, Schema, learn_schema
from socratic.tasks.sealing.labels import read_weights
from socratic.tasks.sealing.roles import is_unique
from socratic.tasks.sealing.stand_in import first_free_id, store_first_free_id
from socratic.tasks.spelling import Speller
from socratic.tasks.task import TEST, TRAIN, Task
from socratic.tools.sandbox.workspace import clear_place

_FILES_FROM = 2 * 10**12  # Above the numbers of a run's files, and of those that predicting adds.


def _file_by_file(newer: dict[str, Path], folder: RunFolder) -> Iterator[tuple[str, Path]]:
    """A newer folder adds its files to the old one, which the old rows still need."""
    for name, path in newer.items():
        if not path.is_dir():
            yield name, path
            continue
        for link in filter(Path.is_symlink, (path, folder.data / name)):  # To the user's own files.
            linked = link.resolve()
            link.unlink()
            shutil.copytree(linked, link)
        files = (file for file in sorted(path.rglob("*")) if file.is_file())
        yield from ((f"{name}/{file.relative_to(path).as_posix()}", file) for file in files)


class MoreRows:
    """Nothing is written until `write`, so bad rows are refused before there is a new run."""

    def __init__(self, predictor: Predictor, new: NewRows) -> None:
        self._predictor, self._new = predictor, new
        self._task, self._id = predictor.run.task, predictor.form["id"]
        self.table = read_clean(predictor.run.folder.full_data / TRAIN)
        # A forecast's rows are told apart by their series and time.
        self._users_ids = None if self._task.forecast else self._old_ids()
        self.added, self.replaced = 0, 0
        self._files: dict[str, Path] = {}  # Those that the new rows name, by their place in data/.
        self._file_cells = {name: self._name_files(name) for name in predictor.form["files"]}
        self._merge(self._converted())

    def write(self, folder: RunFolder) -> None:
        """Put the rows, their ids, their schema and any newer side files in a copy of the run."""
        remove(folder.full_data / TRAIN)
        write_csv(folder.full_data / TRAIN, self.table.names, self.table.packed)
        store_first_free_id(folder, [str(first_free_id(folder)), *self.table.column(self._id)])
        if self._users_ids is not None:
            write_whole(folder.users_ids, json.dumps(self._users_ids))
        self._schema().save(folder.schema)
        for place, file in self._files.items():
            standalone.put(file, folder.data, place)
            (folder.data / place).unlink()
            shutil.copyfile(file, folder.data / place)
        if forecast := self._task.forecast:
            latest = replace(forecast, last=max(forecast.steps(self.table)))
            replace(Task.load(folder), forecast=latest).save(folder)
        joins = self._predictor.form.get("joins", {})
        with tempfile.TemporaryDirectory(dir=folder.sealed) as temp:
            newer = self._predictor.copy_newer(self._new.folder, Path(temp))
            for name, copy in _file_by_file(newer, folder):
                if forecast and name in forecast.dated:
                    dated_tables.add_newer(folder, forecast, name, copy)
                    continue
                if name in joins:
                    side_tables.add_older_rows(copy, folder.data / name, joins[name])
                copy.replace(clear_place(folder.data, name))
        added = self.table.take(self._places)
        for name, join in joins.items():
            self._check_join(added, folder.data / name, join)
        for name, join in self._dated_joins().items():
            self._check_join(added, folder.dated / name, join)

    def _dated_joins(self) -> dict[str, side_tables.Join]:
        """How the old rows join a forecaster's dated tables. Stale ones would go unnoticed."""
        old, form = self._predictor.run.folder, self._predictor.form
        if not (forecast := self._task.forecast):
            return {}
        tables = {n: old.dated / n for n in forecast.dated if Path(n).parts[0] in form["side"]}
        return side_tables.find_joins(old, self._predictor.schema, forecast.keys, tables)

    def _check_join(self, added: Table, path: Path, join: side_tables.Join) -> None:
        rows = replace(added, file=self._new.table.file)
        if remark := side_tables.check_join(rows, self._predictor.schema, path, join):
            self._predictor.say(remark)

    def _old_ids(self) -> list[str] | None:
        """The user's id of each old row, if their ids tell the rows apart."""
        stored = self._predictor.run.folder.users_ids
        if self._task.own_ids:
            ids = self.table.column(self._id)
        elif self._task.key and stored.exists():
            ids = json.loads(stored.read_bytes())
        else:
            return None
        return ids if is_unique(map(id_key, ids)) else None

    def _name_files(self, name: str) -> dict[str, str]:
        """For each of a column's cells, one that names the same file as the run's own cells do."""
        table = self._new.table
        found = replace(self._new, table=replace(table, packed=list(table.packed)))
        self._predictor.find_files(found)
        first, cells = _FILES_FROM + secrets.randbelow(10**12), {"": ""}
        for cell, path in zip(table.cells(name), found.table.cells(name), strict=True):
            if path and cell not in cells:
                example, number = self._predictor.form["files"][name], first + len(self._files)
                cells[cell], place = standalone.renamed(example, Path(path), number)
                self._files[place] = Path(path)
        return cells

    def _converted(self) -> Table:
        """The new rows that have a label, with the old rows' columns. The id is still theirs."""
        predictor, new, task = self._predictor, self._new.table, self._task
        truths = np.array([truth_of(predictor, new, target) for target in task.targets])
        labelled = np.flatnonzero(~np.isnan(truths).any(axis=0))
        if not len(labelled):
            raise InputError(f"No row of {new.file} has a label, so there is nothing to learn.")
        if unlabelled := len(new) - len(labelled):
            predictor.say(f"{unlabelled:,} rows of {new.file} have no label, and are left out.")
        new, targets = new.take(labelled), [target.name for target in task.targets]
        if weight := self.table.find(predictor.run.settings.weight or ""):
            new.decimal = predictor.schema.decimal
            read_weights(new, new.require(weight, "--weight"), np.arange(len(new)))

        columns = self._missing_columns(new)
        given = [name for name in self.table.names if name not in (*columns, *targets, self._id)]
        given += [task.key] if task.key in new.names and task.key else []
        schema = predictor.schema.only(name for name in given if name != weight)
        if task.key in schema.columns and not (key := schema.columns[task.key]).dates:
            schema.columns[task.key] = Column("text", width=key.width)
        spelt = Table(new.file, given, list(Speller(new, schema, given).rows()) if given else [])
        columns |= {name: spelt.column(name) for name in given}
        for name, cells in self._file_cells.items():
            if name != self._id:
                columns[name] = [cells.get(cell, "") for cell in new.cells(name)]
        columns.setdefault(self._id, [""] * len(new))
        for target, values in zip(task.targets, truths[:, labelled].tolist(), strict=True):
            columns[target.name] = [
                target.classes[int(value)] if target.classes else repr(value).removesuffix(".0")
                for value in values
            ]
        rows = zip(*(columns[name] for name in self.table.names), strict=True)
        return Table(new.file, self.table.names, list(map(pack, rows)))

    def _missing_columns(self, new: Table) -> dict[str, list[str]]:
        """A column that the model does not read may be absent. All rows then get one value."""
        form, key = self._predictor.form, self._task.key
        fillers = form["members"][0]["fillers"]
        if self._task.forecast and any(each["id"] != BASELINE for each in form["members"]):
            fillers = {}  # A forecaster may read a column's past alone.
        wanted = [name for name in self.table.names if name != self._id]
        wanted += [key] if key and self._users_ids is not None else []
        missing = [name for name in wanted if name not in new.names]
        if needed := [name for name in missing if name not in fillers]:
            raise InputError(f"{new.file} lacks {some(needed, 20)}, which the labelled rows have.")
        for name in missing:
            self.table.replace(name, [fillers[name]] * len(self.table))
        return {name: [fillers[name]] * len(new) for name in missing}

    def _merge(self, new: Table) -> None:
        """A row under an old id takes that row's place. The others go to the end."""
        old, folder, keys = self.table, self._predictor.run.folder, new.column(self._id)
        place_of: dict[Hashable, int] = {}
        names: Sequence[Hashable] = list(map(id_key, keys))
        if forecast := self._task.forecast:
            forecast.require_on_time(new)
            forecast.require_one_row_each(new)
            place_of = {name: place for place, name in enumerate(forecast.row_keys(old))}
            names = forecast.row_keys(new)
        elif self._users_ids is not None:
            if not all(map(str.strip, keys)) or not is_unique(map(id_key, keys)):
                raise InputError(f"Each row of {new.file} needs a different {self._task.key!r}.")
            place_of = {id_key(key): place for place, key in enumerate(self._users_ids)}
        elif self._is_part_of(new):
            self._predictor.say(f"{new.file} has all of the old rows, so they are not added twice.")
            self.replaced, old.packed = len(old), []
        elif self._task.key:
            self._predictor.say(f"{self._task.key!r} does not name each old row, so all are kept.")
        free, ids, self._places = first_free_id(folder), [], []
        for number, key in enumerate(keys):
            place = place_of.get(names[number], len(old))
            if place == len(old):
                old.packed.append(b"")
                ids.append(self._id_for_code(key) or str(free + number))
                if self._users_ids is not None:
                    self._users_ids.append(key)
            else:
                ids.append(old.row(place)[old.names.index(self._id)])
                self.replaced += 1
            self._places.append(place)
        new.replace(self._id, ids)
        for place, row in zip(self._places, new.packed, strict=True):
            old.packed[place] = row
        self.added = len(new) - self.replaced

    def _is_part_of(self, new: Table) -> bool:
        """Where no id says so: whether the user has given the whole table again."""
        names = [name for name in new.names if name != self._id]
        old_rows, new_rows = (Counter(each.id_keys(names)) for each in (self.table, new))
        return old_rows <= new_rows

    def _id_for_code(self, key: str) -> str | None:
        """None where the code's ids are random numbers that mean nothing."""
        if self._id in self._file_cells:
            return self._file_cells[self._id][key]
        if self._predictor.form["maps_ids"]:
            return self._predictor.codes_ids.get(id_key(key), key)
        return key if self._task.own_ids else None

    def _schema(self) -> Schema:
        """With the new rows' categories and ranges. Cells are spelt as before."""
        old, inputs = self._predictor.schema, read_clean(self._predictor.run.folder.rows / TEST, 0)
        names = [name for name in inputs.names[1:] if not old.columns[name].dates]
        return replace(old, columns=old.columns | learn_schema(self.table, names).columns)
