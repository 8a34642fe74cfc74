"""The server as a host meets it: a process that is started and killed at will."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
from crashing import command_of, wait_for_end_of
from lab import APPROVED
from mcp_host import PLAN, over_stdio, until
from services import require

from socratic.run.result import read_result

COPY = "cp data/sample_submission.csv submission.csv"


def arguments(lab):
    return [lab.table, *lab.flags(target="y", metric="rmse", experiments=1)]


def test_a_kill_or_a_hang_up_in_an_experiment_leaves_nothing_running_and_loses_nothing(lab):
    lab.serve()
    began, go = lab.folder.workspace / "began", lab.folder.workspace / "go.log"

    def processes_in_mid_experiment():
        until(began.exists)
        began.unlink()
        (server,) = [each for each in psutil.Process().children() if "mcp" in command_of(each)]
        return [server, *server.children(recursive=True)]

    waits = "touch began; [ -e go.log -o ! -e task.md ] || sleep 600"
    with over_stdio(*arguments(lab)) as host:
        host.call("propose_experiment", **PLAN)
        host.start("run_experiment", command=waits, predict=COPY)
        processes = processes_in_mid_experiment()
        processes[0].kill()
    with over_stdio(*arguments(lab)) as host:
        waiting = host.start("wait")
        processes += processes_in_mid_experiment()
        waiting.cancel()
    wait_for_end_of(processes)
    assert read_result(lab.folder)["status"] == "interrupted"

    go.touch()
    with over_stdio(*arguments(lab)) as host:
        told = host.call("wait")
    assert "validation rmse" in told and "The run is over" in told
    assert [event["attempts"] for event in lab.events("experiment")] == [1]
    assert len(lab.requests("socrates")) == 1


def test_a_bad_flag_is_a_tool_error_and_stdout_holds_only_the_protocol(lab):
    client = {"name": "by hand", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "briefing"}},
    ]
    command = [sys.executable, "-m", "socratic", "mcp", "t.csv", "--taget", "y"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
        _, answer = (json.loads(server.stdout.readline())["result"] for _ in range(2))
        assert server.communicate(timeout=60)[0] == ""
    assert answer["isError"] and "--taget" in answer["content"][0]["text"]
    assert server.returncode == 2 and not list(lab.root.iterdir())


def test_the_mcp_inspector_plays_a_run_with_a_new_server_for_each_call(lab):
    script = os.environ.get("TEST_MCP_INSPECTOR")
    require(script, "TEST_MCP_INSPECTOR does not name the MCP Inspector's script. See .ci/run.")
    lab.serve()

    def call(name, **args):
        command = ["node", script, sys.executable, "--transport", "stdio", "--method", "tools/call"]
        command += ["--tool-name", name, "--tool-arg", *map("=".join, args.items())]
        command += ["--", "-m", "socratic", "mcp", *map(str, arguments(lab))]
        # It finds its package.json only from its own folder.
        printed = subprocess.check_output(command, cwd=Path(script).parent, timeout=170)
        return json.loads(printed)["content"][0]["text"]

    assert APPROVED in call("propose_experiment", **PLAN)
    assert "validation rmse" in call("run_experiment", command=COPY)
    assert read_result(lab.folder)["status"] == "finished"
