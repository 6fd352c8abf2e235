"""History columns for many rows. Each key's rows go to one partition, so only a partition is in memory at a time."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from rarefind.columns.batch import Batch
from rarefind.history.log import POSITION, Log, key_of
from rarefind.history.measures import KNOWN, RARE, entries, leads, measured
from rarefind.history.plan import HistoryPlan, Stream
from rarefind.history.spill import PARTITION_ROWS, Spill, joined, partitions_for
from rarefind.history.timeline import Past, Timeline, order_of, points_of
from rarefind.parallel import in_threads

POINT = "\0point"
BLOCK_ROWS = 200_000
# Streams that are filed in one pass over the log, and so are on disk together.
STREAMS_AT_ONCE = 8


class Values:
    """The columns' values, filed by blocks of rows."""

    def __init__(self, names: list[str], rows: int) -> None:
        self.names, self.rows, self._spill = names, rows, Spill()

    def add(self, positions: np.ndarray, columns: dict[str, np.ndarray]) -> None:
        self._spill.scatter("block", Batch(columns | {POSITION: positions}), positions // BLOCK_ROWS)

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
        some, spill = streams[first : first + STREAMS_AT_ONCE], Spill()
        for events in log.events(plan):
            in_threads(partial(_file_entries, plan, spill, partitions, events), some)
        for rows in log.queries(positions):
            in_threads(partial(_file_queries, plan, spill, partitions, rows), some)
        work = [(stream, partition) for stream in some for partition in range(partitions)]
        in_threads(partial(_answer, plan, spill, values), work)
    if any(feature.measure == "lead" for feature in plan.features):
        for rows in log.queries(positions):
            values.add(rows[POSITION], leads(plan, rows))
    return values


def _file_entries(plan: HistoryPlan, spill: Spill, partitions: int, events: Batch, stream: Stream) -> None:
    stamps, series = entries(plan, stream, events)
    keys = key_of(events, stream.by)
    seen = (keys >= 0) & ~np.isnan(stamps)
    if not stream.by:
        # The whole log is one key, so no partition would make it smaller. Pooling its stamps does.
        pooled = Timeline(points_of(0, stamps[seen]), {name: values[seen] for name, values in series.items()})
        sums = {name: np.diff(totals) for name, totals in pooled.totals.items()}
        spill.add((stream, 0), Batch(sums | {POINT: pooled.points}))
    else:
        spill.scatter(stream, Batch(series | {POINT: points_of(keys, stamps)}), np.where(seen, keys % partitions, -1))


def _file_queries(plan: HistoryPlan, spill: Spill, partitions: int, rows: Batch, stream: Stream) -> None:
    time = rows[plan.clock.name]
    for key, features in plan.streams[stream].items():
        keys = key_of(rows, key)
        queries = Batch({name: rows[name] for name in (POSITION, *(f.column for f in features if f.column))})
        queries[POINT] = points_of(keys, time)
        spill.scatter((stream, key), queries, np.where(np.isnan(time), -1, keys % partitions))


def _answer(plan: HistoryPlan, spill: Spill, values: Values, work: tuple[Stream, int]) -> None:
    stream, partition = work
    timeline = None
    for key, features in plan.streams[stream].items():
        for queries in _regrouped(spill.read(((stream, key), partition))):
            timeline = timeline or _timeline(plan, stream, list(spill.read((stream, partition))))
            # In order, the searches walk through memory instead of jumping about.
            queries = queries.take(order_of(queries[POINT]))
            queries[plan.clock.name] = queries[POINT].imag
            columns = measured(plan, features, Past(timeline, queries[POINT]), queries)
            values.add(queries[POSITION], {f.name: column for f, column in zip(features, columns, strict=True)})


def _timeline(plan: HistoryPlan, stream: Stream, batches: list[Batch]) -> Timeline:
    if not batches:
        return Timeline(np.zeros(0, complex), entries(plan, stream, _no_events(plan))[1])
    series = joined(batches)
    batches.clear()
    return Timeline(series.pop(POINT), series)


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
