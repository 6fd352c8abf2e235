"""Typed rows: what every reader gives, and what every model takes."""

from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.cells import unnamed


class Batch(dict[str, Any]):
    """Column name to values. Numbers and dates are float64 arrays with NaN for missing; categories and texts are
    string series with "" for missing, or lists for a single live row.
    """

    @property
    def height(self) -> int:
        return len(next(iter(self.values()), ()))

    def take(self, rows: np.ndarray | slice) -> "Batch":
        return Batch({name: values[rows] for name, values in self.items()})

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame([pl.Series(name, values) for name, values in self.items()])

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> "Batch":
        return cls({cells.name: unnamed(cells) if cells.dtype == pl.String else cells.to_numpy() for cells in frame})
