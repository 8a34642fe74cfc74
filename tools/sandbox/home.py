"""What the user's home lends to a sandbox: model weights, programs and their package caches.

A sandbox has a private home. What is lent can be read where it lies, and is linked into the private
home, where programs look for it. Only named parts are lent, so credentials beside them stay out.
"""

import functools
import json
import os
import re
import shutil
import tomllib
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from socratic.tools.sandbox.policy import Sandbox

# Hidden even when `--read` names a folder above them.
CREDENTIALS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".kaggle", ".netrc", ".pypirc"),
    *(".git-credentials", ".config/gh", ".config/gcloud", ".local/share/keyrings", ".npmrc"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".m2/settings.xml"),
    *(".cache/huggingface/token", ".cache/huggingface/stored_tokens"),
)
# Under `~/.cache`: Hugging Face's repositories and their files, and torch's weights and code.
DOWNLOADS = (
    *("huggingface/hub/*--*", "huggingface/hub/blobs/*"),
    *("torch/hub/checkpoints/*", "torch/hub/*_*"),
)

# What programs need of the folder above their `bin`. Their logins lie beside these, or in `etc`.
_INSTALLATION = ("bin", "sbin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg")
# More parts, for an installation that has this entry.
_ALSO = {
    "bin/go": ("pkg", "src", "go.env", "VERSION"),
    "bin/java": ("conf", "jmods", "release"),
    "shims": ("shims", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d"),
}
_SYSTEM_PROGRAMS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_WINDOWS_DRIVE = re.compile(r"/mnt/[a-z]/")  # In WSL2 these programs would run outside Linux.


@dataclass(frozen=True)
class _Store:
    """A folder in which a program keeps its versions or packages."""

    program: str
    place: str  # Its usual place in a home.
    variables: dict[str, str]  # Each that moves it, and its place under that variable's folder.
    # Offline, each part is linked whole, up to its first `*`. With the network, each match gets a
    # link of its own, so that downloads can go beside it.
    parts: tuple[str, ...] = ()
    offline_parts: tuple[str, ...] = ()  # A download would have to write inside these.


_STORES = (
    _Store("rustup", ".rustup", {"RUSTUP_HOME": ""}, ("toolchains/*", "settings.toml")),
    _Store(
        "cargo",
        ".cargo",
        {"CARGO_HOME": ""},
        ("registry/index/*", "registry/cache/*/*", "registry/src/*/*", "git/*/*"),
    ),
    _Store("npm", ".npm", {"npm_config_cache": "", "NPM_CONFIG_CACHE": ""}, (), ("_cacache",)),
    _Store("go", "go/pkg/mod", {"GOMODCACHE": "", "GOPATH": "pkg/mod"}, (), (".",)),
    _Store("mvn", ".m2", {}, (), ("repository",)),
)


@dataclass
class Lent:
    readable: set[Path] = field(default_factory=set)
    links: dict[str, Path] = field(default_factory=dict)  # By their place in the private home.
    files: dict[str, str] = field(default_factory=dict)  # Written there, by place.
    outdated: list[str] = field(default_factory=list)  # Links from before the run had the network.

    @functools.cached_property
    def digest(self) -> int:
        return zlib.crc32(ascii((sorted(self.links.items()), self.files)).encode())

    def add(self, path: Path) -> None:
        """Lend a path. If it is in the user's home, it has the same place in the private one."""
        self.readable.add(real(path))
        for home in (Path.home(), real(Path.home())):
            if path.is_relative_to(home):
                self.links[str(path.relative_to(home))] = path

    def add_downloads(self, home: Path) -> None:
        """Lend the weights that code downloaded into another private home."""
        cache = home / ".cache"
        self.readable.add(cache)  # Not resolved: an agent may have made it a link.
        for pattern in DOWNLOADS:
            self.links |= {str(path.relative_to(home)): path for path in cache.glob(pattern)}


def real(path: str | Path) -> Path:
    """The path with no link in it. Unlike `Path.resolve`, a loop of links is no error."""
    return Path(os.path.realpath(path))


def program_folders() -> list[Path]:
    """The folders on the user's PATH."""
    entries = (entry for entry in os.get_exec_path() if entry.startswith("/"))
    return [Path(entry) for entry in entries if not _WINDOWS_DRIVE.match(f"{entry}/")]


def lent_by_home(sandbox: Sandbox) -> Lent:
    """The sandboxes of one run hide the same paths, and share one result. Do not change it."""
    return _lent(sandbox.network, (sandbox.hidden, *os.environ.items()))


@functools.lru_cache(maxsize=8)
def _lent(network: bool, _cache_key: object) -> Lent:
    lent = Lent()
    _lend_weights(lent)
    programs = set(_programs())
    for path in programs:
        if programs.isdisjoint(path.parents):
            lent.add(path)
    for store in _STORES:
        if shutil.which(store.program):
            _lend_store(lent, store, network)
    return lent


def _lend_weights(lent: Lent) -> None:
    """Cached models, with a link for each so that downloads can go beside them. No data sets."""
    cache = _folder(".cache", {"XDG_CACHE_HOME": ""})
    hub = _folder(cache / "huggingface/hub", {"HF_HUB_CACHE": "", "HF_HOME": "hub"})
    torch = _folder(cache / "torch/hub/checkpoints", {"TORCH_HOME": "hub/checkpoints"})
    for model in hub.glob("models--*"):
        lent.links[f".cache/huggingface/hub/{model.name}"] = model
        lent.readable |= {real(model), *_linked_files(model)}
    for checkpoint in torch.glob("*"):
        lent.links[f".cache/torch/hub/checkpoints/{checkpoint.name}"] = checkpoint
        lent.readable.add(real(checkpoint))


def _linked_files(model: Path) -> set[Path]:
    """A model's weights can lie in `hub/blobs`, among the files of data sets."""
    targets, own = (real(path) for path in model.rglob("*") if path.is_symlink()), real(model)
    return {path for path in targets if not path.is_relative_to(own) and os.path.isfile(path)}  # noqa: PTH113


def _programs() -> Iterator[Path]:
    """The programs on the PATH, the programs that they link to, and the installations of both."""
    folders, seen = program_folders(), {real(folder) for folder in _SYSTEM_PROGRAMS}
    for folder in folders:  # The list grows with the folders that links lead to.
        if real(folder) in seen:
            continue
        seen.add(real(folder))
        parts, programs = _installation(folder), _programs_in(folder)
        yield from parts
        for program in programs:
            if program.is_symlink():
                yield (target := real(program))
                if target.parent.name == "bin":
                    folders.append(target.parent)
            if folder not in parts:
                yield program


def _installation(programs: Path) -> list[Path]:
    """The parts of the installation that a folder of programs belongs to."""
    root = programs.parent if programs.name in ("bin", "sbin", "shims") else programs
    if real(Path.home()).is_relative_to(real(root)):
        names = ["lib", "lib64"] if root != programs else []
    elif root == Path.home() / ".local":  # Its `share` has keyrings, and runs with their labels.
        names = ["lib", "lib64", "libexec", "include"]
    else:
        names = list(_INSTALLATION)
        names += [name for entry in _ALSO if os.path.lexists(root / entry) for name in _ALSO[entry]]
    return [root / name for name in names if os.path.lexists(root / name)]


def _programs_in(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return [Path(each) for each in entries if each.is_file() and os.access(each, os.X_OK)]
    except OSError:
        return []


def _lend_store(lent: Lent, store: _Store, network: bool) -> None:
    folder = _folder(store.place, store.variables)
    for pattern in store.parts + store.offline_parts:
        whole = folder / pattern.partition("*")[0]
        if not os.access(whole, os.R_OK):
            continue
        if network:
            lent.outdated.append(str(store.place / whole.relative_to(folder)))
            if pattern in store.offline_parts:
                continue
        lent.readable.add(real(whole))
        for path in folder.glob(pattern) if network else [whole]:
            lent.links[str(store.place / path.relative_to(folder))] = path
    if store.program == "cargo" and (settings := _cargo_settings(folder / "config.toml")):
        lent.files[".cargo/config.toml"] = settings


def _cargo_settings(file: Path) -> str:
    """The mirrors, by which Cargo names its cache, and the compiler's flags. No token."""

    def lines(keys: list[str], value: Any) -> Iterable[str]:
        if isinstance(value, dict):
            return [line for key in value for line in lines([*keys, key], value[key])]
        mirror = keys[0] == "source" or (keys[0], keys[-1]) == ("registries", "index")
        wanted = mirror or keys[0] == "profile" or keys[-1] in ("rustflags", "linker")
        line = f"{'.'.join(map(json.dumps, keys))} = {json.dumps(value, ensure_ascii=False)}\n"
        return [line] if wanted and "@" not in line else []  # A URL with `@` has a password.

    with suppress(OSError, ValueError):
        return "".join(lines([], tomllib.loads(file.read_text("utf-8-sig"))))
    return ""


def _folder(place: str | Path, variables: dict[str, str]) -> Path:
    """Where the first of these variables that is set puts a folder, or else its place."""
    for name, below in variables.items():
        if value := os.environ.get(name, "").partition(os.pathsep)[0]:
            return Path(os.path.expanduser(value), below).absolute()  # noqa: PTH111
    return Path.home() / place
