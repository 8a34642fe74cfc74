"""Notes, exclusions and stops, sent to runs that are live, waiting, killed or finished."""

import json
import os
import pty
import signal
import subprocess
import sys
import threading

import crashing
import pandas as pd
import pytest
from lab import (
    APPROVED,
    OK,
    WRITE,
    bash,
    call,
    propose,
    run,
    run_after,
    together,
    until,
    write_table,
)
from langgraph.checkpoint.memory import InMemorySaver
from report.scripts import Script

import socratic
from socratic import build_research_graph
from socratic.agents.review.memory import PLAN, recall
from socratic.api import runner, steering
from socratic.cli import main
from socratic.models.history import Viewer
from socratic.run.errors import InputError
from socratic.run.prompts import notice
from socratic.run.result import read_result
from socratic.web import downloads

NOTE = "Never use <the> column z."
ASK = call("ask_human", question="Which unit?")


def replies(*script):
    """A role's replies in order. A function among them is called, and gives the reply."""
    left = list(script)

    def respond(request):
        reply = left.pop(0) if len(left) > 1 else left[0]
        return reply() if callable(reply) else reply

    return respond


def during(action, reply):
    """A reply that arrives only after the person has done something."""
    return lambda: (action(), reply)[1]


@pytest.fixture
def tell(lab):
    return lambda: steering.tell(lab.folder, NOTE)


@pytest.fixture
def task(lab):
    write_table(lab.root / "task" / "train.csv")
    write_table(lab.root / "task" / "test.csv", 10, labelled=False, first=1000)
    return lab.root / "task"


@pytest.fixture
def command(lab, capsys):
    def run_command(name, *arguments):
        assert main([name, str(lab.out), *arguments, "--json"]) == 0
        printed = capsys.readouterr()
        return json.loads(printed.out), printed.err

    return run_command


def stop_when(lab, condition):
    thread = threading.Thread(target=lambda: (until(condition), steering.stop(lab.folder)))
    thread.start()
    lab.callback(thread.join)
    return thread


def counts(lab, role):
    return [prompt.count(NOTE) for prompt in lab.prompts(role)]


@pytest.mark.parametrize("speaker", ["socrates", "scientist"])
def test_a_note_voids_an_approval_and_outlasts_the_session(lab, tell, speaker):
    first = during(tell, run(2)) if speaker == "scientist" else run(2)
    lab.serve(
        replies(WRITE, propose(), first, propose("Without z."), run(3), propose(), run(4)),
        replies(during(tell, APPROVED) if speaker == "socrates" else APPROVED, APPROVED),
    )
    result = lab.research(experiments=2, experiments_per_session=1)
    assert lab.outputs("run_experiment")[0].startswith("Refused: there is no unspent approval")
    assert [each["session"] for each in result["experiments"]] == [1, 2]
    assert result["experiments"][0]["hypothesis"] == "Without z."
    assert counts(lab, "scientist") == [0, 0, int(speaker == "socrates"), 1, 1, 1, 1]
    assert counts(lab, "socrates") == [0, 1, 1]
    assert "approval is void" in lab.prompts("scientist")[3]
    assert [event["text"] for event in lab.events("told")] == [NOTE]
    assert "Never use &lt;the&gt; column z." in lab.folder.report.read_text()


def test_a_note_is_taken_once_though_its_step_dies(lab, tell):
    def die(event):
        if event["kind"] == "told":
            raise KeyboardInterrupt

    lab.serve(replies(during(tell, WRITE), WRITE, propose(), run()))
    result = runner.start("research", str(lab.table), lab.settings(), runner.Audience(die))
    assert result["status"] == "interrupted"
    steering.tell(lab.folder, "A second note.")
    assert [event["text"] for event in lab.events("told")] == [NOTE, "A second note."]
    assert lab.resume()["status"] == "finished"
    assert [event["text"] for event in lab.events("told")] == [NOTE, "A second note."]
    assert counts(lab, "scientist") == [0, 1, 1, 1] and counts(lab, "socrates") == [1]


def test_the_scientist_cannot_finish_before_it_has_read_a_note(lab, tell):
    finish = call("finish", summary="Done.")
    lab.serve(replies(finish, during(tell, finish), finish))
    assert lab.research()["reason"] == "finish"
    assert counts(lab, "scientist") == [0, 0, 1]


def test_a_note_outlasts_condensing(lab, tell):
    noise = [bash(f"seq {number} 900") for number in range(8)]
    lab.serve(replies(during(tell, WRITE), *noise, propose(), run()), context=4500)
    assert lab.research()["status"] == "finished"
    assert "condensed to fit" in lab.prompts("scientist")[-1]
    assert set(counts(lab, "scientist")[1:]) == {1}

    plans = [{"speaker": "scientist", "text": "x" * 900, "gist": f"{PLAN}{n}"} for n in range(99)]
    shown = recall([notice(NOTE) | {"pinned": True}, *plans], 9000, Viewer("socrates", "m", {}))
    assert len(shown) < 12 and shown[0]["text"].startswith(NOTE)


def test_all_three_in_a_dialogue_get_a_note_and_plato_judges_again(lab, tell):
    lab.serve(
        socrates=[call("final_answer", answer="4")],
        scientist=[call("final_answer", answer="four")],
        proofreader=replies(during(tell, OK), "The note forbids that.", OK),
    )
    assert lab.ask("Two and two?")["answer"] == "four"
    assert counts(lab, "proofreader") == [0, 1, 1] and counts(lab, "scientist") == [1]
    lab.resume("And three?")
    assert counts(lab, "socrates") == [0, 1]


def test_an_exclusion_reaches_a_live_run(lab):
    def exclude():
        steering.exclude(lab.folder, 1, "It leaks.")

    lab.serve(replies(WRITE, propose(), run(3), during(exclude, propose()), run(2)))
    result = lab.research(experiments=2)
    assert result["best"] == 2 and "clean estimate" not in str(result["warnings"])
    assert [each["excluded"] for each in result["experiments"]] == ["It leaks.", None]
    assert "It leaks." in lab.prompts("scientist")[-1] and "It leaks." in lab.prompts("socrates")[1]
    assert "does not beat" not in lab.outputs("run_experiment")[1]
    assert "| 1 | 1 | excluded |" in (lab.folder.experiments / "overview.md").read_text()


def test_an_exclusion_holds_for_a_result_that_was_shown_but_not_stored(lab, task):
    def die(event):
        if event["kind"] == "experiment":
            raise KeyboardInterrupt

    lab.serve([WRITE, propose(), run(3), propose(), run(1)])
    runner.start("research", str(task), lab.settings(experiments=2), runner.Audience(die))
    steering.exclude(lab.folder, 1, "It leaks.")
    assert lab.resume()["delivered"]["experiments"] == {"2": 1}
    assert "model.py 1" in lab.folder.predictor.read_text()


def test_an_ended_run_on_any_checkpointer_delivers_again_without_a_model(lab, task, command):
    lab.serve([WRITE, propose(), run(3), propose(), run(1), propose(), run(0)])
    graph, config = build_research_graph(InMemorySaver()), {"configurable": {"thread_id": "t"}}
    graph.invoke({"task": str(task)}, config, context=lab.settings(experiments=2))
    requests, before = len(lab.server.requests), lab.folder.submission.read_text()

    result, said = command("exclude", "1", "--why", "It leaks.")
    assert (result["status"], result["best"], result["refit"]) == ("finished", 2, True)
    assert "built on it, and still count: 2." in said and "no longer a clean estimate" in said
    assert lab.folder.submission.read_text() != before
    assert "model.py 1" in lab.folder.predictor.read_text()

    result, _ = command("exclude", "2")
    assert (result["status"], result["best"], result["submission"]) == ("failed", None, None)
    assert not lab.folder.submission.exists() and not lab.folder.best.exists()
    assert len(lab.server.requests) == requests

    result = graph.invoke({}, config, context=lab.settings(experiments=3))["result"]
    assert result["best"] == 3 and "no longer a clean estimate" in str(result["warnings"])
    assert len(lab.events("excluded")) == 2 and "It leaks." in lab.prompts("scientist")[-1]


def test_an_excluded_experiment_leaves_the_ensemble_and_the_predictor(lab, task):
    lab.serve([WRITE, propose(), run(2), propose(), run(4.2)])
    assert set(lab.research(task, experiments=2)["delivered"]["experiments"]) == {"1", "2"}
    assert steering.exclude(lab.folder, 2)["delivered"]["experiments"] == {"1": 1}
    rows = pd.DataFrame({"id": [1], "x": [10.0]})
    assert socratic.predict(lab.out, rows)["y"].tolist() == [20]
    steering.exclude(lab.folder, 1)
    with pytest.raises(InputError, match="no scored experiment"):
        socratic.predict(lab.out, rows)


def test_a_kill_during_an_exclusion_leaves_nothing_of_the_excluded_model(lab, task):
    lab.serve([WRITE, propose(), run(3), propose(), run(-9)]).research(task, experiments=2)
    process = crashing.start(
        crashing.by_a_command_killed_at_a_refit, ["exclude", str(lab.out), "1"]
    )
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert not lab.folder.submission.exists() and not lab.folder.predictor.exists()
    assert list(downloads.available(lab.folder, read_result(lab.folder))) == ["report"]
    assert lab.resume()["delivered"]["experiments"] == {"2": 1}


def test_a_stop_cuts_the_refit_short_and_a_resume_makes_it(lab, task, monkeypatch):
    monkeypatch.setattr("socratic.nodes.wrap_up._SECONDS_TO_DELIVER", -1)
    stop = during(lab.folder.stop_request.touch, propose())
    lab.serve(replies(WRITE, propose(), run(), stop))
    result = lab.research(task, experiments=2)
    assert (result["reason"], result["refit"]) == ("stopped", False)
    assert lab.folder.submission.exists() and "stopped first" in str(result["warnings"])
    result = lab.resume(experiments=1)
    assert result["refit"] and "stopped first" not in str(result["warnings"])


def test_an_exclusion_during_the_delivery_is_not_missed(lab, task):
    def exclude(event):
        if event["kind"] == "note" and "experiment 1 again" in event["text"]:
            steering.exclude(lab.folder, 1)

    lab.serve([WRITE, propose(), run(3), propose(), run(1)])
    settings = lab.settings(experiments=2)
    assert runner.start("research", str(task), settings, runner.Audience(exclude))["best"] == 2
    assert "model.py 1" in lab.folder.predictor.read_text()


def test_in_a_tree_a_parent_is_excluded_while_the_person_reviews_its_child(lab, command):
    lab.serve([WRITE, propose(), run(3), propose("A child."), WRITE, propose("A draft."), run(2)])
    lab.research(search="tree", drafts=1, experiments=2, advisor="human")
    assert "A child." in lab.resume(APPROVED)["question"]
    command("exclude", "1")
    assert "A draft." in lab.resume(APPROVED)["question"]
    result = lab.resume(APPROVED)
    assert (result["best"], result["experiments"][1]["parents"]) == (2, [])


def test_a_fork_keeps_the_notes_and_its_own_exclusions(lab, tell):
    def exclude():
        steering.exclude(lab.folder, 1, "First.")

    later = during(exclude, propose("Not in the fork."))
    lab.serve(replies(WRITE, propose(), run(3), later, run(1), propose(), run(2)))
    lab.research(experiments=2)
    tell()
    steering.exclude(lab.folder, 2, "Second.")
    result = runner.fork(lab.out, 1, {"out": str(lab.root / "fork")})
    assert [each["excluded"] for each in result["experiments"]] == ["First.", None]
    assert counts(lab, "scientist")[-1] == counts(lab, "socrates")[-1] == 1
    assert "Not in the fork." not in lab.prompts("scientist")[-1]


SLOW = "touch started; sleep 600"
STOPPED_IN = {
    "experiment": run_after(SLOW),
    "tool": together(bash(SLOW), bash("touch later")),
    "request": {"content": "Late.", "delay": 600},
    "back-off": {"status": 429, "headers": {"Retry-After": "600"}},
}


@pytest.mark.parametrize("place", STOPPED_IN)
def test_a_stop_cuts_a_wait_short_and_the_resume_keeps_session_and_approval(lab, task, place):
    lab.serve([WRITE, propose(), run(2), propose("Second."), STOPPED_IN[place], run(3)])
    started, in_command = lab.folder.workspace / "started", place in ("experiment", "tool")
    thread = stop_when(lab, started.exists if in_command else lambda: len(lab.server.requests) > 6)
    result = lab.research(task, experiments=2)
    thread.join()
    assert (result["status"], result["reason"], result["best"]) == ("finished", "stopped", 1)
    assert len(result["experiments"]) == 1 and lab.folder.submission.exists()
    assert not (lab.folder.workspace / "later").exists() and not lab.events("message")

    result = lab.resume()
    assert (result["reason"], result["best"]) == ("experiments", 2)
    assert len(lab.events("session")) == 1 and len(lab.requests("socrates")) == 2


def test_a_stopped_dialogue_goes_on(lab):
    lab.serve(socrates=[together(bash(SLOW), ASK), call("final_answer", answer="4")])
    thread = stop_when(lab, (lab.folder.workspace / "started").exists)
    assert lab.ask("Two and two?")["reason"] == "stopped"
    thread.join()
    assert lab.resume()["answer"] == "4"


def test_a_waiting_run_is_steered_and_still_takes_its_answer(lab, task, command):
    lab.serve([WRITE, propose(), run(3), propose(), run(1), ASK, propose(), run(0)])
    lab.research(task, experiments=3)
    assert command("tell", NOTE)[0]["status"] == "waiting"
    assert command("exclude", "1")[0]["best"] == 2
    result, _ = command("stop")
    assert (result["reason"], result["best"]) == ("stopped", 2) and lab.folder.submission.exists()
    assert lab.resume()["question"] == "Which unit?"
    assert "no longer a clean estimate" in command("exclude", "2")[1]
    assert lab.resume("Metres.")["best"] == 3
    assert counts(lab, "scientist")[-2:] == [1, 1] and len(lab.events("told")) == 1


def test_a_run_that_asks_in_a_terminal_is_answered_and_stopped_from_elsewhere(lab, command):
    lab.serve(socrates=[ASK, call("ask_human", question="Which year?")])
    ours, theirs = pty.openpty()
    arguments = [sys.executable, "-m", "socratic", "ask", "How far?", "--quiet", *lab.flags()]
    process = subprocess.Popen(arguments, stdin=theirs, stdout=theirs, stderr=theirs)
    for end in (process.wait, process.kill, lambda: os.close(ours), lambda: os.close(theirs)):
        lab.callback(end)
    until(lambda: lab.events("question"))
    answer = ["--answer", "Metres.", "--file", str(lab.root / "table.csv")]
    assert main(["resume", str(lab.out), *answer]) == 2  # The file is not there yet.
    assert lab.table.exists() and "has your answer" in command("resume", *answer)[1]
    until(lambda: read_result(lab.folder)["question"] == "Which year?")
    assert "Metres.\n\nFiles: data/table.csv" in lab.prompts("socrates")[1]
    assert command("stop")[0]["reason"] == "stopped"
    assert process.wait(60) == 1


def test_a_descendant_that_is_still_on_a_worker_is_named(tmp_path):
    tree = Script(tmp_path).start().experiment(1, 0.2, parents=[]).experiment(2, 0.3, parents=[])
    tree.experiment(3, 0.1, parents=[1]).say("excluded", id=3, why="It leaks.")
    tree.say("launch", id=4, parents=[2]).say("launch", id=5, parents=[3])
    assert steering.descendants(tree.folder, 1) == [5]


def test_bad_steering_is_refused_and_leaves_nothing(lab, capsys):
    lab.serve([WRITE, propose(), run()]).research()
    for arguments, cause in [
        (["tell", lab.out, " "], "empty"),
        (["tell", lab.out, "x" * 2001], "limit is 2,000"),
        (["exclude", lab.out, 2], "no result of an experiment 2"),
        (["stop", lab.root], "not a run folder"),
    ]:
        assert main(list(map(str, arguments))) == 2 and cause in capsys.readouterr().err
    assert not lab.folder.inbox.exists()
