"""Dates and times in their usual spellings, as seconds since 1970. A time with no zone counts as UTC."""

import numpy as np
import polars as pl

from rarefind.columns.cells import folded

_DAY = 86_400
_SPREADSHEET_1970 = 25_569
_LAST_SHORT_YEAR = 35  # 35 is 2035, and 36 is 1936.
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: n for n, name in enumerate(_MONTHS.split(), 1) for size in range(3, len(name) + 1)}
_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f%#z")

_TIME = (
    r"(?:t|,?\s+(?:at )?|:)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?\s*(?<half>[ap])?(?:\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?"
)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
_FIELD = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = rf"^{_FIELD}(?:[-/.,年년]\s?|\s){_FIELD}(?:(?:\.?[-/.,月월]\s?|\s){_FIELD})?[.日일月]?$"


class Dates:
    """Cells split into their fields, before it is known whether the day or the month comes first."""

    def __init__(self, cells: pl.Series) -> None:
        self.text = folded(cells)
        day = self.text.str.replace(_WEEKDAY, "").str.replace(_TIME, "")
        fields = day.str.extract_groups(_DATE).struct.unnest().get_columns()
        a, b, c = (_floats(field) for field in fields)
        a_long, b_long, c_long = (_floats(field.str.len_chars()) == 4 for field in fields)
        a_month, b_month = (_floats(field.replace_strict(_MONTH_NUMBERS, default=None)) for field in fields[:2])
        a_named, b_named, no_day = ~np.isnan(a_month), ~np.isnan(b_month), fields[2].is_null().to_numpy()
        a_long, b_long = a_long & ~a_named, b_long & ~b_named
        dotted = day.str.contains(r"^\d+\. ?\d+\.").fill_null(False).to_numpy()
        # Versions, ranges and decimals also come as numbers with marks between them.
        year_last = (
            c_long | day.str.contains(r"(?:^\d\d\.\d\d\.|[^.]\d\d?[/-]|[a-z].*\D)\d\d$").fill_null(False).to_numpy()
        )
        month_only = no_day & ~day.str.contains(r"\d[.,]\d|^\d{4}-\d$").fill_null(False).to_numpy()
        year = np.where(year_last, np.where(c_long, c, c + np.where(c <= _LAST_SHORT_YEAR, 2000, 1900)), np.nan)
        a, b = np.where(a_named, a_month, a), np.where(b_named, b_month, b)

        fixed = [month_only & a_long, month_only & b_long, a_long, a_named, b_named]
        readings = [_days(a, b, 1), _days(b, a, 1), _days(a, b, c), _days(year, a, b), _days(year, b, a)]
        time = _time_of_day(self.text)
        self._day_first = np.select(fixed, readings, readings[4]) * _DAY + time
        # Nobody writes the month first with dots.
        self._month_first = np.select([*fixed, dotted], [*readings, readings[4]], readings[3]) * _DAY + time
        self.unclear = cells.filter(np.abs(self._day_first - self._month_first) > 0)

    def day_first(self) -> bool | None:
        """Whether the day comes before the month, if these cells show it."""
        day_fails, month_fails = np.isnan(self._day_first).sum(), np.isnan(self._month_first).sum()
        return None if day_fails == month_fails else bool(day_fails < month_fails)

    def values(self, day_first: bool) -> np.ndarray:
        return self._day_first if day_first else self._month_first


def iso_seconds(cells: pl.Series) -> np.ndarray | None:
    """The quick reading of strings that are all in one ISO form; or else None."""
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
    return _floats(cells.dt.epoch("us")) / 1e6


def counted_seconds(numbers: np.ndarray) -> np.ndarray:
    """Dates held as plain numbers, told apart by size: spreadsheet days, 20240131, epoch seconds or milliseconds."""
    forms = [numbers < 10_000, numbers < 100_000, numbers < 1e8, numbers < 1e11, numbers < 1e14]
    serial = np.round((numbers - _SPREADSHEET_1970) * _DAY, 3)
    return np.select(forms, [np.nan, serial, compact_seconds(numbers), numbers, numbers / 1000], np.nan)


def compact_seconds(numbers: np.ndarray) -> np.ndarray:
    """Dates written like 20240131; NaN for other numbers."""
    numbers = np.where((numbers > 1900_00_00) & (numbers < 2100_00_00), numbers, np.nan)
    return _days(numbers // 10_000, numbers // 100 % 100, numbers % 100) * _DAY


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray | int) -> np.ndarray:
    """Days since 1970, or NaN where the calendar has no such day."""
    valid = (year >= 1600) & ((year <= 2300) | (year == 9999)) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).astype("datetime64[M]")
    start, end = (first.astype("datetime64[D]").astype(np.int64) for first in (months, months + 1))
    return np.where(valid & (day <= end - start), start + day - 1, np.nan)


def _time_of_day(text: pl.Series) -> np.ndarray:
    fields = text.str.extract_groups(_TIME).struct.unnest()
    hour, minute, second, zone_hour, zone_minute = (
        np.nan_to_num(_floats(fields[name])) for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    valid = (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(fields["half"].is_null(), hour, hour % 12 + 12 * fields["half"].eq_missing("p").to_numpy())
    zone = np.where(fields["sign"].eq_missing("-"), -60, 60) * (zone_hour * 60 + zone_minute)
    return np.where(valid, hour * 3600 + minute * 60 + second - zone, np.nan)


def _floats(cells: pl.Series) -> np.ndarray:
    return cells.cast(pl.Float64, strict=False).to_numpy()
