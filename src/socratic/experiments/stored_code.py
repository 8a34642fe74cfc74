"""An experiment's files as the run stores them, and how to get them back."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from socratic.experiments.snapshots import ORIGINAL, Snapshot, Snapshots
from socratic.experiments.sources import find_sources
from socratic.run.folder import RunFolder, remove, write_whole

MODEL = "model"  # The folder in which an experiment's command saves what `predict` loads.


class Recipe(TypedDict):
    """What it takes to run an experiment again, beside its files."""

    id: int
    command: str
    predict: str  # Predicts from the saved `model/`. It may be empty.
    duration: float


def recipe_of(experiment: Mapping[str, Any]) -> Recipe:
    return {
        "id": experiment["id"],
        "command": experiment["command"],
        "predict": experiment.get("predict", ""),
        "duration": experiment["duration"],
    }


def source_snapshot(number: int) -> str:
    """The name of the snapshot of an experiment's source files, or for 0 a table's baseline's."""
    return f"{number:03d}"


def code_snapshot(number: int) -> str:
    """The same as `source_snapshot`, except that 0 is what the workspace began with."""
    return source_snapshot(number) if number else ORIGINAL


def fitted_snapshot(number: int) -> str:
    """The name of the snapshot of the source files and `model/`, as the command left them."""
    return f"{number:03d}-fitted"


def refitted_snapshot(number: int) -> str:
    """The same after the command has run on all labelled rows."""
    return f"{number:03d}-refitted"


def scored_snapshot(number: int) -> str:
    """The name of the snapshot of a whole workspace, as a score command found it."""
    return f"{number:03d}-scored"


def launched_snapshot(number: int, attempt: int) -> str:
    """The name of the snapshot of a whole workspace, as it was given to a worker."""
    return f"{number:03d}-launched-{attempt}"


def write_code(folder: RunFolder, number: int, code: Snapshot, left_out: dict[str, str]) -> None:
    """Fill `code/` with the files that the user did not give, and name what is left out."""
    record, snapshots = folder.record(number), Snapshots(folder)
    original = snapshots.load(ORIGINAL)
    own = {place: item for place, item in code.items() if item != original.get(place)}
    snapshots.restore(own, record / "code", read_only=True)
    remove(record / "left_out.txt")
    if lines := [f"{path} ({why})\n" for path, why in left_out.items()]:
        write_whole(record / "left_out.txt", "".join(lines))


def left_out(folder: RunFolder, number: int) -> list[str]:
    """The workspace's files that an experiment's record lacks, each with the reason."""
    path = folder.record(number) / "left_out.txt"
    return path.read_text("utf-8").splitlines() if path.exists() else []


def restore(folder: RunFolder, number: int, destination: Path, *, as_scored: bool = False) -> None:
    """Fill a folder with an experiment's source files, or with its whole workspace."""
    snapshots = Snapshots(folder)
    name = scored_snapshot(number) if as_scored else code_snapshot(number)
    snapshots.restore(snapshots.load(name), destination)


def restore_launched(folder: RunFolder, number: int, attempt: int) -> None:
    """Make the workspace as it was given to a worker."""
    snapshots = Snapshots(folder)
    snapshots.restore(snapshots.load(launched_snapshot(number, attempt)), folder.workspace)


def take_fitted(folder: RunFolder, name: str, root: Path) -> None:
    """Store the source files in a folder, and all under its `model/` but links."""
    saved = [] if (root / MODEL).is_symlink() else (root / MODEL).rglob("*")
    paths = {*find_sources(root)[0], *(path for path in saved if not path.is_symlink())}
    Snapshots(folder).take(name, root, paths)


def is_saved_by_command(place: Path) -> bool:
    """Whether a file is under `model/`, and no source file of a package of that name."""
    return place.parts[0] == MODEL and len(place.parts) > 1 and place.suffix != ".py"


def without_model(files: Snapshot) -> Snapshot:
    return {
        place: item
        for place, item in files.items()
        if item[0] == "folder" or not is_saved_by_command(Path(place))
    }


def with_named_code(folder: RunFolder, recipe: Recipe, files: Snapshot) -> Snapshot:
    """Add the code of the experiments so far, if the commands or the scripts may name it."""
    snapshots = Snapshots(folder)
    scripts = (place for place in files if place.endswith((".py", ".sh")))
    texts = (
        recipe["command"],
        recipe["predict"],
        *(snapshots.read_text(files, p) for p in scripts),
    )
    if not any("experiments" in text for text in texts):
        return files
    # A whole workspace has a link of that name, which must not be written through.
    return {place: files[place] for place in files if place.split("/")[0] != "experiments"} | {
        f"experiments/{number:03d}/code/{place}": item
        for number in range(recipe["id"] + 1)
        for place, item in snapshots.load(source_snapshot(number)).items()
    }
