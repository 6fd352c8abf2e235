"""The figures that sum up a set of scored rows. One that cannot be computed is None."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarefind.arrays import Stored, balanced, priority_sample
from rarefind.metrics.curves import curve

ABSTAIN = -1


@dataclass(frozen=True)
class Scored:
    """Labelled rows with probabilities from a network that never trained on them."""

    y: Stored
    probabilities: Stored  # (rows, classes)
    weight: Stored  # how many rows of the population each stands for
    count: Stored  # how many were really observed, which sets the width of an interval
    # Rows with one id are not independent: a group, or a stretch of time. With both it is (rows, 2).
    cluster: Stored | None = None

    def take(self, rows: np.ndarray) -> "Scored":
        cluster = None if self.cluster is None else self.cluster[rows]
        return Scored(self.y[rows], self.probabilities[rows], self.weight[rows], self.count[rows], cluster)

    def thinned(self, size: int) -> tuple[np.ndarray, "Scored"]:
        """At most `size` rows that give nearly the same figures: rare and doubtful rows are kept first."""
        doubt = 1 - self.probabilities[np.arange(len(self.y)), self.y]
        priority = balanced(self.y, self.weight) + balanced(self.y, self.weight * (doubt + 1e-9))
        rows, stands_for = priority_sample(np.random.default_rng(0), priority, size)
        kept = self.take(rows)
        return rows, replace(kept, weight=kept.weight * stands_for, count=kept.count * stands_for)


@dataclass(frozen=True)
class ClassMetrics:
    rows: float
    ap: float | None
    roc_auc: float | None
    precision: float | None
    recall: float | None
    f1: float | None


@dataclass(frozen=True)
class Metrics:
    """With two classes, precision, recall and F1 are the rare class's; with more, they are macro means."""

    ap: float | None  # mean over the rare classes
    roc_auc: float | None
    log_loss: float | None
    accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    errors: float
    coverage: float | None  # the share of rows on which the rule does not abstain
    confusion: list[list[float]]  # rows are true classes, columns predictions
    per_class: list[ClassMetrics]


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None


def rare_ap(y: np.ndarray, scores: np.ndarray, weight: np.ndarray, rare: Sequence[int]) -> float | None:
    return mean(curve(y == k, scores[:, k], weight).average_precision() for k in rare)


def confusion(y: np.ndarray, predicted: np.ndarray, weight: np.ndarray, classes: int) -> np.ndarray:
    answered = predicted != ABSTAIN
    cells = y[answered].astype(np.int64) * classes + predicted[answered]
    return np.bincount(cells, weight[answered], classes * classes).reshape(classes, classes)


@dataclass(frozen=True)
class Outcomes:
    """Totals by true class (rows) and prediction (columns, then one for abstaining). Batches' totals add up."""

    weight: np.ndarray
    variance: np.ndarray  # of those weights, from one sample to the next
    log_loss: np.ndarray  # summed by true class

    @classmethod
    def of(cls, scored: Scored, predicted: np.ndarray) -> "Outcomes":
        y, weight, classes = scored.y.astype(np.int64), scored.weight, scored.probabilities.shape[1]
        cells = y * (classes + 1) + np.where(predicted == ABSTAIN, classes, predicted)
        totals, variance = (
            np.bincount(cells, amount, classes * (classes + 1)).reshape(classes, -1)
            for amount in (weight, weight**2 / np.maximum(scored.count, 1))
        )
        log_loss = -np.log(np.maximum(scored.probabilities[np.arange(len(y)), y], 1e-15))
        return cls(totals, variance, np.bincount(y, log_loss * weight, classes))

    def __add__(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(self.weight + other.weight, self.variance + other.variance, self.log_loss + other.log_loss)

    def scaled(self, factors: np.ndarray) -> "Outcomes":
        """With each true class's weights multiplied."""
        return Outcomes(self.weight * factors[:, None], self.variance * factors[:, None] ** 2, self.log_loss * factors)


def compute_metrics(scored: Scored, predicted: np.ndarray | Outcomes, rare: Sequence[int]) -> Metrics:
    """All the figures for these predictions. `rare` lists the classes that are sought.

    Given the exact outcomes of a large file, `scored` need only be a sample of it, for the ranking figures.
    """
    outcomes = predicted if isinstance(predicted, Outcomes) else Outcomes.of(scored, predicted)
    y, probabilities, weight = scored.y, scored.probabilities, scored.weight
    classes = probabilities.shape[1]
    matrix = outcomes.weight[:, :classes]
    actual, assigned, right = outcomes.weight.sum(1), matrix.sum(0), matrix.diagonal()
    per_class = []
    for k in range(classes):
        ranked = curve(y == k, probabilities[:, k], weight)
        f1 = ratio(2 * right[k], actual[k] + assigned[k]) if actual[k] else None
        precision, recall = ratio(right[k], assigned[k]), ratio(right[k], actual[k])
        per_class.append(
            ClassMetrics(float(actual[k]), ranked.average_precision(), ranked.roc_auc(), precision, recall, f1)
        )
    headline = [per_class[rare[0]]] if classes == 2 else [figures for figures in per_class if figures.rows]
    return Metrics(
        ap=mean(per_class[k].ap for k in rare),
        roc_auc=mean(per_class[k].roc_auc for k in rare),
        log_loss=ratio(outcomes.log_loss.sum(), actual.sum()),
        accuracy=ratio(right.sum(), matrix.sum()),
        # A class that is never predicted counts as 0 in a macro mean, or leaving it out would flatter.
        precision=mean(figures.precision if classes == 2 else figures.precision or 0.0 for figures in headline),
        recall=mean(figures.recall for figures in headline),
        f1=mean(figures.f1 for figures in headline),
        errors=float(matrix.sum() - right.sum()),
        coverage=ratio(matrix.sum(), actual.sum()),
        confusion=matrix.tolist(),
        per_class=per_class,
    )
