"""`socratic studio`: LangGraph's development server with both graphs, from any folder."""

import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from socratic.graph.origin_guard import STUDIO_ORIGINS
from socratic.run.errors import InputError
from socratic.run.folder import data_folder, write_whole

# The server runs shell commands and has no login, so no other page may reach it from a browser.
CONFIG = {
    "dependencies": ["."],
    "graphs": {
        "research": "socratic.graph.served:research",
        "dialogue": "socratic.graph.served:dialogue",
    },
    "env": ".env",
    "http": {
        "app": "socratic.graph.origin_guard:app",
        "cors": {
            "allow_origins": STUDIO_ORIGINS,
            "allow_methods": ["*"],
            "allow_headers": ["*"],
        },
    },
}


def serve(port: int, *, browser: bool) -> NoReturn:
    if not 0 < port < 65536:
        raise InputError(f"--port cannot be {port}.")
    if not (find_spec("langgraph_cli") and find_spec("langgraph_api")):
        raise InputError('Studio needs its server. Install it: pip install "langgraph-cli[inmem]"')
    config = data_folder() / "langgraph.json"
    write_whole(config, json.dumps(CONFIG | {"env": str(Path(".env").absolute())}))
    command = [sys.executable, "-P", "-m", "langgraph_cli", "dev", "--config", str(config)]
    command += ["--host", "127.0.0.1", "--port", str(port), "--no-reload"]
    if not browser:
        command.append("--no-browser")
    offline = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    os.execve(sys.executable, command, offline | dict(os.environ))
