"""Rendering a page whole, and then as the parts that changed.

A template marks a part with `{% call part(name, *inputs) %}`. A part that names its inputs is
rendered again only when they differ.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from socratic.report.html import environment
from socratic.run.keys import known_keys, redact
from socratic.web.fields import in_form_words

Page = tuple[str, dict[str, Any]]  # A template, and its values.

_TEMPLATES = Path(__file__).with_name("templates")
_PART = Markup('<div id="part-{}" data-part>{}</div>')


@cache
def _pages() -> jinja2.Environment:
    pages = environment(_TEMPLATES)
    pages.globals.update(script=Markup((_TEMPLATES / "page.js").read_text("utf-8")), live=True)
    pages.filters["in_form_words"] = in_form_words
    return pages


def render(template: str, values: dict[str, Any]) -> str:
    def part(name: str, *inputs: object, caller: Callable[[], str]) -> Markup:
        return _PART.format(name, caller())

    return redact(_pages().get_template(template).render(values, part=part))


class Updates:
    """What one open page has been sent."""

    def __init__(self) -> None:
        self._inputs: dict[str, tuple[object, ...]] = {}
        self._sent: dict[str, str] = {}

    def changed_parts(self, template: str, values: dict[str, Any]) -> dict[str, str]:
        """The new HTML by name, with a part before those inside it, which it holds empty."""
        changed, present, keys = {}, set(), known_keys()

        def part(name: str, *inputs: object, caller: Callable[[], str]) -> Markup:
            present.add(name)
            if not inputs or name not in self._sent or inputs != self._inputs[name]:
                self._inputs[name], html = inputs, redact(str(caller()), keys)
                if html != self._sent.get(name):
                    changed[name] = self._sent[name] = html
            return _PART.format(name, "")

        _pages().get_template(template).render(values, part=part)
        # A part can go and come back, as when a resume writes a step's events again.
        self._sent = {name: self._sent[name] for name in present}
        return dict(reversed(changed.items()))
