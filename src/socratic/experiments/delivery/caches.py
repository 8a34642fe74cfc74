"""Find what was cached for the measured rows in a small text file, and so passed for source.

Code that looks its predictions up by id scores the same in any order, and knows no new row.
"""

import re
from pathlib import Path

from socratic.run.folder import RunFolder
from socratic.tasks.reading.table import id_key
from socratic.tasks.scoring.submission import read_clean
from socratic.tasks.task import SAMPLE
from socratic.tools.sandbox.workspace import is_plain_file


def find_caches(folder: RunFolder, code: Path) -> list[Path]:
    """The files under `code` that have the id of every row in `data/test.csv`."""
    # A script may have all of a small table's ids by chance.
    files = [p for p in code.rglob("*") if is_plain_file(p) and p.suffix not in (".py", ".sh")]
    if not files:
        return []
    sample = read_clean(folder.data / SAMPLE)
    ids = _words(" ".join(sample.column(sample.names[0])))
    return sorted(p for p in files if ids and ids <= _words(p.read_text("utf-8", "replace")))


def _words(text: str) -> set[str]:
    return set(map(id_key, set(re.findall(r"[\w./-]+", text))))
