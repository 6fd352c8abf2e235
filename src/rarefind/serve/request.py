"""What a request to score may hold, and the error for one that breaks the limits."""

from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json
from starlette.requests import ClientDisconnect, Request

MOST_BYTES = 4 << 20
MOST_ROWS = 10_000
MOST_CHARACTERS = 50_000  # in one cell
# Reasons score a row again for each of its columns and words.
MOST_EXPLAINED_ROWS = 100
MOST_EXPLAINED_BYTES = 64 << 10
MOST_REASONS = 20
USUAL_REASONS = 3
FORM = 'Send {"rows": [{"column": value, ...}, ...]}'


@dataclass
class RequestError(Exception):
    status: int
    detail: str
    row: int | None = None
    column: str | None = None


@dataclass(frozen=True)
class PredictRequest:
    rows: list[Any]
    reasons: int  # per row


async def read_body(request: Request) -> bytes:
    """Counted as it arrives, since a chunked body states no length."""
    stated, chunks, size = request.headers.get("content-length", ""), [], 0
    if stated.isdecimal() and int(stated) > MOST_BYTES:
        raise _too_large()
    try:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > MOST_BYTES:
                raise _too_large()
            chunks.append(chunk)
    except ClientDisconnect:
        raise RequestError(400, "The body was cut off.") from None
    return b"".join(chunks)


def parse_request(body: bytes) -> PredictRequest:
    try:
        # This parser stops at 200 levels of nesting, and its messages give a place but no content.
        sent = from_json(body.removeprefix(b"\xef\xbb\xbf"), cache_strings="keys")
    except ValueError as error:
        raise RequestError(400, f"The body cannot be read as JSON: {error}.") from None
    if not isinstance(sent, dict) or not isinstance(sent.get("rows"), list | dict):
        raise RequestError(422, f"The body has no list of rows. {FORM}.")
    if unknown := sent.keys() - {"rows", "reasons"}:
        raise RequestError(422, f'There is no field {min(unknown)[:60]!r}. {FORM}, and perhaps "reasons": true.')
    rows, reasons = sent["rows"] if isinstance(sent["rows"], list) else [sent["rows"]], sent.get("reasons", 0)
    if not isinstance(reasons, int) or not 0 <= reasons <= MOST_REASONS:
        raise RequestError(422, f'"reasons" is true, false, or how many to give, up to {MOST_REASONS}.')
    if len(rows) > MOST_ROWS:
        raise RequestError(413, f"The request has {len(rows):,} rows, and the limit is {MOST_ROWS:,}.")
    if reasons and (len(rows) > MOST_EXPLAINED_ROWS or len(body) > MOST_EXPLAINED_BYTES):
        raise RequestError(
            413, f"With reasons, the limit is {MOST_EXPLAINED_ROWS} rows and {MOST_EXPLAINED_BYTES >> 10} KiB."
        )
    return PredictRequest(rows, USUAL_REASONS if reasons is True else reasons)


def _too_large() -> RequestError:
    return RequestError(413, f"The body is over the limit of {MOST_BYTES >> 20} MiB. Send fewer rows at a time.")
