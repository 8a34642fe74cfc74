"""What the user takes from a codebase: a patch, and for a repository a branch."""

import os
import re
import shlex
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from socratic.experiments.codebase.git import (
    Blob,
    Commit,
    empty_repository,
    git,
    git_answer,
    git_file,
    git_paths,
    make_repository,
    write_commits,
)
from socratic.experiments.codebase.trees import Trees
from socratic.experiments.snapshots import Snapshot, differences
from socratic.run.errors import RunError
from socratic.run.folder import remove, write_whole
from socratic.tasks.reading.table import some

_SUBMODULE = "160000"


class Step(NamedTuple):
    message: str
    time: int  # Fixed, so that a resume writes the same commits for the same steps.
    tree: Snapshot


def make_patch(trees: Trees, new: Snapshot) -> bytes:
    """With paths from the top of any repository around the task, as `git apply` reads them."""
    places, prefix = differences(trees.original, new), trees.codebase.prefix
    commits = [
        Commit(
            "", 0, {prefix + place: trees.blob(tree, place) for place in places if place in tree}
        )
        for tree in (trees.original, new)
    ]
    with empty_repository() as repository:
        for name, commit in zip(("old", "new"), commits, strict=True):
            write_commits(repository, name, None, [commit])
        return git(repository, "--git-dir=.", "diff-tree", "-p", "--binary", "old", "new")


def filter_warning(source: Path, trees: Trees, new: Snapshot, patch: Path) -> str | None:
    """`git apply` cleans a file before it patches it, so the patch may not fit a filtered one."""
    if not (filtered := list(_filters(source, differences(trees.original, new)))):
        return None
    command = ["patch", "-d", str(source), f"-p{trees.codebase.prefix.count('/') + 1}", "-i"]
    return (
        f"{some(filtered)} goes through a git filter, and the patch has it in plain text. If "
        f"`git apply` fails, use: {shlex.join([*command, str(patch)])}"
    )


def _filters(source: Path, places: list[str]) -> dict[str, str]:
    """The name of the filter of each of these files that has one, such as `git-crypt`."""
    given = b"".join(os.fsencode(place) + b"\0" for place in places)
    found = git_paths(source, "check-attr", "-z", "--stdin", "filter", given=given)
    pairs = zip(found[::3], found[2::3], strict=True)
    return {place: name for place, name in pairs if name not in ("unspecified", "unset", "set")}


@dataclass
class Branch:
    """The kept steps as commits after the user's, in a bare repository to fetch them from."""

    repository: Path
    source: Path
    trees: Trees

    def write(self, name: str, steps: list[Step]) -> str:
        """Return the branch's whole name. A `RunError` says why there can be no branch."""
        head = str(self.trees.codebase.head)
        if not git_answer(self.source, "cat-file", "-t", head):
            raise RunError(f"The commit that the run began from is no longer in {self.source}.")
        self._borrow_objects(head)
        before, commits = self.trees.original, []
        if places := [
            place
            for place in self.trees.codebase.uncommitted
            if place in self._index or place not in before  # Untracked files stay out.
        ]:
            message = "Add what was uncommitted when the run began\n"
            commits.append(self._commit(Step(message, steps[0].time, before), places))
        for step in steps:
            commits.append(self._commit(step, differences(before, step.tree)))
            before = step.tree
        # Git cannot have both a branch `socratic` and a branch `socratic/x`.
        taken = git_answer(self.source, "show-ref", "--verify", "refs/heads/socratic")
        name = ("socratic-" if taken else "socratic/") + re.sub(r"[^\w-]+", "-", name).strip("-")
        write_commits(self.repository, name, head, commits)
        git(self.repository, "--git-dir=.", "symbolic-ref", "HEAD", f"refs/heads/{name}")
        return name

    def _borrow_objects(self, head: str) -> None:
        """No history is copied. Unlike a clone, this also works on a partial one."""
        remove(self.repository)
        make_repository(self.repository, head)
        theirs = os.fsencode(git_file(self.source, "objects").resolve())
        write_whole(self.repository / "objects/info/alternates", theirs + b"\n")
        if (shallow := git_file(self.source, "shallow")).exists():
            shutil.copyfile(shallow, self.repository / "shallow")

    def _commit(self, step: Step, places: list[str]) -> Commit:
        for folder, mode in self._index.items():
            if mode == _SUBMODULE and any(place.startswith(f"{folder}/") for place in places):
                raise RunError(f"It edits {folder}, a submodule, whose commits are its own.")
        changes = {
            self.trees.codebase.prefix + place: Blob(
                self._mode(step.tree, place), self._store(step.tree, place)
            )
            if place in step.tree
            else None
            for place in places
        }
        return Commit(step.message, step.time, changes)

    def _mode(self, tree: Snapshot, place: str) -> str:
        """Under `core.fileMode=false` the modes on the user's disk mean nothing."""
        original, mode = self.trees.original, self.trees.blob(tree, place).mode
        was_changed = place not in original or mode != self.trees.blob(original, place).mode
        return mode if was_changed or self._trusts_modes else self._index.get(place, "100644")

    def _store(self, tree: Snapshot, place: str) -> str:
        """Store a file as `git add` would, through the user's filters. Return the object's id."""
        options: list[str] = []
        how = f"--path={place}"
        if driver := _filters(self.source, [place]).get(place):
            # Otherwise git stores the plain text if the filter fails or is not set up.
            options = ["-c", f"filter.{driver}.required=true"]
        elif git(self.source, "ls-files", "--eol", "--", f":(literal){place}").startswith(
            (b"i/crlf", b"i/mixed")
        ):
            how = "--no-filters"  # `git add` leaves CRLF alone in a file that was committed so.
        content = self.trees.snapshots.content(tree[place][1])
        storing = (*options, "hash-object", "-w", "--stdin", how)
        try:
            stored = git(self.source, *storing, given=content, objects=self.repository / "objects")
        except RunError as error:
            raise RunError(f"{place} did not pass the repository's filters. {error}") from None
        return stored.decode().strip()

    @cached_property
    def _index(self) -> dict[str, str]:
        """The mode of each tracked file."""
        entries = (each.partition("\t") for each in git_paths(self.source, "ls-files", "-z", "-s"))
        return {place: details.split()[0] for details, _, place in entries}

    @cached_property
    def _trusts_modes(self) -> bool:
        return git_answer(self.source, "config", "--type=bool", "core.fileMode") != "false"
