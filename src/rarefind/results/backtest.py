"""What retraining period by period would have given."""

from dataclasses import dataclass

from rarefind.metrics.intervals import Interval
from rarefind.notes import Note
from rarefind.results.base import Result
from rarefind.results.check import Check


@dataclass(frozen=True)
class Period:
    start: str
    end: str  # the next period's start, or the last row's time
    trained_until: str
    rows: int
    alerts: int
    promised_ap: float | None  # as training reported them
    promised_precision: float | None
    ap: float | None
    precision: float | None
    recall: float | None
    predicted_rate: float | None
    observed_rate: float | None
    intervals: dict[str, Interval | None]


@dataclass(frozen=True)
class Backtest(Result):
    data: str
    target: str
    time: str
    every: str
    goal: str
    periods: list[Period]
    checks: list[Check]
    notes: list[Note]
