"""The `wolfram_alpha` tool."""

import logging
import re
import warnings
from functools import partial
from typing import Any
from xml.parsers.expat import ExpatError

import httpx

from socratic.run.deadline import within
from socratic.run.keys import environment
from socratic.run.settings import Settings
from socratic.tools.sandbox.output import Capture
from socratic.tools.tool import Tool, schema

_LONGEST_ERROR = 1000
_APP_ID = "WOLFRAM_ALPHA_APPID"
_INSTEAD = "Use Python instead, where SymPy does symbolic mathematics."


def why_unavailable(settings: Settings) -> str | None:
    return None if _APP_ID in environment() else f"WolframAlpha is not set up. {_INSTEAD}"


def query(text: str, timeout: float) -> str:
    """WolframAlpha's whole answer, or why there is none."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*langchain-community.*")
        from langchain_community.tools.wolfram_alpha.tool import WolframAlphaQueryRun
        from langchain_community.utilities.wolfram_alpha import WolframAlphaAPIWrapper

    class EveryPod(WolframAlphaAPIWrapper):
        """The stock wrapper gives one subpod (x = -2 of x = ±2), and no suggestions."""

        def run(self, query: str) -> str:
            client = self.wolfram_client
            return _ask(client, query, timeout).replace(client.app_id, "[key]")

    logging.getLogger("httpx").addFilter(_hide_app_id)
    tool = WolframAlphaQueryRun(api_wrapper=EveryPod(wolfram_alpha_appid=environment()[_APP_ID]))
    return Capture().of(tool.invoke(text.encode(errors="replace").decode()))[0]


TOOLS = [
    Tool(
        schema(
            "wolfram_alpha",
            "Ask WolframAlpha for a calculation or a fact.",
            query="A short query, in plain words or mathematical notation.",
        ),
        lambda context, args: query(args["query"], context.timeout),
        repeatable=True,
        unavailable=why_unavailable,
    )
]


def _ask(client: Any, text: str, timeout: float) -> str:
    """The client's own `query` discards an error's text, and takes one spelling of XML's type."""
    url = environment().get("WOLFRAM_ALPHA_URL", client.url)
    fields = {"appid": client.app_id, "input": text, "format": "plaintext"}
    # httpx's own limit is for each read, which a trickle never reaches.
    response = within(timeout, partial(httpx.get, url, params=fields, timeout=timeout))
    if response is None or isinstance(response, httpx.TimeoutException):
        return f"WolframAlpha did not answer within {timeout:g} s. {_INSTEAD}"
    if isinstance(response, Exception):
        return f"WolframAlpha could not be reached ({type(response).__name__}). {_INSTEAD}"
    if not response.is_success:
        advice = f" (the user must check {_APP_ID})" if response.status_code in (401, 403) else ""
        said = " ".join(response.text.replace(client.app_id, "[key]").split())[:_LONGEST_ERROR]
        status = f"HTTP {response.status_code} {response.reason_phrase}{advice}"
        return f"WolframAlpha sent {status}: {said}\n{_INSTEAD}"
    try:
        return _answer(response.content)
    except (AttributeError, ExpatError, KeyError, TypeError):
        return f"WolframAlpha sent a reply that could not be read. {_INSTEAD}"
    except ValueError as error:
        advice = f" The user must check {_APP_ID}." if "appid" in str(error).lower() else ""
        return f"WolframAlpha refused the query ({error}).{advice} {_INSTEAD}"


def _answer(xml: bytes) -> str:
    """The text of every pod, or else what to try. A reply that is an error is a `ValueError`."""
    import xmltodict
    from wolframalpha import Document

    document = xmltodict.parse(xml, postprocessor=Document.make)
    if error := document.get("error"):
        raise ValueError(error["@message"])
    result = document["queryresult"]
    pods = [
        "\n".join([f"{pod.get('@title', 'Result')}:", *lines])
        for pod in result.pods
        if (lines := [_subpod(subpod) for subpod in pod.subpods if subpod.get("plaintext")])
    ]
    assumed = list(filter(None, map(_assumption, result.assumptions)))
    if pods:
        return "\n\n".join([*_labelled("Note", result.get("warnings")), *assumed, *pods])
    fault = "has no answer in text" if result.get("@success") else "did not understand the query"
    hints = _labelled("Did you mean", result.get("didyoumeans"))
    hints += _labelled("Tip", result.get("tips"))
    return "\n".join([f"WolframAlpha {fault}. Put it more simply, or use Python.", *hints])


def _assumption(assumption: Any) -> str:
    """How WolframAlpha read an ambiguous part of the query, and the other readings."""
    values = assumption.get("value") or []
    values = values if isinstance(values, list) else [values]
    readings = [value.get("@desc") or value.get("@name", "") for value in values]
    if not readings:
        return ""
    # The first is the one used, except that a formula's input gives its place, counted from 1.
    current = str(assumption.get("@current"))
    used = readings.pop(min(int(current), len(readings)) - 1 if current.isdigit() else 0)
    subject = assumption.get("@word") or assumption.get("@desc") or assumption.get("@type")
    others = f" Other readings: {'; '.join(readings)}." if readings else ""
    return f"Assumed for {subject}: {used}.{others}"


def _subpod(subpod: Any) -> str:
    return ": ".join(filter(None, [subpod.get("@title"), subpod["plaintext"]]))


def _labelled(label: str, parsed: Any) -> list[str]:
    """A line for each text in some XML, whether it is an element's content or its `text`."""
    if isinstance(parsed, dict):
        parsed = [part for name, part in parsed.items() if name == "@text" or name[0] != "@"]
    if isinstance(parsed, list):
        return [line for part in parsed for line in _labelled(label, part)]
    return [f"{label}: {parsed}"] if parsed else []


def _hide_app_id(record: logging.LogRecord) -> bool:
    """httpx logs each request's whole address."""
    if "appid=" in (message := record.getMessage()):
        record.msg, record.args = re.sub(r"appid=[^&\s]+", "appid=[key]", message), None
    return True
