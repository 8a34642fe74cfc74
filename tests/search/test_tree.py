"""Tree searches through the real graph and real workers. The models are scripted."""

import io
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from crashing import wait_for_end_of
from lab import FINISH, WRITE, Lab, bash, call, propose, run, together

from socratic.api import runner, steering
from socratic.report.status import Status
from socratic.report.terminal import Terminal
from socratic.run.transcript import read_events

# Agents' code can read `experiments/`, so a test lets an experiment end with a file there.
# Its refit, which has no `task.md`, does not wait.
WAIT = "echo began; until test -e experiments/{} -o ! -e task.md; do sleep 0.05; done; "


def session(name, command):
    work = together(bash(f"ls *.mark; touch {name}.mark"), WRITE, propose(f"Idea {name}."))
    last = re.search(r"python model\.py \S+$", command)
    predict = {"predict": last[0]} if last else {}
    return [work, call("run_experiment", command=command, **predict)]


def in_turn(*replies):
    """A Scientist. A function among its replies is called on the way."""
    waiting = list(replies)

    def scientist(request):
        while callable(reply := waiting.pop(0)):
            reply()
        return reply

    return scientist


def number_task(lab):
    """A task that needs no table, so nothing is reproduced or refitted. Its score is in `n`."""
    (task := lab.root / "task").mkdir()
    (task / "description.md").write_text("Write a large number to n.")
    return task


def search(lab, **settings):
    scoring = {"score_command": "cat n", "maximize": True, "target": None, "metric": None}
    return lab.research(number_task(lab), **scoring | settings)


def wait_for_start(lab, *numbers):
    logs, deadline = [lab.folder.record(n) / "log.txt" for n in numbers], time.monotonic() + 120
    while not all(log.exists() and "began" in log.read_text() for log in logs):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def briefings(lab):
    return list(dict.fromkeys(r["messages"][1]["content"] for r in lab.requests("scientist")))


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """Experiment 1 outlasts the others. 2 fails and is mended, and 3 builds on it."""
    with Lab(tmp_path_factory.mktemp("tree")) as lab, pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
        gpu = "echo gpu$CUDA_VISIBLE_DEVICES; ls ../../001/workspace; "
        lab.serve(
            [
                *session("a", gpu + WAIT.format("003/score.txt") + "python model.py 2"),
                *session("b", "echo broken; exit 1"),
                run(),  # The approval is spent.
                *session("c", gpu + "python model.py 3"),
            ]
        )
        lab.result = lab.research(experiments=3, workers=2, drafts=2)
        lab.briefings, lab.heard = briefings(lab), lab.prompts("socrates")
        yield lab


def test_experiments_run_side_by_side_each_under_its_own_approval(searched):
    experiments = searched.result["experiments"]
    assert [(e["id"], e["parents"], e["approved"], e["status"]) for e in experiments] == [
        (1, [], True, "scored"),
        (2, [], True, "scored"),
        (3, [2], True, "scored"),
    ]
    endings = [(e["id"], e["attempts"]) for e in searched.events("experiment")]
    assert endings == [(2, 1), (2, 2), (3, 1), (1, 1)]
    assert len(searched.heard) == 3 and experiments[1]["reproduced"]
    assert searched.result["best"] == 2  # It ties with 3, and ended first.
    # Experiment 1 began before there was a best, and is compared with the best at its end.
    assert experiments[0]["within_noise"] is False
    assert "in experiment 2" in (searched.folder.record(1) / "score.txt").read_text()


def test_each_experiment_has_its_parents_files_its_own_workspace_and_its_own_gpu(searched):
    marks = [
        [p.name for p in sorted(searched.folder.record(n).glob("code/*.mark"))] for n in (1, 2, 3)
    ]
    assert marks == [["a.mark"], ["b.mark"], ["b.mark", "c.mark"]]
    first, third = ((searched.folder.record(n) / "log.txt").read_text() for n in (1, 3))
    assert "gpu4" in first and "gpu6" in third and "Permission denied" in third
    assert not list(searched.folder.workers.glob("*/workspace"))


def test_both_agents_know_what_is_running_and_what_the_session_is_for(searched):
    _, draft, mend, improve = searched.briefings
    assert "Write a draft" in draft and "Experiment 1, a draft: Idea a." in draft
    assert "Mend experiment 2" in mend and "broken" in mend and "2 attempt(s)" in mend
    assert "Improve on experiment 2" in improve
    latest = searched.heard[-1].rpartition("Session 4 begins")[2]
    assert "improve on experiment 2" in latest and "- Experiment 1: Idea a." in latest
    assert "model.py" not in latest  # It is as the parent had it.


def test_the_terminal_shows_each_worker_and_the_report_draws_the_tree(searched):
    events, screen, status = read_events(searched.folder.transcript), io.StringIO(), Status()
    terminal, lines = Terminal(screen), []
    for event in events:
        terminal.show(event)
        status.update(event)
        lines.append([re.sub(r"\d+\S* ?s · ", "", line) for line in status.workers()])
    assert ["worker 1 · experiment 1 · Idea a.", "worker 2 · experiment 3 · Idea c."] in lines
    assert lines[-1] == []
    assert "Session 3: mend experiment 2" in screen.getvalue()
    page = searched.folder.report.read_text()
    assert page.count('class="node ') == 3 and page.count('class="edge') == 1
    cards = page.split("<article")[1:]
    assert [re.search(r"Experiment (\d)", card)[1] for card in cards] == ["1", "2", "3"]
    assert all(f"Idea {name}." in card for name, card in zip("abc", cards, strict=True))
    assert "Code, against experiment 2" in cards[2] and "Attempt 1 failed" in cards[1]


def test_a_fork_runs_again_what_was_running_and_forgets_what_came_later(
    searched, tmp_path, workers_in_threads
):
    with Lab(tmp_path) as lab:
        lab.serve(session("d", "python model.py 1"))
        result = runner.fork(searched.out, 2, lab.values())
    assert [(e["id"], e["hypothesis"], e["parents"]) for e in result["experiments"]] == [
        (1, "Idea a.", []),
        (2, "Idea b.", []),
        (3, "Idea d.", [2]),
    ]
    assert len(lab.requests("socrates")) == 1 and "Idea c." not in lab.prompts("socrates")[0]


def test_a_linear_run_goes_on_as_a_tree_under_a_score_command(lab, workers_in_threads):
    lab.serve(
        in_turn(
            *session("a", "echo 1 > n"),
            *session("b", WAIT.format("go") + "echo $(($(cat n) + 1)) > n"),
            lambda: (lab.folder.experiments / "go").touch(),
            together(FINISH, FINISH),
        )
    )
    assert "side by side" not in str(search(lab)["warnings"])
    result = lab.resume(experiments=9, workers=2, drafts=1)
    # It was still running when the Scientist finished, and was waited for.
    assert [(e["validation"], e["parents"]) for e in result["experiments"]] == [(1, []), (2, [1])]
    assert result["reason"] == "finish" and (lab.folder.best / "n").read_text() == "2\n"
    assert "If the score is a time" in str(result["warnings"])


def test_an_unreviewed_failure_is_not_mended_under_socrates(lab, workers_in_threads):
    retry = call("run_experiment", command="true")
    lab.serve([*session("a", "exit 1"), FINISH, retry, *session("b", "true")])
    search(lab, search="tree", advisor="none", score_command="echo 1")
    changes = {"out": str(lab.root / "fork"), "advisor": "socrates", "experiments": 2}
    result = runner.fork(lab.out, 1, changes)
    ran = [(each["status"], each["approved"]) for each in result["experiments"]]
    assert ran == [("failed", False), ("scored", True)]


def test_the_budget_of_time_ends_every_worker(tmp_path, workers_in_threads):
    for seconds in (2, 8, 32):  # On a busy machine, a short budget can end before both launches.
        (root := tmp_path / str(seconds)).mkdir()
        with Lab(root) as lab:
            lab.serve([*session("a", "sleep 600"), *session("b", "sleep 600")])
            result = search(lab, experiments=9, workers=2, hours=seconds / 3600)
            faults = [each["fault"] for each in lab.events("experiment")]
        assert result["reason"] == "hours"
        if len(faults) == 2:
            break
    assert ["time limit" in fault for fault in faults] == [True, True]


def test_a_note_voids_retries_and_an_exclusion_ends_its_childs_session(lab, workers_in_threads):
    lab.serve(
        in_turn(
            *session("a", "echo 1 > score.txt"),
            *session("b", WAIT.format("go") + "exit 1"),
            lambda: steering.tell(lab.folder, "Use no loop."),
            lambda: steering.exclude(lab.folder, 1),
            lambda: (lab.folder.experiments / "go").touch(),
            bash("true"),
            *session("c", "echo 2 > score.txt"),
        )
    )
    result = search(lab, experiments=3, workers=2, drafts=2, score_command=None)
    moves = [(e["move"]["kind"], *e["move"]["parents"]) for e in lab.events("session")]
    assert moves == [("draft",), ("draft",), ("improve", 1), ("draft",)]
    assert [e["status"] for e in result["experiments"]] == ["scored", "failed", "scored"]
    assert result["best"] == 3


@pytest.mark.parametrize("how", ["Ctrl-C", "stop"])
def test_ctrl_c_and_stop_leave_nothing_running_and_lose_no_approval(lab, how, workers_in_threads):
    command = WAIT.format("go") + "echo 3 > n"
    lab.serve([*session("a", command), *session("b", command)])
    flags = [*lab.flags(score_command="cat n", experiments=2, workers=2), "--maximize"]
    arguments = [sys.executable, "-m", "socratic", "research", number_task(lab), *flags]
    with subprocess.Popen(
        arguments, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    ) as process:
        try:
            wait_for_start(lab, 1, 2)
            family = psutil.Process(process.pid).children(recursive=True)
            if how == "stop":
                assert steering.stop(lab.folder)["reason"] == "stopped"
            else:
                process.send_signal(signal.SIGINT)
            assert process.wait(60) == (1 if how == "stop" else 130)
        finally:
            process.kill()
    wait_for_end_of(family)
    (lab.folder.experiments / "go").touch()
    result = lab.resume(workers=1)  # Only these workers are threads.
    assert [(e["status"], e["approved"]) for e in result["experiments"]] == [("scored", True)] * 2
    assert len(lab.requests("socrates")) == 2


def test_a_stop_delivers_an_experiment_that_ended_before_an_earlier_one(lab):
    lab.serve([*session("a", "sleep 600"), *session("b", "echo 3 > n")])
    status, seen = Status(), []

    def stop_at_a_result(event):
        status.update(event)
        seen.append(status.doing)
        if event["kind"] == "experiment":
            lab.folder.stop_request.touch()

    scoring = {"score_command": "cat n", "maximize": True, "target": None, "metric": None}
    settings = lab.settings(experiments=2, workers=2, **scoring)
    audience = runner.Audience(stop_at_a_result)
    result = runner.start("research", str(number_task(lab)), settings, audience)
    assert (result["status"], result["reason"], result["best"]) == ("finished", "stopped", 2)
    assert "delivering" in seen[-1]


def test_a_killed_worker_is_a_failed_attempt_and_a_fork_can_begin_during_its_mending(lab, request):
    def kill_second_worker():
        wait_for_start(lab, 2)
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):  # One of an earlier test may be ending.
                if any(file.path.endswith("002/lock") for file in child.open_files()):
                    child.kill()

    lab.serve(
        [
            *session("a", WAIT.format("002/log.1.txt") + "echo 2 > n"),
            *session("b", WAIT.format("never")),
            call("run_experiment", command=WAIT.format("001/score.txt") + "echo 3 > n"),
        ]
    )
    with ThreadPoolExecutor() as pool:
        killed = pool.submit(kill_second_worker)
        result = search(lab, experiments=2, workers=2, experiment_timeout=120)
    killed.result()
    assert "Its worker was lost" in lab.events("experiment")[0]["fault"] and result["best"] == 2

    request.getfixturevalue("workers_in_threads")
    fork = runner.fork(lab.out, 1, {"out": str(lab.root / "fork")})
    assert fork["experiments"] == result["experiments"] and len(lab.requests("socrates")) == 2
    assert "was lost" in (lab.root / "fork/experiments/002/score.1.txt").read_text()
