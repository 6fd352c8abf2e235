"""One model's OpenAPI schema. Its types only describe: the server's own checks are faster, and can be translated."""

from importlib import metadata
from typing import Any, Literal

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field, create_model

from rarefind.explain.reasons import Reason
from rarefind.serve.request import MOST_BYTES, MOST_CHARACTERS, MOST_REASONS, MOST_ROWS, USUAL_REASONS
from rarefind.serve.scorer import RowScorer

KINDS: dict[str, tuple[Any, str]] = {
    "number": (float | str | None, "A number, or a string such as 1,234.50."),
    "date": (str | float | None, "A date or time such as 2026-01-31T09:30:00Z, or seconds since 1970."),
    "category": (str | float | bool | None, "A category. Values unseen in training are allowed."),
    "text": (str | None, f"Free text, of up to {MOST_CHARACTERS:,} characters."),
    "id": (str | int, "The row's own id. A row that is sent again with it counts once."),
}
ERRORS = {400: "Not JSON.", 413: f"Over {MOST_BYTES >> 20} MiB, or too many rows.", 422: "A row cannot be read."}


class Error(BaseModel):
    detail: str
    row: int | None = Field(None, description="Counted from 0.")
    column: str | None = None


class LabelResult(BaseModel):
    id: str | int
    matched: bool = Field(description="False if no row has this id yet. The label then waits for it.")


def openapi_schema(scorer: RowScorer, has_store: bool, needs_token: bool) -> dict[str, Any]:
    model, decision = scorer.model, scorer.model.decision
    # The address is relative, so that it holds behind a proxy, under any prefix.
    api = FastAPI(title=f"Predict {model.task.target}", version=metadata.version("rarefind"), servers=[{"url": "."}])
    token = [Depends(HTTPBearer())] if needs_token else []
    errors: Any = {status: {"model": Error, "description": cause} for status, cause in ERRORS.items()}

    def post(name: str, summary: str, row: Any, result: Any, **options: Any) -> None:
        request: Any = create_model(f"{name}Request", rows=(list[row], Field(max_length=MOST_ROWS)), **options)
        response: Any = create_model(f"{name}Response", rows=list[result])

        def endpoint(body: request) -> response:
            """Gives a result for each row, in order."""

        path = name.lower()
        api.post(f"/{path}", operation_id=path, summary=summary, responses=errors, dependencies=token)(endpoint)

    label: Any = Literal[decision.labels.values]
    label = list[label] if decision.rule.tags else label
    result = create_model(
        "Result",
        id=(str | int | None, Field(description=f"The row's {scorer.id_column!r}, if it has one.")),
        model=(str, Field(description="The model's id.")),
        prediction=label | None if decision.rule.least_confidence else label,
        probabilities=dict[str, float],
        reasons=(list[Reason], []),
    )
    reasons = Field(0, description=f"How many to give for each row, up to {MOST_REASONS}. True gives {USUAL_REASONS}.")
    options: dict[str, Any] = {"reasons": (bool | int, reasons)}
    if has_store:
        options["record"] = bool, Field(True, description="False leaves the store as it was, and needs no id.")
        outcome = create_model("Outcome", id=str | int, label=label | None)
        post("Labels", "Record what rows turned out to be", outcome, LabelResult)
    post("Predict", "Score one row or many", _row_type(scorer, has_store), result, **options)
    api.get("/health", operation_id="health", summary="The server is up")(lambda: None)
    api.get("/metrics", operation_id="metrics", summary="Counters for Prometheus", dependencies=token)(lambda: None)
    schema = api.openapi()
    rare = [decision.names[k] for k in decision.rare]
    schema["info"] |= {"x-target": model.task.target, "x-threshold": decision.threshold, "x-rare": rare}
    return schema


def _row_type(scorer: RowScorer, has_store: bool) -> type[BaseModel]:
    """A column's name is an alias, since it need not be a valid field name."""
    levels = {found.column: found.names for found in scorer.model.reference.histograms if found.aspect == "category"}
    kinds: dict[str, str] = {scorer.id_column: "id"} if has_store else {}
    kinds |= {column.name: column.kind for column in scorer.sources + scorer.raw_inputs}
    fields: dict[str, Any] = {}
    for place, (name, kind) in enumerate(kinds.items()):
        types, description = KINDS[kind]
        extra: Any = {"x-kind": kind, "description": description, "examples": levels.get(name, [])}
        fields[f"column_{place}"] = types, Field(alias=name, title=name, json_schema_extra=extra)
    return create_model("Row", **fields)
