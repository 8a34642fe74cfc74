"""The demos as a user runs them. The replies are stored; the tools and the scores are real."""

import json
import re
from functools import cache
from importlib.resources import files
from types import SimpleNamespace

import pytest
from lab import APPROVED, call, propose, socratic

from socratic.cli import main
from socratic.run.folder import RunFolder
from socratic.run.settings import ROLES
from socratic.run.transcript import read_events

FLAGS = {"research": [], "dialogue": ["--dialogue"]}
both = pytest.mark.parametrize("graph", FLAGS)


def stored(graph):
    replies = json.loads((files("socratic.agents.demo") / f"{graph}.json").read_bytes())
    return {role: replies[role] for role in ROLES}


def of_kind(events, kind, **fields):
    return [event for event in events if ({"kind": kind} | fields).items() <= event.items()]


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    """Runs each demo once, on first use, so that it gets a test's clean environment."""

    @cache
    def run(graph):
        out = tmp_path_factory.mktemp(graph) / "run"
        done = socratic("demo", *FLAGS[graph], "--json", "--out", out)
        assert done.returncode == 0, done.stderr
        events = read_events(RunFolder(out).transcript)
        return SimpleNamespace(result=json.loads(done.stdout), shown=done.stderr, events=events)

    return run


@both
def test_a_replay_finishes_and_says_that_it_is_one(replay, graph):
    run = replay(graph)
    assert run.result["status"] == "finished"
    assert run.result["replay"] is True
    assert run.shown.startswith("Replay:")


def test_a_follow_up_to_a_replay_is_refused_and_loses_nothing(replay, capsys):
    run = replay("dialogue").result["run"]
    assert main(["resume", run, "--answer", "And 25?"]) == 2
    assert "Name a --model" in capsys.readouterr().err
    assert main(["resume", run]) == 0


def test_the_bare_command_says_replay_on_its_first_line(capsys):
    assert main(["demo", "--dialogue"]) == 0
    assert capsys.readouterr().out.startswith("Replay:")


@both
def test_a_replay_uses_every_stored_reply(replay, graph):
    calls = {role: usage["calls"] for role, usage in replay(graph).result["usage"].items()}
    assert calls == {role: len(replies) for role, replies in stored(graph).items()}


def test_every_experiment_is_approved_scored_and_estimated(replay):
    result = replay("research").result
    course = [(each["session"], each["rounds"]) for each in result["experiments"]]
    assert course == [(1, 2), (1, 1), (2, 2)]
    for each in result["experiments"]:
        low, high = each["validation_interval"]
        assert each["approved"]
        assert low < each["claimed"] < high


def test_a_question_leads_to_a_measurement_that_changes_the_plan(replay):
    run = replay("research")
    first, revised, *_ = of_kind(run.events, "plan")
    asked = of_kind(run.events, "verdict", outcome="questions")[0]
    [measured] = of_kind(run.events, "output", name="python")
    assert run.events.index(asked) < run.events.index(measured) < run.events.index(revised)
    assert "trees" in first["hypothesis"]
    assert "straight line" in revised["hypothesis"]
    assert measured["text"].strip() in run.shown


def test_what_the_replies_say_of_the_measurements_is_true(replay):
    run = replay("research")
    [measured] = of_kind(run.events, "output", name="python")
    rows = re.findall(r"(\w+) ([\d.]+) / ([\d.]+)", measured["text"])
    seen = {name: float(error) for name, error, _ in rows}
    unseen = {name: float(error) for name, _, error in rows}
    assert seen["trees"] < unseen["trees"] / 5
    assert unseen["trees"] > 1.1 * unseen["line"]
    assert unseen["products"] > 1.02 * unseen["line"]
    line, curve, _ = run.result["experiments"]
    assert curve["validation"] == pytest.approx(line["validation"], rel=0.05)


def test_advice_is_withheld_and_rewritten(replay):
    events = replay("research").events
    [withheld] = of_kind(events, "withheld")
    verdicts = of_kind(events, "verdict")
    assert "ridge" in withheld["text"]
    assert not any("ridge" in each["text"] or each["neutral"] for each in verdicts)


def test_socrates_recalls_what_the_second_session_forgot(replay):
    run = replay("research")
    [reset] = of_kind(run.events, "session", number=2)
    later = run.events[run.events.index(reset) :]
    repeat, revised = of_kind(later, "plan")
    assert "Session 2" in run.shown
    assert not any("products" in each["hypothesis"] for each in run.result["experiments"])
    assert "products" in repeat["methodology"]
    assert "first review" in of_kind(later, "verdict")[0]["text"]
    assert "do not help" in of_kind(later, "output", name="bash")[0]["text"]
    assert "products" not in revised["methodology"]


def test_exact_fractions_find_what_floats_miss_and_plato_checks_it(replay):
    result = replay("dialogue").result
    assert [(each["speaker"], each["output"].strip()) for each in result["tool_calls"]] == [
        ("socrates", "Solutions: []"),
        ("scientist", "['8 / (3 - (8 / 3))']"),
        ("socrates", "23.99999999999999"),
        ("proofreader", "(24, ['3', '3', '8', '8'])"),
    ]
    assert result["answer"] == "8 / (3 - 8/3) = 24"


@both
def test_the_stored_replies_quote_no_score(graph):
    replies = [reply for each in stored(graph).values() for reply in each]
    # The kernel's width is a setting, and the only decimal that belongs there.
    assert re.findall(r"(?<!gamma=)\d+\.\d+", json.dumps(replies)) == []


@both
def test_a_named_model_makes_the_demo_live(lab, capsys, graph):
    if graph == "research":
        guess = call("run_experiment", command="cp data/sample_submission.csv submission.csv")
        lab.serve([propose(), "It is simple.", guess], ["Why a line?", APPROVED])
    else:
        lab.serve(**stored(graph))
    budget = {"experiments": 1} if graph == "research" else {}
    assert main(["demo", *FLAGS[graph], "--json", *lab.flags(**budget)]) == 0
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    assert result["replay"] is False
    assert "Replay" not in printed.err
    assert all(len(lab.requests(role)) == result["usage"][role]["calls"] for role in ROLES)
    assert lab.server.malformed == []
