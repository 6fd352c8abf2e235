"""A model's figures on labelled rows, alone or beside others."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from rarefind.metrics.intervals import Interval, Intervals
from rarefind.metrics.scores import Metrics
from rarefind.metrics.sweep import Reliability, Sweep
from rarefind.notes import Note
from rarefind.results.base import Result
from rarefind.results.check import Check


@dataclass(frozen=True)
class Mistake:
    row: int  # from 1, not counting the header
    label: str
    predicted: str
    probability: float  # of the predicted class


@dataclass(frozen=True)
class Performance(Result):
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
class Evaluation(Performance):
    """A model evaluated on labelled rows."""

    data: str
    target: str
    rows: int
    classes: dict[str, int]
    mistakes: list[Mistake]
    notes: list[Note]

    def _records(self) -> dict[str, Any]:
        figures = zip(self.classes, self.metrics.per_class, strict=True)
        return super()._records() | {"classes": [{"label": label} | asdict(row) for label, row in figures]}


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
class ModelComparison(Evaluation):
    """The first model's evaluation, with whatever it was set beside."""

    model: str
    others: dict[str, Evaluation]  # by model
    contenders: list[Contender]
    differences: list[Difference]
    by: str | None
    segments: list[Segment]
