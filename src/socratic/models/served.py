"""The chat model for any OpenAI-compatible server.

It posts Chat Completions itself. ChatOpenAI drops the reasoning that some servers want back,
converts the whole history for each request, and takes a quarter of a run's start to import.
"""

import json
import ssl
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self
from urllib.parse import parse_qsl

import httpx2
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from pydantic import Field, PrivateAttr, SecretStr
from pydantic_core import to_json

from socratic.models.failures import BadReply

Json = dict[str, Any]

_ROLES = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool"}
# DeepSeek, vLLM, OpenRouter and Gemini want these back.
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
_SIGNATURE_FIELD = "extra_content"


class HttpError(Exception):
    """The server's answer was an error. `diagnose` reads these fields, as of any SDK's error."""

    def __init__(self, response: httpx2.Response) -> None:
        super().__init__(response.text or response.reason_phrase)
        self.response, self.body = response, response.text


class ServedModel(BaseChatModel):
    model_name: str
    base_url: str
    api_key: SecretStr
    key_variable: str  # For error messages.
    options: Json  # The user's own fields of each request.
    http: httpx2.Client = Field(exclude=True, repr=False)
    use_responses_api: bool
    api_is_chosen: bool  # Whether the user gave `use_responses_api`.
    store: bool | None = None  # This and `include` are for the Responses API.
    include: list[str] | None = None
    # The last request's messages, by id. Each entry holds its message, which reserves the id.
    _encoded: dict[int, tuple[BaseMessage, bytes]] = PrivateAttr(default_factory=dict)

    @classmethod
    def at(
        cls, url: str, name: str, key: str, timeout: float, options: Json, variable: str
    ) -> Self:
        url, _, query = url.partition("?")
        # Loading certificates is slow, so plain HTTP gets a context that has none.
        verify = url.lower().startswith("https") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return cls(
            model_name=name,
            # People paste the whole endpoint from a server's manual.
            base_url=url.rstrip("/").removesuffix("/chat/completions"),
            api_key=SecretStr(key),
            key_variable=variable,
            api_is_chosen="use_responses_api" in options,
            use_responses_api=bool(options.pop("use_responses_api", False)),
            options=options,
            http=httpx2.Client(
                verify=verify,
                params=dict(parse_qsl(query)),
                timeout=httpx2.Timeout(timeout, connect=min(timeout, 30)),
                follow_redirects=True,
            ),
        )

    @property
    def _llm_type(self) -> str:
        return "openai-compatible"

    def bind_tools(
        self, tools: Sequence[Any], **options: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """The tools are schemas in OpenAI's form."""
        return self.bind(tools=list(tools), **options)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        cache_control: Json | None = None,
        **fields: Any,
    ) -> ChatResult:
        fields |= ({"stop": stop} if stop else {}) | self.options
        if self.use_responses_api:
            return self._responses_model()._generate(messages, run_manager=run_manager, **fields)
        response = self.http.post(
            f"{self.base_url}/chat/completions",
            content=self._encode(messages, fields, cache_control),
            headers={
                "Authorization": f"Bearer {self.api_key.get_secret_value()}",
                "Content-Type": "application/json",
                "Accept": "application/json",
            },
        )
        if not response.is_success:
            raise HttpError(response)
        text = response.content.decode(errors="replace")
        try:
            return ChatResult(generations=[ChatGeneration(message=_received(json.loads(text)))])
        except (ValueError, LookupError, TypeError, AttributeError):
            raise BadReply(text) from None

    def _encode(
        self, messages: list[BaseMessage], fields: Json, cache_control: Json | None
    ) -> bytes:
        """The request's body. Only messages that the last request lacked are converted."""
        known = self._encoded
        self._encoded = encoded = {
            id(each): known.get(id(each)) or (each, to_json(_sent(each))) for each in messages
        }
        listed = [encoded[id(each)][1] for each in messages]
        if cache_control:  # OpenRouter and LiteLLM both read it on a block of the last message.
            block = {"type": "text", "text": messages[-1].text, "cache_control": cache_control}
            listed[-1] = to_json(_sent(messages[-1]) | {"content": [block]})
        rest: Json = {"model": self.model_name, "stream": False} | fields
        rest |= rest.pop("extra_body", None) or {}  # As OpenAI's SDK reads that name.
        return b'{"messages":[%b],%b' % (b",".join(listed), to_json(rest)[1:])

    def _responses_model(self) -> BaseChatModel:
        import openai
        from langchain_openai import ChatOpenAI

        client = openai.OpenAI(
            http_client=self.http,
            base_url=self.base_url,
            api_key=self.api_key.get_secret_value(),
            max_retries=0,
        )
        # What the SDK read from the environment belongs to an OpenAI account, not to this server.
        client.organization = client.project = None
        client._custom_headers = {}
        return ChatOpenAI(
            model=self.model_name,
            api_key=self.api_key,
            use_responses_api=True,
            store=self.store,
            include=self.include,
            # Given these, ChatOpenAI builds no clients of its own.
            root_client=client,
            client=client,
            async_client=client,
        )


def _sent(message: BaseMessage) -> Json:
    sent: Json = {"role": _ROLES[message.type], "content": str(message.text)}
    if isinstance(message, ToolMessage):
        sent["tool_call_id"] = message.tool_call_id
    if not isinstance(message, AIMessage):
        return sent
    kept = message.additional_kwargs
    calls = [_sent_call(call) for call in [*message.tool_calls, *message.invalid_tool_calls]]
    for call, signature in zip(calls, kept.get(_SIGNATURE_FIELD, ()), strict=False):
        if signature:
            call[_SIGNATURE_FIELD] = signature
    if calls:
        sent |= {"content": sent["content"] or None, "tool_calls": calls}
    return sent | _reasoning(kept)


def _sent_call(call: Any) -> Json:
    args = call["args"]  # A broken call's are text already.
    arguments = args if isinstance(args, str) else json.dumps(args, ensure_ascii=False)
    function = {"name": call["name"], "arguments": arguments}
    return {"type": "function", "id": call["id"], "function": function}


def _received(body: Json) -> AIMessage:
    if body.get("error"):
        raise ValueError("A gateway's error, with status 200.")
    choice = body["choices"][0]
    message = choice["message"]
    received_calls = message.get("tool_calls") or []
    calls = [_received_call(call) for call in received_calls]
    kept = _reasoning(message)
    if any(signatures := [call.get(_SIGNATURE_FIELD) for call in received_calls]):
        kept[_SIGNATURE_FIELD] = signatures
    ending = "refusal" if message.get("refusal") else choice.get("finish_reason")
    return AIMessage(
        message.get("content") or "",
        tool_calls=[call for call in calls if isinstance(call["args"], dict)],
        invalid_tool_calls=[call for call in calls if isinstance(call["args"], str)],
        additional_kwargs=kept,
        usage_metadata=_usage(body["usage"]) if body.get("usage") else None,
        response_metadata={"finish_reason": ending, "model_name": body.get("model")},
    )


def _received_call(call: Json) -> Json:
    """The call, with its `args` as text if they are no JSON object."""
    function = call["function"]
    args = function.get("arguments") or {}
    with suppress(ValueError):
        while isinstance(args, str):  # Some servers encode them twice.
            args = json.loads(args, strict=False)
    return {
        "id": str(call.get("id") or ""),
        "name": str(function.get("name") or ""),
        "args": args if isinstance(args, dict) else str(args),
    }


def _reasoning(fields: Json) -> Json:
    return {name: fields[name] for name in _REASONING_FIELDS if fields.get(name) is not None}


def _usage(usage: Json) -> UsageMetadata:
    details = usage.get("prompt_tokens_details") or {}
    read, written = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    # LiteLLM gives Claude's cache writes under Anthropic's name.
    stored = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
    return {
        "input_tokens": read,
        "output_tokens": written,
        "total_tokens": usage.get("total_tokens") or read + written,
        "input_token_details": {
            "cache_read": details.get("cached_tokens") or 0,
            "cache_creation": stored or 0,
        },
    }
