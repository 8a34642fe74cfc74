"""What a request costs, from the table that ships with genai-prices. Nothing is downloaded."""

from contextlib import suppress
from functools import cache

from langchain_core.language_models import BaseChatModel

from socratic.models.connect import model_name, server_url

# Hosts that sell other makers' models at prices of their own, by the package that reaches them.
_HOSTS = {
    "langchain_aws": "aws",
    "langchain_fireworks": "fireworks",
    "langchain_groq": "groq",
    "langchain_openrouter": "openrouter",
    "langchain_together": "together",
}
_LOCAL = ("langchain_ollama", "langchain_huggingface")


def is_priced(model: BaseChatModel) -> bool:
    return _price_entry(model) is not None


def cost(
    model: BaseChatModel, read: int, written: int, cached: int = 0, stored: int = 0
) -> float | None:
    """US dollars. `read` includes the tokens that were `cached` before or are `stored` now."""
    if not (entry := _price_entry(model)):
        return None
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=read,
        output_tokens=written,
        cache_read_tokens=cached,
        cache_write_tokens=stored,
    )
    provider, name = entry
    return float(calc_price(usage, name, provider_id=provider).total_price)


def _price_entry(model: BaseChatModel) -> tuple[str, str] | None:
    package = type(model).__module__.partition(".")[0]
    if package in _LOCAL:
        return None
    return _look_up(model_name(model), _HOSTS.get(package), server_url(model))


@cache
def _look_up(name: str, host: str | None, url: str) -> tuple[str, str] | None:
    """The provider and the name under which the table lists a model."""
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=1)
    with suppress(LookupError):
        if url:
            return calc_price(usage, name, provider_api_url=url).provider.id, name
    with suppress(LookupError):
        if host:
            return calc_price(usage, name, provider_id=host).provider.id, name
    if ":" in name and not name.startswith("ft:"):  # A local model's tag, as in `deepseek-r1:7b`.
        return None
    maker, _, bare = name.removeprefix("models/").rpartition("/")  # A proxy's `openai/NAME`.
    with suppress(LookupError):
        return calc_price(usage, bare, provider_id=maker or None).provider.id, bare
    return None
