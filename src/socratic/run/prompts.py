"""The prompts: Markdown templates that fail on a missing variable."""

import html
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from socratic.run.state import Entry

_TEMPLATES = Environment(
    loader=PackageLoader("socratic.nodes", "prompts"),
    undefined=StrictUndefined,
    trim_blocks=True,
    auto_reload=False,
)


def _inert(value: object) -> str:
    """Text from a user or a model, on one line, that is no markup in Markdown or a terminal."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(str(value).split()))
    return re.sub(r"[\\`*\[\]|]", r"\\\g<0>", html.escape(shown, quote=False))


def _without_tags(text: str) -> str:
    """For a commit message, which a pull request shows as Markdown. `a < b` stays as it is."""
    return re.sub(r"<(?=[A-Za-z/!?])", "&lt;", text)


_TEMPLATES.filters |= {"inert": _inert, "without_tags": _without_tags}


def prompt(name: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{name}.md").render(values).strip()


def notice(text: str) -> Entry:
    """An entry from the harness to an agent."""
    return {"speaker": "harness", "text": text}


def clip(text: str, length: int) -> str:
    """The head and tail of a text that is too long."""
    if len(text) <= length:
        return text
    tail = length // 3
    return f"{text[: length - tail]} […] {text[len(text) - tail :]}"
