"""The libraries' private names that `socratic` uses, for want of public ones."""

import pkgutil

import openai
import pytest
from langgraph.checkpoint.memory import InMemorySaver

from socratic import build_research_graph
from socratic.models.failures import _REPLY_READERS

READERS = [
    "langchain_openai:ChatOpenAI._create_chat_result",
    "langchain_openai.chat_models.base:_construct_lc_result_from_responses_api",
    "langchain_anthropic:ChatAnthropic._format_output",
]
CALLED = ["langchain.chat_models.base:_attempt_infer_model_provider"]


@pytest.mark.parametrize("name", READERS + CALLED)
def test_a_private_function_still_exists(name):
    assert callable(pkgutil.resolve_name(name))


def test_every_reader_of_replies_is_pinned():
    assert {pkgutil.resolve_name(name).__name__ for name in READERS} == _REPLY_READERS


def test_openais_client_keeps_the_environments_headers_where_we_clear_them(monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ours")
    client = openai.OpenAI(api_key="EMPTY", base_url="http://127.0.0.1:9/v1")
    assert client._custom_headers == {"X-Team": "ours"}


def test_langgraph_reads_its_default_durability_from_the_key_that_we_set():
    key = pkgutil.resolve_name("langgraph._internal._constants:CONFIG_KEY_DURABILITY")
    assert build_research_graph(InMemorySaver()).config["configurable"][key] == "sync"
