"""Which paths `--edit` covers. A wildcard or a folder never covers what does the measuring."""

import os
from collections.abc import Iterable

from pathspec import GitIgnoreSpec

_TESTS_AND_BENCHMARKS = GitIgnoreSpec.from_lines(
    [
        *("test/", "tests/", "__tests__/", "testdata/", "spec/", "specs/", "conftest.py"),
        *("test.*", "tests.*", "test_*", "test-*", "*_test.*", "*_tests.*", "*-test.*", "*.test.*"),
        *("*_unittest.*", "*.spec.*", "*_spec.rb", "*Test.*", "*Tests.*", "Test/", "Tests/"),
        *("bench/", "benches/", "benchmark/", "benchmarks/", "bench.*", "benchmark.*"),
        *("benchmarks.*", "bench_*", "benchmark_*", "*_bench.*", "*_benchmark.*", "*.bench.*"),
    ]
)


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
        return place in self._named_by_commands or _TESTS_AND_BENCHMARKS.match_file(place)
