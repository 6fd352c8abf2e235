"""When two spellings are the same value, and which spellings mean that there is none."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

# Only programs write these, so they are blank in any column.
NULL_MARKS = frozenset(
    {"", "nan", "-nan", "nat", "null", "(null)", "<na>", "\\n", "#n/a", "#na", "#value!", "#div/0!", "#ref!", "#num!"}
    | {"#name?", "#null!"}
)
# These are blank among numbers or dates, but elsewhere may be meant: NA is Namibia, and "none" is an answer.
MISSING_MARKS = NULL_MARKS | {"na", "n/a", "n.a.", "none", "nil", "missing", "unknown", "?", "-", "--", "–", "—", "."}
MISSING_MARKS |= {day + time for day in ("0000-00-00", "00/00/0000", "00.00.0000") for time in ("", " 00:00:00")}

SAMPLE_CELLS = 2_000
_PADDING = " \t\r\n\x00\ufeff\u200b"
_UNFOLDED = r"[^ -@\[-~]|^ | $"  # Anything but lower-case ASCII without padding.
_UNLESS_MISSING = pl.when(~pl.first().is_in(list(MISSING_MARKS))).then(pl.first())
WHOLE_WITH_POINT = re.compile(r"(-?\d+)(?:\.0+|,00?)")
TYPED_FRACTION = re.compile(r"(-?\d+\.\d+)e0")  # How readers spell a typed number that stands among strings.


def trim(text: str) -> str:
    return text.strip(_PADDING).strip()


def fold(text: str) -> str:
    """The text without its padding, letter case, character width or way of storing accents."""
    return trim(text if text.isascii() else unicodedata.normalize("NFKC", text)).casefold()


def spelling(value: object) -> str:
    """One string for all the ways to write a value: 12, 12.0 and " 12" agree, while "00420" and "420" do not."""
    if isinstance(value, float):
        value = int(value) if math.isfinite(value) and value.is_integer() else value
    text = fold(str(value))
    if text.endswith("0") and (number := WHOLE_WITH_POINT.fullmatch(text) or TYPED_FRACTION.fullmatch(text)):
        return number[1]
    return text


def category_of(value: object) -> str:
    text = "" if value is None else spelling(value)
    return "" if text in NULL_MARKS else text


def unnamed(cells: pl.Series) -> pl.Series:
    """Most methods of a series look it up by name, and fail on one such as ^amount$, which they take for a pattern."""
    return cells.alias("")


def as_strings(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(cells.name, [None if cell is None else str(cell) for cell in cells.to_list()], pl.String)
    return cells.cast(pl.String)


def number_cells(cells: pl.Series) -> pl.Series:
    """Cells that either cast to floats by themselves or are strings."""
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    if cells.dtype == pl.Time:
        return cells.to_physical() / 1e9
    return cells if cells.dtype.is_numeric() or cells.dtype == pl.Boolean else as_strings(cells)


def distinct(cells: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct values as strings ("" for null) in order of appearance, and each cell's place among them."""
    strings = as_strings(unnamed(cells)).fill_null("")
    values = strings.unique(maintain_order=True)
    return values, strings.cast(pl.Enum(values)).to_physical().to_numpy()


def is_among(cells: pl.Series, values: Sequence[str]) -> np.ndarray:
    """For strings. `is_in` runs a query, whose fixed cost is that of looking up a thousand cells in Python."""
    if len(cells) > 1_000:
        return unnamed(cells).is_in(values).fill_null(False).to_numpy()
    wanted = set(values)
    return np.array([cell in wanted for cell in cells.to_list()], bool)


def floats(cells: pl.Series) -> np.ndarray:
    return (cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64, strict=False)).to_numpy()


def categories(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_integer():
        return unnamed(cells).cast(pl.String).fill_null("").alias(cells.name)
    values, places = distinct(cells)
    return pl.Series(map(category_of, values.to_list()), dtype=pl.String).gather(places).alias(cells.name)


def sample_of(cells: pl.Series) -> pl.Series:
    """Filled cells enough to tell how a column is written."""
    present = unnamed(cells).drop_nulls()
    # At random, because an even stride could fall in step with rows that repeat in a cycle.
    return present.sample(SAMPLE_CELLS, seed=0) if len(present) > SAMPLE_CELLS else present


def mostly(holds: pl.Series | np.ndarray) -> bool:
    """Whether it holds for nine cells in ten. The rest are taken for slips."""
    return bool(holds.sum() >= 0.9 * len(holds))


def texts(cells: pl.Series) -> pl.Series:
    cells = unnamed(cells)
    strings = as_strings(cells.fill_nan(None) if cells.dtype.is_float() else cells).fill_null("")
    return strings.str.strip_chars().str.replace_all("\r\n", "\n", literal=True).str.normalize("NFC")


def text_of(value: str) -> str:
    return unicodedata.normalize("NFC", value.strip().replace("\r\n", "\n"))


def folded(cells: pl.Series) -> pl.Series:
    """Strings ready to be read as numbers or dates: folded, and null where they mark a missing value."""
    text = unnamed(cells)
    if text.str.contains(_UNFOLDED).any():
        text = text.str.normalize("NFKC").str.strip_chars(_PADDING).str.to_lowercase()
    return text.to_frame().select(_UNLESS_MISSING).to_series()
