"""Threads for array work. NumPy, Polars and JAX release the GIL, and a thread, unlike a fork, is safe with them."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock, current_thread
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
WORKER = "rarefind-worker"
# An ordered `map`. Inside `cluster.connect` it runs its function on other machines.
Mapper = Callable[[Callable[..., Any], Iterable[Any]], Iterable[Any]]
mapper: ContextVar[Mapper] = ContextVar("mapper", default=map)
_blas = cache(lambda: ThreadpoolController().select(user_api="blas"))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class ProcessWide:
    """A change to the whole process, for threads to share: the first to enter makes it, and the last undoes it.

    If each restored what it had found, threads that overlap would leave the change in place.
    """

    def __init__(self, change: Callable[[], AbstractContextManager[object]]) -> None:
        self._change, self._undo, self._lock, self._users = change, ExitStack(), Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._change())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()


@contextmanager
def default_variable(name: str, value: str) -> Iterator[None]:
    """An environment variable that a library reads as it starts, unless the caller has set it."""
    unset = name not in os.environ
    os.environ.setdefault(name, value)
    try:
        yield
    finally:
        if unset:
            os.environ.pop(name, None)


@ProcessWide
@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are small: BLAS's own threads would only spin against ours."""
    limit = _blas().limit(limits=1)
    # threadpoolctl ignores other threads until this one has left a `with` block, yet another may undo the limit.
    with _blas().limit(limits=None):
        pass
    try:
        yield
    finally:
        with limit:  # Leaving it restores the counts.
            pass


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map`, on every core, in order."""
    work = list(items)
    # Within a worker the cores are taken already.
    if len(work) < 2 or current_thread().name.startswith(WORKER):
        return [function(item) for item in work]
    pool = ThreadPoolExecutor(min(cores(), len(work)), WORKER)
    try:
        with one_blas_thread():
            return list(pool.map(function, work))
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The items, none of which is None. Each is made in a thread while the one before is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def prefetched(make: Callable[[], Result], count: int) -> Iterator[Result]:
    """`count` results, each made in a thread while the one before is in use."""
    with ThreadPoolExecutor(1) as pool:
        ready = make()
        for _ in range(count - 1):
            coming = pool.submit(make)
            yield ready
            ready = coming.result()
        yield ready


@contextmanager
def mapping_with(other: Mapper) -> Iterator[None]:
    token = mapper.set(other)
    try:
        yield
    finally:
        mapper.reset(token)
