"""What changed between two versions of an experiment's code, whose files can be of any size."""

import difflib
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

_MOST_FILES = 200
_CROWD = 20
LARGEST_FILE = 60_000
_CUT_WORD = re.compile(rb"\A\S{,300}")


def diff_files(
    before: Mapping[str, str], after: Mapping[str, str], context: int = 3
) -> dict[str, str]:
    """A unified diff for each file that differs, by name. Both sides map a name to its text."""
    return {
        name: _diff(name, before.get(name, ""), after.get(name, ""), context)
        for name in {**after, **before}
        if before.get(name) != after.get(name)
    }


def read_text_files(root: Path) -> dict[str, str]:
    """At most 200 text files under a folder, by relative path. A large one loses its middle."""
    return dict(islice(_text_files(root), _MOST_FILES))


def least_crowded_first(files: list[Path]) -> list[Path]:
    """Many files of one kind in one folder are mostly a cache. They go last, behind the code."""
    alike = Counter((file.parent, file.suffix) for file in files)
    return sorted(files, key=lambda file: (alike[file.parent, file.suffix] // _CROWD, file))


def read_both_ends(path: Path, limit: int) -> str:
    """A file's text, without its middle if it has more than `limit` bytes."""
    # A link could lead to any file of the user's, and this text goes into prompts and reports.
    if path.is_symlink() or not path.is_file():
        return ""
    with suppress(OSError), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size <= limit:
            return file.read().decode(errors="replace")
        # A word at the cut is dropped too: redaction would not recognise half a key or path.
        head = _CUT_WORD.sub(b"", file.read(limit // 2)[::-1])[::-1]
        file.seek(-(limit // 2), os.SEEK_END)
        tail = _CUT_WORD.sub(b"", file.read())
        gap = f"\n[… {size - len(head) - len(tail):,} bytes left out …]\n".encode()
        return (head + gap + tail).decode(errors="replace")
    return ""


@lru_cache(maxsize=1024)  # A live run's report is written again and again from the same texts.
def _diff(name: str, before: str, after: str, context: int) -> str:
    old, new = before.splitlines(), after.splitlines()
    return "\n".join(difflib.unified_diff(old, new, name, name, n=context, lineterm=""))


def _text_files(root: Path) -> Iterator[tuple[str, str]]:
    files = [Path(parent, name) for parent, _, names in os.walk(root) for name in names]
    for path in least_crowded_first(files):
        if "\0" not in (text := read_both_ends(path, LARGEST_FILE)):
            yield str(path.relative_to(root)), text
