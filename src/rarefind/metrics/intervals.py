"""How far a figure could move on another sample of the same size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rarefind.metrics.curves import Ranking
from rarefind.metrics.scores import Metrics, Outcomes, Scored

DRAWS = 200
Z = 1.959964
PER_CLASS = ("ap", "precision", "recall", "f1")


@dataclass(frozen=True)
class Interval:
    """95%."""

    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class Intervals:
    """For the figures of the same names in Metrics."""

    ap: Interval | None
    precision: Interval | None
    recall: Interval | None
    f1: Interval | None
    accuracy: Interval | None
    per_class: list[dict[str, Interval | None]]


def wilson(share: float, rows: float) -> Interval:
    """Unlike a bootstrap, it is not of zero width when ten rows in ten were caught."""
    pull = Z**2 / rows
    middle, half = share + pull / 2, (pull * share * max(0, 1 - share) + pull**2 / 4) ** 0.5
    return Interval(
        min(share, max(0.0, (middle - half) / (1 + pull))), max(share, min(1.0, (middle + half) / (1 + pull)))
    )


def intervals_of(metrics: Metrics, scored: Scored, outcomes: Outcomes, rare: Sequence[int]) -> Intervals:
    """Closed forms, which cost nothing at any size. Average precision is taken as a share of the class's rows
    (Boyd, Eng and Page, 2013), and F1 is a rising function of the share of hits among hits and errors.
    """
    cells = np.stack([outcomes.weight, outcomes.variance])
    right = cells.diagonal(axis1=1, axis2=2)
    missed, wrong = cells.sum(2) - right, cells.sum(1)[:, :-1] - right
    per_class = []
    for k, figures in enumerate(metrics.per_class):
        weight, variance = cells[:, k].sum(1).tolist()
        overlap = _of_share(right[:, k], missed[:, k] + wrong[:, k]) if weight else None
        per_class.append(
            {
                "ap": None if figures.ap is None else _of_average_precision(figures.ap, scored, k, weight, variance),
                "precision": _of_share(right[:, k], wrong[:, k]),
                "recall": _of_share(right[:, k], missed[:, k]),
                "f1": overlap and Interval(*(2 * end / (1 + end) for end in (overlap.low, overlap.high))),
            }
        )
    headline = rare if len(per_class) == 2 else [k for k, figures in enumerate(metrics.per_class) if figures.rows]

    def of_mean(name: str, classes: Sequence[int]) -> Interval | None:
        """The classes' margins add in quadrature."""
        pairs = [(getattr(metrics.per_class[k], name), per_class[k][name]) for k in classes]
        margins = [(value - ends.low, ends.high - value) for value, ends in pairs if ends and value is not None]
        if not margins:
            return None
        below, above = (np.linalg.norm(margins, axis=0) / len(margins)).tolist()
        return Interval(max(0.0, getattr(metrics, name) - below), min(1.0, getattr(metrics, name) + above))

    means = {name: of_mean(name, rare if name == "ap" else headline) for name in PER_CLASS}
    return Intervals(**means, accuracy=_of_share(right.sum(1), wrong.sum(1)), per_class=per_class)


def _of_average_precision(ap: float, scored: Scored, k: int, weight: float, variance: float) -> Interval:
    """`weight` and `variance` are the class's own. False alarms that each stand for many rows widen it."""
    rows, truth = weight**2 / variance, scored.y == k
    excess = np.where(truth, 0, scored.weight * (scored.weight / np.maximum(scored.count, 1) - variance / weight))
    if 0 < ap < 1 and excess.max() > 1e-9:
        ranking = Ranking(truth, scored.probabilities[:, k])
        ranked, varied = ranking.curve(scored.weight), ranking.curve(np.maximum(excess, 0))
        # What one more false alarm at each score would take off the figure.
        drops = np.diff(ranked.recall, prepend=0) * ranked.precision / np.maximum(ranked.alerts, 1e-300)
        added = np.diff(varied.false_alarms, prepend=0) @ np.cumsum(drops[::-1])[::-1] ** 2
        rows = 1 / (1 / rows + float(added) / (ap * (1 - ap)))
    return wilson(ap, rows)


def _of_share(part: np.ndarray, rest: np.ndarray) -> Interval | None:
    """Each is a weight and its variance. Uneven weights count as fewer rows."""
    (a, a_variance), (b, b_variance) = np.maximum(part, 0).tolist(), np.maximum(rest, 0).tolist()
    if a + b < 1e-9:
        return None
    share = a / (a + b)
    if min(share, 1 - share) < 1e-12:
        return wilson(share, (a + b) ** 2 / (a_variance + b_variance))
    return wilson(share, a * b / ((1 - share) ** 2 * a_variance + share**2 * b_variance))


def bootstrap(figure: Callable[[np.ndarray], float | None], weight: np.ndarray, count: np.ndarray) -> Interval | None:
    """Rubin's Bayesian bootstrap of a function of the row weights. For a paired interval, let it be a difference."""
    rng, seen = np.random.default_rng(0), np.maximum(count, 1)  # A row seen often varies less.
    draws = (weight * rng.standard_gamma(seen) / seen for _ in range(DRAWS))
    values = [value for draw in draws if (value := figure(draw)) is not None]
    return Interval(*np.quantile(values, [0.025, 0.975]).tolist()) if values else None
