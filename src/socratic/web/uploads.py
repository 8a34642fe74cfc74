"""The files that the person sends. They stay, because a run refers to them when it is resumed."""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from starlette.datastructures import UploadFile

from socratic.run.errors import InputError

MOST_BYTES = 500_000_000  # Of one request.
MOST_FILES = 100


def home(root: Path) -> Path:
    return root / ".uploads"


@contextmanager
def saving(root: Path, uploads: list[UploadFile]) -> Iterator[list[Path]]:
    """Put the files in a new folder, under the last part of their names. A failure removes it."""
    names = [re.split(r"[/\\]", upload.filename or "")[-1] for upload in uploads]
    for name in names:
        if name in ("", ".", "..") or "\0" in name or len(name.encode(errors="replace")) > 255:
            raise InputError(f"A file cannot be called {name!r}. Rename it.")
        if names.count(name) > 1:
            raise InputError(f"Two files are called {name}. Rename one of them.")
    folder = home(root) / secrets.token_hex(8) / "tables"
    try:
        for name, upload in zip(names, uploads, strict=True):
            folder.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("wb") as file:
                shutil.copyfileobj(upload.file, file)
        yield [folder / name for name in names]
    except (InputError, OSError):
        shutil.rmtree(folder.parent, ignore_errors=True)
        raise


def discard(files: list[Path]) -> None:
    shutil.rmtree(files[0].parents[1], ignore_errors=True)


def id_of(files: list[Path]) -> str:
    return files[0].parents[1].name


def saved(root: Path, upload_id: str) -> list[Path]:
    known = re.fullmatch("[0-9a-f]+", upload_id)
    if not (files := known and sorted((home(root) / upload_id).glob("tables/*"))):
        raise InputError("These files are no longer here. Upload them again.")
    return files
