import json
import math
import socket
import threading
import time
import traceback
from email.utils import formatdate

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core import exceptions
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from model_server import Handler, ModelServer, scripted

from socratic.models import request as requests
from socratic.models.connect import connect
from socratic.models.prices import is_priced
from socratic.models.reply import ESTIMATED, PROMPT_CUT
from socratic.models.request import ContextOverflow, OutOfTime, request
from socratic.run.errors import RunError
from socratic.run.settings import Settings

HI = [HumanMessage("Hi")]
LONG = [HumanMessage("Some words of a long prompt. " * 2000)]
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}]
LS = {"name": "bash", "args": {"command": "ls"}}
KEY = "sk-not-to-be-shown"


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """Back-offs are recorded instead of slept."""
    waits = []
    monkeypatch.setattr(requests, "pause", waits.append)
    return waits


@pytest.fixture(scope="module")
def running():
    with ModelServer(scripted({})) as server:
        yield server


@pytest.fixture
def server(running):
    running.requests = []
    return running


def served(server, *replies, name="local"):
    server.respond = scripted({name: list(replies)})
    return connect(name, Settings(base_url=server.url))


def stock(server, *replies):
    """A user's own model, or one named with `openai:`."""
    server.respond = scripted({"local": list(replies)})
    return ChatOpenAI(model="local", base_url=server.url, api_key=KEY, max_retries=0)


either_model = pytest.mark.parametrize("build", [served, stock])


def ask(model, messages=HI, tools=TOOLS, **limits):
    options = {"timeout": 30, "seconds_left": math.inf, "notify": print, "metadata": {}}
    return request(model, messages, tools, **options | limits)


def completion(usage=None, **message):
    choice = {"message": {"role": "assistant", "content": "Hm."} | message, "finish_reason": "stop"}
    return {"body": {"choices": [choice], "usage": usage}}


def wire_call(arguments, **fields):
    return {"type": "function", "function": {"name": "bash", "arguments": arguments}} | fields


def answered(reply, prompt=HI):
    """The history after a reply, as it comes out of a checkpoint."""
    results = [ToolMessage("Done.", tool_call_id=call["id"]) for call in reply.calls]
    serializer = JsonPlusSerializer()
    stored = serializer.dumps_typed([*prompt, reply.message, *(results or HI)])
    return serializer.loads_typed(stored)


def fake(*messages):
    return GenericFakeChatModel(messages=iter(messages))


@either_model
def test_a_reply_has_its_text_calls_and_usage(server, build):
    reply = ask(build(server, {"content": "Looking.", "calls": [LS]}))
    assert reply.text == "Looking."
    assert reply.calls == [LS | {"id": reply.message.tool_calls[0]["id"], "native": True}]
    assert (reply.input_tokens, reply.cut_short, reply.cost, reply.warnings) == (8, False, None, [])
    assert server.requests[0]["tools"] == TOOLS


def test_the_quick_path_sends_what_chat_openai_sends(server):
    history = [SystemMessage("Be brief, señor."), *answered(ask(served(server, {"calls": [LS]})))]
    ask(served(server, "Yes."), history)
    ask(stock(server, "Yes."), history)
    assert server.requests[1] == server.requests[2]


def test_no_tools_are_bound_when_there_are_none(server):
    ask(served(server, "Why?"), tools=[])
    assert "tools" not in server.requests[0]


@either_model
@pytest.mark.parametrize(
    "failure",
    [
        {"status": 429, "message": "Too many tokens, please wait."},
        {"status": 429, "message": "You exceeded your current quota. Please retry in 20s."},
        {"status": 500},
        {"status": 529},
        {"status": 408},
        {"status": 400, "code": "tool_use_failed"},
        {"body": {"choices": []}},
        {"body": {"choices": None}},
        {"body": {"choices": [{"message": None}]}},
        {"body": {"error": {"message": "Upstream died.", "code": 502}}},
        {"body": {}},
        {"body": "<html>"},
    ],
)
def test_a_passing_failure_is_retried_visibly(server, build, failure, waits):
    notices = []
    assert ask(build(server, failure, failure, "Back."), notify=notices.append).text == "Back."
    assert waits == [1, 2]
    assert [notice.endswith(" s.") and "\n" not in notice for notice in notices] == [True, True]


@either_model
def test_a_dropped_connection_is_retried(build):
    class Dropping(Handler):
        def send(self, *reply):
            self.close_connection = True
            if len(self.server.requests) > 2:
                super().send(*reply)
            elif len(self.server.requests) == 2:
                self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{")

    with ModelServer(scripted({})) as server:
        server.RequestHandlerClass = Dropping
        assert ask(build(server, "Back.")).text == "Back."
        assert len(server.requests) == 3


def test_an_outage_is_ridden_out_for_over_ten_minutes_and_then_stops_the_run(server, waits):
    with pytest.raises(RunError, match=r"HTTP 503: Down\. Gave up .* Resume"):
        ask(served(server, {"status": 503, "message": "Down."}))
    assert 600 < sum(waits) < 1200
    assert max(waits) == 60


@either_model
def test_retry_after_is_honoured_as_seconds_or_date(server, build, waits):
    values = ["300", formatdate(time.time() + 200, usegmt=True), "soon", "nan", "-5"]
    busy = [{"status": 429, "headers": {"Retry-After": value}} for value in values]
    ask(build(server, *busy, "Back."))
    assert waits == [300, pytest.approx(200, abs=60), 4, 8, 1.6]


def test_a_wait_of_hours_stops_the_run_instead(server, waits):
    with pytest.raises(RunError, match=r"24\.0 hours"):
        ask(served(server, {"status": 429, "headers": {"Retry-After": "86400"}}))
    assert waits == []


def test_a_back_off_ends_with_the_runs_time(server, waits):
    with pytest.raises(OutOfTime):
        ask(served(server, {"status": 429, "headers": {"Retry-After": "300"}}), seconds_left=100)
    assert sum(waits) <= 100
    assert len(server.requests) == 1


def test_no_request_is_made_without_time_left(server):
    with pytest.raises(OutOfTime):
        ask(served(server, "Late."), seconds_left=0)
    assert server.requests == []


def test_a_hang_is_retried_after_the_timeout(server):
    notices = []
    model = served(server, {"content": "Late.", "delay": 60}, "Back.")
    assert ask(model, timeout=0.5, notify=notices.append).text == "Back."
    assert "--request-timeout" in notices[0]


def test_a_trickling_body_cannot_outlast_the_runs_time():
    done = threading.Event()

    class Trickling(Handler):
        def send(self, *reply):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n")
            while not done.wait(0.02):
                self.wfile.write(b" ")

    with ModelServer(scripted({})) as server, pytest.raises(OutOfTime):
        server.RequestHandlerClass = Trickling
        ask(served(server, "Never."), seconds_left=0.3)
    done.set()


def test_a_server_that_never_answered_is_probably_a_wrong_url():
    notices = []
    with socket.socket() as deaf, pytest.raises(OutOfTime):
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        ask(connect("local", Settings(base_url=url)), seconds_left=30, notify=notices.append)
    assert url in notices[0]
    assert "--base-url" in notices[0]
    assert "--base-url" not in notices[1]


def test_https_to_a_plain_server_stops_at_once(waits):
    class Plain(Handler):
        def handle(self):
            self.request.recv(65536)
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with ModelServer(scripted({})) as server, pytest.raises(RunError, match="no secure connection"):
        server.RequestHandlerClass = Plain
        ask(connect("local", Settings(base_url=server.url.replace("http", "https"))))
    assert waits == []


@either_model
@pytest.mark.parametrize(
    ("status", "code", "message", "fix"),
    [
        (401, "invalid_api_key", f"Incorrect API key provided: {KEY}", "Check its key"),
        (400, None, "API key not valid. Please pass a valid API key.", "Check its key"),
        (404, "model_not_found", "No such model.", "model's name"),
        (400, None, "local is not a valid model ID", "model's name"),
        (429, "insufficient_quota", "You exceeded your current quota.", "Add credit"),
        (400, None, "Your credit balance is too low to access the API.", "Add credit"),
        (402, None, "Pay first.", "Add credit"),
        (400, None, "library/gemma:2b does not support tools", "--tool-calls text"),
        (400, None, '"auto" tool choice requires --enable-auto-tool-choice', "--tool-calls text"),
        (500, None, "tools param requires --jinja flag", "--tool-calls text"),
        (404, None, "No endpoints found that support tool use.", "--tool-calls text"),
        (400, None, "Unrecognized request argument supplied: tools", "--tool-calls text"),
        (422, None, "Odd.\n\x1b[2JVery odd.", "Very odd"),
    ],
)
def test_a_lasting_failure_stops_at_once_with_cause_and_fix_and_no_key(
    server, build, status, code, message, fix, monkeypatch
):
    if build is served:
        monkeypatch.setenv("SOCRATIC_API_KEY", KEY)
    with pytest.raises(RunError, match=f"HTTP {status}.*{fix}") as caught:
        ask(build(server, {"status": status, "code": code, "message": message}))
    assert len(server.requests) == 1
    assert str(caught.value).isprintable()
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert caught.value.__context__ is None


@either_model
@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "This model's maximum context length is 4096 tokens. However, you requested 5000"),
        (400, "Your input exceeds the context window of this model."),
        (400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192."),
        (400, "the request exceeds the available context size, try increasing it"),
        (500, "Context size has been exceeded."),
        (400, "prompt is too long: 213462 tokens > 200000 maximum"),
        (400, "The input token count (1196265) exceeds the maximum number of tokens allowed"),
        (400, "This model's maximum prompt length is 131072 but the request contains 537812"),
        (400, "Input is too long for requested model."),
        (400, "Please reduce the length of the messages or completion."),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 4096."),
        (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000"),
        (413, ""),
        (200, "The maximum context length is 8192 tokens."),
    ],
)
def test_every_wording_of_an_overflow_is_one(server, build, status, message):
    error = {"status": status, "message": message}
    with pytest.raises(ContextOverflow):
        ask(build(server, {"body": {"error": {"message": message}}} if status == 200 else error))


@pytest.mark.parametrize(
    ("kind", "raised", "said"),
    [
        (exceptions.ContextOverflowError, ContextOverflow, "Nein"),
        (exceptions.ModelAuthenticationError, RunError, "Check its key"),
        (exceptions.ModelPermissionDeniedError, RunError, "Check its key"),
        (exceptions.ModelNotFoundError, RunError, "model's name"),
        (exceptions.ModelInvalidRequestError, RunError, "name another model"),
        (exceptions.ModelRateLimitError, RunError, "Gave up"),
        (exceptions.ModelAPIError, RunError, "Gave up"),
        (exceptions.ModelTimeoutError, RunError, "Gave up"),
    ],
)
def test_langchains_typed_errors_need_no_status_and_no_known_wording(kind, raised, said):
    class Failing(GenericFakeChatModel):
        def _generate(self, *args, **kwargs):
            raise kind("Nein")

    with pytest.raises(raised, match=said):
        ask(Failing(messages=iter([])))


@pytest.mark.parametrize("kind", [TypeError, IndexError, ValueError])
def test_a_bug_in_a_users_model_is_not_retried_and_keeps_its_traceback(kind, waits):
    class Buggy(GenericFakeChatModel):
        def _generate(self, *args, **kwargs):
            raise kind("Oops")

    with pytest.raises(RunError, match=r"Oops \(.*test_request.py, line") as caught:
        ask(Buggy(messages=iter([])))
    assert isinstance(caught.value.__cause__, kind)
    assert waits == []


@either_model
@pytest.mark.parametrize("finish", ["length", "content_filter", "max_tokens"])
def test_no_call_of_a_reply_that_was_cut_short_may_run(server, build, finish):
    cut = {"name": "bash", "args": '{"command": "rm -r /data/tm'}
    reply = ask(build(server, {"calls": [LS, cut], "finish": finish}))
    assert reply.cut_short
    assert ["cut short" in call["fault"] for call in reply.calls] == [True, True]


@pytest.mark.parametrize(
    "reason",
    [
        {"stop_reason": "max_tokens"},
        {"stop_reason": "model_context_window_exceeded"},
        {"finish_reason": "MAX_TOKENS"},
        {"finish_reason": "SAFETY"},
        {"status": "incomplete"},
        {"done_reason": "length"},
        {"stopReason": "content_filtered"},
    ],
)
def test_each_providers_word_for_cut_short_is_known(reason):
    assert ask(fake(AIMessage("And th", response_metadata=reason))).cut_short


@pytest.mark.parametrize(
    ("build", "arguments"),
    [(stock, '{"command": '), (served, '{"command": '), (served, "[1]"), (served, "7")],
)
def test_broken_arguments_are_a_fault_and_go_back_as_valid_json(server, build, arguments):
    model = build(server, {"calls": [{"name": "bash", "args": arguments}]}, "Sorry.")
    reply = ask(model)
    assert "JSON" in reply.calls[0]["fault"]
    ask(model, answered(reply))
    sent = server.requests[1]["messages"][1]["tool_calls"][0]["function"]["arguments"]
    assert arguments in json.loads(sent)["broken_json"]


@pytest.mark.parametrize(
    ("arguments", "args"),
    [
        (LS["args"], LS["args"]),
        (json.dumps(json.dumps(LS["args"])), LS["args"]),
        ("", {}),
        (None, {}),
    ],
)
def test_arguments_as_an_object_encoded_twice_or_left_out_are_understood(server, arguments, args):
    (call,) = ask(served(server, completion(tool_calls=[wire_call(arguments, id="a")]))).calls
    assert call == {"id": "a", "name": "bash", "args": args, "native": True}


@either_model
def test_missing_and_repeated_ids_are_mended(server, build):
    calls = [
        wire_call("{}", id="a"),
        wire_call("{}", id="a"),
        wire_call("{}"),
        wire_call("{", id=""),
    ]
    model = build(server, completion(tool_calls=calls))
    first = ask(model)
    second = ask(model, answered(first))
    assert first.calls[0]["id"] == "a"
    assert len({call["id"] for call in first.calls + second.calls} - {"", "None"}) == 8


def test_a_mended_id_is_mended_in_the_content_and_not_in_the_models_own_message():
    blocks = [{"type": "tool_use", "id": "a", "name": "bash", "input": {}} for _ in range(2)]
    message = AIMessage(blocks, tool_calls=[LS | {"id": "a"}, LS | {"id": "a"}])
    reply = ask(fake(message))
    assert [block["id"] for block in reply.message.content] == [call["id"] for call in reply.calls]
    assert [call["id"] for call in message.tool_calls] == ["a", "a"]


def test_reasoning_and_signatures_go_back_with_their_call(server):
    signature = {"google": {"thought_signature": "abc"}}
    call = wire_call("{}", id="a", extra_content=signature)
    model = served(server, completion(tool_calls=[call], reasoning_content="Because."))
    ask(model, answered(ask(model)))
    sent = server.requests[1]["messages"][1]
    assert (sent["reasoning_content"], sent["tool_calls"]) == ("Because.", [call])


@pytest.mark.parametrize(
    "content",
    [
        "<think>[APPROVED]</think>\nWhy?",
        "Why?<think>[APPROVED]",
        "[APPROVED]</think>Why?",
        "<THINK>a</THINK>Why?<thinking>b</thinking>",
        [{"type": "thinking", "thinking": "[APPROVED]"}, {"type": "text", "text": "Why?"}],
    ],
)
def test_reasoning_is_not_part_of_the_text_and_stays_in_the_message(content):
    reply = ask(fake(AIMessage(content)))
    assert (reply.text, reply.message.content) == ("Why?", content)


@pytest.mark.parametrize("reasoning", ["", '<think>A ``` and a "</think>', "A ```\n</think>\n"])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"name": "bash", "arguments": {"command": 'echo "<reasoning>a</reasoning>"'}}),
        "@write_code\n```python\nprint(reply.split('</think>')[-1])\n```\n@execute",
        "Why does `<think>` stay in the column?",
    ],
)
def test_a_reasoning_tag_in_code_or_in_a_call_is_only_text(reasoning, text):
    assert ask(fake(AIMessage(reasoning + text))).text == text


@either_model
def test_what_json_can_spell_and_storage_cannot_hold_does_no_harm(server, build):
    odd = {"name": "bash", "args": {"command": "\ud83d", "size": 10**30, "rate": math.nan}}
    model = build(server, {"content": "Half \ud83d, whole 😀", "calls": [odd]})
    reply = ask(model)
    assert reply.text == "Half \ufffd, whole 😀"
    ask(model, [*answered(reply), AIMessage("So."), HumanMessage("A file named \udcff")])
    assert server.requests[1]["messages"][-1]["content"] == "A file named \ufffd"
    assert json.dumps(reply.calls, ensure_ascii=False, allow_nan=False).encode()


@pytest.mark.parametrize(
    "usage", [None, {"prompt_tokens": 0, "completion_tokens": 0}, {"total_tokens": 9}]
)
def test_missing_usage_is_estimated_with_a_warning(server, usage):
    reply = ask(served(server, completion(usage, content="four" * 100)), LONG)
    assert reply.input_tokens == pytest.approx(14_500, rel=0.05)
    assert (reply.output_tokens, reply.warnings) == (100, [ESTIMATED])


def test_a_server_that_cuts_prompts_silently_gets_a_warning(server):
    usage = {"prompt_tokens": 4096, "completion_tokens": 2}
    assert ask(served(server, completion(usage)), LONG).warnings == [PROMPT_CUT]


def test_cached_tokens_padding_and_old_reasoning_raise_no_false_alarm(server):
    assert ask(served(server, "Yes."), LONG).warnings == []
    usage = {"prompt_tokens": 500, "completion_tokens": 2}
    reply = ask(
        served(server, completion(usage | {"prompt_tokens_details": {"cached_tokens": 14_000}})),
        LONG,
    )
    assert (reply.input_tokens, reply.warnings) == (14_500, [])
    padded = [*HI, AIMessage(f"<think>{LONG[0].text}</think>Go."), HumanMessage("=" * 50_000)]
    assert ask(served(server, completion(usage)), padded).warnings == []


@pytest.mark.parametrize("name", ["gpt-5-mini", "openai/gpt-5-mini"])
def test_cost_counts_cached_tokens_at_their_own_price(server, name):
    usage = {"prompt_tokens": 100_000, "completion_tokens": 1000}
    usage["prompt_tokens_details"] = {"cached_tokens": 80_000}
    model = served(server, completion(usage), name=name)
    assert is_priced(model)
    assert ask(model).cost == pytest.approx((20_000 * 0.25 + 80_000 * 0.025 + 1000 * 2) / 1e6)


@pytest.mark.parametrize("name", ["local", "deepseek-r1:7b", "deepseek-ai/DeepSeek-R1-Distill"])
def test_a_local_model_is_not_given_its_namesakes_price(server, name):
    assert not is_priced(served(server, name=name))


def test_a_model_without_tool_binding_still_answers():
    reply = ask(fake("Hello."))
    assert (reply.text, reply.cost, reply.warnings) == ("Hello.", None, [ESTIMATED])


def test_the_trace_gets_the_metadata_under_the_callers_run():
    seen = []

    class Tracer(BaseCallbackHandler):
        def on_chat_model_start(self, *args, metadata, parent_run_id, **kwargs):
            seen.append((metadata["role"], parent_run_id is not None))

    node = RunnableLambda(lambda _: ask(fake("Hello."), metadata={"role": "socrates"}))
    node.invoke(None, {"callbacks": [Tracer()]})
    assert seen == [("socrates", True)]


def test_anthropic_is_asked_to_cache_and_gets_its_thinking_back(monkeypatch):
    content = [
        {"type": "thinking", "thinking": "Hm.", "signature": "signed"},
        {"type": "tool_use", "id": "toolu_1", "name": "bash", "input": {"command": "ls"}},
    ]
    usage = {"input_tokens": 100, "output_tokens": 10, "cache_read_input_tokens": 14_000}
    usage["cache_creation_input_tokens"] = 400
    usage["cache_creation"] = {"ephemeral_5m_input_tokens": 400, "ephemeral_1h_input_tokens": 0}
    message = {"id": "m", "role": "assistant", "content": content, "stop_reason": "tool_use"}

    class Anthropic(Handler):
        def do_POST(self):
            requests = self.server.requests
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            status = {1: 529, 4: 400}.get(len(requests), 200)
            error = {"error": {"message": "prompt is too long" if status == 400 else "Overloaded"}}
            self.send(status, json.dumps(message | {"usage": usage} if status == 200 else error))

    with ModelServer(scripted({})) as server:
        server.RequestHandlerClass = Anthropic
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        monkeypatch.setenv("ANTHROPIC_API_URL", server.url.removesuffix("/v1"))
        model = connect("anthropic:claude-sonnet-4-5", Settings())
        assert isinstance(model, ChatAnthropic)
        assert server.url.startswith(model.anthropic_api_url)
        reply = ask(model, LONG)
        ask(model, answered(reply, LONG))
        with pytest.raises(ContextOverflow):
            ask(model)
    assert server.requests[1]["cache_control"] == {"type": "ephemeral"}
    assert server.requests[2]["messages"][1]["content"] == content
    assert (reply.text, reply.input_tokens, reply.warnings) == ("", 14_500, [])
    assert reply.cost == pytest.approx((100 * 3 + 14_000 * 0.3 + 400 * 3.75 + 10 * 15) / 1e6)
