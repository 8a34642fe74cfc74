import random
import re
import time

import pytest
from crashing import command_of
from lab import APPROVED, MODEL, OK, run
from mcp_host import PLAN, in_process, text, until
from psutil import Process

from socratic.agents import mcp_client
from socratic.api import runner, steering
from socratic.cli import main
from socratic.mcp import server
from socratic.mcp.research import Research
from socratic.run.result import read_result
from socratic.tools.toolbox import Toolbox

WHY = "Why a line?"
COPY = "cp data/sample_submission.csv submission.csv"


def held(lab, command):
    """A command that waits until the test makes the file `go`."""
    return f"touch began; until [ -e {lab.root}/go ]; do sleep 0.01; done; {command}"


def serving(lab, task=None, **settings):
    return in_process(Research(str(task or lab.table), lab.settings(**settings)))


def test_a_whole_run_with_each_result_saying_what_comes_next(lab, capsys):
    lab.serve(socrates=[f"Use trees. {WHY}", WHY, APPROVED])
    with serving(lab, experiments=2, experiments_per_session=1) as host:
        briefing = host.call("briefing")
        assert "You are the Scientist" in briefing and str(lab.folder.workspace) in briefing
        assert "session 1" in briefing and "`propose_experiment` once" in briefing
        host.call("write_file", path="model.py", content=MODEL)
        assert "no unspent approval" in host.call("run_experiment", command=COPY)
        assert "no open question" in host.call("answer", text=APPROVED)
        asked = host.call("propose_experiment", **PLAN)
        assert WHY in asked and "call `answer`" in asked
        assert "trees" not in asked and "plain text" not in asked
        assert host.call("python", code="x = 6 * 7; x").startswith("42")
        assert "`run_experiment` once" in host.call("answer", text="It is linear.")
        first = host.call("run_experiment", command="python model.py 2")
        assert "validation rmse" in first and "holdout" not in first.lower()
        assert "fresh context" in first and first.endswith("Next: call `briefing`.")
        assert "Do not hand the work to a subagent" in first
        assert "session 2" in host.call("briefing")
        assert APPROVED in host.call("propose_experiment", **PLAN)
        last = host.call("run_experiment", command="python model.py 3")
        assert "validation rmse" in last and "The run is over" in last and "not enforced" in last
        assert f"socratic predict {lab.out} NEW.csv" in last
        assert host.call("bash", command="touch late").startswith("Not run.")
        assert "your `bash` call" in host.call("wait")

    result = read_result(lab.folder)
    assert (result["status"], result["best"]) == ("finished", 2)
    assert [(e["approved"], e["rounds"]) for e in result["experiments"]] == [(True, 2), (True, 1)]
    assert "It is linear." in lab.prompts("socrates")[2] and "42" in lab.prompts("socrates")[2]
    assert "scientist" not in result["usage"] and not lab.requests("scientist")
    assert main(["show", str(lab.out)]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    for words in (str(result["warnings"]), lab.folder.report.read_text(), shown):
        assert "seal was not enforced" in words and "tokens were not counted" in words


def test_the_tools_are_the_scientists_own_and_listing_them_makes_no_run(lab):
    with serving(lab.serve()) as host:
        tools = host.tools()
        assert "`command` is missing" in host.error("bash")
        assert "The tools are briefing" in host.error("train")
    own = [
        each["function"] for each in Toolbox("research", ()).schemas("scientist", lab.settings())
    ]
    assert set(tools) == {"briefing", "answer", "wait", *(each["name"] for each in own)}
    assert all(tools[each["name"]].input_schema == each["parameters"] for each in own)
    assert not lab.out.exists() and not lab.server.requests


def test_a_long_call_sends_progress_and_points_to_wait(lab, monkeypatch):
    progress = []

    async def note(done, total, message):
        progress.append(message)

    with serving(lab.serve(), experiments=2) as host, monkeypatch.context() as hurried:
        host.call("propose_experiment", **PLAN)
        hurried.setattr(server, "LONGEST_CALL", 0.2)
        hurried.setattr(server, "PROGRESS_EVERY", 0.02)
        began = host.start("run_experiment", command=held(lab, "true"), predict=COPY)
        assert "call `wait`" in text(began.result())
        until((lab.folder.workspace / "began").exists)
        while not progress:  # On a busy machine, a call can end before its first progress.
            assert "Still running" in text(host.start("wait", note).result())
        assert "Experiment: touch began" in progress[0]
        assert "count" in host.tools()["wait"].input_schema["properties"]
        counts = {re.search(r'count="(\d+)"', host.call("wait", count=n))[1] for n in (1, "2")}
        assert len(counts) == 2
        assert "Not run" in host.call("bash", command="touch late")
        hurried.undo()
        (lab.root / "go").touch()
        assert "validation rmse" in host.call("wait")
        assert "The last result was this" in (again := host.call("wait")) and "rmse" in again
    assert len(lab.events("experiment")) == 1 and not (lab.folder.workspace / "late").exists()


def test_calls_are_taken_one_at_a_time(lab):
    with serving(lab.serve()) as host:
        alone = "mkdir busy && sleep 0.05 && rmdir busy && echo done "
        calls = [host.start("bash", command=f"{alone}{number}") for number in range(4)]
        assert [text(each.result()).split("\n")[0] for each in calls] == [
            f"done {number}" for number in range(4)
        ]


@pytest.mark.parametrize("tool", ["bash", "run_experiment"])
def test_a_cancelled_call_stops_its_command_and_the_run_goes_on(lab, tool):
    marker = f"until [ -e {lab.root}/go ]"
    more = {"predict": COPY} if tool == "run_experiment" else {}
    with serving(lab.serve()) as host:
        host.call("propose_experiment", **PLAN)
        cancelled = host.start(tool, command=held(lab, COPY), **more)
        until((lab.folder.workspace / "began").exists)
        cancelled.cancel()
        both = host.call("bash", command="echo second")
        assert both.index("Cancelled") < both.index("before this call") < both.index("second")
        assert not any(marker in command_of(each) for each in Process().children(recursive=True))
        assert "validation rmse" in host.call("run_experiment", command=COPY)
    assert len(lab.events("experiment")) == len(lab.requests("socrates")) == 1


@pytest.mark.parametrize(
    ("settings", "risky"), [({}, False), ({"network": True}, True), ({"sandbox": "none"}, True)]
)
def test_a_host_need_ask_only_about_code_that_can_reach_beyond_the_workspace(lab, settings, risky):
    with serving(lab.serve(), **settings) as host:
        hints = {name: tool.annotations for name, tool in host.tools().items()}
    harmless = {
        name
        for name, hint in hints.items()
        if hint.read_only_hint or (hint.destructive_hint, hint.open_world_hint) == (False, False)
    }
    assert set(hints) - harmless == ({"bash", "python", "run_experiment"} if risky else set())
    assert hints["wait"].read_only_hint and not hints["write_file"].read_only_hint


def test_a_slow_client_is_no_timeout_and_a_long_pause_spends_little(lab, monkeypatch):
    monkeypatch.setattr(mcp_client, "_LONGEST_COUNTED_PAUSE", 0.0)
    with serving(lab.serve(), advisor="none", request_timeout=0.05) as host:
        host.call("briefing")
        began = time.monotonic()
        host.call("bash", command="true")
        time.sleep(1)
        host.call("read_file", path="task.md")
        elapsed = time.monotonic() - began
    before, after = lab.events("call")
    assert after["seconds"] - before["seconds"] < elapsed - 0.3


def test_polling_and_many_calls_end_no_session_but_repeats_do(lab):
    with serving(lab.serve()) as host:
        for number in range(65):
            host.call("write_file", path="notes", content=str(number) * (number + 1))
            host.call("wait")
        assert len(lab.events("session")) == 1
        results = [host.call("read_file", path="notes") for _ in range(8)]
        assert "Do something else" in results[2] and "fresh context" in results[-1]


def test_a_new_server_goes_on_with_the_review_and_a_larger_budget(lab):
    lab.serve(socrates=[WHY, APPROVED])
    with serving(lab) as host:
        host.call("propose_experiment", **PLAN)
    assert read_result(lab.folder)["status"] == "interrupted"
    with serving(lab) as host:
        briefing = host.call("briefing")
        assert PLAN["hypothesis"] in briefing and WHY in briefing and "call `answer`" in briefing
        assert WHY not in host.call("answer", text="It is linear.")
        host.call("run_experiment", command=COPY)
    with serving(lab) as host:
        assert "The run is over" in host.call("briefing")
    assert len(lab.events("end")) == 1
    with serving(lab, experiments=2) as host:
        assert "Budget left: 1 experiment" in host.call("briefing")
    with serving(lab, target="x") as host:
        assert "--target cannot change" in host.error("briefing")
    with serving(lab, task=lab.root) as host:
        assert "another task" in host.error("briefing")


def test_unchanged_flags_do_not_undo_a_budget_that_the_person_raised(lab):
    with serving(lab.serve(), advisor="none") as host:
        assert "The run is over" in host.call("run_experiment", command=COPY)
        assert lab.resume(experiments=3)["status"] == "interrupted"
        assert "2 experiment" in host.call("briefing")
    with serving(lab, advisor="none") as host:
        assert "The run is over" not in host.call("run_experiment", command=COPY)


def test_a_fork_gives_its_session_so_far_in_the_briefing_alone(lab):
    with serving(lab.serve(), experiments=2) as host:
        host.call("propose_experiment", **PLAN)
        host.call("run_experiment", command=COPY)
    assert runner.fork(lab.out, 1, {"out": "fork"})["status"] == "interrupted"
    with serving(lab, experiments=2, out="fork") as host:
        assert host.call("wait") == "Next: call `briefing`."
        briefing = host.call("briefing")
    assert "now has 1 experiment(s) left" in briefing and "validation rmse" in briefing


def test_resume_says_whose_turn_it_is_and_can_hand_the_run_to_a_model(lab, capsys):
    with serving(lab.serve([run()], [APPROVED]), advisor="none") as host:
        host.call("write_file", path="model.py", content=MODEL)
        with serving(lab, advisor="none") as second:
            assert "Another process" in second.error("briefing")
    assert main(["resume", str(lab.out)]) == 0
    assert "socratic mcp" in capsys.readouterr().out and not lab.events("end")
    result = lab.resume(scientist_model="scientist")
    assert result["best"] == 1 and "seal was not enforced" in str(result["warnings"])


def test_bad_settings_and_a_failing_model_are_tool_errors_and_lose_nothing(lab):
    lab.serve(socrates=[{"status": 401, "message": "Bad key."}, APPROVED])
    with serving(lab, target="price") as host:
        assert "price" in host.error("briefing") and "price" in host.error("wait")
    with serving(lab, socrates_model=None) as host:
        assert "No model plays the socrates" in host.error("briefing")
    assert not lab.out.exists()
    with serving(lab) as host:
        assert "call `wait`" in host.error("propose_experiment", **PLAN)
        assert APPROVED in host.call("wait")


def test_the_budgets_end_the_run(lab):
    with serving(lab.serve(), max_tokens=10) as host:
        assert "budget of tokens is spent" in host.call("propose_experiment", **PLAN)
    with serving(lab, max_tokens=10**6, hours=1e-9) as host:
        assert "budget of time is spent" in host.call("briefing")


def test_only_the_person_answers_for_the_person(lab):
    with serving(lab.serve(), advisor="human") as host:
        asked = host.call("propose_experiment", **PLAN)
        assert PLAN["hypothesis"] in asked and "--answer" in asked
        assert "Not run" in host.call("answer", text=APPROVED)
        waiting = host.start("wait")
        assert main(["resume", str(lab.out), "--answer", WHY]) == 0
        assert WHY in text(waiting.result())
        assert "It is linear." in host.call("answer", text="It is linear.")
    assert lab.resume(APPROVED)["status"] == "interrupted"
    with serving(lab, advisor="human") as host:
        assert "gate is open" in host.call("wait")
        assert "validation rmse" in host.call("run_experiment", command=COPY)


def test_the_person_steers_while_the_client_thinks_and_only_they_undo_a_stop(lab):
    with serving(lab.serve(), experiments=3) as host:
        for _ in range(2):
            host.call("propose_experiment", **PLAN)
            host.call("run_experiment", command=COPY)
            host.call("propose_experiment", **PLAN)
        steering.tell(lab.folder, "Use no trees.")
        refused = host.call("run_experiment", command=COPY)
        assert all(words in refused for words in ("Use no trees.", "is void", "Refused"))
        steering.exclude(lab.folder, 1, "It leaks.")
        until(lambda: "It leaks." in host.call("wait"))
        assert "Use no trees." in host.call("briefing")
        assert steering.stop(lab.folder)["best"] == 2
        assert "socratic resume" in host.call("bash", command="touch late")
    with serving(lab, experiments=3) as host:
        assert "The run is over" in host.call("bash", command="touch late")
        assert lab.resume()["status"] == "interrupted"
        assert "Use no trees." in host.call("briefing")
    assert not (lab.folder.workspace / "late").exists()


def test_a_codebase_is_edited_in_its_copy_and_delivered_as_a_patch(lab):
    repo = lab.root / "repo"
    repo.mkdir()
    (repo / "size.txt").write_text("10\n")
    task = {"edit": "size.txt", "score_command": "cat size.txt", "maximize": False}
    with serving(lab.serve(), repo, target=None, metric=None, **task) as host:
        assert "scores 10" in host.call("briefing")
        host.call("edit_file", path="size.txt", old="10", new="4")
        host.call("propose_experiment", **PLAN)
    with serving(lab, repo, target=None, metric=None, **task) as host:
        ending = host.call("run_experiment", command="true")
    patch = lab.root / read_result(lab.folder)["patch"]
    assert "from 10 to 4" in ending and str(patch) in ending and "+4" in patch.read_text()
    assert (repo / "size.txt").read_text() == "10\n"


def test_under_tree_search_a_later_briefing_has_the_result(lab):
    with serving(lab.serve(), search="tree") as host:
        host.call("propose_experiment", **PLAN)
        launched = host.call("run_experiment", command="ls missing")
        assert "running on worker" in launched and launched.endswith("Next: call `briefing`.")
        briefing = host.call("briefing")
        assert "No such file" in briefing and "Next: call `run_experiment`" in briefing
        assert "Experiment 1 of 1 is the best" in host.call("run_experiment", command=COPY)


@pytest.mark.parametrize("seed", range(4))
def test_arbitrary_calls_and_restarts_never_score_without_an_approval(lab, seed):
    draw, approvals = random.Random(seed), []
    calls = [("propose_experiment", PLAN)] * 3 + [("run_experiment", {"command": COPY})] * 3
    calls += [("run_experiment", {"command": "false"}), ("run_experiment", {}), ("nothing", {})]
    calls += [("answer", {"text": said}) for said in (APPROVED, "I measured it.", "")]
    calls += [("bash", {"command": "true"}), ("wait", {}), ("briefing", {})]

    def socrates(request):
        approvals.append(draw.random() < 0.4)
        others = [WHY, "", "Use X.", f"Not {APPROVED}.", f"{APPROVED} if fixed."]
        return APPROVED if approvals[-1] else draw.choice(others)

    lab.serve(socrates=socrates, proofreader=lambda request: draw.choice([OK, "", "No.", APPROVED]))
    while not lab.events("end"):
        with serving(lab, experiments=3, experiments_per_session=2, rounds=2) as host:
            for _ in range(draw.randint(1, 8)):
                together = draw.choices(calls, k=draw.choice([1, 1, 2, 4]))
                results = [host.start(name, **args) for name, args in together]
                for result in [each.result() for each in results]:
                    assert (
                        text(result).startswith("Not run.")
                        if result.is_error
                        else "Next: " in text(result)
                    )

    lab.assert_gate_held(sum(approvals))
    assert read_result(lab.folder)["reason"] in ("experiments", "stalled")


def test_the_client_retracts_in_its_last_turn_and_answers_the_closing_review(lab):
    lab.serve(socrates=[APPROVED, APPROVED, WHY, APPROVED])
    with serving(lab, experiments=2, closing_review=True, ensemble=False) as host:
        assert {"drop_columns", "retract", "split_by"} <= set(host.tools())
        host.call("briefing")
        host.call("write_file", path="model.py", content=MODEL)
        for slope in (3, 2):
            host.call("propose_experiment", **PLAN)
            last = host.call("run_experiment", command="true", predict=f"python model.py {slope}")
        assert "Your last turn" in last and last.endswith("call `finish` with your report.")
        assert "**Experiment 2**" in host.call("retract", experiment="1", why="A fluke.")
        assert "`finish` with a changed report" in host.call("finish", summary="A line.")
        assert "The run is over" in host.call("answer", text="It is linear.")
    result = read_result(lab.folder)
    assert (result["best"], result["closing_review"], result["answer"]) == (
        2,
        "approved",
        "A line.",
    )
