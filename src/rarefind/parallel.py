"""Threads for array work. NumPy, Polars and JAX release the GIL, and a thread, unlike a fork, is safe with them."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from threading import current_thread
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
WORKER = "rarefind-worker"
# An ordered `map`. Inside `cluster.connect` it runs its function on other machines.
Mapper = Callable[[Callable[..., Any], Iterable[Any]], Iterable[Any]]
mapper: ContextVar[Mapper] = ContextVar("mapper", default=map)
_libraries = cache(ThreadpoolController)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def one_blas_thread() -> AbstractContextManager[object]:
    """Our matrices are small: BLAS's own threads would only spin against ours."""
    return _libraries().limit(limits=1, user_api="blas")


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
