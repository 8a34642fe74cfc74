"""What confined code cannot reach, and what still works. Every target is the test's own."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from socratic.run.errors import InputError
from socratic.tools.sandbox import landlock
from socratic.tools.sandbox.interpreter import inspect_python
from socratic.tools.sandbox.machine import describe
from socratic.tools.sandbox.policy import Sandbox, enforcement, weaknesses
from socratic.tools.sandbox.process import release, run


def needs(version):
    return pytest.mark.skipif(landlock.version() < version, reason=f"needs Landlock {version}")


def put(path, text="secret"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def sh(sandbox, command):
    return run(sandbox, command, 120, sandbox.scratch / "log")


def py(sandbox, code):
    return sh(sandbox, f"python -c {shlex.quote(code)}")


def make_python(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return str(folder / "bin/python"), next(folder.glob("lib/*/site-packages"))


@pytest.fixture
def sandbox(tmp_path):
    root = tmp_path / "run"
    put(root / "data/train.csv", "rows")
    put(root / "sealed/labels.csv")
    yield Sandbox(root / "workspace", root / "scratch", (root / "data", root / "later"), (root,))
    release(root / "workspace")


@needs(3)
@pytest.mark.parametrize(
    "command",
    [
        "cat ../sealed/labels.csv",
        "ls ../sealed",
        "cat ../../.env",
        "ln -s ../sealed/labels.csv link; cat link",
        "ln ../sealed/labels.csv link",
        "ln ../data/train.csv link",
        "echo x > ../data/train.csv",
        "python -c \"import os; os.truncate('../data/train.csv', 0)\"",
        "rm ../data/train.csv",
        "mv ../data .",
        "touch ../../new",
        "touch ../scratch/bin/new",
    ],
)
def test_code_is_kept_to_its_own_files(sandbox, tmp_path, command):
    put(tmp_path / ".env")
    outcome = sh(sandbox, command)
    assert outcome.exit_code == 1 or "Permission denied" in outcome.output
    assert "secret" not in outcome.output
    assert sh(sandbox, "cat ../data/train.csv").output == "rows"


def test_code_writes_and_moves_between_its_own_folders(sandbox):
    command = "mkdir a; echo x > $TMPDIR/f; ln $TMPDIR/f ~/f; mv ~/f a/f; cat a/f"
    assert sh(sandbox, command).output == "x\n"
    assert (sandbox.temp / "f").exists()


def test_a_readable_folder_counts_once_it_exists(sandbox, tmp_path):
    assert sh(sandbox, "true").exit_code == 0
    put(tmp_path / "run/later/log", "text")
    assert sh(sandbox, "cat ../later/log").output == "text"


def test_a_workspace_that_locked_itself_opens_again(sandbox):
    sh(sandbox, "chmod 0 .")
    assert sh(sandbox, "touch new").exit_code == 0


@needs(2)
def test_the_more_specific_of_hidden_and_readable_wins(sandbox, tmp_path):
    put(tmp_path / "task/images/1.txt", "open ")
    put(tmp_path / "task/private/notes.txt", "notes")
    hidden = (put(tmp_path / "task/train.csv"), put(tmp_path / "task/private/labels").parent)
    (tmp_path / "task/alias").symlink_to("train.csv")
    box = replace(sandbox, readable=(tmp_path / "task", hidden[1] / "notes.txt"), hidden=hidden)
    command = "cd ../../task; cat images/* train.csv alias private/* 2> /dev/null"
    assert sh(box, command).output == "open notes"


@needs(2)
def test_an_interpreter_lends_its_code_and_not_its_surroundings(sandbox, tmp_path):
    python, site = make_python(tmp_path / "venv")
    put(site / "project.pth", str(tmp_path / "project"))
    put(tmp_path / "project/mine/__init__.py", "value = 7")
    others = [put(tmp_path / name) for name in ("project/.env", "project/runs/a/y", "venv/.env")]
    inside = put(site / "task/train.csv")
    box = replace(sandbox, python=python, hidden=(inside.parent,))
    put(site / "plain.py", "value = 1")
    assert py(box, "import mine, plain; print(mine.value + plain.value)").output == "8\n"
    output = sh(box, shlex.join(["cat", *map(str, [*others, inside])])).output
    assert output.count("Permission denied") == 4


@needs(2)
def test_a_package_on_pythonpath_loads_its_shared_libraries(sandbox, tmp_path, monkeypatch):
    python, _ = make_python(tmp_path / "venv")
    extra, site = tmp_path / "extra", Path(sysconfig.get_path("platlib"))
    for name in ("PIL", "pillow.libs"):
        shutil.copytree(site / name, extra / name)
    put(extra / "cuda-1.dist-info/RECORD", "nvidia/cuda/version.py,,\n../../bin/tool,,\n")
    put(extra / "nvidia/cuda/version.py", "value = 7")
    monkeypatch.setenv("PYTHONPATH", str(extra))
    box = replace(sandbox, python=python)
    code = "import PIL.Image, nvidia.cuda.version as cuda; print(cuda.value)"
    assert py(box, code).output == "7\n"
    assert "Permission denied" in sh(box, f"cat {put(extra / 'data/answers.csv')}").output


def test_python_and_pip_are_the_chosen_interpreters(sandbox, tmp_path):
    python, site = make_python(tmp_path / "a venv's folder")
    put(site / "only-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: only\nVersion: 1.0\n")
    code = "-c 'import sys; print(sys.executable)'"
    outcome = sh(replace(sandbox, python=python), f"python {code}; python3 {code}; pip freeze")
    assert outcome.output.splitlines() == [python, python, "only==1.0"]
    assert inspect_python(python).executable == python


@pytest.mark.parametrize("python", ["/no/such/python", "/", "true", "~no-such-user/python"])
def test_an_interpreter_that_does_not_run_is_bad_input(python):
    with pytest.raises(InputError, match="--python"):
        inspect_python(python)


def test_installs_go_to_the_runs_own_environment_and_move_with_it(sandbox, tmp_path):
    sandbox.workspace.mkdir()
    with zipfile.ZipFile(sandbox.workspace / "shap-9.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("shap.py", "value = 7")
        wheel.writestr(
            "shap-9.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: shap\nVersion: 9.0"
        )
        wheel.writestr("shap-9.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("shap-9.0.dist-info/RECORD", "")
    outcome = sh(replace(sandbox, network=True), "pip install --no-index *.whl")
    assert outcome.exit_code == 0, outcome.output
    heir = replace(sandbox, workspace=tmp_path / "w", scratch=tmp_path / "s")
    heir = replace(heir, inherits=(sandbox.scratch,))
    outcome = py(heir, "import shap, psutil; print(shap.value); open(shap.__file__, 'a')")
    assert outcome.output.startswith("7\n") and not list(heir.scratch.rglob("shap*"))
    assert ("PermissionError" in outcome.output) == heir.enforced
    release(heir.workspace)
    release(sandbox.workspace)
    root = (tmp_path / "run").rename(tmp_path / "moved")
    moved = Sandbox(root / "workspace", root / "scratch")
    assert py(moved, "import shap, psutil; print(shap.__file__)").output.startswith(str(root))
    assert "shap 9.0" in describe(moved)
    release(moved.workspace)


@pytest.mark.parametrize("confined", [True, False])
def test_code_inherits_no_key(sandbox, monkeypatch, confined):
    for name in ("OPENAI_API_KEY", "NVIDIA_API_KEY", "HF_TOKEN", "DATABASE_URL"):
        monkeypatch.setenv(name, "secret")
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:secret@index.invalid")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    output = sh(replace(sandbox, confined=confined, network=True), "env").output
    assert "secret" not in output
    assert "OMP_NUM_THREADS=3\n" in output


@pytest.fixture
def bystander():
    with subprocess.Popen(["sleep", "300"], env={"KEY": "secret", "PATH": os.defpath}) as process:
        yield process
        process.kill()


@needs(2)
def test_code_cannot_read_another_processs_environment(sandbox, bystander):
    assert "Permission denied" in sh(sandbox, f"cat /proc/{bystander.pid}/environ").output


@needs(6)
def test_code_cannot_signal_outside_itself(sandbox, bystander):
    outcome = sh(sandbox, f"kill -9 {bystander.pid}; kill -9 $PPID")
    assert outcome.output.count("not permitted") == 2
    assert bystander.poll() is None


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param(socket.SOCK_STREAM, marks=needs(4), id="tcp"),
        pytest.param(socket.SOCK_DGRAM, marks=needs(10), id="udp"),
    ],
)
def test_the_network_is_closed_unless_asked_for(sandbox, kind):
    with socket.socket(type=kind) as server:
        server.bind(("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            server.listen()
        code = f"import socket; socket.socket(type={kind:d}).connect({server.getsockname()})"
        assert "PermissionError" in py(sandbox, code).output
        assert py(replace(sandbox, network=True), code).exit_code == 0


@pytest.mark.parametrize(
    "address",
    [
        pytest.param(f"\0socratic-test-{os.getpid()}", marks=needs(6), id="abstract"),
        pytest.param("server.sock", marks=needs(9), id="named"),
    ],
)
def test_another_programs_socket_is_out_of_reach(sandbox, tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(address)
        server.listen()
        code = (
            f"import os, socket as s; os.chdir('../..'); s.socket(s.AF_UNIX).connect({address!r})"
        )
        assert "PermissionError" in py(replace(sandbox, network=True), code).output
        assert py(replace(sandbox, confined=False), code).exit_code == 0


def test_multiprocessing_works_however_deep_the_run_folder_is(sandbox, tmp_path):
    code = """
import multiprocessing as mp
with mp.Manager() as manager, mp.Pool(2) as pool:
    print(manager.list(pool.map(abs, [-1, -2])))
"""
    box = replace(sandbox, scratch=tmp_path / ("deep" * 30))
    assert py(box, code).output == "[1, 2]\n"
    link = sh(box, "printf $TMPDIR").output
    release(box.workspace)
    assert not os.path.lexists(link)


def test_joblib_shares_arrays_between_processes(sandbox):
    code = """
import joblib, numpy
print(*joblib.Parallel(2)(joblib.delayed(numpy.sum)(numpy.ones(10**6)) for _ in range(2)))
"""
    assert py(sandbox, code).output == "1000000.0 1000000.0\n"


@pytest.mark.parametrize(
    ("version", "enforced", "warnings"),
    [(0, "none", 0), (1, "none", 0), (2, "landlock", 3), (4, "landlock", 1), (6, "landlock", 0)],
)
def test_an_older_kernel_works_and_says_what_it_lacks(
    sandbox, monkeypatch, version, enforced, warnings
):
    if landlock.version() < version:
        pytest.skip(f"needs Landlock {version}")
    monkeypatch.setattr(landlock, "version", lambda: version)
    assert (enforcement("auto"), enforcement("none")) == (enforced, "none")
    assert len(weaknesses()) == warnings
    assert (sh(sandbox, "cat ../sealed/labels.csv").output == "secret") == (enforced == "none")


def test_the_description_names_the_interpreters_own_packages(sandbox, tmp_path):
    python, site = make_python(tmp_path / "venv")
    for name in ("xgboost_cpu-2.1.0", "scikit_learn-1.5.0", "torch-2.4.0+cu121", "obscure-1.0"):
        (site / f"{name}.dist-info").mkdir()
    box = replace(sandbox, python=python)
    text = describe(box)
    assert "with scikit-learn 1.5.0, xgboost 2.1.0, torch 2.4.0+cu121\n" in text
    assert "Network: none" in text
    assert "pip install" in describe(replace(box, network=True))
    assert describe(box) == text


def test_code_opens_a_pseudo_terminal(sandbox):
    code = "import os; ours, its = os.openpty(); os.write(its, b'hi'); print(os.read(ours, 2))"
    assert py(sandbox, code).output == "b'hi'\n"


@needs(2)
def test_code_cannot_read_what_the_user_types_in_another_terminal(sandbox):
    keyboard, terminal = os.openpty()
    try:
        os.write(keyboard, b"hunter2\n")
        assert "hunter2" not in sh(sandbox, f"head -1 {os.ttyname(terminal)}").output
        assert os.read(terminal, 7) == b"hunter2"
    finally:
        os.close(keyboard)
        os.close(terminal)


def test_a_variable_that_the_user_names_is_passed_on(sandbox, monkeypatch):
    put(Path(".env"), "STORED=2\nOTHER=secret\n")
    monkeypatch.setenv("SIZE", "1000")
    box = replace(sandbox, user_variables=("SIZE", "STORED", "HOME", "UNSET"))
    assert sh(box, "echo $SIZE $STORED $OTHER $HOME").output == f"1000 2 {sandbox.home}\n"


@needs(2)
def test_granted_paths_are_held_open_while_a_command_runs_and_no_longer(sandbox):
    def held():
        return {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}

    def look():
        raise LookupError(held())

    with pytest.raises(LookupError) as seen:
        run(sandbox, "sleep 60", 60, sandbox.scratch / "log", tick=look)
    granted = {str(sandbox.workspace), str(sandbox.readable[0])}
    assert granted <= seen.value.args[0] and not granted & held()
