import random
import sys
import unicodedata

import pytest

from socratic.report.html import environment, markdown
from socratic.report.text import as_displayed, duration, number, printable, reworded, tokens


def test_no_control_code_but_newline_and_tab_survives():
    shown = printable("".join(map(chr, range(sys.maxunicode + 1))))
    assert {c for c in shown if unicodedata.category(c) in ("Cc", "Cs")} == {"\n", "\t"}
    assert printable("é\x1b[2J\u202e") == r"é\x1b[2J\u202e"


def test_a_progress_bar_shows_its_last_state_without_colours():
    assert as_displayed("10%\r\x1b[32m100%\x1b[0m\r\ndone\n") == "100%\ndone"


@pytest.mark.parametrize(
    ("format", "value", "shown"),
    [
        *[(number, None, "–"), (number, 0, "0"), (number, 0.14, "0.1400")],
        *[(number, -27345.6, "-27,346"), (number, 999.99, "1000"), (number, 3e-7, "3.000e-07")],
        *[(duration, 3.24, "3.2s"), (duration, 61, "1m 01s"), (duration, 21600, "6h")],
        *[(tokens, 999, "999"), (tokens, 21040, "21k"), (tokens, 999_999, "1M")],
    ],
)
def test_figures_are_short_and_readable(format, value, shown):
    assert format(value) == shown


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4",
        "__init__",
        "42.",
        "- 5",
        "x**2 + y**2",
        "(a)*(b)*c",
        r"\(x\)",
        "[a](b)",
        "![a](b)",
        "[a]: b",
    ],
)
def test_markdown_keeps_formulas_and_links_as_typed(text):
    assert markdown(text) == f"<p>{text}</p>\n"


def test_markdown_renders_emphasis_and_ranks_headings_low():
    assert markdown("# **a** *b*") == "<h4><strong>a</strong> <em>b</em></h4>\n"


def test_a_reworded_plan_holds_both_its_versions():
    draw = random.Random(0)
    for _ in range(300):
        texts = [" ".join(draw.choices("abcd.", k=draw.randrange(15))) for _ in range(2)]
        for text, other in zip(texts, ("added", "removed"), strict=True):
            kept = "".join(piece for mark, piece in reworded(*texts) if mark != other)
            assert kept.replace(" ", "") == text.replace(" ", "")


def test_other_pages_get_the_base_and_its_escaping(tmp_path):
    page = '{% extends "base.html" %}{% block body %}{{ name }} {{ 0.5|number }}{% endblock %}'
    (tmp_path / "study.html").write_text(page)
    assert r"&lt;b&gt;\x07 0.5000" in environment(tmp_path).get_template("study.html").render(
        name="<b>\a"
    )
