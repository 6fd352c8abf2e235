"""What a command found, as plain data. The terminal, the JSON and the page all render it."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from rarefind.diagnose.check import Check
from rarefind.metrics.scores import Metrics


@dataclass(frozen=True)
class Evaluation:
    """A model judged on labelled rows. Per-class lists follow the order of `classes`."""

    data: str
    target: str
    rows: int
    classes: dict[str, int]
    rare: list[str]
    goal: str
    threshold: float | dict[str, float]
    metrics: Metrics
    checks: list[Check]
    notes: list[str]


@dataclass(frozen=True)
class Training(Evaluation):
    columns: dict[str, str]  # name to kind
    reasons: dict[str, str]  # why a column was ignored, or read as it was
    recipe: str
    seed: int
    method: str
    history: list[dict[str, float | None]]
    best_epoch: int
    exercise: Metrics | None  # of a single network: its last epoch, at the arg-max of its raw output
    test: Evaluation | None = None


def to_json(summary: Any, **more: Any) -> str:
    return json.dumps(asdict(summary) | more, ensure_ascii=False, allow_nan=False, indent=2)
