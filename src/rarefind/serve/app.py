"""The routes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic_core import to_json
from starlette.types import ASGIApp

from rarefind.report.html import render_page
from rarefind.serve.metrics import ServerMetrics
from rarefind.serve.middleware import AccessMiddleware
from rarefind.serve.request import Order, Refusal, read_body, read_order
from rarefind.serve.schema import describe
from rarefind.serve.scorer import RowScorer

SMALL_BYTES = 4 << 10
SLICE_BYTES = 64 << 10
SLICE_ROWS = 256
EXPLAINED_SLICE_ROWS = 8
LARGE_AT_ONCE = 2


def create_app(scorer: RowScorer, token: str | None = None, lang: str = "en") -> ASGIApp:
    model, meters = scorer.model, ServerMetrics(scorer.model.decision.labels.values)
    page, schema = render_page("serve", lang), describe(model, bool(token))
    worker, large = ThreadPoolExecutor(1), asyncio.Semaphore(LARGE_AT_ONCE)

    async def results_of(order: Order, size: int) -> list[dict[str, Any]]:
        # One small row takes less time than handing it to a thread would.
        if len(order.rows) == 1 and size <= SMALL_BYTES and not order.reasons and not model.scorer.encoding.encoder:
            return scorer(order.rows)
        # Requests take turns with the worker, a slice each, so a large one holds up no other for long.
        most = EXPLAINED_SLICE_ROWS if order.reasons else SLICE_ROWS
        step, results = max(1, min(most, len(order.rows) * SLICE_BYTES // size)), []
        for first in range(0, len(order.rows), step):
            results += await asyncio.wrap_future(
                worker.submit(scorer, order.rows[first : first + step], first, order.reasons)
            )
        return results

    async def predict(request: Request) -> Response:
        try:
            body = await read_body(request)
            # Parsed rows take many times the memory of their JSON.
            async with large if len(body) > SLICE_BYTES else nullcontext():
                results = await results_of(read_order(body), len(body))
        except Refusal as refusal:
            told = {key: value for key, value in asdict(refusal).items() if value is not None}
            return JSONResponse(told, told.pop("status"))
        meters.count_predictions(result["prediction"] for result in results)
        return Response(to_json({"rows": results}), media_type="application/json")

    # FastAPI's own pages of docs load scripts from the internet.
    app = FastAPI(openapi_url=None)
    app.add_route("/predict", predict, ["POST"])

    @app.get("/")
    async def front_page() -> Response:
        return HTMLResponse(page, headers={"X-Frame-Options": "DENY"})

    @app.get("/health")
    async def health() -> Response:
        return JSONResponse({"status": "ok"})

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(meters.text(), media_type="text/plain; version=0.0.4")

    @app.get("/openapi.json")
    async def openapi() -> Response:
        return JSONResponse(schema)

    return AccessMiddleware(app, token, meters)
