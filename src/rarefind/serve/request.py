"""What a request may hold, and the error for one that breaks the limits."""

from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse

from rarefind.notes import Note

MOST_BYTES = 4 << 20
MOST_ROWS = 10_000
MOST_CHARACTERS = 50_000  # in one cell
# Reasons score a row again for each of its columns and words.
MOST_EXPLAINED_ROWS = 100
MOST_EXPLAINED_BYTES = 64 << 10
MOST_REASONS = 20
USUAL_REASONS = 3


@dataclass
class RequestError(Exception):
    status: int
    detail: Note
    row: int | None = None
    column: str | None = None

    @classmethod
    def in_row(cls, place: int, cause: str, column: str | None = None) -> "RequestError":
        return cls(422, Note("request-row", place=place, cause=cause), place, column)

    def response(self, lang: str) -> JSONResponse:
        fields = {"detail": self.detail.worded(lang), "row": self.row, "column": self.column}
        headers = {"WWW-Authenticate": "Bearer"} if self.status == 401 else None
        return JSONResponse({key: value for key, value in fields.items() if value is not None}, self.status, headers)


@dataclass(frozen=True)
class Body:
    rows: list[Any]
    size: int  # in bytes
    reasons: int  # per row
    record: bool  # whether the store keeps the rows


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
        raise RequestError(400, Note("request-cut-off")) from None
    return b"".join(chunks)


def parse_body(content: bytes, fields: tuple[str, ...]) -> Body:
    try:
        # This parser stops at 200 levels of nesting, and its messages give a place but no content.
        sent = from_json(content.removeprefix(b"\xef\xbb\xbf"), cache_strings="keys")
    except ValueError as error:
        raise RequestError(400, Note("request-not-json", cause=str(error))) from None
    if not isinstance(sent, dict) or not isinstance(sent.get("rows"), list | dict):
        raise RequestError(422, Note("request-no-rows"))
    if unknown := sent.keys() - fields:
        raise RequestError(422, Note("request-unknown-field", name=min(unknown)[:60], fields=", ".join(fields)))
    rows = sent["rows"] if isinstance(sent["rows"], list) else [sent["rows"]]
    reasons, record = sent.get("reasons", 0), sent.get("record", True)
    if not isinstance(reasons, int) or not 0 <= reasons <= MOST_REASONS:
        raise RequestError(422, Note("request-reasons", limit=MOST_REASONS))
    if not isinstance(record, bool):
        raise RequestError(422, Note("request-record"))
    if len(rows) > MOST_ROWS:
        raise RequestError(413, Note("request-too-many-rows", rows=len(rows), limit=MOST_ROWS))
    if reasons and (len(rows) > MOST_EXPLAINED_ROWS or len(content) > MOST_EXPLAINED_BYTES):
        limits = Note("request-too-much-to-explain", rows=MOST_EXPLAINED_ROWS, size=MOST_EXPLAINED_BYTES >> 10)
        raise RequestError(413, limits)
    return Body(rows, len(content), USUAL_REASONS if reasons is True else reasons, record)


def _too_large() -> RequestError:
    return RequestError(413, Note("request-too-large", limit=MOST_BYTES >> 20))
