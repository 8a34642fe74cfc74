"""A tool that the user passed to a graph. It runs in the harness, unconfined."""

import asyncio
import json
from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.tools import BaseTool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp

from socratic.run.deadline import within
from socratic.tools.sandbox.output import CUT, Capture
from socratic.tools.tool import Tool, ToolContext


def user_tool(given: BaseTool | Callable[..., Any]) -> Tool:
    own = given if isinstance(given, BaseTool) else tool(given)
    return Tool(convert_to_openai_tool(own), partial(_run, own), checks_arguments=True)


def _run(own: BaseTool, context: ToolContext, args: dict[str, Any]) -> str:
    outcome = within(context.timeout, lambda: _invoke(own, args))
    if isinstance(outcome, GraphBubbleUp):
        raise outcome
    if outcome is None:
        return f"{own.name} timed out, and may still be running."
    if isinstance(outcome, Exception):
        outcome = f"{own.name} failed: {type(outcome).__name__}: {outcome}"
    text, cut = Capture(context.log).of(outcome)
    return f"{text}\n{CUT.format(log=context.log_from_workspace)}" if cut else text


def _invoke(own: BaseTool, args: dict[str, Any]) -> str:
    try:
        result = own.invoke(args)
    except NotImplementedError:  # It is asynchronous only, as MCP tools are.
        result = asyncio.run(own.ainvoke(args))
    return result if isinstance(result, str) else json.dumps(result, default=str)
