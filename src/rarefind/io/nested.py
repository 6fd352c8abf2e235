"""Nested values -> plain columns, alike in every format.

A record's fields become columns such as user.age, and a list of numbers becomes vector.0, vector.1 and so on. Any other
list becomes its items joined by spaces, and so does one that is `expected` under its own name.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.cells import fold, unnamed
from rarefind.columns.tags import packed
from rarefind.io.part import check_width
from rarefind.io.values import typed_series
from rarefind.limits import MAX_JSON_DEPTH

LISTS = (list, tuple, np.ndarray)
_PERIODS = {"Y-DEC": "Y", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s"}  # pandas' names, and NumPy's


class TargetName(str):
    """Among the expected names, the target's. A list under it is a row's tags."""


def _is_target(name: object, expected: Collection[str]) -> bool:
    return any(isinstance(other, TargetName) and fold(other) == fold(str(name)) for other in expected)


def flatten_record(record: Mapping[Any, Any], expected: Collection[str] = (), depth: int = 1) -> dict[str, Any]:
    if depth > MAX_JSON_DEPTH:
        raise RecursionError
    flat: dict[str, Any] = {}
    for name, value in record.items():
        if isinstance(value, LISTS) and _is_target(name, expected):
            value = packed(value)
        elif isinstance(value, LISTS):
            is_vector = name not in expected and _are_numbers(value)
            value = dict(enumerate(value)) if is_vector else _joined(value)
        if isinstance(value, Mapping):
            flat |= flatten_record({f"{name}.{key}": item for key, item in value.items()}, expected, depth + 1)
        else:
            flat[str(name)] = value
    return flat


def flatten_series(name: str, cells: pl.Series, expected: Collection[str] = ()) -> Iterator[tuple[str, pl.Series]]:
    """A list of numbers gives as many columns as the longest among these cells has items."""
    cells = unnamed(cells)
    if isinstance(cells.dtype, pl.BaseExtension):
        yield from flatten_series(name, _stored(cells, cells.dtype), expected)
    elif cells.dtype == pl.Struct:
        for field in cells.struct.unnest():
            yield from flatten_series(f"{name}.{field.name}", field, expected)
    elif cells.dtype == pl.Array:
        yield from flatten_series(name, cells.arr.to_list(), expected)
    elif not cells.dtype.is_nested():
        yield name, cells
    elif not isinstance(cells.dtype, pl.List):  # A map. Its keys are data, and may be too many to be columns.
        yield name, typed_series([_joined(list((pairs or {}).items())) for pairs in cells.to_list()], pl.String())
    elif _is_target(name, expected):
        yield name, pl.Series([None if tags is None else packed(tags) for tags in cells.to_list()], dtype=pl.String)
    elif cells.dtype.inner.is_numeric() and name not in expected:
        check_width(f"The list {name!r}", longest := int(cells.list.len().fill_null(0).to_numpy().max(initial=1)))
        yield from ((f"{name}.{place}", cells.list.get(place, null_on_oob=True)) for place in range(longest))
    else:
        yield name, typed_series(list(map(_joined, cells.to_list())), pl.String())


def missing_items(names: Collection[str], expected: Collection[str]) -> list[str]:
    """The expected columns that are absent only because every list here is shorter than the longest in training."""
    return [name for name in expected if name not in names and re.sub(r"\.\d+$", ".0", name) in names]


def _stored(cells: pl.Series, dtype: pl.BaseExtension) -> pl.Series:
    """The values behind one of Arrow's extension types. A pandas period is stored as a count since 1970."""
    stored = cells.ext.storage()
    if dtype.ext_name() == "pandas.period" and (unit := _PERIODS.get(json.loads(dtype.ext_metadata() or "")["freq"])):
        starts = stored.fill_null(0).to_numpy().astype(f"M8[{unit}]").astype("M8[us]")
        return pl.Series(starts).set(stored.is_null(), None)
    return stored


def _are_numbers(items: Any) -> bool:
    types = set(map(type, items)) - {type(None)}
    return bool(types) and all(issubclass(kind, Real) and kind is not bool for kind in types)


def _joined(value: Any) -> str | None:
    if not isinstance(value, (*LISTS, Mapping)):
        return None if value is None else str(value)
    return " ".join(filter(None, map(_joined, value.values() if isinstance(value, Mapping) else value))) or None
