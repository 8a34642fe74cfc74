"""What the agents' interpreter is, and which files it needs."""

import ast
import contextlib
import functools
import subprocess
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

from socratic.run.errors import InputError

_OLDEST = (3, 8)
# Setuptools keeps the folders of an editable install in a finder module, not on the path.
_QUESTION = """
import site, sys
print("\\n" + repr((
    sys.executable, sys.version_info[:3], (sys.prefix, sys.base_prefix), sys.path[1:],
    [path for name, finder in list(sys.modules.items()) if name.startswith("__editable__")
     for path in getattr(finder, "MAPPING", {}).values()],
    site.getuserbase(),
)))
"""
# A prefix can be a project's root or `~/.local`, so only these parts of it are granted.
_PREFIX_PARTS = (
    *("bin", "lib*", "include", "share", "etc", "ssl", "pyvenv.cfg"),
    *("conda-meta", "compiler_compat", "targets", "nvvm", "*-conda-*"),
)
_PROJECT_PARTS = ("*.py", "*.so", "*.so.*", "*.libs", "*-info")


@dataclass(frozen=True)
class Interpreter:
    """An interpreter, as it describes itself."""

    executable: str
    version: str
    prefixes: tuple[Path, ...]  # Its own, then that of the interpreter it was made from.
    path: tuple[Path, ...]
    editable: tuple[Path, ...]
    user_base: str

    @property
    def tag(self) -> str:
        return f"{zlib.crc32(ascii((self.executable, self.version)).encode()):08x}"

    @functools.cached_property
    def sites(self) -> list[Path]:
        """Where its packages are installed."""
        return [entry for entry in self.path if entry.name in ("site-packages", "dist-packages")]

    @functools.cached_property
    def projects(self) -> list[Path]:
        """Folders on its path that may hold more than code: keys, data or other runs."""
        return [
            entry.resolve()
            for entry in self.path
            if entry.is_dir()
            and entry not in self.sites
            and not any(entry.is_relative_to(prefix / sys.platlibdir) for prefix in self.prefixes)
        ]

    @functools.cached_property
    def files(self) -> set[Path]:
        """All that it must read in order to start and to import its packages."""
        found = [Path(self.executable), *self.sites, *self.editable]
        found += [entry for entry in self.path if entry.is_file()]
        for prefix in set(self.prefixes):
            found += [part for pattern in _PREFIX_PARTS for part in prefix.glob(pattern)]
        for project in self.projects:
            found += [part for pattern in _PROJECT_PARTS for part in project.glob(pattern)]
            found += _installed_in(project)
            found += [marker.parent for marker in project.glob("*/__init__.py")]
        return {path.resolve() for path in found} - {Path(self.user_base, "share").resolve()}

    @functools.cached_property
    def pip_wheel(self) -> Path | None:
        """The pip that ships with Python, where none is installed (as in uv's environments)."""
        if any((site / "pip").is_dir() for site in self.sites):
            return None
        folders = [entry / "ensurepip/_bundled" for entry in self.path]
        folders.append(Path("/usr/share/python-wheels"))
        return next((wheel for folder in folders for wheel in folder.glob("pip-*.whl")), None)


def _installed_in(folder: Path) -> set[Path]:
    """What pip put in a folder. Shared libraries and namespace packages have no `__init__.py`."""
    names = {
        line.partition(",")[0].partition("/")[0]
        for record in folder.glob("*.dist-info/RECORD")
        for line in record.read_text(errors="replace").splitlines()
    }
    return {entry for entry in folder.glob("*") if entry.name in names}


@functools.cache
def inspect_python(python: str | None) -> Interpreter:
    """Ask an interpreter about itself, which sees through a shim. A bad one is an `InputError`."""
    command = python or sys.executable
    if command.startswith("~"):
        with contextlib.suppress(RuntimeError):  # No such user: running it will say so.
            command = str(Path(command).expanduser())
    advice = "Give --python the path of a Python 3.8 or later, such as .venv/bin/python."
    try:
        answer = subprocess.run(
            [command, "-c", _QUESTION], stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
        facts = ast.literal_eval(answer.stdout.decode(errors="replace").splitlines()[-1])
        executable, version, prefixes, path, editable, user_base = facts
    except OSError as error:
        raise InputError(f"Cannot run {command}: {error.strerror}. {advice}") from None
    except (subprocess.TimeoutExpired, IndexError, SyntaxError, TypeError, ValueError):
        raise InputError(f"{command} does not answer as Python 3 would. {advice}") from None
    number = ".".join(map(str, version))
    if version < _OLDEST:
        raise InputError(f"{command} is Python {number}. {advice}")
    prefixes, path, editable = (tuple(map(Path, paths)) for paths in (prefixes, path, editable))
    return Interpreter(executable, number, prefixes, path, editable, user_base)
