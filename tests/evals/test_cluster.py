"""A real Ray cluster on loopback: a head and two workers."""

import importlib.util
import json
import socket
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from crashing import command_of, wait_for_end_of
from lab import WRITE, call, propose, run_after, together
from services import require

from socratic import InputError
from socratic.api import runner

PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # The fixture imports Ray before the study can say so.
    # Ray then takes 127.0.0.1 as its address, and does not look for a route to the outside.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


@pytest.fixture
def ray_installed(monkeypatch):
    require(importlib.util.find_spec("ray"), "Ray is not installed")
    for name, value in PRIVATE.items():  # Ray reads them as it is imported.
        monkeypatch.setenv(name, value)


@pytest.fixture
def cluster(ray_installed, monkeypatch):
    # Short, because the paths of Ray's sockets must be.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as temp:
        monkeypatch.setenv("RAY_TMPDIR", temp)
        from ray._private.node import Node
        from ray.cluster_utils import Cluster

        # Even with the dashboard and usage stats off, this server asks which cloud it is in.
        monkeypatch.setattr(Node, "start_api_server", lambda *args, **options: None)
        cluster = Cluster(shutdown_at_exit=False, enable_token_auth=False)
        try:
            here = {"node_ip_address": "127.0.0.1", "include_dashboard": False}
            cluster.add_node(num_cpus=0, no_monitor=True, include_log_monitor=False, **here)
            for _ in range(2):
                cluster.add_node(num_cpus=2, num_gpus=1, **here)
            yield cluster
        finally:
            cluster.shutdown()


def test_a_study_outlives_the_loss_of_a_node(bench, cluster):
    lost = threading.Event()

    def analyst(request):
        last = request["messages"][-1]
        if last["role"] != "tool":
            return call("bash", command="echo gpu$CUDA_VISIBLE_DEVICES")
        lost.wait(150)
        return call("final_answer", answer=last["content"].strip())

    bench.roles["analyst"] = analyst
    (bench.root / "q.jsonl").write_text('{"question": "Which GPU?", "answer": "gpu0"}\n' * 2)
    bench.write('tasks = ["q.jsonl"]\nadvisors = ["none"]\ncpus = 2\ngpus = 1', model="analyst")
    study = bench.start("--ray", cluster.address)
    # Each worker has room for one run, and both runs are now halfway.
    bench.wait_until(lambda: len(bench.server.requests) == 4 or study.poll() is not None)
    node = next(iter(cluster.worker_nodes))
    family = psutil.Process(node.all_processes["raylet"][0].process.pid).children(recursive=True)
    (worker,) = [each for each in family if "socratic.evals.worker" in command_of(each)]
    cluster.remove_node(node, allow_graceful=False)
    wait_for_end_of([worker])
    lost.set()

    printed, errors = study.communicate(timeout=150)
    assert study.returncode == 0, errors
    assert [(run["score"], run["calls"]) for run in json.loads(printed)["runs"]] == [(1, 1)] * 2
    assert len(bench.server.requests) == 5  # Only the request that was in flight is made again.

    bench.file.write_text(bench.file.read_text().replace("gpus = 1", "gpus = 2"))
    assert "No node of the cluster has" in bench.run("--ray", cluster.address, code=2)


def test_a_search_outlives_the_loss_of_a_node(lab, cluster, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    command = (
        "cat ../../../run.json; echo gpu$CUDA_VISIBLE_DEVICES threads$OMP_NUM_THREADS; "
        "until test -e experiments/go -o ! -e task.md; do sleep 0.1; done"
    )
    script = [together(WRITE, propose()), run_after(command)]
    settings = lab.serve(script * 2).settings(experiments=2, workers=2, ray=cluster.address)
    logs = [lab.folder.record(number) / "log.txt" for number in (1, 2)]
    with ThreadPoolExecutor() as pool:
        search = pool.submit(runner.start, "research", str(lab.table), settings)
        try:
            while not all(log.exists() and "gpu0" in log.read_text() for log in logs):
                assert not search.done(), search.result()
                time.sleep(0.05)
            node = next(iter(cluster.worker_nodes))  # Each has one GPU, and so one worker.
            raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
            module = "socratic.experiments.search.worker"
            (worker,) = [e for e in raylet.children(True) if module in command_of(e)]
            family = [worker, *worker.children(recursive=True)]
            cluster.remove_node(node, allow_graceful=False)
            wait_for_end_of(family)
        finally:
            (lab.folder.experiments / "go").touch()
    assert [each["status"] for each in search.result()["experiments"]] == ["scored"] * 2
    assert [each["attempts"] for each in lab.events("experiment")] == [1, 1]
    assert len(lab.requests("socrates")) == 2
    assert all("threads2" in log.read_text() for log in logs)
    assert "CPUs: 2;" in lab.prompts("scientist")[0] and "GPU: 1 x" in lab.prompts("scientist")[0]
    assert all("Permission denied" in log.read_text() for log in logs)


def test_an_address_without_a_cluster_is_refused_at_once(bench, lab, ray_installed):
    bench.write('tasks = ["line"]')
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{silent.getsockname()[1]}", "local"):
            assert f"Cannot use a Ray cluster at {address}" in bench.run("--ray", address, code=2)
            with pytest.raises(InputError, match="Cannot use a Ray cluster"):
                lab.serve().research(ray=address)
