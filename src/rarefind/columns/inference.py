"""Deciding, once and from a sample of rows, what kind of thing each column holds."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast, get_args

import numpy as np
import polars as pl

from rarefind.columns.cells import as_strings, category_of, folded
from rarefind.columns.codes import FEW_ROWS, are_codes, are_identifiers
from rarefind.columns.column import Column, Kind
from rarefind.columns.dates import Dates, compact_seconds, iso_seconds
from rarefind.columns.notation import clear_winner
from rarefind.columns.numbers import OTHER_MARK, Numerals, may_hide_thousands, shared_unit
from rarefind.columns.parsing import number_cells
from rarefind.errors import RarefindError, did_you_mean
from rarefind.notes import Note

_SAMPLE_CELLS = 2_000  # Cells enough to tell how a column is written.
_READABLE = 0.9  # The share of cells that must parse; the rest are typing slips, and are counted when parsed.
_FEW_LEVELS = 20
_SHOWS_COMMA = r"^\W*\d[\d.\s]*,(?:\d\d?|\d{4,})\W*$"
_SHOWS_POINT = r"^\W*\d[\d,\s]*\.(?:\d\d?|\d{4,})\W*$"
_UNSPACED_SCRIPT = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


def infer_columns(
    sample: pl.DataFrame, y: np.ndarray, types: Mapping[str, str] = {}, typed: bool | None = None, alone: bool = True
) -> list[Column]:
    """One Column for each column of `sample`, whose rows are in file order. The labels `y` play no part.

    `types` overrides the kind of the columns that it names. `typed` says whether the source could have held numbers
    as numbers, so that digits in strings are meant as codes; by default, whether any column is not a string.
    Without `alone`, a sample of one column is judged as it would be among others.
    """
    for name, kind in types.items():
        if name not in sample.columns:
            raise RarefindError(f"There is no column {name!r} to give a type. {did_you_mean(name, sample.columns)}")
        if kind not in get_args(Kind):
            raise RarefindError(f"{kind!r} is not a kind of column. {did_you_mean(str(kind), get_args(Kind))}")
    if typed is None:
        typed = any(dtype != pl.String for dtype in sample.dtypes)
    decimal = _usual_decimal_mark(sample)
    columns = [
        _as_told(cells, cast(Kind, types[cells.name]), decimal)
        if cells.name in types
        else _infer(cells, decimal, typed)
        for cells in sample.get_columns()
    ]
    return [only_input(columns[0], sample.to_series())] if alone and len(columns) == 1 and not types else columns


def only_input(column: Column, cells: pl.Series) -> Column:
    """A column given alone is meant as an input, so it is no identifier, and its phrases are text however few."""
    if column.identifier:
        return Column(cells.name, "text" if cells.cast(pl.Float64, strict=False).is_null().all() else "number")
    if column.kind == "category" and cells.dtype == pl.String and _words(_sample(cells).unique()) >= 1.5:
        return Column(cells.name, "text")
    return column


def are_serials(cells: pl.Series) -> bool:
    """Whether nearly all the cells are one pattern filled with digits, as row numbers, A1042 and UUIDs are."""
    patterns = _sample(as_strings(cells)).str.replace_all(r"[0-9a-fA-F]+", "0")
    return _mostly(patterns == patterns.mode().first())


def _infer(cells: pl.Series, decimal: str, typed: bool) -> Column:
    name = cells.name
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return Column(name, "ignored", Note("column-nested"))
    if reason := _why_uninformative(cells):
        return Column(name, "ignored", reason)
    if cells.dtype in (pl.Boolean, pl.Categorical, pl.Enum):
        return Column(name, "category")
    if cells.dtype in (pl.Date, pl.Datetime):
        return Column(name, "date")
    if (cells := number_cells(cells)).dtype != pl.String:
        return _numeric(Column(name, "number"), cells.cast(pl.Float64).to_numpy())

    sample = folded(_sample(cells)).drop_nulls()
    if sample.is_empty():  # Nearly every cell is a mark such as NA, so look at the rest.
        sample = _sample(folded(cells.unique(maintain_order=True)))
    if sample.is_empty():
        return Column(name, "category")
    if _mostly(sample.str.contains(r"\d|inf")):
        if reason := _why_digits_are_codes(sample, typed):
            return _named_things(cells, reason)
        if _are_numbers(sample):
            return _numeric(*_written_numbers(cells, decimal))
        if column := _written_dates(cells, sample):
            return column
    return Column(name, "text") if _is_prose(sample) else _named_things(cells)


def _why_digits_are_codes(sample: pl.Series, typed: bool) -> Note | None:
    if not _mostly(sample.str.contains(r"^[0-9]+$")):
        return None
    lengths = sample.str.len_bytes().to_numpy()
    if sample.str.contains(r"^0[0-9]").any():
        return Note("codes-leading-zeros")
    if np.median(lengths) > 15:
        return Note("codes-long")
    if typed and (lengths.min() == lengths.max() > 2 or sample.n_unique() <= _FEW_LEVELS):
        return Note("codes-text")
    return None


def _are_numbers(sample: pl.Series) -> bool:
    if not sample.cast(pl.Float64, strict=False).has_nulls():
        return True
    unreadable = sample.filter(Numerals(sample, shared_unit(sample)).values(".").is_null())
    # A value such as "3+" that keeps coming among a few others is a level of a scale, not a slip.
    is_level = sample.n_unique() <= _FEW_LEVELS and len(unreadable) > max(2, 0.01 * len(sample))
    return len(unreadable) <= (1 - _READABLE) * len(sample) and not is_level


def _as_told(cells: pl.Series, kind: Kind, decimal: str) -> Column:
    if kind == "ignored":
        return Column(cells.name, kind, Note("column-dropped"))
    if kind == "number" and (written := number_cells(cells)).dtype == pl.String:
        column, values = _written_numbers(written, decimal)
        if np.isnan(values).all() and (example := folded(written).drop_nulls().first()) is not None:
            raise RarefindError(f"Column {cells.name!r} cannot be read as numbers: it has values like {example!r}.")
        return column
    if kind == "date":
        return Column(cells.name, kind, day_first=_day_first(Dates(as_strings(cells).unique())))
    return Column(cells.name, kind)


def _why_uninformative(cells: pl.Series) -> Note | None:
    if len({category_of(value) for value in cells.head(20).to_list()}) > 1:
        return None
    values = {category_of(value) for value in cells.unique().head(100).to_list()}
    return None if len(values) > 1 else Note("column-constant") if any(values) else Note("column-blank")


def _numeric(column: Column, values: np.ndarray) -> Column:
    known = np.isfinite(values)
    whole = values[known]
    if not whole.size or (whole != np.floor(whole)).any():
        return column
    if whole.size >= FEW_ROWS / 5 and not np.isnan(compact_seconds(whole[:: 1 + whole.size // _SAMPLE_CELLS])).any():
        return Column(column.name, "date")
    if known.mean() > _READABLE and are_identifiers(whole):
        return Column(column.name, "ignored", Note("column-identifier"), identifier=True)
    if are_codes(whole):
        return Column(column.name, "category", Note("codes-frequency"))
    # Among whole numbers, a later 1,234 can only be thousands.
    return replace(column, thousands=OTHER_MARK[column.decimal])


def _written_numbers(cells: pl.Series, usual_decimal: str) -> tuple[Column, np.ndarray]:
    plain = cells.cast(pl.Float64, strict=False)
    if plain.null_count() == cells.null_count() and usual_decimal == "." and not may_hide_thousands(cells):
        return Column(cells.name, "number"), plain.to_numpy()
    unit = shared_unit(_sample(cells))
    numerals = Numerals(cells, unit)
    decimal = clear_winner(numerals.votes()) or usual_decimal
    thousands = OTHER_MARK[decimal] if numerals.has_thousands(decimal) else ""
    column = Column(cells.name, "number", decimal=decimal, thousands=thousands, unit=unit)
    return column, numerals.values(decimal).to_numpy()


def _usual_decimal_mark(sample: pl.DataFrame) -> str:
    """The mark to assume in a column that does not show its own: a comma if most of those that do show one."""
    top = [cells for cells in sample.head(200) if cells.dtype == pl.String]
    if not (commas := sum(cells.str.contains(_SHOWS_COMMA).any() for cells in top)):
        return "."
    return "," if commas > sum(cells.str.contains(_SHOWS_POINT).any() for cells in top) else "."


def _written_dates(cells: pl.Series, sample: pl.Series) -> Column | None:
    if iso_seconds(sample) is not None:
        return Column(cells.name, "date")
    dates = Dates(sample)
    if not _mostly(pl.Series(dates.values(_day_first(dates) is not False)).is_not_nan()):
        return None
    day_first = _day_first(Dates(cells.unique()))
    if day_first is None and dates.votes()[None]:
        return Column(cells.name, "category", Note("column-ambiguous-dates"))
    return Column(cells.name, "date", day_first=day_first)


def _day_first(dates: Dates) -> bool | None:
    """By simple majority, since training has no earlier notation to fall back on."""
    votes = dates.votes()
    return None if votes[True] == votes[False] else votes[True] > votes[False]


def _is_prose(sample: pl.Series) -> bool:
    """The more words a cell has, the less variety it takes."""
    values = sample.unique()
    words, variety = _words(values), len(values) / len(sample)
    return (words >= 5 and len(values) > 30) or (words >= 2.5 and variety > 0.5) or (words >= 1.5 and variety > 0.9)


def _words(values: pl.Series) -> float:
    """The mean number of words. Two characters of an unspaced script count as one."""
    spaced, unspaced = values.str.count_matches(r"\S*\p{L}\S*"), values.str.count_matches(_UNSPACED_SCRIPT)
    return float((spaced + unspaced / 2).to_numpy().mean())


def _named_things(cells: pl.Series, reason: Note | None = None) -> Column:
    """A category, unless too few rows share a value for anything to be learned."""
    present = cells.filter(cells != "")
    if len(present) >= max(10, len(cells) / 2) and (head := present.head(_SAMPLE_CELLS)).n_unique() > len(head) / 2:
        counts = present.unique_counts().to_numpy()
        if len(counts) > 0.8 * len(present) and counts[counts >= 5].sum() < 0.02 * len(present):
            return Column(cells.name, "ignored", Note("column-identifier"), identifier=True)
    return Column(cells.name, "category", reason)


def _sample(cells: pl.Series) -> pl.Series:
    present = cells.drop_nulls()
    # At random, because an even stride could fall in step with rows that repeat in a cycle.
    return present.sample(_SAMPLE_CELLS, seed=0) if len(present) > _SAMPLE_CELLS else present


def _mostly(readable: pl.Series) -> bool:
    return readable.sum() >= _READABLE * len(readable)
