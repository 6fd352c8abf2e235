"""What training found."""

from dataclasses import dataclass, field
from typing import Any

from rarefind.metrics.intervals import Interval
from rarefind.metrics.scores import Metrics
from rarefind.notes import Note
from rarefind.results.evaluation import Evaluation
from rarefind.results.search import Search


@dataclass(frozen=True)
class TimeFigure:
    """The result of a quick split by time, given beside shuffled folds when the class rate shifts."""

    column: str | None  # None for the row order
    ap: float
    interval: Interval | None
    base_rate: float  # in the latest rows


@dataclass(frozen=True)
class NewValues:
    """The held-out rows whose value of a category their network had never seen."""

    column: str
    share: float  # of the held-out rows
    base_rate: float
    ap: float | None
    interval: Interval | None


@dataclass(frozen=True)
class Training(Evaluation):
    columns: dict[str, str]  # name to kind
    reasons: dict[str, Note]  # why a column was ignored, or read as it was
    importance: dict[str, float]  # name to share, largest first
    words: dict[str, dict[str, list[str]]]  # by text column, then label
    recipe: Note
    seed: int
    method: Note
    time: str | None
    group: str | None
    history: list[dict[str, float | None]]
    best_epoch: int
    overfitting: str
    time_split: TimeFigure | None
    exercise: Metrics | None  # if the recipe asks: its last epoch, at the arg-max of its raw output
    test: Evaluation | None = None
    new_values: list[NewValues] = field(default_factory=list)
    recurring_ids: list[str] = field(default_factory=list)  # columns that could be entities
    version: str = "0.1.0"
    options: dict[str, Any] = field(default_factory=dict)  # the task and the settings, where they are not the default
    dates: tuple[str, str] | None = None  # of the first and the last row trained on
    data_hash: str | None = None  # XXH128
    search: Search | None = None  # if the labels were a search's
