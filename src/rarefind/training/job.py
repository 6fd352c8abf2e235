"""One request to train: what to learn, how, and from which labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from rarefind.columns.column import Column
from rarefind.errors import RarefindError
from rarefind.io.table import Table
from rarefind.recipe import Recipe, load_recipe
from rarefind.sampling.labelling import blank_label, check_matched, with_labels
from rarefind.sampling.target import Target
from rarefind.task import Task


@dataclass(frozen=True)
class Job:
    task: Task
    recipe: Recipe = field(default_factory=load_recipe)
    seed: int = 0
    device: str = "auto"
    like: Sequence[Column] = ()  # an earlier model's columns, taken as they are
    # Labels and weights that come beside the table, as scikit-learn passes them, and not as columns of it.
    labels: pl.Series | None = None
    weights: np.ndarray | None = None
    history: Table | None = None  # older rows, which only give history columns
    label_table: Table | None = None  # labels by id or row number
    carry: Sequence[str] = ()  # columns to copy to the held-out scores
    as_of: str | None = None  # when the labels were taken; by default the latest time in the table

    @property
    def target(self) -> Target:
        return Target.for_task(self.task, self.labels, self.weights)

    @property
    def drops_leaks(self) -> bool:
        """A file holds whatever was recorded, but whoever passes X beside y has chosen its columns."""
        return self.labels is None

    def applied_to(self, table: Table) -> tuple[Table, "Job"]:
        """The table with its labels, and this job under the table's own spelling of each column."""
        labels, history = self.labels, self.history
        if labels is None:
            check_matched(table := with_labels(table, self.task, self.label_table))
        elif self.task.blank_is is not None:
            labels = (labels.fill_nan(None) if labels.dtype.is_float() else labels).fill_null(self.task.blank_is)
        if history and not self.task.entities:
            raise RarefindError("--history gives earlier rows of the same customers. Name their column with --entity.")
        task = replace(self.task, blank_is=blank_label(self.task, self.label_table)).renamed(table.find)
        task = task.updated(target=list(map(table.find, task.label_columns))) if labels is None else task
        return table, replace(
            self, task=task, labels=labels, history=history and with_labels(history, task, self.label_table, True)
        )
