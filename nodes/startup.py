"""Starting a run: settling and checking its settings, and giving it a folder of its own."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from socratic.agents import demo
from socratic.agents.log import EventLog
from socratic.agents.options import GraphOptions
from socratic.agents.review.advisors import advisor_named
from socratic.agents.run import Run, confines
from socratic.experiments.launch import cluster
from socratic.models.connect import uses_base_url
from socratic.models.prices import is_priced
from socratic.run.errors import InputError
from socratic.run.events import Start
from socratic.run.folder import (
    FORMAT,
    GraphName,
    RunFolder,
    data_folder,
    new_run_name,
    remove,
    user_path,
)
from socratic.run.settings import DEFAULT_UNPRICED_TOKENS, ROLES, Role, Settings
from socratic.tools.sandbox.access import access_of, real
from socratic.tools.sandbox.environment import OWN_VARIABLES, user_variables
from socratic.tools.sandbox.policy import enforcement, weaknesses


def settle(
    graph: GraphName, subject: str, settings: Settings, *, served: bool = False
) -> tuple[str, Settings]:
    """The subject and the settings as a run stores them: complete, with absolute paths."""
    if not subject.strip():
        wanted = "task: a table or a folder" if graph == "research" else "question"
        raise InputError(f"There is no {wanted}.")
    if demo.is_meant(graph, subject):
        subject, settings = demo.SUBJECTS[graph], demo.settings_for(graph, settings)
    elif graph == "research":
        task = user_path(subject.strip())
        if not os.path.exists(task):  # noqa: PTH110 (Path.exists raises on an overlong name)
            raise InputError(f"There is no table or folder at {subject}.")
        subject, settings = str(task.resolve()), settings.for_task(task)
    out = settings.out or _new_folder(
        graph, subject, served or _starts_in_codebase(subject, settings)
    )
    values = settings.model_dump() | {"out": out}
    return subject, Settings.stored(values | absolute_paths(values))


def model_roles(settings: Settings) -> list[Role]:
    """The roles that need a model."""
    if settings.baseline_only:
        return []
    if not advisor_named(settings.advisor).is_model:
        return ["scientist"]
    return [role for role in ROLES if role != "proofreader" or settings.proofreader]


def needs_base_url(settings: Settings) -> bool:
    if settings.baseline_only:  # It is kept for the model that a resume names.
        return True
    names = [settings.model_for(role) for role in model_roles(settings)]
    return any(name and uses_base_url(name) for name in names)


def check_settings(options: GraphOptions, settings: Settings) -> None:
    """Refuse settings under which a run cannot go on, before any model is called."""
    confines(settings)
    _check_read_and_env(settings)
    check_models(options, settings)
    if settings.ray and options.graph == "research":
        cluster.check_address(settings.ray)


def _check_read_and_env(settings: Settings) -> None:
    for path in settings.read:
        if not os.access(path, os.R_OK):
            raise InputError(f"There is no readable file or folder at {path}, for --read.")
    for name in settings.env:
        if "=" in name:  # The value is not shown, since it could be a key.
            name = name.partition("=")[0]
            raise InputError(f"--env takes only a name. Export {name}, and give --env {name}.")
        if name in OWN_VARIABLES:
            raise InputError(f"--env cannot pass {name} on: the sandbox has its own.")
        if not user_variables((name,)):
            raise InputError(f"--env names {name}, which is not set. Export it, or put it in .env.")


def check_models(options: GraphOptions, settings: Settings) -> None:
    """Refuse settings under which the models cannot play."""
    if options.graph == "dialogue" and settings.advisor not in ("socrates", "none"):
        raise InputError("In a dialogue, --advisor is socrates, or none for one model alone.")
    if settings.baseline_only and not (settings.baseline and options.graph == "research"):
        raise InputError("With no model and no baseline there is nothing to run. Name a --model.")
    advisor_named(settings.advisor).check(settings)
    if settings.base_url and re.match(r"[^/]*//[^/]*@", settings.base_url):
        raise InputError("A run stores --base-url. Put its key in SOCRATIC_API_KEY instead.")
    unpriced = _unpriced_models(options, settings)
    if unpriced and settings.max_cost is not None:
        raise InputError(
            f"--max-cost cannot be measured: {unpriced[0]} has no known price. "
            "Use --max-tokens instead."
        )
    if settings.base_url and not needs_base_url(settings):
        raise InputError("No model uses --base-url: it serves those named without a provider.")


def _unpriced_models(options: GraphOptions, settings: Settings) -> list[str]:
    """Set up each role's model, and name those that have no known price."""
    roles = model_roles(settings)
    if options.graph == "research" and settings.scientist_is_client:
        roles.remove("scientist")
    models = {options.model_name(role, settings): options.model(role, settings) for role in roles}
    return [name for name, model in models.items() if not is_priced(model)]


def check_files(files: list[str], copied: list[str]) -> list[Path]:
    """The files that are not yet under data/. Each must be readable, and its name its own."""
    new = [Path(file) for file in dict.fromkeys(files) if file not in copied]
    names = [Path(file).name for file in {*copied, *files}]
    for file in new:
        if not file.is_file() or not os.access(file, os.R_OK):
            raise InputError(f"There is no readable file at {file}.")
        if names.count(file.name) > 1:
            raise InputError(f"Two files are called {file.name}. Rename one of them.")
    return new


def announce(run: Run, log: EventLog, *, resumed: bool) -> None:
    """Store the settings in the run folder, and say what the run is."""
    settings, sandbox = run.settings, enforcement(run.settings.sandbox)
    manifest = run.folder.read_manifest() | {"settings": settings.model_dump()}
    run.folder.write_manifest(manifest)
    models = {role: run.options.model_name(role, settings) for role in model_roles(settings)}
    task = run.task if run.is_research else None
    log.add(
        Start(
            graph=manifest["graph"],
            subject=manifest["subject"],
            settings=manifest["settings"],
            metric=task.metric if task else None,
            maximize=task.maximize if task else None,
            scoring=task.scoring if task else None,
            sandbox=sandbox,
            models=models,
            replay=demo.REPLAY in models.values(),
            resumed=resumed,
            targets=[target.name for target in task.targets] if task else None,
            table=task.table if task else None,
            split=task.split.summary if task and task.split else None,
            positive=task.positive if task else None,
            withheld=task.withheld if task else None,
        )
    )
    unconfined = (
        "Agents' code is not confined, so the seal is not enforced: "
        "it can read and change whatever you can."
    )
    for weakness in weaknesses() if sandbox == "landlock" else [unconfined]:
        log.warn(weakness)
    for path in settings.read:
        if not access_of(run.sandbox).rights(real(path)):
            log.warn(f"--read does not open {path}, which belongs to the task or the run.")
    unpriced = [name for name in _unpriced_models(run.options, settings) if name != demo.REPLAY]
    if unpriced and not settings.max_tokens:
        log.warn(
            f"{' and '.join(unpriced)} {'have' if unpriced[1:] else 'has'} no known price, so the "
            f"limit is {DEFAULT_UNPRICED_TOKENS / 1e6:g} million tokens. --max-tokens changes it."
        )
    if run.is_research and settings.scientist_is_client:
        log.warn(
            "The Scientist is an MCP client. The seal was not enforced against its host's own "
            "shell and file tools, which can read the labels, and its tokens were not counted."
        )
    if task and task.scoring != "sealed" and not task.measures_edits and settings.workers > 1:
        log.warn(
            "Experiments that run side by side slow each other down. If the score is a time, "
            "or depends on one, use --workers 1."
        )


def absolute_paths(values: dict[str, Any]) -> dict[str, Any]:
    """The settings among these that name a path, as they read from any current folder."""
    paths: dict[str, Any] = {
        name: str(user_path(values[name]).resolve())
        for name in ("out", "match")
        if values.get(name)
    }
    for name in ("file", "read"):
        if values.get(name):
            paths[name] = [str(user_path(path).absolute()) for path in values[name]]
    if os.sep in (values.get("python") or ""):  # A bare name is looked up on PATH.
        paths["python"] = str(user_path(values["python"]).absolute())
    return paths


def claim(graph: GraphName, subject: str, settings: Settings, thread: str) -> RunFolder:
    """Make the folder this thread's own. Nothing that is already in it is overwritten."""
    folder = RunFolder(Path(settings.out or ""))
    owner = folder.manifest.exists() and RunFolder.open(folder.root).read_manifest()["thread"]
    if owner != thread or folder.transcript.exists():
        reserve(folder, folder.manifest)
    stored = settings.model_dump()
    folder.write_manifest(
        {"format": FORMAT, "graph": graph, "thread": thread, "subject": subject, "settings": stored}
    )
    return folder


def reserve(folder: RunFolder, mark: Path) -> None:
    """Create the file `mark` in a folder where a run would overwrite nothing."""
    if folder.manifest.exists():
        raise InputError(
            f"{folder.root} already holds a run. Resume that one, or choose another --out."
        )
    paths = (*folder.contents(), folder.unfinished_fork)
    if taken := [path.name for path in paths if os.path.lexists(path)]:
        raise InputError(
            f"A run would overwrite {taken[0]} in {folder.root}. Choose another --out."
        )
    try:
        folder.root.mkdir(parents=True, exist_ok=True)
        mark.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"Cannot start a run in {folder.root}: {error.strerror}.") from None


def abandon(folder: RunFolder) -> None:
    """Take back all that a run wrote before it turned out that it could not start."""
    for path in folder.contents():
        remove(path)
    with suppress(OSError):  # It holds something of the user's.
        folder.root.rmdir()


def _starts_in_codebase(subject: str, settings: Settings) -> bool:
    """If so, `runs/` would be in the user's folder, which is never written."""
    return bool(settings.edit) and Path.cwd().is_relative_to(subject)


def _new_folder(graph: GraphName, subject: str, elsewhere: bool) -> Path:
    # `langgraph dev` restarts whenever a .py file appears under the folder that it runs in.
    parent = data_folder() / "runs" if elsewhere else Path("runs")
    return parent / new_run_name(graph, subject)
