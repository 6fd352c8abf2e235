"""A table as a model needs it: with its labels joined, and its history columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from rarefind.io.table import Table
from rarefind.model.model import Model
from rarefind.sampling.labelling import with_labels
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
    if (
        labels
        and task.blank_is is None
        and len(first.decision.names) == 2
        and not (labels.has(task.target) or labels.has("label"))
    ):
        task = replace(task, blank_is=first.decision.names[1 - first.decision.rare[0]])
    return with_labels(table, task, labels)
