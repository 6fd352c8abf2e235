"""How far a figure could move on another sample of the same size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarefind.metrics.clusters import Clusters, effective_number, few_clusters_factor
from rarefind.metrics.curves import Ranking
from rarefind.metrics.scores import ClassMetrics, Metrics, Outcomes, Scored

DRAWS = 200
Z = 1.959964
# What out-of-fold scores multiply the variance by, below a figure and above it. They flatter a little, since these
# rows chose the epoch and the threshold. They understate more, since they are single members' and not the ensemble's.
OUT_OF_FOLD = (1.75, 3.0)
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


def wilson(share: float, rows: float | np.ndarray) -> Interval:
    """Unlike a bootstrap, it is not of zero width when ten rows in ten were caught. `rows` may differ by end."""
    pull = Z**2 / np.broadcast_to(rows, 2)
    half = np.sqrt(pull * share * max(0, 1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + half * [-1, 1]) / (1 + pull)).clip(0, 1).tolist()
    return Interval(min(share, low), max(share, high))


def intervals_of(
    metrics: Metrics, scored: Scored, outcomes: Outcomes, rare: Sequence[int], *, out_of_fold: bool = False
) -> Intervals:
    """Closed forms, which cost little at any size. Average precision is taken as a share of the class's rows
    (Boyd, Eng and Page, 2013), and F1 is a rising function of the share of hits among hits and errors.

    `out_of_fold` says that the scores are training's own, and not those of the saved model on a test file.
    """
    if scored.tags is not None:
        return _of_tags(metrics, scored, outcomes, rare, out_of_fold)
    clusters = Clusters(scored.weight, scored.count, scored.cluster)
    inflation = np.array(OUT_OF_FOLD if out_of_fold else (1.0, 1.0))
    cells = np.stack([outcomes.weight, outcomes.variance])
    right = cells.diagonal(axis1=1, axis2=2)[:, :-1]
    missed, wrong = cells.sum(2)[:, :-1] - right, cells.sum(1)[:, :-1] - right
    per_class = []
    for k, figures in enumerate(metrics.per_class):
        effects = _design_effects(clusters, scored, k, outcomes.weight[:, k].sum())
        weight, variance = outcomes.weight[k].sum(), outcomes.variance[k].sum()
        ap = None
        if figures.ap is not None:
            ap = wilson(figures.ap, _rows_for_ap(figures.ap, scored, k, weight, variance) / effects["ap"] / inflation)
        overlap = _of_share(right[:, k], missed[:, k] + wrong[:, k], effects["f1"] * inflation) if weight else None
        per_class.append(
            {
                "ap": ap,
                "precision": _of_share(right[:, k], wrong[:, k], effects["precision"] * inflation),
                "recall": _of_share(right[:, k], missed[:, k], effects["recall"] * inflation),
                "f1": overlap and Interval(*(2 * end / (1 + end) for end in (overlap.low, overlap.high))),
            }
        )
    effect = clusters.of_share(scored.probabilities.argmax(1) == scored.y, scored.y >= 0) if clusters.ways else 1
    headline = rare if len(rare) == 1 else [k for k, figures in enumerate(metrics.per_class) if figures.rows]
    means = {name: _of_mean(metrics, per_class, name, rare if name == "ap" else headline) for name in PER_CLASS}
    return Intervals(**means, accuracy=_of_share(right.sum(1), wrong.sum(1), effect * inflation), per_class=per_class)


def _of_tags(metrics: Metrics, scored: Scored, outcomes: Outcomes, rare: Sequence[int], out_of_fold: bool) -> Intervals:
    per_class = []
    for k, figures in enumerate(metrics.per_class):
        binary = replace(metrics, per_class=[ClassMetrics(0, None, None, None, None, None), figures])
        per_class.append(
            intervals_of(binary, scored.against_rest(k), outcomes.of_tag(k), [1], out_of_fold=out_of_fold).per_class[1]
        )
    means = {name: _of_mean(metrics, per_class, name, rare) for name in PER_CLASS}
    return Intervals(**means, accuracy=None, per_class=per_class)


def _of_mean(
    metrics: Metrics, per_class: list[dict[str, Interval | None]], name: str, classes: Sequence[int]
) -> Interval | None:
    """The classes' margins add in quadrature."""
    pairs = [(getattr(metrics.per_class[k], name), per_class[k][name]) for k in classes]
    margins = [(value - ends.low, ends.high - value) for value, ends in pairs if ends and value is not None]
    if not margins or getattr(metrics, name) is None:
        return None
    below, above = (np.linalg.norm(margins, axis=0) / len(margins)).tolist()
    return Interval(max(0.0, getattr(metrics, name) - below), min(1.0, getattr(metrics, name) + above))


def share_interval(marked: np.ndarray, among: np.ndarray, scored: Scored) -> Interval | None:
    """For the share of the `among` rows' weight that is marked, such as alerts among common rows. Both are masks."""
    amounts = np.stack([scored.weight, scored.weight**2 / np.maximum(scored.count, 1)])
    effect = Clusters(scored.weight, scored.count, scored.cluster).of_share(marked, among)
    return _of_share(amounts @ (among & marked), amounts @ (among & ~marked), effect)


def _design_effects(clusters: Clusters, scored: Scored, k: int, alerts: float) -> dict[str, float]:
    """For each figure of one class. Its alerts are taken to be the rows that score highest, up to their weight."""
    truth, score = scored.y == k, scored.probabilities[:, k]
    if not clusters.ways or not truth.any():
        return dict.fromkeys(PER_CLASS, 1.0)
    ranking = Ranking(truth, score)
    ranked = ranking.curve(scored.weight)
    alert = score >= ranked.thresholds[np.abs(ranked.alerts - alerts).argmin()]
    return {
        "ap": clusters.design_effect(ranking.average_precision_influence(scored.weight), truth),
        "precision": clusters.of_share(truth, alert),
        "recall": clusters.of_share(alert, truth),
        "f1": clusters.of_share(alert & truth, alert | truth),
    }


def _rows_for_ap(ap: float, scored: Scored, k: int, weight: float, variance: float) -> float:
    """How many plain rows the class's `weight` and `variance` are worth: fewer if false alarms each stand for many."""
    rows, truth = weight**2 / variance, scored.y == k
    excess = np.where(truth, 0, scored.weight * (scored.weight / np.maximum(scored.count, 1) - variance / weight))
    if 0 < ap < 1 and excess.max() > 1e-9:
        ranking = Ranking(truth, scored.probabilities[:, k])
        ranked, varied = ranking.curve(scored.weight), ranking.curve(np.maximum(excess, 0))
        # What one more false alarm at each score would take off the figure.
        drops = np.diff(ranked.recall, prepend=0) * ranked.precision / np.maximum(ranked.alerts, 1e-300)
        added = np.diff(varied.false_alarms, prepend=0) @ np.cumsum(drops[::-1])[::-1] ** 2
        rows = 1 / (1 / rows + float(added) / (ap * (1 - ap)))
    return float(rows)


def _of_share(part: np.ndarray, rest: np.ndarray, design_effect: float | np.ndarray) -> Interval | None:
    """Each array is a weight and its variance. Uneven weights count as fewer rows."""
    (a, a_variance), (b, b_variance) = np.maximum(part, 0).tolist(), np.maximum(rest, 0).tolist()
    if a + b < 1e-9:
        return None
    share = a / (a + b)
    if min(share, 1 - share) < 1e-12:
        return wilson(share, (a + b) ** 2 / (a_variance + b_variance) / design_effect)
    return wilson(share, a * b / ((1 - share) ** 2 * a_variance + share**2 * b_variance) / design_effect)


def bootstrap(
    figure: Callable[[np.ndarray], float | None],
    weight: np.ndarray,
    count: np.ndarray,
    cluster: np.ndarray | None = None,
) -> Interval | None:
    """Rubin's Bayesian bootstrap of a function of the row weights. For a paired interval, let it be a difference.

    The rows are redrawn one by one, and then cluster by cluster. The interval spans the results.
    """
    rng, ends = np.random.default_rng(0), []
    for ids in [np.arange(len(weight)), *Clusters(weight, count, cluster).ways]:
        sizes = np.bincount(ids)
        seen = np.where(sizes == 1, np.bincount(ids, np.maximum(count, 1)), 1)  # A row seen often varies less.
        draws = (weight * rng.standard_gamma(seen)[ids] / seen[ids] for _ in range(DRAWS))
        if not (values := [value for draw in draws if (value := figure(draw)) is not None]):
            return None
        widening = few_clusters_factor(effective_number(sizes), len(ids)) ** 0.5
        ends.extend(np.median(values) + widening * (np.quantile(values, [0.025, 0.975]) - np.median(values)))
    return Interval(float(min(ends)), float(max(ends)))
