"""From a model's name to a chat model, and back. Nothing here makes a request."""

import json
import os
import re
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel

from socratic.run import model_options
from socratic.run.errors import InputError
from socratic.run.keys import environment, redact
from socratic.run.settings import Settings

# The providers of `init_chat_model`, each with its key's variable if it signs in no other way.
PROVIDERS = {
    "anthropic": "ANTHROPIC_API_KEY",
    "baseten": "BASETEN_API_KEY",
    "cohere": "COHERE_API_KEY",
    "deepseek": "DEEPSEEK_API_KEY",
    "fireworks": "FIREWORKS_API_KEY",
    "google_genai": "GOOGLE_API_KEY",
    "groq": "GROQ_API_KEY",
    "mistralai": "MISTRAL_API_KEY",
    "nvidia": "NVIDIA_API_KEY",
    "openai": "OPENAI_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "perplexity": "PPLX_API_KEY",
    "together": "TOGETHER_API_KEY",
    "upstage": "UPSTAGE_API_KEY",
    "xai": "XAI_API_KEY",
} | dict.fromkeys(
    (
        *("anthropic_bedrock", "azure_ai", "azure_openai", "bedrock", "bedrock_converse"),
        *("bedrock_mantle_anthropic", "bedrock_mantle_openai", "google_anthropic_vertex"),
        *("google_vertexai", "huggingface", "ibm", "langsmith", "litellm", "meta", "ollama"),
    ),
    "",
)
_OUR_KEY = "SOCRATIC_API_KEY"  # For the server behind --base-url.
_OTHER_SPELLINGS = {"GOOGLE_API_KEY": "GEMINI_API_KEY", "PPLX_API_KEY": "PERPLEXITY_API_KEY"}
# These providers' defaults stop a reply in the middle of a script.
_OUTPUT_LIMITS = {"nvidia": 4096, "bedrock": 4096, "anthropic_bedrock": 4096}
_DEEPSEEK_URL = "https://api.deepseek.com/v1"
_LONGEST_TIMEOUT = 1e6  # Seconds. A socket refuses a much longer one.


def uses_base_url(name: str) -> bool:
    """Whether the name has no provider. In `qwen3:8b` the colon is part of the name."""
    provider, colon, _ = name.partition(":")
    return not colon or provider.strip().lower() not in PROVIDERS


def connect(name: str, settings: Settings, role: str | None = None) -> BaseChatModel:
    """The named model, with a role's options. The same arguments and key give the same object."""
    timeout = min(settings.request_timeout, _LONGEST_TIMEOUT)
    options = json.dumps(model_options.for_role(settings.model_option, role))  # Hashable.
    if not name.strip():
        raise InputError("No model is named. Pass --model provider:name.")
    if settings.base_url and uses_base_url(name):
        key = _key(_OUR_KEY) or "EMPTY"
        return _served_model(name.strip(), settings.base_url, _OUR_KEY, key, timeout, options)
    provider, model = _provider_and_model(name)
    variable = PROVIDERS.get(provider, "")
    key = _key(variable) if variable else ""
    if variable and not key:
        raise InputError(f"{provider}:{model} needs a key. Set {variable}, or put it in .env.")
    if provider == "deepseek":  # LangChain's client does not send the reasoning back.
        url = os.environ.get("DEEPSEEK_API_BASE") or _DEEPSEEK_URL
        return _served_model(model, url, variable, key, timeout, options)
    return _provider_model(provider, model, key, timeout, options)


def _key(variable: str) -> str:
    key = environment().get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a character that no key has. Paste the key again.")
    return _key(_OTHER_SPELLINGS[variable]) if not key and variable in _OTHER_SPELLINGS else key


def _provider_and_model(name: str) -> tuple[str, str]:
    if not uses_base_url(name):
        provider, _, model = (part.strip() for part in name.partition(":"))
        if not model:
            raise InputError(f"{name!r} names a provider and no model. Write {provider}:NAME.")
        return provider.lower(), model
    # The public function cannot say which provider it chose, and so whose key it needs.
    from langchain.chat_models.base import _attempt_infer_model_provider

    # `deepseek-r1:7b` is a local model's tag, and `mistral:large` a misspelt provider.
    if ":" not in name and (inferred := _attempt_infer_model_provider(name.strip())):
        return "google_genai" if inferred == "google_vertexai" else inferred, name.strip()
    raise InputError(
        f"No provider is known for the model {name!r}. Write provider:name, such as "
        "openai:gpt-6.1-terra, or pass --base-url for an OpenAI-compatible server."
    )


@lru_cache(maxsize=32)
def _served_model(
    name: str, base_url: str, variable: str, key: str, timeout: float, chosen: str
) -> BaseChatModel:
    url = _checked_url(base_url)
    from socratic.models.served import ServedModel

    return ServedModel.at(url, name, key, timeout, json.loads(chosen), variable)


def _checked_url(base_url: str) -> str:
    url = base_url.strip()
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        (parts.hostname or "").encode("idna")
    except ValueError:
        valid = False
    if not valid or re.search(r"[\s\x00-\x1f]", url):
        raise InputError(
            f"--base-url {redact(base_url)!r} is no web address. "
            "Write it like http://localhost:8000/v1."
        )
    if parts.password:
        raise InputError("--base-url is stored with the run. Put its key in SOCRATIC_API_KEY.")
    return url


@lru_cache(maxsize=32)
def _provider_model(
    provider: str, name: str, key: str, timeout: float, chosen: str
) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    options: dict[str, Any] = {"disable_streaming": True}
    if key:
        options["api_key"] = key
    if provider in _OUTPUT_LIMITS:
        options["max_tokens"] = _OUTPUT_LIMITS[provider]
    if provider not in ("huggingface", "ibm", "nvidia"):  # These pass unknown options on.
        # Some take whole seconds only. `request` keeps the exact limit.
        options |= {"timeout": int(timeout) + 1, "max_retries": 0}
    if provider == "openrouter":
        options["timeout"] *= 1000  # Milliseconds.
    options |= json.loads(chosen)
    install = f"{provider}:{name} needs a package: pip install"
    try:
        model: BaseChatModel = init_chat_model(name, model_provider=provider, **options)
    except ImportError as error:
        found = re.search(r"langchain-[\w-]+", str(error))
        raise InputError(f"{install} {found[0] if found else error.name}") from None
    except Exception as error:  # Each provider has its own errors for what it lacks.
        if "langchain_community" in str(error):  # LangChain's fallback, which has lost Ollama.
            raise InputError(f"{install} langchain-{provider}") from None
        cause = " ".join(redact(str(error)).split())[:400]
        raise InputError(f"Cannot set up {provider}:{name}. {cause}") from None
    if provider == "openrouter":  # With `max_retries=0` its SDK still retries, for an hour.
        vars(model)["client"].sdk_configuration.retry_config = None
    return model


def model_name(model: BaseChatModel) -> str:
    return (
        _first(model, "model_name", "model", "model_id", "deployment_name") or type(model).__name__
    )


def server_url(model: BaseChatModel) -> str:
    """Empty where the model uses its provider's own server without saying so."""
    return _first(model, "openai_api_base", "anthropic_api_url", "base_url", "api_base")


def is_a(model: BaseChatModel, class_name: str) -> bool:
    """`isinstance` by name, which avoids a slow import of a package that may be missing."""
    return any(kind.__name__ == class_name for kind in type(model).__mro__)


def is_served(model: BaseChatModel) -> bool:
    """Whether the model is reached through our own client for OpenAI-compatible servers."""
    return is_a(model, "ServedModel")


def _first(model: BaseChatModel, *fields: str) -> str:
    values = (vars(model).get(field) for field in fields)
    return next((value for value in values if value and isinstance(value, str)), "")
