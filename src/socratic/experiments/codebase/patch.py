"""What the user takes from a codebase: a patch, and for a repository a branch."""

import os
import re
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from socratic.experiments.codebase.git import empty_repository, git, git_answer, git_paths
from socratic.experiments.codebase.trees import Trees
from socratic.experiments.snapshots import Snapshot, differences, is_executable
from socratic.run.errors import RunError
from socratic.run.folder import RunFolder, remove

_AUTHOR = b"socratic <socratic@localhost>"


class Step(NamedTuple):
    message: str
    time: int  # Fixed, so that a resume writes the same commits for the same steps.
    tree: Snapshot


Commit = tuple[Step, list[str]]  # With the places that it changes.


def make_patch(trees: Trees, new: Snapshot) -> bytes:
    """With paths from the top of any repository around the task, as `git apply` reads them."""
    places = differences(trees.original, new)
    commits = [(Step("", 0, tree), places) for tree in (trees.original, new)]
    with empty_repository() as repository:
        _commit(repository, trees, "patch", None, commits)
        return git(repository, "--git-dir=.", "diff-tree", "-p", "--binary", "patch~", "patch")


def write_branch(
    folder: RunFolder, branch: Path, source: Path, trees: Trees, steps: list[Step], winner: int
) -> str:
    """Commit each step after the user's commit. Return the branch's name.

    The name has the winner's id, since git would not fetch a later winner over another line.
    """
    head = str(trees.codebase.head)
    if not git_answer(source, "cat-file", "-t", head):
        raise RunError(f"The commit that the run began from is no longer in {source}.")
    before, commits = trees.original, []
    if places := trees.codebase.uncommitted:
        message = "Add what was uncommitted when the run began\n"
        commits.append((Step(message, steps[0].time, before), places))
    for step in steps:
        commits.append((step, differences(before, step.tree)))
        before = step.tree
    changed = {place for _, places in commits for place in places}
    _refuse_submodules(source, head, changed)
    with_lf = {place for place in changed if _is_stored_with_lf(source, trees, place)}
    run_name = re.sub(r"[^\w-]+", "-", folder.root.name).strip("-") or "run"
    name = f"socratic/{run_name}-experiment-{winner}"
    top = git_answer(source, "rev-parse", "--show-toplevel")
    remove(branch)
    # It borrows the user's objects, so no history is copied.
    git(folder.root, "clone", "--bare", "--shared", "--template=", "--", top, branch)
    _commit(branch, trees, name, head, commits, with_lf)
    git(branch, "--git-dir=.", "symbolic-ref", "HEAD", f"refs/heads/{name}")
    return name


def _refuse_submodules(source: Path, head: str, changed: set[str]) -> None:
    """A commit of a file inside one would replace the whole submodule with that file."""
    for entry in git_paths(source, "ls-tree", "-r", "-d", "-z", head):
        details, _, folder = entry.partition("\t")
        if "commit" in details and any(place.startswith(f"{folder}/") for place in changed):
            raise RunError(f"It edits {folder}, a submodule, whose commits are its own.")


def _is_stored_with_lf(source: Path, trees: Trees, place: str) -> bool:
    """Whether git checked a file out with CRLF and stores it with LF, as under `core.autocrlf`."""
    if "\r\n" not in trees.snapshots.read_text(trees.original, place):
        return False
    return git(source, "ls-files", "--eol", "--", f":(literal){place}").startswith(b"i/lf")


def _commit(
    repository: Path,
    trees: Trees,
    branch: str,
    parent: str | None,
    commits: list[Commit],
    with_lf: Container[str] = (),
) -> None:
    """Through `git fast-import`, which needs no work tree and applies no filter."""
    lines = [f"reset refs/heads/{branch}".encode()]
    if parent:
        lines.append(f"from {parent}".encode())
    for (message, time, tree), places in commits:
        lines.append(f"commit refs/heads/{branch}".encode())
        lines.append(b"committer %s %d +0000" % (_AUTHOR, time))
        lines.append(_data(message.replace("\0", "").encode(errors="replace")))
        for place in places:
            path = _quoted(trees.codebase.prefix + place)
            if place not in tree:
                lines.append(b"D " + path)
                continue
            _, stored = tree[place]
            mode = b"100755" if is_executable(stored) else b"100644"
            data = trees.snapshots.content(stored).read_bytes()
            data = data.replace(b"\r\n", b"\n") if place in with_lf else data
            lines += [b"M %s inline %s" % (mode, path), _data(data)]
    stream = b"\n".join(lines) + b"\n"
    git(repository, "--git-dir=.", "fast-import", "--quiet", "--force", given=stream)


def _data(content: bytes) -> bytes:
    return b"data %d\n%s" % (len(content), content)


def _quoted(path: str) -> bytes:
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
