"""Timing that leaves compiling out, since whichever run comes first would pay for the others."""

from collections.abc import Callable
from time import time
from typing import TypeVar

import jax

Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[Result, float, float]:
    """The result, the seconds spent apart from compiling, and those spent compiling."""
    spans: list[tuple[float, float]] = []

    def listen(event: str, start_time: float, end_time: float, **_: str | int) -> None:
        if event.startswith("/jax/core/compile/"):
            spans.append((start_time, end_time))

    jax.monitoring.register_event_time_span_listener(listen)
    try:
        began = time()
        result = work()
        seconds = time() - began
    finally:
        jax.monitoring.unregister_event_time_span_listener(listen)
    # Spans nest, and those of different threads overlap.
    compiling, reached = 0.0, began
    for start, end in sorted(spans):
        compiling += max(0, end - max(start, reached))
        reached = max(reached, end)
    return result, seconds - compiling, compiling
