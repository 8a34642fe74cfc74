"""A conversation as one model sees it, condensed when it outgrows the model's window.

The result is valid for every provider: one leading system message, no empty message, each call
followed by its result, roles that alternate, and never an assistant turn last.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)

from socratic.run.prompts import clip
from socratic.run.settings import Role
from socratic.run.state import Entry

PROMPT_HASH = "prompt_hash"  # Its key in a reply's `response_metadata`.
_KEPT_FIELDS = {"content", "additional_kwargs", "tool_calls", "invalid_tool_calls", "id"}
# LangChain needs the first two to translate content blocks back.
_KEPT_METADATA = ("model_provider", "output_version", PROMPT_HASH)
# These take a user turn after a tool's result, and are trained to distrust requests inside one.
_USER_MAY_FOLLOW_TOOL = re.compile("claude|gpt-", re.IGNORECASE)
_SHORTEST_GIST = 120
_CACHED_MESSAGES = 1024

# As Anthropic, LangChain's standard blocks, Bedrock and the gateways call it.
_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content", "reasoning_details")


@dataclass(frozen=True)
class Viewer:
    """The role and model that a prompt is built for."""

    role: Role
    model: str
    names: Mapping[str, str]  # What the other speakers are called.


def own_entry(viewer: Viewer, message: AIMessage, text: str) -> Entry:
    """A model's reply as an entry. `text` is how the others read it."""
    fields = message.model_dump(mode="json", include=_KEPT_FIELDS, exclude_defaults=True)
    metadata = message.response_metadata
    if origin := {k: metadata[k] for k in _KEPT_METADATA if k in metadata}:
        fields["response_metadata"] = origin
    return {"speaker": viewer.role, "text": text, "model": viewer.model, "message": fields}


def view(system: str, entries: list[Entry], viewer: Viewer) -> list[BaseMessage]:
    """The messages to send. The viewer's own go back unchanged, and all else becomes user text."""
    messages: list[BaseMessage] = [SystemMessage(system)]
    unanswered: frozenset[str | None] = frozenset()
    for entry in entries:
        if entry["speaker"] == viewer.role and entry.get("model") == viewer.model:
            if isinstance(messages[-1], AIMessage):
                messages.append(HumanMessage("Go on."))
            own, unanswered = _own_message(_EntryKey(entry))
            messages.append(own)
        elif "call" in entry and entry["call"] in unanswered:
            unanswered -= {entry["call"]}
            messages.append(_tool_message(entry["text"], entry["call"]))
        else:
            _add_user_text(messages, _labelled(entry, viewer), viewer)
    if isinstance(messages[-1], AIMessage):
        messages.append(HumanMessage("Go on."))
    return messages


def _add_user_text(messages: list[BaseMessage], text: str, viewer: Viewer) -> None:
    """Many chat templates refuse a user turn after another one, or after a tool's result."""
    last = messages[-1]
    if isinstance(last, HumanMessage):
        last.content = f"{last.content}\n\n{text}"
    elif isinstance(last, ToolMessage) and not _USER_MAY_FOLLOW_TOOL.search(viewer.model):
        messages[-1] = _tool_message(f"{last.content}\n\n{text}", last.tool_call_id)
    else:
        messages.append(HumanMessage(text))


def size(entries: list[Entry]) -> int:
    """Roughly the characters that these entries take in a prompt."""
    return sum(len(entry["text"]) + 40 for entry in entries)


def condense(entries: list[Entry], window: int | None, viewer: Viewer) -> list[Entry]:
    """At most about `window` characters: the latest entries, after a digest of the earlier ones.

    The cut moves in large steps, so that most requests still begin like the one before.
    """
    if not window or size(entries) <= window:
        return entries
    recent = [
        entry if "message" in entry else entry | {"text": clip(entry["text"], window // 4)}
        for entry in entries
    ]
    # Go through the conversation as it grew. Whenever it passes half the window, cut to a quarter.
    cut = kept = 0
    for index, entry in enumerate(recent):
        kept += size([entry])
        if kept > window // 2:
            while kept > window // 4 and (cut < index or kept > window // 2):
                kept -= size([recent[cut]])
                cut += 1
    return [_digest(entries[:cut], window // 2, viewer), *recent[cut:]] if cut else recent


def spell_call(name: str, args: dict[str, Any]) -> str:
    """A call, for a reader who did not make it."""
    values = {k: v if isinstance(v, str) else json.dumps(v) for k, v in args.items()}
    return "\n".join([f"(calls {name})", *(f"{key}: {value}" for key, value in values.items())])


@dataclass(eq=False, slots=True)
class _EntryKey:
    """An entry as a cache key. It never changes, and stays the same object across steps."""

    entry: Entry

    def __hash__(self) -> int:
        return id(self.entry)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _EntryKey) and other.entry is self.entry


# Building every message anew would be the largest cost of a step.
@lru_cache(_CACHED_MESSAGES)
def _own_message(key: _EntryKey) -> tuple[AIMessage, frozenset[str | None]]:
    """The message, and the ids of its calls."""
    own = AIMessage(**key.entry["message"])
    return own, frozenset(call["id"] for call in (*own.tool_calls, *own.invalid_tool_calls))


@lru_cache(_CACHED_MESSAGES)
def _tool_message(text: str, call: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call)


def _digest(entries: list[Entry], room: int, viewer: Viewer) -> Entry:
    pinned = [entry for entry in entries if entry.get("pinned")]
    whole = [entry.get("gist") or _labelled(entry, viewer) for entry in pinned]
    longest = room * 4 // 5
    while sum(min(len(text), longest) for text in whole) > room * 4 // 5:
        longest = longest * 9 // 10
    whole = [clip(text, longest) for text in whole]
    room -= sum(map(len, whole))
    rest = [entry for entry in entries if not entry.get("pinned")]
    # Where not all can stay, those with a gist go last, and the oldest go first.
    ranked = sorted(range(len(rest)), key=lambda index: ("gist" in rest[index], index))
    chosen = [rest[index] for index in sorted(ranked[-max(1, room // _SHORTEST_GIST) :])]
    gists = [
        clip(" ".join((entry.get("gist") or _labelled(entry, viewer)).split()), room // len(chosen))
        for entry in chosen
    ]
    heading = ["What happened since, condensed to fit your context:"] if gists else []
    return {"speaker": "harness", "text": "\n".join([*whole, *heading, *gists])}


def _labelled(entry: Entry, viewer: Viewer) -> str:
    if entry["speaker"] == "harness":
        return entry["text"]
    name = viewer.names[entry["speaker"]]
    if "tool" in entry:
        whose = "your" if entry["speaker"] == viewer.role else f"{name}'s"
        return f"Result of {whose} {entry['tool']} call:\n{entry['text']}"
    return f"{name}: {entry['text']}"


def without_stale_thinking(
    messages: list[BaseMessage], tools: list[dict[str, Any]]
) -> tuple[list[BaseMessage], str]:
    """The messages that may be sent to Claude, and the hash to store with their reply.

    A thinking block is valid only after the very prompt that it answered. The hash shows any change
    to that prompt: condensing, clipping, other instructions or other tools.
    """
    prompt = hashlib.sha256(_canonical(tools))
    sent = []
    for message in messages:
        stale = message.response_metadata.get(PROMPT_HASH) != prompt.hexdigest()
        kept = _without_thinking(message) if stale and isinstance(message, AIMessage) else message
        calls = vars(kept).get("tool_calls")
        prompt.update(_canonical([kept.type, kept.content, kept.additional_kwargs, calls]))
        sent.append(kept)
    return sent, prompt.hexdigest()


def _without_thinking(message: AIMessage) -> AIMessage:
    content = message.content
    if isinstance(content, list):
        content = [b for b in content if isinstance(b, str) or b.get("type") not in _THINKING]
    if not (content or message.tool_calls or message.invalid_tool_calls):
        content = "(no reply)"  # An empty message is refused.
    extras = {k: v for k, v in message.additional_kwargs.items() if k not in _THINKING}
    return message.model_copy(update={"content": content, "additional_kwargs": extras})


def _canonical(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True, default=str).encode()
