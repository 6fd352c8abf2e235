"""The routes, and how requests take turns."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic_core import to_json
from starlette.types import ASGIApp

from rarefind.notes import Note
from rarefind.report.html import render_page
from rarefind.serve.batching import Batcher
from rarefind.serve.metrics import ServerMetrics
from rarefind.serve.middleware import AccessMiddleware
from rarefind.serve.recorder import Recorder
from rarefind.serve.request import Body, RequestError, parse_body, read_body
from rarefind.serve.schema import openapi_schema
from rarefind.serve.scorer import Result, RowScorer

SMALL_BYTES = 4 << 10
SLICE_BYTES = 64 << 10
SLICE_ROWS = 256
RECORDED_SLICE_ROWS = 32  # Single rows wait for the store meanwhile.
EXPLAINED_SLICE_ROWS = 8
LARGE_AT_ONCE = 2


def create_app(scorer: RowScorer, recorder: Recorder | None, token: str | None, lang: str) -> ASGIApp:
    model, metrics = scorer.model, ServerMetrics(scorer.model.decision.labels.values)
    page, schema = render_page("serve", lang), openapi_schema(scorer, bool(recorder), bool(token))
    # Reasons have a thread of their own, so that no plain score queues behind them.
    scoring, explaining, large_requests = ThreadPoolExecutor(1), ThreadPoolExecutor(1), asyncio.Semaphore(LARGE_AT_ONCE)
    batcher = recorder and Batcher(recorder.record, RECORDED_SLICE_ROWS)

    def is_quick(body: Body) -> bool:
        """One small row takes less time than handing it to a thread would."""
        return len(body.rows) == 1 and body.size <= SMALL_BYTES and not model.scorer.encoding.encoder

    async def in_slices(work: Callable[[list], list], items: list, body: Body) -> list:
        if is_quick(body):
            return work(items)
        limit = RECORDED_SLICE_ROWS if recorder else SLICE_ROWS
        return await _taking_turns(scoring, work, items, max(1, min(limit, len(items) * SLICE_BYTES // body.size)))

    async def predict(body: Body) -> list[Result]:
        # Every row is read before any is recorded, so a bad one leaves no trace of its request.
        rows, score = await in_slices(scorer.read, list(enumerate(body.rows)), body), scorer.score
        if recorder:
            rows, score = recorder.in_order(rows, body.record), recorder.record if body.record else recorder.trial
        if batcher and body.record and is_quick(body):
            results = [await batcher(rows[0])]
        else:
            results = await in_slices(score, rows, body)
        if body.reasons:
            explain = partial(scorer.reasons, top=body.reasons, lang=lang)
            reasons = await _taking_turns(explaining, explain, rows, EXPLAINED_SLICE_ROWS)
            results = [result | {"reasons": found} for result, found in zip(results, reasons, strict=True)]
        for result in results:
            metrics.count_prediction(result["prediction"])
        by_place = {row.place: result for row, result in zip(rows, results, strict=True)}
        return [by_place[place] for place in range(len(rows))]

    async def labels(body: Body) -> list[Result]:
        if not recorder:
            raise RequestError(404, Note("request-no-store"))
        outcomes = await in_slices(recorder.read_labels, list(enumerate(body.rows)), body)
        return await in_slices(recorder.label, outcomes, body)

    def endpoint(handler: Callable[[Body], Awaitable[list[Result]]], *fields: str) -> Callable[[Request], Any]:
        async def answer(request: Request) -> Response:
            try:
                content = await read_body(request)
                # Parsed rows take many times the memory of their JSON.
                async with large_requests if len(content) > SLICE_BYTES else nullcontext():
                    results = await handler(parse_body(content, fields))
            except RequestError as error:
                return error.response(lang)
            return Response(to_json({"rows": results}, inf_nan_mode="null"), media_type="application/json")

        return answer

    # FastAPI's own pages of docs load scripts from the internet.
    app = FastAPI(openapi_url=None)
    app.add_route("/predict", endpoint(predict, "rows", "reasons", "record"), ["POST"])
    app.add_route("/labels", endpoint(labels, "rows"), ["POST"])

    @app.get("/")
    async def front_page() -> Response:
        return HTMLResponse(page, headers={"X-Frame-Options": "DENY"})

    @app.get("/health")
    async def health() -> Response:
        return JSONResponse({"status": "ok"})

    @app.get("/metrics")
    async def counters() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/openapi.json")
    async def openapi() -> Response:
        return JSONResponse(schema)

    return AccessMiddleware(app, token, metrics, lang)


async def _taking_turns(worker: ThreadPoolExecutor, work: Callable[[list], list], items: list, step: int) -> list:
    """Requests share the worker a slice at a time, so that a large one holds up no other for long."""
    results = []
    for first in range(0, len(items), step):
        results += await asyncio.wrap_future(worker.submit(work, items[first : first + step]))
    return results
