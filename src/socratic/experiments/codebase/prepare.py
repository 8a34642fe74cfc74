"""Turn the user's folder into a run's first snapshot and a `Task`. The folder is only read."""

import json
import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path, PurePath

from pathspec import GitIgnoreSpec

from socratic.agents.run import confines
from socratic.experiments.codebase.git import git_answer, git_paths
from socratic.experiments.codebase.history import store_history
from socratic.experiments.codebase.listing import Listing, ignored_by_git
from socratic.experiments.codebase.trees import Codebase, Editable, Trees, globs
from socratic.experiments.scorers.command_needs import (
    absolute_paths,
    commands_of,
    named_places,
    with_variables,
)
from socratic.experiments.snapshots import ORIGINAL, Snapshot, Snapshots
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder, write_whole
from socratic.run.settings import Settings
from socratic.tasks.reading.table import some
from socratic.tasks.scoring.metrics import direction
from socratic.tasks.task import Task, clear_data
from socratic.tools.sandbox.access import real
from socratic.tools.sandbox.interpreter import inspect_python

_MOST_NAMED = 40


def prepare_codebase(
    source: Path, settings: Settings, folder: RunFolder, always_copied: Collection[str] = ()
) -> Task:
    """The task lacks its brief, which needs the baseline."""
    _check(source, settings, folder)
    maximize = direction(None, settings)
    listing = _store_original(source, settings, folder, always_copied)
    trees = Trees(folder)
    editable = trees.editable()
    spared = [place for place in listing.copied if trees.is_spared(place)]
    if not editable:
        raise InputError(_nothing_to_edit(settings.edit, source, spared))
    untouched = {place: trees.original[place] for place in editable}
    trees.snapshots.restore(untouched, folder.briefing / "original", read_only=True)
    files = [place for place, (kind, _) in trees.original.items() if kind == "file"]
    if head := trees.codebase.head:
        blobs = {
            place: trees.blob(trees.original, place)
            for place in files
            if not trees.was_ignored(place)
        }
        store_history(trees.snapshots, source, head, blobs, [*listing.links, *listing.ignored])

    task = Task(
        scoring="repository",
        metric=(settings.score_label or "").strip(" :=") or None,
        maximize=maximize,
        labelled=False,
        has_sample=False,
        has_test_rows=False,
        brief="",
        notes=list(_notes(editable, spared, listing.withheld)),
        warnings=list(_warnings(settings, listing, trees, editable)),
        source=str(source),
        linked=list(map(str, listing.readable)),
        hidden=list(map(str, listing.hidden)),
        secret_files=listing.withheld,
        measures_edits=True,
        bare_workspace=True,
        import_roots=_import_roots(editable, trees.original),
    )
    texts = (source / place for place in files)
    task = with_variables(task, settings, texts, (source / "private").rglob("*"))
    task.save(folder)
    return task


def _store_original(
    source: Path, settings: Settings, folder: RunFolder, always_copied: Collection[str]
) -> Listing:
    # A folder of which the repository around it tracks nothing is no part of that repository.
    tracked = set(git_answer(source, "ls-files", "-z", "--recurse-submodules").split("\0")) - {""}
    head = git_answer(source, "rev-parse", "--verify", "HEAD") if tracked else ""
    ignored = ignored_by_git(source, in_repository=bool(tracked))
    named = [place for each in commands_of(settings) for place in named_places(each)]
    keep = [os.path.normpath(name).removeprefix(f"{source}") for name in settings.keep]
    editable, kept = (
        Editable(settings.edit, named).covers,
        GitIgnoreSpec.from_lines(keep).match_file,
    )

    def list_files(always_copied: Collection[str]) -> Listing:
        listing = Listing(source, folder.root, editable, kept, tracked, ignored, always_copied)
        listing.visit(source)
        return listing

    listing = list_files(always_copied)
    if listing.linked_data and not confines(settings):  # Nothing would keep a link read-only.
        listing = list_files([*always_copied, *listing.links_that_fit()])

    clear_data(folder)
    snapshots = Snapshots(folder)
    original = snapshots.take(ORIGINAL, source, [source / place for place in listing.copied])
    original |= {place: ("link", target) for place, target in listing.links.items()}
    snapshots.save(ORIGINAL, original)
    sites = (*inspect_python(settings.python).sites, *source.glob("*/lib/python*/site-packages"))
    codebase = Codebase(
        edit=settings.edit,
        ignored=sorted(ignored),
        ignore_rules={
            str(PurePath(place).parent): (source / place).read_text("utf-8", "replace").splitlines()
            for place in listing.copied
            if place.rpartition("/")[2] == ".gitignore"
        },
        prefix=git_answer(source, "rev-parse", "--show-prefix"),
        head=head or None,
        uncommitted=_uncommitted(source, original) if head else [],
        sites=list(map(str, sites)),
        named_by_commands=named,
        withheld=listing.withheld,
        linked_data=list(listing.linked_data),
    )
    write_whole(folder.codebase, json.dumps(codebase._asdict()))
    return listing


def _nothing_to_edit(patterns: list[str], source: Path, spared: list[str]) -> str:
    if matched := list(globs(patterns).match_files(spared)):
        return (
            f"--edit {some(patterns)} matches only tests, benchmarks or files that your commands "
            f"name. A wildcard never covers those. Name one outright, as in --edit {matched[0]}."
        )
    return (
        f"--edit {some(patterns)} matches no file in {source} that git would track. A pattern "
        "starts at that folder, as in 'src/**/*.py'."
    )


def _notes(editable: list[str], spared: list[str], withheld: list[str]) -> Iterator[str]:
    yield f"{len(editable):,} file(s) may be edited: {some(editable)}."
    if spared:
        yield (
            "A wildcard covers no test, benchmark or file that your commands name, so these may "
            f"not: {some(spared)}. --edit FILE allows one."
        )
    if withheld:
        yield f"Withheld as secrets: {some(withheld, _MOST_NAMED)}. --keep FILE gives one back."


def _warnings(
    settings: Settings, listing: Listing, trees: Trees, editable: list[str]
) -> Iterator[str]:
    source = listing.source
    if unmatched := [
        glob for glob in settings.edit if not any(globs([glob]).match_files(editable))
    ]:
        yield _nothing_to_edit(unmatched, source, list(filter(trees.is_spared, listing.copied)))
    if (source / ".git").exists() and not trees.codebase.head:
        yield (
            "Git finds no commit in this repository or refuses to read it, so there will be no "
            "branch. `git log` there says why."
        )
    if listing.linked_data and not confines(settings):
        yield (
            f"{some(listing.linked_data)} is too large to copy, and without the sandbox a command "
            "that writes there changes your own files."
        )
    if listing.outside:
        yield f"{some(listing.outside)} links out of the task, and agents can read it."
    named = {real(path) for command in commands_of(settings) for path in absolute_paths(command)}
    inside = {str(path.relative_to(source)) for path in named if path.is_relative_to(source)}
    if inside & {".", *listing.copied}:
        yield (
            f"A command names {source}, which is never edited, so it may measure the untouched "
            "code every time. Use relative paths, which lead into the copy."
        )
    if own := list(filter(trees.rules.measures, editable)):
        yield (
            f"The Scientist may edit {some(own)}, which is a test or is named by your commands, so "
            "edited code reports its own score. Read the patch before you trust it."
        )


def _check(source: Path, settings: Settings, folder: RunFolder) -> None:
    if not source.is_dir():
        raise InputError(f"With --edit the task is a folder of code, and {source} is a file.")
    if source.is_relative_to(folder.root):
        raise InputError(f"{folder.root} holds files of yours. Give --out a new folder.")
    if not settings.score_command:
        raise InputError("--edit needs a --score-command, which prints the number to improve.")
    if settings.target or settings.metric or settings.scoring == "reported":
        raise InputError("With --edit, --score-command alone scores. Leave out the table's flags.")
    if not shutil.which("git"):
        raise InputError("--edit needs the git program, to write the patch. Install it.")


def _uncommitted(source: Path, original: Snapshot) -> list[str]:
    """What differs from the commit, among the tracked files that were copied or are gone."""
    # Unlike `git diff`, these never refresh the user's index.
    places = git_paths(source, "ls-files", "-z", "--modified")
    places += git_paths(source, "diff-index", "-z", "--cached", "--name-only", "--relative", "HEAD")
    return sorted(
        place
        for place in set(places)
        if (place in original and original[place][0] == "file") or not (source / place).exists()
    )


def _import_roots(editable: list[str], original: Snapshot) -> list[str]:
    """The folders from which Python imports the packages that may change."""
    roots: set[str] = set()
    for folder in map(PurePath, {place.rpartition("/")[0] for place in editable}):
        packages = [
            each for each in (folder, *folder.parents)[:-1] if str(each / "__init__.py") in original
        ]
        roots.update(str(package.parent) for package in packages[-1:])
    return sorted(roots)
