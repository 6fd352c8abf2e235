"""Sparse rows of weighted tokens."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from rarefind.arrays import Tensor

# A text makes five times as many n-grams as it has characters, each of which takes several 64-bit numbers to count.
CHARACTERS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Tokens:
    ids: Tensor
    weights: Tensor
    layout: Tensor  # from `Backend.layout`. In NumPy, where each row starts and the last one ends, as in CSR
    count: Tensor  # of rows
    size: int  # of the vocabulary

    def to_csr(self) -> Any:
        from scipy.sparse import csr_array  # Slow to import, and a table's model never needs it.

        return csr_array((self.weights, self.ids, self.layout), (self.count, self.size))

    def take(self, rows: np.ndarray) -> "Tokens":
        picked = self.to_csr()[rows]
        return Tokens(picked.indices, picked.data, picked.indptr, len(rows), self.size)

    def as_int32(self) -> "Tokens":
        return Tokens(self.ids.astype(np.int32), self.weights, self.layout, self.count, self.size)

    @classmethod
    def stacked(cls, parts: list["Tokens"]) -> "Tokens":
        """The rows of several, one after another."""
        layout = np.cumsum(np.concatenate([[0], *(np.diff(part.layout) for part in parts)]))
        # SciPy would copy the ids to match a wider type.
        layout = layout.astype(np.int32 if layout[-1] < 2**31 else np.int64)
        ids, weights = np.concatenate([part.ids for part in parts]), np.concatenate([part.weights for part in parts])
        return cls(ids, weights, layout, len(layout) - 1, parts[0].size)


def spans(sizes: np.ndarray, most: int) -> list[slice]:
    """Runs of rows whose sizes add up to about `most`."""
    cuts = 1 + np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // most))
    return [slice(*pair) for pair in pairwise([0, *cuts.tolist(), len(sizes)])]


def in_chunks(texts: list[str]) -> list[list[str]]:
    if len(texts) == 1:
        return [texts]
    return [texts[span] for span in spans(np.fromiter(map(len, texts), np.int64) + 2, CHARACTERS_AT_ONCE)]
