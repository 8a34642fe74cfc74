"""Which tools each role has."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from socratic.run.errors import InputError
from socratic.run.folder import GraphName
from socratic.run.settings import Role, Settings
from socratic.run.state import Call
from socratic.tools import protocol
from socratic.tools.tool import Schema, Tool
from socratic.tools.user import user_tool

_MODULES = ("commands", "files", "wolfram")  # Each lists its `TOOLS`, which every agent gets.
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
