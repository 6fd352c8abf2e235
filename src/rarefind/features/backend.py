"""The few operations that the Array API lacks. Export swaps in its own; everything else is shared."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rarefind.arrays import Stored, Tensor
from rarefind.features.tokens import Tokens

DIRECT_LOOKUP = 1 << 22
# Slots per key in a look-up table. Without a bound, each index of a few keys could take 16 MB.
SPARSEST = 64


@dataclass(frozen=True)
class Index:
    """Sorted, distinct, non-negative integers. A key's slot is its position; any other gets one past the end."""

    keys: Stored

    def __len__(self) -> int:
        return len(self.keys)

    def table(self) -> np.ndarray:
        """The slot of every integer, up to one past the last key."""
        slots = np.full(self.keys[-1] + 2, len(self), np.int32)
        slots[self.keys] = np.arange(len(self))
        return slots

    @cached_property
    def _slots(self) -> np.ndarray:
        return self.table()

    def find(self, queries: np.ndarray) -> np.ndarray:
        if not len(self):
            return np.zeros(len(queries), np.int64)
        if self.keys[-1] < min(DIRECT_LOOKUP, SPARSEST * len(self)):
            return self._slots.take(queries, mode="clip").astype(np.int64)
        slots = np.searchsorted(self.keys, queries)
        return np.where(self.keys.take(slots, mode="clip") == queries, slots, len(self))


class _LeanNumpy:
    """NumPy, less the Python wrappers around a few functions: for one live row they cost more than the arithmetic."""

    astype = staticmethod(np.ndarray.astype)
    reshape = staticmethod(np.ndarray.reshape)
    max = staticmethod(np.maximum.reduce)
    sum = staticmethod(np.add.reduce)

    @staticmethod
    def take(array: np.ndarray, indices: np.ndarray, axis: int = 0) -> np.ndarray:
        # NumPy's own would first copy the whole of a column-major array.
        return array[:, indices] if axis and not array.flags.c_contiguous else array.take(indices, axis)

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, getattr(np, name))
        return getattr(np, name)


class Backend:
    """NumPy's versions."""

    xp: Any = _LeanNumpy()

    def bounded(self, values: Tensor, limit: float) -> Tensor:
        """Within `limit` of zero. NaN stays NaN, which the Array API's `clip` leaves open. Overwrites `values`."""
        return np.minimum(np.maximum(values, -limit, out=values), limit, out=values)

    def filled(self, values: Tensor) -> Tensor:
        """With 0 for NaN. Overwrites `values`."""
        np.copyto(values, 0, where=np.isnan(values))
        return values

    def find(self, index: Index, queries: Tensor) -> Tensor:
        return index.find(queries)

    def characters(self, texts: Sequence[str], known: Index) -> tuple[Tensor, Tensor]:
        """The texts end to end, a space either side of each: every character's slot in `known`, and its row."""
        joined = "".join(f" {text} " for text in texts)
        points = np.frombuffer(joined.encode("utf-32-le", "replace"), np.uint32)
        lengths = np.fromiter(map(len, texts), np.int64, len(texts)) + 2
        return known.find(points), np.repeat(np.arange(len(texts)), lengths)

    def distinct(self, texts: Any) -> tuple[Any, Tensor]:
        """The texts without repeats, so that each is worked on once, and where each row's text went."""
        if isinstance(texts, list):
            return texts, np.arange(len(texts))
        import polars as pl

        values = texts.unique()
        return values.to_list(), texts.cast(pl.Enum(values)).to_physical().to_numpy()

    def lengths(self, texts: Any) -> Tensor:
        """In characters."""
        if isinstance(texts, list):
            return np.array([len(text) for text in texts])
        return texts.str.len_chars().to_numpy().astype(np.int64)

    def substrings(self, texts: Any, rows: Tensor, starts: Tensor, sizes: Tensor) -> Any:
        whole, spans = list(texts), zip(rows.tolist(), starts.tolist(), sizes.tolist(), strict=True)
        return [whole[row][start : start + size] for row, start, size in spans]

    def take(self, column: Any, rows: Tensor) -> Any:
        return [column[row] for row in rows] if isinstance(column, list) else column[rows]

    def ranges(self, counts: Tensor) -> tuple[Tensor, Tensor]:
        """Each row as many times as its count, and beside that, its repeats counted from 0."""
        rows = np.repeat(np.arange(len(counts)), counts)
        return rows, np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]

    def sum_by_row(self, values: Tensor, rows: Tensor, count: Tensor) -> Tensor:
        if values.ndim > 1:
            return np.stack([self.sum_by_row(column, rows, count) for column in values.T], axis=1)
        return np.bincount(rows, values, count).astype(values.dtype)

    def layout(self, rows: Tensor, count: Tensor) -> Tensor:
        """Each token's row, which is sorted, in the form that `bag` takes."""
        return np.searchsorted(rows, np.arange(count + 1))

    def bag(self, table: np.ndarray, tokens: Tokens) -> Tensor:
        """For each row, the weighted sum of its tokens' vectors."""
        return tokens.to_csr() @ table

    def count(self, column: Any) -> Tensor:
        return len(column)

    def no_numbers(self, column: Any) -> Tensor:
        """A float64 matrix as tall as `column`, with no columns."""
        return np.zeros((len(column), 0))


NUMPY = Backend()
