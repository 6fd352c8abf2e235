"""All the members as one network with a first axis, for a few rows, where a pass costs little more than one's does."""

from collections.abc import Sequence

import numpy as np

from rarefind.features.backend import NUMPY
from rarefind.features.encoding import Encoded
from rarefind.features.numeric import NumericFeatures
from rarefind.features.stacked import StackedFeatures, stacked
from rarefind.features.tokens import Tokens
from rarefind.network import Inputs, Weights, forward


class Stack:
    """In float64. In float32, BLAS rounds a row by its place in the batch, and for a few rows this costs no more."""

    def __init__(
        self, features: Sequence[NumericFeatures], weights: Sequence[Weights], numbers: int, flags: int
    ) -> None:
        self._features = StackedFeatures(features, numbers, flags)
        names = dict.fromkeys(name for own in weights for name in own)
        # Token vectors are too many to copy.
        self._weights = {
            name: [own[name] for own in weights] if "tokens" in name else _joined(name, weights) for name in names
        }

    def logits(self, encoded: Encoded, activation: str) -> np.ndarray:
        """(members, rows, classes)."""
        inputs = Inputs(*self._features.apply(encoded), encoded.tokens, encoded.embeddings)
        return forward(NUMPY.xp, self._weights, inputs, activation, _bag)


def _joined(name: str, weights: Sequence[Weights]) -> np.ndarray:
    """Members differ in their inputs, so each is padded with zeros, which make any input count for nothing."""
    absent = next(own[name] for own in weights if name in own)[:0]
    arrays = [own.get(name, absent).astype(float) for own in weights]
    if name.endswith(".numeric") and any("ramps.start" in own for own in weights):
        bins = (own["ramps.start"].shape if len(array) else (0, 0) for own, array in zip(weights, arrays, strict=True))
        matrices = stacked([array.reshape(*shape, array.shape[1]) for array, shape in zip(arrays, bins, strict=True)])
        return matrices.reshape(len(weights), -1, matrices.shape[-1])
    # Those that are added to each row, or multiply it, need an axis for the rows.
    return stacked(arrays)[:, None] if name.startswith("ramps.") or name.endswith(".bias") else stacked(arrays)


def _bag(tables: Sequence[np.ndarray], tokens: Tokens) -> np.ndarray:
    counts = tokens.to_csr()
    return np.array([counts @ table for table in tables])
