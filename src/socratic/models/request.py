"""Asking a model: within a time limit, with retries, and condensing a prompt that does not fit."""

import re
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable
from pydantic import SecretStr

from socratic.models.connect import is_a, is_served, model_name, server_url
from socratic.models.failures import Failure, diagnose
from socratic.models.history import PROMPT_HASH, Viewer, size, view, without_stale_thinking
from socratic.models.reply import Reply, read_reply, storable
from socratic.run.deadline import pause, within
from socratic.run.errors import RunError
from socratic.run.keys import known_keys, redact
from socratic.run.state import Entry

# Makes entries fit a window of so many characters, or of an unknown size.
Shorten = Callable[[list[Entry], int | None, Viewer], list[Entry]]
_SHRINK = 0.7
_SMALLEST_WINDOW = 300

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

_refuse_caching: set[str] = set()  # The URLs of gateways that reject `cache_control`.

# OpenAI has two APIs. These models refuse tools, or every request, on Chat Completions.
_NEEDS_RESPONSES = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9])|gpt-.*-pro|codex")
# As on Chat Completions, OpenAI keeps nothing. So the reasoning must travel with the reply.
_STATELESS = {"store": False, "include": ["reasoning.encrypted_content"]}
# A model's copy since its last switch, by the model's id. Holding the model reserves the id.
_switched: dict[int, tuple[BaseChatModel, BaseChatModel]] = {}


@dataclass
class ModelCall:
    model: BaseChatModel
    viewer: Viewer
    shorten: Shorten | None  # Without it, an overflow is raised to the caller.
    window: int | None  # The characters of conversation that fit. Learned from overflows.
    timeout: float
    seconds_left: Callable[[], float]
    notify: Callable[[str], None]
    metadata: dict[str, Any]

    def fitting(self, entries: list[Entry]) -> list[Entry]:
        return self.shorten(entries, self.window, self.viewer) if self.shorten else entries

    def reply(self, system: str, entries: list[Entry], tools: list[dict[str, Any]]) -> Reply:
        while True:
            sent = self.fitting(entries)
            try:
                reply = request(
                    self.model,
                    view(system, sent, self.viewer),
                    tools,
                    timeout=self.timeout,
                    seconds_left=self.seconds_left(),
                    notify=self.notify,
                    metadata=self.metadata,
                )
            except ContextOverflow:
                if not self.shorten:
                    raise
                self._shrink(size(sent))
                continue
            if sent is not entries and not _keeps_pinned(entries, sent):
                reply.warnings.append(
                    f"The context of {self.viewer.model} is too small for the whole task or "
                    "question, so it saw only the start and the end."
                )
            if reply.cut_short:
                reply.warnings.append(
                    f"A reply of {self.viewer.model} was cut short, so no call or verdict in it "
                    "counted. If that recurs, raise the limit: --model-option max_tokens=N."
                )
            return reply

    def _shrink(self, failed: int) -> None:
        self.window = int(_SHRINK * min(failed, self.window or failed))
        if self.window < _SMALLEST_WINDOW:
            raise RunError(
                f"The context of {self.viewer.model} is too small even for its instructions. "
                "Resume with a larger context or another model."
            ) from None
        self.notify(f"The context of {self.viewer.model} is full. Condensing the older turns.")


def _keeps_pinned(entries: list[Entry], sent: list[Entry]) -> bool:
    text = "".join(entry["text"] for entry in sent)
    return all(entry["text"] in text for entry in entries if entry.get("pinned"))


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
    if _is_claude(model):
        messages, prompt_hash[PROMPT_HASH] = without_stale_thinking(messages, tools)
    spent, tries, has_switched = 0.0, 0, False
    while spent < seconds_left:
        started, limit = time.monotonic(), min(timeout, seconds_left - spent)
        bound = _with_tools_and_caching(_on_current_api(model), tools)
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
        if not has_switched and _switch_api(model, failure):
            has_switched = True
            continue
        if "cache_control" in failure.cause and server_url(model) not in _refuse_caching:
            _refuse_caching.add(server_url(model))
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
    if not _is_claude(model) or server_url(model) in _refuse_caching:
        return bound
    # Claude caches nothing unless the request asks, also behind a gateway.
    caching = {"cache_control": {"type": "ephemeral"}}
    if is_a(model, "ChatAnthropic") or is_a(model, "ChatOpenRouter") or is_served(model):
        return bound.bind(**caching)
    if is_a(model, "ChatOpenAI"):
        return bound.bind(extra_body=caching | (vars(model)["extra_body"] or {}))
    return bound


def _is_claude(model: BaseChatModel) -> bool:
    return is_a(model, "ChatAnthropic") or "claude" in model_name(model).lower()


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


def _on_current_api(model: BaseChatModel) -> BaseChatModel:
    """The model on the API that its user chose, its server asked for, or its name calls for."""
    if id(model) in _switched:
        return _switched[id(model)][1]
    by_name = not is_served(model) and _NEEDS_RESPONSES.search(model_name(model))
    return _on_responses(model) if by_name and _may_switch(model) else model


def _switch_api(model: BaseChatModel, failure: Failure) -> bool:
    """Move the model to the other API if the failure says to, and say whether it did."""
    if not _may_switch(model):
        return False
    if vars(_on_current_api(model))["use_responses_api"]:
        is_wrong = failure.status in (404, 405, 501) and model_name(model) not in failure.cause
        is_wrong |= "Responses API is enabled only for" in failure.cause  # Azure's old versions.
        other = model.model_copy(update={"use_responses_api": False})
    else:
        is_wrong = failure.status in (400, 404) and "v1/responses" in failure.cause
        other = _on_responses(model)
    if is_wrong:
        _switched[id(model)] = model, other
    return is_wrong


def _may_switch(model: BaseChatModel) -> bool:
    if is_served(model):
        return not vars(model)["api_is_chosen"]
    is_openai = is_a(model, "ChatOpenAI") or is_a(model, "AzureChatOpenAI")
    return is_openai and vars(model)["use_responses_api"] is None


def _on_responses(model: BaseChatModel) -> BaseChatModel:
    unset = {name: value for name, value in _STATELESS.items() if not vars(model)[name]}
    return model.model_copy(update={**unset, "use_responses_api": True})
