"""The server, in a process or a thread, and a scripted run that looks live to it."""

import fcntl
import html
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import uvicorn
from starlette.testclient import TestClient

from socratic.run.folder import RunFolder
from socratic.run.locks import is_live
from socratic.web.guard import Access
from socratic.web.server import build_app

ORIGIN = "http://127.0.0.1:8399"


class Site:
    """The server, called in this process."""

    def __init__(self, root):
        self.root, self.access = root, Access()
        self.client = TestClient(build_app(root, self.access), base_url=ORIGIN)

    def get(self, path, **options):
        return self.client.get(self.access.link(path), **options)

    def post(self, path, files=(), **form):
        files = [("files", file) for file in dict(files).items()]
        return self.client.post(self.access.link(path), data=form, files=files or None)

    def text(self, path):
        return words_of(self.get(path).text.partition("<main")[2])

    def settled(self, reply):
        """The folder of the run that a form started, once its process has gone."""
        folder = RunFolder(self.root / re.search(r"/runs/(.*)\?", reply.json()["location"])[1])
        return wait_for_end(folder)


def words_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def wait_for_end(folder):
    deadline = time.monotonic() + 120
    while is_live(folder) and time.monotonic() < deadline:
        time.sleep(0.05)
    return folder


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
