"""Lengths of time, and times of day, as seconds: 27:10:00, 3:10 pm, 1 day, 3:10:00, PT3H10M, 3h 10m."""

import numpy as np
import polars as pl

from rarefind.columns.cells import floats, folded, mostly

_SECONDS_IN = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1, "millisecond": 0.001}
# Python and pandas write an hour ago as "-1 day, 23:00:00", so there the sign belongs to the days alone.
_CLOCK = (
    r"^(?:(?<day>-?\d+)(?: days?,? \+?|\.)|(?<minus>-))?(?<hour>\d+):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-5]\d(?:\.\d+)?))?(?: ?(?<half>[ap])\.?m\.?)?$"
)
_UNITS = {"day": "d|days?", "hour": "h|hrs?|hours?", "minute": "m|mins?|minutes?", "second": "s|secs?|seconds?"}
_WITH_UNITS = "^(?<minus>-)?p?{}$".format(
    "".join(
        rf"(?:[t, ]*(?<{field}>\d+(?:\.\d+)?) ?(?:{names}))?"
        for field, names in (_UNITS | {"millisecond": "ms"}).items()
    )
)


def duration_seconds(cells: pl.Series) -> np.ndarray:
    """NaN where missing or unreadable."""
    text = folded(cells)
    return np.fmax(_total_seconds(text, _CLOCK), _total_seconds(text, _WITH_UNITS))


def are_durations(text: pl.Series) -> bool:
    """For folded cells."""
    return mostly(text.str.contains(r":|[a-z]$")) and mostly(~np.isnan(duration_seconds(text)))


def hour_of_24(hour: np.ndarray, half: pl.Series) -> np.ndarray:
    """`half` is "a", "p" or null."""
    return np.where(half.is_null(), hour, hour % 12 + 12 * half.eq_missing("p").to_numpy())


def _total_seconds(text: pl.Series, pattern: str) -> np.ndarray:
    match = text.str.extract_groups(pattern).struct.unnest()
    amounts = {field: floats(match[field]) for field in _SECONDS_IN if field in match}
    if "half" in match:
        amounts["hour"] = hour_of_24(amounts["hour"], match["half"])
    seconds = np.array([amount * _SECONDS_IN[field] for field, amount in amounts.items()])
    sign = np.where(match["minus"].is_null(), 1, -1)
    return np.where(np.isnan(seconds).all(axis=0), np.nan, sign * np.nansum(seconds, axis=0))
