"""The labelling page and its routes, for loopback alone."""

from collections.abc import Callable
from dataclasses import asdict

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic_core import from_json
from starlette.types import ASGIApp

from rarefind.errors import RarefindError
from rarefind.notes import Note
from rarefind.report.html import render_page
from rarefind.search.session import Session
from rarefind.serve.metrics import ServerMetrics
from rarefind.serve.middleware import AccessMiddleware
from rarefind.serve.request import RequestError, read_body
from rarefind.serve.run import listen, server_of

HOST = "127.0.0.1"
ANSWERS = {"yes": True, "no": False, "skip": None}
PRIVATE = {"Cache-Control": "no-store", "X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff"}


def run_labelling(start: Callable[[], Session], port: int, announce: Callable[[str], None], lang: str) -> None:
    """Until SIGTERM or Ctrl-C. The port comes first, so that a clash shows before the pool is read."""
    with listen(HOST, port) as listener:
        server = server_of(create_app(start(), lang))
        announce(f"http://{HOST}:{listener.getsockname()[1]}")
        server.run([listener])


def create_app(session: Session, lang: str = "en") -> ASGIApp:
    answers = session.file.answers
    page = render_page("label", lang, rare=answers.rare, common=answers.common, file=session.file.name)
    app = FastAPI(openapi_url=None)

    # The routes are coroutines, so they take turns with the session.
    @app.get("/")
    async def front_page() -> Response:
        return HTMLResponse(page, headers=PRIVATE)

    @app.get("/row")
    async def current_row() -> Response:
        return JSONResponse(asdict(session.view()), headers=PRIVATE)

    @app.post("/answer")
    async def answer(request: Request) -> Response:
        return await write(request, lambda body: session.answer(*_answer_in(body)))

    @app.post("/undo")
    async def undo(request: Request) -> Response:
        return await write(request, lambda _: session.undo())

    async def write(request: Request, change: Callable[[bytes], None]) -> Response:
        try:
            _check_origin(request)
            change(await read_body(request))
        except RequestError as error:
            return error.response(lang)
        except (RarefindError, OSError) as error:
            return RequestError(500, Note("label-not-saved", cause=str(error))).response(lang)
        return await current_row()

    return AccessMiddleware(app, None, ServerMetrics([]), lang)


def _check_origin(request: Request) -> None:
    """Another site can make a browser post a form here, but not JSON, and not under this page's origin."""
    own, headers = f"http://{request.headers.get('host')}", request.headers
    if headers.get("origin", own) != own or headers.get("content-type", "").partition(";")[0] != "application/json":
        raise RequestError(403, Note("label-other-site"))


def _answer_in(body: bytes) -> tuple[int, bool | None]:
    try:
        sent = from_json(body)
    except ValueError:
        sent = None
    match sent:
        case {"row": int(row), "answer": str(answer)} if answer in ANSWERS:
            return row, ANSWERS[answer]
    raise RequestError(422, Note("label-bad-request"))
