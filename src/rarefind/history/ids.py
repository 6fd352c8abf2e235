"""A row's id as text. 12, 12.0 and " 12" agree, as categories do, but letter case counts: "aB3" is not "Ab3"."""

import polars as pl

from rarefind.columns.cells import NULL_MARKS, WHOLE_WITH_POINT, as_strings, unnamed


def row_id(value: object) -> str:
    """Or "" for none."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = "" if value is None else str(value).strip()
    if whole := WHOLE_WITH_POINT.fullmatch(text):
        return whole[1]
    return "" if text.lower() in NULL_MARKS else text


def row_ids(cells: pl.Series) -> pl.Series:
    cells = unnamed(cells)
    if cells.dtype.is_integer():
        return cells.cast(pl.String).fill_null("")
    if cells.dtype.is_float():
        return pl.Series(map(row_id, cells.to_list()), dtype=pl.String)
    text = as_strings(cells).fill_null("").str.strip_chars().str.replace(f"^{WHOLE_WITH_POINT.pattern}$", "$1")
    return text.set(text.str.to_lowercase().is_in(list(NULL_MARKS)), "")
