"""The protocol's side: calls are taken one at a time, and none outlasts a host's time limit."""

import os
import signal
import time
import traceback
from importlib.metadata import version
from typing import Any, NoReturn

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from socratic.mcp.service import Service
from socratic.run.errors import InputError, RunError
from socratic.run.keys import redact
from socratic.run.prompts import prompt

LONGEST_CALL = 45.0  # Seconds. Some hosts give up after 60.
PROGRESS_EVERY = 5.0
_POLL_EVERY = 0.005
_ONLY_READ = ("briefing", "wait")

Context = ServerRequestContext[Any]


def serve(service: Service, exit_code: int = 0) -> NoReturn:
    """Serve on stdin and stdout, until the host closes them or sends a signal."""

    def end(*_: object) -> NoReturn:
        # As after a kill, the supervisors end all commands, and the step in hand is not recorded.
        # An orderly exit would end them first, and an experiment could be recorded as failed.
        try:
            service.close()
        finally:
            os._exit(exit_code)

    async def run() -> None:
        server = build_server(service)
        async with stdio_server() as (requests, replies):
            await server.run(requests, replies, server.create_initialization_options())

    signal.signal(signal.SIGTERM, end)
    signal.signal(signal.SIGINT, end)
    try:
        anyio.run(run)
    except Exception:  # Such as a broken pipe, when the host was killed.
        traceback.print_exc()
        exit_code = 1
    end()


def build_server(service: Service) -> Server[Any]:
    turn = anyio.Lock()

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(**t.schema["function"]) for t in service.tools])

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            args = _read_arguments(service, params)
        except ValueError as fault:
            return _result(f"Not run. {fault}", is_error=True)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_report_progress, service, context)
            result = await _call(service, turn, params.name, args)
            tasks.cancel_scope.cancel()
        return result

    return Server(
        "socratic",
        version=version("socratic-graph"),
        instructions=service.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def _call(
    service: Service, turn: anyio.Lock, name: str, args: dict[str, str]
) -> types.CallToolResult:
    """A call that is cancelled or out of time goes on, and its result stays unread until later."""
    unsent = name not in _ONLY_READ
    with anyio.move_on_after(LONGEST_CALL):
        async with turn:
            try:
                service.wake()
                await _until_idle(service, name)
                if unsent:
                    service.send(name, args)
                    unsent = False
                    await _until_idle(service, name)
                return _result(service.read(name))
            except (InputError, RunError, OSError) as error:
                text = prompt("mcp/error", error=error, in_settings=isinstance(error, InputError))
                return _result(text, is_error=True)
    return _result(prompt("mcp/busy", name=name, unsent=unsent, activity=service.activity()))


async def _until_idle(service: Service, name: str) -> None:
    while service.is_busy(name):
        await anyio.sleep(_POLL_EVERY)
    service.raise_error()


async def _report_progress(service: Service, context: Context) -> None:
    began = time.monotonic()
    while True:
        await anyio.sleep(PROGRESS_EVERY)
        await context.session.report_progress(time.monotonic() - began, None, service.activity())


def _read_arguments(service: Service, params: types.CallToolRequestParams) -> dict[str, str]:
    tools = {tool.name: tool for tool in service.tools}
    if params.name not in tools:
        raise ValueError(f"There is no tool {params.name!r}. The tools are {', '.join(tools)}.")
    given = params.arguments or {}
    args = tools[params.name].read_arguments(given)
    return {key: text for key, text in args.items() if key in given}


def _listed(name: str, description: str, parameters: dict[str, Any]) -> types.Tool:
    return types.Tool(name=name, description=description, input_schema=parameters)


def _result(text: str, *, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=redact(text))], is_error=is_error)
