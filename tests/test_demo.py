"""The demos as a user runs them. The replies are stored; the tools and the scores are real."""

import json
import re
from functools import cache
from importlib.resources import files
from types import SimpleNamespace

import pytest
from lab import APPROVED, call, propose, socratic

from socratic import predict
from socratic.agents import demo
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
    assert course == [(1, 1), (1, 2)]
    for each in result["experiments"]:
        low, high = each["validation_interval"]
        assert each["approved"]
        assert low < each["claimed"] < high


def test_a_score_too_good_to_be_true_is_questioned_and_its_column_dropped(replay):
    run = replay("research")
    leaky, _ = of_kind(run.events, "experiment")
    [asked] = of_kind(run.events, "verdict", outcome="questions")
    _, read = of_kind(run.events, "output", name="bash")
    [dropped] = of_kind(run.events, "dropped")
    course = [run.events.index(each) for each in (leaky, asked, read, dropped)]
    assert course == sorted(course)
    assert "leans on dose" in run.shown
    assert "at the one-year visit" in read["text"]
    assert [(e["column"], e["by"]) for e in run.result["dropped"]] == [("dose", "scientist")]


def test_the_honest_model_is_delivered_and_what_the_replies_say_of_it_is_true(replay):
    result = replay("research").result
    leaky, honest = result["experiments"]
    assert leaky["excluded"] and leaky["holdout"] < honest["holdout"] / 3
    assert result["delivered"]["experiments"] == {"2": 1.0}
    assert result["delivered"]["holdout_interval"][1] < result["constant"]["holdout"]
    assert result["closing_review"] == "approved"


def test_the_demos_model_predicts_patients_who_have_no_dose_yet(replay, tmp_path):
    patients = demo.write_new_rows(tmp_path)
    assert "dose" not in patients.read_text()
    lean, middling, heavy = predict(replay("research").result["run"], patients)["progression"]
    assert lean < middling < heavy


def test_advice_is_withheld_and_rewritten(replay):
    events = replay("research").events
    [withheld] = of_kind(events, "withheld")
    verdicts = of_kind(events, "verdict")
    assert "dropping" in withheld["text"]
    assert not any("dropping" in each["text"] or each["neutral"] for each in verdicts)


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
    assert re.findall(r"\d+\.\d+", json.dumps(replies)) == []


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
