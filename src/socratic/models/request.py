"""One request to a model: bounded in time, and retried for as long as that can help."""

import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable
from pydantic import SecretStr

from socratic.models.failures import Failure, diagnose
from socratic.models.identity import is_a, is_served, model_name, server_url
from socratic.models.reply import Reply, read_reply
from socratic.models.responses_api import on_current_api, switch_api
from socratic.models.storable import storable
from socratic.models.thinking import PROMPT_HASH, without_stale_thinking
from socratic.run.deadline import pause, within
from socratic.run.errors import RunError
from socratic.run.keys import known_keys, redact

LONGEST_OUTAGE = 15 * 60  # Seconds of outage before the run stops.
FEWEST_TRIES = 4  # Two timeouts alone can last as long as that.
LONGEST_BACK_OFF = 60
LONGEST_RETRY_AFTER = 3600  # Beyond this, stopping saves the run's hours for a resume.

_FIXES = {
    "key": "Check its key ({key}), then resume.",
    "model": "Check the model's name and any --base-url (most end in /v1), then resume.",
    "quota": "Add credit or name another model, then resume.",
    "tools": "Resume with --tool-calls text, or turn on the server's tool calling.",
    "refused": "Mend that, change a --model-option or name another model, then resume.",
    "bug": "Mend that, then resume.",
}


class ContextOverflow(Exception):
    """The prompt is too long for the model."""


class OutOfTime(Exception):
    """The run's time ended during a request or a back-off."""


def request(
    model: BaseChatModel,
    messages: list[BaseMessage],
    tools: list[dict[str, Any]],
    *,
    timeout: float,
    seconds_left: float,
    notify: Callable[[str], None],
    metadata: dict[str, Any],
) -> Reply:
    """The model's reply. `notify` gets a line before each wait, and the trace gets `metadata`."""
    messages = [_valid_unicode(message) for message in messages]
    prompt_hash = {}
    if is_a(model, "ChatAnthropic") or "claude" in model_name(model).lower():
        messages, prompt_hash[PROMPT_HASH] = without_stale_thinking(messages, tools)
    spent, tries, has_switched = 0.0, 0, False
    while spent < seconds_left:
        started, limit = time.monotonic(), min(timeout, seconds_left - spent)
        bound = _with_tools_and_caching(on_current_api(model), tools)
        # A client's own timeout is for each read, so a reply in slow pieces would outlast it.
        outcome = within(limit, partial(bound.invoke, messages, {"metadata": metadata}))
        spent, tries = spent + time.monotonic() - started, tries + 1
        if isinstance(outcome, AIMessage):
            reply = read_reply(model, messages, tools, outcome)
            reply.message.response_metadata |= prompt_hash
            return reply
        if spent >= seconds_left:
            break
        error = outcome or TimeoutError(f"timed out after {limit:g} s (--request-timeout)")
        failure = diagnose(error)
        if not has_switched and switch_api(model, failure):
            has_switched = True
            continue
        if failure.kind not in ("transient", "unreachable"):
            _raise_failure(model, failure, error)
        wait = _seconds_until_retry(model, failure, spent, tries)
        line = f"{_summary(model, failure)} Trying again in {max(wait, 1):.0f} s."
        if tries == 1 and failure.kind == "unreachable" and is_served(model):
            line += " Is it running, and is the URL (--base-url) right?"
        notify(line)
        pause(min(wait, seconds_left - spent))
        spent += wait
    raise OutOfTime


def _valid_unicode(message: BaseMessage) -> BaseMessage:
    """A file's name or a command line can bring in text that is not valid Unicode."""
    if isinstance(message.content, str) and message.content.isascii():
        return message
    content = storable(message.content)
    return (
        message if content == message.content else message.model_copy(update={"content": content})
    )


def _with_tools_and_caching(
    model: BaseChatModel, tools: list[dict[str, Any]]
) -> Runnable[LanguageModelInput, AIMessage]:
    bound: Runnable[LanguageModelInput, AIMessage] = model
    if tools:
        with suppress(NotImplementedError):
            bound = model.bind_tools(tools)
    if is_a(model, "ChatAnthropic"):
        return bound.bind(cache_control={"type": "ephemeral"})
    return bound


def _seconds_until_retry(model: BaseChatModel, failure: Failure, spent: float, tries: int) -> float:
    """Seconds until the next try, if there is to be one."""
    asked = failure.retry_after
    if spent >= LONGEST_OUTAGE and tries >= FEWEST_TRIES:
        raise RunError(
            f"{_summary(model, failure)} Gave up after {tries} tries in {spent / 60:.0f} minutes. "
            "Resume when the server is back, or with another model."
        )
    if asked is not None and asked > LONGEST_RETRY_AFTER:
        raise RunError(
            f"{_summary(model, failure)} It asks for a wait of {asked / 3600:.1f} hours. "
            "Resume then, or with another model."
        )
    back_off = min(2.0 ** min(tries - 1, 10), LONGEST_BACK_OFF)
    # Back off a little even if the server keeps asking for no wait.
    return back_off if asked is None else max(asked, back_off / 10)


def _raise_failure(model: BaseChatModel, failure: Failure, error: Exception) -> NoReturn:
    summary = _summary(model, failure)
    if failure.kind == "overflow":
        raise ContextOverflow(summary)
    key = vars(model).get("key_variable", "the provider's *_API_KEY variable")
    stop = RunError(f"{summary} {_FIXES[failure.kind].format(key=key)}")
    # The author of a model needs its traceback, unless that would show a key.
    trace = "".join(traceback.format_exception(error))
    raise stop from (
        error if failure.kind == "bug" and _without_keys(model, trace) == trace else None
    )


def _summary(model: BaseChatModel, failure: Failure) -> str:
    """One line on who failed and how."""
    server = server_url(model)
    who = f"{model_name(model)} at {server}" if server else model_name(model)
    line = " ".join(_without_keys(model, f"The model {who} failed: {failure.cause}").split())
    return "".join(filter(str.isprintable, line[:500])).rstrip(".") + "."


def _without_keys(model: BaseChatModel, text: str) -> str:
    own = [
        value.get_secret_value() for value in vars(model).values() if isinstance(value, SecretStr)
    ]
    return redact(text, [key for key in own if len(key) > len("EMPTY")] + known_keys())
