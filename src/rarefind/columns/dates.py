"""Dates and times in their usual spellings, as seconds since 1970. A time that states no zone is in the one given."""

from collections import Counter

import numpy as np
import polars as pl

from rarefind.columns.cells import distinct, floats, folded, mostly
from rarefind.columns.durations import hour_of_24
from rarefind.columns.zones import ABBREVIATIONS, from_wall_clock, wall_clock, zone_of
from rarefind.durations import DAY

SPREADSHEET_1970 = 25_569
_LAST_SHORT_YEAR = 35  # 35 is 2035, and 36 is 1936.
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: n for n, name in enumerate(_MONTHS.split(), 1) for size in range(3, len(name) + 1)}
_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f%#z")

# Rarer forms, and how to write them as a usual one.
_REWRITES = {
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+|\s*[(\[][^\d]*[)\]]$": "",  # A weekday; a zone's long name.
    r"^(\d{4})(\d\d)(\d\d)[t _-](\d\d):?(\d\d):?(\d\d)?": "$1-$2-$3 $4:$5:$6",  # 20240131T093000
    r"(\d[ -])(\d\d?)\.(\d\d)\.(\d\d)\b": "$1$2:$3:$4",  # Oracle's 31-JAN-24 09.30.00
}
_CLOCK = r"(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?)?)?\s*(?:(?<half>[ap])(?:\.?m\b\.?|\b))?"
# An abbreviation that is not known, such as WAT, says as little as none.
_ZONE = (
    rf"(?:(?<zone>{'|'.join(ABBREVIATIONS)})\b|[a-z]{{2,3}}t$)?"
    r"\s*(?:(?<sign>[+-])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?(?: [a-z]{3,4}$)?)?"
)
_TIME = rf"(?:^|[t:-]|,?\s+(?:at )?){_CLOCK}\s*{_ZONE}"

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
    *("Y_M_D", "Y_N_D", "D_N_Y", "D_N_S", "N_D_Y", "N_D_S", "DNY", "DNS"),
    *(r"D\. ?M\. ?Y", r"(?<day>\d\d)\.(?<month>\d\d)\.S"),  # Dots put the day first, but 1.2.10 is a version.
    *("Y_N", "N_Y", "M[-/ ]Y", "Y[/ 年년] ?M", r"Y-(?<month>\d\d)"),  # Months, but not 3.2024 or the range 2024-5.
)
_BY_DAY_FIRST = {True: ("D_M_Y", "D_M[-/]S"), False: ("M_D_Y", "M_D[-/]S")}


class Dates:
    """Cells read both ways, before it is known whether the day or the month comes first."""

    def __init__(self, cells: pl.Series) -> None:
        self.text = folded(cells)
        text = self.text
        for pattern, usual in _REWRITES.items():
            text = text.str.replace_all(pattern, usual)
        days, places = distinct(text.str.replace(_TIME, " ").str.replace_all(r"\s+", " ").str.strip_chars(" ,"))
        unambiguous = _read_days(days, _UNAMBIGUOUS)
        time, self._offsets = _read_times(text)
        self._wall_clock = {
            day_first: np.where(np.isnan(unambiguous), _read_days(days, layouts), unambiguous)[places] * DAY + time
            for day_first, layouts in _BY_DAY_FIRST.items()
        }

    def votes(self) -> Counter[bool | None]:
        """How many cells read only day first (True), only month first (False), or differently each way (None)."""
        day, month = self._wall_clock[True], self._wall_clock[False]
        voters = {True: ~np.isnan(day) & np.isnan(month), False: np.isnan(day) & ~np.isnan(month)}
        return Counter({vote: int(cells.sum()) for vote, cells in (voters | {None: abs(day - month) > 0}).items()})

    def values(self, day_first: bool | None, zone: str = "") -> np.ndarray:
        """NaN where missing or unreadable. With no order given, that includes the cells that need one."""
        if day_first is None:
            day, month = self._wall_clock.values()
            written = np.where(abs(day - month) > 0, np.nan, np.fmax(day, month))
        else:
            written = self._wall_clock[day_first]
        return np.where(np.isnan(self._offsets), from_wall_clock(written, zone), written - self._offsets)

    def zone(self, day_first: bool | None) -> str:
        return zone_of(self.values(day_first), self._offsets)


def may_be_dates(text: pl.Series) -> bool:
    """For folded cells. Every layout has two numbers, or a year and a month's name."""
    return mostly(text.str.contains(r"[0-9][^0-9]+[0-9]|[a-z]{3}.*[0-9]{4}|[0-9]{4}.*[a-z]{3}"))


def iso_seconds(cells: pl.Series, zone: str) -> np.ndarray | None:
    """The fast path, for strings that are all in one ISO form; or else None."""
    if not cells.str.contains(r"^(?:19|20)\d\d-").all():
        return None
    cells = cells.str.replace("T", " ", literal=True)
    first = cells.drop_nulls().head(1)
    for form in _ISO_FORMATS:
        if not first.str.to_datetime(form, strict=False).has_nulls():
            moments = cells.str.to_datetime(form, strict=False)
            return typed_seconds(moments, zone) if moments.null_count() == cells.null_count() else None
    return None


def typed_seconds(cells: pl.Series, zone: str) -> np.ndarray:
    seconds = floats(cells.dt.epoch("us")) / 1e6
    return seconds if getattr(cells.dtype, "time_zone", None) else from_wall_clock(seconds, zone)


def have_clock(seconds: np.ndarray, zone: str) -> bool:
    """Whether most of the times are not at midnight."""
    known = seconds[~np.isnan(seconds)]
    return bool(np.count_nonzero(wall_clock(np, known, zone) % DAY) > len(known) / 2)


def numeric_seconds(numbers: np.ndarray, zone: str) -> np.ndarray:
    """Dates held as plain numbers, told apart by size: spreadsheet days, 20240131, or epoch seconds, ms, µs or ns."""
    numbers = np.where((numbers >= 10_000) & (numbers < 1e20), numbers, np.nan)
    serial = np.round((numbers - SPREADSHEET_1970) * DAY, 3)
    written = from_wall_clock(np.where(numbers < 100_000, serial, compact_seconds(numbers)), zone)
    sizes = [numbers < 1e8, numbers < 1e11, numbers < 1e14, numbers < 1e17]
    epoch = numbers / np.select(sizes, [np.nan, 1, 1e3, 1e6], 1e9)
    return np.where(np.isnan(written) & ~_may_be_short_forms(numbers), epoch, written)


def _may_be_short_forms(numbers: np.ndarray) -> np.ndarray:
    """Which cells could as well be 2024013109, 2401310930 or 240131093000, if most could. Few epoch times can."""
    # As epoch times, these lie after 2032 or before 1982.
    ranges = ((2e9, 2.1e9, 100, 0), (2.1e9, 3.6e9, 1, 20e10), (1e11, 3.6e11, 1, 20e12))
    forms = np.array(
        [
            (numbers >= low) & (numbers < high) & ~np.isnan(compact_seconds(numbers * scale + century))
            for low, high, scale, century in ranges
        ]
    )
    is_usual = forms.sum(axis=1) > np.count_nonzero(~np.isnan(numbers)) / 2
    return forms[is_usual].any(axis=0)


def compact_seconds(numbers: np.ndarray) -> np.ndarray:
    """Dates written like 20240131, 202401310930 or 20240131093000; NaN for other numbers."""
    padded = np.select([numbers < 1e8, numbers < 1e12], [1e6, 1e2], 1) * np.clip(numbers, 0, 1e15)
    date, time = np.divmod(np.where((padded > 1900e10) & (padded < 2100e10), padded, np.nan), 1e6)
    days = _days_since_1970(date // 10_000, date // 100 % 100, date % 100)
    return days * DAY + _seconds_of_day(time // 10_000, time // 100 % 100, time % 100)


def are_numeric_dates(numbers: np.ndarray) -> bool:
    """Whether whole numbers can only be dates. Spreadsheet days and epoch seconds could as well be amounts."""
    if numbers.max() < 1900_00_00:
        return False
    low, high = np.quantile(numbers, (0.05, 0.95))
    # Many services make ids that look like nanoseconds. Real ones end in 000, give or take a float's rounding.
    per_second = (1e3, 1e6, 1e9) if mostly((numbers % 1000 <= 128) | (numbers % 1000 >= 872)) else (1e3, 1e6)
    are_epoch = any(
        low / unit > 0.9e9 and high / unit < 2.2e9 and 1e4 < (high - low) / unit < 6e8 for unit in per_second
    )
    return are_epoch or mostly(~np.isnan(compact_seconds(numbers)))


def _read_days(text: pl.Series, layouts: tuple[str, ...]) -> np.ndarray:
    """Days since 1970, by whichever layout a cell fits."""
    patterns = [f"^{layout.translate(str.maketrans(_FIELDS))}[.日일月월]?$" for layout in layouts]
    patterns = [pattern.replace(r"\d", "[0-9]") for pattern in patterns]  # Unicode's digits are slow to compile.
    matches = {str(place): pl.first().str.extract_groups(pattern) for place, pattern in enumerate(patterns)}
    year, month, day = (
        text.to_frame()
        .select(**matches)
        .select(
            pl.coalesce(
                pl.nth(place).struct[field] for place, pattern in enumerate(patterns) if f"<{field}>" in pattern
            )
            for field in ("year", "month", "day")
        )
    )
    century = np.where(floats(year) <= _LAST_SHORT_YEAR, 2000, 1900) * (floats(year.str.len_chars()) == 2)
    return _days_since_1970(floats(year) + century, floats(month.replace(_MONTH_NUMBERS)), floats(day.fill_null("1")))


def _days_since_1970(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """NaN where the calendar has no such day. Databases write the year 9999 for "never"."""
    valid = (year >= 1600) & ((year <= 2300) | (year == 9999)) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).astype("datetime64[M]")
    start, end = (first.astype("datetime64[D]").astype(np.int64) for first in (months, months + 1))
    return np.where(valid & (day <= end - start), start + day - 1, np.nan)


def _read_times(text: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The time of day, 0 if there is none, and the offset from UTC, NaN if there is none. Both in seconds."""
    match = text.str.extract_groups(_TIME).struct.unnest()
    hour, minute, second, zone_hour, zone_minute = (
        np.nan_to_num(floats(match[field].str.replace(",", ".", literal=True)))
        for field in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    named = floats(match["zone"].replace_strict(ABBREVIATIONS, default=None, return_dtype=pl.Float64))
    hours_ahead = np.where(match["sign"].eq_missing("-"), -1, 1) * (zone_hour + zone_minute / 60)
    offsets = np.round(3600 * np.where(match["sign"].is_null(), named, hours_ahead))
    return _seconds_of_day(hour_of_24(hour, match["half"]), minute, second), offsets


def _seconds_of_day(hour: np.ndarray, minute: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where((hour <= 24) & (minute < 60) & (second < 61), hour * 3600 + minute * 60 + second, np.nan)
