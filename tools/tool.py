"""What a tool is: a schema, a function, and whether it may run twice."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from socratic.run.settings import Settings
from socratic.tools.sandbox.policy import Sandbox

Schema = dict[str, Any]


class ToolContext(NamedTuple):
    sandbox: Sandbox
    timeout: float
    log: Path  # Where output goes that is too long for a prompt.
    tick: Callable[[], None]  # Call it now and then, so that a kill does not erase the time taken.

    @property
    def log_from_workspace(self) -> str:
        """The log's path for the agent. A codebase's workspace has no link to its folder."""
        return f"{'../' if self.sandbox.original else ''}tool_output/{self.log.name}"


@dataclass(frozen=True)
class Tool:
    schema: Schema
    # None for a tool that acts on the protocol, which is a node's work.
    function: Callable[[ToolContext, dict[str, Any]], str] | None = None
    repeatable: bool = False  # Whether a call that a kill cut off may run again.
    unavailable: Callable[[Settings], str | None] = lambda settings: None  # Why it is not offered.
    may_be_empty: Collection[str] = ()  # Required arguments that can be empty text.
    checks_arguments: bool = False  # Whether the function takes them just as the model sent them.

    @property
    def name(self) -> str:
        return str(self.schema["function"]["name"])

    def read_arguments(self, given: dict[str, Any]) -> dict[str, Any]:
        """A call's arguments as text, or a ValueError that tells the model what is missing."""
        if self.checks_arguments:
            return given
        parameters = self.schema["function"]["parameters"]
        args = {key: _as_text(given.get(key)) for key in parameters["properties"]}
        for key in parameters["required"]:
            if given.get(key) is None or not (args[key].strip() or key in self.may_be_empty):
                signature = f"{self.name}({', '.join(args)})"
                raise ValueError(f"`{key}` is missing or empty. Call it again as {signature}.")
        return args


def schema(name: str, purpose: str, optional: Collection[str] = (), **parameters: str) -> Schema:
    """A tool as models are told of it. Each parameter is text, given with its description."""
    properties = {key: {"type": "string", "description": text} for key, text in parameters.items()}
    required = [key for key in parameters if key not in optional]
    arguments = {"type": "object", "properties": properties, "required": required}
    function = {"name": name, "description": purpose, "parameters": arguments}
    return {"type": "function", "function": function}


def _as_text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)
