"""Which files of a workspace are source code, and so belong in an experiment's record."""

import os
from pathlib import Path

from socratic.run.diffs import least_crowded_first
from socratic.tools.sandbox.workspace import OUTPUTS, is_plain_file, is_readable_folder

_LARGEST_FILE = 1_000_000
_MOST_FILES = 5_000
_OUTPUTS = {"submission.csv", "score.txt"}
_TABLES = {".csv", ".tsv", ".jsonl", ".log"}
_CACHES = {"node_modules", "catboost_info", "venv", "site-packages"}


def find_sources(workspace: Path) -> tuple[list[Path], dict[str, str]]:
    """The folders and source files, and for all that is left out, the reason by its path."""
    folders: list[Path] = []
    files: list[Path] = []
    left_out: dict[Path, str] = {}
    for parent, inner, names in os.walk(workspace):
        found = [Path(parent, name) for name in (*inner, *names)]
        inner.clear()
        for path in found:
            if path.name in (*_OUTPUTS, "__pycache__") or is_our_link(path, workspace):
                continue
            if why := _why_left_out(path):
                left_out[path] = why
            elif path.is_dir():
                folders.append(path)
                if path != workspace / OUTPUTS:  # What it holds is for the person, and is no code.
                    inner.append(path.name)
            else:
                files.append(path)
    files = least_crowded_first(files)
    left_out |= dict.fromkeys(files[_MOST_FILES:], f"beyond {_MOST_FILES:,} files")
    reasons = {str(path.relative_to(workspace)): left_out[path] for path in sorted(left_out)}
    return [path for path in folders if path != workspace / "data"] + files[:_MOST_FILES], reasons


def is_our_link(path: Path, workspace: Path) -> bool:
    """Whether it is one of the links to the run's read-only files."""
    return (
        path.parent in (workspace, workspace / "data")
        and path.is_symlink()
        and path.readlink().parts[:1] == ("..",)
    )


def _why_left_out(path: Path) -> str | None:
    if path.is_symlink():
        return "a link"
    if path.is_dir() and not is_readable_folder(path):
        return "not a readable folder"
    if path.is_dir():
        return "a cache or hidden folder" if path.name in _CACHES or path.name[0] == "." else None
    if not is_plain_file(path):
        return "not a readable file"
    if path.suffix in _TABLES:
        return "a table or log"
    if path.stat().st_size > _LARGEST_FILE:
        return "over 1 MB"
    return "not text" if b"\0" in path.read_bytes() else None
