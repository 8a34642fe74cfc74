"""What a run delivers, and what its agents saved. The server gives out no other file."""

import os
import re
import tempfile
import time
import zipfile
from pathlib import Path
from typing import IO
from urllib.parse import quote

from starlette.background import BackgroundTask
from starlette.responses import FileResponse, HTMLResponse, Response

from socratic.report import wording
from socratic.report.files import kept_files
from socratic.report.page import render_report
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder
from socratic.run.keys import redact
from socratic.run.result import Result, read_result
from socratic.web.run_list import first_start, tail_of


def available(folder: RunFolder, result: Result) -> dict[str, Path]:
    """Each download's place in the run folder. A link is none."""
    places = {
        "submission": result["submission"],
        "patch": result.get("patch"),
        "predictor": result["rerun"] and folder.best,
    }
    paths = {name: Path(place).absolute() for name, place in places.items() if place}
    return {
        name: path
        for name, path in paths.items()
        if path.exists() and path == path.resolve() and path.is_relative_to(folder.root)
    } | {"report": folder.report}


def download(folder: RunFolder, name: str) -> Response:
    if not (path := available(folder, read_result(folder)).get(name)):
        raise InputError(f"This run has no {name} to download.")
    if name == "report":  # The stored one can be a few seconds old.
        saved_as = f"attachment; filename*=utf-8''{quote(_report_name(folder))}"
        page = render_report(folder).encode(errors="replace")
        return HTMLResponse(page, headers={"Content-Disposition": saved_as})
    if name == "predictor":
        with tempfile.NamedTemporaryFile(delete=False) as file:
            _write_zip(path, file)
        remove = BackgroundTask(os.unlink, file.name)
        return FileResponse(file.name, filename="predictor.zip", background=remove)
    return FileResponse(path, filename=path.name)


def saved_file(folder: RunFolder, path: str) -> Response:
    """A raster picture has its own type. No browser displays any other file, such as an SVG."""
    for file in kept_files(folder, tail_of(folder.transcript).events()):
        if file.path == path:
            kind = file.picture_type or "application/octet-stream"
            return FileResponse(folder.root / path, media_type=kind, filename=file.name)
    raise InputError(f"This run has kept no file {path}.")


def _report_name(folder: RunFolder) -> str:
    """Such as SalePrice-2026-03-01.html."""
    start, manifest = first_start(tail_of(folder.transcript).events()), folder.read_manifest()
    subject = manifest["subject"]
    about = wording.task_name(subject) if manifest["graph"] == "research" else subject
    name = re.sub(r"\W+", "-", redact(wording.targets(start) or about))[:60].strip("-")
    return f"{name or 'report'}-{time.strftime('%Y-%m-%d', time.localtime(start.get('time')))}.html"


def _write_zip(root: Path, file: IO[bytes]) -> None:
    """Agents' code wrote in this folder, so a link could lead to any file of the user's."""
    left_out = []
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(root.rglob("*")):  # It enters no linked folder.
            name = os.fsencode(path.relative_to(root.parent)).decode(errors="replace")
            if path.is_file() and path.resolve().is_relative_to(root):
                archive.write(path, name)
            elif path.is_symlink() or not path.is_dir():
                left_out.append(f"{name}\n")
        if left_out:
            heading = "These are not plain files of the folder, so they are left out:\n\n"
            archive.writestr("left_out.txt", heading + "".join(left_out))
