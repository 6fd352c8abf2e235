"""The frames, arrays and rows of any library -> Polars.

Some messages use scikit-learn's wording, which its users and checks expect.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np
import polars as pl

from rarefind.errors import RarefindError
from rarefind.io.frame_part import FramePart, allow_offset_zones
from rarefind.io.header import column_names
from rarefind.io.nested import LISTS, flatten_record
from rarefind.io.part import check_width
from rarefind.io.values import datetime_dtype, series_of_values


def part_of(X: Any, expect: Sequence[str] = ()) -> FramePart:
    if isinstance(X, pl.LazyFrame):
        return FramePart(X, expect=expect)
    if hasattr(X, "tocsr") or hasattr(X, "todense"):
        raise TypeError(
            "Sparse input is not supported: pass a dense array, as from X.toarray(), or the texts themselves."
        )
    if isinstance(X, Iterator) and not _is_arrow(X):
        X = list(X)
    if (columns := _named_columns(X, expect)) is None:
        return _from_array(X)
    if {name for name, _ in columns} == set(range(len(columns))):  # pandas names a frame's columns by position.
        return _assembled(sorted(columns, key=lambda column: column[0]), named=False)
    return _assembled(columns, named=True, expect=expect)


def series_of(values: Any) -> pl.Series:
    """One column from any library's series or array, or from a list. Its values keep their own type."""
    if isinstance(values, pl.Series):
        return series_of_values(values.to_list()) if values.dtype == pl.Object else values
    if isinstance(values, list | tuple):
        return series_of_values(values)
    if hasattr(values, "iloc"):
        if (zone := getattr(values.dtype, "tz", None)) and (dtype := datetime_dtype(zone)):
            return series_of(values.dt.tz_convert(None)).dt.convert_time_zone(str(dtype.time_zone))
        if not isinstance(values.dtype, np.dtype):
            return series_of_values(values.astype(object).tolist())
    elif _is_arrow(values):
        return pl.Series(values)
    if isinstance(values, np.ma.MaskedArray):
        return series_of(values.data).clone().scatter(np.flatnonzero(np.ma.getmaskarray(values)), None)
    array = np.asarray(values)
    if array.dtype.kind in "mM":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind in "biuf":
        wide = array.dtype.kind == "f" and array.itemsize != 4
        return pl.Series(np.ascontiguousarray(array, np.float64 if wide else array.dtype.newbyteorder("=")))
    return series_of_values(array.tolist())


def _named_columns(X: Any, expect: Sequence[str]) -> list[tuple[Any, Any]] | None:
    """Each column with its name, or None if X carries no names."""
    if hasattr(X, "iloc") and X.ndim == 2:
        wanted = [name for name in X.index.names if name in expect and name not in X.columns]
        return list((X.reset_index(wanted) if wanted else X).items())
    if isinstance(X, Mapping) and all(map(_is_column, X.values())):
        return list(X.items())
    if isinstance(X, np.ndarray | np.void) and X.dtype.names:
        return [(name, np.atleast_1d(X[name])) for name in X.dtype.names]
    if isinstance(X, pl.Series) and X.dtype == pl.Struct:
        X = X.struct.unnest()
    if _is_arrow(X) and (hasattr(X, "schema") or hasattr(X, "columns")):
        if not isinstance(X, pl.DataFrame):
            allow_offset_zones(str(getattr(X, "schema", "")))
        try:
            return [(cells.name, cells) for cells in pl.DataFrame(_without_wide_decimals(X))]
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise RarefindError(f"Cannot read X: {error}") from error
    if hasattr(X, "iloc") and not _is_row(X, expect):
        X = np.asarray(X)
    rows = X if type(X) in (list, tuple) or isinstance(X, np.ndarray) and X.ndim == 1 else [X]
    if not len(rows) or _record(rows[0]) is None:
        return None
    records = [record for record in map(_record, rows) if record is not None]
    if len(records) < len(rows):
        raise RarefindError("Some rows of X carry the names of their columns, and others do not.")
    names = dict.fromkeys(name for record in records for name in record)
    return [(name, [record.get(name) for record in records]) for name in names]


def _without_wide_decimals(table: Any) -> Any:
    """Polars cannot take pyarrow's decimal256."""
    for place, field in enumerate(table.schema if hasattr(table, "set_column") else ()):
        if str(field.type).startswith("decimal256"):
            table = table.set_column(place, field.name, table[place].cast("string").cast("float64"))
    return table


def _record(row: Any) -> Mapping[Any, Any] | None:
    if isinstance(row, Mapping):
        return row
    if names := getattr(row, "_fields", None) or isinstance(row, np.void) and row.dtype.names:
        return dict(zip(names, row, strict=True))
    if is_dataclass(row) and not isinstance(row, type):
        return asdict(row)
    return dict(row) if hasattr(row, "keys") else None  # A pandas series, or a database's row.


def _is_row(series: Any, expect: Sequence[str]) -> bool:
    """Whether a pandas series is one row, with names as its index, and not a column of texts."""
    if not all(isinstance(name, str) for name in series.index):
        return False
    has_numbers = any(isinstance(value, int | float) for value in series.dropna())
    return has_numbers or any(name in series.index for name in expect)


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _is_arrow(X: Any) -> bool:
    return hasattr(X, "__arrow_c_stream__") or hasattr(X, "__arrow_c_array__")


def _column(cells: Any) -> pl.Series:
    is_category = str(getattr(cells, "dtype", "")) == "category"
    return series_of(cells).cast(pl.String).cast(pl.Categorical) if is_category else series_of(cells)


def _flat_columns(name: str, cells: Any, expect: Sequence[str]) -> dict[str, pl.Series]:
    if not _holds_nested(cells):
        return {name: _column(cells)}
    expected = set(expect)
    rows = [flatten_record({name: cell}, expected) for cell in cells]
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: series_of_values([row.get(key) for row in rows]) for key in keys}


def _holds_nested(cells: Any) -> bool:
    """Whether lists or records are among the Python objects of a column."""
    if isinstance(cells, pl.Series):
        return False
    if getattr(cells, "ndim", 1) > 1:
        return True
    dtype = getattr(cells, "dtype", None)
    are_objects = getattr(dtype, "kind", "") in ("O", "V") and str(dtype) not in ("str", "string", "category")
    if not (are_objects or isinstance(cells, list | tuple)):
        return False
    return any(issubclass(kind, (*LISTS, Mapping)) for kind in set(map(type, cells)))


def _from_array(X: Any) -> FramePart:
    if X is None or isinstance(X, str | bytes) or hasattr(X, "__fspath__"):
        raise RarefindError(f"X must be a data frame, an array or a list of texts, not {type(X).__name__}.")
    # As objects, so that a list's numbers are not turned into strings, nor its texts padded to the longest.
    array = np.array(X, dtype=object) if isinstance(X, list | tuple) else X if np.ma.isMA(X) else np.asarray(X)
    if array.ndim == 1 and array.size:
        if any(isinstance(row, LISTS) for row in array[:100]):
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
    return _assembled(list(enumerate(array.T)), named=False)


def _assembled(columns: list[tuple[Any, Any]], named: bool, expect: Sequence[str] = ()) -> FramePart:
    if len({len(cells) for _, cells in columns}) > 1:
        raise RarefindError("The columns of X differ in length.")
    _check_shape((len(columns[0][1]) if columns else 1, len(columns)))
    flat = [
        _flat_columns(str(name), cells, expect) if named else {f"x{name}": _column(cells)} for name, cells in columns
    ]
    names = column_names(name for group in flat for name in group)
    series = [cells for group in flat for cells in group.values()]
    return FramePart(pl.DataFrame(dict(zip(names, series, strict=True))), named, expect=expect)


def _check_shape(shape: tuple[int, ...]) -> None:
    for size, what in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise RarefindError(f"Found array with 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
    check_width("X", shape[1])
