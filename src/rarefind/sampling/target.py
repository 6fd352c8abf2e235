"""Where a table's labels and row weights come from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.columns.column import Column
from rarefind.columns.parsing import parse
from rarefind.columns.tags import are_packed, pack_flags, pack_separated
from rarefind.errors import RarefindError
from rarefind.io.table import Table
from rarefind.task import Task


class Labelled(NamedTuple):
    """A batch of rows."""

    piece: int  # the number of the table's piece that it is from
    start: int  # its first row's position in that piece
    raw: pl.DataFrame
    labels: pl.Series
    weights: np.ndarray


@dataclass(frozen=True)
class Target:
    """Each is a column's name, or else the values themselves, as the Python API gives them."""

    labels: str | pl.Series
    weights: str | np.ndarray | None = None
    separator: str | None = None  # between the tags in a cell
    tag_columns: tuple[str, ...] = ()

    @classmethod
    def for_task(cls, task: Task, labels: pl.Series | None = None, weights: np.ndarray | None = None) -> "Target":
        if labels is not None:
            return cls(labels, task.weight or weights, task.tags)
        return cls(task.target, task.weight or weights, task.tags, task.tag_columns)

    @property
    def name(self) -> str:
        return self.labels if isinstance(self.labels, str) else self.labels.name

    @property
    def columns(self) -> list[str]:
        return [source for source in (*(self.tag_columns or [self.labels]), self.weights) if isinstance(source, str)]

    def batches(self, piece: Table, columns: Sequence[str]) -> Iterator[Labelled]:
        start = 0
        for raw in filter(len, piece.batches(list(dict.fromkeys([*columns, *self.columns])))):
            yield Labelled(piece.number, start, raw, *self.of(raw, start))
            start += raw.height

    def of(self, raw: pl.DataFrame, start: int) -> tuple[pl.Series, np.ndarray]:
        span = slice(start, start + raw.height)
        if self.tag_columns:
            labels = pack_flags([raw[name] for name in self.tag_columns])
        else:
            labels = raw[self.labels] if isinstance(self.labels, str) else self.labels[span]
        if self.separator and not are_packed(labels) and not self.tag_columns:
            labels = pack_separated(labels, self.separator)
        if self.weights is None:
            return labels, np.ones(raw.height)
        if isinstance(self.weights, str):
            weights = np.asarray(parse(raw, [Column(self.weights, "number")], Counter())[self.weights])
        else:
            weights = self.weights[span]
        if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
            name = repr(self.weights) if isinstance(self.weights, str) else "sample_weight"
            raise RarefindError(
                f"A weight must be a number, 0 or more. In {name}, row {start + bad.argmax() + 1} is not."
            )
        return labels, weights
