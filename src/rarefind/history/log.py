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
from rarefind.history.events import CODE, read_events
from rarefind.history.ids import row_ids
from rarefind.history.measures import with_known_labels
from rarefind.history.plan import HistoryPlan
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
    repeats: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # positions of rows that count elsewhere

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
        self._find_repeats(plan)

    def batches(self, number: int) -> Iterator[Batch]:
        """Of the rows to score (0) or the history (1), as they were read."""
        return self._spill.read(number)

    def times(self, number: int) -> Iterator[np.ndarray]:
        return (events[self._clock] for events in self._spill.read(number))

    def events(self, plan: HistoryPlan) -> Iterator[Batch]:
        """Every row, once."""
        for number, source in enumerate(self.sources):
            for events in self._numbered(number):
                events = with_known_labels(plan, events)
                repeats = _among(source.repeats, events)
                yield events.take(np.delete(np.arange(events.height), repeats)) if len(repeats) else events

    def queries(self, positions: np.ndarray | None = None) -> Iterator[Batch]:
        """The rows to score: all of them, or those at these ascending positions. They are numbered from 0."""
        done = 0
        for events in self._numbered(0):
            if positions is not None:
                events = events.take(_among(positions, events))
                events[POSITION] = done + np.arange(events.height)
                done += events.height
            yield events

    def _numbered(self, number: int) -> Iterator[Batch]:
        start = 0
        for events in self._spill.read(number):
            events[POSITION] = start + np.arange(events.height)
            start += events.height
            yield events

    def _find_repeats(self, plan: HistoryPlan) -> None:
        """Rows are the same if their time and id are, or, with no id, their time and cells.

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
        repeats = pl.concat(
            _repeats(joined(batches).to_frame())
            for partition in range(partitions)
            if (batches := list(spill.read(("rows", partition))))
        )
        for number, source in enumerate(self.sources):
            source.repeats = repeats.filter(source=number)["position"].sort().to_numpy()


def key_of(events: Batch, columns: tuple[str, ...]) -> np.ndarray:
    """One number for each row's values of these columns, or -1 if any is blank."""
    key, blank = np.zeros(events.height, np.uint64), np.zeros(events.height, bool)
    for name in columns:
        key = key * np.uint64(0x9E3779B97F4A7C15) + events[name]
        blank |= events[name] == 0
    return np.where(blank, -1, (key >> np.uint64(64 - KEY_BITS)).view(np.int64))


def _hashed(values: pl.Series) -> np.ndarray:
    return values.hash().to_numpy() * (values != "").to_numpy()


def _among(positions: np.ndarray, events: Batch) -> np.ndarray:
    """The places in this batch of those ascending positions that it holds."""
    start = events[POSITION][0] if events.height else 0
    return positions[slice(*positions.searchsorted([start, start + events.height]))] - start


def _identities(table: Table, cells: list[Column], id: str | None) -> Iterator[Batch]:
    """The first of the cells is the time."""
    start = 0
    for typed, raw in table.typed(cells, [id] if id else []):
        identity, has_id = (
            pl.DataFrame([pl.Series(str(place), values) for place, values in enumerate(typed.values())])
            .hash_rows()
            .to_numpy(),
            np.zeros(typed.height, bool),
        )
        if id:
            ids = row_ids(raw[id])
            has_id = (ids != "").to_numpy()
            by_id = pl.DataFrame({"id": ids.str.to_lowercase(), "time": typed[cells[0].name]}).hash_rows().to_numpy()
            identity = np.where(has_id, by_id, identity)
        yield Batch(identity=identity, has_id=has_id, position=start + np.arange(typed.height))
        start += typed.height


def _repeats(rows: pl.DataFrame) -> pl.DataFrame:
    """Of each row's copies, one with a rare label counts, as it is the news; else one with any; else the table's own.

    With no id, equal rows within one file are separate events: the n-th in one file is the n-th in the other.
    """
    nth = pl.when("has_id").then(0).otherwise(pl.int_range(pl.len()).over("identity", "source"))
    copies = rows.filter(pl.col("identity").is_duplicated()).with_columns(nth=nth)
    return copies.sort(-pl.col("rank"), "source", "position").filter(~pl.struct("identity", "nth").is_first_distinct())
