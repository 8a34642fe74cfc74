"""An experiment's files as the run stores them, and how to get them back."""

from pathlib import Path
from typing import TypedDict

from socratic.experiments.snapshots import ORIGINAL, Snapshot, Snapshots
from socratic.run.folder import RunFolder, remove, write_whole
from socratic.tools.sandbox.workspace import copy_tree, is_plain_file


class Recipe(TypedDict):
    """What it takes to run an experiment again, beside its files."""

    id: int
    command: str
    predict: str  # Predicts from the saved `model/`. It may be empty.
    duration: float


def code_snapshot(number: int) -> str:
    """The name of the snapshot of an experiment's source files, or for 0 an untouched codebase."""
    return f"{number:03d}" if number else ORIGINAL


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
    if snapshots.has(name):
        snapshots.restore(snapshots.load(name), destination)
    else:  # Format 1 stored plain copies.
        whole, code = folder.sealed_record(number) / "workspace", folder.record(number) / "code"
        copy_tree(whole if as_scored and whole.exists() else code, destination)


def restore_launched(folder: RunFolder, number: int, attempt: int) -> None:
    """Make the workspace as it was given to a worker."""
    snapshots = Snapshots(folder)
    snapshots.restore(snapshots.load(launched_snapshot(number, attempt)), folder.workspace)


def restore_named(folder: RunFolder, number: int, commands: str, destination: Path) -> None:
    """Add the code of the experiments so far, if the commands or the scripts here may name it."""
    scripts = [path for path in destination.rglob("*") if path.suffix in (".py", ".sh")]
    texts = (path.read_bytes() for path in scripts if is_plain_file(path))
    if "experiments" in commands or any(b"experiments" in text for text in texts):
        for each in range(1, number + 1):
            if (folder.record(each) / "code").exists():
                restore(folder, each, destination / f"experiments/{each:03d}/code")
