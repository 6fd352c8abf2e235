"""Curves cut down to the few points that a page needs, whatever the number of rows."""

from dataclasses import dataclass

import numpy as np

from rarefind.metrics.curves import Ranking
from rarefind.metrics.scores import Scored

POINTS = 50
PROBABILITY_EDGES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9, 0.97)
FEWEST_IN_BIN = 15


@dataclass(frozen=True)
class Sweep:
    """One class against the rest, from a threshold that raises no alert to one that flags every row."""

    thresholds: list[float]
    hits: list[float]
    false_alarms: list[float]
    caught_cost: list[float] | None  # the cost column's total over the hits
    chosen: int  # the point that the stored rule is at, or nearest to


@dataclass(frozen=True)
class Reliability:
    """By bin of predicted probability: its mean, and the share of rows that did have the class."""

    predicted: list[float]
    observed: list[float]


def sweep(scored: Scored, k: int, alerts: float, miss_costs: np.ndarray | None = None) -> Sweep | None:
    """`alerts` is the weight that the stored rule flags."""
    ranking = Ranking(scored.has(k), scored.probabilities[:, k])
    ranked = ranking.curve(scored.weight)
    if not ranked.defined:
        return None
    flagged = np.r_[0, ranked.alerts]
    chosen = int(np.abs(flagged - alerts).argmin())
    by_recall = np.searchsorted(ranked.recall, np.linspace(0, 1, POINTS)[1:] - 1e-12) + 1
    by_alerts = np.searchsorted(flagged, np.geomspace(flagged[1], flagged[-1], POINTS)[:-1])
    kept = np.unique(np.r_[0, chosen, by_recall, by_alerts, len(flagged) - 1].clip(0, len(flagged) - 1))
    between = np.r_[1, (ranked.thresholds[:-1] + ranked.thresholds[1:]) / 2, 0]

    def at_kept(totals: np.ndarray) -> list[float]:
        return [float(f"{total:.10g}") for total in np.r_[0, totals][kept]]

    costs = None if miss_costs is None else at_kept(ranking.curve(scored.weight * miss_costs).hits)
    place = int(np.searchsorted(kept, chosen))
    return Sweep(between[kept].tolist(), at_kept(ranked.hits), at_kept(ranked.false_alarms), costs, place)


def reliability(scored: Scored, classes: list[int]) -> Reliability:
    totals = np.zeros((4, len(PROBABILITY_EDGES) + 1))
    for k in classes:
        p, weight = scored.probabilities[:, k], scored.weight
        bins = np.searchsorted(PROBABILITY_EDGES, p)
        amounts = (np.maximum(scored.count, 1), weight, weight * p, weight * scored.has(k))
        totals += [np.bincount(bins, amount, totals.shape[1]) for amount in amounts]
    # A bin with too few rows to show a rate joins the one above it, or at the top, the one below.
    merged: list[np.ndarray] = []
    for sums in totals.T[totals[1] > 0]:
        merged.append(merged.pop() + sums if merged and merged[-1][0] < FEWEST_IN_BIN else sums)
    if len(merged) > 1 and merged[-1][0] < FEWEST_IN_BIN:
        merged.append(merged.pop() + merged.pop())
    return Reliability(*([round(float(sums[part] / sums[1]), 6) for sums in merged] for part in (2, 3)))
