"""Socrates for someone else's agent: LangChain middleware on the research graph's own review."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, hook_config
from langchain.agents.middleware.types import ModelRequest, OmitFromInput, ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolCall, ToolMessage
from langchain_core.tools import StructuredTool
from langgraph.runtime import Runtime

from socratic.agents.review import gate
from socratic.agents.review.standalone import StandaloneReview
from socratic.checkpoints.upgrade import upgrade_standalone
from socratic.models.connect import connect
from socratic.models.history import spell_call
from socratic.run.errors import InputError
from socratic.run.prompts import clip, notice, prompt
from socratic.run.settings import Role, Settings
from socratic.run.state import Update
from socratic.tools.protocol import PROPOSE_EXPERIMENT

StateUpdate = dict[str, Any] | None
_PROPOSE = PROPOSE_EXPERIMENT.name
_LONGEST_TEXT = 6_000
_LONGEST_GIST = 75  # What Socrates keeps of an old call's result.


class SocratesState(AgentState[Any]):
    # The review, the advisor's memory, and what was decided about the latest message's calls.
    socrates: NotRequired[Annotated[dict[str, Any], OmitFromInput]]


class SocratesMiddleware(AgentMiddleware[SocratesState, Any]):
    """The `gated` tools run only after `model`, which may only ask questions, approves a plan.

    The agent gets the tool `propose_experiment`. One approval buys one gated call, and a plan that
    `rounds` verdicts do not approve is rejected. `proofreader` checks that no question is advice:
    True for the same model, another model, or False for the check of form alone.
    """

    state_schema = SocratesState

    def __init__(
        self,
        model: str | BaseChatModel,
        gated: Sequence[str],
        *,
        rounds: int = 3,
        proofreader: bool | str | BaseChatModel = True,
    ) -> None:
        if isinstance(gated, str) or not gated or not all(isinstance(n, str) for n in gated):
            raise InputError("`gated` is a list of the names of the tools that need approval.")
        self._gated = list(gated)
        self._settings = Settings(
            advisor="socrates", on_deadlock="reject", rounds=rounds, proofreader=bool(proofreader)
        )
        reader = model if isinstance(proofreader, bool) else proofreader
        given: dict[Role, str | BaseChatModel] = {"socrates": model, "proofreader": reader}
        self._models = {
            role: connect(each, self._settings, role) if isinstance(each, str) else each
            for role, each in given.items()
        }
        function = PROPOSE_EXPERIMENT.schema["function"]
        needed = f" An approved plan is needed before each call of {', '.join(gated)}."
        self.tools = [
            StructuredTool(
                name=_PROPOSE,
                description=function["description"] + needed,
                args_schema=function["parameters"],
                func=lambda **_: "Not reviewed. Propose it again.",  # A review answers for it.
            )
        ]

    def before_agent(self, state: SocratesState, runtime: Runtime[Any]) -> StateUpdate:
        """A new request from the user reaches Socrates, and ends the review of the last."""
        if "socrates" not in state or not isinstance(last := state["messages"][-1], HumanMessage):
            return None
        socrates = self._load(state, runtime)
        request = notice(f"The user now asks the Scientist: {clip(last.text, _LONGEST_TEXT)}")
        socrates.apply({"review": None, "memory": [request | {"pinned": True}]})
        return {"socrates": socrates.state | {"permit": None}}

    def before_model(self, state: SocratesState, runtime: Runtime[Any]) -> StateUpdate:
        """Tell Socrates what the latest calls gave. An approved one that failed may be retried."""
        socrates = self._load(state, runtime)
        results = {m.tool_call_id: m for m in state["messages"] if isinstance(m, ToolMessage)}
        for result in (results[id] for id in socrates.state["ungated_calls"] if id in results):
            socrates.apply(gate.note_output(socrates.state["review"], result.text))
        if permit := socrates.state["permit"]:
            result = results.get(permit["id"]) or ToolMessage("", tool_call_id="")
            told = f"{spell_call(permit['name'], permit['args'])}\nResult: {result.text}"
            review = gate.spend(permit["review"], result.status != "error")
            entry = notice(clip(told, _LONGEST_TEXT)) | {"gist": clip(result.text, _LONGEST_GIST)}
            socrates.apply({"review": review, "memory": [entry]})
        return {"socrates": socrates.state | {"permit": None, "ungated_calls": [], "answers": {}}}

    @hook_config(can_jump_to=["model"])
    def after_model(self, state: SocratesState, runtime: Runtime[Any]) -> StateUpdate:
        """Decide on the message's calls in order. They run in parallel, so no tool could."""
        message = next(m for m in reversed(state["messages"]) if isinstance(m, AIMessage))
        socrates = self._load(state, runtime)
        review = socrates.state["review"]
        if not message.tool_calls:
            if not (message.text and review and review["stage"] == "questioned"):
                return None
            verdict = self._hold_round(
                socrates, gate.answer(review, message.text, socrates.context)
            )
            return {
                "socrates": socrates.state,
                "messages": [HumanMessage(verdict)],
                "jump_to": "model",
            }
        answers: dict[str | None, str] = {}
        proposed = False
        for call in message.tool_calls:
            if proposed:
                answers[call["id"]] = "Skipped: it followed a proposal. Repeat it if you need it."
            elif (answer := self._decide(call, socrates)) is not None:
                answers[call["id"]], proposed = answer, call["name"] == _PROPOSE
        return {"socrates": socrates.state | {"answers": answers}}

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Any:
        return handler(self._checked(request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        return self._answer(request) or handler(request)

    @hook_config(can_jump_to=["model"])
    async def aafter_model(self, state: SocratesState, runtime: Runtime[Any]) -> StateUpdate:
        return await asyncio.to_thread(self.after_model, state, runtime)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        return await handler(self._checked(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        return self._answer(request) or await handler(request)

    def _checked(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        """A misspelt name would leave the real tool ungated."""
        names = {getattr(tool, "name", None) for tool in request.tools}
        if unknown := [name for name in self._gated if name not in names]:
            raise InputError(f"The agent has no tool {unknown[0]!r} to gate.")
        return request

    def _decide(self, call: ToolCall, socrates: StandaloneReview) -> str | None:
        """The call's answer, or None if it may run."""
        review = socrates.state["review"]
        if call["name"] == _PROPOSE:
            if socrates.state["permit"]:
                return "Skipped: see the result of the approved call first."
            try:
                report = PROPOSE_EXPERIMENT.read_arguments(call["args"])
            except ValueError as fault:
                return str(fault)
            return self._hold_round(socrates, gate.propose(review, report, socrates.context))
        if call["name"] not in self._gated:
            socrates.state["ungated_calls"] = [*socrates.state["ungated_calls"], call["id"]]
            return None
        if not (refusal := gate.refusal(review)):
            socrates.state |= {"review": None, "permit": {**call, "review": review}}
        return refusal

    def _answer(self, request: ToolCallRequest) -> ToolMessage | None:
        call, kept = request.tool_call, request.state.get("socrates", {})
        text = kept.get("answers", {}).get(call["id"])
        permitted = call["id"] == (kept.get("permit") or {}).get("id", False)
        if text is None and call["name"] in self._gated and not permitted:
            text = gate.refusal(None)
        return ToolMessage(text, tool_call_id=call["id"], name=call["name"]) if text else None

    def _load(self, state: SocratesState, runtime: Runtime[Any]) -> StandaloneReview:
        task = next((m.text for m in state["messages"] if isinstance(m, HumanMessage)), "")
        fresh: Any = {"task": clip(task, _LONGEST_TEXT), "permit": None, "ungated_calls": []}
        kept = fresh | upgrade_standalone(state.get("socrates", {}))
        return StandaloneReview(kept, self._settings, self._models, runtime.stream_writer)

    def _hold_round(self, review: StandaloneReview, submitted: Update) -> str:
        text = review.hold_round(submitted)
        return text.replace(prompt("gate_open"), prompt("gate_open_for", tools=self._gated))
