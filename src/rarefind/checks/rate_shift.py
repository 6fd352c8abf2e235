"""Whether the class rate moves along a date or the row order, in which case shuffled folds may flatter."""

from dataclasses import dataclass

import numpy as np

from rarefind.checks.contingency import dependence, tabulated

PERIODS = 5
SIGNIFICANT = 3.7
LEAST_RATIO = 1.5


@dataclass(frozen=True)
class Shift:
    strength: float
    label: int
    lowest: float  # its rate, over the periods
    highest: float


def rate_shift(order: np.ndarray, y: np.ndarray, weight: np.ndarray, classes: int) -> Shift | None:
    known = np.flatnonzero(~np.isnan(order))
    if len(known) < 0.9 * len(order):
        return None
    rows = known[np.argsort(order[known], kind="stable")]
    ranked, y, weight = order[rows], y[rows], weight[rows]
    before = (np.cumsum(weight) - weight) / weight.sum()
    period = (before * PERIODS).astype(np.int64)[np.searchsorted(ranked, ranked)]
    table = tabulated(period, y, weight, classes)
    table = table[table.sum(1) > 0]
    # Scaled to the number of rows that each class's weights are worth as evidence.
    counts = table * table.sum(0) / np.maximum(np.bincount(y, weight**2, classes), 1e-300)
    rates = table / table.sum(1, keepdims=True)
    moved = np.flatnonzero(rates.max(0) > LEAST_RATIO * rates.min(0))
    if not len(moved) or (strength := dependence(counts)) < SIGNIFICANT:
        return None
    k = int(max(moved, key=lambda k: dependence(np.c_[counts[:, k], counts.sum(1) - counts[:, k]])))
    return Shift(strength, k, float(rates[:, k].min()), float(rates[:, k].max()))


def sorted_by_label(y: np.ndarray) -> bool:
    """Then the row order has nothing to do with time. A file joined from a few sorted ones counts too."""
    by_chance = len(y) * (1 - ((np.bincount(y) / len(y)) ** 2).sum())
    return bool((y[1:] != y[:-1]).sum() < 0.1 * by_chance)
