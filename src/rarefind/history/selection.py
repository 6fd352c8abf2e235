"""Choosing columns by held-out gain: a small boosted additive model, one binned column to a step.

A row is scored by steps fitted on other stretches of time and other entities. So a column gains nothing by
standing in for the date, or for the few cards that happened to be hit.
"""

import heapq
from collections import defaultdict

import numpy as np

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


class Booster:
    """`y` is 1 for a rare row. `stretch` deals the rows into FOLDS stretches of time."""

    def __init__(self, y: np.ndarray, weight: np.ndarray, stretch: np.ndarray) -> None:
        self._y, self._weight, self._stretch = y, weight, stretch
        self._score = np.full(len(y), np.log((weight @ y) / (weight @ (1 - y))))
        self._cells: dict[str, np.ndarray] = {}
        self._trust: dict[str, float] = {}
        self.gains: dict[str, float] = defaultdict(float)  # what each column added to the held-out log-likelihood

    def offer(self, name: str, bins: np.ndarray, group: np.ndarray, trust: float = 1) -> None:
        """`group` deals the rows into FOLDS folds of whole entities. `trust` scales the credit for its gains."""
        self._trust[name] = trust
        self._cells[name] = ((bins.astype(int) * FOLDS + self._stretch) * FOLDS + group).astype(np.uint16)

    def fit(self) -> None:
        """Go on with all the columns offered so far, until none gains."""
        # Lazy greedy search: gains mostly shrink, so an old one bounds the new. Now and then all are worked out afresh.
        queue: list[tuple[float, str]] = []
        for number in range(MOST_STEPS if self._cells else 0):
            # Each stretch has its own base rate, or every column would be blamed for a drift in it.
            pull, curve = (np.bincount(self._stretch, each) for each in self._derivatives())
            self._score += np.clip(pull / (curve + RIDGE), -1, 1)[self._stretch]
            derivatives = self._derivatives()
            if number in (0, 8, 32):
                queue = sorted((-np.inf, name) for name in self._cells)
            while True:
                name = heapq.heappop(queue)[1]
                gain, change = _step(self._cells[name], *derivatives)
                heapq.heappush(queue, (-gain * self._trust[name], name))
                if queue[0][1] == name:
                    break
            if gain < LEAST_GAIN:
                return
            self._score += change[self._cells[name]]
            self.gains[name] += gain * self._trust[name]

    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        chance = (1 + np.tanh(self._score / 2)) / 2
        return self._weight * (self._y - chance), self._weight * chance * (1 - chance)


def _step(cells: np.ndarray, residual: np.ndarray, curvature: np.ndarray) -> tuple[float, np.ndarray]:
    """The gain of a shrunken Newton step on one column, and the step for each cell."""
    size, places = (int(cells.max()) // FOLDS**2 + 1) * FOLDS**2, cells.astype(np.intp)
    pull, curve = (np.bincount(places, each, size).reshape(-1, FOLDS, FOLDS) for each in (residual, curvature))
    change = SHRINKAGE * np.clip(_of_other_folds(pull) / (_of_other_folds(curve) + RIDGE), -4, 4)
    return float((pull * change - curve * change**2 / 2).sum()), change.ravel()


def _of_other_folds(sums: np.ndarray) -> np.ndarray:
    """For each (bin, stretch, group), the bin's sum over the rows in neither that stretch nor that group."""
    other_stretches = sums.sum(1, keepdims=True) - sums
    return other_stretches.sum(2, keepdims=True) - other_stretches
