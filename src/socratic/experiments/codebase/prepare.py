"""Turn the user's folder into a run's first snapshot and a `Task`. The folder is only read."""

import json
import shutil
from pathlib import Path, PurePath

from socratic.experiments.codebase.git import git_answer, git_paths
from socratic.experiments.codebase.listing import Listing, ignored_by_git
from socratic.experiments.codebase.trees import Codebase, Trees, globs
from socratic.experiments.snapshots import ORIGINAL, Snapshot, Snapshots
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder, write_whole
from socratic.run.settings import Settings
from socratic.tasks.reading.table import some
from socratic.tasks.scoring.metrics import direction
from socratic.tasks.task import Task, clear_data
from socratic.tools.sandbox.interpreter import inspect_python


def prepare_codebase(source: Path, settings: Settings, folder: RunFolder) -> Task:
    """The task lacks its brief, which needs the baseline."""
    _check(source, settings, folder)
    maximize = direction(None, settings)
    # A folder of which the repository around it tracks nothing is no part of that repository.
    tracked = git_answer(source, "ls-files", "-z")
    head = git_answer(source, "rev-parse", "--verify", "HEAD") if tracked else ""
    ignored = ignored_by_git(source, in_repository=bool(tracked))
    listing = Listing(source, folder.root, globs(settings.edit).match_file, ignored)
    listing.visit(source)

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
            if PurePath(place).name == ".gitignore"
        },
        prefix=git_answer(source, "rev-parse", "--show-prefix"),
        head=head or None,
        uncommitted=_uncommitted(source, original) if head else [],
        sites=list(map(str, sites)),
    )
    write_whole(folder.codebase, json.dumps(codebase._asdict()))

    editable = Trees(folder).editable()
    untouched = {place: original[place] for place in editable}
    snapshots.restore(untouched, folder.briefing / "original", read_only=True)
    unmatched = [glob for glob in settings.edit if not any(globs([glob]).match_files(editable))]
    nothing = f"--edit {some(unmatched)} matches no file in {source} that git would track."
    if not editable:
        raise InputError(f"{nothing} A pattern starts at that folder, as in 'src/**/*.py'.")
    warnings = [nothing] if unmatched else []
    if (source / ".git").exists() and not head:
        warnings.append(
            "Git finds no commit in this repository or refuses to read it, so there will be no "
            "branch. `git log` there says why."
        )
    if listing.outside:
        warnings.append(f"{some(listing.outside)} links out of the task, and agents can read it.")
    task = Task(
        scoring="repository",
        metric=(settings.score_label or "").strip(" :=") or None,
        maximize=maximize,
        labelled=False,
        has_sample=False,
        has_test_rows=False,
        brief="",
        notes=[f"{len(editable):,} file(s) may be edited: {some(editable)}."],
        warnings=warnings,
        source=str(source),
        linked=list(map(str, listing.readable)),
        hidden=list(map(str, listing.hidden)),
        measures_edits=True,
        bare_workspace=True,
        import_roots=_import_roots(editable, original),
    )
    task.save(folder)
    return task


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
    """What differs from the commit, among the files that were copied or are gone."""
    # Unlike `git diff`, these never refresh the user's index.
    places = git_paths(source, "ls-files", "-z", "--modified", "--others", "--exclude-standard")
    places += git_paths(source, "diff-index", "-z", "--cached", "--name-only", "--relative", "HEAD")
    return sorted(
        place
        for place in set(places)
        if (place in original and original[place][0] == "file") or not (source / place).exists()
    )


def _import_roots(editable: list[str], original: Snapshot) -> list[str]:
    """The folders from which Python imports the packages that may change."""
    roots: set[str] = set()
    for path in map(PurePath, editable):
        packages = [each for each in path.parents[:-1] if str(each / "__init__.py") in original]
        roots.update(str(package.parent) for package in packages[-1:])
    return sorted(roots)
