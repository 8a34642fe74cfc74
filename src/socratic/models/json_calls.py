"""Tool calls written as JSON in a reply's text, in the shapes that models use."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from socratic.models.reply import new_id, tool_name
from socratic.models.storable import storable
from socratic.run.state import Call

FORMAT = '<tool_call>\n{"name": "TOOL", "arguments": {"ARGUMENT": "VALUE"}}\n</tool_call>'

_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = (
    "arguments",
    "args",
    "parameters",
    "params",
    "input",
    "tool_input",
    "action_input",
)
_WRAPPER_KEYS = ("tool_calls", "tool_call", "function_call", "function")
_NAME = re.compile(rf"""["']?\b(?:{"|".join(_NAME_KEYS)})["']?\s*[:=]\s*["']?([\w.-]+)""")
_ARGUMENTS = re.compile(rf"""\b(?:{"|".join(_ARGUMENT_KEYS)})["']?\s*:""")
_CALL_KEYS = "|".join((*_NAME_KEYS, *_ARGUMENT_KEYS, *_WRAPPER_KEYS, "id", "type"))
_OPENING = re.compile(rf"""[\[\s]*\{{\s*["']?(?:{_CALL_KEYS})\b""")
_DECODER = json.JSONDecoder(strict=False)  # Models put real line breaks inside strings.


def text_call(name: str, args: dict[str, Any], fault: str = "") -> Call:
    call = Call(id=new_id(), name=storable(name), args=storable(args), native=False)
    return {**call, "fault": fault} if fault else call


def read_json(
    text: str, start: int, limit: int, tools: Collection[str], *, tagged: bool
) -> tuple[list[Call], int]:
    """The calls in the JSON at `start`, and where it ends.

    Broken JSON is taken to end at `limit`. `tagged` says that the model marked this as a call.
    """
    try:
        value, end = _DECODER.raw_decode(text, start)
        calls = _calls(value, tools, tagged)
    except (ValueError, RecursionError) as error:
        broken = text[start:limit] if tagged or _OPENING.match(text, start) else ""
        found = [name for name in _NAME.findall(broken) if tagged or name in tools]
        if not tagged and not (found and _ARGUMENTS.search(broken)):
            return [], max(start + 1, getattr(error, "pos", limit))
        why = getattr(error, "msg", "It cannot be read")
        return [_broken(found[0] if found else "unnamed", f"is not valid JSON ({why})")], limit
    return calls or ([_broken("unnamed", "names no tool")] if tagged else []), end


def _broken(name: str, why: str) -> Call:
    return text_call(name, {}, f"This call {why}. Send it again, in this form:\n{FORMAT}")


def _calls(value: Any, tools: Collection[str], tagged: bool) -> list[Call]:
    if isinstance(value, list):
        return [call for item in value for call in _calls(item, tools, tagged)]
    if not isinstance(value, dict):
        return []
    for wrapper in _WRAPPER_KEYS:
        if isinstance(value.get(wrapper), dict | list):
            return _calls(value[wrapper], tools, tagged or wrapper != "function")
    name_key = next((key for key in _NAME_KEYS if isinstance(value.get(key), str)), None)
    if name_key is None or "description" in value:  # With a description it is a tool's schema.
        return []
    name = tool_name(value[name_key])
    rest = {key: item for key, item in value.items() if key not in (name_key, "id", "type")}
    key = next((key for key in _ARGUMENT_KEYS if key in rest), None)
    if key is None:  # The arguments stand beside the name. {"name": "python", ...} may be data.
        is_call = tagged or (name in tools and name_key in ("tool", "tool_name"))
        return [text_call(name, rest)] if is_call else []
    args = rest[key] or {}
    if isinstance(args, str):
        with suppress(ValueError):
            args = _DECODER.decode(args)
    unmistakable = list(rest) in (["arguments"], ["args"]) and isinstance(args, dict)
    if not (tagged or name in tools or unmistakable):
        return []
    if not isinstance(args, dict):
        return [_broken(name, "has arguments that are not a JSON object")]
    return [text_call(name, args)]
