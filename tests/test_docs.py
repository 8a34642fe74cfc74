"""The docs' generated parts are current, their examples run, and their links lead somewhere."""

import os
import re
import shlex
import tomllib
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest
from lab import APPROVED, OK, call, propose, text_of, write_table

from socratic import Settings, build_dialogue_graph, build_research_graph
from socratic.cli.parser import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
]


def mermaid(build):
    drawn = build().get_graph().draw_mermaid(with_styles=False)
    return f"```mermaid\n{drawn.replace('&nbsp;', '').replace(chr(9), '    ')}```"


def settings_table():
    rows = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for name, field in Settings.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        choices = [
            f"`{v}`" for kind in kinds if get_origin(kind) is Literal for v in get_args(kind)
        ]
        meaning = field.description + (f" One of {', '.join(choices)}." if choices else "")
        default = "" if field.default in (None, []) else f"`{str(field.default).lower()}`"
        rows.append(f"| `{name}` | {default} | {meaning} |")
    return "\n".join(rows)


@pytest.mark.parametrize(
    ("page", "name", "make"),
    [
        ("docs/development.md", "research", lambda: mermaid(build_research_graph)),
        ("docs/development.md", "dialogue", lambda: mermaid(build_dialogue_graph)),
        ("docs/settings.md", "settings", settings_table),
    ],
)
def test_generated_parts_are_current(page, name, make):
    mark = f"<!-- generated: {name} -->\n"
    before, _, rest = (ROOT / page).read_text().partition(mark)
    current = f"{before}{mark}{make()}\n{rest[rest.index('<!-- end -->') :]}"
    if os.environ.get("UPDATE_DOCS"):
        (ROOT / page).write_text(current)
    assert (ROOT / page).read_text() == current, "Run this test with UPDATE_DOCS=1."


def any_role(request):
    tools = {tool["function"]["name"] for tool in request.get("tools", [])}
    last = request["messages"][-1]["content"]
    if "final_answer" in tools:
        unasked = "ask_human" in tools and "median" not in text_of(request)
        return (
            call("ask_human", question="Mean?")
            if unasked
            else call("final_answer", answer="SOLVED")
        )
    if "train" in tools and "Started" in last:
        return "SOLVED"
    if "gate is open" in last:
        copy = call("run_experiment", command="cp data/sample_submission.csv submission.csv")
        return call("train", recipe="small") if "train" in tools else copy
    if "propose_experiment" in tools:
        return propose("SOLVED")
    return OK if tools else APPROVED


@pytest.mark.parametrize("code", EXAMPLES)
def test_python_examples_run(lab, monkeypatch, capsys, code):
    homes = write_table(lab.root / "homes.csv")
    homes.write_text(homes.read_text().replace(",-", ",").replace("id,x,y", "id,area,price"))
    monkeypatch.setenv("OPENAI_BASE_URL", lab.serve(**{"gpt-6.1-terra": any_role}).server.url)
    # Models are cached by key, and one from another example would call that example's server.
    monkeypatch.setenv("OPENAI_API_KEY", f"sk-scripted-{lab.server.server_port}")
    exec(code, {"input": lambda question: "The median."})
    assert "SOLVED" in capsys.readouterr().out


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page == PAGES[0] or f"({page.relative_to(ROOT)})" in PAGES[0].read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_examples_name_one_model_and_codex_passes_on_what_a_run_needs():
    text = "".join(page.read_text() for page in PAGES)
    assert set(re.findall(r"openai:(gpt-[\w.-]*\w)", text)) == {"gpt-6.1-terra"}
    snippet = tomllib.loads(re.search(r"```toml\n(\[mcp_servers.*?)```", text, re.S)[1])
    passed = snippet["mcp_servers"]["socratic"]["env_vars"]
    assert {"CUDA_VISIBLE_DEVICES", "HF_HOME", "HTTPS_PROXY"} <= set(passed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_have_only_flags_that_exist(page):
    lines = page.read_text().replace("\\\n", "")
    for command in re.findall(r"^(?:\$ |uv run )?socratic ([a-z]+\b.*)", lines, re.M):
        words = shlex.split(re.sub(r" \[.*\]", "", command), comments=True)
        assert build_parser().parse_args(words).command == words[0]
