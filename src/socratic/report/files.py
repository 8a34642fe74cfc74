"""The files that agents saved under `outputs/`, and which of them a page may show as pictures."""

import base64
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from socratic.run.folder import RunFolder
from socratic.run.transcript import Event

# By a file's first bytes. An SVG is not among them, since it can hold scripts and links.
_RASTER_TYPES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
_EMBEDDED_BYTES = 10_000_000  # Of all the pictures in one report.


class KeptFile(NamedTuple):
    path: str  # Relative to the run folder.
    experiment: int | None
    answer: int | None
    size: int
    picture_type: str | None

    @property
    def name(self) -> str:
        return Path(self.path).name


def kept_files(folder: RunFolder, events: list[Event]) -> list[KeptFile]:
    """Those that are still plain files in the run folder. No link is followed."""
    root, found = folder.root.resolve(), {}
    for event in events:
        for name in event["paths"] if event["kind"] == "files" else ():
            path = root / name
            if path.is_file() and path == path.resolve() and path.is_relative_to(root):
                facts = (path.stat().st_size, _picture_type(path))
                found[name] = KeptFile(name, event["experiment"], event["answer"], *facts)
    return list(found.values())


def _picture_type(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(12)
    return next((name for name, mark in _RASTER_TYPES.items() if mark.match(start)), None)


def embedder(folder: RunFolder) -> Callable[[KeptFile], str | None]:
    """Gives each picture as a `data:` address, for as long as the report has room."""
    room = _EMBEDDED_BYTES

    def address(file: KeptFile) -> str | None:
        nonlocal room
        if not file.picture_type or file.size > room:
            return None
        room -= file.size
        content = base64.b64encode((folder.root / file.path).read_bytes()).decode()
        return f"data:{file.picture_type};base64,{content}"

    return address
