"""Which paths `--edit` covers. A wildcard or a folder never covers what does the measuring."""

import fnmatch
import os
import re
from collections.abc import Iterable

from pathspec import GitIgnoreSpec

_FOLDERS = {
    *("test", "tests", "Test", "Tests", "__tests__", "testdata", "spec", "specs"),
    *("bench", "benches", "benchmark", "benchmarks"),
}
_FILES = (
    *("conftest.py", "test.*", "tests.*", "test_*", "test-*", "*_test.*", "*_tests.*", "*-test.*"),
    *("*.test.*", "*_unittest.*", "*.spec.*", "*_spec.rb", "*Test.*", "*Tests.*"),
    *("bench.*", "bench_*", "*_bench.*", "*.bench.*"),
    *("benchmark.*", "benchmarks.*", "benchmark_*", "*_benchmark.*"),
)
_FILE = re.compile("|".join(map(fnmatch.translate, _FILES)))


def globs(patterns: list[str]) -> GitIgnoreSpec:
    """`--edit` as paths from the folder's top. A folder stands for all that it holds."""
    paths = (os.path.normpath(pattern) for pattern in patterns)
    return GitIgnoreSpec.from_lines("*" if path == "." else f"/{path}" for path in paths)


class Editable:
    def __init__(self, edit: list[str], named_by_commands: Iterable[str]) -> None:
        self._outright, self._globs = set(map(os.path.normpath, edit)), globs(edit)
        self._named_by_commands = set(named_by_commands)

    def covers(self, place: str) -> bool:
        return place in self._outright or (
            self._globs.match_file(place) and not self.measures(place)
        )

    def is_spared(self, place: str) -> bool:
        """Whether a wildcard matches it, and leaves it alone."""
        return self._globs.match_file(place) and not self.covers(place)

    def measures(self, place: str) -> bool:
        """Whether it is a test, a benchmark or a file that the user's commands name."""
        *folders, name = place.split("/")
        by_name = not _FOLDERS.isdisjoint(folders) or bool(_FILE.match(name))
        return by_name or place in self._named_by_commands
