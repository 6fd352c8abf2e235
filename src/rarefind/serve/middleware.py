"""Around every request: the access check, the metrics, and an error log that holds no row."""

import logging
import traceback
from hashlib import sha256
from hmac import compare_digest
from ipaddress import ip_address
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rarefind.notes import Note
from rarefind.serve.metrics import ServerMetrics
from rarefind.serve.request import RequestError

# Neither says anything about the model.
OPEN_PATHS = ("/", "/health")


def is_loopback(host: str) -> bool:
    """By its spelling alone, since what a name resolves to can change."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class AccessMiddleware:
    def __init__(self, app: ASGIApp, token: str | None, metrics: ServerMetrics, lang: str) -> None:
        self._app, self._metrics, self._lang = app, metrics, lang
        self._digest = token and sha256(token.encode()).digest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status, start = 500, perf_counter()

        async def send_and_record_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await (self._denial(scope) or self._app)(scope, receive, send_and_record_status)
        except Exception as error:  # Its message might quote a row, so only its kind and place are logged.
            place = "".join(traceback.format_tb(error.__traceback__))
            logging.getLogger("uvicorn.error").error("%s while answering a request:\n%s", type(error).__name__, place)
        self._metrics.count_request(scope["path"], status, perf_counter() - start)

    def _denial(self, scope: Scope) -> ASGIApp | None:
        headers = dict(scope["headers"])
        if not self._digest:
            # Any web page may post to 127.0.0.1, and would write to the store. The browser says where it came from.
            if scope["method"] == "POST" and headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
                return RequestError(403, Note("request-other-site")).response(self._lang)
            # A web page can point its own name at 127.0.0.1, but the browser then sends that name as the host.
            host = headers.get(b"host", b"localhost").decode("latin-1")
            if is_loopback(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]):
                return None
            return RequestError(403, Note("request-wrong-host")).response(self._lang)
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        # Digests are of one length, so the time taken gives away nothing of the token.
        authorized = compare_digest(sha256(given.strip()).digest(), self._digest) and scheme.lower() == b"bearer"
        if authorized or scope["path"] in OPEN_PATHS:
            return None
        return RequestError(401, Note("request-needs-token")).response(self._lang)
