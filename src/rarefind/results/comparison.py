"""Recipes side by side."""

from dataclasses import dataclass

from rarefind.metrics.scores import mean
from rarefind.notes import Note
from rarefind.results.base import Result
from rarefind.results.check import Check
from rarefind.results.evaluation import Difference

RANKING = ("ap", "roc_auc", "log_loss")
DECISIONS = ("accuracy", "precision", "recall", "f1")
FIGURES = (*RANKING, *DECISIONS, "errors")
RECALLS = [step / 50 for step in range(1, 51)]

Figures = dict[str, float | None]


@dataclass(frozen=True)
class SeedRun:
    seed: int
    argmax: Figures  # of the calibrated probabilities
    tuned: Figures
    exercise: Figures | None  # if the recipe asks: its last epoch, at the arg-max of its raw output
    seconds: float  # from rows in memory to a calibrated model, apart from compiling
    compile_seconds: float
    best_epoch: int
    steps: int  # of the optimiser, over all epochs
    overfitting: str
    beats_guessing: bool
    history: list[dict[str, float | None]]


@dataclass(frozen=True)
class LastEpoch:
    """A recipe's held-out loss where its training ended, before calibration, beside the first recipe's."""

    loss: float
    first_loss: float
    lower_in: int  # of the seeds


@dataclass(frozen=True)
class Entry:
    """One recipe. Its figures are means of its `runs`, at their kept epochs unless they say otherwise."""

    name: str
    method: Note
    argmax: Figures
    tuned: Figures
    exercise: Figures | None
    seconds: float
    difference: Difference | None  # from the first recipe
    last_epoch: LastEpoch | None  # None where the two losses are on different scales
    overfitting: str  # the commonest verdict among the seeds
    beats_guessing: bool  # in most seeds
    precisions: list[float] | None  # at each of RECALLS
    runs: list[SeedRun]

    def by_epoch(self, figure: str) -> list[float | None]:
        """The mean over the seeds, for as long as all of them trained."""
        epochs = zip(*(run.history for run in self.runs), strict=False)
        return [mean(record.get(figure) for record in records) for records in epochs]


@dataclass(frozen=True)
class Comparison(Result):
    data: str
    target: str
    rows: int
    classes: dict[str, int]
    rare: list[str]
    columns: dict[str, str]
    goal: str
    seeds: list[int]
    judged_rows: int  # for the first seed
    recipes: list[Entry]
    checks: list[Check]
    notes: list[Note]
