"""How far a job has come, for whoever is listening."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Called with what is going on, and with how many steps of how many are done where that is known.
Listener = Callable[[str, int, int | None], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def progress(stage: str, done: int = 0, total: int | None = None) -> None:
    if listen := _listener.get():
        listen(stage, done, total)


@contextmanager
def listening(listen: Listener | None) -> Iterator[None]:
    token = _listener.set(listen)
    try:
        yield
    finally:
        _listener.reset(token)
