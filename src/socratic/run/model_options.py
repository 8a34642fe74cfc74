"""The entries of `--model-option`, each `[ROLE.]KEY=VALUE`."""

import json
import re
from collections.abc import Collection, Iterable
from typing import Any

from socratic.run.errors import InputError
from socratic.run.keys import redact

_ENTRY = re.compile(r"(?:(?P<role>[\w-]+)\.)?(?P<key>[A-Za-z_][\w-]*)=(?P<value>.*)", re.DOTALL)
_CREDENTIAL = re.compile(
    r"""(api.?key|secret|password|credential|authorization|headers|access.?key)[\w-]*["']?\s*[=:]
    | (?<![a-z])(?<!cache_)(key|token|auth)["']?\s*[=:]
    | \bbearer\s | \bsk-[\w-]{8} | //[^/\s]*@""",
    re.IGNORECASE | re.VERBOSE,
)
_SET_BY_THE_RUN = (
    *("model", "model_name", "model_provider", "messages", "tools"),
    *("stream", "streaming", "disable_streaming", "timeout", "max_retries"),
)


def checked(entries: Iterable[str], roles: Collection[str]) -> list[str]:
    """The last entry for each name. No error shows a value, which could be a key."""
    latest = {}
    for entry in entries:
        if _CREDENTIAL.search(entry) or redact(entry) != entry:
            raise InputError(
                "A run stores --model-option, so it takes no key and no headers. "
                "Put the key in the provider's variable or in SOCRATIC_API_KEY."
            )
        if not (parts := _ENTRY.fullmatch(entry)):
            raise InputError("--model-option takes [ROLE.]KEY=VALUE, such as temperature=0.2.")
        if parts["role"] and parts["role"] not in roles:
            raise InputError(
                f"--model-option: there is no role {parts['role']!r}. The roles are "
                f'{", ".join(roles)}. Write a nested option as JSON: KEY={{"inner": 1}}.'
            )
        if parts["key"] in _SET_BY_THE_RUN:
            raise InputError(f"--model-option cannot set {parts['key']}: the run sets it itself.")
        latest[parts["role"], parts["key"]] = entry
    return list(latest.values())


def for_role(entries: list[str], role: str | None) -> dict[str, Any]:
    """A role's own options over those for every role. An entry without a value sets nothing."""
    parsed = [parts for parts in map(_ENTRY.fullmatch, entries) if parts and parts["value"]]
    return {
        parts["key"]: _value(parts["value"])
        for owner in (None, role)
        for parts in parsed
        if parts["role"] == owner
    }


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
