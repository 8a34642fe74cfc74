from lab import APPROVED
from mcp_host import in_process

from socratic import Settings
from socratic.mcp.socrates_alone import SocratesAlone

WHO = "Who calls the old name?"
RENAME = {"hypothesis": "Rename it.", "methodology": "Edit.", "expected_outcome": "Tests pass."}
SPLIT = RENAME | {"hypothesis": "Split the parser."}


def serving(lab, **settings):
    return in_process(SocratesAlone(Settings(**lab.values(**{"out": None} | settings))))


def test_any_plan_is_questioned_and_remembered_for_its_project(lab, monkeypatch):
    lab.serve(socrates=[f"Keep an alias. {WHO}", f"Keep an alias. {WHO}", APPROVED])
    with serving(lab, goal="A parser library.") as host:
        assert set(host.tools()) == {"briefing", "propose_experiment", "answer", "wait"}
        assert not list(lab.root.iterdir())
        assert "no open question" in host.call("answer", text=APPROVED)
        asked = host.call("propose_experiment", **RENAME)
        assert WHO in asked and "alias" not in asked and "call `answer`" in asked
    with serving(lab) as host:
        assert WHO in host.call("wait") and "Rename it." in host.call("briefing")
        approval = host.call("answer", text="Nobody: I searched.")
        assert APPROVED in approval and "carry out" in approval and "run_exp" not in approval
        host.call("propose_experiment", **SPLIT)
    first, *_, last = lab.prompts("socrates")
    assert "A parser library." in first and "Rename it." in last and "I searched." in last
    assert not any(word in last.lower() for word in ("leakage", "experiment", "score", "tool call"))

    (lab.root / "other").mkdir()
    monkeypatch.chdir("other")
    with serving(lab) as host:
        host.call("propose_experiment", **SPLIT)
    assert "Rename it." not in lab.prompts("socrates")[-1]


def test_servers_that_start_in_the_home_folder_share_no_memory(lab, monkeypatch):
    monkeypatch.setenv("HOME", str(lab.root))
    for plan in (RENAME, SPLIT):
        with serving(lab.serve()) as host:
            assert "--out" in host.call("briefing")
            host.call("propose_experiment", **plan)
            host.call("propose_experiment", **plan | {"methodology": "Rewrite."})
    last = lab.prompts("socrates")[-1]
    assert "Edit." in last and "Rename it." not in last


def test_a_plan_outlasts_a_failing_model_and_can_be_rejected(lab):
    lab.serve(socrates=[{"status": 401, "message": "Bad key."}, WHO])
    with serving(lab, out=lab.out) as host:
        assert "call `wait`" in host.error("propose_experiment", **RENAME)
    with serving(lab, out=lab.out, rounds=1) as host:
        told = host.call("wait")
    assert WHO in told and "is rejected" in told and (lab.out / "socrates.json").exists()


def test_what_only_a_run_can_do_is_refused(lab):
    lab.serve()
    for settings, cause in [
        ({"target": "y"}, "Give a TASK"),
        ({"max_cost": 1}, "--max-cost"),
        ({"advisor": "human"}, "is a model"),
        ({"socrates_model": None}, "No model plays"),
    ]:
        with serving(lab, **settings) as host:
            assert cause in host.error("propose_experiment", **RENAME)
