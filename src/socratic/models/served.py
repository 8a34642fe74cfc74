"""ChatOpenAI for any OpenAI-compatible server: quick on a long history, tolerant of odd replies."""

import json
import ssl
from contextlib import suppress
from typing import Any, Self
from urllib.parse import parse_qsl

import openai
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI
from pydantic import PrivateAttr, SecretStr
from pydantic_core import to_json

from socratic.models.failures import BadReply

# DeepSeek, vLLM, OpenRouter and Gemini want these back, and ChatOpenAI drops them.
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
_SIGNATURE_FIELD = "extra_content"


class ServedModel(ChatOpenAI):
    """Posts the payload as it is. The SDK's `create` walks every message's type hints first."""

    options: dict[str, Any]  # The user's own fields of each request.
    key_variable: str  # For error messages.
    api_is_chosen: bool  # Whether the user gave `use_responses_api`.
    # By id. Each entry holds its message, so that no other object can take the id.
    _encoded: dict[int, tuple[BaseMessage, bytes]] = PrivateAttr(default_factory=dict)

    @classmethod
    def at(
        cls, url: str, name: str, key: str, timeout: float, options: dict[str, Any], variable: str
    ) -> Self:
        url, _, query = url.partition("?")
        # People paste the whole endpoint from a server's manual.
        url = url.rstrip("/").removesuffix("/chat/completions")
        # Loading certificates is slow, so plain HTTP gets a context that has none.
        verify = url.lower().startswith("https") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        client = openai.OpenAI(
            http_client=openai.DefaultHttpxClient(verify=verify),
            base_url=url,
            api_key=key,
            timeout=openai.Timeout(timeout, connect=min(timeout, 30)),
            max_retries=0,
            default_query=dict(parse_qsl(query)),
        )
        # What the SDK read from the environment belongs to an OpenAI account, not to this server.
        client.organization = client.project = None
        client._custom_headers = {}
        return cls(
            model=name,
            base_url=url,
            api_key=SecretStr(key),
            api_is_chosen="use_responses_api" in options,
            use_responses_api=bool(options.pop("use_responses_api", False)),
            options=options,
            key_variable=variable,
            disable_streaming=True,
            root_client=client,
            # Given these, ChatOpenAI builds no clients of its own and imports none of their types.
            client=client,
            async_client=client,
        )

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        cache_control = kwargs.pop("cache_control", None)
        if self.use_responses_api:
            return super()._generate(messages, stop, run_manager, **self.options | kwargs)
        content = self._encode(messages, cache_control, stop=stop, **kwargs)
        raw = self.root_client.post("/chat/completions", content=content, cast_to=bytes)
        text = raw.decode(errors="replace")
        try:
            body = json.loads(text)
            received = body["choices"][0]["message"]
            received["role"] = "assistant"
            for call in received.get("tool_calls") or []:
                _repair_call(call)
            result = self._create_chat_result(body)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise BadReply(text) from None
        result.generations[0].message.additional_kwargs |= _reasoning(received)
        return result

    def _encode(self, messages: list[BaseMessage], cache_control: Any, **options: Any) -> bytes:
        """The request's body. Only messages that the last request lacked are converted."""
        known = self._encoded
        new = [message for message in messages if id(message) not in known]
        payload = self._get_request_payload(new, **options)
        encoded = {id(message): known.get(id(message), (message, b"")) for message in messages}
        for message, sent in zip(new, payload.pop("messages"), strict=True):
            if message.additional_kwargs:
                _restore_reasoning(message.additional_kwargs, sent)
            encoded[id(message)] = (message, to_json(sent))
        self._encoded = encoded
        payload |= self.options
        payload |= payload.pop("extra_body", None) or {}  # As OpenAI's SDK reads that name.
        listed = [encoded[id(message)][1] for message in messages]
        if cache_control:
            listed[-1] = _marked_for_caching(listed[-1], cache_control)
        return b'{"messages":[%b],%b' % (b",".join(listed), to_json(payload)[1:])

    async def _agenerate(self, *args: Any, **kwargs: Any) -> ChatResult:
        """Runs `_generate` in a thread, since there is no async client."""
        return await BaseChatModel._agenerate(self, *args, **kwargs)


def _marked_for_caching(encoded: bytes, cache_control: Any) -> bytes:
    """The message with the mark on its last block, where OpenRouter and LiteLLM both read it."""
    message = json.loads(encoded)
    if isinstance(message["content"], str):
        message["content"] = [{"type": "text", "text": message["content"]}]
    message["content"][-1]["cache_control"] = cache_control
    return to_json(message)


def _repair_call(call: dict[str, Any]) -> None:
    """Give a call the parts that ChatOpenAI requires."""
    function = call["function"]
    call["id"] = str(call.get("id") or "")
    function["name"] = str(function.get("name") or "")
    arguments = function.get("arguments") or "{}"
    with suppress(ValueError):
        while isinstance(arguments, str):  # Some servers encode them twice.
            arguments = json.loads(arguments, strict=False)
    # ChatOpenAI keeps a call whose arguments are no JSON, and fails on JSON that is no object.
    function["arguments"] = (
        json.dumps(arguments) if isinstance(arguments, dict) else f"no object: {arguments}"
    )


def _reasoning(received: dict[str, Any]) -> dict[str, Any]:
    calls = received.get("tool_calls") or []
    kept = {name: received[name] for name in _REASONING_FIELDS if received.get(name) is not None}
    if any(signatures := [call.get(_SIGNATURE_FIELD) for call in calls]):
        kept[_SIGNATURE_FIELD] = signatures
    return kept


def _restore_reasoning(kept: dict[str, Any], sent: dict[str, Any]) -> None:
    sent |= {name: kept[name] for name in _REASONING_FIELDS if kept.get(name) is not None}
    for call, signature in zip(
        sent.get("tool_calls", ()), kept.get(_SIGNATURE_FIELD, ()), strict=False
    ):
        if signature:
            call[_SIGNATURE_FIELD] = signature
