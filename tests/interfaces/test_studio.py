"""The real `langgraph dev` server. Studio's own page is hosted, and cannot be tested here."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest
from lab import WRITE, bash, call, propose, run, until
from langgraph_sdk import get_sync_client

from socratic.api import steering
from socratic.cli.studio import CONFIG
from socratic.run.folder import RunFolder

CLONE = Path(__file__).parents[2]
STUDIO = "https://smith.langchain.com"
DEMO = {"messages": [{"role": "user", "content": "demo"}]}
COMMANDS = {"socratic studio": ["socratic", "studio"], "langgraph dev": ["langgraph_cli", "dev"]}


def free_port():
    """One below those that the system hands out, which another test could be given meanwhile."""
    while True:
        with socket.socket() as trial, suppress(OSError):
            trial.bind(("127.0.0.1", random.randrange(20_000, 30_000)))
            return trial.getsockname()[1]


@contextmanager
def serving(command, folder):
    offline = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    port = free_port()
    log, url = folder / "server.log", f"http://127.0.0.1:{port}"
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", *command, "--port", str(port), "--no-browser"],
            cwd=folder,
            stdout=output,
            stderr=output,
            start_new_session=True,
            env=os.environ | offline | {"LANGSMITH_TRACING": "false"},
        )

    def is_up(http):
        assert process.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return http.get("/ok").is_success

    try:
        with httpx.Client(base_url=url, timeout=150) as http:
            until(lambda: is_up(http))
            yield http, process
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.mark.parametrize("command", COMMANDS)
def test_both_graphs_run_under_the_server(lab, command):
    project = lab.root / "project"
    project.mkdir()
    if command == "langgraph dev":
        shutil.copy(CLONE / "langgraph.json", project)
    with (
        serving(COMMANDS[command], project) as (http, process),
        get_sync_client(url=str(http.base_url), api_key=None) as client,
    ):
        check_the_origin_guard(http, process)
        check_the_forms(client)
        check_a_research_run(client, lab)
        check_the_chat(client, lab)
        if command == "socratic studio":  # It is slow, and both commands serve the same graph.
            check_the_research_demo(client)
    assert "Reloading" not in (project / "server.log").read_text()
    assert not list(project.rglob("*.py"))


def check_the_origin_guard(http, process):
    def allowed(origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        return http.options("/threads", headers=headers).headers.get("access-control-allow-origin")

    assert (allowed(STUDIO), allowed("https://other.example")) == (STUDIO, None)
    for region in ("eu", "apac", "aws"):
        origin = f"https://{region}.smith.langchain.com"
        assert allowed(origin) == origin
        assert http.post("/threads", headers={"Origin": origin}, json={}).is_success
    unasked = {"Origin": "https://other.example", "Content-Type": "text/plain"}
    assert http.post("/threads", headers=unasked, content="{}").status_code == 403
    assert http.post("/threads", headers={"Origin": STUDIO}, json={}).is_success
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    listening = {
        c.laddr.ip for each in family for c in each.net_connections() if c.status == "LISTEN"
    }
    assert listening == {"127.0.0.1"}


def check_the_forms(client):
    found = {each["graph_id"]: each["assistant_id"] for each in client.assistants.search()}
    for graph, fields in (("research", {"task", "messages"}), ("dialogue", {"messages"})):
        schemas = client.assistants.get_schemas(found[graph])
        assert set(schemas["input_schema"]["properties"]) == fields
        assert graph == "dialogue" or schemas["input_schema"]["properties"]["task"]["description"]
        assert "messages" in schemas["state_schema"]["properties"]
        settings = schemas["context_schema"]["properties"]
        assert "model" in settings and all(each["description"] for each in settings.values())
        edges = client.assistants.get_graph(found[graph])["edges"]
        assert {
            "source": "scientist",
            "target": "tools",
            "data": "other call" if graph == "research" else "call",
            "conditional": True,
        } in edges


def check_a_research_run(client, lab):
    slow = bash("touch began; sleep 600")
    lab.serve([WRITE, call("ask_human", question="Go?"), slow, propose(), run()])
    thread, task = client.threads.create()["thread_id"], {"task": str(lab.table)}
    context = lab.settings(out=None).given()
    waiting = client.runs.wait(thread, "research", input=task, context=context)
    assert waiting["__interrupt__"][0]["value"] == "Go?"
    folder = RunFolder(Path(waiting["result"]["run"]))
    steering.tell(folder, "A note.")
    going = client.runs.create(thread, "research", command={"resume": "Go."})
    until((folder.workspace / "began").exists)
    assert steering.stop(folder)["reason"] == "stopped"
    client.runs.join(thread, going["run_id"])
    result = client.runs.wait(thread, "research", input={})["result"]
    assert [prompt.count("A note.") for prompt in lab.prompts("scientist")] == [0, 0, 1, 1, 1]
    assert (result["status"], result["best"]) == ("finished", 1)
    assert Path(result["run"], "report.html").is_relative_to(lab.root / "xdg")
    history = client.threads.get_history(thread, limit=100)
    assert {"human", "socrates", "tools"} <= {name for state in history for name in state["next"]}


def check_the_chat(client, lab):
    folders = set()
    for _ in range(2):
        thread = client.threads.create()["thread_id"]
        state = client.runs.wait(thread, "dialogue", input=DEMO, context={"out": str(lab.out)})
        assert (
            state["result"]["replay"]
            and state["result"]["answer"] in state["messages"][-1]["content"]
        )
        folders.add(state["result"]["run"])
    assert len(folders) == 2


def check_the_research_demo(client):
    state = client.runs.wait(None, "research", input=DEMO, context={"hours": 6, "experiments": 10})
    assert state["result"]["replay"] and len(state["result"]["experiments"]) == 2


def test_the_clones_config_is_that_of_the_command():
    assert json.loads((CLONE / "langgraph.json").read_text()) == CONFIG
