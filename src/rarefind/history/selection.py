"""Choosing columns by held-out gain: a small boosted additive model, one binned column to a step.

A row is scored by steps fitted on other stretches of time and other entities. So a column gains nothing by
standing in for the date, or for the few cards that happened to be hit.
"""

import heapq
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

BINS = 12
FOLDS = 6
MOST_STEPS = 120
SHRINKAGE = 0.4
RIDGE = 4.0
# In log-likelihood. A column of noise loses on held-out rows, and seldom gains this much by chance.
LEAST_GAIN = 2.0


def binned(values: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Bins at the quantiles of these rows, and one for blanks. A value that many rows share takes up only one."""
    distinct, counts = np.unique_counts(values[sample][~np.isnan(values[sample])])
    bins = np.zeros(len(values), np.uint8)
    if len(distinct):
        share = np.cumsum(np.minimum(counts, len(sample) / BINS / 2))
        for edge in np.unique(distinct[share.searchsorted(np.arange(1, BINS) / BINS * share[-1])]):
            bins += values > edge
    bins[np.isnan(values)] = BINS
    return bins


def gains(
    columns: Sequence[np.ndarray], groups: Sequence[np.ndarray], stretch: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """What each binned column adds to the held-out log-likelihood, given those that were taken before it.

    `stretch`, and each column's `groups`, deal the rows into FOLDS folds. `y` is 1 for a rare row.
    """
    cells = [
        ((bins.astype(np.intp) * FOLDS + stretch) * FOLDS + group).astype(np.uint16)
        for bins, group in zip(columns, groups, strict=True)
    ]
    sizes = [(int(bins.max()) + 1) * FOLDS**2 for bins in columns]
    rate = np.average(y, weights=weight)
    score, total = np.full(len(y), np.log(rate / (1 - rate))), np.zeros(len(columns))

    def derivatives() -> tuple[np.ndarray, np.ndarray]:
        chance = expit(score)
        return weight * (y - chance), weight * chance * (1 - chance)

    def step(column: int) -> tuple[float, np.ndarray]:
        places = cells[column].astype(np.intp)
        pull, curve = (
            np.bincount(places, each, sizes[column]).reshape(-1, FOLDS, FOLDS) for each in (residual, curvature)
        )
        change = SHRINKAGE * np.clip(_of_other_folds(pull) / (_of_other_folds(curve) + RIDGE), -4, 4)
        return float((pull * change - curve * change**2 / 2).sum()), change.ravel()

    # Lazy greedy search: gains mostly shrink, so an old one bounds the new. Now and then all are worked out afresh.
    queue: list[tuple[float, int]] = []
    for number in range(MOST_STEPS):
        # Each stretch has its own base rate, or every column would be blamed for a drift in it.
        residual, curvature = derivatives()
        score += np.clip(np.bincount(stretch, residual) / (np.bincount(stretch, curvature) + RIDGE), -1, 1)[stretch]
        residual, curvature = derivatives()
        if number in (0, 8, 32):
            queue = [(-np.inf, column) for column in range(len(columns))]
        while True:
            column = heapq.heappop(queue)[1]
            gain, change = step(column)
            heapq.heappush(queue, (-gain, column))
            if queue[0][1] == column:
                break
        if gain < LEAST_GAIN:
            break
        score += change[cells[column]]
        total[column] += gain
    return total


def _of_other_folds(sums: np.ndarray) -> np.ndarray:
    """For each (bin, stretch, group), the bin's sum over the rows in neither that stretch nor that group."""
    other_stretches = sums.sum(1, keepdims=True) - sums
    return other_stretches.sum(2, keepdims=True) - other_stretches
