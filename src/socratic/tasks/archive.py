"""Unpack a task that comes as one zip, as Kaggle's do."""

import stat
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from socratic.run.errors import InputError
from socratic.run.folder import remove
from socratic.tasks.side_files import require_disk_space

_MOST_BYTES = 20 * 10**9
_MOST_FILES = 500_000


def is_zipped_folder(path: Path) -> bool:
    """Whether this is a zip of several files. A zip of one is a table."""
    if path.suffix.lower() != ".zip" or not path.is_file():
        return False
    with _opened(path) as archive:
        return len(_members(path, archive)) > 1


@contextmanager
def unpacked(path: Path, home: Path) -> Iterator[Path]:
    """The zip's files under `home`, which is deleted afterwards. Yields the task's folder."""
    remove(home)  # A run that was killed may have left it.
    try:
        with _opened(path) as archive:
            members = _members(path, archive)
            size = sum(member.file_size for member in members)
            if size > _MOST_BYTES or len(members) > _MOST_FILES:
                raise InputError(
                    f"{path.name} holds {size / 1e9:,.1f} GB in {len(members):,} files, and the "
                    f"limit is {_MOST_BYTES // 10**9} GB and {_MOST_FILES:,} files. Unpack it, "
                    "and give the folder."
                )
            require_disk_space(home, size, f"Unpacking {path.name}")
            # By name, since the zip's own order may be by class, and would show in files' times.
            # zipfile reads no more than the size that a member declares.
            archive.extractall(home, sorted(members, key=lambda member: member.filename))
        root = home
        while len(entries := list(root.iterdir())) == 1 and entries[0].is_dir():
            root = entries[0]
        yield root
    finally:
        remove(home)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except InputError:
        raise
    except Exception as error:  # Each kind of compression has errors of its own.
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot unpack {path.name}: {cause}.") from None


def _members(path: Path, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """The plain files, without those that agents would never get."""
    members = []
    for member in archive.infolist():
        member.filename = member.filename.replace("\\", "/")  # As some Windows programs write it.
        name = PurePosixPath(member.filename)
        if name.is_absolute() or ".." in name.parts:
            raise InputError(f"{path.name} has a path that leads out of it: {str(name)!r}.")
        if member.flag_bits & 1:
            raise InputError(f"{path.name} needs a password. Unpack it, and give the folder.")
        if stat.S_ISLNK(member.external_attr >> 16):
            raise InputError(
                f"{path.name} has a link, {str(name)!r}. Unpack it, and give the folder."
            )
        is_hidden = any(part.startswith(".") or part == "__MACOSX" for part in name.parts)
        if not (member.is_dir() or is_hidden):
            members.append(member)
    return members
