"""The OpenAPI description of one model's server."""

from importlib import metadata
from typing import Any

from rarefind.columns.column import Column
from rarefind.model.model import Model
from rarefind.serve.request import MOST_BYTES, MOST_CHARACTERS, MOST_REASONS, MOST_ROWS, USUAL_REASONS

KINDS = {
    "number": (["number", "string", "null"], "A number, or a string such as 1,234.50."),
    "date": (["string", "number", "null"], "A date or time such as 2026-01-31T09:30:00Z, or seconds since 1970."),
    "category": (["string", "number", "boolean", "null"], "A category. Values unseen in training are allowed."),
    "text": (["string", "null"], "Free text."),
}
REFUSALS = {
    "400": "The body is not JSON.",
    "413": f"The body is over {MOST_BYTES >> 20} MiB, or has too many rows.",
    "422": "A row cannot be read.",
}


def describe(model: Model, needs_token: bool) -> dict[str, Any]:
    refusals = REFUSALS | ({"401": "The token is missing or wrong."} if needs_token else {})
    responses = {"200": {"description": "A result for each row, in order.", "content": _json("Results")}}
    responses |= {status: {"description": why, "content": _json("Refusal")} for status, why in refusals.items()}
    predict = {"requestBody": {"required": True, "content": _json("Order")}, "responses": responses}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": f"Predict {model.task.target}",
            "version": metadata.version("rarefind"),
            "x-threshold": model.decision.threshold,
            "x-rare": [str(model.decision.labels.values[k]) for k in model.decision.rare],
        },
        "paths": {
            "/predict": {"post": {"operationId": "predict", "summary": "Score one row or many", **predict}},
            "/health": _get("health", "The server is up.", security=[]),
            "/metrics": _get("metrics", "Counters, in Prometheus's text format."),
        },
        "security": [{"token": []}] if needs_token else [],
        "components": {"schemas": _schemas(model), "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _schemas(model: Model) -> dict[str, Any]:
    labels = list(model.decision.labels.values)
    common = {one.column: one.names for one in model.reference.histograms if one.aspect == "category"}
    reasons = {
        "type": ["boolean", "integer"],
        "minimum": 0,
        "maximum": MOST_REASONS,
        "description": f"How many reasons to give for each row. True gives {USUAL_REASONS}.",
    }
    result = {
        "prediction": {"enum": [*labels, None] if model.decision.rule.least_confidence else labels},
        "probabilities": _object({str(label): {"type": "number"} for label in labels}),
    }
    place = {"row": {"type": "integer", "description": "Counted from 0."}, "column": {"type": "string"}}
    return {
        "Row": _object({column.name: _cell(column, common.get(column.name)) for column in model.inputs}),
        "Order": _object({"rows": _list("Row") | {"maxItems": MOST_ROWS}}, {"reasons": reasons}),
        "Reason": _object({"column": {"type": "string"}, "value": {}, "effect": {"type": "number"}}),
        "Result": _object(result, {"reasons": _list("Reason")}),
        "Results": _object({"rows": _list("Result")}),
        "Refusal": _object({"detail": {"type": "string"}}, place),
    }


def _cell(column: Column, examples: list[str] | None) -> dict[str, Any]:
    types, description = KINDS[column.kind]
    cell = {"type": types, "description": description, "maxLength": MOST_CHARACTERS, "x-kind": column.kind}
    return cell | ({"examples": examples} if examples else {})


def _object(required: dict[str, Any], optional: dict[str, Any] | None = None) -> dict[str, Any]:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def _list(name: str) -> dict[str, Any]:
    return {"type": "array", "items": {"$ref": f"#/components/schemas/{name}"}}


def _json(name: str) -> dict[str, Any]:
    return {"application/json": {"schema": _list(name)["items"]}}


def _get(name: str, description: str, **more: Any) -> dict[str, Any]:
    return {"get": {"operationId": name, "responses": {"200": {"description": description}}, **more}}
