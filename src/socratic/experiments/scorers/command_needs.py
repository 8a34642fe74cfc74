"""What the user's commands need: the files and variables that they name, and the flags they lack.

A command is only split into words. Nothing here works out which of them the shell would run.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, pairwise
from pathlib import Path

from socratic.run.folder import user_path
from socratic.run.keys import is_secret_variable
from socratic.run.settings import Settings
from socratic.tasks.reading.table import some
from socratic.tasks.secret_files import holds_secrets
from socratic.tasks.task import Task
from socratic.tools.sandbox.access import access_of, real
from socratic.tools.sandbox.environment import INHERITED
from socratic.tools.sandbox.policy import Sandbox

# The files that a program reads its orders from, though the command does not name them.
_ORDERS = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "pytest": ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"),
    "tox": ("tox.ini", "pyproject.toml"),
    **dict.fromkeys(("npm", "pnpm", "yarn"), ("package.json",)),
}
# These describe the user's login, home or tools. The sandbox has its own, or must have none.
_NOT_OF_THE_WORKLOAD = re.compile(
    r"_|HOME|PATH|(OLD)?PWD|SHELL|SHLVL|TERM.*|TE?MP(DIR)?|USER|LOGNAME|LANG|HOSTNAME|DISPLAY"
    r"|(XDG|SSH|GPG|GIT|DBUS|BASH|CONDA|PYTEST|SOCRATIC|PIP|UV|NVM|(?i:npm_config))_.*"
    r"|(?i:.*_proxy)|VIRTUAL_ENV|PYTHON(PATH|HOME|USERBASE)|GO(PATH|CACHE|MODCACHE|PROXY)"
    r"|(CARGO|RUSTUP|HF|TORCH)_HOME|CARGO_TARGET_DIR|HF_HUB_CACHE|PYENV_ROOT"
)
_LARGEST_TEXT = 1_000_000
_PATH_IN_OUTPUT = re.compile(r"""['"‘]([~/][^'"’\n]+)['"’]|(?<![\w.])(~?/[^\s'"’:,;()]+)""")
# A denial names a socket's call, or at least it names no file.
_OF_A_PORT = re.compile(r"\b(bind|listen|connect|socket)\b|^(?!.*(/|\w\.\w|: '))", re.IGNORECASE)
DENIED = re.compile(r"denied|not permitted|read-only|EACCES|EPERM", re.IGNORECASE)


def commands_of(settings: Settings) -> list[str]:
    given = (settings.score_command, settings.holdout_command, settings.check)
    return [command for command in given if command]


def words_of(command: str) -> list[str]:
    """Those inside quotes too, as in `bash -c 'python bench.py'`, and then each quote whole."""
    words = re.findall(r"""[^\s;|&<>()'"`=,:\\]+""", command)
    with suppress(ValueError):  # The shell will say what is wrong with it.
        words += [word.rpartition("=")[2] for word in shlex.split(command) if " " in word]
    return words


def named_files(command: str, folder: Path) -> list[str]:
    """The files in a folder that a command names, by their paths from it."""
    return [place for place in named_places(command) if os.path.isfile(folder / place)]  # noqa: PTH113


def named_places(command: str) -> list[str]:
    """Each relative path that a command may name, whether or not a file is there."""
    words = words_of(command)
    names = [word for word in words if not word.startswith(("/", "~"))]
    names += [name for word in words for name in _ORDERS.get(Path(word).name, ())]
    starts = ["."]
    for word, following in pairwise(words):
        if word in ("cd", "-C", "PYTHONPATH"):
            starts.append(following)
        elif word in ("-m", "unittest"):
            module = following.replace(".", "/")
            names += [f"{module}.py", f"{module}/__main__.py"]
    places = (os.path.normpath(f"{start}/{name}") for start in starts for name in names)
    return [place for place in dict.fromkeys(places) if not place.startswith(("/", "../"))]


def absolute_paths(command: str) -> list[Path]:
    """Those in the command that exist."""
    paths = map(user_path, words_of(command))
    found = (path for path in paths if os.path.isfile(path) or os.path.isdir(path))  # noqa: PTH112, PTH113
    return [path for path in found if path.is_absolute() and path.name]  # Not the `/` of `a / b`.


def granted_paths(command: str) -> Iterator[Path]:
    """Each absolute path in the command, and the folder that a file among them stands in."""
    for path in absolute_paths(command):
        beside = path.parent.parent if path.parent.name == "bin" else path.parent
        too_wide = Path.home().is_relative_to(beside)
        yield path if path.is_dir() or too_wide else beside


def with_variables(
    task: Task, settings: Settings, files: Iterable[Path], private_files: Iterable[Path]
) -> Task:
    """The task, with each variable that is set and that the commands or these files name.

    Without it a benchmark would silently measure its default workload. Its value is stored, so that
    a resume from another shell measures the same.
    """
    names = {name for name in os.environ if not _NOT_OF_THE_WORKLOAD.fullmatch(name)}
    names -= {*settings.env, *INHERITED}  # A worker has its own share of GPUs and threads.
    public = _named(names, [settings.score_command, settings.check], files)
    private = _named(names - public, [settings.holdout_command], private_files)
    secret = {name for name in public | private if is_secret_variable(name, os.environ[name])}
    notes = list(task.notes)
    if passed := sorted((public | private) - secret):
        notes.append(
            f"Variables passed on, as your commands or files name them: {', '.join(passed)}."
        )
    if secret:
        notes.append(
            f"Variables withheld as secrets: {some(sorted(secret))}. --env NAME passes one on."
        )
    return replace(
        task,
        notes=notes,
        variables={name: os.environ[name] for name in sorted(public - secret)},
        private_variables={name: os.environ[name] for name in sorted(private - secret)},
    )


def _named(names: set[str], commands: list[str | None], files: Iterable[Path]) -> set[str]:
    small = (file for file in files if file.is_file() and file.stat().st_size <= _LARGEST_TEXT)
    texts = chain((os.fsencode(command or "") for command in commands), map(Path.read_bytes, small))
    found: set[str] = set()
    while batch := list(islice(texts, 200)):
        text = b"\n".join(each for each in batch if b"\0" not in each).decode("latin-1")
        found |= {name for name in names - found if name.isidentifier() and has_word(text, name)}
    return found


def has_word(text: str, word: str) -> bool:
    # A pattern that starts with the word itself is searched for many times faster.
    return bool(re.search(rf"{re.escape(word)}(?<!\w{re.escape(word)})(?!\w)", text))


def missing_flags(output: str, sandbox: Sandbox, withheld: Iterable[str]) -> list[str]:
    """For a command that failed with this output: each flag that may let it work, with why."""
    advice = [
        f"{path} exists outside the sandbox. To let it be read, add --read {shlex.quote(str(path))}"
        for path in dict.fromkeys(_unreadable_paths(output, sandbox))
    ]
    advice += [
        f"{place} is withheld as a secret. To let agents read it, add --keep {shlex.quote(place)}"
        for place in withheld
        if has_word(output, Path(place).name)
    ]
    advice += [
        f"{name} is not passed on. To let agents have it, add --env {name}"
        for name in sorted(set(re.findall(r"\b[A-Z]\w{2,}", output)) & set(os.environ))
        if is_secret_variable(name, os.environ[name]) and name not in sandbox.user_variables
    ]
    denials = filter(DENIED.search, output.splitlines())
    if not sandbox.network and any(map(_OF_A_PORT.search, denials)):
        advice.append("If it binds or connects to a port, add --network")
    return advice


def _unreadable_paths(output: str, sandbox: Sandbox) -> Iterator[Path]:
    """Paths in the output that the user can read and the command cannot, or their folders."""
    home = Path.home()
    too_wide = (*home.parents, home, home / ".cache", home / ".config", home / ".local/share")
    for quoted, bare in _PATH_IN_OUTPUT.findall(output):
        printed = (quoted or bare).replace(str(sandbox.home), "~", 1)
        path = user_path(printed)
        target = real(path)
        if not os.access(path, os.R_OK) or path in too_wide or holds_secrets(str(path)):
            continue
        ours = (*sandbox.hidden, *filter(None, [sandbox.original]))
        # A file that can be read where it lies may still be missing from the private home.
        is_missing = printed.startswith("~") and not (sandbox.home / printed[2:]).exists()
        can_read = access_of(sandbox).rights(target) and not is_missing
        if can_read or any(map(target.is_relative_to, ours)):
            continue
        place = target if path.is_relative_to(sandbox.workspace) else path
        alone = (
            path.is_dir()
            or place.parent in too_wide
            or any(each.is_relative_to(place.parent) for each in ours)
        )
        yield place if alone else place.parent
