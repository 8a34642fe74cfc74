"""Each experiment's log and code changes, cut to the size that the report has room for."""

import json
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from socratic.report.text import as_displayed, shorten
from socratic.run.diffs import diff_files, read_both_ends, read_text_files
from socratic.run.folder import RunFolder
from socratic.run.transcript import map_text

_MARKS = {"+": "added", "-": "removed", " ": "same"}


class FileChange(NamedTuple):
    name: str
    added: int
    removed: int
    lines: list[tuple[str, str]]  # Blocks of lines, each `same`, `removed`, `added` or `gap`.


class Record(NamedTuple):
    changes: list[FileChange] | None  # From its first parent. None if no code was kept.
    log: str


def record_reader(
    folder: RunFolder, experiments: dict[int, Any], limit: int, hide: Callable[[str], str]
) -> Callable[[int], Record]:
    """Reads an experiment's record, with about `limit` characters of its log and of its diff."""

    @cache
    def code_of(number: int) -> dict[str, str]:
        files = read_text_files(folder.record(number) / "code")
        return {name: hide(text) for name, text in files.items()}

    @cache
    def record_of(number: int) -> Record:
        code, parents = code_of(number), experiments[number]["parents"]
        if folder.changes(number).exists():
            diffs = map_text(hide, json.loads(folder.changes(number).read_bytes()))
        else:
            diffs = diff_files(code_of(parents[0]) if parents else {}, code) if code else {}
        changes = [_file_change(name, diff, limit // len(diffs)) for name, diff in diffs.items()]
        log = hide(as_displayed(read_both_ends(folder.record(number) / "log.txt", limit)))
        return Record(changes if code or diffs else None, log)

    return record_of


@lru_cache(maxsize=1024)  # A live run's report is written again and again from the same texts.
def _file_change(name: str, diff: str, limit: int) -> FileChange:
    lines = diff.removeprefix(f"--- {name}\n+++ {name}\n").split("\n")
    added, removed = (sum(line.startswith(sign) for line in lines) for sign in "+-")
    shown = shorten("\n".join(lines), limit).split("\n")
    blocks = groupby(shown, key=lambda line: _MARKS.get(line[:1], "gap"))
    return FileChange(name, added, removed, [(mark, "\n".join(block)) for mark, block in blocks])
