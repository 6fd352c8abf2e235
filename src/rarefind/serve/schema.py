"""One model's OpenAPI schema. Its types only describe: checking each request against them would double the latency."""

from importlib import metadata
from typing import Any, Literal

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field, create_model

from rarefind.explain.reasons import Reason
from rarefind.model.model import Model
from rarefind.serve.request import MOST_BYTES, MOST_CHARACTERS, MOST_REASONS, MOST_ROWS, USUAL_REASONS

KINDS: dict[str, tuple[Any, str]] = {
    "number": (float | str | None, "A number, or a string such as 1,234.50."),
    "date": (str | float | None, "A date or time such as 2026-01-31T09:30:00Z, or seconds since 1970."),
    "category": (str | float | bool | None, "A category. Values unseen in training are allowed."),
    "text": (str | None, f"Free text, of up to {MOST_CHARACTERS:,} characters."),
}
ERRORS = {400: "Not JSON.", 413: f"Over {MOST_BYTES >> 20} MiB, or too many rows.", 422: "A row cannot be read."}


class Error(BaseModel):
    detail: str
    row: int | None = Field(None, description="Counted from 0.")
    column: str | None = None


def openapi_schema(model: Model, needs_token: bool) -> dict[str, Any]:
    decision, row = model.decision, _row_type(model)
    labels: Any = Literal[(*decision.labels.values, *[None] * bool(decision.rule.least_confidence))]
    result = create_model("Result", prediction=labels, probabilities=dict[str, float], reasons=(list[Reason], []))

    class PredictRequest(BaseModel):
        rows: list[row] = Field(max_length=MOST_ROWS)  # type: ignore[valid-type]
        reasons: bool | int = Field(0, description=f"How many per row, up to {MOST_REASONS}. True is {USUAL_REASONS}.")

    class Results(BaseModel):
        rows: list[result]  # type: ignore[valid-type]

    def predict(body: PredictRequest) -> None:
        """A result for each row, in order."""

    api = FastAPI(title=f"Predict {model.task.target}", version=metadata.version("rarefind"))
    token = [Depends(HTTPBearer())] if needs_token else []
    errors: Any = {status: {"model": Error, "description": cause} for status, cause in ERRORS.items()}
    api.post("/predict", operation_id="predict", response_model=Results, responses=errors, dependencies=token)(predict)
    api.get("/health", operation_id="health", summary="The server is up")(lambda: None)
    api.get("/metrics", operation_id="metrics", summary="Counters for Prometheus", dependencies=token)(lambda: None)
    schema = api.openapi()
    schema["info"] |= {"x-threshold": decision.threshold, "x-rare": [decision.names[k] for k in decision.rare]}
    return schema


def _row_type(model: Model) -> type[BaseModel]:
    """A column's name is an alias, since it need not be a valid field name."""
    levels = {found.column: found.names for found in model.reference.histograms if found.aspect == "category"}
    fields: dict[str, Any] = {}
    for place, column in enumerate(model.inputs):
        types, description = KINDS[column.kind]
        extra: Any = {"x-kind": column.kind, "description": description, "examples": levels.get(column.name, [])}
        fields[f"column_{place}"] = types, Field(alias=column.name, title=column.name, json_schema_extra=extra)
    return create_model("Row", **fields)
