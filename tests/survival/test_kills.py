import multiprocessing
import os
import signal
import subprocess
import sys
from importlib.util import find_spec

import crashing
import pytest
from lab import FINISH, WRITE, Lab, bash, call, propose, run, run_after, until
from services import require

from socratic import InputError
from socratic.agents.journal import read_marks
from socratic.api import steering
from socratic.cli import main
from socratic.run.result import read_result

KILLS = int(os.environ.get("KILLS", 12))  # KILLS=200 is the full test.


def test_a_run_survives_kills_at_random_moments(tmp_path):
    kills = seed = 0
    while kills < KILLS:
        with Lab(tmp_path / str(seed)) as lab:
            arguments = (str(lab.table), crashing.serve(lab))
            signals = (signal.SIGKILL, signal.SIGKILL, signal.SIGINT)
            kills += crashing.kill_until_done(lab, crashing.by_runner, arguments, seed, signals)
        seed += 1
    print(f"{kills} kills in {seed} runs")


def test_a_tree_search_survives_kills_at_random_moments(tmp_path):
    kills = seed = 0
    while kills < KILLS // 4:
        with Lab(tmp_path / str(seed)) as lab:
            arguments = (str(lab.table), crashing.serve_tree(lab))
            kills += crashing.kill_tree_until_done(lab, arguments, seed)
        seed += 1
    print(f"{kills} kills in {seed} runs")


def test_a_bare_graph_survives_kills_on_postgres(lab):
    url = os.environ.get("TEST_POSTGRES_URL")
    require(
        url and find_spec("psycopg"), "needs Postgres at TEST_POSTGRES_URL and the services group"
    )
    from langgraph.checkpoint.postgres import PostgresSaver

    with PostgresSaver.from_conn_string(url) as saver:
        saver.setup()
    arguments = (str(lab.table), crashing.serve(lab), url)
    assert crashing.kill_until_done(lab, crashing.by_bare_graph, arguments, seed=0) > 0


def test_a_live_run_refuses_a_second_process_and_a_cut_command_is_reported(lab):
    lab.serve([bash("echo once >> began; touch ready; sleep 600"), WRITE, propose(), run()])
    flags = lab.flags(target="y", metric="rmse", experiments=1)
    command = [sys.executable, "-m", "socratic", "research", lab.table, *flags]
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    lab.callback(process.wait)
    lab.callback(process.kill)
    until(lambda: (lab.folder.workspace / "ready").exists() or process.poll() is not None)
    assert read_result(lab.folder)["status"] == "running"
    with pytest.raises(InputError, match="Another process"):
        lab.resume()
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert lab.resume()["status"] == "finished"
    assert lab.outputs("bash")[0].startswith("Interrupted")
    assert (lab.folder.workspace / "began").read_text() == "once\n"


def test_a_killed_experiment_runs_again_under_its_approval_and_its_time_counts(lab, capsys):
    began = lab.folder.workspace / "began.log"
    command = f"test -e {began} || {{ touch began.log; sleep 600; }}"
    lab.serve([WRITE, propose(), run_after(command), FINISH])
    process = crashing.start(crashing.by_runner, str(lab.table), lab.settings().model_dump())
    lab.callback(process.kill)
    until(lambda: began.exists() and read_marks(lab.folder.journal)["seconds"] > 1)
    crashing.kill(process, signal.SIGKILL)
    assert main(["show", str(lab.out), "--json"]) == 0
    assert '"status": "interrupted"' in capsys.readouterr().out
    assert lab.resume()["experiments"][0]["approved"]
    assert len(lab.requests("socrates")) == 1
    assert lab.events("experiment")[0]["seconds"] - lab.events("call")[-1]["seconds"] > 1


@pytest.mark.parametrize("room", [40_000, 400_000, 1_500_000, 3_000_000])
def test_a_full_disk_is_a_clear_error_and_the_run_resumes(lab, room):
    crashing.serve(lab)
    flags = lab.flags(target="y", metric="rmse", **crashing.BUDGET)
    ours, theirs = multiprocessing.Pipe(duplex=False)
    with theirs:
        arguments = ["research", str(lab.table), *flags]
        process = crashing.start(crashing.by_command_on_a_full_disk, arguments, room, theirs)
    with ours, os.fdopen(ours.fileno(), closefd=False) as pipe:
        printed = pipe.read()
    process.join()
    assert process.exitcode == 1 and "Traceback" not in printed
    assert "is full" in printed
    assert lab.resume()["status"] == "finished"
    crashing.check(lab)


@pytest.mark.parametrize("how", ["kill", "kill, then a note", "stop"])
def test_an_experiment_that_was_cut_off_starts_again_from_its_files(lab, how):
    (repo := lab.root / "repo").mkdir()
    (repo / "lines").write_text("first\n")
    append = "echo second >> lines; test -e ~/began || { touch ~/began; sleep 600; }"
    experiment = call("run_experiment", command=append)
    lab.serve([propose(), experiment, *[propose()] * (how != "stop"), experiment])
    scoring = {"score_command": "wc -l < lines", "maximize": True, "target": None, "metric": None}
    settings = lab.settings(edit="lines", **scoring).model_dump()
    process = crashing.start(crashing.by_runner, str(repo), settings)
    lab.callback(process.kill)
    until((lab.folder.scratch / "home" / "began").exists)
    if how == "stop":
        steering.stop(lab.folder)
    crashing.kill(process, signal.SIGKILL)
    if "note" in how:
        steering.tell(lab.folder, "Keep it short.")
    assert lab.resume()["experiments"][0]["validation"] == 2
    assert lab.folder.patch.read_text().count("+second") == 1
