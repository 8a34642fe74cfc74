"""Running git. It only reads the user's repository, and only writes to one that we made.

It never starts in the workspace, so no configuration or hook of an agent's is ever read.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from socratic.run.errors import RunError

_SAFE = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", "--no-optional-locks")


def git(folder: Path, *arguments: str | Path, given: bytes = b"") -> bytes:
    # Started from a hook, we would inherit GIT_DIR and work on that repository.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    command = ["git", *_SAFE, "-C", str(folder), *map(str, arguments)]
    done = subprocess.run(command, input=given, capture_output=True, env=variables)
    if done.returncode:
        raise RunError(f"git failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def git_paths(folder: Path, *arguments: str | Path) -> list[str]:
    """The paths that a command lists under `-z`."""
    return [os.fsdecode(path) for path in git(folder, *arguments).split(b"\0") if path]


def git_answer(folder: Path, *arguments: str) -> str:
    """A command's one line, or nothing if it fails."""
    try:
        return os.fsdecode(git(folder, *arguments)).rstrip("\n")
    except RunError:
        return ""


@contextmanager
def empty_repository() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        git(Path(folder), "init", "--bare", "--template=")
        yield Path(folder)
