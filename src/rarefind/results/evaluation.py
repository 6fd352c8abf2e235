"""A model's figures on labelled rows, alone or beside others."""

from dataclasses import asdict, dataclass, field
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
    tags: bool = field(default=False, kw_only=True)  # whether a row may have several of the classes


@dataclass(frozen=True)
class Budget:
    """What a queue of a fixed size would have caught."""

    top: int
    per: str | None
    case: str | None
    amount: str | None  # the column of money
    alerts: int  # each is a row, or a case
    precision: float | None  # among the rows of the alerts
    recall: float | None
    case_precision: float | None  # the share of the alerts with any rare row
    case_recall: float | None
    money_caught: float | None
    money_missed: float | None


@dataclass(frozen=True)
class Evaluation(Performance):
    """A model evaluated on labelled rows."""

    data: str
    target: str
    rows: int
    classes: dict[str, int]
    mistakes: list[Mistake]
    notes: list[Note]
    budget: Budget | None = field(default=None, kw_only=True)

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
    column: str
    value: str | None  # None for all the values that too few rows have
    model: str
    rows: int
    base_rate: float
    figures: dict[str, float | None]  # the usual ones, and rates of alerts, false positives, predicted and observed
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
    requirement_met: bool | None  # whether every later model has the gain that was required
