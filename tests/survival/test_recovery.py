"""Damage that a run must outlive: a killed fork, a cut transcript, a full disk, a bad delivery."""

import json
import shutil
import subprocess
import sys

import crashing
import pytest
from lab import WRITE, bash, call, propose, run, run_after, write_table

from socratic import InputError
from socratic.api import runner
from socratic.cli import main


@pytest.fixture
def task(lab):
    write_table(lab.root / "task" / "train.csv")
    write_table(lab.root / "task" / "test.csv", rows=20, labelled=False, first=1000)
    return lab.root / "task"


def test_a_killed_fork_is_no_run_and_can_be_repeated(lab):
    lab.serve([WRITE, propose(), run(2), propose(), run()]).research()
    (lab.root / "fork").mkdir()
    (lab.root / "fork" / "notes.txt").write_text("mine")
    arguments = ["fork", str(lab.out), "--after", "1", "--out", "fork"]
    process = crashing.start(crashing.by_a_fork_that_is_killed, arguments)
    process.join()
    assert process.exitcode == -9
    with pytest.raises(InputError, match="Fork again"):
        runner.resume("fork")
    assert runner.fork(lab.out, 1, {"out": "fork", "experiments": 2})["best"] == 2
    assert (lab.root / "fork" / "notes.txt").read_text() == "mine"
    with pytest.raises(InputError, match="already holds a run"):
        runner.fork(lab.out, 1, {"out": "fork"})


@pytest.mark.parametrize(("kept", "zeros"), [(0, False), (0.6, False), (0.6, True), (0.999, False)])
def test_a_cut_transcript_loses_no_score_question_or_ending(lab, capsys, kept, zeros):
    def cut():
        whole = lab.folder.transcript.read_bytes()
        rest = whole[: int(len(whole) * kept)]
        lab.folder.transcript.write_bytes(rest.ljust(len(whole), b"\0") if zeros else rest)

    lab.serve([WRITE, propose(), run(3), call("ask_human", question="Go?"), propose(), run(2)])
    lab.research(experiments=2)
    cut()
    assert main(["show", str(lab.out)]) == 0
    if kept and not lab.folder.transcript.read_bytes().endswith(b"\n"):
        assert "ends in mid-line" in capsys.readouterr().out
    assert lab.resume()["question"] == "Go?"
    whole = lab.resume("Go.")
    assert (whole["status"], whole["best"], len(whole["experiments"])) == ("finished", 1, 2)
    assert "transcript has lost" in str(whole["warnings"])
    cut()
    again = lab.resume()
    assert (again["status"], again["experiments"]) == ("finished", whole["experiments"])
    assert main(["show", str(lab.out)]) == main(["report", str(lab.out)]) == 0
    assert "transcript has lost" in capsys.readouterr().out
    assert len(lab.requests("scientist")) == 6
    assert runner.fork(lab.out, 1, {"out": "fork", "experiments": 1})["best"] == 1


# The size is bounded, since a resumed run's refit repeats the command on the real disk.
FILL = run_after("head -c 64000000 /dev/zero > huge.log")


def research_on_a_small_disk(lab, task, search, then):
    """Run on a disk of 60 MB, which is at `disk/` only for the shell commands in `then`."""
    (disk := lab.root / "disk").mkdir()
    mount = f"mount -t tmpfs -o size=60m none {disk}"
    if not shutil.which("unshare") or subprocess.call(["unshare", "-Urm", "sh", "-c", mount]):
        pytest.skip("needs a user namespace, to mount a small disk")
    flags = lab.flags(target="y", metric="rmse", experiments=1, out=disk / "run", search=search)
    command = [sys.executable, "-m", "socratic", "research", task, *flags, "--json"]
    script = f'{mount} && "$@"; {then}'
    return subprocess.run(
        ["unshare", "-Urm", "sh", "-c", script, "sh", *command], capture_output=True, timeout=170
    )


@pytest.mark.parametrize("search", ["linear", "tree"])
def test_a_full_disk_stops_the_run_with_nothing_deleted_and_it_resumes(lab, task, search):
    lab.serve([WRITE, propose(), FILL])
    keep = f"find disk -name huge.log -print -delete >&2 && cp -a disk/run {lab.out}"
    done = research_on_a_small_disk(lab, task, search, keep)
    assert "is full. Free some space, then resume." in json.loads(done.stdout)["error"]
    assert b"workspace/huge.log" in done.stderr
    result = lab.resume()
    assert (result["status"], result["best"]) == ("finished", 1)
    assert len(lab.requests("socrates")) == 1


@pytest.mark.parametrize("search", ["linear", "tree"])
def test_an_experiment_that_fills_the_disk_twice_is_a_failed_attempt(lab, task, search):
    lab.serve([WRITE, propose(), FILL, run()])
    resume = 'find disk -name huge.log -delete; "$1" -m socratic resume disk/run --json'
    done = research_on_a_small_disk(lab, task, search, f"{resume}; {resume} > last.json")
    assert done.stdout.count(b"is full. Free some space") == 2
    assert json.loads((lab.root / "last.json").read_text())["best"] == 1
    assert "The disk filled up twice" in lab.prompts("scientist")[3]


@pytest.mark.parametrize(
    ("broken", "submitted"),
    [
        ("tasks.sealing.user_format.deliver", False),
        ("experiments.delivery.member.refit", True),
    ],
)
def test_a_fault_in_delivery_is_a_warning_and_a_resume_delivers(lab, task, broken, submitted):
    lab.serve([WRITE, propose(), run()])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"socratic.{broken}", lambda *_: {}["000201"])
        result = lab.research(task)
    assert (result["status"], result["best"]) == ("finished", 1)
    assert result["experiments"][0]["holdout"] and "000201" in str(result["warnings"])
    assert bool(result["submission"]) == lab.folder.submission.exists() == submitted
    assert lab.resume()["refit"] and len(lab.requests("scientist")) == 3


def test_an_analyst_gets_the_file_that_it_asked_for(lab):
    asking, answer = call("ask_human", question="The file?"), call("final_answer", answer="4")
    lab.serve(socrates=[asking, bash("cat data/n.txt"), answer]).ask("What is in it?")
    (lab.root / "n.txt").write_text("four")
    with pytest.raises(InputError, match="no readable file"):
        lab.resume("Here.", file=["missing.txt"])
    assert main(["resume", str(lab.out), "--answer", "Here.", "--file", "n.txt"]) == 0
    assert "data/n.txt" in lab.prompts("socrates")[1] and lab.outputs("bash") == ["four"]
