"""Scoring with a store: each row is recorded and given its history, and its decision and later its label are kept."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal
from uuid import uuid4

from rarefind.columns.batch import Batch
from rarefind.errors import RarefindError
from rarefind.history.store import Store
from rarefind.io.table import Table
from rarefind.notes import Note
from rarefind.serve.request import RequestError
from rarefind.serve.rows import PostedRow
from rarefind.serve.scorer import Result, RowScorer


@dataclass(frozen=True)
class Outcome:
    posted_id: Any
    id: str
    label: str  # "" takes an earlier label back
    known_at: float | None


class _Undo(Exception):
    """Rolls a trial back."""


class Recorder:
    def __init__(self, scorer: RowScorer, store: Store) -> None:
        self._scorer, self._store, self._plan = scorer, store, scorer.model.scorer.history

    def in_order(self, rows: list[PostedRow], record: bool) -> list[PostedRow]:
        """Earliest first, so that a row sees the earlier rows of its request, as it does those of a file."""
        for row in rows:
            given = record or row.get(self._scorer.id_column) is not None
            row.id = row.read_id(self._scorer.id_column) if given else uuid4().hex
        if not self._plan:
            return rows
        # The store refuses a time that is blank or too early. Those lead, so that nothing is recorded before that.
        clock = self._plan.clock.name
        return sorted(rows, key=lambda row: -math.inf if math.isnan(time := row.sources[clock][0]) else time)

    def record(self, rows: list[PostedRow]) -> list[Result]:
        """Committed before it returns, so that no answer is ahead of the store."""
        with self._store.transaction():
            histories = self._histories(rows)
            for row, history in zip(rows, histories, strict=True):
                row.inputs |= history
            results = self._scorer.score(rows)
            for row, history, result in zip(rows, histories, results, strict=True):
                prediction = self._as_cell(result["prediction"])
                self._store.decide(row.id, result["model"], row.cells, history, result["probabilities"], prediction)
        return results

    def trial(self, rows: list[PostedRow]) -> list[Result]:
        """The results that `record` would give, leaving the store as it was."""
        with suppress(_Undo), self._store.transaction():
            results = self.record(rows)
            raise _Undo
        return results

    def read_labels(self, rows: list[tuple[int, Any]]) -> list[Outcome]:
        return [self._outcome(PostedRow(place, cells)) for place, cells in rows]

    def label(self, outcomes: list[Outcome]) -> list[Result]:
        with self._store.transaction():
            return [
                {"id": outcome.posted_id, "matched": self._store.label(outcome.id, outcome.label, outcome.known_at)}
                for outcome in outcomes
            ]

    def _as_cell(self, label: Any) -> Any:
        """Tags as a file has them. No tags are a lone separator, since a blank is a label not yet known."""
        separator = self._scorer.model.task.tags
        return separator.join(map(str, label)) or separator if separator else label

    def _histories(self, rows: list[PostedRow]) -> list[Batch]:
        try:
            return self._store.record([row.id for row in rows], [row.sources for row in rows])
        except RarefindError as error:
            for row in rows[:-1]:  # to find which is at fault; the transaction is undone either way
                self._histories([row])
            cause = error.args[0]  # It is the time's fault if it names that column, and otherwise the id's.
            column = cause.values.get("column", self._scorer.id_column)
            raise RequestError.in_row(rows[-1].place, cause, column) from None

    def _outcome(self, row: PostedRow) -> Outcome:
        """The id and the label go by their columns' names, or else by "id" and "label"."""
        model, label_time = self._scorer.model, self._plan and self._plan.label_time
        id_column = row.key(self._scorer.id_column) or row.key("id") or self._scorer.id_column
        row_id, column = row.read_id(id_column), row.key(model.task.target) or row.key("label")
        if column is None:
            target = model.task.target
            raise RequestError.in_row(row.place, Note("request-needs-label", column=target), target)
        label, names = row.cells[column], model.decision.names
        try:
            if label is not None and model.task.tags:
                tags = label if isinstance(label, list) else filter(None, str(label).split(model.task.tags))
                name = self._as_cell([names[model.decision.labels.index(tag)] for tag in tags])
            else:
                name = "" if label is None else names[model.decision.labels.index(label)]
        except (RarefindError, TypeError):
            cause = Note("request-unknown-label", label=str(label)[:60], choices=", ".join(names[:12]))
            raise RequestError.in_row(row.place, cause, column) from None
        known_at = row.typed([label_time])[label_time.name][0] if label_time and row.key(label_time.name) else math.nan
        return Outcome(row.get(id_column), row_id, name, None if math.isnan(known_at) else float(known_at))


@contextmanager
def open_recorder(
    scorer: RowScorer, path: str | os.PathLike[str] | None, history: Table | Literal["none"] | None
) -> Iterator[Recorder | None]:
    """None with no store. Missing history is never taken for an empty past."""
    plan = scorer.model.scorer.history
    if not plan and history not in (None, "none"):
        raise RarefindError("This model was trained with no --entity, so it has no use for --history.")
    if path is None:
        if plan:
            raise RarefindError(
                "This model scores a row by the rows before it, so the server needs a store to keep them. "
                "Add --store live.db, and the first time --history LOG."
            )
        yield None
        return
    with Store(path, plan) as store:
        if plan and store.is_empty and history != "none":
            if history is None:
                raise RarefindError(
                    f"The store {path} holds no earlier rows. Seed it with --history LOG, or start cold with "
                    "--history none."
                )
            store.seed(history)
        yield Recorder(scorer, store)
