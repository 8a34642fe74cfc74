import asyncio
import json
import sqlite3
import threading
import time

import pytest
from lab import APPROVED, MODEL, WRITE, call, propose, run, run_after
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from socratic import InputError, RunError, Settings, build_dialogue_graph, build_research_graph
from socratic.cli import main

CONFIG = {"configurable": {"thread_id": "one"}}
GOOD = [WRITE, propose(), run()]
ASK = call("ask_human", question="Go?")


def fake(*replies):
    return GenericFakeChatModel(messages=iter(replies))


def calling(name, **args):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": name}])


def test_own_models_need_no_name_and_no_checkpointer(lab, capsys):
    scientist = fake(
        calling("write_file", path="model.py", content=MODEL),
        calling("propose_experiment", hypothesis="h", methodology="m", expected_outcome="e"),
        calling("run_experiment", command="python model.py 3"),
    )
    models = {"scientist": scientist, "socrates": fake(APPROVED), "proofreader": fake()}
    settings = Settings(target="y", metric="rmse", experiments=1)
    state = build_research_graph(models=models).invoke({"task": lab.table}, context=settings)
    assert state["result"]["best"] == 1 and state["result"]["run"].startswith("runs/table-")
    assert "Experiment 1 of 1" in state["messages"][-1].text
    assert main(["show", state["result"]["run"], "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == state["result"]


def test_an_interrupt_resumes_with_no_context_and_takes_changes(lab):
    lab.serve([ASK, *GOOD, propose(), run()])
    graph = build_research_graph(InMemorySaver())
    state = graph.invoke({"task": str(lab.table)}, CONFIG, context=lab.settings())
    assert (state["__interrupt__"][0].value, state["result"]["status"]) == ("Go?", "waiting")
    state = graph.invoke(Command(resume="Go.", update={"settings": {"experiments": 2}}), CONFIG)
    assert len(state["result"]["experiments"]) == 2
    assert "Go." in lab.prompts("scientist")[1]


def test_an_error_is_raised_and_none_resumes(lab):
    lab.serve(GOOD, [{"status": 401}, APPROVED])
    graph = build_research_graph(InMemorySaver())
    with pytest.raises(RunError):
        graph.invoke({"task": str(lab.table)}, CONFIG, context=lab.settings())
    assert graph.invoke(None, CONFIG)["result"]["status"] == "finished"


def test_a_finished_thread_goes_on_with_a_larger_budget_but_not_another_task(lab):
    lab.serve([*GOOD, propose(), run(), propose(), run()])
    graph, task = build_research_graph(InMemorySaver()), {"task": str(lab.table)}
    graph.invoke(task, CONFIG, context=lab.settings())
    state = graph.invoke(task, CONFIG, context=Settings(experiments=2))
    assert len(state["result"]["experiments"]) == 2
    state = graph.invoke(Command(update={"settings": {"experiments": 3}}, goto="start"), CONFIG)
    assert len(state["result"]["experiments"]) == 3
    with pytest.raises(InputError, match="new thread_id"):
        graph.invoke({"task": str(lab.root)}, CONFIG)


def test_two_threads_never_share_a_folder(lab):
    lab.serve(GOOD)
    graph, task = build_research_graph(InMemorySaver()), {"task": str(lab.table)}
    graph.invoke(task, CONFIG, context=lab.settings())
    with pytest.raises(InputError, match="already holds a run"):
        graph.invoke(task, {"configurable": {"thread_id": "two"}}, context=lab.settings())


def test_bad_input_can_be_corrected_on_the_same_thread(lab):
    lab.serve(GOOD)
    graph, task = build_research_graph(InMemorySaver()), {"task": str(lab.table)}
    with pytest.raises(InputError, match="yy"):
        graph.invoke(task, CONFIG, context=lab.settings(target="yy"))
    assert graph.invoke(task, CONFIG, context=lab.settings())["result"]["best"] == 1


def test_each_step_is_stored_before_the_next_without_being_asked(lab):
    class Slow(SqliteSaver):
        def put(self, *arguments):
            before = len(lab.server.requests)
            time.sleep(0.03)
            if arguments[2]["step"] > 0:
                overtaken.append(len(lab.server.requests) > before)
            return super().put(*arguments)

    overtaken = []
    lab.serve(GOOD)
    graph = build_research_graph(Slow(sqlite3.connect(":memory:", check_same_thread=False)))
    graph.invoke({"task": str(lab.table)}, CONFIG, context=lab.settings())
    assert len(overtaken) > 5 and not any(overtaken)


def test_ainvoke_and_astream_work_with_an_async_saver(lab):
    lab.serve([ASK, *GOOD])

    async def stream():
        async with AsyncSqliteSaver.from_conn_string("saver.sqlite") as saver:
            graph = build_research_graph(saver)
            await graph.ainvoke({"task": str(lab.table)}, CONFIG, context=lab.settings())
            modes = ["custom", "messages"]
            return [
                each
                async for each in graph.astream(Command(resume="Go."), CONFIG, stream_mode=modes)
            ]

    kinds = [event["kind"] for mode, event in asyncio.run(stream()) if mode == "custom"]
    assert {"verdict", "experiment"} <= set(kinds) and kinds[-1] == "end"
    assert not any(request.get("stream") for request in lab.server.requests)


def test_own_tools_run_and_their_errors_reach_the_agent(lab):
    def halve(number: int) -> float:
        """Halve a number."""
        return number / 2

    async def shout(text: str) -> str:
        """Shout."""
        return text.upper()

    calls = [call("halve", number=9), call("halve", number="x"), call("shout", text="hi")]
    lab.serve(socrates=[*calls, call("final_answer", answer="4.5")])
    graph = build_dialogue_graph(tools=[halve, StructuredTool.from_function(coroutine=shout)])
    state = graph.invoke({"messages": [("user", "Half of 9?")]}, context=Settings(**lab.values()))
    good, bad, loud = (each["output"] for each in state["result"]["tool_calls"])
    assert (good, loud) == ("4.5", "HI") and bad.startswith("halve failed")


def test_a_second_message_is_a_follow_up(lab):
    lab.serve(socrates=[call("final_answer", answer="4"), call("final_answer", answer="8")])
    graph = build_dialogue_graph(InMemorySaver())
    graph.invoke({"messages": [("user", "2 + 2?")]}, CONFIG, context=Settings(**lab.values()))
    state = graph.invoke({"messages": [("user", "Doubled?")]}, CONFIG)
    assert [message.text for message in state["messages"]] == ["2 + 2?", "4", "Doubled?", "8"]
    assert "2 + 2?" in lab.prompts("socrates")[-1] and lab.server.malformed == []


def test_a_models_own_thinking_goes_back_to_it_and_to_nobody_else(lab):
    seen = {"socrates": [], "proofreader": []}

    def watched(role, *replies):
        class Watched(GenericFakeChatModel):
            def _generate(self, messages, *arguments, **options):
                seen[role].append(messages)
                return super()._generate(messages, *arguments, **options)

        return Watched(messages=iter(replies))

    blocks = [{"type": "thinking", "thinking": "HIDDEN", "signature": "abc"}]
    first = AIMessage(blocks, tool_calls=[{"name": "python", "args": {"code": "1"}, "id": "a"}])
    socrates = watched("socrates", first, calling("final_answer", answer="1"))
    models = {
        "socrates": socrates,
        "scientist": fake(),
        "proofreader": watched("proofreader", "[OK]"),
    }
    build_dialogue_graph(InMemorySaver(), models=models).invoke(
        {"messages": [("user", "?")]}, CONFIG
    )
    assert seen["socrates"][1][2].content == blocks
    assert "HIDDEN" not in str(seen["proofreader"])


@pytest.mark.parametrize("build", [build_research_graph, build_dialogue_graph])
def test_the_drawn_graph_has_the_five_nodes_and_labelled_decisions(build):
    drawn = build().get_graph()
    assert {"scientist", "socrates", "proofreader", "tools", "human"} <= set(drawn.nodes)
    assert all(edge.data for edge in drawn.edges if edge.conditional)
    leads_to_tools = ("socrates", "tools") in {(edge.source, edge.target) for edge in drawn.edges}
    assert leads_to_tools == (build is build_dialogue_graph)


def test_flags_beat_task_toml_which_beats_the_environment(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("SOCRATIC_GOAL=file\nSOCRATIC_ROUNDS=5\nSOCRATIC_SEED=1\n")
    (tmp_path / "task.toml").write_text('goal = "toml"\ntarget = "toml"\n', "utf-8-sig")
    monkeypatch.setenv("SOCRATIC_SEED", "2")
    settings = Settings(target="flag").for_task(tmp_path)
    assert (settings.target, settings.goal, settings.rounds, settings.seed) == (
        "flag",
        "toml",
        5,
        2,
    )


def test_a_task_toml_cannot_lift_the_sandbox(tmp_path):
    (tmp_path / "task.toml").write_text('sandbox = "none"')
    with pytest.raises(InputError, match="cannot set 'sandbox'"):
        Settings().for_task(tmp_path)


def test_an_own_tool_that_hangs_does_not_hang_the_run(lab):
    released = threading.Event()

    def wait() -> bool:
        """Wait."""
        return released.wait()

    lab.serve(socrates=[call("wait"), call("final_answer", answer="1")])
    settings = Settings(**lab.values(tool_timeout=0.1))
    build_dialogue_graph(tools=[wait]).invoke({"messages": [("user", "?")]}, context=settings)
    released.set()
    assert "timed out" in lab.outputs("wait")[0]


def test_a_misspelt_change_can_be_corrected(lab):
    lab.serve([ASK, *GOOD])
    graph = build_research_graph(InMemorySaver())
    graph.invoke({"task": str(lab.table)}, CONFIG, context=lab.settings())
    with pytest.raises(InputError, match="'hours'"):
        graph.invoke(Command(resume="Go.", update={"settings": {"hour": 12}}), CONFIG)
    state = graph.invoke(Command(resume="Go.", update={"settings": {"hours": 12}}), CONFIG)
    assert state["result"]["best"] == 1


def test_in_a_chat_a_message_is_the_task_and_then_the_answer(lab):
    lab.serve([ASK, *GOOD])
    graph = build_research_graph(InMemorySaver())
    with pytest.raises(InputError, match="typo"):
        graph.invoke({"task": "typo.csv"}, CONFIG, context=lab.settings())
    graph.invoke({"messages": [("user", str(lab.table))]}, CONFIG, context=lab.settings())
    state = graph.invoke({"messages": [("user", "Go ahead.")]}, CONFIG)
    assert state["result"]["experiments"][0]["session"] == 1
    assert lab.outputs("ask_human") == ["Go ahead."]
    with pytest.raises(InputError, match="new thread_id"):
        graph.invoke({"messages": [("user", "other.csv")]}, CONFIG)


def test_a_resume_waits_for_a_cancelled_step_and_does_not_run_it_again(lab):
    go = lab.folder.workspace / "go"  # The refit runs in another folder, and must find it.
    command = f"echo once >> began; until test -e {go}; do sleep 0.05; done"
    lab.serve([WRITE, propose(), run_after(command)])
    graph = build_research_graph(InMemorySaver())

    async def cancel_and_resume():
        first = asyncio.create_task(
            graph.ainvoke({"task": str(lab.table)}, CONFIG, context=lab.settings())
        )
        while not (lab.folder.workspace / "began").exists():
            await asyncio.sleep(0.05)
        first.cancel()
        await asyncio.wait([first])
        asyncio.get_running_loop().call_later(0.3, go.touch)
        return await graph.ainvoke(None, CONFIG)

    assert asyncio.run(cancel_and_resume())["result"]["best"] == 1
    assert (lab.folder.workspace / "began").read_text() == "once\n"
    assert len(lab.events("experiment")) == 1


def test_the_gate_is_an_edge():
    edges = {(e.source, e.data, e.target) for e in build_research_graph().get_graph().edges}
    assert ("socrates", "[APPROVED]", "scientist") in edges
    to_experiment = {edge for edge in edges if edge[2] == "experiment"}
    assert to_experiment == {("scientist", "run_experiment, gate open", "experiment")}
    assert {source for source, _, target in edges if target == "wrap_up"} == {"closing"}
    assert ("control", None, "scientist") in edges


def test_the_experiment_node_is_entered_only_after_an_approval(lab):
    lab.serve([WRITE, run(), propose(), run(), "It is.", run()], ["Why?", APPROVED])
    steps = build_research_graph().stream(
        {"task": str(lab.table)}, context=lab.settings(), stream_mode="updates"
    )
    nodes = [name for step in steps for name in step]
    assert [n for n in nodes if n in ("socrates", "experiment")] == ["socrates"] * 2 + [
        "experiment"
    ]
