"""Run folders as a release stored them, with scripted models. They are never made again.

Each research run in STOPPED has scored "STORED first plan." after one round of questions, and has
proposed "STORED second plan.". Each experiment adds its number to the workspace's file `starts`.
The archive leaves out the `pip` scripts in `scratch/bin/`, which name the machine that made it.
"""

import json
import tarfile
from pathlib import Path

import pytest
from lab import APPROVED, bash, call, propose, run, run_after
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from socratic import build_research_graph
from socratic.api import runner
from socratic.cli import main

STORED = Path(__file__).parents[1] / "data" / "run-format-1.tar.gz"
STOPPED = STORED.with_name("stopped-runs-format-1.tar.xz")

FIRST_SCORE = 6.488848808195315
SECOND = run_after("echo 2 >> starts")
THIRD = [
    propose("New plan."),
    run_after("echo 3 >> starts", 4),
]
# By folder: its status, the person's answer, what the Scientist has yet to say, and how many
# replies Socrates has yet to give.
RESEARCH = {
    "killed-in-experiment": ("interrupted", None, THIRD, 1),
    "killed-at-socrates": ("interrupted", None, [SECOND, *THIRD], 2),
    "killed-at-proofreader": ("interrupted", None, ["An answer.", SECOND, *THIRD], 2),
    "killed-in-bash": ("interrupted", None, [SECOND, *THIRD], 1),
    "waiting-at-deadlock": ("waiting", "proceed", [SECOND, *THIRD], 1),
    "out-of-tokens": ("finished", None, [SECOND, *THIRD], 1),
    "finished": ("finished", None, THIRD, 1),
    "finished-with-rejection": ("finished", None, THIRD, 1),
}


def served(lab):
    """These scripts end with an experiment. Format 2's tests have the closing review."""
    return {"base_url": lab.server.url, "closing_review": False}


def unpack(path, name=""):
    with tarfile.open(path) as archive:
        wanted = [each for each in archive if each.name.startswith(name)]
        archive.extractall(members=wanted, filter="data")


@pytest.fixture
def opened(capsys):
    """Unpack a stopped run, show and report it, and return its result."""

    def open_run(name):
        unpack(STOPPED, name)
        assert main(["show", name]) == main(["report", name]) == 0
        assert "STORED" in capsys.readouterr().out
        assert "STORED" in Path(name, "report.html").read_text()
        assert main(["show", name, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return open_run


def starts(name):
    return Path(name, "workspace", "starts").read_text().split()


def check_three_experiments(lab, name, result):
    assert (result["status"], result["best"], result["refit"]) == ("finished", 2, True)
    assert [(each["hypothesis"], each["status"]) for each in result["experiments"]] == [
        (plan, "scored") for plan in ("STORED first plan.", "STORED second plan.", "New plan.")
    ]
    assert result["experiments"][0]["validation"] == FIRST_SCORE
    assert all(each["holdout"] for each in result["experiments"])
    assert len(Path(name, "submission.csv").read_text().splitlines()) == 11
    # A lone command, as the one that was killed, now runs in a fresh folder.
    assert starts(name) in (["1", "2", "3"], ["1", "3"]) and lab.server.malformed == []
    assert "could not be" not in str(result["warnings"])


def check_recall(lab, *more):
    memory = lab.prompts("socrates")[-1]
    for words in ("STORED first plan.", "6.48885", "STORED second plan.", "4.29077", *more):
        assert words in memory


def test_a_format_1_research_run_opens_resumes_and_forks(lab, capsys):
    unpack(STORED)
    assert main(["show", "research"]) == 0 and "May I go on?" in capsys.readouterr().out
    lab.serve([run(3)])
    result = runner.resume("research", served(lab), "Yes.")
    assert (result["status"], result["best"], result["refit"]) == ("finished", 2, True)
    assert [(e["approved"], e["rounds"]) for e in result["experiments"]] == [(True, 2), (True, 1)]
    assert result["experiments"][0]["validation"] == pytest.approx(7.011848585)
    assert all(each["holdout"] for each in result["experiments"])
    assert "STORED thought." in lab.prompts("scientist")[0]
    assert "STORED question?" in Path("research/report.html").read_text()

    plan = dict.fromkeys(("hypothesis", "methodology", "expected_outcome"), "Again.")
    lab.serve([call("propose_experiment", **plan), run(3)])
    assert runner.fork("research", 1, served(lab) | {"out": "fork"})["best"] == 2
    assert "STORED answer." in lab.prompts("socrates")[0] and lab.server.malformed == []


def test_a_format_1_dialogue_resumes(lab):
    unpack(STORED)
    lab.serve(socrates=[call("final_answer", answer="4")])
    result = runner.resume("dialogue", served(lab), "Ten.")
    assert result["answer"] == "4"
    assert [each["name"] for each in result["tool_calls"]] == ["python", "ask_human"]


@pytest.mark.parametrize("name", RESEARCH)
def test_a_stopped_research_run_goes_on_where_it_was(lab, opened, name):
    status, answer, script, reviews = RESEARCH[name]
    assert opened(name)["status"] == status
    lab.serve(script)
    changes = served(lab) | {"experiments": 3, "max_tokens": 2_000_000}
    result = runner.resume(name, changes, answer)
    check_three_experiments(lab, name, result)
    check_recall(lab, *["STORED rejected plan."] * (name == "finished-with-rejection"))
    assert (len(lab.requests("scientist")), len(lab.requests("socrates"))) == (len(script), reviews)
    assert result["experiments"][1]["approved"] == (name != "waiting-at-deadlock")
    if name == "killed-in-bash":
        assert Path(name, "workspace", "began").read_text() == "once\n"
        assert "Interrupted" in lab.prompts("scientist")[0]
    if name == "killed-at-proofreader":
        assert "What would the STORED second plan show?" in lab.prompts("scientist")[0]


def test_a_run_that_waits_for_a_human_advisor_takes_the_verdict(lab, opened):
    name = "waiting-for-advisor"
    assert "STORED second plan." in opened(name)["question"]
    lab.serve([SECOND, *THIRD])
    assert "New plan." in runner.resume(name, served(lab), APPROVED)["question"]
    check_three_experiments(lab, name, runner.resume(name, answer=APPROVED))
    assert len(lab.server.requests) == 3


@pytest.mark.parametrize("name", ["finished", "killed-in-experiment"])
def test_a_stored_run_is_steered(lab, opened, name):
    opened(name)
    assert main(["tell", name, "A new note."]) == main(["exclude", name, "1"]) == 0
    assert main(["stop", name]) == 0
    assert Path(name, "submission.csv").exists() == (name == "finished")
    lab.serve([*[propose(), SECOND] * (name != "finished"), *THIRD])
    result = runner.resume(name, served(lab) | {"experiments": 3})
    assert (result["best"], len(result["experiments"])) == (2, 3)
    assert result["experiments"][0]["excluded"] and lab.server.malformed == []
    for role in ("scientist", "socrates"):
        assert lab.prompts(role)[0].count("A new note.") == 1
    assert "STORED first plan." in lab.prompts("socrates")[0]


def test_a_run_with_a_score_command_goes_on(lab, opened):
    name = "finished-by-command"
    assert opened(name)["best"] == 2
    lab.serve([propose(), call("run_experiment", command="echo 3 >> starts; echo 150 > guess.txt")])
    result = runner.resume(name, served(lab) | {"experiments": 3})
    assert [each["validation"] for each in result["experiments"]] == [100, 200, 150]
    assert Path(name, "best", "guess.txt").read_text() == "200\n"
    memory = lab.prompts("socrates")[0]
    assert all(words in memory for words in ("STORED first plan.", "STORED second plan.", " 200"))
    assert starts(name) == ["1", "2", "3"]
    assert main(["exclude", name, "2"]) == 0  # The third was never the best until now.
    assert Path(name, "best", "guess.txt").read_text() == "150\n"


@pytest.mark.parametrize("name", ["finished", "finished-by-command", "dialogue-finished"])
def test_a_finished_run_stays_as_it_is(opened, name):
    stored, transcript = opened(name), Path(name, "transcript.jsonl").read_bytes()
    assert stored["status"] == "finished" and runner.resume(name) == stored
    assert Path(name, "transcript.jsonl").read_bytes() == transcript


@pytest.mark.parametrize("name", [*RESEARCH, "waiting-for-advisor", "finished-by-command"])
def test_a_stopped_research_run_forks(lab, name):
    unpack(STOPPED, name)
    by_command = name == "finished-by-command"
    better = call("run_experiment", command="echo 300 > guess.txt") if by_command else run(3)
    lab.serve([propose("New plan."), better])
    changes = served(lab) | {"out": "fork", "advisor": "socrates", "experiments": 2}
    result = runner.fork(name, 1, changes)
    assert (result["status"], result["best"]) == ("finished", 2)
    assert result["experiments"][0]["validation"] == (100 if by_command else FIRST_SCORE)
    (memory,) = lab.prompts("socrates")
    assert "STORED first plan." in memory and (" 100" if by_command else "6.48885") in memory
    assert "STORED second plan." not in memory and lab.server.malformed == []


@pytest.mark.parametrize("status", ["waiting", "finished"])
def test_a_stopped_dialogue_takes_an_answer_or_a_follow_up(lab, opened, status):
    name = f"dialogue-{status}"
    assert opened(name)["status"] == status
    script = [bash("echo new"), call("final_answer", answer="43")]
    lab.serve(script, script)
    result = runner.resume(name, served(lab), "Add one.")
    assert (result["status"], result["answer"]) == ("finished", "43")
    asked = ["ask_human"] * (status == "waiting")
    assert [each["name"] for each in result["tool_calls"]] == ["python", *asked, "bash"]
    heard = lab.prompts("scientist" if status == "waiting" else "socrates")[0]
    for words in ("STORED problem", "STORED output", "STORED thought", "Add one."):
        assert words in heard
    assert lab.server.malformed == []


@pytest.mark.parametrize(
    ("name", "command", "script"),
    [
        ("thread-killed", {}, THIRD),
        ("thread-waiting", {"resume": "Yes."}, [SECOND, *THIRD]),
        ("thread-finished", {"goto": "start"}, THIRD),
    ],
    ids=["killed", "waiting", "finished"],
)
def test_a_thread_in_a_users_own_saver_goes_on(lab, opened, name, command, script):
    assert opened(name)["experiments"][0]["validation"] == FIRST_SCORE
    lab.serve(script)
    # A thread stores its folder's absolute path, and the folder has moved.
    settings = served(lab) | {"out": str(lab.root / name), "experiments": 3}
    with SqliteSaver.from_conn_string(f"{name}.sqlite") as saver:
        state = build_research_graph(saver).invoke(
            Command(update={"settings": settings}, **command),
            {"configurable": {"thread_id": "mine"}},
        )
    check_three_experiments(lab, name, state["result"])
    check_recall(lab)
    assert (len(lab.requests("scientist")), len(lab.requests("socrates"))) == (len(script), 1)
