"""A quick additive model, and score tests of what else would explain its residuals."""

from dataclasses import dataclass

import numpy as np

from rarefind.arrays import priority_sample

BINS = 16
L2 = 2.0
# Standard deviations of agreement that are put down to chance.
SIGNIFICANCE = 2.0


@dataclass(frozen=True)
class Residuals:
    """Each is (targets, rows), and weighted."""

    residual: np.ndarray
    curvature: np.ndarray

    def gains(self, cells: np.ndarray) -> np.ndarray:
        """For each row of `cells`, a score test of a look-up table on them. Above 0, it adds more than chance would."""
        tables, size = len(cells), int(cells.max(initial=0)) + 1
        places = (cells + size * np.arange(tables)[:, None]).ravel()

        def sums(values: np.ndarray) -> np.ndarray:
            return np.bincount(places, np.broadcast_to(values, cells.shape).ravel(), tables * size).reshape(-1, size)

        agreement, variance = np.zeros((2, tables))
        for residual, curvature in zip(self.residual, self.curvature, strict=True):
            information = sums(curvature)
            agreement += ((sums(residual) ** 2 - sums(residual**2)) / (information + L2)).sum(1)
            variance += 2 * np.square(information / (information + L2)).sum(1)
        return agreement - SIGNIFICANCE * np.sqrt(variance)

    def sample(self, size: int) -> tuple[np.ndarray, "Residuals"]:
        """The rows that the model gets most wrong, with some others, weighted to stand for them all."""
        priority = np.abs(self.residual).sum(0) + 1e-12
        rows, stands_for = priority_sample(np.random.default_rng(0), priority, size)
        return rows, Residuals(self.residual[:, rows] * stands_for, self.curvature[:, rows] * stands_for)


class AdditiveModel:
    """One-vs-rest logistic models that are sums of look-up tables, boosted by Newton steps."""

    def __init__(self, targets: np.ndarray, weight: np.ndarray) -> None:
        self._targets, self._weight = targets, weight
        prior = ((targets @ weight + 0.5) / (weight.sum() + 1))[:, None]
        self._logits = np.log(prior / (1 - prior)) + np.zeros_like(weight)
        self._refresh()

    def _refresh(self) -> None:
        probability = 1 / (1 + np.exp(-self._logits))
        residual, curvature = self._targets - probability, probability * (1 - probability)
        self.residuals = Residuals(residual * self._weight, curvature * self._weight)

    def boost(self, cells: np.ndarray, rate: float) -> None:
        cells = cells.astype(np.intp, copy=False)
        for logits, residual, curvature in zip(self._logits, *vars(self.residuals).values(), strict=True):
            step = np.bincount(cells, residual) / (np.bincount(cells, curvature) + L2)
            logits += (rate * np.clip(step, -3, 3))[cells]
        self._refresh()


def binned(values: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """Each row of `values` in bins at the quantiles of its places in `guide`, with one for zero and one for missing."""
    ordered = np.sort(values[:, guide])
    known = len(guide) - np.isnan(ordered).sum(1, keepdims=True)
    cells = np.zeros(values.shape, np.uint8)
    for edge in np.take_along_axis(ordered, np.arange(1, BINS) * known // BINS, 1).T:
        cells += (values > edge[:, None]).view(np.uint8)
    cells[values == 0] = BINS
    cells[np.isnan(values)] = BINS + 1
    return cells
