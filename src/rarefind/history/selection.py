"""Choosing columns by held-out gain: a small boosted additive model, one binned column to a step.

Each stretch of time is scored by steps fitted on the others, so a column gains only by what carries over time.
"""

import heapq
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

BINS = 12
MOST_STEPS = 120
SHRINKAGE = 0.4
RIDGE = 4.0
# In log-likelihood. A column of noise loses on held-out rows, and seldom gains this much by chance.
LEAST_GAIN = 2.0


def binned(values: np.ndarray) -> np.ndarray:
    """Quantile bins, finer at both ends, and one for blanks."""
    known = np.sort(values[:: 1 + len(values) // 4_000])
    known = known[: np.count_nonzero(~np.isnan(known))]
    places = (1 - np.cos(np.linspace(0, np.pi, BINS + 1)[1:-1])) / 2
    bins = np.zeros(len(values), np.uint8)
    for edge in np.unique(known[(places * len(known)).astype(int)]) if len(known) else ():
        bins += values > edge
    bins[np.isnan(values)] = BINS
    return bins


def gains(columns: Sequence[np.ndarray], is_rare: np.ndarray, weight: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """What each binned column adds to the held-out log-likelihood, given those that were taken before it."""
    stretches, rate = int(stretch.max()) + 1, np.average(is_rare, weights=weight)
    score, total = np.full(len(is_rare), np.log(rate / (1 - rate))), np.zeros(len(columns))

    def step(column: int) -> tuple[float, np.ndarray, np.ndarray]:
        cells = columns[column] * np.intp(stretches) + stretch
        size = (int(columns[column].max()) + 1) * stretches
        pull, curve = (np.bincount(cells, values, size).reshape(-1, stretches) for values in (residual, curvature))
        others = (pull.sum(1, keepdims=True) - pull) / (curve.sum(1, keepdims=True) - curve + RIDGE)
        change = SHRINKAGE * np.clip(others, -4, 4)
        return float((pull * change - curve * change**2 / 2).sum()), change.ravel(), cells

    # Lazy greedy search: gains mostly shrink, so an old one bounds the new. Now and then all are worked out afresh.
    queue: list[tuple[float, int]] = []
    for number in range(MOST_STEPS):
        chance = expit(score)
        residual, curvature = weight * (is_rare - chance), weight * chance * (1 - chance)
        if number in (0, 8, 32):
            queue = [(-np.inf, column) for column in range(len(columns))]
        while True:
            column = heapq.heappop(queue)[1]
            gain, change, cells = step(column)
            heapq.heappush(queue, (-gain, column))
            if queue[0][1] == column:
                break
        if gain < LEAST_GAIN:
            break
        score += change[cells]
        total[column] += gain
    return total
