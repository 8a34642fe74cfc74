"""What a made-up home lends to confined code, and what it keeps back."""

import os
import shutil
from dataclasses import replace

import pytest

from socratic.tools.sandbox.policy import Sandbox, enforcement
from socratic.tools.sandbox.process import release, run

pytestmark = pytest.mark.skipif(enforcement("auto") == "none", reason="needs Landlock")


def put(path, text="secret"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def program(path, script):
    put(path, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return path


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def sh(sandbox, command):
    return run(sandbox, command, 120, sandbox.scratch / "log").output


def assert_unreadable(sandbox, home, *places):
    for place in places:
        put(home / place)
    paths = [f"{root}/{place}" for root in ("~", home) for place in places]
    assert "secret" not in sh(sandbox, f"cat {' '.join(paths)}")


@pytest.fixture
def sandbox(tmp_path):
    root = tmp_path / "run"
    yield Sandbox(root / "workspace", root / "scratch", hidden=(root,))
    release(root / "workspace")


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in os.environ:
        if name.upper().startswith(("XDG_CACHE", "HF_", "TORCH", "CARGO", "RUSTUP", "GO", "NPM_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def on_path(monkeypatch):
    return lambda path: monkeypatch.setenv("PATH", str(path.parent), prepend=os.pathsep)


def test_cached_weights_can_be_read_and_tokens_and_data_sets_cannot(sandbox, home, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(home / "hf"))
    hub = home / "hf/hub"
    put(hub / "blobs/1", "shared ")
    put(hub / "models--a--b/blobs/2", "own ")
    link(hub / "models--a--b/blobs/1", "../../blobs/1")
    for name in "12":
        link(hub / "models--a--b/snapshots/main" / name, f"../../blobs/{name}")
    link(hub / "datasets--a--b/snapshots/main/labels", hub / "blobs/3")
    put(home / ".cache/torch/hub/checkpoints/net.pth", "torch")
    command = "cd ~/.cache; cat huggingface/hub/*/snapshots/*/* torch/hub/checkpoints/net.pth"
    assert sh(sandbox, f"{command} && mkdir huggingface/hub/new") == "shared own torch"
    assert_unreadable(sandbox, home, "hf/token", "hf/hub/blobs/3")


def test_downloaded_weights_are_inherited_and_no_link_is_followed(sandbox, home, tmp_path):
    labels = put(tmp_path / "run/sealed/labels")
    model = "~/.cache/huggingface/hub/models--a--b"
    sh(sandbox, f"mkdir -p {model}; echo weights > {model}/w; echo secret > ~/note")
    for name, expected in (("first", "weights\n"), ("second", "")):
        heir = replace(sandbox, scratch=tmp_path / name, inherits=(sandbox.scratch,))
        assert sh(heir, f"cat {model}/w {sandbox.home}/note {labels} 2> /dev/null") == expected
        sh(sandbox, f"rm -r ~/.cache; ln -s {labels.parent} ~/.cache")


@pytest.mark.parametrize("named", [".cache/bench", ".cache/bench/rows", ".cache", "."])
def test_a_path_to_read_has_its_place_in_the_home_and_is_read_only(sandbox, home, named):
    rows = put(home / ".cache/bench/rows", "rows ")
    put(home / ".cache/torch/hub/checkpoints/net.pth", "torch")
    for credential in (".ssh/id_rsa", ".cache/huggingface/token"):
        put(home / credential)
    box = replace(sandbox, user_paths=(home / named,))
    assert sh(box, f"cat ~/.cache/bench/rows {rows} ~/.cache/torch/hub/*/*") == "rows rows torch"
    assert "Permission denied" in sh(box, "echo x > ~/.cache/bench/rows")
    assert_unreadable(box, home, ".ssh/id_rsa", ".cache/huggingface/token")


def test_neither_a_path_to_read_nor_the_path_opens_what_is_hidden(sandbox, tmp_path, on_path):
    labels = put(tmp_path / "run/sealed/lib/labels.csv")
    on_path(program(tmp_path / "run/sealed/bin/tool", "true"))
    box = replace(sandbox, user_paths=(tmp_path, labels))
    assert sh(box, f"cat {put(tmp_path / 'other', 'open ')} {labels} 2> /dev/null") == "open "


def test_a_codebases_folder_on_the_path_leads_into_the_copy(sandbox, tmp_path, on_path):
    on_path(program(tmp_path / "repo/bin/tool", "echo original"))
    program(sandbox.workspace / "bin/tool", "echo edited")
    box = replace(sandbox, original=tmp_path / "repo")
    assert sh(box, "tool") == "edited\n"
    assert_unreadable(box, tmp_path, "repo/lib/credentials.json")


def test_rustup_and_cargo_lend_their_toolchains_crates_and_mirror(sandbox, home, on_path):
    program(home / ".cargo/bin/rustup", 'exec ~/.rustup/toolchains/stable/bin/"${0##*/}"')
    program(home / ".rustup/toolchains/stable/bin/cargo", "cat ~/.cargo/registry/src/*/*/lib.rs")
    put(home / ".cargo/registry/src/index/rand-1/lib.rs", "crate\n")
    settings = "[source.mirror]\nregistry = 'url'\n[registries.own]\ntoken = 'secret'\n"
    put(home / ".cargo/config.toml", settings)
    link(home / ".cargo/bin/cargo", "rustup")
    on_path(home / ".cargo/bin/cargo")
    assert (
        sh(sandbox, "cargo; cat ~/.cargo/*.toml") == 'crate\n"source"."mirror"."registry" = "url"\n'
    )
    box = replace(sandbox, network=True)
    assert sh(box, "mkdir ~/.cargo/registry/src/index/downloaded-1; cargo") == "crate\n"
    assert_unreadable(box, home, ".cargo/credentials.toml", ".cargo/config.toml")


def test_nvm_lends_node_and_npms_cache(sandbox, home, on_path):
    node = home / ".nvm/versions/node/v22"
    program(node / "lib/node_modules/npm/bin/npm-cli.js", "cat ~/.npm/_cacache/package")
    link(node / "bin/npm", "../lib/node_modules/npm/bin/npm-cli.js")
    put(home / ".npm/_cacache/package", "package")
    on_path(node / "bin/npm")
    assert sh(sandbox, "npm") == "package"
    assert_unreadable(sandbox, home, ".npmrc", ".npm/_logs/1", ".nvm/versions/node/v22/etc/npmrc")


def test_pyenv_lends_its_versions(sandbox, home, on_path):
    root = home / ".pyenv"
    program(root / "libexec/pyenv", f"exec {root}/versions/$(cat {root}/version)/bin/$1")
    program(root / "versions/3.9/bin/tool", "echo ran")
    put(root / "version", "3.9")
    on_path(program(root / "shims/tool", f"exec {root}/libexec/pyenv tool"))
    assert sh(sandbox, "tool") == "ran\n"


def test_go_lends_its_library_and_modules(sandbox, home, on_path):
    put(home / "sdk/go/src/fmt.go", "fmt ")
    put(home / "go/pkg/mod/module@v1/a.go", "module")
    on_path(program(home / "sdk/go/bin/go", "cat ${0%/bin/*}/src/fmt.go ~/go/pkg/mod/*/a.go"))
    assert sh(sandbox, "go") == "fmt module"
    assert_unreadable(sandbox, home, ".netrc", ".config/go/env", "go/src/project/.env")


def test_loose_programs_lend_what_they_link_to_and_not_their_neighbours(sandbox, home, on_path):
    tool = home / ".local/share/pipx/venvs/tool"
    link(home / ".local/bin/tool", program(tool / "bin/tool", f"cat {tool}/lib/code"))
    put(tool / "lib/code", "tool\n")
    on_path(home / ".local/bin/tool")
    on_path(program(home / "bin/mine", "echo mine"))
    on_path(program(home / "project/script", "echo script"))
    assert sh(sandbox, "tool; ~/bin/mine; script") == "tool\nmine\nscript\n"
    assert_unreadable(sandbox, home, ".local/share/keys", "bin/.env", "project/.env", "share/a")


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs Rust")
def test_the_real_cargo_runs(sandbox):
    assert sh(sandbox, "cargo --version").startswith("cargo 1.")
