"""What a command found, as plain data. The terminal, the JSON and the page all render it."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from rarefind.diagnose.check import Check
from rarefind.errors import RarefindError
from rarefind.metrics.intervals import Interval, Intervals
from rarefind.metrics.scores import Metrics
from rarefind.metrics.sweep import Reliability, Sweep


@dataclass(frozen=True)
class Mistake:
    row: int  # from 1, not counting the header
    label: str
    predicted: str
    probability: float  # of the predicted class


@dataclass(frozen=True)
class Result:
    """What follows from a set of scores and a rule. Per-class lists follow the order of the labels."""

    rare: list[str]
    goal: str
    threshold: float | dict[str, float]
    metrics: Metrics
    intervals: Intervals
    curves: dict[str, Sweep]  # by label, for the largest few rare classes
    calibration: Reliability
    checks: list[Check]


@dataclass(frozen=True)
class Evaluation(Result):
    """A model judged on labelled rows."""

    data: str
    target: str
    rows: int
    classes: dict[str, int]
    mistakes: list[Mistake]
    notes: list[str]


@dataclass(frozen=True)
class TimeFigure:
    """The result of a quick split by time, given beside shuffled folds when the class rate shifts."""

    column: str | None  # None for the row order
    ap: float
    interval: Interval | None
    base_rate: float  # in the latest rows


@dataclass(frozen=True)
class Training(Evaluation):
    columns: dict[str, str]  # name to kind
    reasons: dict[str, str]  # why a column was ignored, or read as it was
    importance: dict[str, float]  # name to share, largest first
    words: dict[str, dict[str, list[str]]]  # by text column, then label
    recipe: str
    seed: int
    method: str
    time: str | None
    group: str | None
    history: list[dict[str, float | None]]
    best_epoch: int
    overfitting: str
    time_split: TimeFigure | None
    exercise: Metrics | None  # of a single network: its last epoch, at the arg-max of its raw output
    test: Evaluation | None = None

    @classmethod
    def stored(cls, summary: dict[str, Any]) -> "Training":
        """From the plain form that a model keeps."""
        try:
            return TypeAdapter(cls).validate_python(summary)
        except ValidationError as error:
            raise RarefindError("This model's summary of its training cannot be read. Train it again.") from error


@dataclass(frozen=True)
class Contender:
    """A model at its own threshold, or the baseline column at the first model's number of alerts."""

    name: str
    ap: float | None
    interval: Interval | None
    alerts: float
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class Difference:
    """In average precision, on the same rows."""

    name: str
    against: str
    ap: float
    interval: Interval
    verdict: Literal["better", "worse", "unclear"]


@dataclass(frozen=True)
class Segment:
    value: str | None  # None for all the values that too few rows have
    model: str
    rows: int
    base_rate: float
    figures: dict[str, float | None]  # ap, precision, recall, f1 and accuracy
    intervals: dict[str, Interval | None]


@dataclass(frozen=True)
class Assessment(Evaluation):
    """The first model's evaluation, with whatever it was set beside."""

    model: str
    others: dict[str, Evaluation]  # by model
    contenders: list[Contender]
    differences: list[Difference]
    by: str | None
    segments: list[Segment]


def to_json(summary: Any, **more: Any) -> str:
    return json.dumps(asdict(summary) | more, ensure_ascii=False, allow_nan=False, indent=2)
