"""The MCP server. It takes calls one at a time, and none outlasts a host's time limit."""

import asyncio
import os
import signal
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from itertools import count
from typing import Any, NoReturn

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from socratic.models.text_calls import text_call
from socratic.run.errors import InputError, RunError
from socratic.run.keys import redact
from socratic.run.prompts import prompt
from socratic.run.state import Call
from socratic.tools.tool import Tool, schema

ANSWER = Tool(
    schema(
        "answer",
        "Answer the advisor's open questions, if your plan stands. Returns further questions or "
        "the approval. If the plan changes, call propose_experiment with `answers` instead.",
        text="Your answers, with what you checked or measured.",
    )
)
WAIT = Tool(
    schema(
        "wait",
        "Get the result of a call that was still running, or that was cut off. "
        "If there is none, it repeats the last result.",
        ("count",),
        # Gemini CLI takes five identical calls in a row for a loop.
        count="A number that you raise with each `wait`, so that your host sees no loop.",
    )
)
NO_QUESTION = "Not sent: the advisor has no open question."

LONGEST_CALL = 45.0  # Seconds. Some hosts give up after 60.
PROGRESS_EVERY = 5.0
_POLL_EVERY = 0.005
_SECONDS_TO_HANG_UP = 0.5
_NOT_SENT = ("briefing", "wait")  # The server answers these itself.
_READ_ONLY = (*_NOT_SENT, "read_file", "wolfram_alpha")
_RUN_CODE = ("bash", "python", "run_experiment")

Context = ServerRequestContext[Any]


class Service(ABC):
    """What the server offers: a research run, or Socrates alone. It works in a thread of its own.

    The server calls `wake`, and then `send` or `read` only while the service is not busy.
    """

    instructions: str
    tools: list[Tool]
    is_confined, has_network = True, False  # Said of the code that its tools run.
    _thread: threading.Thread | None = None
    _error: Exception | None = None

    @abstractmethod
    def wake(self) -> None:
        """Begin, or take up what an error or an earlier server left unfinished."""

    def is_busy(self, name: str) -> bool:
        """Whether a call of this tool must wait."""
        return self._is_working()

    @abstractmethod
    def activity(self) -> str:
        """What it is busy with."""

    @abstractmethod
    def send(self, call: Call) -> None:
        """Start a call of any tool but `briefing` and `wait`."""

    def cancel(self, call: Call) -> None:  # noqa: B027 (a review runs no command)
        """Stop the command that this call started, if it is still running."""

    @abstractmethod
    def read(self, name: str) -> str:
        """The result of a call of this tool: all that is unread, and what to do next."""

    @abstractmethod
    def close(self) -> None:
        """Prepare for the end of the process."""

    def raise_error(self) -> None:
        """Raise, once, the error that ended the background work."""
        error, self._error = self._error, None
        if error:
            raise error

    def _is_working(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def _start(self, work: Callable[[], None]) -> None:
        def keeping_errors() -> None:
            try:
                work()
            except (InputError, RunError) as error:
                self._error = error
            except Exception as error:
                traceback.print_exc()
                self._error = RunError(f"{type(error).__name__}: {error}")

        self._thread = threading.Thread(target=keeping_errors, daemon=True)
        self._thread.start()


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
    turn, waits = anyio.Lock(), count(1)

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(tool, service) for tool in service.tools])

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            args = _read_arguments(service, params)
        except ValueError as fault:
            return _result(f"Not run. {fault}", is_error=True)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_report_progress, service, context)
            result = await _call(service, turn, text_call(params.name, args), waits)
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
    service: Service, turn: anyio.Lock, call: Call, waits: Iterator[int]
) -> types.CallToolResult:
    """A call that is out of time goes on, and its result stays unread until a later call."""
    name = call["name"]
    unsent = name not in _NOT_SENT
    with _stopping_if_cancelled(service, call), anyio.move_on_after(LONGEST_CALL):
        async with turn:
            try:
                service.wake()
                await _until_idle(service, name)
                if unsent:
                    service.send(call)
                    unsent = False
                    await _until_idle(service, name)
                return _result(service.read(name))
            except (InputError, RunError, OSError) as error:
                text = prompt("mcp/error", error=error, in_settings=isinstance(error, InputError))
                return _result(text, is_error=True)
    activity = service.activity()
    return _result(
        prompt("mcp/busy", name=name, unsent=unsent, activity=activity, count=next(waits))
    )


@contextmanager
def _stopping_if_cancelled(service: Service, call: Call) -> Iterator[None]:
    try:
        yield
    except asyncio.CancelledError:
        # A host that hangs up cancels its calls too. Then the process ends before this delay does,
        # and the next server runs the experiment again.
        asyncio.get_running_loop().call_later(_SECONDS_TO_HANG_UP, service.cancel, call)
        raise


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


def _listed(tool: Tool, service: Service) -> types.Tool:
    """Without annotations a tool counts as destructive, and Codex asks before every call."""
    name, function = tool.name, tool.schema["function"]
    runs_code = name in _RUN_CODE
    unconfined = runs_code and not service.is_confined
    hints = types.ToolAnnotations(
        read_only_hint=name in _READ_ONLY,
        destructive_hint=unconfined,  # Confined code changes only the run's own workspace.
        open_world_hint=unconfined
        or (runs_code and service.has_network)
        or name == "wolfram_alpha",
    )
    return types.Tool(
        name=name,
        description=function["description"],
        input_schema=function["parameters"],
        annotations=hints,
    )


def _result(text: str, *, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=redact(text))], is_error=is_error)
