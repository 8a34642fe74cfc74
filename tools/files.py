"""The file tools. They run in the harness, so they check each path against the sandbox's table.

Each returns the text for the agent, for an error too: why not, and what it can do next.
"""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from socratic.run.keys import redact
from socratic.tools.sandbox.access import access_of, open_folder, real
from socratic.tools.sandbox.environment import set_up_folders
from socratic.tools.sandbox.landlock import READ, WRITE
from socratic.tools.sandbox.output import SHOWN_BYTES, excerpt, printable
from socratic.tools.sandbox.policy import Sandbox
from socratic.tools.tool import Tool, schema

_LARGEST_EDIT = 10_000_000


def read_file(sandbox: Sandbox, path: str) -> str:
    """A text file, or its head and tail."""
    try:
        with _open(_locate(sandbox, path, READ)) as file:
            head = file.read(SHOWN_BYTES)
            file.seek(max(0, os.fstat(file.fileno()).st_size - SHOWN_BYTES))
            tail, size = file.read(SHOWN_BYTES), file.tell()
        if b"\0" in head:
            raise ValueError(f"it is not UTF-8 text ({size:,} bytes). Load it with Python")
    except (OSError, ValueError) as error:
        return _explain("read", path, error)
    text, cut = excerpt(head, tail, size)
    if cut:
        text += "\n[To see other lines, use bash: sed -n '100,200p' FILE, or grep -n WORD FILE.]"
    return redact(text) or f"{_name(path)} is empty."


def write_file(sandbox: Sandbox, path: str, content: str) -> str:
    """Create or replace a file, with any folders that it needs."""
    raw = _encode(content)
    try:
        if path.endswith("/"):
            raise IsADirectoryError
        _replace(_locate(sandbox, path, WRITE), raw)
    except (OSError, ValueError) as error:
        return _explain("write", path, error)
    return f"Wrote {len(raw):,} bytes to {_name(path)}."


def edit_file(sandbox: Sandbox, path: str, old: str, new: str) -> str:
    """Replace the one place where a file says `old`. Every other byte stays."""
    try:
        target = _locate(sandbox, path, WRITE)
        with _open(target) as file:
            content = file.read(_LARGEST_EDIT + 1)
        if len(content) > _LARGEST_EDIT:
            raise ValueError("it is over 10 MB. Change it with Python")
        before, after = _encode(old), _encode(new)
        if 0 < content.count(b"\r\n") == content.count(b"\n"):  # Agents see these as plain \n.
            before, after = (
                part.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for part in (before, after)
            )
        start = _only_place(content, before)
        _replace(target, content[:start] + after + content[start + len(before) :])
    except (OSError, ValueError) as error:
        return _explain("edit", path, error)
    line = content.count(b"\n", 0, start) + 1
    return f"Edited {_name(path)} at line {line}."


_PATH = "Relative to the workspace."
_READ = schema("read_file", "Read a text file.", path=_PATH)
_WRITE = schema(
    "write_file", "Create or replace a text file.", path=_PATH, content="The whole text."
)
_EDIT = schema(
    "edit_file",
    "Replace one passage of a text file.",
    path=_PATH,
    old="The exact text to replace. It must occur once.",
    new="What takes its place.",
)
TOOLS = [
    Tool(_READ, lambda at, args: read_file(at.sandbox, **args), repeatable=True),
    Tool(
        _WRITE,
        lambda at, args: write_file(at.sandbox, **args),
        repeatable=True,
        may_be_empty=["content"],
    ),
    Tool(_EDIT, lambda at, args: edit_file(at.sandbox, **args), may_be_empty=["new"]),
]


def _only_place(content: bytes, old: bytes) -> int:
    if not old:
        raise ValueError("`old` is empty. Give the text to replace, or use write_file")
    if (start := content.find(old)) < 0:
        raise ValueError("`old` is not in it. Read the file, and copy the text with its spaces")
    if content.find(old, start + 1) >= 0:
        times = max(content.count(old), 2)
        raise ValueError(f"`old` is in it {times} times. Add lines around the one that you mean")
    return start


def _locate(sandbox: Sandbox, path: str, needed: int) -> Path:
    set_up_folders(sandbox)
    target = real(sandbox.home / path[2:] if path.startswith("~/") else sandbox.workspace / path)
    if target.is_relative_to("/proc"):  # Here it would describe the harness, keys included.
        raise ValueError("this tool does not open /proc. Use bash")
    rights = access_of(sandbox).rights(target)
    if rights & needed == needed:
        return target
    if rights:
        raise ValueError("it is read-only. Use another path in the workspace")
    raise ValueError("it is outside the sandbox. Use a path in the workspace")


@contextlib.contextmanager
def _open(target: Path) -> Iterator[BinaryIO]:
    with open_folder(target.parent) as folder:
        _check_kind(os.stat(target.name, dir_fd=folder, follow_symlinks=False))
        descriptor = os.open(target.name, os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    with os.fdopen(descriptor, "rb") as file:
        _check_kind(os.fstat(descriptor))  # It may have been swapped since.
        yield file


def _replace(target: Path, content: bytes) -> None:
    """Write in one move, so that a kill or a full disk leaves the old file whole."""
    with open_folder(target.parent, create=True) as folder:
        mode = 0o666
        with contextlib.suppress(FileNotFoundError):
            _check_kind(found := os.stat(target.name, dir_fd=folder, follow_symlinks=False))
            mode = found.st_mode & 0o777
        draft = f".draft-{os.urandom(6).hex()}"
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
            os.replace(draft, target.name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)


def _check_kind(found: os.stat_result) -> None:
    if stat.S_ISDIR(found.st_mode):
        raise IsADirectoryError
    if not stat.S_ISREG(found.st_mode):
        raise ValueError("it is not an ordinary file. Use bash")


def _explain(verb: str, path: str, error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        reason = "there is no such file. See what there is with bash: ls"
    elif isinstance(error, IsADirectoryError):
        reason = "it is a folder. Name a file, or list it with bash: ls"
    else:
        reason = getattr(error, "strerror", None) or str(error)
    return f"Cannot {verb} {_name(path)}: {reason}."


def _name(path: str) -> str:
    return printable(_encode(path[:300])) or "an empty path"


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")
