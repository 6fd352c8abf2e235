"""What a drift check found."""

from dataclasses import dataclass

from rarefind.notes import Note
from rarefind.results.base import Result


@dataclass(frozen=True)
class HistogramShift:
    """One histogram, in training and now."""

    column: str | None  # None for the scores and the predictions
    aspect: str
    shift: float
    limit: float  # the fixed limit, plus the allowance for chance
    moved: bool
    relied_on: bool
    importance: float | None
    skipped: str  # why only blanks were compared
    bins: list[str]
    before: list[float]
    after: list[float]
    widest: tuple[str, float, float]  # the values whose share changed most, and that share before and after


@dataclass(frozen=True)
class RateShift:
    name: str
    before: float
    after: float
    moved: bool


@dataclass(frozen=True)
class Drift(Result):
    data: str
    rows: int
    drifted: bool
    moved: list[str]  # the columns relied on, and any of "scores", "predictions", "alert_rate" and "mean_score"
    columns: list[HistogramShift]  # the most important first
    outputs: list[HistogramShift]
    rates: list[RateShift]
    skipped: dict[str, Note]  # column to reason
    notes: list[Note]
    new_words: dict[str, dict[str, float]]  # by text column: the share of texts with each word that training lacked
