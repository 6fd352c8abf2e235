"""Dynamic batching: single rows that arrive together share one commit and one pass through the model."""

import asyncio
from collections.abc import Callable

from rarefind.serve.rows import PostedRow
from rarefind.serve.scorer import Result

TURNS = 2  # of the event loop, for a request to get here from its socket


class Batcher:
    """It sets no timer: a batch closes when it is full, or when no other request is ready to be read."""

    def __init__(self, score: Callable[[list[PostedRow]], list[Result]], most: int) -> None:
        """`score` does all or nothing."""
        self._score, self._most = score, most
        self._waiting: list[tuple[PostedRow, asyncio.Future[Result]]] = []

    async def __call__(self, row: PostedRow) -> Result:
        if not self._waiting:
            self._task = asyncio.create_task(self._drain())  # The loop holds a task only weakly.
        self._waiting.append((row, future := asyncio.get_running_loop().create_future()))
        return await future

    async def _drain(self) -> None:
        while self._waiting:
            before = len(self._waiting)
            for _ in range(TURNS):
                await asyncio.sleep(0)
            if len(self._waiting) == before or len(self._waiting) >= self._most:
                batch, self._waiting = self._waiting[: self._most], self._waiting[self._most :]
                self._answer([(row, future) for row, future in batch if not future.cancelled()])

    def _answer(self, batch: list[tuple[PostedRow, asyncio.Future[Result]]]) -> None:
        try:
            results = self._score([row for row, _ in batch]) if batch else []
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
            else:  # One client's bad row must not fail the others.
                for waiting in batch:
                    self._answer([waiting])
        else:
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)
