"""Tables that are already in memory. Some messages use scikit-learn's wording, which its users and checks expect."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from rarefind.errors import RarefindError
from rarefind.io.header import column_names
from rarefind.io.part import Part, batch_rows, check_width

_NAME = "X"


class FramePart(Part):
    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, named: bool = True, name: str = _NAME) -> None:
        schema = frame.collect_schema()
        given = schema.names()
        super().__init__(name, column_names(given), named, schema.dtypes())
        self._frame = frame if given == self.columns else frame.rename(dict(zip(given, self.columns, strict=True)))

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        rows = batch_rows(len(columns))
        if isinstance(self._frame, pl.DataFrame):
            return self._frame.iter_slices(rows)
        places = {name: place for place, name in enumerate(self.columns)}
        return iter(self._frame.select(pl.nth([places[name] for name in columns])).collect_batches(chunk_size=rows))


def part_of(X: Any) -> FramePart:
    if isinstance(X, pl.LazyFrame):
        return FramePart(X)
    if hasattr(X, "tocsr") or hasattr(X, "todense"):
        raise TypeError(
            "Sparse input is not supported: pass a dense array, as from X.toarray(), or the texts themselves."
        )
    if isinstance(X, pl.DataFrame):
        _check_shape(X.shape)
        objects = [_from_objects(cells.to_list()).alias(cells.name) for cells in X if cells.dtype == pl.Object]
        return FramePart(X.with_columns(objects) if objects else X)
    if hasattr(X, "iloc") and X.ndim == 2:
        _check_shape(X.shape)
        named = all(isinstance(name, str) for name in X.columns)
        return _assembled([series_of(cells) for _, cells in X.items()], list(X.columns) if named else None)
    if isinstance(X, Mapping):
        return _assembled([series_of(cells) for cells in X.values()], list(X))
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        names = list(dict.fromkeys(name for row in X for name in row))
        return _assembled([_from_objects([row.get(name) for row in X]) for name in names], names)
    return _from_array(X)


def series_of(values: Any) -> pl.Series:
    """One column from a Polars or pandas series, an array or a list, with None, NaN among objects and NA as null."""
    if isinstance(values, pl.Series):
        return _from_objects(values.to_list()) if values.dtype == pl.Object else values
    if hasattr(values, "iloc"):
        return _from_pandas(values)
    if isinstance(values, list | tuple):
        return _from_objects(values)
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise RarefindError("Complex data not supported.")
    if array.dtype.kind in "mM":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind in "biuf":
        wide = array.dtype.kind == "f" and array.itemsize != 4
        return pl.Series(np.ascontiguousarray(array, np.float64 if wide else array.dtype.newbyteorder("=")))
    return _from_objects(array.tolist())


def _from_array(X: Any) -> FramePart:
    if X is None or isinstance(X, str | bytes) or hasattr(X, "__fspath__"):
        raise RarefindError(f"X must be a data frame, an array or a list of texts, not {type(X).__name__}.")
    # As objects, so that a list's numbers are not turned into strings, nor its texts padded to the longest.
    array = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    if array.ndim == 1 and array.size:
        if any(isinstance(row, list | tuple | np.ndarray) for row in array[:100]):
            raise RarefindError("The rows of X differ in length.")
        if (cells := series_of(array)).dtype in (pl.String, pl.Null):
            return FramePart(cells.cast(pl.String).to_frame("text"), named=False)
    if array.shape == (0,):
        _check_shape((0, 1))
    if array.ndim != 2:
        raise RarefindError(
            f"Expected a 2D array or a list of texts, got a {array.ndim}D array instead. Reshape your data with "
            "array.reshape(-1, 1) if it has a single feature, or array.reshape(1, -1) if it is a single sample."
        )
    _check_shape(array.shape)
    return _assembled([series_of(cells) for cells in array.T], None)


def _from_pandas(cells: Any) -> pl.Series:
    if getattr(cells.dtype, "tz", None) is not None:
        cells = cells.dt.tz_convert("UTC").dt.tz_localize(None)
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind != "O":
        return series_of(cells.to_numpy())
    values = _from_objects(cells.astype(object).to_numpy(na_value=None, copy=True).tolist())
    return values.cast(pl.String).cast(pl.Categorical) if cells.dtype.name == "category" else values


def _from_objects(values: Sequence[Any]) -> pl.Series:
    if set(map(type, values)) <= {str, type(None)} and any(values):
        return pl.Series(values, dtype=pl.String)
    values = [
        None if _is_missing(value) else value.item() if isinstance(value, np.generic) else value for value in values
    ]
    kinds = set(map(type, values)) - {type(None)}
    if complex in kinds:
        raise RarefindError("Complex data not supported.")
    if kinds <= {bool} or kinds == {int} and all(value is None or abs(value) < 2**63 for value in values):
        return pl.Series(values)
    if kinds != {int} and all(issubclass(kind, Real | Decimal) for kind in kinds):
        return pl.Series([None if value is None else float(value) for value in values], dtype=pl.Float64)
    if kinds == {date}:
        return pl.Series(values)
    return pl.Series([None if value is None else _as_text(value) for value in values], dtype=pl.String)


def _as_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _is_missing(value: object) -> bool:
    return isinstance(value, float | np.floating) and math.isnan(value) or type(value).__name__ in ("NAType", "NaTType")


def _assembled(columns: list[pl.Series], names: list[Any] | None) -> FramePart:
    if len({len(cells) for cells in columns}) > 1:
        raise RarefindError("The columns of X differ in length.")
    _check_shape((len(columns[0]) if columns else 1, len(columns)))
    unique = [f"x{place}" for place in range(len(columns))] if names is None else column_names(names)
    return FramePart(pl.DataFrame(dict(zip(unique, columns, strict=True))), named=names is not None)


def _check_shape(shape: tuple[int, ...]) -> None:
    for size, what in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise RarefindError(f"Found array with 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
    check_width(_NAME, shape[1])
