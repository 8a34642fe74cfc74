"""Which paths a sandbox may read and write: one table for the kernel and for the file tools."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from socratic.tools.sandbox.home import CREDENTIALS, Lent, lent_by_home, program_folders, real
from socratic.tools.sandbox.interpreter import inspect_python
from socratic.tools.sandbox.landlock import DEVICE, LIST, READ, WRITE, Rule
from socratic.tools.sandbox.policy import Sandbox

__all__ = ["CERTIFICATES", "REDIRECT", "REPL", "access_of", "open_folder", "real"]

REPL = Path(__file__).resolve().with_name("repl.py")
REDIRECT = REPL.with_name("redirect")
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT")

# Not all of /usr and /opt: containers keep projects and their data in /usr/src and /opt/ml.
_SYSTEM = (
    *("bin", "sbin", "lib*", "etc", "proc", "sys", "var/cache/fontconfig"),
    *("usr/bin", "usr/sbin", "usr/lib*", "usr/include", "usr/share", "usr/local", "usr/*-linux*"),
    *("opt/cuda*", "opt/nvidia", "opt/rocm*", "opt/amdgpu*", "opt/intel", "opt/java", "opt/rh"),
    *("nix/store", "home/linuxbrew/.linuxbrew"),
    "etc/resolv.conf",  # Often a link into /run.
)
_DEVICES = (
    "null",
    "zero",
    "full",
    "random",
    "urandom",
    "tty",
    "ptmx",
)  # Each job grants itself `pts`.
_GPUS = ("nvidia*", "dri", "kfd", "dxg", "accel*")


class Access:
    """A sandbox's rights. Every path in and out is resolved."""

    def __init__(self, sandbox: Sandbox) -> None:
        interpreter = inspect_python(sandbox.python)
        self._hidden = set(map(real, sandbox.hidden))
        self.lent = self._lend(sandbox)
        readable = [*sandbox.readable, sandbox.commands, *_from_variables()]
        readable += sandbox.inherited_installs
        readable += [REDIRECT] if sandbox.original else []
        writable = [sandbox.workspace, sandbox.home, sandbox.temp]
        (writable if sandbox.network else readable).append(sandbox.installs)
        # The sandbox's own paths come first, since Landlock holds only so many open.
        self._grants: dict[Path, int] = {}
        for paths, rights in (
            (map(real, writable), WRITE),
            ([*map(real, readable), REPL, *interpreter.files], READ),
            ([path for path in self.lent.readable if not _is_under(path, _system())], READ),
        ):
            for path in paths:
                self._grants.setdefault(path, rights)
        self._grants |= _system()
        self._above_hidden = {parent for path in self._hidden for parent in path.parents}
        self._projects = interpreter.projects
        self.programs = [
            str(place) for folder in program_folders() if (place := self._on_path(sandbox, folder))
        ]

    def _on_path(self, sandbox: Sandbox, folder: Path) -> Path | None:
        """What stands on the sandbox's PATH for a folder on the user's."""
        target = real(folder)
        if sandbox.original and target.is_relative_to(sandbox.original):  # Or no edit would run.
            return sandbox.workspace.absolute() / target.relative_to(sandbox.original)
        # A program that cannot be read would shadow one that can.
        unreadable = _is_under(target, self._hidden) and not self.rights(target)
        return None if sandbox.enforced and unreadable else folder

    def _lend(self, sandbox: Sandbox) -> Lent:
        """What the home lends and the user names, without what is hidden or holds credentials."""
        home = lent_by_home(sandbox)
        lent = Lent(set(home.readable), dict(home.links), home.files, home.outdated)
        for path in sandbox.user_paths:
            lent.add(path)
        # A codebase's own programs are run from its copy, and its withheld files stay so.
        barred = self._hidden | {sandbox.original} if sandbox.original else self._hidden
        lent.readable = {path for path in lent.readable if not _is_under(path, barred)}
        for scratch in sandbox.inherits:
            lent.add_downloads(real(scratch) / "home")
        if sandbox.user_paths:
            credentials = {real(Path.home() / place) for place in CREDENTIALS}
            self._hidden |= set(filter(os.path.exists, credentials - lent.readable))
        return lent

    def rights(self, path: Path) -> int:
        """What may be done to a path. The nearest hidden folder cuts off the grants above it."""
        rights = 0
        for place in (path, *path.parents):
            if place in self._hidden:
                break
            rights |= self._grants.get(place, 0)
        return rights

    def rules(self) -> list[Rule]:
        """As Landlock rules, which can only grant, and so must go around what is hidden."""
        rules = list(self._fixed_rules)
        for path in self._above_hidden & self._grants.keys():
            if path not in self._hidden:
                rules += self._around_hidden(path, self._grants[path])
                # Imports and agents must list these, though that shows the names in hidden folders.
                rules += [] if path in _system() else [(str(path), LIST)]
        return rules

    @functools.cached_property
    def _fixed_rules(self) -> list[Rule]:
        """Those that do not depend on what a folder holds at the moment."""
        changing = self._above_hidden | self._hidden
        rules = [(str(path), may) for path, may in self._grants.items() if path not in changing]
        return rules + [(str(project), LIST) for project in self._projects]

    def _around_hidden(self, path: Path, rights: int) -> Iterator[Rule]:
        if path in self._hidden:
            return
        if path not in self._above_hidden:
            yield str(path), rights
            return
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            for child in path.iterdir():
                yield from self._around_hidden(child, rights)


@functools.lru_cache(maxsize=64)
def access_of(sandbox: Sandbox) -> Access:
    """A sandbox's rights. Resolving the paths for each call would cost as much as bash does."""
    return Access(sandbox)


@contextlib.contextmanager
def open_folder(path: Path, create: bool = False) -> Iterator[int]:
    """A resolved folder's descriptor. It fails if an agent has since put a link on the way."""
    flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open("/", flags)
    try:
        for name in path.parts[1:]:
            if create and not os.access(name, os.F_OK, dir_fd=folder):
                os.mkdir(name, dir_fd=folder)
            folder, parent = os.open(name, flags, dir_fd=folder), folder
            os.close(parent)
        yield folder
    finally:
        os.close(folder)


def _is_under(path: Path, folders: Iterable[Path]) -> bool:
    return f"{path}/".startswith(tuple(f"{folder}/" for folder in folders))


@functools.cache
def _system() -> dict[Path, int]:
    devices = Path("/dev")
    grants = {real(path): READ for pattern in _SYSTEM for path in Path("/").glob(pattern)}
    grants |= {device: DEVICE for name in _DEVICES + _GPUS for device in devices.glob(name)}
    grants[real(devices / "shm")] = WRITE
    if devices / "nvidiactl" in grants or devices / "dxg" in grants:
        grants[Path("/proc")] = DEVICE  # CUDA names its threads through /proc/self/task.
    return grants


def _from_variables() -> list[Path]:
    """Libraries and certificates that the variables which agents inherit point to."""
    return [
        Path(entry)
        for name in ("LD_LIBRARY_PATH", *CERTIFICATES)
        for entry in os.environ.get(name, "").split(os.pathsep)
        if entry.startswith("/") and not Path.home().is_relative_to(entry)
    ]
