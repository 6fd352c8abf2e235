"""Where a table's labels and row weights come from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from rarefind.columns.column import Column
from rarefind.columns.parsing import parse
from rarefind.errors import RarefindError
from rarefind.io.part import Part

Labelled = Iterator[tuple[int, pl.DataFrame, pl.Series, np.ndarray]]


@dataclass(frozen=True)
class Target:
    """Each is a column's name, or else the values themselves, as the Python API gives them."""

    labels: str | pl.Series
    weights: str | np.ndarray | None = None

    @property
    def name(self) -> str:
        return self.labels if isinstance(self.labels, str) else self.labels.name

    @property
    def columns(self) -> list[str]:
        return [source for source in (self.labels, self.weights) if isinstance(source, str)]

    def batches(self, part: Part, columns: Sequence[str]) -> Labelled:
        """Each batch's first row number, raw cells, labels and weights."""
        start = 0
        for raw in part.batches(list(dict.fromkeys([*columns, *self.columns]))):
            yield start, raw, *self.of(raw, start)
            start += raw.height

    def of(self, raw: pl.DataFrame, start: int) -> tuple[pl.Series, np.ndarray]:
        span = slice(start, start + raw.height)
        labels = raw[self.labels] if isinstance(self.labels, str) else self.labels[span]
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
