"""History columns for many rows. Each key's rows go to one partition, so only a partition is in memory at a time."""

from collections.abc import Iterable, Iterator
from itertools import product
from operator import methodcaller

import numpy as np

from rarefind.columns.batch import Batch
from rarefind.history.log import KEY_BITS, POSITION, Log, key_of
from rarefind.history.measures import KNOWN, RARE, entries, leads, measured
from rarefind.history.plan import HistoryPlan, Stream
from rarefind.history.spill import PARTITION_ROWS, Spill, joined, partitions_for
from rarefind.history.timeline import Past, Timeline, order_of, points_of
from rarefind.parallel import in_threads

POINT = "\0point"
BLOCK_ROWS = 200_000
# Streams that are filed in one pass over the log, and so are on disk together.
STREAMS_AT_ONCE = 8
FILTER_SIZE = 1 << 20


class Values:
    """The columns' values, filed by blocks of rows."""

    def __init__(self, names: list[str], rows: int) -> None:
        self.names, self.rows, self._spill = names, rows, Spill(rows)

    def add(self, positions: np.ndarray, columns: dict[str, np.ndarray]) -> None:
        self._spill.scatter("block", Batch(columns | {POSITION: positions}), positions // BLOCK_ROWS)

    def whole(self) -> np.ndarray:
        return np.hstack(list(self.blocks()), dtype=np.float64)

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
        """(columns, rows) arrays that cover these rows."""
        stop = self.rows if stop is None else stop
        place_of = {name: place for place, name in enumerate(self.names)}
        for first in range(start - start % BLOCK_ROWS, stop, BLOCK_ROWS):
            block = np.full((len(self.names), min(BLOCK_ROWS, self.rows - first)), np.nan, np.float32)
            for batch in self._spill.read(("block", first // BLOCK_ROWS)):
                rows = batch.pop(POSITION) - first
                for name, values in batch.items():
                    block[place_of[name]][rows] = values
            yield block[:, max(0, start - first) : stop - first]


def compute(plan: HistoryPlan, log: Log, positions: np.ndarray | None = None) -> Values:
    """For all the rows to score, or those at these ascending positions. A row with no time gets NaN."""
    values = Values(plan.names, log.data.rows if positions is None else len(positions))
    streams, partitions = list(plan.streams), partitions_for(log.rows)
    for first in range(0, len(streams), STREAMS_AT_ONCE):
        spill = Spill(log.rows)
        joins = [_Join(plan, stream, spill, partitions) for stream in streams[first : first + STREAMS_AT_ONCE]]
        for rows in log.queries(positions):
            in_threads(methodcaller("ask", rows), joins)
        for events in log.events(plan):
            in_threads(methodcaller("add", events), joins)
        in_threads(lambda work: work[0].answer(work[1], values), product(joins, range(partitions)))
    if any(feature.measure == "lead" for feature in plan.features):
        for rows in log.queries(positions):
            values.add(rows[POSITION], leads(plan, rows))
    return values


class _Join:
    """Brings one stream's events together with the rows that look them up. The rows come first, to spare the events
    that none of them can see.
    """

    def __init__(self, plan: HistoryPlan, stream: Stream, spill: Spill, partitions: int) -> None:
        self._plan, self._stream, self._spill, self._partitions = plan, stream, spill, partitions
        self._asked = np.zeros(FILTER_SIZE, bool)
        self._first, self._last = np.inf, -np.inf

    def ask(self, rows: Batch) -> None:
        time = rows[self._plan.clock.name]
        self._first, self._last = np.fmin.reduce(time, initial=self._first), np.fmax.reduce(time, initial=self._last)
        for names, features in self._plan.streams[self._stream].items():
            keys = key_of(rows, names)
            self._asked[keys & (FILTER_SIZE - 1)] = True
            queries = Batch({name: rows[name] for name in (POSITION, *(f.column for f in features if f.column))})
            queries[POINT] = points_of(keys, time)
            self._spill.scatter((self._stream, names), queries, np.where(np.isnan(time), -1, self._partition(keys)))

    def add(self, events: Batch) -> None:
        time, keys = events[self._plan.clock.name], key_of(events, self._stream.by)
        in_reach = (time >= self._first - self._plan.reach) & (time < self._last)
        if not (wanted := in_reach & (keys >= 0) & self._asked[keys & (FILTER_SIZE - 1)]).any():
            return
        stamps, series = entries(self._plan, self._stream, events)
        wanted &= ~np.isnan(stamps)
        if self._stream.by:
            batch = Batch(series | {POINT: points_of(keys, stamps)})
            self._spill.scatter(self._stream, batch, np.where(wanted, self._partition(keys), -1))
        else:
            # The whole log is one key, so no partition would make it smaller. Pooling its stamps does.
            pooled = Timeline(points_of(0, stamps[wanted]), Batch(series).take(wanted))
            sums = {name: np.diff(totals) for name, totals in pooled.totals.items()}
            self._spill.add((self._stream, 0), Batch(sums | {POINT: pooled.points}))

    def answer(self, partition: int, values: Values) -> None:
        timeline = self._timeline(partition)
        for names, features in self._plan.streams[self._stream].items():
            for queries in _regrouped(self._spill.read(((self._stream, names), partition))):
                # In order, the searches walk through memory instead of jumping about.
                queries = queries.take(order_of(queries[POINT]))
                queries[self._plan.clock.name] = queries[POINT].imag
                columns = measured(self._plan, features, Past(timeline, queries[POINT]), queries)
                values.add(queries[POSITION], {f.name: column for f, column in zip(features, columns, strict=True)})

    def _partition(self, keys: np.ndarray) -> np.ndarray:
        return (keys >> (KEY_BITS - 16) & 0xFFFF) * self._partitions >> 16

    def _timeline(self, partition: int) -> Timeline:
        _, series = entries(self._plan, self._stream, _no_events(self._plan))
        none = Batch(series | {POINT: np.zeros(0, complex)})
        events = joined([none, *self._spill.read((self._stream, partition))])
        return Timeline(events.pop(POINT), events)


def _no_events(plan: HistoryPlan) -> Batch:
    return Batch({name: np.zeros(0) for name in (plan.clock.name, *plan.units, KNOWN)} | {RARE: np.zeros(0, bool)})


def _regrouped(batches: Iterable[Batch]) -> Iterator[Batch]:
    waiting: list[Batch] = []
    rows = 0
    for batch in batches:
        waiting.append(batch)
        if (rows := rows + batch.height) >= PARTITION_ROWS:
            yield joined(waiting)
            waiting, rows = [], 0
    if waiting:
        yield joined(waiting)
