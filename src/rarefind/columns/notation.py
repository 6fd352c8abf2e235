"""How numbers and dates are written: decimal marks, units, the order of day and month, and zones.

When scoring, training's notation holds, unless the table plainly uses another throughout.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.cells import as_strings, floats, mostly, number_cells, sample_of, unnamed
from rarefind.columns.column import Column, TimeForm
from rarefind.columns.dates import Dates, have_clock, typed_seconds
from rarefind.columns.durations import duration_seconds
from rarefind.columns.numbers import OTHER_MARK, Numerals, may_hide_thousands, shared_unit
from rarefind.errors import RarefindError
from rarefind.notes import Note

_CELLS_PER_BATCH = 5_000
_TIME_RANGES: dict[TimeForm, tuple[float, float]] = {"spreadsheet": (10_000, 60_000), "epoch": (3e8, 2.2e9)}
_SHOWS_COMMA = r"^\W*\d[\d.\s]*,(?:\d\d?|\d{4,})\W*$"
_SHOWS_POINT = r"^\W*\d[\d,\s]*\.(?:\d\d?|\d{4,})\W*$"


def number_column(cells: pl.Series, usual_decimal: str) -> Column:
    column = Column(cells.name, "number", boolean=False)
    if cells.dtype in (pl.Duration, pl.Time):
        return replace(column, time_form="duration")
    values = floats(cells := number_cells(cells))
    if cells.dtype == pl.String and (
        np.isnan(values).sum() > cells.null_count() or usual_decimal == "," or may_hide_thousands(cells)
    ):
        sample = sample_of(cells)
        column = replace(column, unit=shared_unit(sample))
        if (~np.isnan(duration_seconds(sample))).sum() > sample.cast(pl.Float64, strict=False).count():
            return replace(column, time_form="duration")
        numerals = Numerals(cells, column.unit)
        decimal = clear_winner(numerals.votes()) or usual_decimal
        thousands = OTHER_MARK[decimal] if numerals.has_thousands(decimal) else ""
        column, values = replace(column, decimal=decimal, thousands=thousands), floats(numerals.values(decimal))
    known = values[np.isfinite(values)]
    if not known.size:
        return column
    if (known == np.floor(known)).all():  # Among whole numbers, a later 1,234 can only be thousands.
        column = replace(
            column, thousands=OTHER_MARK[column.decimal], boolean=bool(known.min() >= 0 and known.max() <= 1)
        )
    forms = (form for form, (low, high) in _TIME_RANGES.items() if mostly((known > low) & (known < high)))
    return replace(column, time_form=next(forms, ""))


def usual_decimal_mark(sample: pl.DataFrame) -> str:
    """The mark to assume in a column that does not show its own: a comma if most of those that do show one."""
    top = [cells for cells in sample.head(200) if cells.dtype == pl.String]
    if not top or not pl.concat(top).str.contains(",", literal=True).any():
        return "."

    def columns_with(pattern: str) -> int:
        return sum(cells.str.contains(pattern).sum() > max(1, cells.count() / 20) for cells in top)

    commas = columns_with(_SHOWS_COMMA)
    return "," if commas and commas > columns_with(_SHOWS_POINT) else "."


def date_column(cells: pl.Series) -> Column:
    if cells.dtype in (pl.Date, pl.Datetime):
        zone = getattr(cells.dtype, "time_zone", None)
        zone = zone if zone and zone != "UTC" else ""
        return Column(cells.name, "date", zone=zone, has_clock=have_clock(typed_seconds(sample_of(cells), zone), zone))
    dates = Dates(sample_of(cells := as_strings(cells)))
    votes = dates.votes()
    if votes[None] and clear_winner(votes) is None:
        votes = Dates(cells.unique()).votes()
    # By simple majority, since training has no earlier notation to fall back on.
    day_first = None if votes[True] == votes[False] else votes[True] > votes[False]
    has_clock = have_clock(dates.values(day_first, zone := dates.zone(day_first)), zone)
    return Column(cells.name, "date", day_first=day_first, zone=zone, has_clock=has_clock)


def clear_winner(votes: Counter[Any]) -> Any:
    """The notation that nearly all votes are for, or None. A few cells cannot decide for many ambiguous ones."""
    ambiguous = votes[None]
    (winner, most), (_, others), *_ = (votes - Counter({None: ambiguous})).most_common() + [(None, 0)] * 2
    return winner if most > 9 * others + min(ambiguous, 2 + ambiguous / 20) else None


def as_written(columns: Sequence[Column], batches: Iterable[pl.DataFrame]) -> dict[str, Column]:
    """By name, these columns of numbers or dates in the notation of a table's batches."""
    votes: dict[str, Counter[Any]] = defaultdict(Counter)
    pooled: dict[object, Counter[Any]] = defaultdict(Counter)  # Of the columns that were written alike in training.
    rows = 0
    for batch in batches:
        rows += batch.height
        stride = 1 + batch.height // _CELLS_PER_BATCH
        for column in columns:
            if not batch[column.name].dtype.is_numeric():
                cells = as_strings(unnamed(batch[column.name]).gather_every(stride))
                found = (Dates(cells) if column.kind == "date" else Numerals(cells, column.unit)).votes()
                for total in (votes[column.name], pooled[notation_of(column)]):
                    total.update({vote: stride * count for vote, count in found.items()})
    return {
        column.name: _following(column, votes[column.name], pooled[notation_of(column)], rows) for column in columns
    }


def notation_of(column: Column) -> str | bool | None:
    return column.day_first if column.kind == "date" else column.decimal


def _following(column: Column, votes: Counter[Any], pooled: Counter[Any], rows: int) -> Column:
    def is_enough(evidence: Counter[Any]) -> bool:
        """To overrule training, the cells that show a notation must be as many as those that it would change."""
        winner = clear_winner(evidence)
        return winner is not None and (notation_of(column) in (winner, None) or evidence[winner] >= votes[None])

    winner = next(map(clear_winner, filter(is_enough, (votes, pooled))), None)
    if winner is not None and column.kind == "date":
        return replace(column, day_first=winner)
    if winner is not None:
        return replace(column, decimal=winner, thousands=OTHER_MARK[winner])
    if column.kind == "date" and column.day_first is None and votes[None] > rows / 2:
        raise RarefindError(Note("ambiguous-dates", column=column.name))
    return column
