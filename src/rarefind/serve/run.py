"""The process: its socket, and how it stops."""

import os
import signal
import socket
import sys
from collections.abc import Callable
from typing import Literal

import uvicorn
from starlette.types import ASGIApp

from rarefind.columns.parsing import parse_row
from rarefind.errors import RarefindError
from rarefind.io.table import Table
from rarefind.serve.app import create_app
from rarefind.serve.middleware import is_loopback
from rarefind.serve.recorder import open_recorder
from rarefind.serve.scorer import RowScorer

GRACE_SECONDS = 25


def run_server(
    scorer: RowScorer,
    host: str,
    port: int,
    token: str | None,
    announce: Callable[[str], None],
    lang: str = "en",
    *,
    store: str | os.PathLike[str] | None = None,
    history: Table | Literal["none"] | None = None,
) -> None:
    """Until SIGTERM or Ctrl-C, and then until the open requests are answered. `announce` gets the URL.

    `store` keeps the rows, their labels and the decisions. `history` seeds a new store.
    """
    if token is not None and not (token.isascii() and token.isprintable() and token.split() == [token]):
        raise RarefindError("A token is one or more ASCII letters, digits or marks, with no spaces.")
    if not token and not is_loopback(host):
        raise RarefindError(
            f"Serving on {host!r} lets other machines in, so it needs a token. Set RAREFIND_TOKEN, or give --token."
        )
    # A first row loads whatever scoring needs, so that a failure shows now.
    scorer.model.predict_proba(parse_row({column.name: None for column in scorer.model.inputs}, scorer.model.inputs))
    # The port comes first, so that a clash shows before a long seeding.
    with listen(host, port) as listener, open_recorder(scorer, store, history) as recorder:
        server = server_of(create_app(scorer, recorder, token, lang))
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        server.run([listener])


def server_of(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        access_log=False,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = uvicorn.Server(config)
    # Uvicorn raises a signal again once it has stopped, which would turn a clean end into a failure.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    # The event loop waits up to this long for the GIL each time, while the worker thread is busy.
    sys.setswitchinterval(0.0005)
    return server


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise RarefindError(f"Cannot listen on {host}, port {port}: {error}. Try another --host or --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener
