"""A tool that the user passed to a graph."""

import pytest

from socratic.tools.sandbox.policy import Sandbox
from socratic.tools.tool import ToolContext
from socratic.tools.toolbox import user_tool


def echo(text: str) -> str:
    """Say it back."""
    return text


def call(folder, text, original=None):
    sandbox = Sandbox(folder / "workspace", folder / "scratch", original=original)
    context = ToolContext(sandbox, 60, folder / "tool_output/7.txt", lambda: None)
    return user_tool(echo).function(context, {"text": text})


@pytest.mark.parametrize(
    ("is_codebase", "path"), [(False, "tool_output"), (True, "../tool_output")]
)
def test_a_long_result_names_its_log_as_the_agent_reaches_it(tmp_path, is_codebase, path):
    text = "".join(f"{number}\n" for number in range(5000))
    shown = call(tmp_path, text, tmp_path / "repo" if is_codebase else None)
    assert shown.startswith("0\n1\n") and "\n4999\n" in shown and len(shown) < 8200
    assert shown.endswith(f"More of it is in {path}/7.txt.")
    assert (tmp_path / "tool_output/7.txt").read_text() == text


def test_a_result_is_plain_text_without_a_key(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-not-to-be-shown")
    assert call(tmp_path, "\x1b[31msk-not-to-be-shown\0") == "[key]\ufffd"
