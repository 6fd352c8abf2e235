"""The rows to score and the earlier ones, as compact batches that need not fit in memory."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from rarefind.columns.batch import Batch
from rarefind.columns.cells import unnamed
from rarefind.columns.column import Column
from rarefind.columns.labels import UNSEEN
from rarefind.columns.zones import wall_clock
from rarefind.history.events import CODE, read_events
from rarefind.history.ids import row_ids
from rarefind.history.measures import with_known_labels
from rarefind.history.plan import HistoryPlan
from rarefind.history.spans import UNITS
from rarefind.history.spill import Spill, joined, partitions_for
from rarefind.io.table import Table

POSITION = "\0position"
KEY_BITS = 52  # so that a float holds a key exactly


@dataclass
class Source:
    table: Table
    labels: pl.Series | None = None
    rows: int = 0
    first: float = np.inf
    last: float = -np.inf
    last_labelled: float = -np.inf
    labelled: int = 0
    rare: int = 0
    unseen_labels: int = 0
    blanks: Counter[str] = field(default_factory=Counter)  # by column
    duplicates: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # their positions
    duplicate_times: np.ndarray = field(default_factory=lambda: np.zeros(0))  # NaN for all copies but one

    def count(self, plan: HistoryPlan, events: Batch) -> None:
        time, code = events[plan.clock.name], events[CODE]
        self.blanks.update({name: int(np.isnan(events[name]).sum()) for name in (plan.clock.name, *plan.units)})
        self.blanks.update({name: int((events[name] == 0).sum()) for name in plan.keys})
        self.rare += int(np.isin(code, plan.rare).sum())
        self.rows += len(time)
        self.first = float(np.fmin.reduce(time, initial=self.first))
        self.last = float(np.fmax.reduce(time, initial=self.last))
        self.last_labelled = float(np.fmax.reduce(time[code >= 0], initial=self.last_labelled))
        self.labelled += int(np.count_nonzero(code >= 0))
        self.unseen_labels += int(np.count_nonzero(code == UNSEEN))


class Log:
    """Only the plan's sources and roles are read here, so one log serves a plan whose features are yet to be chosen."""

    def __init__(
        self, plan: HistoryPlan, table: Table, earlier: Table | None = None, labels: pl.Series | None = None
    ) -> None:
        self.data = Source(table, labels)
        self.sources = [self.data, *([] if earlier is None else [Source(earlier)])]
        self._clock, self._spill = plan.clock.name, Spill()
        for number, source in enumerate(self.sources):
            for events in read_events(plan, source.table, source.labels):
                events |= {name: _hashed(unnamed(events[name])) for name in plan.keys}
                source.count(plan, events)
                self._spill.add(number, events)
        self.rows = sum(source.rows for source in self.sources)
        self._find_duplicates(plan)

    def batches(self, number: int) -> Iterator[Batch]:
        """Of the rows to score (0) or the history (1), as they were read."""
        return self._spill.read(number)

    def times(self, number: int) -> Iterator[np.ndarray]:
        return (events[self._clock] for events in self._spill.read(number))

    def events(self, plan: HistoryPlan) -> Iterator[Batch]:
        """Every row, once: its other copies have no time, and so give no history."""
        for number, source in enumerate(self.sources):
            for events in self._numbered(number):
                within, places = _among(source.duplicates, events)
                events[self._clock] = events[self._clock].copy()
                events[self._clock][places] = source.duplicate_times[within]
                yield with_known_labels(plan, events)

    def queries(self, positions: np.ndarray | None = None) -> Iterator[Batch]:
        """The rows to score: all of them, or those at these ascending positions. They are numbered from 0."""
        done = 0
        for events in self._numbered(0):
            if positions is not None:
                events = events.take(_among(positions, events)[1])
                events[POSITION] = done + np.arange(events.height)
                done += events.height
            yield events

    def _numbered(self, number: int) -> Iterator[Batch]:
        start = 0
        for events in self._spill.read(number):
            events[POSITION] = start + np.arange(events.height)
            start += events.height
            yield events

    def _find_duplicates(self, plan: HistoryPlan) -> None:
        """Rows are the same if their id and time are, or, with no id, their time and cells.

        The time is always compared, since an id that only counts the rows of each file would match unrelated ones.
        """
        tables = [source.table for source in self.sources]
        by_id = plan.id is not None and all(table.has(plan.id) for table in tables)
        overlap = max(source.first for source in self.sources) <= min(source.last for source in self.sources)
        if not self.rows or not (by_id or len(tables) > 1 and overlap):
            return
        compared = {column.name: column for column in (*plan.sources, *([] if by_id else plan.cells))}.values()
        cells = [column for column in compared if all(table.has(column.name) for table in tables)]
        spill, partitions = Spill(self.rows), partitions_for(self.rows)
        for number, table in enumerate(tables):
            codes = (events[CODE] for events in self._spill.read(number))
            ranks = ((code >= 0).astype(np.int8) + np.isin(code, plan.rare) for code in codes)
            rank = np.concatenate([np.zeros(0, np.int8), *ranks])
            for rows in _identities(table, cells, plan.id if by_id else None):
                rows.update(source=np.full(rows.height, number, np.int8), rank=rank[rows["position"]])
                spill.scatter("rows", rows, rows["identity"] % np.uint64(partitions))
        duplicates = pl.concat(
            _duplicates(plan.clock, joined(batches).to_frame())
            for partition in range(partitions)
            if (batches := list(spill.read(("rows", partition))))
        )
        for number, source in enumerate(self.sources):
            own = duplicates.filter(source=number).sort("position")
            source.duplicates, source.duplicate_times = own["position"].to_numpy(), own["time"].to_numpy()


def key_of(events: Batch, columns: tuple[str, ...]) -> np.ndarray:
    """One number for each row's values of these columns, or -1 if any is blank."""
    key, blank = np.zeros(events.height, np.uint64), np.zeros(events.height, bool)
    for name in columns:
        key = key * np.uint64(0x9E3779B97F4A7C15) + events[name]
        blank |= events[name] == 0
    return np.where(blank, -1, (key >> np.uint64(64 - KEY_BITS)).view(np.int64))


def _hashed(values: pl.Series) -> np.ndarray:
    return values.hash().to_numpy() * (values != "").to_numpy()


def _among(positions: np.ndarray, events: Batch) -> tuple[slice, np.ndarray]:
    """Which of these ascending positions the batch holds, and their places in it."""
    start = events[POSITION][0] if events.height else 0
    within = slice(*positions.searchsorted([start, start + events.height]))
    return within, positions[within] - start


def _identities(table: Table, cells: list[Column], id: str | None) -> Iterator[Batch]:
    """The first of the cells is the time."""
    start = 0
    for typed, raw in table.typed(cells, [id] if id else []):
        frame = pl.DataFrame([pl.Series(str(place), values) for place, values in enumerate(typed.values())])
        by_id = _hashed(row_ids(raw[id]).str.to_lowercase()) if id else np.zeros(typed.height, np.uint64)
        yield Batch(
            identity=np.where(by_id, by_id, frame.hash_rows().to_numpy()),
            has_id=by_id > 0,
            time=typed[cells[0].name],
            position=start + np.arange(typed.height),
        )
        start += typed.height


def _duplicates(clock: Column, rows: pl.DataFrame) -> pl.DataFrame:
    """Of each row's copies, one with a rare label counts, as it is the news; else one with any; else the table's own.

    It takes the latest of their times, so that no copy sees it. With no id, equal rows within one file are separate
    events: the n-th in one file is the n-th in the other.
    """
    nth = pl.when("has_id").then(0).otherwise(pl.int_range(pl.len()).over("identity", "source"))
    copies = rows.filter(pl.col("identity").is_duplicated() & pl.col("time").is_finite()).with_columns(nth=nth)
    copies = copies.sort("identity", "nth", "time")
    time, source = copies["time"].to_numpy(), copies["source"].to_numpy()
    gap, precision = np.diff(time), _precision(clock, time)
    starts = copies.select(pl.struct("identity", "nth").is_first_distinct()).to_series().to_numpy().copy()
    starts[1:] |= (gap > 0) & ((source[1:] == source[:-1]) | (gap >= np.maximum(precision[1:], precision[:-1])))
    copies = copies.with_columns(event=starts.cumsum()).filter(pl.col("event").is_duplicated())
    counts = pl.when(pl.col("event").is_first_distinct()).then(pl.col("time").max().over("event")).otherwise(np.nan)
    return copies.sort(-pl.col("rank"), "source", "position").select("source", "position", time=counts)


def _precision(clock: Column, time: np.ndarray) -> np.ndarray:
    """The largest unit that each time may have been cut or rounded to, as a spreadsheet cuts it to the minute."""
    if clock.kind != "date":
        return np.zeros(len(time))
    local = wall_clock(np, time, clock.zone)
    return np.select([local % unit == 0 for unit in UNITS.values()], list(UNITS.values()), 0)
