"""The figures that sum up a set of scored rows. One that cannot be computed is None."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarefind.arrays import Stored, balanced, priority_sample
from rarefind.metrics.curves import average_precision, curve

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
    tags: Stored | None = None  # (rows, tags), of 0 and 1; `y` is then only a stratum

    def has(self, k: int) -> np.ndarray:
        """Whether each row has this class, or this tag."""
        return self.y == k if self.tags is None else self.tags[:, k] > 0

    def has_any(self, classes: Sequence[int]) -> np.ndarray:
        return np.isin(self.y, classes) if self.tags is None else self.tags[:, classes].sum(1) > 0

    def against_rest(self, k: int) -> "Scored":
        """As two classes, of which this one is the second."""
        chance = self.probabilities[:, k]
        return replace(self, y=self.has(k).astype(int), probabilities=np.c_[1 - chance, chance], tags=None)

    @property
    def class_rows(self) -> np.ndarray:
        """How many rows of each class were really observed."""
        observed = np.maximum(self.count, 1)
        return np.bincount(self.y, observed, self.probabilities.shape[1]) if self.tags is None else observed @ self.tags

    @property
    def doubt(self) -> np.ndarray:
        """The probability that each row's label is wrong, or that of its most doubtful tag."""
        if self.tags is None:
            return 1 - self.probabilities[np.arange(len(self.y)), self.y]
        return np.abs(self.tags - self.probabilities).max(1)

    def take(self, rows: np.ndarray) -> "Scored":
        return replace(self, **{name: values[rows] for name, values in vars(self).items() if values is not None})

    def thinned(self, size: int) -> tuple[np.ndarray, "Scored"]:
        """At most `size` rows that give nearly the same figures: rare and doubtful rows are kept first."""
        priority = balanced(self.y, self.weight) + balanced(self.y, self.weight * (self.doubt + 1e-9))
        rows, stands_for = priority_sample(np.random.default_rng(0), priority, size)
        kept = self.take(rows) if len(rows) < len(self.y) else self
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
    """Where one class is sought, precision, recall and F1 are its own. Otherwise they are macro means."""

    ap: float | None  # mean over the rare classes
    roc_auc: float | None
    log_loss: float | None
    accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    errors: float
    coverage: float | None  # the share of rows on which the rule does not abstain
    confusion: list[list[float]]  # rows are true classes, columns predictions; with tags, each one's TN, FP, FN, TP
    per_class: list[ClassMetrics]


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None


def rare_ap(y: np.ndarray, scores: np.ndarray, weight: np.ndarray, rare: Sequence[int]) -> float | None:
    return mean(average_precision(y == k, np.ascontiguousarray(scores[:, k]), weight) for k in rare)


def confusion(y: np.ndarray, predicted: np.ndarray, weight: np.ndarray, classes: int) -> np.ndarray:
    answered = predicted != ABSTAIN
    cells = y[answered].astype(np.int64) * classes + predicted[answered]
    return np.bincount(cells, weight[answered], classes * classes).reshape(classes, classes)


@dataclass(frozen=True)
class Outcomes:
    """Totals by true class (rows) and prediction (columns, then one for abstaining). Batches' totals add up.

    A further row holds the rows of unknown classes. With tags, a first axis runs over each one's two classes.
    """

    weight: np.ndarray
    variance: np.ndarray  # of those weights, from one sample to the next
    log_loss: np.ndarray  # summed by true class

    @classmethod
    def of(cls, scored: Scored, predicted: np.ndarray) -> "Outcomes":
        if scored.tags is not None:
            each = [cls.of(scored.against_rest(k), flagged.astype(int)) for k, flagged in enumerate(predicted.T)]
            return cls(*map(np.stack, zip(*(vars(outcomes).values() for outcomes in each), strict=True)))
        y, weight, classes = scored.y.astype(np.int64), scored.weight, scored.probabilities.shape[1]
        cells = y * (classes + 1) + np.where(predicted == ABSTAIN, classes, predicted)
        totals, variance = (
            np.bincount(cells, amount, (classes + 1) ** 2).reshape(classes + 1, -1)
            for amount in (weight, weight**2 / np.maximum(scored.count, 1))
        )
        log_loss = -np.log(np.maximum(scored.probabilities[np.arange(len(y)), y], 1e-15))
        return cls(totals, variance, np.bincount(y, log_loss * weight, classes + 1))

    def with_unknown(self, predicted: np.ndarray, weight: np.ndarray, count: np.ndarray) -> "Outcomes":
        """With rows of classes that the model lacks, for which any prediction is wrong."""
        totals, variance, size = self.weight.copy(), self.variance.copy(), len(self.weight)
        totals[-1] += np.bincount(predicted % size, weight, size)
        variance[-1] += np.bincount(predicted % size, weight**2 / np.maximum(count, 1), size)
        return replace(self, weight=totals, variance=variance)

    def of_tag(self, k: int) -> "Outcomes":
        return Outcomes(self.weight[k], self.variance[k], self.log_loss[k])

    def alerts(self, k: int) -> float:
        return float(self.weight[:, k].sum() if self.weight.ndim == 2 else self.weight[k, :, 1].sum())

    def __add__(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(self.weight + other.weight, self.variance + other.variance, self.log_loss + other.log_loss)

    def scaled(self, factors: np.ndarray) -> "Outcomes":
        """With each true class's weights multiplied."""
        factors = np.r_[factors, 1]
        return Outcomes(self.weight * factors[:, None], self.variance * factors[:, None] ** 2, self.log_loss * factors)


def compute_metrics(scored: Scored, predicted: np.ndarray | Outcomes, rare: Sequence[int]) -> Metrics:
    """All the figures for these predictions. `rare` lists the classes that are sought.

    Given the exact outcomes of a large file, `scored` need only be a sample of it, for the ranking figures.
    """
    outcomes = predicted if isinstance(predicted, Outcomes) else Outcomes.of(scored, predicted)
    if scored.tags is not None:
        return _of_tags(scored, outcomes, rare)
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
    headline = [per_class[rare[0]]] if len(rare) == 1 else [figures for figures in per_class if figures.rows]
    return Metrics(
        ap=mean(per_class[k].ap for k in rare),
        roc_auc=mean(per_class[k].roc_auc for k in rare),
        log_loss=ratio(outcomes.log_loss.sum(), actual[:-1].sum()),
        accuracy=ratio(right.sum(), matrix.sum()),
        # A class that is never predicted counts as 0 in a macro mean, or leaving it out would flatter.
        precision=mean(figures.precision if len(rare) == 1 else figures.precision or 0.0 for figures in headline),
        recall=mean(figures.recall for figures in headline),
        f1=mean(figures.f1 for figures in headline),
        errors=float(matrix.sum() - right.sum()),
        coverage=ratio(matrix.sum(), actual.sum()),
        confusion=matrix[:-1].tolist(),
        per_class=per_class,
    )


def _of_tags(scored: Scored, outcomes: Outcomes, rare: Sequence[int]) -> Metrics:
    """Each tag is a problem of two classes. Accuracy and errors count every decision on a tag."""
    each = [compute_metrics(scored.against_rest(k), outcomes.of_tag(k), [1]) for k in range(len(outcomes.weight))]
    sought = [each[k] for k in rare if each[k].per_class[1].rows]
    return Metrics(
        **{name: mean(getattr(tag, name) for tag in sought) for name in ("ap", "roc_auc", "recall", "f1")},
        log_loss=mean(tag.log_loss for tag in each),
        accuracy=mean(tag.accuracy for tag in each),
        precision=mean(tag.precision or 0.0 for tag in sought),
        errors=sum(tag.errors for tag in each),
        coverage=each[0].coverage,
        confusion=[[*tag.confusion[0], *tag.confusion[1]] for tag in each],
        per_class=[tag.per_class[1] for tag in each],
    )
