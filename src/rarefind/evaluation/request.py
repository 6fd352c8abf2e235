"""What an evaluation is asked, besides each model's own figures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from rarefind.errors import RarefindError
from rarefind.io.table import Table
from rarefind.model.model import Model
from rarefind.sampling.target import Target
from rarefind.scoring.queue import Queue
from rarefind.task import Task


@dataclass(frozen=True)
class Request:
    task: Task  # the target, weight and base rate, the time and group, and how late the labels come
    labels: pl.Series | None = None  # as in `Job`
    weights: np.ndarray | None = None
    as_of: str | None = None
    baselines: Sequence[str] = ()
    by: Sequence[str] = ()  # each is COLUMN, or COLUMN:week
    queue: Queue | None = None
    least_gain: float | None = None  # in average precision, that each later model needs over the first
    allow: Sequence[str] = ()

    @property
    def target(self) -> Target:
        return Target.for_task(self.task, self.labels, self.weights)


def task_for(models: Sequence[Model], table: Table, **given: Any) -> Task:
    """The first model's task, less the roles whose columns the table lacks. Weights are only ever as given.

    Labels come as late whichever model is named first, so the one that waits longest says how late.
    """
    slowest = max(
        (model.task for model in models), key=lambda task: (bool(task.label_time), task.delay or 0, bool(task.time))
    )
    lateness = {role: getattr(slowest, role) for role in ("time", "label_delay", "label_time")}
    task = replace(models[0].task, weight=None, base_rate=None, **lateness)
    group, label_time = (name if name and table.has(name) else None for name in (task.group, task.label_time))
    task = replace(task, group=group, label_time=label_time)
    if not (task.time and table.has(task.time)):
        task = replace(task, time=None, label_delay=None, label_time=None)
    task = task.updated(**given)
    targets = [table.find(name) if table.has(name) else name for name in task.label_columns]
    return task.updated(weight=task.weight and table.find(task.weight), target=targets)


def parse_requirement(text: str | None) -> float | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"\s*gain\s*=\s*(0|0?\.\d+)\s*", text, re.IGNORECASE)):
        raise RarefindError(f"Write --require as gain=0.01, the least gain in average precision, not {text!r}.")
    return float(found[1])


def check_fair_sample(table: Table) -> None:
    if searched := table.reading.notes.get("labels-searched"):
        raise RarefindError(searched)
