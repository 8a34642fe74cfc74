"""Read folders that are named after classes, such as cats/ and dogs/, as a labelled table."""

import hashlib
import re
from collections import defaultdict
from pathlib import PurePosixPath

from socratic.run.folder import RunFolder
from socratic.run.settings import Settings
from socratic.tasks.layout import Layout
from socratic.tasks.reading.reading import read_table
from socratic.tasks.reading.table import Table, pack, some
from socratic.tasks.sealing.file_columns import cells_in, ending
from socratic.tasks.sealing.labelled import Labelled
from socratic.tasks.sealing.split_table import split_table
from socratic.tasks.sealing.task_tables import TaskTables
from socratic.tasks.side_files import SideFiles, by_folder, list_side_files

_EXAMPLES = {".jpg", ".png", ".gif", ".bmp", ".tif", ".webp", ".pgm", ".ppm", ".heic", ".dcm"}
_EXAMPLES |= {".txt", ".md", ".html", ".eml", "", ".wav", ".mp3", ".flac", ".ogg"}
_LABELLED = re.compile(r"(.*[\W_])?(train(ing)?|val(id|idation)?|dev)(set|data|[\W_].*)?", re.I)
_TEST = re.compile(r"(.*[\W_])?test(ing)?(set|data|[\W_].*)?", re.I)


def split_class_folders(layout: Layout, settings: Settings, folder: RunFolder) -> Labelled | None:
    """A table of each file's path and class, split. None unless there are two classes or more."""
    files = list_side_files(layout, settings, folder)
    sample = read_table(layout.sample, encoding=settings.encoding) if layout.sample else None
    examples = [name for name in files.sizes if "/" in name and ending(name) in _EXAMPLES]
    folders = _inner_folders(examples)
    tests = [top for top in folders if _TEST.fullmatch(top)]
    named = [top for top in folders if _LABELLED.fullmatch(top) and top not in tests]
    parts = [top for top in named if _inner_folders(folders[top])]
    classes: dict[str, list[str]] = defaultdict(list)
    for top in parts:
        for label, names in _inner_folders(folders[top]).items():
            classes[label] += names
    if not parts and len(folders) - len(named) - len(tests) >= 2:
        # Beside bus/ and car/, train/ is a class, and so is test_tube/.
        tests = [top for top in tests if top.lower() == "test"]
        classes = {top: names for top, names in folders.items() if top not in tests}
    if len(classes) < 2:
        return None

    target = settings.target or "label"
    path = "file" if target == "path" or (sample and sample.find("path")) else "path"
    rows = [(name, label) for label, names in classes.items() for name in names]
    # The run's shuffles are seeded by the order of the labels, so that must not be guessable.
    rows.sort(key=lambda row: _digest(files, row[0]))
    train = Table("the class folders", [path, target], [pack(row) for row in rows])
    where = f" in {some(parts)}" if parts else ""
    train.notes.append(
        f"Took the folders {some(classes)}{where} as the classes of {len(rows):,} files."
    )
    train.warnings += _ending_warnings(classes)
    to_predict = [name for top in tests for name in folders[top]]
    test = _test_table(to_predict, path, sample) if to_predict else None
    roles = settings.model_copy(update={"id": path, "target": target})
    return split_table(TaskTables(train, test, sample), roles, "accuracy", lambda name: True)


def withhold_all_but_examples(files: SideFiles, task: Labelled, layout: Layout) -> None:
    """Any other file could list the labels, or hold the examples again under their old names."""
    used = {text for _, text in cells_in(task, [str(task.roles.id)])}
    used |= {layout.description.name} if layout.description else set()
    unused = [name for name in files.sizes if name not in used and not files.is_kept(name)]
    for name in unused:
        files.withhold(name)
    # No link leads out of the task now, since the Scientist gets copies.
    files.warnings = [each for each in files.warnings if "links out of the task" not in each]
    if unused:
        files.warnings.append(
            f"The Scientist does not get {some(unused)}: only the classes' and the test folder's "
            "images, texts and sounds, and the description."
        )


def _inner_folders(names: list[str]) -> dict[str, list[str]]:
    """The files by folder, at the first depth that has several. Empty if there is none."""
    home = ""
    while len(folders := by_folder(names, home)) == 1:
        home += f"{next(iter(folders))}/"
    return folders


def _digest(files: SideFiles, name: str) -> bytes:
    with (files.root / name).open("rb") as file:
        return hashlib.sha256(pack([name]) + file.read(4096)).digest()


def _test_table(names: list[str], path: str, sample: Table | None) -> Table:
    """A sample is paired with the rows by its first column, so that is added."""
    if not sample:
        return Table("the test folder", [path], [pack([name]) for name in names])
    wanted = set(map(str.strip, sample.column(sample.names[0])))
    paths = list(map(PurePosixPath, names))
    spellings = [names, [each.name for each in paths], [each.stem for each in paths]]
    keys = max(spellings, key=lambda cells: len(wanted.intersection(cells)))
    rows = map(pack, zip(names, keys, strict=True))
    return Table("the test folder", [path, sample.names[0]], list(rows))


def _ending_warnings(classes: dict[str, list[str]]) -> list[str]:
    endings = [set(map(ending, names)) for names in classes.values()]
    if set.intersection(*endings):
        return []
    return [
        f"The classes' files are of different formats ({some(sorted(set.union(*endings)))}), "
        "which may give the target away. Save them all in one format."
    ]
