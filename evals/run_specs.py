"""A study's tasks, and the specification of each run that it needs."""

import hashlib
import math
import re
import shlex
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from socratic.agents.options import GraphOptions
from socratic.evals.builtin import BUILTIN, Builtin
from socratic.evals.questions import Question, game24_questions, read_questions
from socratic.evals.study import Entry, Study, settings_in
from socratic.models.prices import is_priced
from socratic.nodes.startup import absolute_paths, check_settings, model_roles, needs_base_url
from socratic.run.errors import InputError
from socratic.run.folder import GraphName, RunFolder, user_path
from socratic.run.settings import TASK_KEYS, Settings

_USUAL_ADVISORS = {
    "research": ["none", "baseline-pi", "socrates"],
    "dialogue": ["none", "socrates"],
}
NO_COST_LIMIT = 1e9  # Stands for `max_cost = inf`, since a run stores its settings as JSON.


@dataclass(frozen=True, eq=False)
class StudyTask:
    name: str
    settings: dict[str, Any]  # The study's, with this task's own over them.
    source: Path | Builtin | list[Question]

    @property
    def graph(self) -> GraphName:
        return "dialogue" if isinstance(self.source, list) else "research"


@dataclass(frozen=True, eq=False)
class RunSpec:
    """What one run of the study is to do, and where."""

    task: StudyTask
    advisor: str
    model: str | None  # Set if the study lists models.
    search: str | None  # Set if it lists searches.
    seed: int
    question: Question | None
    subject: str
    folder: RunFolder  # Agents see this path, so it names neither the advisor nor the seed.
    link: Path  # To the folder, under a name that a person can find.
    shared: Settings  # The settings without this run's own `out`, `seed` and `match`.
    match: "RunSpec | None" = None  # The Socrates run that this control copies.

    @property
    def settings(self) -> Settings:
        match = self.match and str(self.match.folder.root)
        own = {"out": str(self.folder.root), "seed": self.seed, "match": match}
        return Settings.stored(self.shared.model_dump() | own)

    @property
    def condition(self) -> str:
        name = f"{self.advisor}/{self.search}" if self.search else self.advisor
        return f"{name} ({self.model})" if self.model else name

    @property
    def label(self) -> str:
        question = f" {self.question.id}" if self.question else ""
        return f"{self.task.name}{question}, {self.condition}, seed {self.seed}"


def read_tasks(study: Study, home: Path, flags: dict[str, Any]) -> list[StudyTask]:
    """The tasks of a study whose file is in `home`."""
    if study.models and "model" in study.settings | flags:
        raise InputError("The study lists `models`, so leave out --model and `model`.")
    if study.searches and "search" in study.settings | flags:
        raise InputError("The study lists `searches`, so leave out --search and `search`.")
    _require_distinct(study.models, "models", "Leave one out.")
    tasks = [_task(entry, study, home, flags) for entry in study.tasks]
    advice = 'Name one, as in { path = "…", name = "other" }.'
    _require_distinct([task.name for task in tasks], "tasks", advice)
    if len({task.graph for task in tasks}) > 1:
        raise InputError("A study takes research tasks or sets of questions. Make it two studies.")
    if study.questions and tasks[0].graph == "research":
        raise InputError("`questions` counts the questions to take, and these tasks have none.")
    if study.searches and tasks[0].graph == "dialogue":
        raise InputError("`searches` is for research tasks, and these are sets of questions.")
    return tasks


def list_runs(study: Study, tasks: list[StudyTask], out: Path) -> list[RunSpec]:
    """The runs, a seed at a time, so that a study that is stopped early has whole pairs."""
    advisors = study.advisors or _USUAL_ADVISORS[tasks[0].graph]
    models: list[str | None] = [*study.models] or [None]
    searches: list[str | None] = [*study.searches] or [None]
    shared = {each: _conditions(*each, advisors) for each in product(tasks, models, searches)}
    specs: list[RunSpec] = []
    for seed, task in product(study.seeds, tasks):
        questions: list[Question | None] = [None]
        if isinstance(task.source, list):
            questions = [*task.source[: study.questions]]
        written = out / "tasks" / slug(task.name) / f"seed-{seed}"
        path = task.source if isinstance(task.source, Path) else written
        for question, model, search in product(questions, models, searches):
            group = {}
            for advisor, settings in shared[task, model, search].items():
                parts = (question.id if question else "", model and slug(model), advisor, search)
                name = "_".join([*filter(None, parts), f"seed-{seed}"])
                code = hashlib.sha256(name.encode()).hexdigest()[:16]
                folder = RunFolder(out / "runs" / slug(task.name) / code)
                link = out / "by-name" / slug(task.name) / name
                subject = question.text if question else str(path)
                group[advisor] = RunSpec(
                    task, advisor, model, search, seed, question, subject, folder, link, settings
                )
            if "baseline-pi" in group:
                group["baseline-pi"] = replace(group["baseline-pi"], match=group.get("socrates"))
            specs += group.values()
    return specs


def slug(name: str) -> str:
    """The name, made safe to use as a folder's name."""
    return re.sub(r"[^\w.-]+", "-", name).strip("-.")[:60] or "unnamed"


def _task(entry: Entry, study: Study, home: Path, flags: dict[str, Any]) -> StudyTask:
    common, own = settings_in(study.settings), settings_in(entry.model_extra or {})
    if entry.path.startswith("builtin:"):
        task = _built_in_task(entry.path.removeprefix("builtin:").strip(), common, own)
    else:
        task = _users_task(entry.path, home, common | own)
    if isinstance(python := task.settings.get("python"), str) and "/" in python:
        task.settings["python"] = _locate(python, home)
    return StudyTask(entry.name or task.name, task.settings | flags, task.source)


def _built_in_task(name: str, common: dict[str, Any], own: dict[str, Any]) -> StudyTask:
    # What the study says of its other tables does not fit a built-in one.
    common = {k: v for k, v in common.items() if k not in TASK_KEYS or k in ("goal", "scoring")}
    if name == "game24":
        return StudyTask(name, common | own, game24_questions())
    if name not in BUILTIN:
        raise InputError(
            f"There is no built-in task {name!r}. There are {', '.join(BUILTIN)}, game24."
        )
    return StudyTask(name, common | {"id": "id"} | BUILTIN[name].keys | own, BUILTIN[name])


def _users_task(text: str, home: Path, settings: dict[str, Any]) -> StudyTask:
    path = _locate(text, home)
    if not path.exists():
        raise InputError(f"The study's task {text} is missing: there is no {path}.")
    for key in ("score_command", "holdout_command"):
        if isinstance(settings.get(key), str):
            settings[key] = settings[key].replace("{task}", shlex.quote(str(path)))
    name = path.name if path.is_dir() else path.name.lstrip(".").partition(".")[0]
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json") and "target" not in settings:
        return StudyTask(name, settings, read_questions(path))
    return StudyTask(name, settings, path)


def _locate(text: str, home: Path) -> Path:
    """A path as seen from the study file, or failing that from the current folder."""
    path = user_path(text)
    found = path if path.exists() and not (home / path).exists() else home / path
    return found.resolve() if found.name in ("", "..") else found.absolute()


def _conditions(
    task: StudyTask, model: str | None, search: str | None, advisors: list[Any]
) -> dict[str, Settings]:
    """Each advisor's settings. Raises an `InputError` if a model that they need is unusable."""
    values = task.settings | ({"model": model} if model else {}) | {"unattended": True}
    if search:  # The study's `workers` are for its tree searches.
        values |= {"search": search} | ({"workers": 1} if search == "linear" else {})
    values = {"baseline": False} | values  # It would hide what the advisors change.
    unlimited = values.get("max_cost") == math.inf
    settings = Settings(**values | ({"max_cost": NO_COST_LIMIT} if unlimited else {}))
    if isinstance(task.source, Path):
        settings = settings.for_task(task.source)
    settings = settings.changed(absolute_paths(settings.model_dump()))
    options = GraphOptions(task.graph)
    by_advisor = {advisor: settings.changed({"advisor": advisor}) for advisor in advisors}
    base_url_is_used = any(map(needs_base_url, by_advisor.values()))
    for advisor, own in by_advisor.items():
        # A run refuses a setting that none of its models can use, and advisors differ in models.
        if base_url_is_used and not needs_base_url(own):
            own = own.changed({"base_url": None})
        if unlimited and not any(is_priced(options.model(role, own)) for role in model_roles(own)):
            own = own.changed({"max_cost": None})
        check_settings(options, own)
        by_advisor[advisor] = own
    return by_advisor


def _require_distinct(names: list[str], kind: str, advice: str) -> None:
    folders = [slug(name).lower() for name in names]
    if twice := [n for n, folder in zip(names, folders, strict=True) if folders.count(folder) > 1]:
        raise InputError(f"Two {kind} would share the folder {slug(twice[0])!r}. {advice}")
