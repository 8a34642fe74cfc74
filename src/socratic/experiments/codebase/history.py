"""The `.git` of a codebase's copy: enough for `git rev-parse`, `describe`, `log` and `diff`.

It has the user's commits and tags, but none of their files, since an old version could hold a
secret. `HEAD` keeps its id, and a replacement gives it the files of the copy. No remote, hook or
configuration of the user's is carried over.
"""

import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from socratic.experiments.codebase.git import (
    Blob,
    Commit,
    git,
    git_answer,
    git_file,
    make_repository,
    write_commits,
)
from socratic.experiments.snapshots import GIT_FILES, Snapshots
from socratic.run.folder import write_whole

_MOST_COMMITS = 50_000
_CONFIGURATION = """\
[core]
	bare = false
[gc]
	auto = 0
[maintenance]
	auto = false
[user]
	name = Scientist
	email = scientist@localhost
"""


def store_history(
    snapshots: Snapshots, source: Path, head: str, files: Mapping[str, Blob], ignored: list[str]
) -> None:
    """Store the `.git` as a snapshot."""
    with tempfile.TemporaryDirectory() as top:
        make_repository(ours := Path(top, ".git"), head)
        refs = _copy_commits(source, ours, head)
        if (replacement := _with_files(ours, head, files)) != head:
            refs[f"refs/replace/{head}"] = replacement
        if branch := git_answer(source, "symbolic-ref", "HEAD"):
            refs[branch] = head
        patterns = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", place) for place in ("private", *ignored))
        for name, text in {
            "HEAD": f"ref: {branch}\n" if branch else f"{head}\n",
            "packed-refs": "".join(f"{target} {ref}\n" for ref, target in sorted(refs.items())),
            "config": (ours / "config").read_text("utf-8") + _CONFIGURATION,
            "info/exclude": "".join(f"/{pattern}\n" for pattern in patterns),
            "info/attributes": "* -text -filter -ident\n",  # The files are stored as they lie.
        }.items():
            write_whole(ours / name, os.fsencode(text))
        git(Path(top), "read-tree", "HEAD")
        snapshots.take(GIT_FILES, Path(top))


def _copy_commits(source: Path, ours: Path, head: str) -> dict[str, str]:
    """Copy the commits up to `head`, and their tags. Return the id of each tag, by its ref."""
    listed = ("--no-replace-objects", "rev-list", "--parents", f"--max-count={_MOST_COMMITS}", head)
    lines = map(str.split, git(source, *listed).decode().splitlines())
    parents = {commit: others for commit, *others in lines}
    shown = "--format=%(refname) %(objectname) %(*objectname)"
    tagged = git_answer(source, "for-each-ref", f"--merged={head}", shown, "refs/tags")
    tags = {ref: ids[0] for ref, *ids in map(str.split, tagged.splitlines()) if ids[-1] in parents}
    wanted = "".join(f"{each}\n" for each in {*parents, *tags.values()}).encode()
    pack = git(source, "pack-objects", "--stdout", "--quiet", "--window=0", given=wanted)
    git(ours, "--git-dir=.", "index-pack", "--stdin", given=pack)

    # `shallow` lists the commits whose parents are missing, as the user's own clone may too.
    theirs = git_file(source, "shallow")
    oldest = set(theirs.read_text("utf-8").split() if theirs.exists() else ()) & set(parents)
    oldest |= {commit for commit in parents if any(each not in parents for each in parents[commit])}
    if oldest:
        write_whole(ours / "shallow", "".join(f"{commit}\n" for commit in sorted(oldest)))
    return tags


def _with_files(ours: Path, head: str, files: Mapping[str, Blob]) -> str:
    """The id of a commit that is `head` in all but its files."""
    write_commits(ours, "files", None, [Commit("", 0, files)])
    tree = git(ours, "--git-dir=.", "rev-parse", "files^{tree}")
    git(ours, "--git-dir=.", "update-ref", "-d", "refs/heads/files")
    _, _, rest = git(ours, "--git-dir=.", "cat-file", "commit", head).partition(b"\n")
    writing = ("hash-object", "-w", "--literally", "-t", "commit", "--stdin")
    return git(ours, "--git-dir=.", *writing, given=b"tree " + tree + rest).decode().strip()
