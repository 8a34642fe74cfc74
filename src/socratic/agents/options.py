"""What a graph was built with: the caller's own models and tools, beside those of the settings."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool

from socratic.agents import demo
from socratic.models.connect import connect, model_name
from socratic.run.errors import InputError
from socratic.run.folder import GraphName
from socratic.run.settings import ROLES, Role, Settings, flag
from socratic.run.state import Call, ResearchState
from socratic.run.transcript import Event
from socratic.tools.toolbox import Toolbox

Models = Mapping[str, BaseChatModel]
Tools = Sequence[BaseTool | Callable[..., Any]]


class Client(Protocol):
    """An MCP client that plays the Scientist."""

    cancelled: set[str]  # The ids of the calls that it no longer wants.

    def await_reply(self, system: str, state: ResearchState) -> Call | str:
        """Its next call, or its answer to the advisor. `system` has its instructions."""


class GraphOptions:
    def __init__(
        self,
        graph: GraphName,
        models: Models | None = None,
        tools: Tools = (),
        listener: Callable[[Event], None] | None = None,
        client: Client | None = None,
    ) -> None:
        self.graph, self.listener, self._models = graph, listener, models or {}
        self.client = client
        if unknown := sorted(set(self._models) - set(ROLES)):
            raise InputError(f"There is no role {unknown[0]!r}. The roles are {', '.join(ROLES)}.")
        if any(isinstance(model, str) for model in self._models.values()):
            raise InputError("`models` takes chat models. Give names in Settings(model=...).")
        self.toolbox = Toolbox(graph, tools)

    def model_name(self, role: Role, settings: Settings) -> str:
        if role in self._models:
            return model_name(self._models[role])
        return settings.model_for(role) or ""

    def model(self, role: Role, settings: Settings, calls: int = 0) -> BaseChatModel:
        """The model for a role's next call, which follows `calls` earlier ones."""
        if role in self._models:
            return self._models[role]
        if not (name := settings.model_for(role)):
            own = flag(f"{role}_model")
            raise InputError(
                f"No model plays the {role}. Name one with --model (or {own}), as provider:name."
            )
        return self._replay(role, calls) if name == demo.REPLAY else connect(name, settings, role)

    def _replay(self, role: Role, calls: int) -> BaseChatModel:
        reply = demo.stored_reply(self.graph, role, calls)
        tool_calls = [
            call | {"id": f"{role}-{calls}-{index}"}
            for index, call in enumerate(reply.get("calls", []))
        ]
        message = AIMessage(reply.get("content", ""), tool_calls=tool_calls)
        return GenericFakeChatModel(messages=iter([message]), disable_streaming=True)
