"""Repositories as people have them: secrets, links, data in the home, and git's settings."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from lab import bash, propose
from repositories import RUN, commit, contents, fetch, git, improve, notes, write

from socratic.run.errors import InputError
from socratic.tools.sandbox.policy import enforcement

confined = pytest.mark.skipif(enforcement("auto") == "none", reason="needs Landlock")
HALVE = "echo 5 > n"


@pytest.fixture
def repo(lab):
    files = {"n": "10\n", ".gitignore": "big/\n*.ckpt\nnode_modules/\n.envrc\n"}
    return commit(write(lab.root / "repo", files))


@confined
def test_untracked_secrets_are_withheld_at_any_depth_and_keep_gives_one_back(lab, repo):
    commit(write(repo, {"fixtures/test.key": "tracked"}))
    secrets = [".envrc", "deploy/prod/.env", ".npmrc", "server.key", "big/a/credentials.json"]
    secrets.append(".venv/pip.conf")
    write(repo, {".venv/pyvenv.cfg": ""})
    write(repo, dict.fromkeys(secrets, "SECRET") | {"settings.local.yaml": "given"})
    write(repo, {f"big/a/{number}": "data" for number in range(201)})
    paths = " ".join(f"{name} {repo}/{name}" for name in secrets)
    look = f"cat {paths} fixtures/* settings.local.yaml big/a/7; git show HEAD:server.key; {HALVE}"
    result = improve(lab, repo, look, keep="settings.local.yaml")
    assert "trackedgivendata" in lab.outputs("bash")[0]
    assert "SECRET" not in str(lab.server.requests)
    assert all(repr(name) in notes(lab) for name in secrets)
    assert git(repo, "diff", "--name-only", "HEAD", fetch(result)) == "n\n"


@confined
def test_a_failure_at_the_start_names_the_flag_to_add(lab, repo, monkeypatch):
    home = write(lab.root / "home", {".cache/lab/rows": "0"})
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("LAB_TOKEN", "abcdefgh12")
    write(repo, {"server.key": "SECRET"})
    read = "cat ~/.cache/lab/rows > /dev/null && echo $(<n)"
    for command, flag in (
        (read, f"--read {home}/.cache/lab"),
        ("cat server.key", "--keep server.key"),
        ("echo ${LAB_TOKEN?}", "--env LAB_TOKEN"),
        ("python -c 'import socket; socket.socket().bind((\"127.0.0.1\", 0))'", "--network"),
    ):
        with pytest.raises(InputError, match=f"(?m)add {flag}$"):
            improve(lab, repo, score_command=command)
    assert improve(lab, repo, HALVE, score_command=read, read=str(home / ".cache/lab"))["patch"]


def test_the_copy_has_the_commit_and_its_tags_but_no_old_file_remote_or_hook(lab, repo):
    commit(write(repo, {"old": "SECRET"}), "Leak")
    git(repo, "tag", "-a", "v1.2", "-m", "Release")
    (repo / "old").unlink()
    commit(write(repo, {"private/answer": "SECRET"}), "Mend")
    git(repo, "remote", "add", "origin", "https://me:SECRET@example.org/a.git")
    write(repo, {".git/hooks/pre-commit": "SECRET"})
    head, version = git(repo, "rev-parse", "HEAD").strip(), git(repo, "describe").strip()
    check = f"test $(git rev-parse HEAD) = {head}; test $(git describe) = {version}"
    look = "git log --format=%s; grep -r SECRET .git; git cat-file --batch-all-objects --batch"
    result = improve(lab, repo, f"{HALVE}; git status --short; git diff; {look}", check=check)
    seen = lab.outputs("bash")[0]
    assert seen.startswith(" M n\ndiff") and "-10\n+5\nMend\nLeak\nBegin" in seen
    assert result["patch"] and "SECRET" not in seen


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
@pytest.mark.parametrize("through", ["@acme/core", pytest.param("plugin", marks=confined)])
def test_a_link_in_a_large_node_modules_leads_into_the_copy(lab, repo, through):
    commit(write(repo, {"packages/core/index.js": "module.exports = 10"}))
    write(repo, {f"node_modules/other/{number}.js": "" for number in range(201)})
    write(repo, {"node_modules/plugin/index.js": "module.exports = require('@acme/core')"})
    (repo / "node_modules/@acme").mkdir()
    (repo / "node_modules/@acme/core").symlink_to("../../packages/core")
    edit = "echo 'module.exports = 4' > packages/core/index.js"
    command = f"node -p \"require('other/7'), require('{through}')\""
    result = improve(lab, repo, edit, edit="packages", score_command=command)
    assert result["gain"]["validation"]["after"] == 4


@pytest.mark.parametrize(
    ("quiet", "sandbox"), [("", "auto"), ("exec 2>/dev/null; ", "auto"), ("", "none")]
)
def test_a_benchmark_may_overwrite_a_large_old_checkpoint(lab, repo, quiet, sandbox):
    before = contents(write(repo, {"last.ckpt": "x" * 2_000_000}))
    command = f"{quiet}test $(wc -c < last.ckpt) = 2000000 && echo > last.ckpt && echo $(<n)"
    result = improve(
        lab,
        repo,
        f"{HALVE}; echo > last.ckpt && echo written",
        score_command=command,
        sandbox=sandbox,
    )
    assert result["patch"] and lab.outputs("bash") == ["written"] and contents(repo) == before


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_a_large_old_build_is_neither_measured_nor_in_the_way(lab, repo):
    commit(write(repo, {"Makefile": "big/%: n\n\t@cat n > $@\n"}))
    before = contents(write(repo, {f"big/{name}": "9" * 200_000 for name in "abcdef"}))
    result = improve(lab, repo, HALVE, score_command="make big/{a..f} && cat big/f")
    assert (result["baseline"]["validation"], result["delivered"]["validation"]) == (10, 5)
    assert contents(repo) == before


@pytest.mark.parametrize("works", [True, False])
def test_a_branch_goes_through_the_repositorys_filters_or_there_is_none(lab, repo, works):
    for kind in ("clean", "smudge"):
        git(repo, "config", f"filter.crypt.{kind}", "tr a-z n-za-m")
    commit(write(repo, {".gitattributes": "*.txt filter=crypt", "a.txt": "old", "b.txt": "old"}))
    write(repo, {"a.txt": "uncommitted", "notes.md": "untracked"})
    if not works:
        git(repo, "config", "filter.crypt.clean", "false")
    result = improve(lab, repo, f"{HALVE}; printf edited > b.txt", edit=["n", "b.txt"])
    if works:
        branch = fetch(result)
        assert git(repo, "show", f"{branch}:a.txt", f"{branch}:b.txt") == "hapbzzvggrqrqvgrq"
        assert "notes.md" not in git(repo, "ls-tree", branch)
        subprocess.run(result["warnings"][-1].partition("use: ")[2], shell=True, check=True)
        assert (repo / "b.txt").read_text() == "edited"
    else:
        assert result["patch"] and not result["branch"] and not lab.folder.branch.exists()
        assert "did not pass the repository's filters" in result["warnings"][-1]


def test_a_branch_keeps_modes_and_line_endings_and_avoids_the_users_branch(lab, repo):
    (repo / "n").write_bytes(b"10\r\n")
    commit(repo)
    git(repo, "branch", "socratic")
    git(repo, "config", "core.fileMode", "false")
    git(repo, "config", "core.autocrlf", "true")
    (repo / "n").chmod(0o755)
    hypothesis = "\x1b[2J\x1b]0;title\x07Half\x9b is enough, <img src=x> as 1 < 2."
    lab.serve([bash("sed -i s/10/5/ n"), propose(hypothesis), RUN])
    scoring = {"edit": "n", "score_command": "tr -d '\\r' < n", "maximize": False, "repeats": 1}
    branch = fetch(lab.research(repo, target=None, metric=None, **scoring))
    assert git(repo, "ls-tree", "-l", branch, "n").split()[::3] == ["100644", "3"]
    message = git(repo, "log", "-1", "--format=%B", branch)
    assert message.replace("\n", "").isprintable() and "<img" not in message and "1 < 2" in message


@pytest.mark.parametrize("options", [("--sparse", "--filter=blob:none"), ("--depth=1",)])
def test_a_subfolder_of_a_sparse_or_shallow_clone_gets_a_branch_and_a_patch(lab, repo, options):
    commit(write(repo, {"app/n": "10\n", "app/docs/a": "docs", "other/b": "other"}), "More")
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(lab.root, "clone", *options, repo.as_uri(), clone := lab.root / "clone")
    if "--sparse" in options:
        git(clone, "sparse-checkout", "set", "--no-cone", "/app/n")
    check = "git log --oneline; git diff --stat"
    result = improve(lab, clone / "app", HALVE, check=check)
    assert git(clone, "diff", "--name-status", "HEAD", fetch(result)) == "M\tapp/n\n"
    subprocess.run(result["apply"], shell=True, cwd=repo / "other", check=True)
    assert (clone / "app/n").read_text() == "5\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_a_repository_of_another_user_is_read_if_it_is_declared_safe(lab, repo, monkeypatch):
    subprocess.run(["chown", "-R", "12345", repo], check=True)
    for name, value in {"COUNT": "1", "KEY_0": "safe.directory", "VALUE_0": str(repo)}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    result = improve(lab, repo, HALVE)
    assert git(repo, "show", f"{fetch(result)}:n") == "5\n" and Path(result["patch"]).exists()
