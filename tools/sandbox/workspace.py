"""What the harness does in the workspace. It trusts nothing that it finds there."""

import os
import shutil
import stat
import sys
from collections.abc import Collection
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

from socratic.run.folder import RunFolder, remove
from socratic.tools.sandbox.home import DOWNLOADS
from socratic.tools.sandbox.policy import Sandbox

OUTPUTS = "outputs"  # What agents save in this folder is kept for the person.
MODULE_SUFFIXES = (".py", ".pyc", ".so")
MOST_LINKS = 200


def restore_links(folder: RunFolder, *, bare: bool = False) -> None:
    """Put back the links to the run's read-only files, whatever took their place.

    A `bare` workspace gets none.
    """
    workspace = folder.workspace
    workspace.mkdir(exist_ok=True)
    workspace.chmod(0o755)
    for shared in (folder.experiments, folder.tool_output):
        shared.mkdir(exist_ok=True)  # A Python kernel can read only what it found at its start.
    if bare:
        return
    with suppress(FileExistsError):
        (workspace / OUTPUTS).mkdir()
    for shared in (folder.experiments, folder.tool_output):
        _link(workspace / shared.name, f"../{shared.name}")
    if folder.briefing.exists():
        for file in folder.briefing.iterdir():
            _link(workspace / file.name, f"../briefing/{file.name}")
    data, names = workspace / "data", [entry.name for entry in folder.data.iterdir()]
    if len(names) > MOST_LINKS:
        _link(data, "../data")
        return
    _make_folder(data)
    for name in names:
        _link(data / name, f"../../data/{name}")


def clear_place(root: Path, place: str | Path) -> Path:
    """A path under `root` with nothing at it, and no link of an agent's on the way to it."""
    for parent in reversed(Path(place).parents[:-1]):
        _make_folder(root / parent)
    remove(root / place)
    return root / place


def is_plain_file(path: Path) -> bool:
    """False for a link, which could lead the harness to the sealed labels, or for a pipe."""
    try:
        return stat.S_ISREG(path.lstat().st_mode) and os.access(path, os.R_OK)
    except OSError:
        return False


def is_readable_folder(path: Path) -> bool:
    """False after a `chmod 644`, which leaves the names readable and nothing behind them."""
    return os.access(path, os.R_OK | os.X_OK)


def hides_module(file_name: str, sites: list[str]) -> bool:
    """Whether a module of this name is a standard one, or installed in one of these folders."""
    name = file_name.partition(".")[0]
    return bool(name and (name in sys.stdlib_module_names or PathFinder.find_spec(name, sites)))


def copy_tree(source: Path, destination: Path, leave_out: Collection[Path] = ()) -> None:
    """Copy a folder that agents wrote, with its links as links and without pipes or sockets."""

    def copy_if_plain(file: str, copy: str) -> None:
        if is_plain_file(Path(file)):
            shutil.copy2(file, copy)

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if leave_out and Path(folder, name) in leave_out]

    remove(destination)
    shutil.copytree(source, destination, True, left_out, copy_if_plain)


def copy_home(sandbox: Sandbox, scratch: Path) -> None:
    """Copy the private home for a sandbox that `inherits` the downloads, and so needs no copy."""
    cache = sandbox.home / ".cache"
    downloads = {path for pattern in DOWNLOADS for path in cache.glob(pattern)}
    for folder in (sandbox.home, sandbox.temp):
        if folder.exists():
            copy_tree(folder, scratch / folder.name, downloads)


def _make_folder(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        remove(path)
        path.mkdir()
    path.chmod(0o755)


def _link(path: Path, target: str) -> None:
    with suppress(OSError):
        if os.readlink(path) == target:  # noqa: PTH115 (a Path is slow to make, on every call)
            return
    remove(path)
    path.symlink_to(target)
