"""The run folder: where each part of a run lives. Nothing in it depends on its own path."""

import json
import os
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from typing_extensions import TypedDict

from socratic.run.errors import InputError

FORMAT = 3

GraphName = Literal["research", "dialogue"]


class Manifest(TypedDict):
    """`run.json`: what this run is."""

    format: int
    graph: GraphName
    thread: str
    subject: str  # The task's path, or the first question.
    settings: dict[str, Any]


@dataclass(frozen=True)
class _At:
    """A path of a run, by its name in the folder that another attribute gives."""

    name: str
    under: str = "root"

    def __get__(self, folder: "RunFolder", owner: type) -> Path:
        parent: Path = getattr(folder, self.under)
        return parent / self.name


@dataclass(frozen=True)
class RunFolder:
    """The paths of one run."""

    root: Path
    # On a worker: the experiment that it runs, which has a workspace and scratch folders apart.
    worker_for: int | None = None

    # What the user takes away.
    submission = _At("submission.csv")
    report = _At("report.html")
    best = _At("best")
    rerun = _At("rerun.sh", under="best")
    outputs = _At("outputs")  # Copies of what agents saved for the person, such as charts.
    predictor = _At("delivered/predictor.json", under="best")  # Describes the model in `best/`.
    best_draft = _At("best.draft")  # The next `best/`, until it is whole.
    best_replaced = _At("best.replaced")  # The last `best/`, until the user's files have left it.
    patch = _At("best.patch")
    branch = _At("branch.git")  # A bare repository, from which the user fetches the kept steps.

    # The harness's own records.
    manifest = _At("run.json")
    unfinished_fork = _At("fork.unfinished")  # Becomes the manifest once a fork is all copied.
    transcript = _At("transcript.jsonl")
    memory = _At("memory.jsonl")  # All that Socrates has heard.
    snapshots = _At("snapshots")
    checkpoints = _At("checkpoints.sqlite")
    lock = _At("run.lock")
    journal = _At("journal.jsonl", under="own")  # How far the latest call or attempt got.
    mailbox = _At("mailbox.json")  # What an MCP client has yet to read.
    workers = _At("workers")  # A folder for each experiment that was given to a worker.

    # What the person sends from another process.
    inbox = _At("inbox.jsonl")  # Notes and exclusions.
    stop_request = _At("stop.request")  # Exists from `socratic stop` until the run has ended.
    handed_answer = _At("answer.request")  # On its way to a process that asks in a terminal.

    # The labels, and whatever else no agent may read.
    sealed = _At("sealed")
    rows = _At("rows", under="sealed")  # The sealed rows and the user's test rows, unlabelled.
    id_map = _At("ids.json", under="sealed")  # The user's ids, where side files got others.
    users_ids = _At("users_ids.json", under="sealed")  # Of the labelled rows, if they got others.
    full_data = _At("full", under="sealed")  # All labelled rows, and only the user's test rows.
    dated = _At("dated", under="sealed")  # A forecast's side tables, before they are cut off.
    schema = _At("schema.json", under="sealed")  # What each column was like in training.
    refits = _At("refits", under="sealed")  # What each delivered program needs and predicts.
    whole_baseline = _At("baseline", under="sealed")  # A table's, as fitted on all columns.
    baseline_seconds = _At("baseline_seconds.txt", under="sealed")  # What its fits have taken.
    codebase = _At("codebase.json", under="sealed")  # What is known of the user's codebase.
    baseline = _At("baseline.json", under="sealed")  # The scores of its untouched code.
    # Exists once the person could see a holdout score. A resume may write over that event.
    holdout_shown = _At("holdout.shown", under="sealed")
    overruled = _At("overruled", under="sealed")  # Exists from a ruling until a delivery begins.
    delivery_lock = _At("delivery.lock", under="sealed")

    # Agents read these through links in the workspace, and cannot change them.
    data = _At("data")
    briefing = _At("briefing")  # Holds `task.md` and `best_score.txt`.
    experiments = _At("experiments")
    tool_output = _At("tool_output")  # Output that was too long for a prompt.

    # Agents write here.
    workspace = _At("workspace", under="own")
    scratch = _At("scratch", under="own")  # Their home, temp folder and installed packages.

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """An existing run, or an error that says why this is none."""
        folder = cls(user_path(path).resolve())
        try:
            version = folder.read_manifest()["format"]
        except (OSError, ValueError, KeyError, TypeError):
            if os.path.lexists(folder.unfinished_fork):
                raise InputError(f"The fork into {path} did not finish. Fork again.") from None
            raise InputError(f"{path} is not a run folder: it has no readable run.json.") from None
        if version > FORMAT:
            raise InputError(f"{path} has format {version}. Upgrade socratic to open it.")
        return folder

    @property
    def own(self) -> Path:
        """Holds the workspace. What is made beside it here is not shared with another worker."""
        return self.workers / f"{self.worker_for:03d}" if self.worker_for else self.root

    @property
    def own_sealed(self) -> Path:
        """For logs and scratch folders that no agent may read and no other worker may share."""
        return self.own if self.worker_for else self.sealed

    @property
    def measuring(self) -> Path:
        """Holds the folders in which commands run on stored files."""
        return self.own_sealed / "measuring"

    def record(self, experiment: int) -> Path:
        """An experiment's `plan.md`, `review.md`, `code/`, `log.txt` and `score.txt`."""
        return self.experiments / f"{experiment:03d}"

    def sealed_record(self, experiment: int) -> Path:
        """An experiment's predictions and holdout score."""
        return self.sealed / "experiments" / f"{experiment:03d}"

    def measured(self, experiment: int) -> Path:
        """The submission that an experiment was scored on."""
        return self.sealed_record(experiment) / "submission.csv"

    def first_window(self, experiment: int) -> Path:
        """A forecaster's answers for the periods after the workspace's cut-off."""
        return self.sealed_record(experiment) / "first_window.csv"

    def holdout(self, experiment: int) -> Path:
        """Its holdout score. Only a holdout command's is measured before the run ends."""
        return self.sealed_record(experiment) / "holdout.json"

    def columns(self, experiment: int) -> Path:
        """The columns that the tables had when an experiment ran."""
        return self.sealed_record(experiment) / "columns.json"

    def predict_seconds(self, experiment: int) -> Path:
        """How long an experiment took to predict the rows to score."""
        return self.sealed_record(experiment) / "predict_seconds.txt"

    def row_check(self, experiment: int) -> Path:
        """Exists once an experiment has passed the row check."""
        return self.sealed_record(experiment) / "row_check.json"

    def evidence(self, experiment: int) -> Path:
        return self.sealed_record(experiment) / "evidence.json"

    def changes(self, experiment: int) -> Path:
        """In a codebase: each file's diff against the best before an experiment."""
        return self.record(experiment) / "changes.json"

    def contents(self) -> list[Path]:
        """All that a graph may create here. The runner adds the checkpoints, the lock and forks."""
        paths = [getattr(self, name) for name, at in vars(RunFolder).items() if isinstance(at, _At)]
        runners = (self.checkpoints, self.lock, self.unfinished_fork)
        return [path for path in paths if path.parent == self.root and path not in runners]

    def read_manifest(self) -> Manifest:
        manifest: Manifest = json.loads(self.manifest.read_bytes())
        return manifest

    def write_manifest(self, manifest: Manifest) -> None:
        write_whole(self.manifest, json.dumps(manifest, indent=2) + "\n")


def data_folder() -> Path:
    """Ours, in the user's data folder."""
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "socratic"


def new_run_name(graph: GraphName, subject: str) -> str:
    name = re.sub(r"\W+", "-", Path(subject).stem)[:40] if graph == "research" else "dialogue"
    return f"{name}-{time.strftime('%Y%m%d-%H%M')}-{secrets.token_hex(3)}"


def user_path(text: str | Path) -> Path:
    """A path as the user typed it. A `~` that names nobody's home is part of a file's name."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace a file in one move, so that a kill or a full disk leaves the old one or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    draft.unlink(missing_ok=True)  # It could be a link that agents' code left there.
    draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
    draft.replace(path)


def read_or_make(path: Path, make: Callable[[], Any]) -> Any:
    """What a JSON file holds. If there is none yet, it is made and written first."""
    if not path.exists():
        write_whole(path, json.dumps(make()))
    return json.loads(path.read_bytes())


def remove(path: Path) -> None:
    """Delete whatever is at a path, without following a link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)  # Agents' code may have locked its own folders.
    for entry in path.iterdir():
        remove(entry)
    path.rmdir()
