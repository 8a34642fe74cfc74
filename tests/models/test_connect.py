import asyncio
import os
import subprocess
import sys

import pytest
from langchain.chat_models.base import _BUILTIN_PROVIDERS
from model_server import Handler, ModelServer

from socratic.models.connect import PROVIDERS, connect, uses_base_url
from socratic.run.errors import InputError
from socratic.run.settings import Settings


@pytest.fixture(autouse=True)
def no_keys(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.endswith("_API_KEY") or name.startswith(("SOCRATIC_", "OPENAI_", "AZURE_")):
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    class Recording(Handler):
        def do_POST(self):
            self.server.headers.append(self.headers)
            super().do_POST()

    with ModelServer(lambda request: "Hello.") as server:
        server.RequestHandlerClass, server.headers = Recording, []
        yield server


def test_the_providers_are_those_of_langchain():
    assert set(PROVIDERS) == set(_BUILTIN_PROVIDERS)


def test_only_a_known_prefix_is_a_provider():
    assert all(
        map(uses_base_url, ["qwen3:8b", "org/model", "gpt-5-mini", "openai/gpt-oss", "meta"])
    )
    assert not any(map(uses_base_url, ["openai:gpt-5-mini", "ollama:qwen3:8b", "OpenAI:gpt-5"]))


@pytest.mark.parametrize("name", ["qwen3:8b", "org/model", "gpt-5-codex", "gpt-5-pro"])
def test_a_base_url_gets_a_plain_chat_completion(server, name):
    assert connect(name, Settings(base_url=server.url)).invoke("Hi").text == "Hello."
    messages = [{"role": "user", "content": "Hi"}]
    assert server.requests == [{"model": name, "messages": messages, "stream": False}]


@pytest.mark.parametrize("options", [[], ["use_responses_api=true"]])
def test_a_base_url_never_gets_the_openai_account(server, monkeypatch, options):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "for-openai-alone")
    monkeypatch.setenv(
        "OPENAI_CUSTOM_HEADERS", "Authorization: for-openai-alone\nX-A: for-openai-alone"
    )
    connect("local", Settings(base_url=server.url, model_option=options)).invoke("Hi")
    assert server.paths == ["/v1/responses" if options else "/v1/chat/completions"]
    assert "for-openai-alone" not in str(server.headers[0])


def test_a_model_is_cached_until_its_key_changes(server, tmp_path):
    settings = Settings(base_url=server.url)
    for key in ("first-key", "second-key"):
        (tmp_path / ".env").write_text(f"SOCRATIC_API_KEY={key}\n")
        assert connect("local", settings) is connect("local", settings)
        connect("local", settings).invoke("Hi")
        assert server.headers[-1]["Authorization"] == f"Bearer {key}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("goal", ["Size", "Größe in €", "café"])
def test_dotenv_is_read_as_windows_saves_it(tmp_path, encoding, goal):
    text = f"SOCRATIC_HOURS=1\r\nSOCRATIC_GOAL={goal}\r\n"
    (tmp_path / ".env").write_bytes(text.encode(encoding))
    assert (Settings().hours, Settings().goal) == (1, goal)


@pytest.mark.parametrize("ending", ["/", "/chat/completions", " "])
def test_a_pasted_endpoint_works_as_a_base_url(server, ending):
    assert connect("local", Settings(base_url=server.url + ending)).invoke("Hi").text == "Hello."


@pytest.mark.parametrize("route", ["chat/completions", "responses"])
def test_a_pasted_endpoint_keeps_its_query(server, route):
    url, options = f"{server.url}/chat/completions?api-version=1", ["use_responses_api=true"]
    model = connect("local", Settings(base_url=url, model_option=options * (route == "responses")))
    with pytest.raises(Exception, match="No route"):  # The scripted server has none with a query.
        model.invoke("Hi")
    assert server.paths == [f"/v1/{route}?api-version=1"]


def test_a_served_model_also_answers_asynchronously(server):
    model = connect("local", Settings(base_url=server.url, request_timeout=1e30))
    assert asyncio.run(model.ainvoke("Hi")).text == "Hello."


@pytest.mark.parametrize("name", ["openai:gpt-5-mini", "gpt-5-mini", "anthropic:claude-haiku-4-5"])
def test_a_providers_model_takes_its_key_from_dotenv_and_leaves_retries_to_us(name, tmp_path):
    (tmp_path / ".env").write_text("OPENAI_API_KEY=from-dotenv\nANTHROPIC_API_KEY=from-dotenv\n")
    model = connect(name, Settings())
    key = getattr(model, "openai_api_key", None) or model.anthropic_api_key
    assert key.get_secret_value() == "from-dotenv"
    assert (model.max_retries, model.disable_streaming, model.temperature) == (0, True, None)


@pytest.mark.parametrize(
    ("name", "base_url", "advice"),
    [
        ("openai:gpt-5-mini", None, "Set OPENAI_API_KEY"),
        ("claude-haiku-4-5", None, "Set ANTHROPIC_API_KEY"),
        ("groq:llama", None, "pip install langchain-groq"),
        ("ollama:qwen3", None, "pip install langchain-ollama"),
        ("azure_openai:gpt-5", None, "Cannot set up"),
        ("qwen3:8b", None, "--base-url"),
        ("deepseek-r1:7b", None, "--base-url"),
        ("opnai:gpt-5", None, "provider:name"),
        ("openai:", None, "openai:NAME"),
        (" ", None, "--model"),
        ("local", "localhost:8000/v1", "http://localhost:8000/v1"),
        ("local", "http://", "no web address"),
        ("local", "http://localhost:port/v1", "no web address"),
        ("local", "http://[::1/v1", "no web address"),
        ("local", "http://local host/v1", "no web address"),
        ("local", "http://me:secret@localhost/v1", "SOCRATIC_API_KEY"),
    ],
)
def test_what_is_missing_gets_one_line_that_says_what_to_do(name, base_url, advice, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "a-groq-key")
    for package in ("langchain_groq", "langchain_ollama"):
        monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=advice) as caught:
        connect(name, Settings(base_url=base_url))
    assert "\n" not in str(caught.value)


def test_a_key_that_no_header_can_carry_is_refused_without_showing_it(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "“sk-pasted”")
    with pytest.raises(InputError, match="OPENAI_API_KEY") as caught:
        connect("openai:gpt-5-mini", Settings())
    assert "sk-pasted" not in str(caught.value)


def test_a_base_url_needs_none_of_the_slow_imports(server):
    code = f"""
import sys
from socratic.models import connect, request
from socratic.run.settings import Settings
connect.connect("qwen3:8b", Settings(base_url={server.url!r})).invoke("Hi")
print([name for name in ("langchain", "openai", "genai_prices") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize("empty", ["", " "])
def test_an_empty_variable_does_not_hide_the_key_in_the_env_file(monkeypatch, tmp_path, empty):
    (tmp_path / ".env").write_text("OPENAI_API_KEY=sk-from-the-file\n")
    monkeypatch.setenv("OPENAI_API_KEY", empty)
    model = connect("openai:gpt-6.1-terra", Settings())
    assert model.openai_api_key.get_secret_value() == "sk-from-the-file"
