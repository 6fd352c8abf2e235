"""Sparse rows of weighted tokens."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from rarefind.arrays import Tensor
from rarefind.parallel import cores, in_threads

Chunk = TypeVar("Chunk")

# A text makes five times as many n-grams as it has characters, each of which takes several 64-bit numbers to count.
CHARACTERS_AT_ONCE = 100_000
TEXTS_AT_ONCE = 1_000  # so that a row and a bucket fit in 32 bits together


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

    @classmethod
    def stacked(cls, make: Callable[[Chunk], "Tokens"], chunks: list[Chunk], most: int) -> "Tokens":
        """The rows made of each chunk, one after another, with at most so many tokens.

        Only a few chunks are held apart at a time, and room that is never written to takes no memory.
        """
        ids, weights, ends, used = np.empty(most, np.int32), np.empty(most, np.float32), [np.zeros(1, int)], 0
        for start in range(0, len(chunks), group := 8 * cores()):
            for part in in_threads(make, chunks[start : start + group]):
                ends.append(used + part.layout[1:])
                place = slice(used, used := used + len(part.ids))
                ids[place], weights[place] = part.ids, part.weights
        for array in (ids, weights):
            array.resize(used, refcheck=False)  # SciPy would copy a slice, and the ids to match a wider layout.
        layout = np.concatenate(ends).astype(np.int32 if used < 2**31 else np.int64)
        return cls(ids, weights, layout, len(layout) - 1, part.size)


def spans(sizes: np.ndarray, most: int) -> list[slice]:
    """Runs of rows whose sizes add up to about `most`."""
    cuts = 1 + np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // most))
    return [slice(*pair) for pair in pairwise([0, *cuts.tolist(), len(sizes)])]


def in_chunks(texts: list[str]) -> list[list[str]]:
    if len(texts) == 1:
        return [texts]
    sizes = np.maximum(np.fromiter(map(len, texts), np.int64), CHARACTERS_AT_ONCE // TEXTS_AT_ONCE)
    return [texts[span] for span in spans(sizes, CHARACTERS_AT_ONCE)]
