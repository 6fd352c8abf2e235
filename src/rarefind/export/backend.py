"""ONNX's versions of the few operations that the Array API lacks."""

from dataclasses import dataclass, replace

import ndonnx as ndx
import numpy as np
from ndonnx.extensions import static_map
from spox.opset.ai.onnx import v21 as op

from rarefind.arrays import Tensor
from rarefind.export.strings import Strings
from rarefind.features.backend import Backend, Index
from rarefind.features.tokens import Tokens


class OnnxBackend(Backend):
    xp = ndx

    def bounded(self, values: Tensor, limit: float) -> Tensor:
        return ndx.where(ndx.abs(values) > limit, ndx.sign(values) * limit, values)

    def filled(self, values: Tensor) -> Tensor:
        return ndx.where(ndx.isnan(values), 0.0, values)

    def find(self, index: Index, queries: Tensor) -> Tensor:
        return static_map(queries, {key: slot for slot, key in enumerate(index.keys.tolist())}, len(index))

    def characters(self, texts: Tensor, known: Index) -> tuple[Tensor, Tensor]:
        return texts.characters(known)

    def distinct(self, texts: Strings) -> tuple[Strings, Tensor]:
        return texts, ndx.arange(self.count(texts))

    def sum_by_row(self, values: Tensor, rows: Tensor, count: Tensor) -> Tensor:
        zeros = _zeros(count, values.shape[1:], values.dtype)
        places = ndx.broadcast_to(rows if values.ndim == 1 else rows[:, None], values.dynamic_shape)
        # Not ScatterND, whose threads race when rows repeat.
        arguments = (array.unwrap_spox() for array in (zeros, places, values))
        return ndx.asarray(op.scatter_elements(*arguments, axis=0, reduction="add"))

    def lengths(self, texts: Strings) -> Tensor:
        _, rows = texts.characters(Index(np.array([*map(ord, "\n\r ")])))
        return self.sum_by_row(ndx.ones_like(rows), rows, self.count(texts)) - 2

    def substrings(self, texts: Strings, rows: Tensor, starts: Tensor, sizes: Tensor) -> "Substrings":
        return Substrings(texts, rows, starts, sizes)

    def take(self, column: Tensor, rows: Tensor) -> Tensor:
        if isinstance(column, Strings):
            return replace(column, values=ndx.take(column.values, rows))
        return ndx.take(column, rows)

    def ranges(self, counts: Tensor) -> tuple[Tensor, Tensor]:
        rows, index = ndx.nonzero(ndx.arange(ndx.max(counts))[None, :] < counts[:, None])
        return rows, index

    def layout(self, rows: Tensor, count: Tensor) -> Tensor:
        return rows

    def bag(self, table: Tensor, tokens: Tokens) -> Tensor:
        vectors = ndx.take(table, tokens.ids, axis=0) * tokens.weights[:, None]
        return self.sum_by_row(vectors, tokens.layout, tokens.count)

    def count(self, column: "Strings | Substrings") -> Tensor:
        return (column.values if isinstance(column, Strings) else column.rows).dynamic_shape[0]

    def no_numbers(self, column: Strings) -> Tensor:
        return _zeros(self.count(column), (0,), ndx.float64)


@dataclass(frozen=True)
class Substrings:
    """ONNX cannot slice a string, so these are cut from its characters."""

    texts: Strings
    rows: Tensor
    starts: Tensor
    sizes: Tensor

    def characters(self, known: Index) -> tuple[Tensor, Tensor]:
        """As `Backend.characters`."""
        slots, rows = self.texts.characters(known)
        firsts = ndx.nonzero(rows != ndx.concat([ndx.asarray([-1]), rows])[:-1])[0]
        part, offset = OnnxBackend().ranges(self.sizes + 2)
        places = ndx.take(ndx.take(firsts, self.rows) + self.starts, part) + offset
        is_edge = (offset == 0) | (offset > ndx.take(self.sizes, part))
        return ndx.take(slots, ndx.where(is_edge, 0, places)), part  # The first slot is a space.


@dataclass(frozen=True)
class Matrix:
    """A layer's matrix. ndonnx's own product guards against empty operands, which is most of the time to export."""

    values: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __rmatmul__(self, left: Tensor) -> Tensor:
        if not self.values.size or left.dtype != ndx.float32:
            return left @ ndx.asarray(self.values)
        return ndx.asarray(op.matmul(left.unwrap_spox(), op.const(self.values)))


def _zeros(rows: Tensor, widths: tuple[int, ...], dtype: ndx.DType) -> Tensor:
    shape = ndx.concat([rows[None], ndx.asarray(np.array(widths, np.int64))])
    return ndx.broadcast_to(ndx.zeros((1, *widths), dtype=dtype), shape)
