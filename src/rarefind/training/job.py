"""One request to train: what to learn, how, and from which labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from rarefind.columns.column import Column
from rarefind.io.table import Table
from rarefind.recipe import Recipe, load_recipe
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

    @property
    def target(self) -> Target:
        return Target(self.task.target if self.labels is None else self.labels, self.task.weight or self.weights)

    @property
    def drops_leaks(self) -> bool:
        """A file holds whatever was recorded, but whoever passes X beside y has chosen its columns."""
        return self.labels is None

    def spelled_as_in(self, table: Table) -> "Job":
        task = self.task.renamed(table.find)
        return replace(self, task=replace(task, target=table.find(task.target)) if self.labels is None else task)
