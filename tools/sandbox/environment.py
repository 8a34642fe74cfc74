"""The environment of agents' code: its folders, its `python` and its variables."""

import contextlib
import os
import shlex
import shutil
import subprocess
import threading
import zlib
from pathlib import Path

from socratic.run.errors import RunError
from socratic.run.keys import environment
from socratic.tools.sandbox.access import CERTIFICATES, REDIRECT, access_of, open_folder, real
from socratic.tools.sandbox.home import Lent
from socratic.tools.sandbox.interpreter import Interpreter, inspect_python
from socratic.tools.sandbox.policy import Sandbox

# Whole names only: a prefix such as NVIDIA_ would let NVIDIA_API_KEY through.
INHERITED = (
    *("LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "LD_LIBRARY_PATH", "PYTHONPATH"),
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT"),
    *("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_HOME", "CUDA_PATH"),
    *("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ROCM_PATH", "JAVA_HOME"),
    *("PYENV_ROOT", "PYENV_VERSION", "RUSTUP_TOOLCHAIN", "GOROOT"),
)
_INHERITED_ONLINE = (
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "HF_ENDPOINT", *CERTIFICATES),
)
OWN_VARIABLES = ("HOME", "TMPDIR")  # The user's values of these are never passed on.
_FIXED = {
    "TERM": "dumb",
    "SHELL": "/bin/sh",  # Without one, bash starts by looking the user up.
    "MPLBACKEND": "Agg",
    "PYTHONUTF8": "1",
    "PYTHONUNBUFFERED": "1",  # Keeps stdout and stderr in order, and loses nothing to a kill.
    "PYTHONDONTWRITEBYTECODE": "1",  # Cached bytecode misses an edit made in the same second.
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    # pandas says this at each read_excel only because socratic itself installs python-calamine.
    "PYTHONWARNINGS": "ignore:The default engine for reading",
}
# These fail at once, or use the cache, where they would retry for a minute.
_OFFLINE = {
    "PIP_NO_INDEX": "1",
    "HF_HUB_OFFLINE": "1",
    "CARGO_NET_OFFLINE": "true",
    "npm_config_offline": "true",
    "GOPROXY": "off",
}

_setting_up = threading.Lock()


def set_up_folders(sandbox: Sandbox) -> Path:
    """Make whatever the sandbox lacks. Returns the folder that holds its `python` and `pip`."""
    for folder in (sandbox.workspace, sandbox.home, sandbox.temp):
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(0o755)  # After `chmod -R 644 .` no command could start to undo it.
    interpreter = inspect_python(sandbox.python)
    installs, inherited = sandbox.installs, sandbox.inherited_installs
    layered = sandbox.network or installs.exists() or bool(inherited)
    python = str(installs / "bin/python") if layered else interpreter.executable
    lent = access_of(sandbox).lent
    made_for = ascii((python, lent.digest, sandbox.workspace.absolute()))
    commands = sandbox.commands / f"{zlib.crc32(made_for.encode()):08x}"
    with _setting_up:
        if layered and not installs.exists():
            _make_installs(installs, interpreter, inherited)
        if not commands.exists():
            _furnish(real(sandbox.home), lent)
            pip_wheel = None if layered else interpreter.pip_wheel
            _write_commands(commands, _python_commands(python, pip_wheel))
    return commands


def variables(sandbox: Sandbox) -> dict[str, str]:
    """All the environment that agents' code gets, with the folders that it names made."""
    interpreter = inspect_python(sandbox.python)
    installed = [folder / "bin" for folder in (sandbox.installs, *sandbox.inherited_installs)]
    own = [set_up_folders(sandbox), *installed, Path(interpreter.executable).parent]
    programs = [*map(str, own), *access_of(sandbox).programs, "/usr/bin", "/bin"]
    names = INHERITED + _INHERITED_ONLINE if sandbox.network else INHERITED
    inherited = {name: os.environ[name] for name in names if name in os.environ}
    return {
        "LANG": "C.UTF-8",
        **{name: value for name, value in inherited.items() if not _holds_password(name, value)},
        **dict(sandbox.stored_variables),
        **_FIXED,
        **({} if sandbox.network else _OFFLINE),
        **user_variables(sandbox.user_variables),
        "PATH": os.pathsep.join(dict.fromkeys(programs)),
        "HOME": str(sandbox.home),
        "TMPDIR": str(sandbox.temp),
        "PYTHONUSERBASE": interpreter.user_base,
        **_redirecting(sandbox, inherited.get("PYTHONPATH")),
    }


def user_variables(names: tuple[str, ...]) -> dict[str, str]:
    """Those of these that are set, in the shell or in `.env`."""
    known = environment() | dict(os.environ) if names else {}
    return {name: known[name] for name in names if name in known}


def _redirecting(sandbox: Sandbox, path: str | None) -> dict[str, str]:
    """What has Python import a codebase from its copy: see `redirect/sitecustomize.py`."""
    if not sandbox.original:
        return {}
    places = [
        sandbox.original,
        real(sandbox.workspace),
        real(sandbox.scratch),
        *sandbox.import_roots,
    ]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(REDIRECT), path])),
        "SOCRATIC_COPY": "\n".join(map(str, places)),
    }


def _holds_password(name: str, value: str) -> bool:
    return name in _INHERITED_ONLINE and "@" in value


def _python_commands(python: str, pip_wheel: Path | None) -> dict[str, str]:
    """Scripts, because a link to a virtual environment's interpreter leaves the environment."""
    start = f"exec {shlex.quote(python)}"
    pip = f"{start} {shlex.quote(str(pip_wheel / 'pip'))}" if pip_wheel else f"{start} -m pip"
    lines = {"python": start, "python3": start, "pip": pip, "pip3": pip}
    return {name: f'#!/bin/sh\n{line} "$@"\n' for name, line in lines.items()}


def _write_commands(folder: Path, scripts: dict[str, str]) -> None:
    draft = folder.with_suffix(".draft")
    draft.mkdir(parents=True, exist_ok=True)
    for name, script in scripts.items():
        (draft / name).write_bytes(os.fsencode(script))
        (draft / name).chmod(0o755)
    draft.rename(folder)


def _make_installs(folder: Path, interpreter: Interpreter, inherited: list[Path]) -> None:
    """A virtual environment for new packages, which sees those inherited and the interpreter's."""
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    command = [interpreter.executable, "-I", "-m", "venv", "--without-pip", str(draft)]
    made = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if made.returncode:
        raise RunError(f"Cannot make the environment that --network needs: {made.stderr.strip()}")
    own = next(draft.glob("lib/*/site-packages"))
    sites = [*(other / own.relative_to(draft) for other in inherited), *interpreter.sites]
    lines = [f"import site; site.addsitedir({str(site)!a})" for site in sites]
    (own / "base.pth").write_text("\n".join([*lines, str(interpreter.pip_wheel or "")]) + "\n")
    for script in draft.glob("bin/[aA]ctivate*"):  # They name the draft.
        script.unlink()
    draft.rename(folder)


def _furnish(home: Path, lent: Lent) -> None:
    """Put what is lent into the private home. Agents write there, so no link is followed."""
    for path in (home / place for place in lent.outdated):
        with contextlib.suppress(OSError), open_folder(path.parent) as folder:
            os.readlink(path.name, dir_fd=folder)  # It fails for all but a link.
            os.unlink(path.name, dir_fd=folder)
    for place, text in lent.files.items():
        path = home / place
        with contextlib.suppress(OSError), open_folder(path.parent, create=True) as folder:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with os.fdopen(os.open(path.name, flags, 0o644, dir_fd=folder), "wb") as file:
                file.write(text.encode())
    by_folder: dict[str, dict[str, Path]] = {}
    for place, target in lent.links.items():
        parent, _, name = place.rpartition("/")
        by_folder.setdefault(parent, {})[name] = target
    # Deepest first, so that `.cache` is a real folder by the time that the user's is lent too.
    for parent in sorted(by_folder, key=len, reverse=True):
        _link(home / parent, by_folder[parent])


def _link(parent: Path, targets: dict[str, Path]) -> None:
    """Make links in a folder. Where a folder already has the name, link the entries into that."""
    with contextlib.suppress(OSError), open_folder(parent, create=True) as folder:
        for name, target in targets.items():
            try:
                os.symlink(target, name, dir_fd=folder)
            except FileExistsError:
                if not (parent / name).is_symlink():
                    _link(parent / name, {entry.name: entry for entry in target.glob("*")})
