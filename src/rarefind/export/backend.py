"""ONNX's versions of the few operations that the Array API lacks."""

from dataclasses import dataclass

import ndonnx as ndx
import numpy as np
from ndonnx.extensions import static_map
from spox.opset.ai.onnx import v21 as op

from rarefind.arrays import Tensor
from rarefind.export.strings import Strings
from rarefind.features.backend import Backend, Index


class OnnxBackend(Backend):
    xp = ndx

    def bounded(self, values: Tensor, limit: float) -> Tensor:
        return ndx.where(ndx.abs(values) > limit, ndx.sign(values) * limit, values)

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

    def bag(self, table: Tensor, ids: Tensor, weights: Tensor, rows: Tensor, count: Tensor) -> Tensor:
        return self.sum_by_row(ndx.take(table, ids, axis=0) * weights[:, None], rows, count)

    def count(self, column: Strings) -> Tensor:
        return column.values.dynamic_shape[0]

    def no_numbers(self, column: Strings) -> Tensor:
        return _zeros(self.count(column), (0,), ndx.float64)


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
