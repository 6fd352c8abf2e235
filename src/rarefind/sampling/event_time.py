"""Which column says when a row happened, and its values as people write them."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from rarefind.columns.cells import fold
from rarefind.columns.column import Column
from rarefind.columns.inference import infer_columns
from rarefind.columns.parsing import parse
from rarefind.columns.zones import wall_clock
from rarefind.durations import DAY
from rarefind.errors import RarefindError
from rarefind.io.table import Table

YEAR = 365.25 * DAY
FEWEST_TIMES = 10
# Dates with no time of day that spread wider than this are more often those of a birth or a founding.
LONGEST_PLAIN_LOG = 12 * YEAR


def rank_event_times(dates: Mapping[str, np.ndarray]) -> list[str]:
    """The date columns that could be the event time: first one that the file is ordered by, or else the latest."""
    candidates = {
        name: known
        for name, values in dates.items()
        if len(known := values[~np.isnan(values)]) >= 0.9 * len(values) and _could_be_events(known)
    }
    shapes = {
        name: (np.ptp(np.quantile(times, (0.01, 0.99))), len(np.unique(times))) for name, times in candidates.items()
    }

    def rank(name: str) -> tuple[bool, bool, float]:
        # A customer's date, such as a card's expiry, spreads wider than their events, yet has fewer values.
        span, distinct = shapes[name]
        is_trait = any(span > 2 * other_span and distinct < other for other_span, other in shapes.values())
        return _is_ordered(candidates[name]), not is_trait, float(np.median(candidates[name]))

    return sorted(candidates, key=rank, reverse=True)


def _could_be_events(times: np.ndarray) -> bool:
    moments, counts = np.unique_counts(times)
    if len(moments) < FEWEST_TIMES or counts.max() > len(times) / 2:
        return False
    first, last = np.quantile(times, (0.01, 0.99))
    has_clock = len(np.unique(moments % DAY)) > 24
    # A log is as busy at its end as before, but few customers are as young as the youngest.
    busy_to_the_end = (times > last - (last - first) / 10).mean() > 0.08
    return last - first < LONGEST_PLAIN_LOG or busy_to_the_end and (has_clock or _is_ordered(times))


def _is_ordered(times: np.ndarray) -> bool:
    """Either way round, and allowing for late arrivals and for a few sorted files joined together."""
    steps = np.sign(np.diff(times[:: 1 + len(times) // 200]))
    return bool(abs(steps.sum()) > 0.8 * np.count_nonzero(steps))


def time_column(cells: pl.Series, role: str = "the time") -> Column:
    """How to read a column of dates, or of numbers that count steps."""
    frame = pl.DataFrame([cells])
    [column] = infer_columns(frame)
    if column.kind != "date":
        [column] = infer_columns(frame, {cells.name: "date" if cells.dtype.is_temporal() else "number"})
    values = parse(frame, [column], unreadable := Counter[str]())[cells.name]
    if unreadable.total() > len(values) / 10 or np.isnan(values).all():
        raise RarefindError(f"{cells.name!r} cannot be {role}: it does not hold numbers or dates.")
    return column


def parse_moment(clock: Column, text: str) -> float:
    """A time that the user typed, read as the column's own cells are."""
    [moment] = parse(pl.DataFrame({clock.name: [str(text)]}), [clock])[clock.name]
    if np.isnan(moment):
        example = "a date such as 2026-01-31" if clock.kind == "date" else "a number"
        raise RarefindError(f"{text!r} is not a time. {clock.name!r} takes {example}.")
    return float(moment)


def spell_moment(clock: Column, moment: float) -> str:
    if clock.kind != "date":
        return f"{moment:.12g}"
    return (
        str(np.datetime64(int(wall_clock(np, np.array([moment]), clock.zone)[0]), "s").astype("datetime64[m]"))
        .replace("T", " ")
        .removesuffix(" 00:00")
    )


PERIODS = {"day": "1d", "week": "1w", "month": "1mo"}


def periods_of(clock: Column, times: np.ndarray, unit: str) -> pl.Series:
    """The first day of the day, week or month that each time lies in, or "" for none. A week starts on Monday."""
    if clock.kind != "date":
        raise RarefindError(f"{clock.name!r} holds no dates, so its rows cannot be taken by the {unit}.")
    moments = (
        (pl.Series(wall_clock(np, times, clock.zone)).fill_nan(None) * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
    )
    return moments.dt.truncate(PERIODS[unit]).dt.date().cast(pl.String).fill_null("")


def clock_in(table: Table, name: str, known: Sequence[Column] = (), role: str = "the time") -> Column:
    """As a model reads that column, or else as the table's first rows show."""
    for column in known:
        if fold(column.name) == fold(name) and column.kind == "date":
            return column
    head = next(table.batches([name]), None)
    return Column(name, "date") if head is None or head[name].is_null().all() else time_column(head[name], role)
