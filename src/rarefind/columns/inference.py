"""Deciding, once and from a sample of rows, what kind of thing each column holds."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import cast, get_args

import numpy as np
import polars as pl

from rarefind.columns.booleans import are_booleans
from rarefind.columns.cells import SAMPLE_CELLS, as_strings, category_of, floats, folded, mostly, sample_of, unnamed
from rarefind.columns.codes import FEW_ROWS, are_codes, are_identifiers, are_measurements
from rarefind.columns.column import Column, Kind
from rarefind.columns.dates import Dates, are_numeric_dates, may_be_dates
from rarefind.columns.durations import are_durations
from rarefind.columns.notation import date_column, number_column, usual_decimal_mark
from rarefind.columns.numbers import Numerals, may_be_numerals, shared_unit, with_plain_numbers
from rarefind.columns.parsing import parse
from rarefind.errors import RarefindError, did_you_mean
from rarefind.notes import Note
from rarefind.parallel import in_threads

_FEW_LEVELS = 20
_IP_ADDRESS = r"^(?:(?:1?\d?\d|2[0-4]\d|25[0-5])\.){3}(?:1?\d?\d|2[0-4]\d|25[0-5])$"
_UNSPACED_SCRIPT = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


def infer_columns(
    sample: pl.DataFrame, types: Mapping[str, str] = {}, typed: bool | None = None, alone: bool = True
) -> list[Column]:
    """One Column for each column of `sample`, whose rows are in file order.

    `types` overrides the kind of the columns that it names. `typed` says whether the source could have held numbers
    as numbers, so that digits in strings are meant as codes; by default, whether any column is not a string.
    Without `alone`, a sample of one column is read as it would be among others.
    """
    for name, kind in types.items():
        if name not in sample.columns:
            raise RarefindError(f"There is no column {name!r} to give a type. {did_you_mean(name, sample.columns)}")
        if kind not in get_args(Kind):
            raise RarefindError(f"{kind!r} is not a kind of column. {did_you_mean(str(kind), get_args(Kind))}")
    if typed is None:
        typed = any(dtype != pl.String for dtype in sample.dtypes)
    # Under names of our own, since Polars takes some names for patterns.
    frame = pl.DataFrame({str(place): cells for place, cells in enumerate(sample)})
    told = {str(place): name for place, name in enumerate(sample.columns) if name in types}
    decimal = usual_decimal_mark(frame)
    if decimal == "." and not typed:
        frame = frame.with_columns(with_plain_numbers(frame.drop(told)))

    def settle(cells: pl.Series) -> Column:
        name = told.get(cells.name)
        return (
            _infer(cells, decimal, typed) if name is None else _as_told(cells, name, cast(Kind, types[name]), decimal)
        )

    columns = in_threads(settle, frame)
    columns = [
        replace(column, name=name, boolean=are_booleans(cells) if column.kind == "category" else column.boolean)
        for column, name, cells in zip(_with_integer_codes(columns, frame, told), sample.columns, frame, strict=True)
    ]
    return [only_input(columns[0], sample.to_series())] if alone and len(columns) == 1 and not types else columns


def only_input(column: Column, cells: pl.Series) -> Column:
    """A column given alone is meant as an input, so it is no identifier, and its phrases are text however few."""
    if column.identifier and mostly(~np.isnan(floats(sample_of(cells)))):
        return replace(number_column(unnamed(cells), "."), name=column.name)
    is_phrases = column.kind == "category" and cells.dtype == pl.String and _words(sample_of(cells).unique()) >= 1.5
    return Column(column.name, "text") if column.identifier or is_phrases else column


def are_serials(cells: pl.Series) -> bool:
    """Whether nearly all the cells are one pattern filled with digits, as row numbers, A1042 and UUIDs are."""
    patterns = sample_of(as_strings(cells)).str.replace_all(r"[0-9a-fA-F]+", "0")
    return mostly(patterns == patterns.mode().first())


def _infer(cells: pl.Series, decimal: str, typed: bool) -> Column:
    name = cells.name
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return Column(name, "ignored", Note("column-nested"))
    if reason := _why_uninformative(cells):
        return Column(name, "ignored", reason)
    if cells.dtype == pl.Boolean:
        return Column(name, "category")
    if cells.dtype in (pl.Categorical, pl.Enum):
        return Column(name, "text" if _is_prose(sample_of(as_strings(cells))) else "category")
    if cells.dtype in (pl.Date, pl.Datetime):
        return date_column(cells)
    if cells.dtype.is_numeric() or cells.dtype in (pl.Duration, pl.Time):
        return _number_or_other(cells, decimal)

    cells = as_strings(cells)
    sample = folded(sample_of(cells)).drop_nulls()
    if sample.is_empty():  # Nearly every cell is a mark such as NA, so look at the rest.
        sample = sample_of(folded(cells.unique(maintain_order=True)))
    if sample.is_empty():
        return Column(name, "category")
    if mostly(sample.str.contains(r"\d|inf|^-|-$")):
        if reason := _why_digits_are_codes(cells, sample, typed):
            return _category_or_identifier(cells, reason)
        if _are_numbers(sample) or are_durations(sample):
            return _number_or_other(cells, decimal)
        dates = Dates(sample) if may_be_dates(sample) else None
        if dates and any(mostly(~np.isnan(dates.values(day_first))) for day_first in (True, False)):
            if (column := date_column(cells)).day_first is None and dates.votes()[None]:
                return Column(name, "category", Note("column-ambiguous-dates"))
            return column
    return Column(name, "text") if _is_prose(sample) else _category_or_identifier(cells)


def _why_digits_are_codes(cells: pl.Series, sample: pl.Series, typed: bool) -> Note | None:
    digits = sample.filter(sample.str.contains(r"^[0-9]{1,99}$"))
    if len(digits) < 0.9 * len(sample):
        return None
    lengths = digits.str.len_bytes().to_numpy()
    if digits.str.contains(r"^0[0-9]").sum() > max(len(digits) / 100, len(digits) >= _FEW_LEVELS):
        return Note("codes-leading-zeros")
    if are_numeric_dates(floats(digits)):
        return None
    if np.median(lengths) > 15:
        return Note("codes-long")
    # Anything but digits, even a dash, would explain why the source did not store the column as numbers.
    if typed and cells.str.contains(r"^[0-9]*$").all():
        one_length = np.median(lengths) > 2 and np.mean(lengths == np.median(lengths)) >= 0.99
        return Note("codes-text") if one_length or digits.n_unique() <= _FEW_LEVELS else None
    return None


def _are_numbers(sample: pl.Series) -> bool:
    if not sample.cast(pl.Float64, strict=False).has_nulls():
        return True
    # An address's points can pass for thousands marks.
    if not may_be_numerals(sample) or mostly(sample.str.contains(_IP_ADDRESS)):
        return False
    readable = Numerals(sample, shared_unit(sample)).values(".").is_not_null()
    return mostly(readable) and not _are_levels(sample.filter(~readable), sample)


def _are_levels(unreadable: pl.Series, sample: pl.Series) -> bool:
    """Whether the cells that are no numbers keep coming, as 3+ does on a scale or V45 among codes, and are no slips."""
    repeated = unreadable.filter(unreadable.is_duplicated())
    if len(repeated) <= max(2, len(sample) / 100):
        return False
    if sample.n_unique() <= _FEW_LEVELS:
        return True
    if mostly(repeated.str.contains(r"^[a-z]+\d[\d.]*$|^\d+[a-z]$")):
        return sample.n_unique() <= len(sample) / 2
    # A single word, such as "refused" among ages, loses nothing by counting as missing.
    return repeated.n_unique() > 1 and sample.n_unique() <= len(sample) / 10


def _as_told(cells: pl.Series, name: str, kind: Kind, decimal: str) -> Column:
    if kind == "ignored":
        return Column(cells.name, kind, Note("column-dropped"))
    if kind == "number":
        column, sample = number_column(cells, decimal), sample_of(cells)
        values = parse(sample.to_frame(cells.name), [column])[cells.name]
        if np.isnan(values).all() and (example := folded(as_strings(sample)).drop_nulls().first()) is not None:
            raise RarefindError(f"Column {name!r} cannot be read as numbers: it has values like {example!r}.")
        return column
    return date_column(cells) if kind == "date" else Column(cells.name, kind)


def _why_uninformative(cells: pl.Series) -> Note | None:
    head = map(category_of, dict.fromkeys(cells.head(200).to_list()))
    if (first := next(head, None)) is not None and any(value != first for value in head):
        return None
    values = {category_of(value) for value in cells.unique().head(100).to_list()}
    return None if len(values) > 1 else Note("column-constant") if any(values) else Note("column-blank")


def _number_or_other(cells: pl.Series, usual_decimal: str) -> Column:
    """Whole numbers may be dates or identifiers instead."""
    column, whole = number_column(cells, usual_decimal), _whole_numbers(cells)
    if len(whole) < FEW_ROWS / 5:
        return column
    if are_numeric_dates(whole[:: 1 + len(whole) // SAMPLE_CELLS]):
        return Column(column.name, "date")
    if len(whole) > 0.9 * len(cells) and are_identifiers(whole):
        return Column(column.name, "ignored", Note("column-identifier"), identifier=True)
    return column


def _with_integer_codes(columns: list[Column], sample: pl.DataFrame, told: Container[str]) -> list[Column]:
    """The columns, with the numbers whose order means nothing made categories."""
    candidates = [column.name for column in columns if column.kind == "number" and column.name not in told]
    codes = [name for name in candidates if are_codes(_whole_numbers(sample[name]))]
    inputs = [sample[column.name] for column in columns if column.kind != "ignored"]
    # Copies of a row make any of its numbers look like a code. Rows of only a few columns are equal by chance.
    if codes and len(inputs) >= 5:
        is_first = pl.DataFrame(inputs).hash_rows().is_first_distinct()
        codes = [name for name in codes if are_codes(_whole_numbers(sample[name].filter(is_first)))]
    thinned = sample.gather_every(1 + sample.height // 20_000)
    numbers = {name: floats(thinned[name]) for name in candidates if codes}
    codes = [
        name for name in codes if not are_measurements(numbers[name], (numbers[key] for key in numbers if key != name))
    ]
    return [Column(c.name, "category", Note("codes-frequency")) if c.name in codes else c for c in columns]


def _whole_numbers(cells: pl.Series) -> np.ndarray:
    """The values if, but for a few strays, they are bare whole numbers; or else none. $12 and 1,200 are amounts."""
    values = floats(cells) if cells.dtype.is_numeric() or cells.dtype == pl.String else np.empty(0)
    filled = np.isfinite(values).sum()
    if cells.dtype == pl.String and filled < cells.count():
        values, filled = floats(cells.str.strip_chars()), cells.str.contains(r"\d").sum()
    known = values[np.isfinite(values)]
    whole = known[known == np.floor(known)]
    return whole if len(whole) >= max(0.99 * len(known), 0.9 * filled) else whole[:0]


def _is_prose(sample: pl.Series) -> bool:
    """The more words a cell has, the less variety it takes."""
    values = sample.unique()
    words, variety = _words(values), len(values) / len(sample)
    return (words >= 5 and len(values) > 30) or (words >= 2.5 and variety > 0.5) or (words >= 1.5 and variety > 0.9)


def _words(values: pl.Series) -> float:
    """The mean number of words. Two characters of an unspaced script count as one."""
    spaced, unspaced = values.str.count_matches(r"\S*\p{L}\S*"), values.str.count_matches(_UNSPACED_SCRIPT)
    return float((spaced + unspaced / 2).to_numpy().mean())


def _category_or_identifier(cells: pl.Series, reason: Note | None = None) -> Column:
    """A category, unless too few rows share a value for anything to be learned."""
    present = cells.filter(cells != "")
    if len(present) >= max(10, len(cells) / 2) and (head := present.head(SAMPLE_CELLS)).n_unique() > len(head) / 2:
        counts = present.unique_counts().to_numpy()
        if len(counts) > 0.8 * len(present) and counts[counts >= 5].sum() < 0.02 * len(present):
            return Column(cells.name, "ignored", Note("column-identifier"), identifier=True)
    return Column(cells.name, "category", reason)
