"""History for one row at a time, from a table of rows in SQLite.

A quiet key's rows are read afresh for each row. A busy key's timelines stay in memory, and grow with its rows.
"""

import hashlib
import math
import sqlite3
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from rarefind.columns.batch import Batch
from rarefind.errors import RarefindError
from rarefind.history.database import read_meta, write_meta
from rarefind.history.events import CODE, ID, LABEL_TIME, check_earlier, read_events
from rarefind.history.measures import entries, leads, measured, with_known_labels
from rarefind.history.plan import HistoryPlan, Stream
from rarefind.history.spans import moment_words
from rarefind.history.timeline import GrowingTimeline, Past, Timeline, points_of
from rarefind.io.table import Table
from rarefind.notes import Note

BUSY_ROWS = 250
# The store's idea of now is the median time of so many of its newest rows, which a few wrong dates cannot move.
RECENT_ROWS = 1_001
Key = tuple[str, ...]


def roles_of(plan: HistoryPlan) -> dict[str, Any]:
    """What the stored rows mean. Any plan with the same roles can use them."""
    return {
        "time": [plan.clock.name, plan.clock.kind],
        "entities and categories": sorted(plan.keys),
        "amounts": sorted(plan.units),
        "classes": [str(label) for label in plan.labels.values],
        "label for a blank": plan.blank,
        "label time": plan.label_time and plan.label_time.name,
    }


class LiveHistory:
    """The caller holds the transactions, and tells of each one's end."""

    def __init__(self, db: sqlite3.Connection, plan: HistoryPlan) -> None:
        self._db, self._plan = db, plan
        self._keys = {name: f"key{place}" for place, name in enumerate(sorted(plan.keys))}
        self._amounts = {name: f"amount{place}" for place, name in enumerate(sorted(plan.units))}
        self._numbers = {plan.clock.name: "time", CODE: "class", LABEL_TIME: "label_time"} | self._amounts
        self._fields = self._numbers | self._keys
        self._groups = {stream.by: [s for s in plan.streams if s.by == stream.by] for stream in plan.streams}
        self._digest = hashlib.sha256(repr(plan).encode()).hexdigest()[:16]
        self._busy: dict[tuple[Key, Key], dict[Stream, Any]] = {}
        self._undo: list[Callable[[], object]] = []
        self._listed = ", ".join(self._fields.values())
        self._insert = f"INSERT INTO events (id, {self._listed}) VALUES (?{', ?' * len(self._fields)})"
        db.execute(f"CREATE TABLE IF NOT EXISTS events (id TEXT, {self._listed}, plan TEXT, history BLOB)")
        db.execute("CREATE UNIQUE INDEX IF NOT EXISTS events_by_id ON events (id, time)")
        self.pruned: float = read_meta(db, "pruned", -math.inf)  # rows before this time are gone
        self._index()

    @property
    def is_empty(self) -> bool:
        return self._db.execute("SELECT 1 FROM events").fetchone() is None

    def now(self) -> float:
        newest = self._db.execute("SELECT time FROM events ORDER BY rowid DESC LIMIT ?", (RECENT_ROWS,)).fetchall()
        median = sorted(newest)[(len(newest) - 1) // 2][0] if newest else -math.inf
        return min(median, time.time()) if self._plan.clock.kind == "date" else median

    def seed(self, table: Table) -> int:
        check_earlier(self._plan, table)
        for name in self._indexes():  # They are far quicker to build at the end.
            self._db.execute(f"DROP INDEX {name}")
        labelled_copy = "ON CONFLICT DO UPDATE SET class = excluded.class, label_time = excluded.label_time"
        for events in read_events(self._plan, table, with_ids=True):
            events = events.take(np.flatnonzero(~np.isnan(events[self._plan.clock.name])))
            ids = [id or None for id in events[ID].to_list()] if ID in events else [None] * events.height
            cells = [events[name].to_list() if name in self._keys else events[name].tolist() for name in self._fields]
            self._db.executemany(f"{self._insert} {labelled_copy} WHERE class < 0", zip(ids, *cells, strict=True))
        self._index()
        self._undo.append(self._busy.clear)
        return int(self._db.execute("SELECT count(*) FROM events").fetchone()[0])

    def record(self, id: str, row: Batch, code: int, label_time: float) -> Batch:
        plan = self._plan
        events = Batch(row | {CODE: np.array([code]), LABEL_TIME: np.array([label_time])})
        cells = {name: events[name][0] if name in self._keys else events[name].item() for name in self._fields}
        if not math.isfinite(moment := cells[plan.clock.name]):
            raise RarefindError(Note("store-no-time", column=plan.clock.name))
        copies = self._db.execute(f"SELECT rowid, plan, history, {self._listed} FROM events WHERE id = ?", (id,))
        found = copies.fetchall()
        if found and not (found := [copy for copy in found if self._same(copy[3:], cells)]):
            raise RarefindError(Note("store-id-reused", id=id[:60]))
        if found and found[0][1] == self._digest:
            values = np.frombuffer(found[0][2], "<f4")
        elif moment - plan.reach < self.pruned:
            earliest = moment_words(plan.clock, self.pruned + plan.reach)
            raise RarefindError(Note("store-too-late", column=plan.clock.name, earliest=earliest))
        else:
            values = self._values(events)
            rowid = found[0][0] if found else self._db.execute(self._insert, (id, *cells.values())).lastrowid
            self._db.execute(
                "UPDATE events SET plan = ?, history = ? WHERE rowid = ?", (self._digest, values.tobytes(), rowid)
            )
            if not found:
                self._count(events, 1, only_labels=False)
        return Batch(zip(plan.names, values.astype(float)[:, None], strict=True))

    def label(self, id: str, code: int, label_time: float) -> bool:
        found = self._db.execute(f"SELECT {self._listed} FROM events WHERE id = ?", (id,)).fetchall()
        self._db.execute("UPDATE events SET class = ?, label_time = ? WHERE id = ?", (code, label_time, id))
        for cells in found:
            events = self._events([cells[: len(self._numbers)]])
            events |= {name: [cell] for name, cell in zip(self._keys, cells[len(self._numbers) :], strict=True)}
            self._count(events, -1, only_labels=True)
            self._count(Batch(events | {CODE: np.array([code]), LABEL_TIME: np.array([label_time])}), 1, True)
        return bool(found)

    def latest(self) -> float:
        """The time of the row that came last."""
        found = self._db.execute("SELECT time FROM events ORDER BY rowid DESC LIMIT 1").fetchone()
        return found[0] if found else -math.inf

    def prune(self, most: int) -> None:
        """Drop the rows that no row can see, unless it is late by more than half the horizon."""
        before = self.now() - self._plan.reach - self._plan.horizon / 2
        oldest = "SELECT rowid FROM events WHERE time < ? LIMIT ?"
        if self._db.execute(f"DELETE FROM events WHERE rowid IN ({oldest})", (before, most)).rowcount:
            self.pruned = max(self.pruned, before)
            write_meta(self._db, "pruned", self.pruned)
        for key, timelines in list(self._busy.items()):
            if all(not len(line.points) or line.points[-1].imag < before for line in timelines.values()):
                del self._busy[key]

    def read_busy_keys(self) -> None:
        """Ahead of time, so that no request waits for a long read."""
        self._busy.clear()
        for by in self._groups:
            fields = ", ".join(self._keys[name] for name in by)
            busy = f"SELECT {fields} FROM events GROUP BY {fields} HAVING count(*) >= {BUSY_ROWS}"
            for key in self._db.execute(busy).fetchall() if by else [()]:
                self._timelines(by, key)

    def finish(self, committed: bool) -> None:
        while self._undo:
            undo = self._undo.pop()
            if not committed:
                undo()

    def _values(self, row: Batch) -> np.ndarray:
        plan, values = self._plan, leads(self._plan, row)
        point = points_of(0, row[plan.clock.name])
        read: dict[tuple[Key, Key], dict[Stream, Timeline]] = {}
        for stream, by_key in plan.streams.items():
            for names, features in by_key.items():
                whose = (stream.by, tuple(row[name][0] for name in names))
                if whose not in read:
                    read[whose] = self._timelines(*whose)
                columns = measured(plan, features, Past(read[whose][stream], point), row)
                values |= zip((feature.name for feature in features), columns, strict=True)
        return np.array([values[name][0] for name in plan.names], "<f4")

    def _timelines(self, by: Key, key: Key) -> dict[Stream, Timeline]:
        if (by, key) in self._busy:
            return self._busy[by, key]
        where = " AND ".join(f"{self._keys[name]} = ?" for name in by) or "class >= 0"
        query = f"SELECT {', '.join(self._numbers.values())} FROM events WHERE {where}"
        found = self._db.execute(query, key) if all(key) else iter(())  # A blank matches nothing.
        events = with_known_labels(self._plan, self._events(found))
        is_busy = events.height >= BUSY_ROWS or not by
        timelines = {}
        for stream in self._groups[by]:
            stamps, series = entries(self._plan, stream, events)
            seen = ~np.isnan(stamps)
            kind = GrowingTimeline if is_busy else Timeline
            timelines[stream] = kind(points_of(0, stamps[seen]), {name: each[seen] for name, each in series.items()})
        if is_busy:
            self._busy[by, key] = timelines
            self._undo.append(partial(self._busy.pop, (by, key), None))
        return timelines

    def _events(self, rows: Any) -> Batch:
        numbers = np.fromiter(chain.from_iterable(rows), float).reshape(-1, len(self._numbers))
        return Batch(zip(self._numbers, numbers.T, strict=True))

    def _count(self, row: Batch, sign: int, only_labels: bool) -> None:
        """Add a row to the timelines that are in memory, or take it from them."""
        for by in self._groups:
            for stream, timeline in self._busy.get((by, tuple(row[name][0] for name in by)), {}).items():
                if row[CODE][0] < 0 if stream.of_labels else only_labels:
                    continue
                stamps, series = entries(
                    self._plan, stream, with_known_labels(self._plan, row) if stream.of_labels else row
                )
                if stamps[0] >= self.pruned:
                    point, values = complex(0, stamps[0]), sign * np.concatenate(list(series.values()), dtype=np.int64)
                    timeline.add(point, values, self.pruned)
                    self._undo.append(partial(timeline.add, point, -values, self.pruned))

    def _same(self, stored: Sequence[Any], cells: dict[str, Any]) -> bool:
        return all(
            was == cell or was is None and cell != cell
            for was, (name, cell) in zip(stored, cells.items(), strict=True)
            if name not in (CODE, LABEL_TIME)
        )

    def _indexes(self) -> dict[str, str]:
        """Each holds all that its key's rows are read for, so those lie together on disk."""
        keys = [[self._keys[name] for name in by] for by in self._groups if by]
        covering = {f"events_by_{'_'.join(key)}": ", ".join([*key, *self._numbers.values()]) for key in keys}
        return covering | {"events_by_time": "time"}

    def _index(self) -> None:
        for name, fields in self._indexes().items():
            self._db.execute(f"CREATE INDEX IF NOT EXISTS {name} ON events ({fields})")
