"""Fill a draft of `best/` with real files, so that it works wherever it is copied.

People pass it on, so it holds only what predicting needs, and its card says what that is.
"""

import json
import os
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from socratic.agents.run import Run
from socratic.experiments import stored_code
from socratic.experiments.delivery import needs, next_periods, standalone
from socratic.experiments.delivery.member import Member
from socratic.experiments.delivery.requirements import imported_by, requirements
from socratic.experiments.program import Program
from socratic.experiments.row_check import MOST_CHOSEN
from socratic.experiments.snapshots import Snapshots
from socratic.experiments.sources import is_our_link
from socratic.report import wording
from socratic.report.text import interval, number
from socratic.run.folder import FORMAT, remove, write_whole
from socratic.run.prompts import prompt
from socratic.run.result import read_result
from socratic.run.state import Experiment
from socratic.tasks.reading.table import Table, pack, read_clean
from socratic.tasks.schema import Schema
from socratic.tasks.scoring.metrics import metric_of
from socratic.tasks.sealing.stand_in import first_free_id
from socratic.tasks.side_tables import find_joins, tables_in
from socratic.tasks.task import SAMPLE, TEST, TRAIN
from socratic.tools.sandbox.interpreter import inspect_python
from socratic.tools.sandbox.workspace import clear_place, is_plain_file

OURS = "delivered"
OUR_NAMES = (OURS, "README.md", "requirements.txt", "predict.sh", "rerun.sh")

_MOST_SIDE_BYTES = 500_000_000


@dataclass
class BestFolder:
    run: Run
    path: Path

    def fill_with_predictor(
        self, members: list[tuple[Member, float]], scores: dict[str, Any]
    ) -> list[str]:
        """The first member's code is at the top. Return the columns that the user must give."""
        folder, ours = self.run.folder, self.path / OURS
        side = sorted({name for member, _ in members for name in member.side})
        form = self._describe_rows([member for member, _ in members], side)
        form["members"] = [
            self._add_member(member, form, is_first=not place) | {"weight": weight}
            for place, (member, weight) in enumerate(members)
        ]
        commands = [each[key] or "" for each in form["members"] for key in ("command", "predict")]
        seen = {name for member, _ in members for name in member.imports}
        form["packages"] = self._write_requirements("requirements.txt", commands, seen)

        with tempfile.TemporaryDirectory(dir=folder.own_sealed) as temp:
            entries = members[0][0].program(self.run).side_inputs(Path(temp))
            left_out = self._copy_data([entries[name] for name in side], temp)
            marked = {name: left_out.get(name, self.path / "data" / name) for name in side}
            form["side"] = {name: standalone.fingerprint(path) for name, path in marked.items()}
        ours.mkdir(exist_ok=True)
        if form["maps_ids"]:
            shutil.copyfile(folder.id_map, ours / "ids.json")
        known = [*form["columns"], *[form["key"]] * form["needs_ids"]]
        schema = Schema.load(folder.schema).only(known)
        schema.save(ours / "schema.json")
        keys = [*form["columns"], *[form["id"]] * form["needs_ids"]]
        # A forecaster was scored with dated tables that stop short of its rows.
        dated = self.run.task.forecast.dated if self.run.task.forecast else {}
        tables = {n: path for n, path in tables_in(folder.data, side).items() if n not in dated}
        form["joins"] = find_joins(folder, schema, keys, tables)
        if forecast := next_periods.describe(self.run, known):
            form["forecast"] = forecast
            next_periods.write_next_rows(
                self.run, [n for n in known if n not in forecast["needs"]], ours
            )
        write_whole(ours / "predictor.json", json.dumps(form, indent=1) + "\n")
        shutil.copyfile(standalone.__file__, ours / "run.py")

        script = f'exec python "$here/{OURS}/run.py"'
        self._write_script("predict.sh", "Predicts a CSV file's rows", f'{script} predict "$@"')
        self._write_script("rerun.sh", "Trains it again here", f'{script} train "$@"')
        self._write_card("README.md", form=form, scores=scores, left_out=left_out)
        return known

    def fill_with_experiment(
        self, experiment: Experiment, scores: dict[str, Any], fault: str | None = None
    ) -> None:
        """The code, or the workspace as a score command found it, where there is no predictor.

        A labelled task has none if its best code has this `fault`.
        """
        folder, best, number = self.run.folder, self.path, experiment["id"]
        snapshots, scored = Snapshots(folder), stored_code.scored_snapshot(number)
        files = snapshots.load(
            scored if snapshots.has(scored) else stored_code.source_snapshot(number)
        )
        recipe = stored_code.recipe_of(experiment)
        snapshots.restore(stored_code.with_named_code(folder, recipe, files), best)
        for entry in (*best.iterdir(), *(best / "data").glob("*")):
            if is_our_link(entry, best) and not entry.parent.is_symlink():
                entry.unlink()
        pins, left_out = self._free_name("requirements.txt"), {}
        self._write_requirements(pins, [experiment["command"]], set())
        if not fault:
            left_out = self._copy_data(list(folder.data.iterdir()))
            body = f'cd "$here" || exit\nexec bash -c {shlex.quote(experiment["command"])}'
            self._write_script("rerun.sh", "Runs it again here", body)
        facts = {"scores": scores, "left_out": left_out, "pins": pins, "fault": fault}
        self._write_card(self._free_name("README.md"), form=None, **facts)

    def _describe_rows(self, members: list[Member], side: list[str]) -> dict[str, Any]:
        """What the model takes and gives. Plain JSON, since the script in `best/` reads it."""
        folder, task = self.run.folder, self.run.task
        rows, sample = read_clean(folder.rows / TEST, 50), read_clean(folder.rows / SAMPLE, 1)
        name, *features = rows.names
        columns = [each for each in features if any(each not in m.unread for m in members)]
        files = needs.file_columns(folder, rows)
        files = {column: files[column] for column in (name, *columns) if column in files}
        reads_ids = name not in files and any(member.reads_ids for member in members)
        maps_ids = reads_ids and bool(side) and folder.id_map.exists()
        return {
            "format": FORMAT,
            "id": name,  # The code's id column.
            "key": task.key or name,  # The user's.
            "needs_ids": maps_ids or (reads_ids and bool(task.own_ids)),
            "maps_ids": maps_ids,  # Whether the side files have other ids than the user's.
            "first_id": first_free_id(folder) + MOST_CHOSEN,  # The probes have the ids before it.
            "columns": [name, *columns] if name in files else columns,
            "files": files,
            "outputs": sample.names[1:],
            "sample": dict(zip(sample.names[1:], sample.row(0)[1:], strict=True)),
            "targets": [vars(target) for target in task.targets],
            **{
                key: getattr(metric_of(task), key) for key in ("takes", "logarithmic", "calibrated")
            },
            "run": str(folder.root.absolute()),
            "has_test_rows": task.has_test_rows,
        }

    def _add_member(
        self, member: Member, form: dict[str, Any], *, is_first: bool
    ) -> dict[str, Any]:
        """Copy a member's files, and describe it."""
        folder, program = self.run.folder, member.program(self.run)
        files = {place: item for place, item in program.files.items() if item[0] != "link"}
        # Our files must not replace the Scientist's.
        at_top = is_first and not any(Path(place).parts[0] in OUR_NAMES for place in files)
        home = "." if at_top else f"{OURS}/{member.number:03d}"
        Snapshots(folder).restore(files, self.path / home)
        if program.trains:
            self._add_training_table(program, clear_place(self.path / home, f"data/{TRAIN}"))
        columns, table = program.columns, read_clean(folder.data / TRAIN, 0)
        rows = Table("", columns["test"], list(map(pack, member.probes["rows"])))
        probe_files = needs.files_of(folder, rows) if form["files"] else {}
        for place, file in probe_files.items():
            shutil.copyfile(file, clear_place(self.path, f"{OURS}/probes/{place}"))
        not_given = [name for name in columns["test"][1:] if name not in form["columns"]]
        dropped = [name for name in columns["train"] if name not in table.names]
        return {
            "id": member.number,
            "command": member.recipe["command"],
            "predict": member.recipe["predict"] or None,
            "refitted": member.is_refitted,
            "folder": home,
            "files": [place + "/" * (kind == "folder") for place, (kind, _) in files.items()],
            "header": columns["test"],
            "fillers": {name: columns["fillers"][name] for name in not_given},
            "training_header": columns["train"],
            "dropped": {name: columns["fillers"][name] for name in dropped},
            "uses_other_rows": member.uses_other_rows,
            "probes": member.probes,
            "probe_files": list(probe_files),
        }

    @staticmethod
    def _add_training_table(program: Program, path: Path) -> None:
        if (table := program.training_table(path)) != path:
            shutil.copyfile(table, path)

    def _copy_data(self, entries: list[Path], temp: str | None = None) -> dict[str, Path]:
        """Copy the smallest first. Return those that are only links, with where each leads.

        What is in `temp` will not last, so it is copied whatever its size.
        """
        data, left_out = self.path / "data", {}
        room = min(_MOST_SIDE_BYTES, shutil.disk_usage(self.path).free // 2)
        for size, entry in sorted((standalone.size_of(e), e) for e in entries if e.exists()):
            copy = clear_place(self.path, f"data/{entry.name}")
            if (room := room - size) < 0 and str(entry.parent) != temp:
                copy.symlink_to(os.path.relpath(entry, data))
                left_out[entry.name] = entry.resolve()
            elif entry.is_dir():
                shutil.copytree(entry, copy, ignore_dangling_symlinks=True)
            else:
                shutil.copy(entry, copy)
        return left_out

    def _free_name(self, name: str) -> str:
        return self._free_name(f"socratic_{name}") if os.path.lexists(self.path / name) else name

    def _write_requirements(self, name: str, commands: list[str], seen: set[str]) -> dict[str, str]:
        """Pin what the code here names, and the modules that it was `seen` to import."""
        scripts = [path for path in self.path.rglob("*") if path.suffix in (".py", ".sh")]
        texts = [path.read_text(errors="replace") for path in scripts if is_plain_file(path)]
        versions = requirements(self.run.sandbox, seen | imported_by([*commands, *texts]))
        header = f"# As installed for Python {inspect_python(self.run.settings.python).version}."
        pins = [f"{package}=={version}" for package, version in versions.items()]
        write_whole(self.path / name, "\n".join([header, *pins]) + "\n")
        return versions

    def _write_script(self, name: str, purpose: str, body: str) -> None:
        interpreter = Path(inspect_python(self.run.settings.python).executable).parent
        lines = [
            f"# {purpose}, unconfined. It prefers this folder's .venv to the run's interpreter.",
            'here=$(cd "$(dirname "$0")" && pwd) || exit',
            f'export PATH="$here/.venv/bin":{shlex.quote(str(interpreter))}:"$PATH"',
            body,
        ]
        remove(self.path / name)
        write_whole(self.path / name, "\n".join(lines) + "\n")

    def _write_card(self, name: str, **facts: Any) -> None:
        python = inspect_python(self.run.settings.python).version
        result = read_result(self.run.folder)
        facts = {"pins": "requirements.txt", "fault": None, "result": result} | facts
        facts |= {"number": number, "interval": interval}
        facts["caveats"] = [each for each in result["warnings"] if "holdout" in each]
        facts["split"] = result["split"] and wording.split(result["split"])
        write_whole(
            self.path / name, prompt("card", task=self.run.task, python=python, **facts) + "\n"
        )
