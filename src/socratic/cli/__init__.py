"""The command line: a thin layer over the runner."""

import sys
from collections.abc import Sequence

from socratic.run.errors import InputError, RunError


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:  # Ctrl-C may come during an import, so those are in here too.
        from socratic.cli.parser import build_parser

        options = build_parser().parse_args(arguments)
        if sys.platform == "win32":  # Before any import that Windows would fail on.
            raise InputError("socratic does not run on Windows itself. Run it inside WSL2.")
        from socratic.cli.commands import COMMANDS

        return COMMANDS[options.command](options)
    except KeyboardInterrupt:
        return 130
    except (InputError, RunError) as error:
        from socratic.report.text import printable
        from socratic.run.keys import redact

        print(f"socratic: {printable(redact(str(error)))}", file=sys.stderr)
        # Few users see an MCP server's stderr, so its errors must reach them through their agent.
        if list(arguments[:1]) == ["mcp"] and not sys.stdin.isatty() and sys.platform != "win32":
            from socratic.mcp.research import Misconfigured
            from socratic.mcp.server import serve

            serve(Misconfigured(error), exit_code=2)
        return 2 if isinstance(error, InputError) else 1
