"""Labels, weights and single rows, in the forms that Python callers pass them."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.tags import pack_flags, packed
from rarefind.errors import RarefindError
from rarefind.io.frames import series_of
from rarefind.io.nested import LISTS
from rarefind.io.table import Table

PLAIN_VALUES = {str, float, int, bool, type(None)}


def labels_of(y: Any, table: Table, X: Any = None, tags: Sequence[str] = ()) -> pl.Series:
    """`tags` are a fitted model's, which name the columns of a bare matrix."""
    if y is None:
        raise RarefindError("Classifier requires y to be passed, but the target y is None.")
    from sklearn.exceptions import DataConversionWarning

    if (
        hasattr(X, "iloc")
        and hasattr(y, "iloc")
        and not X.index.equals(y.index)
        and X.index.sort_values().equals(y.index.sort_values())
    ):
        message = "X and y have the same index in another order, and rows are matched by position. Pass y.loc[X.index]."
        warnings.warn(message, stacklevel=4)
    name = getattr(y, "name", None)
    if (cells := _packed_tags(y, tags)) is not None:
        y = cells
    if not isinstance(y, pl.Series) and getattr(y, "ndim", None) != 1:
        y = np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)
        if y.ndim == 2 and y.shape[1] == 1:
            warnings.warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 3)
            y = y[:, 0]
        if y.ndim != 1:
            raise RarefindError(f"y should be a 1d array with one label per row, not of shape {y.shape}.")
    labels = series_of(y)
    if len(labels) != (rows := _count_rows(table)):
        raise RarefindError(f"X has {rows} rows, and y has {len(labels)}: inconsistent numbers of samples.")
    if labels.dtype.is_float() and labels.is_infinite().any():
        raise RarefindError("Input y contains infinity, which cannot be a label.")
    return labels.alias(name if isinstance(name, str) and name else "y")


def tag_names(y: Any) -> tuple[str, ...]:
    """The columns of a matrix or frame of 0 and 1, with one for each tag. For any other `y`, none."""
    if isinstance(y, list | tuple) and y and all(isinstance(row, LISTS) and len(row) == len(y[0]) for row in y):
        y = np.array(y, object)
        y = y if np.isin(y, (0, 1)).all() else None
    shape: Any = getattr(y, "shape", ())
    if len(shape) != 2 or shape[1] < 2:
        return ()
    return tuple(map(str, getattr(y, "columns", range(shape[1]))))


def _packed_tags(y: Any, tags: Sequence[str]) -> pl.Series | None:
    if names := tag_names(y):
        if tags and not hasattr(y, "columns"):
            if len(names) != len(tags):
                raise RarefindError(f"y has {len(names)} columns, and the model has {len(tags)} tags.")
            names = tuple(tags)
        cells = y.toarray() if hasattr(y, "toarray") else np.asarray(y)
        return pack_flags([series_of(column).alias(name) for column, name in zip(cells.T, names, strict=True)])
    is_flat = (
        getattr(y, "ndim", 1) != 1
        or not hasattr(y, "__len__")
        or str(getattr(y, "dtype", "object"))[:4].lower() not in ("obje", "list", "arra", "larg")
    )
    rows = [] if is_flat else y.to_list() if hasattr(y, "to_list") else list(y)
    lengths = {len(row) for row in rows if isinstance(row, (*LISTS, set, frozenset))}
    if lengths <= {1}:  # A column vector holds one label for each row.
        return None
    return pl.Series(
        [packed(row) if isinstance(row, (*LISTS, set, frozenset)) else None for row in rows], dtype=pl.String
    )


def weights_of(sample_weight: Any, table: Table) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights, rows = np.asarray(sample_weight, np.float64), _count_rows(table)
    if weights.shape not in ((), (rows,)):
        raise RarefindError(f"sample_weight needs one value for each of {rows} rows, and has shape {weights.shape}.")
    return np.broadcast_to(weights, rows).copy()


def _count_rows(table: Table) -> int:
    return table.rows or sum(batch.height for batch in table.batches([]))


def single_row(X: Any) -> Mapping[str, Any] | None:
    """X as one row of named values, if it is one: a frame's machinery costs more than scoring it."""
    if isinstance(X, list) and len(X) == 1:
        X = X[0]
    elif isinstance(X, pl.DataFrame) and X.height == 1:
        X = X.row(0, named=True)
    elif hasattr(X, "iloc") and X.ndim == 2 and len(X) == 1:
        row = dict(zip(X.columns.tolist(), X.to_numpy(object)[0].tolist(), strict=True))
        return (
            row if all(isinstance(name, str) for name in row) and set(map(type, row.values())) <= PLAIN_VALUES else None
        )
    if not isinstance(X, Mapping):
        return None
    plain = set(map(type, X.values())) <= PLAIN_VALUES
    return X if plain or all(np.ndim(value) == 0 and not isinstance(value, Mapping) for value in X.values()) else None
