"""Which tools each role has, with the user's own."""

import asyncio
import json
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from typing import Any

from langchain_core.tools import BaseTool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp

from socratic.run.deadline import within
from socratic.run.errors import InputError
from socratic.run.folder import GraphName
from socratic.run.settings import Role, Settings
from socratic.run.state import Call
from socratic.tools import protocol
from socratic.tools.sandbox.output import CUT, Capture
from socratic.tools.tool import Schema, Tool, ToolContext

_MODULES = ("code", "files", "wolfram")  # Each lists its `TOOLS`, which every agent gets.
_COMMON = [tool for name in _MODULES for tool in import_module(f"socratic.tools.{name}").TOOLS]


class Toolbox:
    def __init__(self, graph: GraphName, users: Iterable[Any]) -> None:
        self._users = [user_tool(each) for each in users]
        self._protocol = protocol.SCIENTIST if graph == "research" else protocol.ANALYST
        built_in = {tool.name for tool in (*_COMMON, *protocol.SCIENTIST, *protocol.ANALYST)}
        if taken := sorted(built_in & {tool.name for tool in self._users}):
            raise InputError(f"A built-in tool is already called {taken[0]!r}. Rename yours.")

    def tools(self, role: Role) -> dict[str, Tool]:
        """The tools whose calls get a proper answer, on offer or not."""
        own = [] if role == "proofreader" else self._protocol
        return {tool.name: tool for tool in (*_COMMON, *self._users, *own)}

    def schemas(self, role: Role, settings: Settings) -> list[Schema]:
        """The tools on offer."""
        return [tool.schema for tool in self.tools(role).values() if not tool.unavailable(settings)]

    def read(self, call: Call, role: Role, settings: Settings) -> tuple[Tool, dict[str, Any]]:
        """A call's tool and arguments, or a ValueError that tells the model what is wrong."""
        if "fault" in call:
            raise ValueError(call["fault"])
        if not (tool := self.tools(role).get(call["name"])):
            names = ", ".join(each["function"]["name"] for each in self.schemas(role, settings))
            raise ValueError(f"You have no tool called {call['name']!r}. Your tools are {names}.")
        return tool, tool.read_arguments(call["args"])


def user_tool(given: BaseTool | Callable[..., Any]) -> Tool:
    """A tool that the user passed to a graph. It runs in the harness, unconfined."""
    own = given if isinstance(given, BaseTool) else tool(given)
    return Tool(convert_to_openai_tool(own), partial(_run, own), checks_arguments=True)


def _run(own: BaseTool, context: ToolContext, args: dict[str, Any]) -> str:
    outcome = within(context.timeout, lambda: _invoke(own, args))
    if isinstance(outcome, GraphBubbleUp):
        raise outcome
    if outcome is None:
        return f"{own.name} timed out, and may still be running."
    if isinstance(outcome, Exception):
        outcome = f"{own.name} failed: {type(outcome).__name__}: {outcome}"
    text, cut = Capture(context.log).of(outcome)
    return f"{text}\n{CUT.format(log=context.log_from_workspace)}" if cut else text


def _invoke(own: BaseTool, args: dict[str, Any]) -> str:
    try:
        result = own.invoke(args)
    except NotImplementedError:  # It is asynchronous only, as MCP tools are.
        result = asyncio.run(own.ainvoke(args))
    return result if isinstance(result, str) else json.dumps(result, default=str)
