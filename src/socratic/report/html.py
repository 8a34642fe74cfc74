"""The Jinja set-up that every page shares: escaping, filters and the stylesheet."""

import base64
import hashlib
import shlex
from functools import lru_cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from socratic.report import text

TEMPLATES = Path(__file__).with_name("templates")
_LONGEST_PROSE = 20_000


def environment(*template_folders: Path) -> jinja2.Environment:
    """Our templates and stylesheet, with those of these folders. A page extends `base.html`."""
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*template_folders, TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: text.printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    figures = (text.number, text.rough, text.interval, text.duration, text.tokens, text.money)
    texts = (text.printable, text.one_line, text.shorten, text.as_displayed, markdown, digest)
    pages.filters.update({each.__name__: each for each in (*figures, text.plural, *texts)})
    pages.filters["command"] = shlex.join
    sheets = [sheet for folder in (TEMPLATES, *template_folders) for sheet in folder.glob("*.css")]
    pages.globals["stylesheet"] = Markup("".join(sheet.read_text("utf-8") for sheet in sheets))
    return pages


@lru_cache(maxsize=8192)  # A live run's page is written again and again from the same texts.
def markdown(source: str) -> Markup:
    from socratic.report.markdown import PARSER  # Late, so that a run starts sooner.

    return Markup(PARSER.render(text.printable(text.shorten(source, _LONGEST_PROSE))))


def digest(source: str) -> str:
    """How a page's policy names the stylesheet or the script that it allows."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
