"""Texts far longer than training's are scored in overlapping passages, or their telling words would be diluted."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rarefind.arrays import Tensor
from rarefind.columns.batch import Batch
from rarefind.features.backend import NUMPY, Backend

SHORTEST_PASSAGE = 100


class Passages(NamedTuple):
    """In characters."""

    longest: int  # a text up to this length is scored whole
    size: int

    @classmethod
    def fit(cls, lengths: np.ndarray) -> "Passages":
        """A passage is as long as a longish training text, and at most 1% of those are split."""
        usual, unusual = np.quantile(lengths[lengths > 0], [0.9, 0.99]).astype(int).tolist()
        size = max(SHORTEST_PASSAGE, usual)
        return cls(max(2 * size, unusual), size)

    def needed(self, xp: Any, lengths: Tensor) -> Tensor:
        """Enough for each to overlap the next by half."""
        return xp.where(lengths > self.longest, (2 * lengths - 1) // self.size, 1)

    def bounds(self, xp: Any, lengths: Tensor, index: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
        """The start and size of passage `index`, of `count` that are spread evenly over a text."""
        sizes = xp.where(lengths > self.longest, self.size, lengths)
        return index * (lengths - sizes) // xp.maximum(count - 1, 1), sizes

    def of(self, text: str) -> list[str]:
        """The passages in which this text is scored. A short text is its own."""
        count = self.needed(np, length := np.array([len(text)]))
        starts, [size] = self.bounds(np, length, np.arange(count[0]), count)
        return [text[start : start + size] for start in starts]


def split_rows(backend: Backend, typed: Batch, passages: Mapping[str, Passages]) -> tuple[Batch, Tensor | None]:
    """A row for each passage, with its row's other cells, and the row that each came from, unless none is split."""
    xp, lengths = backend.xp, {name: backend.lengths(typed[name]) for name in passages}
    if not passages or backend is NUMPY and all(lengths[name].max() <= passages[name].longest for name in passages):
        return typed, None
    counts = xp.max(xp.stack([passages[name].needed(xp, lengths[name]) for name in passages]), axis=0)
    rows, index = backend.ranges(counts)
    split = Batch({name: backend.take(values, rows) for name, values in typed.items() if name not in passages})
    for name, column in passages.items():
        starts, sizes = column.bounds(xp, xp.take(lengths[name], rows), index, xp.take(counts, rows))
        split[name] = backend.substrings(typed[name], rows, starts, sizes)
    return split, rows


def pooled(backend: Backend, probabilities: Tensor, rows: Tensor, count: Tensor, common: int | None) -> Tensor:
    """Each row's probabilities, from the mean of its passages' odds against the common class, which tags lack.

    That is Bayes' rule if any one passage may hold the evidence. Unlike a maximum, it does not rise with length alone.
    """
    xp = backend.xp
    if common is None:
        totals = backend.sum_by_row(probabilities / (1 - probabilities + 1e-16), rows, count)
        return totals / (totals + backend.sum_by_row(xp.ones_like(rows, dtype=totals.dtype), rows, count)[:, None])
    odds = probabilities / (probabilities[:, common : common + 1] + 1e-200)
    totals = backend.sum_by_row(odds, rows, count)
    return totals / xp.sum(totals, axis=1, keepdims=True)
