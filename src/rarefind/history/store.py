"""What a server remembers: rows for their history, labels as they come in, and its decisions."""

import json
import math
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import RLock
from typing import Any, Self

import numpy as np

from rarefind.columns.batch import Batch
from rarefind.durations import DAY
from rarefind.errors import RarefindError
from rarefind.history.database import claim, explained, prepare, read_meta, write_meta
from rarefind.history.events import CODE, LABEL_TIME
from rarefind.history.live import LiveHistory, roles_of
from rarefind.history.plan import HistoryPlan
from rarefind.io.table import Table

KEEP_DAYS = 90
WRITES_PER_PRUNING = 1_000
ALL = -1  # as SQLite's limit


class Store:
    """With no plan it keeps labels and decisions only. Threads take turns."""

    def __init__(self, path: str | os.PathLike[str], plan: HistoryPlan | None) -> None:
        self.path, self._plan = Path(path), plan
        self._lock, self._writes = RLock(), 0
        self._history: LiveHistory | None = None
        with ExitStack() as stack, explained(self.path):
            stack.enter_context(closing(claim(self.path)))
            self._db = stack.enter_context(
                closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False))
            )
            prepare(self._db, self.path)
            with self.transaction():
                self._check_roles(roles_of(plan) if plan else {})
                self._history = LiveHistory(self._db, plan) if plan else None
                self._settle()
            self._open = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._open.close()

    @property
    def is_empty(self) -> bool:
        with self._lock:
            return self._history is None or self._history.is_empty

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is done within is committed at the end, or undone by an exception."""
        with self._lock:
            if self._db.in_transaction:
                yield
                return
            with self._committing():
                yield
            if self._writes >= WRITES_PER_PRUNING:
                with self._committing():
                    self._prune(4 * self._writes)

    def seed(self, table: Table) -> int:
        """Fill an empty store with a log's rows, all or none. Gives how many."""
        with explained(self.path), self.transaction():
            if self._history is None or not self.is_empty:
                return 0
            rows = self._history.seed(table)
            for id, label, known_at in self._db.execute("SELECT id, label, known_at FROM labels").fetchall():
                self._history.label(id, *self._coded(label, known_at))
            self._settle()
            return rows

    def record(self, ids: Sequence[str], rows: Sequence[Batch]) -> list[Batch]:
        """The history columns of rows of the plan's sources, which later rows then see. A retry gives the same.

        If one row is refused, all are.
        """
        if self._history is None or self._plan is None or not rows:
            return [Batch() for _ in rows]
        cells = {column.name: [row[column.name][0] for row in rows] for column in self._plan.sources}
        events = Batch({name: each if name in self._plan.keys else np.array(each) for name, each in cells.items()})
        with self.transaction():
            self._writes += len(rows)
            found = (
                self._db.execute("SELECT label, known_at FROM labels WHERE id = ?", (id,)).fetchone() for id in ids
            )
            events[CODE], events[LABEL_TIME] = np.array([self._coded(*label or ("", None)) for label in found]).T
            values = self._history.record(ids, events).astype(float)
        return [Batch(zip(self._plan.names, row[:, None], strict=True)) for row in values]

    def label(self, id: str, label: str, known_at: float | None = None) -> bool:
        """Whether a row has this id. If none has, the label waits for it. An empty label takes the last one back."""
        with self.transaction():
            self._writes += 1
            if known_at is None and self._history and self._plan and self._plan.label_time:
                same = self._db.execute(
                    "SELECT known_at FROM labels WHERE id = ? AND label = ?", (id, label)
                ).fetchone()
                known_at = same[0] if same else self._history.latest()
            self._db.execute("INSERT OR REPLACE INTO labels VALUES (?, ?, ?, ?)", (id, label, known_at, time.time()))
            if self._history and self._history.label(id, *self._coded(label, known_at)):
                return True
            return self._db.execute("SELECT 1 FROM decisions WHERE id = ?", (id,)).fetchone() is not None

    def decide(
        self,
        id: str,
        model_id: str,
        cells: Mapping[str, Any],
        values: Batch,
        probabilities: Mapping[str, float],
        prediction: object,
    ) -> None:
        """Keep a model's first answer for a row, with all that it was given."""
        history = {name: float(value[0]) for name, value in values.items()}
        written = [json.dumps(part, separators=(",", ":")) for part in (cells, history, probabilities)]
        with self.transaction():
            self._writes += 1
            self._db.execute(
                "INSERT OR IGNORE INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?)",
                (id, model_id, time.time(), *written, None if prediction is None else str(prediction)),
            )

    @contextmanager
    def _committing(self) -> Iterator[None]:
        committed = False
        try:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield
            committed = True
        finally:
            if self._history:
                self._history.finish(committed)

    def _coded(self, label: str, known_at: float | None) -> tuple[int, float]:
        assert self._plan is not None
        code = self._plan.labels.index(label) if label else self._plan.blank
        return code, known_at if known_at is not None and self._plan.label_time else math.nan

    def _check_roles(self, roles: dict[str, Any]) -> None:
        stored = read_meta(self._db, "roles", roles)
        if differ := [name for name in stored | roles if stored.get(name) != roles.get(name)]:
            raise RarefindError(
                f"The store {self.path} was made for a model whose history differs in its {differ[0]}: "
                f"{stored.get(differ[0], 'none')}, not {roles.get(differ[0], 'none')}. Start a new store."
            )
        write_meta(self._db, "roles", roles)

    def _settle(self) -> None:
        history, plan = self._history, self._plan
        if history and plan and history.now() - plan.reach < history.pruned:
            raise RarefindError(
                f"This model looks further back than the store {self.path} has kept. Start a new one, with --history."
            )
        self._prune(ALL)
        if history:
            history.read_busy_keys()

    def _prune(self, most: int) -> None:
        self._writes = 0
        for table, age in (("decisions", "time"), ("labels", "received")):
            oldest = f"SELECT rowid FROM {table} WHERE {age} < ? LIMIT ?"
            self._db.execute(f"DELETE FROM {table} WHERE rowid IN ({oldest})", (time.time() - KEEP_DAYS * DAY, most))
        if self._history:
            self._history.prune(most)
