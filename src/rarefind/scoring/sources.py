"""A table as a model needs it: with its labels joined, and its history columns."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from rarefind.errors import RarefindError
from rarefind.history.database import is_store
from rarefind.history.decisions import read_decisions
from rarefind.history.join import with_history
from rarefind.io.nested import TargetName
from rarefind.io.open import open_table
from rarefind.io.scan import scan
from rarefind.io.table import Table
from rarefind.model.model import Model
from rarefind.notes import Note
from rarefind.sampling.labelling import label_column, with_labels
from rarefind.task import Task

# Earlier rows, or "none" to start cold on purpose.
History = Table | Literal["none"] | None


def for_models(
    models: Sequence[Model],
    table: Table,
    history: History = None,
    labels: Table | None = None,
    task: Task | None = None,
) -> Table:
    first = models[0]
    task = task or first.task
    if labels and task.blank_is is None and len(first.decision.names) == 2 and not label_column(task, labels):
        task = replace(task, blank_is=first.decision.names[1 - first.decision.rare[0]])
    joined, cold = with_labels(table, task, labels), isinstance(history, str)
    earlier = with_labels(history, task, labels, is_history=True) if isinstance(history, Table) else None
    for place, model in enumerate(models):
        # A store's decisions, and a file from `features`, bring their history columns along.
        if (plan := model.scorer.history) and not (history is None and all(map(table.has, plan.names))):
            joined = with_history(
                replace(plan, target=task.target) if joined.has(task.target) else plan,
                joined,
                earlier,
                cold,
                history_prefix(place),
            )
    if earlier and not any(model.scorer.history for model in models):
        joined.reading.add(Note("history-unused"))
    return joined


def history_prefix(place: int) -> str:
    """Two models may mean different things by one history column's name."""
    return f"model {place + 1}: " if place else ""


def open_data(path: str | os.PathLike[str], model: Model, expect: Sequence[str] = (), **options: Any) -> Table:
    """A file of rows, or the decisions in a server's store."""
    if is_store(path):
        return read_decisions(path, model.task.target)
    return open_table(path, [*model.expected, *map(TargetName, expect or model.task.label_columns)], **options)


def history_columns(model: Model, table: Table) -> Iterator[pl.DataFrame]:
    """The table's own columns, and then those of its history."""
    if not model.scorer.history:
        raise RarefindError("This model has no history columns. Train it with --entity.")
    return scan(table, Table.batches)
