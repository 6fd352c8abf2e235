"""Time zones. Batches hold seconds since 1970 in UTC, and a column's zone turns them into wall-clock time and back.

A zone is "" for UTC, a fixed offset such as "+09:00", or a name such as "America/New_York".
"""

import re
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from rarefind.arrays import Tensor
from rarefind.durations import DAY
from rarefind.errors import RarefindError

# Where two places share an abbreviation, the wall-clock time still comes out as written.
_HOURS_AHEAD = {
    -10: "hst", -9: "akst", -8: "akdt pst", -7: "pdt mst", -6: "mdt cst", -5: "cdt est", -4: "edt ast", -3: "adt",
    0: "z utc gmt wet", 1: "west bst cet", 2: "cest eet", 3: "eest msk", 5.5: "ist", 8: "sgt hkt", 9: "jst kst",
    10: "aest", 11: "aedt", 12: "nzst", 13: "nzdt",
}  # fmt: skip
ABBREVIATIONS = {name: float(hours) for hours, names in _HOURS_AHEAD.items() for name in names.split()}
_WITH_SUMMER_TIME = (
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Anchorage", "Halifax")),
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
)


def wall_clock(xp: Any, seconds: Tensor, zone: str) -> Tensor:
    """What clocks in the zone showed, as seconds since 1970. `xp` is any Array API namespace."""
    if not zone:
        return seconds
    changes, offsets = _transitions(zone)
    if not len(changes):
        return seconds + float(offsets[0])
    known = xp.where(xp.isnan(seconds), xp.zeros_like(seconds), seconds)
    return seconds + xp.take(xp.asarray(offsets), xp.searchsorted(xp.asarray(changes), known, side="right"))


def from_wall_clock(seconds: np.ndarray, zone: str) -> np.ndarray:
    """The inverse of `wall_clock`. The offset depends on the answer, so a first estimate looks it up."""
    if not zone:
        return seconds
    estimate = seconds - (wall_clock(np, seconds, zone) - seconds)
    return seconds - np.round(wall_clock(np, estimate, zone) - estimate)


def zone_of(seconds: np.ndarray, offsets: np.ndarray) -> str:
    """The zone that explains nearly all the offsets written beside these times, or else UTC."""
    stated = ~np.isnan(seconds + offsets)
    if stated.sum() <= len(stated) / 2:
        return ""
    seconds, offsets = seconds[stated], offsets[stated]
    hours, minutes = divmod(int(abs(usual := np.quantile(offsets, 0.5, method="lower"))) // 60, 60)
    fixed = f"{'-' if usual < 0 else '+'}{hours:02}:{minutes:02}" if usual else ""

    def agreement(zone: str) -> float:
        return float(np.mean(abs(wall_clock(np, seconds, zone) - seconds - offsets) < 1))

    best = fixed if agreement(fixed) == 1 else max((fixed, *_WITH_SUMMER_TIME), key=agreement)
    return best if agreement(best) >= 0.9 else ""


@cache
def _transitions(zone: str) -> tuple[np.ndarray, np.ndarray]:
    """When the zone's offset changes between 1970 and 2100, and the offsets before, between and after."""
    if fixed := re.fullmatch(r"([+-])(\d\d):(\d\d)", zone):
        return np.empty(0), np.array([float(f"{fixed[1]}60") * (60 * int(fixed[2]) + int(fixed[3]))])
    days = np.arange(130 * 365) * DAY
    changing = days[:-1][np.diff(_offsets_at(days, zone)) != 0]
    quarter_hours = np.r_[0, (changing[:, None] + np.arange(900, 86_401, 900)).ravel()]
    offsets = _offsets_at(quarter_hours, zone)
    changed = np.diff(offsets, prepend=np.nan) != 0
    return quarter_hours[changed][1:].astype(float), offsets[changed]


def _offsets_at(seconds: np.ndarray, zone: str) -> np.ndarray:
    try:
        local = pl.Series(seconds * 1000).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone)
    except pl.exceptions.PolarsError:
        raise RarefindError(f"There is no time zone {zone!r}.") from None
    return local.dt.replace_time_zone(None).dt.epoch("ms").to_numpy() / 1000 - seconds
