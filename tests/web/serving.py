"""The server, in a process or a thread, and a scripted run that looks live to it."""

import fcntl
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import uvicorn

from socratic.web.guard import Access
from socratic.web.server import build_app


@contextmanager
def served(folder):
    """The address that the command prints."""
    command = [sys.executable, "-m", "socratic", "web", str(folder), "--port=0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[0] for line in server.stdout if (found := re.search(r"http\S+", line)))
        finally:
            server.terminate()


@contextmanager
def served_by_thread(folder):
    """The same pages, without the wait for a new process."""
    access = Access()
    config = uvicorn.Config(build_app(folder, access), log_config=None, ws="none")
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}{access.link('/')}"
        finally:
            server.should_exit = True
            thread.join(30)


@contextmanager
def looking_live(folder):
    with folder.lock.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
