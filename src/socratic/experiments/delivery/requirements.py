"""Pin the installed packages that some code imports, and all that those need."""

import re
import sys
from collections.abc import Iterable
from importlib.metadata import Distribution, distributions

from socratic.tools.sandbox.interpreter import inspect_python
from socratic.tools.sandbox.policy import Sandbox

_IMPORT = re.compile(r"\bfrom\s+(\w+)[\w.]*\s+import\b|(?:\bimport|python3? -m)\s+([\w., ]+)")


def imported_by(sources: Iterable[str]) -> set[str]:
    """The modules that these scripts and commands name."""
    return {
        name.strip().replace(".", " ").split(" ")[0]
        for source in sources
        for match in _IMPORT.finditer(source)
        for name in (match[1] or match[2]).split(",")
    }


def requirements(sandbox: Sandbox, modules: set[str]) -> dict[str, str]:
    """Each package's version. Only files are read, so no installed code runs."""
    modules = modules - sys.stdlib_module_names
    if not modules:
        return {}
    sites = [*sandbox.installs.glob("lib/*/site-packages"), *inspect_python(sandbox.python).sites]
    installed: dict[str, Distribution] = {}
    for package in distributions(path=list(map(str, sites))):
        installed.setdefault(_key(package.name or ""), package)
    waiting = [name for name, package in installed.items() if modules & _top_level(package)]
    needed = set()
    while waiting:
        if (name := waiting.pop()) in installed and name not in needed:
            needed.add(name)
            waiting += map(_key, filter(_is_needed, installed[name].requires or []))
    return {name: installed[name].version for name in sorted(needed)}


def _is_needed(requirement: str) -> bool:
    """An optional one counts if its extra bears its name, since code uses those without an import.

    pandas pickles text with pyarrow, and LightGBM's and XGBoost's estimators need scikit-learn.
    """
    extra = re.search(r"""\bextra\s*==\s*["']([\w.-]+)""", requirement)
    return not extra or _key(extra[1]) == _key(requirement)


def _key(requirement: str) -> str:
    return re.sub(r"[_.]", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def _top_level(package: Distribution) -> set[str]:
    listed = package.read_text("RECORD") or package.read_text("top_level.txt") or ""
    return set(re.findall(r"^\w+(?=/|\.py|\.[\w.-]*so\b|$)", listed, re.MULTILINE))
