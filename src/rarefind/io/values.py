"""Python values, as JSON, workbooks and lists hold them -> a column of one type."""

import math
from collections.abc import Sequence, Set
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from types import NoneType
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from rarefind.errors import RarefindError

# The narrowest first.
_DTYPES: list[tuple[Any, pl.DataType]] = [
    (NoneType, pl.Null()),
    (bool, pl.Boolean()),
    (int, pl.Int64()),
    (int | float, pl.Float64()),
    (datetime, pl.Datetime("us")),
    (date, pl.Date()),
    (time, pl.Time()),
    (timedelta, pl.Duration("us")),
]


def series_of_values(values: Sequence[Any]) -> pl.Series:
    """Null wherever a library marks a value as missing. Values of several kinds become strings."""
    if not (types := set(map(type, values))) <= {str, float, bool, NoneType}:
        values = list(map(_builtin, values))
        types = set(map(type, values))
    elif float in types:
        values = [None if value != value else value for value in values]
        types = set(map(type, values))
    if {date, datetime} <= types:  # A workbook's times at midnight are plain dates.
        values = [datetime.combine(value, time()) if type(value) is date else value for value in values]
        types.remove(date)
    dtype = common_dtype(types)
    if dtype == pl.Datetime:
        zones = {value.tzinfo for value in values if value is not None}
        dtype = (len(zones) == 1 and datetime_dtype(zones.pop())) or pl.String()
    return typed_series(values, dtype)


def common_dtype(types: Set[type]) -> pl.DataType:
    fitting = (dtype for base, dtype in _DTYPES if all(issubclass(kind, base) for kind in types - {NoneType}))
    return next(fitting, pl.String())


def datetime_dtype(zone: Any) -> pl.Datetime | None:
    """None for a zone with no name, such as +05:30, which Polars cannot hold."""
    if zone is None:
        return pl.Datetime("us")
    name = "UTC" if zone is UTC else zone.key if isinstance(zone, ZoneInfo) else getattr(zone, "zone", None)  # pytz
    return pl.Datetime("us", name) if name else None


def typed_series(values: Sequence[Any], dtype: pl.DataType) -> pl.Series:
    if dtype != pl.String:
        return pl.Series(values, dtype=dtype, strict=dtype != pl.Float64)
    texts = [value if value is None or type(value) is str else _as_text(value) for value in values]
    try:
        return pl.Series(texts, dtype=pl.String)
    except UnicodeEncodeError:
        return pl.Series([text and valid_text(text) for text in texts], dtype=pl.String)


def valid_text(text: str) -> str:
    """With a replacement mark for each half of a surrogate pair, which is what a cut-off emoji leaves."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _builtin(value: Any) -> Any:
    if value is None or type(value) is str:
        return value
    if type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral) or isinstance(value, Decimal) and value.as_tuple().exponent == 0:
        return int(value) if abs(int(value)) < 2**63 else str(value)
    if isinstance(value, Real | Decimal):
        return None if math.isnan(value) else float(value)
    if isinstance(value, complex | np.complexfloating):
        raise RarefindError("Complex data not supported.")
    return value


def _as_text(value: object) -> str:
    if isinstance(value, float) and math.isfinite(value):
        # With an exponent, 2.345 cannot be taken for thousands.
        return str(int(value)) if value.is_integer() else repr(value) + "e0" * ("e" not in repr(value))
    if isinstance(value, datetime):
        return value.isoformat()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
