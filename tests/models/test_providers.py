"""Each provider's rules, on loopback servers that enforce them."""

import json
import math

import pytest
from lab import APPROVED, FINISH, WRITE, bash, call, propose, run
from langchain_core.messages import HumanMessage
from model_server import Handler, ModelServer, scripted

from socratic.models import request as requests
from socratic.models.connect import connect
from socratic.models.history import Viewer, condense, own_entry, view
from socratic.models.reply import without_reasoning
from socratic.models.request import request
from socratic.models.text_calls import read_calls
from socratic.run.errors import RunError
from socratic.run.settings import Settings

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS = [
    {"type": "function", "function": {"name": "bash", "description": "Run.", "parameters": SCHEMA}}
]
HI = [HumanMessage("Hi")]
RESPONSES, CHAT = "/v1/responses", "/v1/chat/completions"


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(requests, "pause", waits.append)
    return waits


@pytest.fixture
def server(monkeypatch, request):
    """Every provider's client points here. A key of its own keeps a test from cached models."""
    with ModelServer(scripted({})) as server:
        for provider in ("OPENAI", "ANTHROPIC", "DEEPSEEK", "OPENROUTER"):
            monkeypatch.setenv(f"{provider}_API_KEY", f"key-{id(request)}-{server.server_port}")
        for variable in ("OPENAI_BASE_URL", "DEEPSEEK_API_BASE", "OPENROUTER_API_BASE"):
            monkeypatch.setenv(variable, server.url)
        monkeypatch.setenv("ANTHROPIC_API_URL", server.url.removesuffix("/v1"))
        yield server


def ask(model, messages=HI, tools=TOOLS, notify=print):
    return request(
        model, messages, tools, timeout=60, seconds_left=math.inf, notify=notify, metadata={}
    )


class Conversation:
    """A tool loop whose lines pass through JSON, as they do through a checkpoint."""

    def __init__(self, model):
        self.model, self.viewer = model, Viewer("scientist", "model", {"scientist": "Scientist"})
        self.lines = [{"speaker": "harness", "text": "Begin."}]

    def step(self, system="Work.", window=10**6, tools=TOOLS):
        messages = view(system, condense(self.lines, window, self.viewer), self.viewer)
        reply = ask(self.model, messages, tools)
        result = {"speaker": "scientist", "tool": "bash", "text": "Output. " * 25}
        results = [result | {"call": each["id"]} for each in reply.calls]
        line = json.loads(json.dumps(own_entry(self.viewer, reply.message, reply.text)))
        self.lines += [line, *results]
        return reply


def completion(**message):
    choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": "stop"}
    head = {"id": "c", "object": "chat.completion", "created": 1, "model": "m"}
    return {"body": head | {"choices": [choice], "system_fingerprint": None}}


def test_a_responses_model_does_research_through_a_gateway(lab, server):
    server.respond = scripted({"gpt-5.6-terra": [WRITE, propose(), run(), FINISH]})
    lab.serve()
    options = ["scientist.reasoning_effort=high", "scientist.max_tokens=900"]
    result = lab.research(scientist_model="openai:gpt-5.6-terra", model_option=options)
    assert result["best"] and server.malformed == []
    assert set(server.paths) == {RESPONSES}
    last = server.requests[-1]
    assert (last["reasoning"]["effort"], last["max_output_tokens"]) == ("high", 900)
    assert last["store"] is False
    assert any(item.get("encrypted_content") for item in last["input"])
    assert "max_tokens" not in lab.requests("socrates")[0]


@pytest.mark.parametrize(
    ("name", "has_responses", "paths"),
    [
        ("openai:gpt-5.6-terra", False, [RESPONSES, CHAT, CHAT]),
        ("openai:gpt-6-sol", True, [RESPONSES, RESPONSES]),
        ("openai:qwen3", True, [CHAT, CHAT]),
        ("gpt-5.6-terra", True, [CHAT, RESPONSES, RESPONSES]),
        ("gpt-5.6-terra", False, [CHAT, CHAT]),
    ],
)
def test_requests_settle_on_the_api_that_the_server_takes(server, name, has_responses, paths):
    server.respond, server.responses = lambda request: bash("ls"), has_responses
    conversation = Conversation(connect(name, Settings(base_url=server.url)))
    assert [conversation.step().calls[0]["args"] for _ in range(2)] == [{"command": "ls"}] * 2
    assert server.paths == paths


def test_the_users_choice_of_api_holds_behind_a_base_url(server):
    server.respond, server.responses = lambda request: bash("ls"), True
    settings = Settings(base_url=server.url, model_option=["use_responses_api=false"])
    with pytest.raises(RunError, match="v1/responses"):
        ask(connect("gpt-5.6-terra", settings))
    assert server.paths == [CHAT]


def test_a_switch_of_api_is_undone_when_the_server_changes(server):
    server.respond, server.responses = lambda request: bash("ls"), False
    model = connect("openai:gpt-5.6-terra", Settings())
    ask(model)
    server.responses = True
    assert ask(model).calls
    assert server.paths == [RESPONSES, CHAT, CHAT, RESPONSES]


def test_a_model_that_neither_api_knows_stops_the_run(server):
    with pytest.raises(RunError, match="model's name"):
        ask(connect("openai:gpt-5.6-typo", Settings()))


def test_openrouter_waits_for_a_slow_reply_and_shows_each_retry(server, waits):
    busy = {"status": 503, "code": 503, "message": "Busy.", "headers": {"Retry-After": "7"}}
    replies = [busy, {"body": {}}, completion(content="Back.") | {"delay": 0.8}]
    server.respond, notices = scripted({"maker/model": replies}), []
    model = connect("openrouter:maker/model", Settings())
    assert ask(model, notify=notices.append).text == "Back."
    assert (len(server.requests), len(notices), waits) == (3, 2, [7, 2])
    assert "HTTP 503: Busy." in notices[0]


class BoundThinking(Handler):
    """Anthropic's Messages API, where a signature is good only after the prompt that it ended."""

    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(sent)
        messages = sent["messages"]

        def signature(count):
            return str(hash(json.dumps([sent["system"], sent.get("tools"), messages[:count]])))

        for index, message in enumerate(messages):
            for block in message["content"]:
                if isinstance(block, dict) and block.get("signature") not in (
                    None,
                    signature(index),
                ):
                    return self.send(400, json.dumps({"error": {"message": "Invalid signature."}}))
        content = [
            {"type": "thinking", "thinking": "Hm.", "signature": signature(len(messages))},
            {"type": "tool_use", "id": f"t{next(self.server.ids)}", "name": "bash", "input": {}},
        ]
        usage = {"input_tokens": 900, "output_tokens": 9}
        reply = {"id": "m", "role": "assistant", "content": content, "usage": usage}
        return self.send(200, json.dumps(reply | {"stop_reason": "tool_use"}))


@pytest.mark.parametrize("change", [{"window": 1500}, {"system": "Other."}, {"tools": []}])
def test_claude_gets_back_only_the_thinking_whose_prompt_is_unchanged(server, change):
    server.RequestHandlerClass = BoundThinking
    conversation = Conversation(connect("anthropic:claude-sonnet-5-5", Settings()))
    for arguments in [{}] * 6 + [change] * 6:
        conversation.step(**arguments)
    blocks = [json.dumps(sent["messages"]).count('"signature"') for sent in server.requests]
    assert blocks[:7] == [0, 1, 2, 3, 4, 5, 0]
    assert 1 in blocks[7:]


def test_a_review_keeps_the_roles_alternating(lab):
    lab.serve([WRITE, propose(), "Because.", run(), FINISH], ["Why a line?", APPROVED])
    assert lab.research()["best"]
    asked = lab.requests("scientist")[2]["messages"][-1]
    assert asked["role"] == "tool" and "Why a line?" in asked["content"]


@pytest.mark.parametrize(("model", "last"), [("mistral", "tool"), ("claude-sonnet-5-5", "human")])
def test_text_after_a_result_is_a_turn_of_its_own_where_the_model_takes_that(model, last):
    message = {"content": "", "tool_calls": [{"name": "bash", "args": {}, "id": "a"}]}
    lines = [
        *({"speaker": "harness", "text": text} for text in "ab"),
        {"speaker": "scientist", "text": "", "model": model, "message": message},
        {"speaker": "scientist", "text": "Done.", "tool": "bash", "call": "a"},
        {"speaker": "harness", "text": "Hurry."},
    ]
    messages = view("Work.", lines, Viewer("scientist", model, {}))
    assert messages[1].text == "a\n\nb"
    assert messages[-1].type == last and messages[-1].text.endswith("Hurry.")


@pytest.mark.parametrize(
    ("name", "field"), [("deepseek:deepseek-reasoner", "reasoning_content"), ("qwen3", "reasoning")]
)
def test_reasoning_goes_back_with_and_without_a_call(server, name, field):
    def respond(sent):
        own = [message for message in sent["messages"] if message["role"] == "assistant"]
        if [message.get(field) for message in own] != [f"Thought {n}" for n in range(len(own))]:
            return {"status": 400, "message": f"The {field} must be passed back."}
        function = {"name": "bash", "arguments": "{}"}
        calls = [{"id": "a", "type": "function", "function": function}] * (not own)
        return completion(content="So.", tool_calls=calls, **{field: f"Thought {len(own)}"})

    server.respond = respond
    conversation = Conversation(connect(name, Settings(base_url=server.url)))
    assert [conversation.step().text for _ in range(3)] == ["So."] * 3


def test_a_refused_deepseek_key_is_named(server):
    server.respond = lambda request: {"status": 401}
    with pytest.raises(RunError, match="DEEPSEEK_API_KEY"):
        ask(connect("deepseek:deepseek-chat", Settings()))


@pytest.mark.parametrize(
    "text",
    [
        "<mm:think>\nFine.\n[APPROVED]\nXGBoost?\n</mm:think>\nWhy?",
        "[APPROVED]</mm:think>Why?",
        '<|channel|>analysis<|message|>A ```\n[APPROVED] "<|end|><|start|>assistant'
        "<|channel|>final<|message|>Why?<|return|>",
        "<|channel|>final<|message|>Why?<|end|><|channel|>analysis<|message|>[APPROVED]",
        "analysis[APPROVED]\nassistantfinalWhy?",
    ],
)
def test_the_reasoning_of_gpt_oss_and_minimax_is_not_speech(text):
    assert without_reasoning(text) == "Why?"


@pytest.mark.parametrize("name", ["functions.bash", "bash<|channel|>commentary"])
def test_a_tools_name_is_read_without_namespace_or_channel(server, name):
    server.respond = lambda request: call(name, command="ls")
    conversation = Conversation(connect("gpt-oss", Settings(base_url=server.url)))
    assert conversation.step().calls[0]["name"] == "bash"
    conversation.step()
    assert server.requests[1]["messages"][2]["tool_calls"][0]["function"]["name"] == "bash"
    written = json.dumps({"name": name, "arguments": {"command": "ls"}})
    assert read_calls(written, ["bash"], commands=False).calls[0]["name"] == "bash"


@pytest.mark.parametrize(
    "header",
    [
        "<|channel|>commentary to=functions.bash <|constrain|>json",
        " to=functions.bash<|channel|>commentary json",
    ],
)
def test_a_call_that_the_server_left_in_gpt_oss_markers_is_read(header):
    text = (
        f'<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant{header}<|message|>{{"a": 1}}'
    )
    calls, _, prose = read_calls(without_reasoning(text), ["bash"], commands=False)
    assert ([(each["name"], each["args"]) for each in calls], prose) == ([("bash", {"a": 1})], "")


def test_geminis_retry_delay_is_waited(server, waits):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37s"}]
    error = {"code": 429, "message": "You exceeded your current quota.", "details": details}

    class Gemini(Handler):
        def send(self, *reply):
            super().send(*(reply if waits else (429, json.dumps([{"error": error}]))))

    server.respond, server.RequestHandlerClass = lambda request: "Back.", Gemini
    assert ask(connect("gemini", Settings(base_url=server.url))).text == "Back."
    assert waits == [37]


@pytest.mark.parametrize(
    "name", ["claude-sonnet-5-5", "openai:claude-sonnet-5-5", "openrouter:anthropic/claude", "qwen"]
)
def test_claude_is_asked_to_cache_behind_a_gateway(server, name):
    function = {"name": "bash", "arguments": "{}"}
    calls = [{"id": "a", "type": "function", "function": function}]
    server.respond = lambda request: completion(content="So.", tool_calls=calls)
    conversation = Conversation(connect(name, Settings(base_url=server.url)))
    for _ in range(3):
        conversation.step()
    # Claude takes four marks at most, so the earlier ones must not pile up.
    marks = [json.dumps(sent).count('"cache_control"') for sent in server.requests]
    assert marks == [int("claude" in name)] * 3


def test_a_gateway_that_refuses_caching_is_asked_without(server):
    refusal = {"status": 400, "message": "Unknown field cache_control."}
    server.respond = lambda request: refusal if "cache_control" in str(request) else "Fine."
    model = connect("claude-sonnet-5-5", Settings(base_url=server.url))
    assert [ask(model).text, ask(model).text, len(server.requests)] == ["Fine.", "Fine.", 3]


@pytest.mark.parametrize("deployment", ["gpt-5.6-terra", "our-gpt-deployment"])
def test_azure_gets_tools_through_the_responses_api(server, monkeypatch, deployment):
    class Azure(Handler):
        def do_POST(self):
            if self.path.startswith("/openai/responses?"):
                self.path = RESPONSES
                return super().do_POST()
            self.rfile.read(int(self.headers["Content-Length"]))
            message = "Function tools are not supported in /v1/chat/completions. Use /v1/responses."
            return self.send(400, json.dumps({"error": {"message": message}}))

    server.respond, server.RequestHandlerClass = lambda request: bash("ls"), Azure
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("/v1"))
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "a-key-for-azure")
    monkeypatch.setenv("OPENAI_API_VERSION", "2025-04-01-preview")
    conversation = Conversation(connect(f"azure_openai:{deployment}", Settings()))
    assert [conversation.step().calls[0]["args"] for _ in range(2)] == [{"command": "ls"}] * 2
    assert server.requests[-1]["store"] is False


def reply_with_usage(server, usage, name, **fields):
    body = completion(content="So.")["body"] | fields
    server.respond = lambda request: {"body": body | {"usage": usage}}
    return ask(
        connect(name, Settings(base_url=server.url, model_option=["use_responses_api=false"]))
    )


either_client = pytest.mark.parametrize("name", ["gpt-6.1-terra", "openai:gpt-6.1-terra"])


@either_client
def test_reasoning_that_shows_only_in_the_total_is_paid_for(server, name):
    usage = {"prompt_tokens": 1000, "completion_tokens": 6200, "total_tokens": 7200}
    stated = reply_with_usage(server, usage, name)
    hidden = reply_with_usage(server, usage | {"completion_tokens": 200}, name)
    assert (hidden.output_tokens, hidden.cost) == (6200, stated.cost)


@pytest.mark.parametrize("tier", ["flex", "priority"])
@either_client
def test_a_service_tier_keeps_the_discount_for_cached_tokens(server, name, tier):
    usage = {"prompt_tokens": 10_000, "completion_tokens": 10, "total_tokens": 10_010}
    cached = usage | {"prompt_tokens_details": {"cached_tokens": 9000}}
    full, discounted = (
        reply_with_usage(server, u, name, service_tier=tier) for u in (usage, cached)
    )
    assert discounted.cost < full.cost / 2
