"""History for a few rows at a time, from a table of rows in SQLite.

A quiet key's rows are read afresh for each row. A busy key's timelines stay in memory, and grow with its rows.
"""

import hashlib
import math
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rarefind.columns.batch import Batch
from rarefind.columns.labels import UNSEEN
from rarefind.errors import RarefindError
from rarefind.history.database import read_meta, write_meta
from rarefind.history.events import CODE, ID, LABEL_TIME, check_earlier, check_labels, read_events
from rarefind.history.measures import entries, leads, measured, with_known_labels
from rarefind.history.plan import HistoryPlan, Stream
from rarefind.history.spans import moment_words, span_words
from rarefind.history.timeline import GrowingTimeline, MergedTimeline, Past, Timeline, points_of
from rarefind.io.table import Table
from rarefind.notes import Note

BUSY_ROWS = 250  # A key with so many is always kept in memory.
FEWEST_ROWS_TO_KEEP = 30
ROWS_IN_MEMORY = 2_000_000  # of the keys between the two
MOST_POINTS_TO_COPY = 2_000
KEYS_PER_PRUNING = 200
# The store's idea of now is the median time of so many of its newest rows, which a few wrong dates cannot move.
RECENT_ROWS = 1_001
Key = tuple[str, ...]
Line = TypeVar("Line", bound=Timeline)


class _Admitted(NamedTuple):
    rowid: int | None
    is_new: bool
    values: bytes | None  # its history columns, if this plan gave it any before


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
        self._busy: dict[tuple[Key, Key], dict[Stream, GrowingTimeline]] = {}
        self._places = {name: place for place, name in enumerate(plan.names)}
        self._undo: list[Callable[[], object]] = []
        self._listed = ", ".join(self._fields.values())
        self._find = f"SELECT rowid, plan, history, {self._listed} FROM events WHERE id = ?"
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
        is_news = f"WHERE class < 0 OR excluded.class IN ({', '.join(map(str, self._plan.rare))})"
        unseen = rare = 0
        for events in read_events(self._plan, table, with_ids=True):
            unseen += int((events[CODE] == UNSEEN).sum())
            rare += int(np.isin(events[CODE], self._plan.rare).sum())
            events = events.take(np.flatnonzero(~np.isnan(events[self._plan.clock.name])))
            ids = [id or None for id in events[ID].to_list()] if ID in events else [None] * events.height
            cells = [events[name].to_list() if name in self._keys else events[name].tolist() for name in self._fields]
            self._db.executemany(f"{self._insert} {labelled_copy} {is_news}", zip(ids, *cells, strict=True))
        check_labels(self._plan, table, unseen, rare)
        if self.is_empty:
            raise RarefindError(f"The history {table.name} has no row with a time in {self._plan.clock.name!r}.")
        self._index()
        self._undo.append(self._busy.clear)
        return int(self._db.execute("SELECT count(*) FROM events").fetchone()[0])

    def record(self, ids: Sequence[str], rows: Batch) -> np.ndarray:
        """A (rows, columns) array. The rows have lists for categories, and their labels' CODE and LABEL_TIME."""
        self._check_seed(rows[self._plan.clock.name].min())
        cells = zip(*(rows[name] if name in self._keys else rows[name].tolist() for name in self._fields), strict=True)
        admitted = [self._admit(id, row) for id, row in zip(ids, cells, strict=True)]
        self._count(rows, [place for place, row in enumerate(admitted) if row.is_new], 1, self._plan.streams)
        values = self._values(rows)
        for row, fresh in zip(admitted, values, strict=True):
            if row.values is None:
                keep = "UPDATE events SET plan = ?, history = ? WHERE rowid = ?"
                self._db.execute(keep, (self._digest, fresh.tobytes(), row.rowid))
            else:
                fresh[:] = np.frombuffer(row.values, values.dtype)
        return values

    def label(self, id: str, code: int, label_time: float) -> bool:
        found = self._db.execute(f"SELECT {self._listed} FROM events WHERE id = ?", (id,)).fetchall()
        self._db.execute("UPDATE events SET class = ?, label_time = ? WHERE id = ?", (code, label_time, id))
        streams = [stream for stream in self._plan.streams if stream.of_labels]
        for cells in found:
            row = self._events(np.array([cells[: len(self._numbers)]], float))
            row |= {name: [cell] for name, cell in zip(self._keys, cells[len(self._numbers) :], strict=True)}
            self._count(row, [0], -1, streams)
            self._count(Batch(row | {CODE: np.array([code]), LABEL_TIME: np.array([label_time])}), [0], 1, streams)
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
        # A few at a time and in turn, the keys that have gone quiet leave memory.
        for key in list(islice(self._busy, KEYS_PER_PRUNING)):
            timelines = self._busy.pop(key)
            if not key[0] or any(len(line.points) and line.points[-1].imag >= before for line in timelines.values()):
                self._busy[key] = timelines

    def read_busy_keys(self) -> None:
        """Ahead of time, so that no request waits for a long read. Quieter keys follow while there is room."""
        self._busy.clear()
        sizes: list[tuple[float, Key, Key]] = [(math.inf, (), ())] if () in self._groups else []
        for by in filter(None, self._groups):
            fields = ", ".join(self._keys[name] for name in by)
            query = f"SELECT count(*), {fields} FROM events GROUP BY {fields} HAVING count(*) >= {FEWEST_ROWS_TO_KEEP}"
            sizes += [(size, by, tuple(key)) for size, *key in self._db.execute(query)]
        room: float = ROWS_IN_MEMORY
        for size, by, key in sorted(sizes, reverse=True):
            if size < BUSY_ROWS and (room := room - size) < 0:
                break
            self._keep(by, key, self._read(by, key))

    def finish(self, committed: bool) -> None:
        while self._undo:
            undo = self._undo.pop()
            if not committed:
                undo()

    def _check_seed(self, first: float) -> None:
        """A stale seed would be read as a stretch in which nothing happened. Later gaps are the traffic's own."""
        if self._db.execute("SELECT plan FROM events ORDER BY rowid DESC LIMIT 1").fetchone() != (None,):
            return
        [ends] = self._db.execute("SELECT max(time) FROM events WHERE time <= ?", (first,)).fetchone()
        if ends is not None and self._plan.streams and self._plan.gap < first - ends < math.inf:
            clock = self._plan.clock
            words = {"end": moment_words(clock, ends), "gap": span_words(clock, first - ends)}
            raise RarefindError(Note("store-stale-seed", column=clock.name, **words))

    def _admit(self, id: str, cells: tuple[Any, ...]) -> _Admitted:
        """Store a row, unless it is there already."""
        plan, moment = self._plan, cells[0]
        if not math.isfinite(moment):
            raise RarefindError(Note("store-no-time", column=plan.clock.name))
        found = self._db.execute(self._find, (id,)).fetchall()
        if found and not (found := [copy for copy in found if self._same(copy[3:], cells)]):
            raise RarefindError(Note("store-id-reused", id=id[:60]))
        if found and found[0][1] == self._digest:
            return _Admitted(found[0][0], False, found[0][2])
        if moment - plan.reach < self.pruned:
            earliest = moment_words(plan.clock, self.pruned + plan.reach)
            raise RarefindError(Note("store-too-late", column=plan.clock.name, earliest=earliest))
        return _Admitted(
            found[0][0] if found else self._db.execute(self._insert, (id, *cells)).lastrowid, not found, None
        )

    def _values(self, rows: Batch) -> np.ndarray:
        plan, time = self._plan, rows[self._plan.clock.name]
        values = np.empty((len(plan.names), len(time)), "<f4")
        for name, lead in leads(plan, rows).items():
            values[self._places[name]] = lead
        numbers = Batch({name: rows[name] for name in (plan.clock.name, *plan.units)})
        for by, streams in self._groups.items():
            for names in dict.fromkeys(names for stream in streams for names in plan.streams[stream]):
                keys = _keys_of(rows, names)
                for held, timelines in self._timelines(by, list(dict.fromkeys(keys))):
                    number_of = {key: number for number, key in enumerate(held)}
                    at = np.array([place for place, key in enumerate(keys) if key in number_of])
                    points, some = points_of([number_of[keys[place]] for place in at], time[at]), numbers.take(at)
                    for stream in streams:
                        if features := plan.streams[stream].get(names):
                            places = np.array([self._places[feature.name] for feature in features])
                            values[places[:, None], at] = measured(
                                plan, features, Past(timelines[stream], points), some
                            )
        return values.T

    def _timelines(self, by: Key, keys: list[Key]) -> Iterator[tuple[list[Key], Mapping[Stream, Timeline]]]:
        """The keys in few lots, as a lot costs about as much as a key. Within one, they are numbered from 0."""
        quiet, short = {}, []
        for key in keys:
            if (by, key) not in self._busy:
                if len(found := self._read(by, key)) < BUSY_ROWS and by:
                    quiet[key] = found
                    continue
                self._keep(by, key, found)
            if len(keys) > 1 and all(len(line.points) < MOST_POINTS_TO_COPY for line in self._busy[by, key].values()):
                short.append(key)
            else:
                yield [key], self._busy[by, key]
        if short:
            lines = {stream: [self._busy[by, key][stream] for key in short] for stream in self._groups[by]}
            yield short, {stream: MergedTimeline(each) for stream, each in lines.items()}
        if quiet:
            yield list(quiet), self._built(Timeline, by, list(quiet.values()))

    def _read(self, by: Key, key: Key) -> np.ndarray:
        where = " AND ".join(f"{self._keys[name]} = ?" for name in by) or "class >= 0"
        query = f"SELECT {', '.join(self._numbers.values())} FROM events WHERE {where}"
        found = self._db.execute(query, key) if all(key) else ()  # A blank matches nothing.
        return np.fromiter(chain.from_iterable(found), float).reshape(-1, len(self._numbers))

    def _keep(self, by: Key, key: Key, found: np.ndarray) -> None:
        self._busy[by, key] = self._built(GrowingTimeline, by, [found])
        self._undo.append(partial(self._busy.pop, (by, key), None))

    def _built(self, kind: type[Line], by: Key, found: list[np.ndarray]) -> dict[Stream, Line]:
        events = with_known_labels(self._plan, self._events(np.concatenate(found)))
        numbers, timelines = np.arange(len(found)).repeat([len(rows) for rows in found]), {}
        for stream in self._groups[by]:
            stamps, series = entries(self._plan, stream, events)
            seen = ~np.isnan(stamps)
            timelines[stream] = kind(points_of(numbers[seen], stamps[seen]), Batch(series).take(seen))
        return timelines

    def _events(self, numbers: np.ndarray) -> Batch:
        return Batch(zip(self._numbers, numbers.T, strict=True))

    def _count(self, rows: Batch, places: list[int], sign: int, streams: Iterable[Stream]) -> None:
        """Add the rows at these places to the timelines that are in memory, or take them away."""
        for stream in streams:
            keys = _keys_of(rows, stream.by)
            busy = [at for at in places if (stream.by, keys[at]) in self._busy and all(keys[at])]
            if not busy or stream.of_labels and rows[CODE].max() < 0:
                continue
            stamps, series = entries(
                self._plan, stream, with_known_labels(self._plan, rows) if stream.of_labels else rows
            )
            amounts = sign * np.array(list(series.values()), np.int64).T
            for at in busy:
                if stamps[at] >= self.pruned:
                    timeline, point = self._busy[stream.by, keys[at]][stream], complex(0, stamps[at])
                    timeline.add(point, amounts[at], self.pruned)
                    self._undo.append(partial(timeline.add, point, -amounts[at], self.pruned))

    def _same(self, stored: Sequence[Any], cells: Sequence[Any]) -> bool:
        return all(
            was == cell or was is None and math.isnan(cell)
            for name, was, cell in zip(self._fields, stored, cells, strict=True)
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


def _keys_of(rows: Batch, names: Key) -> list[Key]:
    return list(zip(*(rows[name] for name in names), strict=True)) if names else [()] * rows.height
