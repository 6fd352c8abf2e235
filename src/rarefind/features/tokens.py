"""Sparse rows of weighted tokens."""

from dataclasses import dataclass

import numpy as np

from rarefind.arrays import Tensor


@dataclass(frozen=True)
class Tokens:
    ids: Tensor
    weights: Tensor
    rows: Tensor  # sorted
    count: Tensor  # of rows
    size: int  # of the vocabulary

    def take(self, rows: np.ndarray) -> "Tokens":
        starts, ends = np.searchsorted(self.rows, np.array([rows, rows + 1], self.rows.dtype))
        lengths = ends - starts
        picked = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
        new_rows = np.repeat(np.arange(len(rows), dtype=self.rows.dtype), lengths)
        return Tokens(self.ids[picked], self.weights[picked], new_rows, len(rows), self.size)

    def as_int32(self) -> "Tokens":
        return Tokens(self.ids.astype(np.int32), self.weights, self.rows.astype(np.int32), self.count, self.size)

    @classmethod
    def stacked(cls, parts: list["Tokens"]) -> "Tokens":
        """The rows of several, one after another."""
        starts = np.cumsum([0, *(part.count for part in parts)]).tolist()
        return cls(
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.rows + start for part, start in zip(parts, starts, strict=False)]),
            starts[-1],
            parts[0].size,
        )
