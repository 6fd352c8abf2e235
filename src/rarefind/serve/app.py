"""The routes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic_core import to_json
from starlette.types import ASGIApp

from rarefind.report.html import render_page
from rarefind.serve.metrics import ServerMetrics
from rarefind.serve.middleware import AccessMiddleware
from rarefind.serve.request import PredictRequest, RequestError, parse_request, read_body
from rarefind.serve.schema import openapi_schema
from rarefind.serve.scorer import RowScorer

SMALL_BYTES = 4 << 10
SLICE_BYTES = 64 << 10
SLICE_ROWS = 256
EXPLAINED_SLICE_ROWS = 8
LARGE_AT_ONCE = 2


def create_app(scorer: RowScorer, token: str | None = None, lang: str = "en") -> ASGIApp:
    model, metrics = scorer.model, ServerMetrics(scorer.model.decision.labels.values)
    page, schema = render_page("serve", lang), openapi_schema(model, bool(token))
    worker, large_requests = ThreadPoolExecutor(1), asyncio.Semaphore(LARGE_AT_ONCE)

    async def score(parsed: PredictRequest, size: int) -> list[dict[str, Any]]:
        # One small row takes less time than handing it to a thread would.
        if len(parsed.rows) == 1 and size <= SMALL_BYTES and not parsed.reasons and not model.scorer.encoding.encoder:
            return scorer(parsed.rows)
        # Requests take turns with the worker, a slice each, so a large one holds up no other for long.
        limit = EXPLAINED_SLICE_ROWS if parsed.reasons else SLICE_ROWS
        step, results = max(1, min(limit, len(parsed.rows) * SLICE_BYTES // size)), []
        for first in range(0, len(parsed.rows), step):
            results += await asyncio.wrap_future(
                worker.submit(scorer, parsed.rows[first : first + step], first, parsed.reasons)
            )
        return results

    async def predict(request: Request) -> Response:
        try:
            body = await read_body(request)
            # Parsed rows take many times the memory of their JSON.
            async with large_requests if len(body) > SLICE_BYTES else nullcontext():
                results = await score(parse_request(body), len(body))
        except RequestError as error:
            fields = {key: value for key, value in asdict(error).items() if value is not None}
            return JSONResponse(fields, fields.pop("status"))
        for result in results:
            metrics.predictions[result["prediction"]].inc()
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
    async def counters() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/openapi.json")
    async def openapi() -> Response:
        return JSONResponse(schema)

    return AccessMiddleware(app, token, metrics)
