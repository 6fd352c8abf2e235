"""Decorrelated numbers, for a tower that suits many smooth, correlated measurements better than bins do.

Whitening is linear, so it folds into the trained tower's first layer.
"""

from dataclasses import dataclass, replace

import numpy as np

from rarefind.features.numeric import FittedFeatures
from rarefind.network import Weights, smooth

# Added to each direction's variance, so that one of mere noise is not blown up.
RIDGE = 0.03
SAMPLE_ROWS = 8192
BOUND = 8  # standard deviations


@dataclass(frozen=True)
class Whitening:
    bounds: dict[str, np.ndarray]  # the constants of `smooth`
    mean: np.ndarray
    matrix: np.ndarray  # (numbers, numbers): standardises, then applies the ZCA transform

    @classmethod
    def fit(cls, features: FittedFeatures) -> "Whitening":
        unbounded = {"smooth.floor": -np.inf, "smooth.ceiling": np.inf}
        sample = smooth(np, unbounded, features.values[:: 1 + len(features.values) // SAMPLE_ROWS]).astype(float)
        mean, spread = sample.mean(0), sample.std(0)
        scale = 1 / np.where(spread > 1e-6, spread, np.inf)
        standard = (sample - mean) * scale
        variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
        matrix = scale[:, None] * (axes / np.sqrt(np.maximum(variances, 0) + RIDGE)) @ axes.T
        # A later value beyond any in training says no more than the furthest one did.
        bounds = {
            "smooth.floor": np.maximum(sample.min(0), mean - BOUND * spread)[None].astype(np.float32),
            "smooth.ceiling": np.minimum(sample.max(0), mean + BOUND * spread)[None].astype(np.float32),
        }
        return cls(bounds, mean.astype(np.float32), matrix.astype(np.float32))

    def applied_to(self, features: FittedFeatures) -> FittedFeatures:
        return replace(features, values=(smooth(np, self.bounds, features.values) - self.mean) @ self.matrix, bins={})

    def folded_into(self, weights: Weights) -> Weights:
        """A tower that was trained on whitened numbers, as one that reads the smooth ones."""
        kept = {name: array for name, array in weights.items() if name != "table.0.numeric"}
        matrix = self.matrix @ weights["table.0.numeric"]
        bias = weights["table.0.bias"] - self.mean @ matrix
        return kept | self.bounds | {"table.0.smooth": matrix, "table.0.bias": bias}
