"""The `bash` and `python` tools."""

from socratic.tools.sandbox import kernel, process
from socratic.tools.tool import Tool, ToolContext, schema

_BASH = schema(
    "bash",
    "Run a shell command in the workspace. Each call is a fresh shell with no input, and "
    "whatever it starts ends with it.",
    command="The command.",
)
_PYTHON = schema(
    "python",
    "Run Python in the workspace. Variables persist between calls, and the value of a last "
    "expression is shown.",
    code="The code.",
)


def _bash(context: ToolContext, args: dict[str, str]) -> str:
    sandbox, timeout, log, tick = context
    outcome = process.run(sandbox, args["command"], timeout, log, tick=tick)
    return outcome.describe(context.log_from_workspace)


def _python(context: ToolContext, args: dict[str, str]) -> str:
    sandbox, timeout, log, tick = context
    outcome = kernel.run_python(sandbox, args["code"], timeout, log, tick=tick)
    return outcome.describe(context.log_from_workspace)


TOOLS = [Tool(_BASH, _bash), Tool(_PYTHON, _python)]
