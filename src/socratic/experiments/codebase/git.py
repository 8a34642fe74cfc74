"""Running git. It only reads the user's repository, and only writes to one that we made.

It never starts in a folder that agents can write, so it reads no configuration or hook of theirs.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from socratic.run.errors import RunError

_SAFE = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", "--no-optional-locks")
_AUTHOR = b"socratic <socratic@localhost>"


class Blob(NamedTuple):
    mode: str
    content: Path | str  # A file, or the id of an object that the repository has.


class Commit(NamedTuple):
    message: str
    time: int
    changes: Mapping[str, Blob | None]  # By path. None deletes.


def git(
    folder: Path, *arguments: str | Path, given: bytes | Path = b"", objects: Path | None = None
) -> bytes:
    """`given` is the standard input. New objects go to `objects`, if that is set."""
    # Started from a hook, we would inherit GIT_DIR and work on that repository. The user's
    # configuration, with its `safe.directory`, may come through GIT_CONFIG_*.
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith("GIT_CONFIG_")
    }
    variables |= {"GIT_OBJECT_DIRECTORY": str(objects)} if objects else {}
    command = ["git", *_SAFE, "-C", str(folder), *map(str, arguments)]
    if isinstance(given, Path):
        with given.open("rb") as file:
            done = subprocess.run(command, stdin=file, capture_output=True, env=variables)
    else:
        done = subprocess.run(command, input=given, capture_output=True, env=variables)
    if done.returncode:
        raise RunError(f"git failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def git_paths(folder: Path, *arguments: str | Path, given: bytes = b"") -> list[str]:
    """The entries that a command lists under `-z`."""
    return [os.fsdecode(each) for each in git(folder, *arguments, given=given).split(b"\0")[:-1]]


def git_answer(folder: Path, *arguments: str) -> str:
    """What a command prints, or nothing if it fails."""
    try:
        return os.fsdecode(git(folder, *arguments)).rstrip("\n")
    except RunError:
        return ""


def git_file(source: Path, name: str) -> Path:
    """Where the user's repository keeps one of its own files, also if `source` is a worktree."""
    return source / git_answer(source, "rev-parse", "--git-path", name)


def make_repository(folder: Path, head: str | None = None) -> None:
    """A bare repository, which hashes as the one with the commit `head` does."""
    folder.mkdir(parents=True, exist_ok=True)
    hashing = "sha256" if head and len(head) > 40 else "sha1"
    git(folder, "init", "--bare", "--template=", f"--object-format={hashing}")


@contextmanager
def empty_repository() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        make_repository(Path(folder))
        yield Path(folder)


def write_commits(
    repository: Path, branch: str, parent: str | None, commits: Iterable[Commit]
) -> None:
    """Through `git fast-import`, which needs no work tree and applies no filter."""
    with (stream := repository / "stream").open("wb") as file:
        file.write(f"reset refs/heads/{branch}\n".encode())
        file.write(f"from {parent}\n".encode() if parent else b"")
        for message, time, changes in commits:
            file.write(f"commit refs/heads/{branch}\n".encode())
            file.write(b"committer %b %d +0000\n" % (_AUTHOR, time))
            file.write(_data(message.encode(errors="replace")))
            file.writelines(_change(path, blob) for path, blob in changes.items())
    fast = ("-c", "pack.compression=1", "fast-import", "--quiet", "--force", "--depth=0")
    git(repository, "--git-dir=.", *fast, given=stream)
    stream.unlink()


def _change(path: str, blob: Blob | None) -> bytes:
    escaped = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
    if not blob:
        return b'D "%b"\n' % escaped
    if isinstance(blob.content, str):
        return b'M %b %b "%b"\n' % (blob.mode.encode(), blob.content.encode(), escaped)
    return b'M %b inline "%b"\n%b' % (blob.mode.encode(), escaped, _data(blob.content.read_bytes()))


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)
