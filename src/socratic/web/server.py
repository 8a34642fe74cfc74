"""The server and its addresses. A page's address also serves its updates, as server-sent events."""

import asyncio
import json
import re
import socket
import threading
import time
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from sse_starlette import EventSourceResponse
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from socratic.report import wording
from socratic.report.text import printable
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder
from socratic.run.keys import redact
from socratic.run.settings import DEFAULT_MAX_COST, Settings
from socratic.web import actions, fields, run_list, uploads
from socratic.web.actions import Form, Reply
from socratic.web.downloads import download, saved_file
from socratic.web.guard import Access, guarded
from socratic.web.pages import Page, Updates, render
from socratic.web.run_view import RunView

DEFAULT_PORT = 8399
_RUN_INTERVAL = 0.2  # Seconds between two checks for a change to a run,
_LIST_INTERVAL = 0.5  # and to the list.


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


def build_app(root: Path, access: Access) -> ASGIApp:
    site = _Site(root, access)
    routes = [
        Route("/", site.home),
        Route("/runs/{run:path}", site.run),
        Route("/download/{name}/{run:path}", site.download),
        Route("/files/{run:path}", site.saved_file),
        Route("/tables/{upload}", site.table),
        site.post("/demo", actions.start_demo),
        site.post("/ask", actions.start_question),
        site.post("/tables", actions.upload_table),
        site.post("/check/{upload}", actions.check_table),
        site.post("/research/{upload}", actions.start_research),
        site.post("/predict/{run:path}", actions.predict),
        *(site.post(f"/steer/{act.__name__}/{{run:path}}", act) for act in actions.STEERING),
    ]
    errors = (InputError, OSError, HTTPException, Exception)  # Starlette also logs the last.
    handlers: dict[Any, Any] = dict.fromkeys(errors, site.error)
    app = Starlette(routes=routes, exception_handlers=handlers, max_body_size=uploads.MOST_BYTES)
    app.router.redirect_slashes = False
    return guarded(app, access)


class _Site:
    def __init__(self, root: Path, access: Access) -> None:
        self._root, self._link = root, access.link
        self._shared = {
            "link": access.link,
            "wording": wording,
            "labels": fields.LABELS,
            "folder_name": root.name,
            "defaults": Settings(),
            "default_max_cost": DEFAULT_MAX_COST,
            "upload_limit": uploads.MOST_BYTES,
        }

    def home(self, request: Request) -> Response:
        def page() -> Page:
            return "home.html", {"rows": run_list.rows(self._root), "now": time.time()}

        return self._live_page(request, page, _LIST_INTERVAL)

    def run(self, request: Request) -> Response:
        plans = re.findall(r"\d{1,9}", request.query_params.get("plans", "")) or ["0"]
        first, *fetched = map(int, plans)
        view = RunView(self._root, request.path_params["run"], first, fetched, self._link)
        return self._live_page(request, view.page, _RUN_INTERVAL)

    def table(self, request: Request) -> Response:
        template, values = actions.check_table(Form(self._root, request.path_params, []))["page"]
        return HTMLResponse(render(template, self._shared | values))

    def download(self, request: Request) -> Response:
        folder = run_list.open_run(self._root, request.path_params["run"])
        return download(folder, request.path_params["name"])

    def saved_file(self, request: Request) -> Response:
        folder = run_list.open_run(self._root, request.path_params["run"])
        return saved_file(folder, request.query_params.get("path", ""))

    def error(self, request: Request, error: Exception) -> Response:
        posted = request.method == "POST"
        message, status = printable(redact(str(error))), 400 if posted else 404
        if isinstance(error, HTTPException):
            message, status = error.detail, error.status_code
        elif not isinstance(error, InputError):
            message, status = f"{type(error).__name__}: {message}", 500
        if posted:
            return JSONResponse({"error": fields.in_form_words(message)}, status)
        values = {"message": message, "status": status}
        return HTMLResponse(render("error.html", self._shared | values), status)

    def post(self, address: str, act: Callable[[Form], Reply]) -> Route:
        def handle(texts: dict[str, str], sent: list[UploadFile]) -> Response:
            with uploads.saving(self._root, sent) as files:
                reply = act(Form(self._root, texts, files))
            if "location" in reply:
                reply["location"] = self._link(reply["location"])
            if "page" in reply:
                template, values = reply.pop("page")
                reply["parts"] = Updates().changed_parts(template, self._shared | values)
            for key in reply.keys() & {"message", "error"}:
                reply[key] = fields.in_form_words(printable(redact(reply[key])))
            return JSONResponse(reply)

        async def endpoint(request: Request) -> Response:
            async with request.form(max_files=uploads.MOST_FILES) as form:
                items = form.multi_items()
                texts = {k: v.replace("\r\n", "\n").strip() for k, v in items if isinstance(v, str)}
                sent = [v for _, v in items if isinstance(v, UploadFile) and v.filename]
                return await run_in_threadpool(handle, texts | request.path_params, sent)

        return Route(address, endpoint, methods=["POST"])

    def _live_page(self, request: Request, page: Callable[[], Page], interval: float) -> Response:
        def current() -> Page:
            template, values = page()
            return template, self._shared | values

        async def events() -> AsyncIterator[dict[str, Any]]:
            updates = Updates()
            with suppress(OSError):  # The run was moved. The page's next try is told so.
                while True:
                    if parts := await run_in_threadpool(lambda: updates.changed_parts(*current())):
                        yield {"data": json.dumps(parts)}
                    await asyncio.sleep(interval)

        if request.headers.get("accept") == "text/event-stream":
            return EventSourceResponse(events())
        return HTMLResponse(render(*current()))
