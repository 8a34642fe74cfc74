"""What a prepared task is. It is stored with the run, so a new field needs a default."""

import json
import zlib
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

from socratic.run.folder import RunFolder, remove, write_whole
from socratic.tasks.forecast.forecast import Forecast

Scoring = Literal["sealed", "reported", "command", "repository"]
Takes = Literal["numbers", "labels", "probabilities"]

TRAIN, TEST, SAMPLE = "train.csv", "test.csv", "sample_submission.csv"


@dataclass(frozen=True)
class Target:
    """A column to predict."""

    name: str
    classes: list[str]  # Empty for a number. Of two, the second is the positive class.
    columns: list[str]  # Where a submission holds the prediction.


@dataclass(frozen=True)
class OwnMetric:
    """A metric that the user wrote or installed. The task's `metric` is the function's name."""

    origin: str  # A module, or the path that the run's copy of a file came from.
    takes: Takes
    confined: bool
    class_indexes: bool = False  # It gets classes as 0, 1 and so on, and not as their labels.

    @property
    def is_file(self) -> bool:
        return self.origin.endswith(".py")


@dataclass(frozen=True)
class Split:
    """How the labelled rows were divided. A run's result shows the `summary`."""

    by: Literal["random", "group", "time", "duplicates"]
    columns: list[str]
    why: str
    time: str | None = None  # The earliest rows by this column train.
    group: list[str] = field(default_factory=list)  # Rows that agree in these stay in one part.
    # And so do rows that agree in these: copies, or the groups of a run's first split.
    also: list[str] = field(default_factory=list)
    # In place of `time`, for a date written as numbers: the columns of its year, month and day.
    date_parts: list[str] = field(default_factory=list)
    override: str | None = None  # If we chose the split, the flags that would give another.

    @classmethod
    def of(cls, time: str | None = None, group: list[str] | None = None, why: str = "") -> Self:
        if time:
            return cls("time", [time, *(group or [])], why, time, group or [])
        return cls("group", group, why, group=group) if group else cls("random", [], why)

    def in_order_of(self, date_parts: list[str]) -> Self:
        return replace(self, by="time", columns=[*date_parts, *self.group], date_parts=date_parts)

    def because(self, why: str) -> Self:
        return replace(self, why=why)

    @property
    def summary(self) -> dict[str, Any]:
        chosen = {"override": self.override} if self.override else {}
        return {"by": self.by, "columns": self.columns, "why": self.why, **chosen}


@dataclass(frozen=True)
class Task:
    """What the rest of a run needs to know of its task."""

    scoring: Scoring
    metric: str | None
    maximize: bool
    labelled: bool  # There are sealed validation and holdout rows.
    has_sample: bool  # Experiments must write a submission.csv.
    has_test_rows: bool  # There is a submission to deliver.
    brief: str  # task.md, for the agents.
    notes: list[str]  # For the user alone, as are the warnings.
    warnings: list[str]
    source: str
    linked: list[str]  # Paths outside the run that its data links to.
    hidden: list[str]  # Paths that agents must never read.
    targets: list[Target] = field(default_factory=list)
    secret_files: list[str] = field(default_factory=list)  # Withheld from a codebase's copy.
    # The user's variables that the commands or the files name. Agents do not get the private ones.
    variables: dict[str, str] = field(default_factory=dict)
    private_variables: dict[str, str] = field(default_factory=dict)
    # An experiment is an edit of the one it builds on: measured against it, and undone if no gain.
    measures_edits: bool = False
    bare_workspace: bool = False  # Each name in it is the user's, so our files are found under ../
    import_roots: list[str] | None = None  # A codebase's folders that hold editable packages.
    closing_seconds: float = 0.0  # What a codebase's last measurement is expected to take.
    own_metric: OwnMetric | None = None
    split: Split | None = None
    forecast: Forecast | None = None
    # The columns that agents never got, each as {"column", "by", "why"}.
    withheld: list[dict[str, str]] = field(default_factory=list)
    # How the user's labelled table was written, for reading new rows alike.
    table: str | None = None  # Its file's name.
    columns: list[str] = field(default_factory=list)
    decimal: str | None = None
    key: str | None = None  # Its id column.
    own_ids: bool | None = None  # Whether the Scientist got those ids.

    @property
    def positive(self) -> str | None:
        """The positive class, if there is one target and it has two classes."""
        classes = self.targets[0].classes if len(self.targets) == 1 else []
        return classes[1] if len(classes) == 2 else None

    @property
    def version(self) -> str:
        """It changes with each drop and each new split."""
        return str(zlib.crc32(self.brief.encode()))

    @classmethod
    def load(cls, folder: RunFolder) -> Self:
        stored = json.loads((folder.sealed / "task.json").read_bytes())
        if own := stored.get("own_metric"):
            stored["own_metric"] = OwnMetric(**own)
        if split := stored.get("split"):
            stored["split"] = Split(**split)
        if forecast := stored.get("forecast"):
            stored["forecast"] = Forecast.stored(forecast)
        return cls(**stored | {"targets": [Target(**each) for each in stored["targets"]]})

    def save(self, folder: RunFolder) -> None:
        write_whole(folder.sealed / "task.json", json.dumps(asdict(self), indent=2) + "\n")


def clear_data(folder: RunFolder) -> None:
    """Discard what an earlier attempt to prepare left, so that it cannot pass for a task."""
    (folder.sealed / "task.json").unlink(missing_ok=True)
    folder.sealed.mkdir(parents=True, exist_ok=True)
    remove(folder.data)
    folder.data.mkdir()
