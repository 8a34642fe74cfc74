"""The prompts: Markdown templates that fail on a missing variable."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from socratic.run.state import Entry

_TEMPLATES = Environment(
    loader=PackageLoader("socratic.nodes", "prompts"),
    undefined=StrictUndefined,
    trim_blocks=True,
    auto_reload=False,
)


def prompt(name: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{name}.md").render(values).strip()


def notice(text: str) -> Entry:
    """An entry from the harness to an agent."""
    return {"speaker": "harness", "text": text}
