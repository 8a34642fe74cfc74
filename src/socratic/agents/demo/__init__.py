"""The demos: a table with a leak and a puzzle, with stored replies for when no model is named."""

import csv
import json
import random
from pathlib import Path
from typing import Any

from socratic.run.errors import InputError, RunError
from socratic.run.folder import GraphName
from socratic.run.settings import ROLES, Role, Settings, flag

REPLAY = "socratic-replay"  # The model name that stands for the stored replies.
SUBJECTS: dict[GraphName, str] = {
    "research": "socratic-demo",
    "dialogue": "Make 24 from 3, 3, 8 and 8. Use each number once, with only + - * / and brackets.",
}
_TASK = {"target": "progression", "metric": "rmse", "id": "id"}
_BUDGET = {"experiments": 2}
# The stored replies fit only one sequence of events, which any of these settings would change.
_REPLAYED = (
    *("advisor", "proofreader", "rounds", "scoring", "score_command", "tool_calls", "seed"),
    *("group", "time", "goal", "turns", "closing_review", "experiments_per_session"),
    *(*_TASK, *_BUDGET),
)
_DESCRIPTION = """\
At a patient's first visit, predict how far their diabetes will have progressed one year on
(`progression`). The data is from Efron, Hastie, Johnstone and Tibshirani (2004), as scikit-learn
ships it, with one column that is made up for this demo.
"""
_COLUMNS = """\
age, sex, bmi, bp: age, sex, body mass index and blood pressure at the first visit
s1 to s6: six blood serum values at the first visit
dose: daily units of insulin, as the doctor set them at the one-year visit (made up for this demo)
progression: how far the disease had progressed at the one-year visit
"""
_NEW_PATIENTS = """\
id,age,sex,bmi,bp,s1,s2,s3,s4,s5,s6
1001,34,1,21.5,80,165,95,62,3,4.1,82
1002,51,2,26.8,96,190,117,48,4,4.7,92
1003,63,1,34.2,112,215,134,37,6,5.4,108
"""


def is_meant(graph: GraphName, subject: str) -> bool:
    """Whether the subject asks for the demo. In Studio the word `demo` is enough."""
    if subject.strip().lower() == "demo":
        return graph == "dialogue" or not Path(subject).exists()
    return subject == SUBJECTS[graph]


def settings_for(graph: GraphName, settings: Settings) -> Settings:
    """The demo's settings: live if a model is named, and otherwise a replay."""
    own = _TASK | _BUDGET if graph == "research" else {}
    if any(settings.model_for(role) for role in ROLES):
        return Settings.stored(settings.model_dump() | own | settings.given())
    defaults = Settings.stored({}).model_dump()
    replayed = {name: own.get(name, defaults[name]) for name in _REPLAYED}
    if "base_url" in settings.given():
        raise InputError("No model uses --base-url. Name one with --model, or drop it to replay.")
    # Fitting the baseline, before and after the drop, would take most of the replay's time.
    offline = {"model": REPLAY, "base_url": None, "max_cost": None, "baseline": False}
    replay = Settings.stored(settings.model_dump() | replayed | offline)
    check_replay(replay, Settings.stored(replay.model_dump() | settings.given()))
    return replay


def check_replay(before: Settings, after: Settings) -> None:
    """Refuse a change to a replay that its stored replies cannot follow."""
    for name in _REPLAYED if after.model == REPLAY else ():
        if getattr(before, name) != getattr(after, name):
            raise InputError(f"The replay cannot follow {flag(name)}. Name a --model to run live.")


def write_task(folder: Path) -> Path:
    """Write the diabetes table as a task folder, with a `dose` that follows from the outcome."""
    from sklearn.datasets import load_diabetes

    data, noise = load_diabetes(scaled=False), random.Random(0)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "description.md").write_text(_DESCRIPTION)
    (folder / "columns.txt").write_text(_COLUMNS)
    with (folder / "train.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", *data.feature_names, "dose", "progression"])
        for number, (row, label) in enumerate(zip(data.data, data.target, strict=True), 1):
            dose = round(10 + label / 5 + noise.uniform(-6, 6))
            table.writerow([number, *(f"{value:g}" for value in (*row, dose, label))])
    return folder


def write_new_rows(run: Path) -> Path:
    """Write three made-up patients, at their first visit, so without a dose."""
    (path := run / "new_patients.csv").write_text(_NEW_PATIENTS)
    return path


def stored_reply(graph: GraphName, role: Role, number: int) -> dict[str, Any]:
    """A role's reply after `number` earlier ones: its `content` and its `calls`."""
    stored = json.loads(Path(__file__).with_name(f"{graph}.json").read_bytes())
    replies: list[dict[str, Any]] = stored[role]
    if number >= len(replies):
        raise RunError("The replay has no more stored replies. Resume with a --model to go on.")
    return replies[number]
