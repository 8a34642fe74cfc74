"""Find the parts of a task: its tables and its description."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from socratic.run.errors import InputError
from socratic.run.settings import Settings
from socratic.tasks.reading.reading import holds_table, peek_table
from socratic.tasks.reading.table import some

# The paper's five MLE-bench competitions: whether a higher score is better, and the nearest of our
# metrics for those with a train table to split.
_COMPETITIONS = {
    "statoil-iceberg-classifier-challenge": (False, "log_loss"),
    "stanford-covid-vaccine": (False, None),
    "ventilator-pressure-prediction": (False, "mae"),
    "nfl-player-contact-detection": (True, "mcc"),
    "smartphone-decimeter-2022": (False, None),
}
# Samples whose names do not say so. This test file has the submission's form.
_SAMPLES = {
    "multi-modal-gesture-recognition": "randomPredictions.csv",
    "billion-word-imputation": "test_v2.txt.zip",
}
_DESCRIPTIONS = ("description.md", "description.txt", "task.md", "readme.md", "readme.txt")
_TRAIN = re.compile(r"train(ing)?(data|set)?")
_TEST = re.compile(r"test(ing)?(data|set)?")
_SAMPLE = re.compile(r"(sample|example|gender)submission|submission(sample|example|format)")
_SAMPLE_IN_PART = re.compile(r".*samplesubmission.*")
_COPY_MARK = re.compile(r"( ?\(\d+\)|( -)? copy( \d+)?)+$")  # As in "test (1)" or "test - Copy".
_TEST_IN_PATH = re.compile(r"(?<![a-z])test", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """Where a task's parts are. A task that is one file has no `root`."""

    source: Path
    root: Path | None = None
    train: Path | None = None
    test: Path | None = None
    sample: Path | None = None
    description: Path | None = None
    other_tables: tuple[Path, ...] = ()
    competition: str | None = None  # An MLE-bench competition's name, and what is known of it.
    maximize: bool | None = None
    metric: str | None = None

    @property
    def test_beside(self) -> Path | None:
        """The test table next to a task that is one file."""
        return None if self.root else _test_twin(self.source)

    @property
    def private(self) -> list[Path]:
        """The folders that are for scorers alone."""
        if self.root is None:
            return []
        homes = [self.root, self.root.parent] if self.competition else [self.root]
        return [(home / "private").resolve() for home in homes if (home / "private").exists()]


def find_layout(source: Path) -> Layout:
    source = source.expanduser().resolve()
    if source.is_file():
        return Layout(source, train=source)
    if not source.is_dir():
        raise InputError(f"There is no file or folder {source}.")
    root = source
    for inner in (source / "prepared" / "public", source / "public"):
        if inner.match("prepared/public") and inner.is_dir():
            root = inner
    if (root / "run.json").is_file() and (root / "transcript.jsonl").is_file():
        raise InputError(f"{source} is a run, not a task. Use `socratic resume` to go on with it.")
    files = sorted(path for path in root.iterdir() if path.is_file() and path.name[0] not in ".~")
    # A description goes into the prompts, so it may not be a link to some other file of the user's.
    by_name = {path.name.lower(): path for path in files if path.resolve().parent == root}
    description = next((by_name[name] for name in _DESCRIPTIONS if name in by_name), None)
    tables = [path for path in files if holds_table(path) and path != description]
    train, test, sample = (_named(tables, pattern) for pattern in (_TRAIN, _TEST, _SAMPLE))
    named = [path for path in tables if "train" in path.name]
    if train is None and len(named) == 1 and _test_twin(named[0]) in tables:
        train, test = named[0], _test_twin(named[0])
    odd = next((_SAMPLES[part] for part in root.parts[-3:] if part in _SAMPLES), "")
    sample = sample or _named(tables, _SAMPLE_IN_PART) or by_name.get(odd.lower())
    others = tuple(path for path in tables if path not in (train, test, sample))
    name = _competition(root)
    maximize, metric = _COMPETITIONS.get(name or "", (None, None))
    return Layout(source, root, train, test, sample, description, others, name, maximize, metric)


def with_tables_below(layout: Layout) -> Layout:
    """The layout of a folder that has no table of its own, but has one such as data/train.csv."""
    if not layout.root or layout.train or layout.other_tables:
        return layout
    files = layout.root.glob("[!.]*/*")
    homes = {path.parent for path in files if _TRAIN.fullmatch(stem(path)) and holds_table(path)}
    if len(homes) != 1:
        return layout
    inner = find_layout(homes.pop())
    return replace(inner, source=layout.source, description=inner.description or layout.description)


def _competition(root: Path) -> str | None:
    """One of the five by its name, or any other by MLE-bench's NAME/prepared/public."""
    other = root.parents[1].name if root.match("prepared/public") else None
    return next((part for part in root.parts[-3:] if part in _COMPETITIONS), other)


def find_labelled(layout: Layout, settings: Settings) -> Path | None:
    """In a folder with no train table: the one that has the target, else the only table."""
    tables, target = list(layout.other_tables), settings.target
    found = [path for path in tables if target and has_target(path, target, settings)]
    if len(found) > 1:
        raise InputError(
            f"{some(path.name for path in found)} each have {target!r}. Rename the labelled "
            "table to train, with its ending, and any to predict to test."
        )
    # Notes and settings have these endings too.
    tables = found or [path for path in tables if path.suffix.lower() not in (".txt", ".json")]
    if len(tables) > 1:
        names = some(path.name for path in tables)
        raise InputError(
            f"None of {names} has a column {target!r} for --target."
            if target
            else f"The labelled table could be any of {names}. Name its target with --target."
        )
    return tables[0] if tables else None


def role_by_name(path: Path) -> str | None:
    """The field of `Layout` that a file of this name would fill."""
    if path.name.lower() in _DESCRIPTIONS:
        return "description"
    roles = {_TRAIN: "train", _TEST: "test", _SAMPLE: "sample", _SAMPLE_IN_PART: "sample"}
    return next((role for pattern, role in roles.items() if pattern.fullmatch(stem(path))), None)


def is_for_testing(path: str) -> bool:
    return bool(_TEST_IN_PATH.search(path))


def stem(path: Path) -> str:
    """A file's name without its endings, the mark of a copy, punctuation and letter case."""
    return re.sub(r"[\W_]", "", _COPY_MARK.sub("", path.name.partition(".")[0].lower()))


def _named(tables: list[Path], pattern: re.Pattern[str]) -> Path | None:
    found = [path for path in tables if pattern.fullmatch(stem(path))]
    return min(found, key=lambda p: (p.suffix.lower() != ".csv", len(p.name)), default=None)


def _test_twin(train: Path) -> Path | None:
    """loans_test.csv, for loans_train.csv."""
    twin = train.with_name(train.name.replace("train", "test"))
    return twin if twin != train and twin.is_file() else None


def has_target(path: Path, target: str, settings: Settings) -> bool:
    head = peek_table(path, 100, settings.encoding, settings.header)
    return head is not None and (bool(head.find(target)) or all(map(head.find, target.split(","))))
