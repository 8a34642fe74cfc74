"""The wheel holds every package. They are listed by hand, as some lie outside `src/`."""

import os
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_package_is_listed_for_the_wheel():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    found = {
        ".".join(Path(folder).relative_to(ROOT / "src").parts)
        for folder, _, files in os.walk(ROOT / "src" / "socratic", followlinks=True)
        if "__init__.py" in files
    }
    assert found - set(project["tool"]["setuptools"]["packages"]) == set()
