"""A model's message, read the same way whoever the provider is."""

import json
import math
import re
import secrets
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage

from socratic.models.prices import cost
from socratic.run.state import Call

ESTIMATED = "The model's server reports no usage, so tokens and cost are estimates."
PROMPT_CUT = (
    "The model's server seems to cut long prompts silently: it counts far fewer tokens than were "
    "sent. Raise its context window (for Ollama, set OLLAMA_CONTEXT_LENGTH, or name the model "
    "ollama:NAME and pass --model-option num_ctx=32768)."
)
CUT_SHORT = "Your reply was cut short, so this call did not run. Send it again, shorter."

_CHARACTERS_A_TOKEN = 4
_SMALLEST_WINDOW = 2048
_REASON_FIELDS = (
    *("normalized_finish_reason", "finish_reason", "stop_reason", "stopReason"),
    *("done_reason", "status"),
)
_CUT_REASONS = re.compile(
    r"length|max_?(output_)?tokens|token_limit|context_window|content_?filter|incomplete|refusal"
    r"|safety|recitation|blocklist|prohibited|spii|guardrail|malformed|error|abort|insufficient",
    re.IGNORECASE,
)
_TAG = r"(?:\w+:)?(?:think|thinking|thought|reasoning|scratchpad)"
# In code or in a call's arguments a tag is only text. Reasoning may leave a fence open.
_REASONING = re.compile(
    rf"""(?P<quoted>```(?:(?!^[<\[]/{_TAG}[>\]]$).)*?``` | `[^`\n]+` | (?<!\\)"(?:\\.|[^"\\\n])*+")
    | (?:<|\[(?=think\]))(?P<tag>{_TAG})[>\]].*?(?:[<\[]/(?P=tag)[>\]]|\Z)
    | (?P<end>[<\[]/{_TAG}[>\]])
    # gpt-oss: a call, its reasoning (also with the markers removed), and the other markers.
    | (?:<\|channel\|>\w+[ ]|(?<=assistant)[ ])to=(?P<tool>[\w.-]+)[^{{]{{,80}}?<\|message\|>
        (?P<arguments>.*?)(?:<\|call\|>|\Z)
    | <\|channel\|>analysis.*?(?=<\|(?:end|start|channel)\|>|\Z) | \Aanalysis.*?assistantfinal
    | <\|start\|>assistant | <\|channel\|>\w+ | <\|(?:message|end|return)\|>""",
    re.VERBOSE | re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_CALL_FIELDS = ("tool_calls", "invalid_tool_calls")
_CALL_ID_FIELDS = {"tool_use": "id", "tool_call": "id", "function_call": "call_id"}

_DEEPEST_NESTING = 50


@dataclass(frozen=True)
class Reply:
    message: AIMessage  # Goes back to the model as it is.
    text: str  # Without reasoning.
    calls: list[Call]
    cut_short: bool
    input_tokens: int
    output_tokens: int
    cost: float | None
    warnings: list[str]  # For the user.


def read_reply(
    model: BaseChatModel, prompt: list[BaseMessage], tools: list[dict[str, Any]], raw: AIMessage
) -> Reply:
    # A copy, since a fake model hands out the same object again.
    message = raw.model_copy(update=storable(vars(raw)))
    _repair_calls(message, prompt)
    cut_short = _is_cut_short(message)
    calls = _calls(message)
    if cut_short:
        calls = [{**call, "fault": CUT_SHORT} for call in calls]

    usage: dict[str, Any] = dict(message.usage_metadata or {})
    read, written = usage.get("input_tokens", 0), usage.get("output_tokens", 0)
    details = usage.get("input_token_details", {})
    cached, stored = _count(details, "cache_read"), _cache_writes(details)
    if cached + stored > read:  # This server leaves them out of its total.
        read += cached + stored
    warnings = [PROMPT_CUT] if read > 0 and _prompt_seems_truncated(prompt, read + cached) else []
    if read <= 0:
        warnings = [ESTIMATED]
        read = _estimate_tokens(prompt) + len(json.dumps(tools)) // _CHARACTERS_A_TOKEN + 1
    # Gemini and xAI count reasoning only in the total, and bill it as output.
    written = max(written, usage.get("total_tokens", 0) - read)
    if written <= 0:
        written = _estimate_tokens([message])
    price = cost(model, read, written, cached, stored)
    return Reply(
        message, without_reasoning(message.text), calls, cut_short, read, written, price, warnings
    )


def new_id() -> str:
    """An id for a call, in the one form that Mistral takes too."""
    return secrets.token_hex(5)[:9]


def without_reasoning(text: str) -> str:
    """The text that a model meant to be read."""
    # Some chat templates write the opening tag themselves.
    start = max((piece.end() for piece in _REASONING.finditer(text) if piece["end"]), default=0)
    return _REASONING.sub(_visible_part, text[start:]).strip()


def tool_name(name: str) -> str:
    """Some servers leave gpt-oss's namespace or channel in the name of a call."""
    return name.removeprefix("functions.").partition("<|")[0].strip()


def _visible_part(piece: re.Match[str]) -> str:
    if piece["tool"]:
        call = f'{{"name": "{piece["tool"]}", "arguments": {piece["arguments"]}}}'
        return f"<tool_call>{call}</tool_call>"
    return piece["quoted"] or ""


def _is_cut_short(message: AIMessage) -> bool:
    reasons = (message.response_metadata.get(field) for field in _REASON_FIELDS)
    return any(_CUT_REASONS.search(str(reason)) for reason in reasons)


def _repair_calls(message: AIMessage, prompt: list[BaseMessage]) -> None:
    """Give each call a name and an id of its own, or its result cannot be sent."""
    calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    taken = {vars(earlier).get("tool_call_id") for earlier in prompt}
    blocks = [
        b for b in message.content if isinstance(b, dict) and b.get("type") in _CALL_ID_FIELDS
    ]
    for call in calls:
        old = call.get("id")
        call["name"] = tool_name(call.get("name") or "") or "unnamed"
        call["id"] = old if old and old not in taken else new_id()
        taken.add(call["id"])
        for index, block in enumerate(blocks):
            if block.get(field := _CALL_ID_FIELDS[block["type"]]) == old:
                blocks.pop(index).update({field: call["id"], "name": call["name"]})
                break


def _calls(message: AIMessage) -> list[Call]:
    calls = [
        Call(id=str(call["id"]), name=call["name"], args=call["args"], native=True)
        for call in message.tool_calls
    ]
    for broken in message.invalid_tool_calls:
        # vLLM, Ollama and llama.cpp refuse every later request whose history holds broken JSON.
        broken["args"] = json.dumps({"broken_json": broken.get("args")})
        fault = "The arguments are not a valid JSON object. Send the call again."
        name = str(broken["name"])
        calls.append(Call(id=str(broken["id"]), name=name, args={}, native=True, fault=fault))
    return calls


def _cache_writes(details: dict[str, Any]) -> int:
    by_lifetime = sum(count or 0 for name, count in details.items() if name.startswith("ephemeral"))
    return _count(details, "cache_creation") or by_lifetime


def _count(details: dict[str, Any], kind: str) -> int:
    """Under a service tier, LangChain puts the tier before the kind: `flex_cache_read`."""
    return sum(count or 0 for name, count in details.items() if name.endswith(kind))


def _estimate_tokens(messages: list[BaseMessage]) -> int:
    calls = [vars(message).get(field) for message in messages for field in _CALL_FIELDS]
    size = sum(len(message.text) for message in messages) + len(str(list(filter(None, calls))))
    return size // _CHARACTERS_A_TOKEN


def _prompt_seems_truncated(prompt: list[BaseMessage], counted: int) -> bool:
    enough = max(2 * counted, _SMALLEST_WINDOW) * _CHARACTERS_A_TOKEN
    if sum(len(m.content if isinstance(m.content, str) else m.text) for m in prompt) < enough:
        return False
    # Templates drop old reasoning, and a run of one character is a few tokens however long.
    return (
        sum(len(re.sub(r"(.)\1{3,}", r"\1", without_reasoning(m.text))) for m in prompt) >= enough
    )


def storable(value: Any, depth: int = 0) -> Any:
    """The value as a checkpoint and the next request can hold it.

    Lone surrogates are replaced. Huge numbers, NaN and deep nesting become text.
    """
    if isinstance(value, str):
        if value.isascii():
            return value
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if depth > _DEEPEST_NESTING:
        return "..."
    if isinstance(value, dict):
        return {storable(key): storable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [storable(item, depth + 1) for item in value]
    if isinstance(value, int) and abs(value) >= 2**63:
        return str(value)
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
