"""Serving the pages on loopback, until Ctrl-C."""

import socket
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import uvicorn

from socratic.report.text import printable
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder
from socratic.web.app import build_app
from socratic.web.guard import Access

DEFAULT_PORT = 8399


def serve(folder: Path, port: int | None, *, browser: bool) -> None:
    root, access, page = folder.resolve(), Access(), "/"
    if root.exists() and not root.is_dir():
        raise InputError(f"{folder} is a file. Give the folder that holds your runs.")
    if RunFolder(root).manifest.exists():  # New runs must not land inside it.
        root, page = root.parent, f"/runs/{root.name}"
    app = build_app(root, access)
    with _listen(port) as listener, suppress(KeyboardInterrupt):
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        print(f"The runs under {printable(root)} are at\n\n  {origin}{access.link(page)}\n")
        print("Whoever has this address can run code as you.")
        print("Ctrl-C ends the server, and the runs go on.", flush=True)
        if browser:
            address = origin + access.single_use_link(page)
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        config = uvicorn.Config(
            app, log_level="error", proxy_headers=False, ws="none", timeout_graceful_shutdown=2
        )
        uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    """Without a port of the user's choice, any free one stands in for the default."""
    try:
        return socket.create_server(("127.0.0.1", DEFAULT_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(0)
        raise InputError(f"Cannot listen on port {port}: {error}. Choose another --port.") from None
