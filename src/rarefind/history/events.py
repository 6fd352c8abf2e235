"""A table's rows as history reads them: the plan's sources, each label's class, and when it was known."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from rarefind.columns.batch import Batch
from rarefind.columns.labels import BLANK
from rarefind.errors import RarefindError
from rarefind.history.ids import row_ids
from rarefind.history.plan import HistoryPlan
from rarefind.io.part import Part

CODE, LABEL_TIME, ID = "\0code", "\0label time", "\0id"


def read_events(
    plan: HistoryPlan, table: Part, labels: pl.Series | None = None, with_ids: bool = False
) -> Iterator[Batch]:
    """`labels` stands in for the target's column. With neither, every label is unknown."""
    target = [plan.target] if labels is None and table.has(plan.target) else []
    label_time = [plan.label_time] if plan.label_time and table.has(plan.label_time.name) else []
    ids = [plan.id] if with_ids and plan.id and table.has(plan.id) else []
    start = 0
    for events, raw in table.typed([*plan.sources, *label_time], [*target, *ids]):
        time = events[plan.clock.name]
        events[plan.clock.name] = np.where(np.isfinite(time), time, np.nan)
        events[LABEL_TIME] = events.pop(label_time[0].name) if label_time else np.full(len(time), np.nan)
        events[CODE] = np.full(len(time), BLANK, np.int16)
        if target or labels is not None:
            codes = plan.labels.codes(raw[plan.target] if labels is None else labels[start : start + len(time)])
            events[CODE][:] = np.where(codes == BLANK, plan.blank, codes)
        if ids:
            events[ID] = row_ids(raw[ids[0]])
        start += len(time)
        yield events


def check_earlier(plan: HistoryPlan, earlier: Part) -> None:
    """Without its labels, a log would look like one in which nothing rare ever happened."""
    if plan.uses_labels:
        for name in [plan.target, *([plan.label_time.name] if plan.label_time else [])]:
            if not earlier.has(name):
                raise RarefindError(
                    f"The history {earlier.name} has no column {name!r}. The model learns from earlier rows' labels, "
                    "so add them under that name."
                )


def check_labels(plan: HistoryPlan, table: Part, unseen: int, most: int) -> None:
    """Misspelt labels would look like a stretch in which nothing rare happened."""
    if plan.uses_labels and unseen > most:
        classes = ", ".join(map(repr, plan.labels.values[:8]))
        raise RarefindError(
            f"{unseen:,} labels in column {plan.target!r} of {table.name} are none of the model's: {classes}."
        )
