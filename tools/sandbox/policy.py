"""The policy under which agents' code runs, and how much of it this system can enforce."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from socratic.run.errors import InputError
from socratic.tools.sandbox import landlock
from socratic.tools.sandbox.interpreter import inspect_python

# Version 1 forbids every move between two folders, which ordinary programs need.
_OLDEST_USABLE = 2
_GAPS = (
    (3, "6.2", "emptying your files and the run's records"),
    (4, "6.7", "using the network"),
    (6, "6.12", "signalling your other processes"),
)


@dataclass(frozen=True)
class Sandbox:
    """Where code runs and what it may reach. Of two paths, the more specific one decides."""

    workspace: Path  # The current folder, writable.
    scratch: Path  # Holds the private home, the temp folder and installed packages.
    readable: tuple[Path, ...] = ()  # Beyond the system and the interpreter.
    hidden: tuple[Path, ...] = ()  # Unreadable, even under something that is granted.
    # Other sandboxes' scratch folders. It reads the packages and weights that they downloaded.
    inherits: tuple[Path, ...] = ()
    user_paths: tuple[Path, ...] = ()  # From --read. They never open what is hidden.
    user_variables: tuple[str, ...] = ()  # Names, as from --env.
    stored_variables: tuple[tuple[str, str], ...] = ()  # Names with values, which the task keeps.
    python: str | None = None  # By default our own interpreter.
    network: bool = False
    confined: bool = True
    original: Path | None = None  # The folder that the workspace is a copy of, and stands in for.
    import_roots: tuple[str, ...] = ()  # Folders of that copy that go before installed packages.

    @cached_property
    def home(self) -> Path:
        return self.scratch.absolute() / "home"

    @cached_property
    def temp(self) -> Path:
        return self.scratch.absolute() / "tmp"

    @cached_property
    def commands(self) -> Path:
        """Holds `python` and `pip`. Agents cannot write here, so the harness safely can."""
        return self.scratch.absolute() / "bin"

    @cached_property
    def installs(self) -> Path:
        """The run's own virtual environment. Each interpreter has its own."""
        return self.scratch.absolute() / f"env-{inspect_python(self.python).tag}"

    @property
    def inherited_installs(self) -> list[Path]:
        """The environments of the sandboxes that it inherits from, the nearest first."""
        folders = (scratch.absolute() / self.installs.name for scratch in self.inherits)
        return [folder for folder in folders if folder.exists()]

    @property
    def enforced(self) -> bool:
        return self.confined and enforcement("auto") == "landlock"


def always_hidden(run: Path) -> tuple[Path, ...]:
    """The run's folder and the user's keys, which every sandbox hides."""
    return run, Path(".env").absolute()


def enforcement(setting: Literal["auto", "none"]) -> Literal["landlock", "none"]:
    """What confines agents' code under this setting, on this system."""
    return "landlock" if setting == "auto" and landlock.version() >= _OLDEST_USABLE else "none"


def require_confinement() -> None:
    """Refuse to go on where agents' code would run with all of the user's rights."""
    if enforcement("auto") == "none":
        raise InputError(
            "This system cannot confine agents' code: that needs Linux 5.19 or later, with "
            "Landlock on. The code could read your keys, your home and the sealed labels. Run "
            "socratic in a container or a virtual machine that holds only the task. To run the "
            "code unconfined, there or here, give --sandbox none."
        )


def weaknesses() -> list[str]:
    """A warning for each guarantee that this kernel's Landlock is too old to give."""
    return [
        f"This kernel cannot stop agents' code from {action}. That needs Linux {linux} or later."
        for needed, linux, action in _GAPS
        if _OLDEST_USABLE <= landlock.version() < needed
    ]
