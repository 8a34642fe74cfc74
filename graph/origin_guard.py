"""Keeps other web pages from the LangGraph server, which runs commands and has no login.

CORS alone only hides the reply: a page can still send a plain POST that starts a run.
"""

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

STUDIO_ORIGINS = [f"https://{region}smith.langchain.com" for region in ("", "eu.", "apac.", "aws.")]


def _only_studio(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        # Browsers name the page's origin. Other clients name none.
        origin = Headers(scope=scope).get("origin") if "headers" in scope else None
        foreign = origin is not None and origin not in STUDIO_ORIGINS
        answer = PlainTextResponse("Only LangGraph Studio may call.", 403) if foreign else app
        await answer(scope, receive, send)

    return guarded


app = Starlette(middleware=[Middleware(_only_studio)])
