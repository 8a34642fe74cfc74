"""What workers get of a machine or a cluster, and how they take turns."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from lab import WRITE, propose, run
from repositories import commit, improve, notes, write

from socratic import InputError
from socratic.experiments.launch import cluster
from socratic.experiments.launch.cluster import Node, share_of_cluster
from socratic.experiments.launch.local import KILLED, Local
from socratic.tools.sandbox import machine


@pytest.mark.parametrize(
    "limits",
    [
        {"cpu.max": "800000 100000", "memory.max": "4000"},
        {
            "cpu/cpu.cfs_quota_us": "800000",
            "cpu/cpu.cfs_period_us": "100000",
            "memory/memory.limit_in_bytes": "4000",
        },
    ],
)
@pytest.mark.skipif(sys.platform != "linux", reason="needs control groups")
def test_local_workers_share_what_the_container_allows(tmp_path, monkeypatch, limits):
    for name, text in limits.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "threads.py").write_text("import os; exit(os.environ['OMP_NUM_THREADS'])")
    assert Local("threads", 4).run({"cwd": str(tmp_path)}) == "2"
    assert machine.share_of_hardware(4)[:2] == (2, 1000)


@pytest.mark.parametrize(
    ("workers", "nodes", "cpus", "gpus"),
    [
        (4, [Node(2, 0), Node(32, 0), Node(32, 0)], 16, 0),
        (3, [Node(32, 0), Node(32, 0)], 16, 0),
        (99, [Node(4, 0)], 1, 0),
        (3, [Node(64, 0), Node(12, 1)], 4, 0.333),
        (3, [Node(8, 1), Node(8, 1)], 4, 0.5),
        (2, [Node(64, 8)], 32, 1),
    ],
)
def test_workers_on_ray_divide_the_nodes_that_they_can_use(workers, nodes, cpus, gpus):
    hardware, asked = share_of_cluster(workers, nodes)
    assert (hardware.cpus, asked) == (cpus, gpus)


def test_running_out_of_memory_on_ray_is_a_killed_process_and_is_not_retried(monkeypatch, tmp_path):
    """Ray is a stand-in here, since its monitor acts only when a whole node runs short."""
    # The real one is not imported: it would read its variables before `test_cluster` sets them.
    errors, options, tasks = SimpleNamespace(RayError=RuntimeError), {}, []
    for name in ("NodeDied", "WorkerCrashed", "LocalRayletDied", "OutOfMemory"):
        setattr(errors, f"{name}Error", type(name, (RuntimeError,), {}))

    def remote(**given):
        options.update(given)
        return lambda function: SimpleNamespace(remote=lambda *task: tasks.append(task))

    def get(task):
        raise (errors.NodeDiedError if len(tasks) == 1 else errors.OutOfMemoryError)("Killed.")

    ray = SimpleNamespace(exceptions=errors, remote=remote, get=get, wait=lambda t, timeout: [t])
    monkeypatch.setattr(cluster, "_ray", lambda: ray)
    crash = cluster.Cluster("module", 1, 1, 0, tmp_path).run({})
    assert crash.startswith(KILLED) and "memory" in crash
    assert (len(tasks), options["max_retries"]) == (2, 0)


def test_a_result_is_not_asked_for_by_name_before_it_exists(lab, workers_in_threads, monkeypatch):
    """NFS remembers that a name was missing, for up to a minute after another node has made it."""
    missed, exists = [], Path.exists

    def remembering(path, **options):
        if not (found := exists(path, **options)):
            missed.append(path.name)
        return found

    monkeypatch.setattr(Path, "exists", remembering)
    assert lab.serve([WRITE, propose(), run()]).research(search="tree")["best"] == 1
    assert missed and "ending.json" not in missed


def test_off_the_cluster_the_clients_address_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "find_spec", lambda name: True)
    monkeypatch.setattr(cluster, "_runs_a_node", lambda: False)
    with socket.create_server(("127.0.0.1", 0)) as head:
        address = f"127.0.0.1:{head.getsockname()[1]}"
        cluster.check_address(address)
        monkeypatch.setattr(socket.socket, "getpeername", lambda self: ("another machine", 0))
        cluster.check_address(f"ray://{address}")
        with pytest.raises(InputError, match=r"--ray ray://127\.0\.0\.1:10001"):
            cluster.check_address(address)


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="needs a folder that sandboxes share")
def test_nothing_else_of_the_run_runs_during_a_measurement(lab, workers_in_threads, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    repo = commit(write(lab.root / "repo", {"n": "9\n"}))
    with tempfile.TemporaryDirectory(dir="/dev/shm") as shared:
        port = f"{shared}/port"  # Like a port, only one command can have it.
        watch = f"for i in $(seq 20); do test -e {port} && echo CLASH; sleep 0.05; done"
        score = f"mkdir {port} && sleep 0.3 && rmdir {port} && echo $(<n)"
        edits = ("echo 5 > n", "echo 3 > n", f"{watch}; echo 1 > n")
        result = improve(lab, repo, *edits, score_command=score, workers=3)
    assert [each["validation"] for each in result["experiments"]] == [5, 3, 1]
    assert "CLASH" not in str(lab.outputs("bash")) and "side by side" not in notes(lab)
    assert "That is what an experiment has" in lab.prompts("scientist")[0]


def test_a_worker_imports_neither_langgraph_nor_langchain():
    kinds = ("sealed", "reported", "command", "repository")
    modules = ["search.worker", *(f"scorers.{kind}" for kind in kinds)]
    imports = "; ".join(f"import socratic.experiments.{module}" for module in modules)
    code = f"{imports}; import sys; print([name for name in sys.modules if name[:4] == 'lang'])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
