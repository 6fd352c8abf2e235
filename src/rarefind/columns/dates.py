"""Dates and times in their usual spellings, as seconds since 1970. A time with no zone counts as UTC."""

from collections import Counter

import numpy as np
import polars as pl

from rarefind.columns.cells import distinct, floats, folded

DAY = 86_400
_SPREADSHEET_1970 = 25_569
_LAST_SHORT_YEAR = 35  # 35 is 2035, and 36 is 1936.
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: n for n, name in enumerate(_MONTHS.split(), 1) for size in range(3, len(name) + 1)}
_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f%#z")

_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
_CLOCK = r"(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?\s*(?<half>[ap])?(?:\.?m\.?)?"
_ZONE = r"(?:z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?"
_TIME = rf"(?:t|,?\s+(?:at )?|:){_CLOCK}\s*{_ZONE}"

# A layout is a pattern in which each capital letter stands for a field, and _ for any separator.
_FIELDS = {
    "Y": r"(?<year>\d{4})",
    "S": r"(?<year>\d\d)",
    "M": r"(?<month>\d\d?)",
    "N": r"(?<month>[a-z]{3,9})\.?",
    "D": r"(?<day>\d\d?)(?:st|nd|rd|th)?",
    "_": r"(?:[-/.,年년月월]\s?|\s)",
}
_UNAMBIGUOUS = (
    *("Y_M_D", "Y_N_D", "D_N_Y", "D_N_S", "N_D_Y", "N_D_S"),
    *(r"D\. ?M\. ?Y", r"(?<day>\d\d)\.(?<month>\d\d)\.S"),  # Dots put the day first, but 1.2.10 is a version.
    *("Y_N", "N_Y", "M[-/ ]Y", "Y[/ 年년] ?M", r"Y-(?<month>\d\d)"),  # Months, but not 3.2024 or the range 2024-5.
)
_BY_DAY_FIRST = {True: ("D_M_Y", "D_M[-/]S"), False: ("M_D_Y", "M_D[-/]S")}


class Dates:
    """Cells read both ways, before it is known whether the day or the month comes first."""

    def __init__(self, cells: pl.Series) -> None:
        self.text = folded(cells)
        days, places = distinct(self.text.str.replace(_WEEKDAY, "").str.replace(_TIME, ""))
        unambiguous, time = _read_days(days, _UNAMBIGUOUS), _time_of_day(self.text)
        self._seconds = {
            day_first: np.where(np.isnan(unambiguous), _read_days(days, layouts), unambiguous)[places] * DAY + time
            for day_first, layouts in _BY_DAY_FIRST.items()
        }

    def votes(self) -> Counter[bool | None]:
        """How many cells read only day first (True), only month first (False), or differently each way (None)."""
        day, month = self._seconds[True], self._seconds[False]
        voters = {True: ~np.isnan(day) & np.isnan(month), False: np.isnan(day) & ~np.isnan(month)}
        return Counter({vote: int(cells.sum()) for vote, cells in (voters | {None: abs(day - month) > 0}).items()})

    def values(self, day_first: bool | None) -> np.ndarray:
        """NaN where missing or unreadable. With no order given, that includes the cells that need one."""
        if day_first is not None:
            return self._seconds[day_first]
        day, month = self._seconds.values()
        return np.where(abs(day - month) > 0, np.nan, np.fmax(day, month))


def iso_seconds(cells: pl.Series) -> np.ndarray | None:
    """The fast path, for strings that are all in one ISO form; or else None."""
    if not cells.str.contains(r"^(?:19|20)\d\d-").all():
        return None
    cells = cells.str.replace("T", " ", literal=True)
    first = cells.drop_nulls().head(1)
    for form in _ISO_FORMATS:
        if not first.str.to_datetime(form, strict=False).has_nulls():
            moments = cells.str.to_datetime(form, strict=False)
            return typed_seconds(moments) if moments.null_count() == cells.null_count() else None
    return None


def typed_seconds(cells: pl.Series) -> np.ndarray:
    return floats(cells.dt.epoch("us")) / 1e6


def numeric_seconds(numbers: np.ndarray) -> np.ndarray:
    """Dates held as plain numbers, told apart by size: spreadsheet days, 20240131, epoch seconds or milliseconds."""
    forms = [numbers < 10_000, numbers < 100_000, numbers < 1e8, numbers < 1e11, numbers < 1e14]
    serial = np.round((numbers - _SPREADSHEET_1970) * DAY, 3)
    return np.select(forms, [np.nan, serial, compact_seconds(numbers), numbers, numbers / 1000], np.nan)


def compact_seconds(numbers: np.ndarray) -> np.ndarray:
    """Dates written like 20240131; NaN for other numbers."""
    numbers = np.where((numbers > 1900_00_00) & (numbers < 2100_00_00), numbers, np.nan)
    return _days_since_1970(numbers // 10_000, numbers // 100 % 100, numbers % 100) * DAY


def _read_days(text: pl.Series, layouts: tuple[str, ...]) -> np.ndarray:
    """Days since 1970, by whichever layout a cell fits."""
    patterns = (f"^{layout.translate(str.maketrans(_FIELDS))}[.日일月월]?$" for layout in layouts)
    matches = [text.str.extract_groups(pattern).struct.unnest() for pattern in patterns]
    year, month, day = (
        pl.select(pl.coalesce(match[field] for match in matches if field in match)).to_series()
        for field in ("year", "month", "day")
    )
    century = np.where(floats(year) <= _LAST_SHORT_YEAR, 2000, 1900) * (floats(year.str.len_chars()) == 2)
    return _days_since_1970(floats(year) + century, floats(month.replace(_MONTH_NUMBERS)), floats(day.fill_null("1")))


def _days_since_1970(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """NaN where the calendar has no such day. Databases write the year 9999 for "never"."""
    valid = (year >= 1600) & ((year <= 2300) | (year == 9999)) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).astype("datetime64[M]")
    start, end = (first.astype("datetime64[D]").astype(np.int64) for first in (months, months + 1))
    return np.where(valid & (day <= end - start), start + day - 1, np.nan)


def _time_of_day(text: pl.Series) -> np.ndarray:
    fields = text.str.extract_groups(_TIME).struct.unnest()
    hour, minute, second, zone_hour, zone_minute = (
        np.nan_to_num(floats(fields[name])) for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    valid = (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(fields["half"].is_null(), hour, hour % 12 + 12 * fields["half"].eq_missing("p").to_numpy())
    zone = np.where(fields["sign"].eq_missing("-"), -60, 60) * (zone_hour * 60 + zone_minute)
    return np.where(valid, hour * 3600 + minute * 60 + second - zone, np.nan)
