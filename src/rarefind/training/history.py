"""Choosing a model's history columns, and adding them to the rows that it trains on."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl

from rarefind.arrays import draw
from rarefind.columns.batch import Batch
from rarefind.columns.cells import categories, floats, unnamed
from rarefind.columns.column import Column
from rarefind.columns.labels import BLANK
from rarefind.durations import parse_duration
from rarefind.errors import RarefindError, did_you_mean
from rarefind.history.batch import compute
from rarefind.history.candidates import candidates
from rarefind.history.events import check_earlier
from rarefind.history.join import check_coverage
from rarefind.history.log import Log
from rarefind.history.plan import Feature, HistoryPlan
from rarefind.history.spans import rounded_up, windows_for
from rarefind.io.table import Table
from rarefind.notes import Note
from rarefind.progress import progress
from rarefind.sampling.event_time import time_column
from rarefind.training.dataset import Dataset
from rarefind.training.history_choice import best_features, held_out_gains, with_entity_inputs
from rarefind.training.job import Job

MOST_AMOUNTS = 3
MOST_CATEGORIES = 3
GAP_FACTOR = 3
GAP_CELLS = 1 << 18


def add_history(data: Dataset, table: Table, job: Job) -> tuple[Dataset, HistoryPlan]:
    progress("Building history")
    plan = _roles(data, table, job)
    log = Log(plan, table, job.history, job.labels)
    plan, windows = _with_spans(plan, log, data, job)
    tried = candidates(plan, job.task.entities, _shared_values(log, job), windows, table.columns)
    plan = replace(plan, features=tried)
    if job.history is not None:
        check_earlier(plan, job.history)
        check_coverage(plan, log, job.history.name)
    chooses = job.recipe.history.columns == "auto"
    gains = held_out_gains(plan, log, data, job.recipe.split) if chooses else {}
    plan = replace(plan, features=best_features(tried, gains) if chooses else _named(tried, job))
    values = compute(plan.narrowed(), log, data.rows.position).whole()
    plan, data = _described(plan, values, data), with_entity_inputs(data, job.task, plan, gains)
    typed = Batch(data.typed | dict(zip(plan.names, values, strict=True)))
    note = Note("history-columns", count=len(plan.features), tried=len(tried), entities=", ".join(job.task.entities))
    notes = [note] if plan.delay is not None or plan.label_time else [note, Note("history-no-labels")]
    return replace(data, columns=[*data.columns, *plan.columns], typed=typed).noting(*notes), plan


def repeating_ids(data: Dataset) -> list[str]:
    """The columns that look like ids, and whose values come back at later times. Those with most values are first."""
    found = {}
    for column in data.columns:
        if column.name in data.rows.raw.columns and _could_name(column, cells := unnamed(data.rows.raw[column.name])):
            rows = pl.DataFrame({"id": categories(cells), "time": data.time})
            times = rows.filter(pl.col("id") != "").group_by("id").agg(pl.col("time").n_unique())["time"].to_numpy()
            if len(times) >= 100 and times[times > 1].sum() > 0.3 * rows.height:
                found[column.name] = len(times)
    return sorted(found, key=lambda name: -found[name])[:3]


def _could_name(column: Column, cells: pl.Series) -> bool:
    if column.kind != "number":
        return column.kind == "category" or column.identifier
    # Amounts and counts crowd at their low end, and ids do not. A measurement crowds in the middle.
    values = floats(cells)
    values = values[~np.isnan(values)]
    if not len(values) or (values != np.floor(values)).any() or values.min() < 0:
        return False
    distinct, counts = np.unique_counts(values)
    quarters = [part.mean() for part in np.array_split(np.minimum(counts, np.quantile(counts, 0.9)), 4) if len(part)]
    return len(distinct) >= 200 and max(quarters) < 2 * min(quarters)


def _roles(data: Dataset, table: Table, job: Job) -> HistoryPlan:
    """A plan with its sources and labels, whose spans and features are yet to come."""
    task, clock = job.task, data.clock
    assert clock is not None
    if not table.named:
        raise RarefindError("History needs columns with names. Pass a data frame, not an array.")
    roles = {clock.name: "time", task.target: "target", task.label_time: "label's time", task.id: "id"}
    for name in task.entities:
        if name in roles:
            raise RarefindError(f"{name!r} is the {roles[name]}, so it cannot also be an entity.")
    cells = [c for c in data.columns if c.kind != "ignored" and c.name not in (clock.name, *task.entities)]
    kinds = [c.name for c in cells if c.kind == "category" and unnamed(data.typed[c.name]).n_unique() > 2]
    return HistoryPlan(
        clock=clock,
        keys=[*task.entities, *kinds[:MOST_CATEGORIES]],
        cells=cells,
        units=_amounts(data, [column.name for column in cells if column.kind == "number"]),
        dates=[column.name for column in cells if column.kind == clock.kind == "date"],
        id=task.id or next((name for name in data.row_ids if name not in task.entities), None),
        target=task.target,
        labels=data.labels,
        rare=data.rare,
        blank=BLANK if task.blank_is is None else data.labels.index(task.blank_is),
        delay=_longest_wait(data, task.label_time) if task.label_time else task.delay,
        label_time=time_column(data.rows.raw[task.label_time], "the label's time") if task.label_time else None,
        base_rate=float(data.census.rows[data.rare].sum() / data.census.rows.sum()),
        **dict.fromkeys(("start", "gap", "horizon", "grain"), 0.0),
        features=[],
    )


def _longest_wait(data: Dataset, label_time: str) -> float | None:
    """How long all but a hundredth of the labels took."""
    waits = data.quantity(label_time, "the label's time") - data.time
    return max(0.0, float(np.nanquantile(waits, 0.99))) if np.isfinite(waits).any() else None


def _amounts(data: Dataset, numbers: list[str]) -> dict[str, float]:
    """The numbers most like sums of money, which take many values and have a long upper tail, and a unit for each."""
    found = []
    for name in numbers:
        values = data.typed[name][:: 1 + len(data.rows) // 10_000]
        if (kinds := len(np.unique(values := values[np.isfinite(values)]))) > 1:
            low, middle, high = np.quantile(values, (0.01, 0.5, 0.99))
            skew = (high + low - 2 * middle) / max(high - low, 1e-300)
            found.append(((kinds > 20, skew + (low >= 0)), name, float(np.median(np.abs(values[values != 0]))) / 2))
    return {name: unit for _, name, unit in sorted(found, reverse=True)[:MOST_AMOUNTS]}


def _with_spans(plan: HistoryPlan, log: Log, data: Dataset, job: Job) -> tuple[HistoryPlan, list[float]]:
    clock, start = plan.clock, min(source.first for source in log.sources)
    every = 1 + log.rows // 100_000
    times = np.concatenate([time[::every].copy() for number in range(len(log.sources)) for time in log.times(number)])
    # A few rows dated 1900 or 9999 must not set the windows.
    low, high = np.nanquantile(times, (0.002, 0.998), method="nearest")
    if not high > low:
        raise RarefindError(f"History needs rows at different times, and nearly all have the same {clock.name!r}.")
    moments = np.unique(times[(times >= low) & (times <= high)])
    tick = float(np.diff(moments).min())
    if job.recipe.history.windows == "auto":
        windows = windows_for(clock, high - low, tick) or [tick]
    else:
        windows = sorted({parse_duration(window, clock.kind == "date") for window in job.recipe.history.windows})
        if not windows or windows[0] <= 0:
            raise RarefindError("The setting history.windows needs at least one window, each longer than 0.")
    gap = max(GAP_FACTOR * _longest_gap(log, low, high), windows[0])
    horizon = max(rounded_up(clock, high - low), windows[-1])
    grain = windows[0] / (12 if clock.kind == "date" else 8)
    start = start if low - start < (high - low) / 10 else low
    return replace(plan, start=float(start), gap=float(gap), horizon=horizon, grain=grain), windows


def _longest_gap(log: Log, low: float, high: float) -> float:
    """To within a small step, which spares a sort of the whole log. Each file counts alone."""
    step, longest = (high - low) / GAP_CELLS, 1
    for number in range(len(log.sources)):
        seen = np.zeros(GAP_CELLS + 1, bool)
        for time in log.times(number):
            seen[((time[(time >= low) & (time <= high)] - low) / step).astype(int)] = True
        longest = max(longest, np.diff(np.flatnonzero(seen)).max(initial=0))
    return longest * step


def _shared_values(log: Log, job: Job) -> list[tuple[str, str]]:
    """The pairs of entities that may be one population in two roles, such as payers and payees."""
    rows = next(log.queries())
    values = {name: np.setdiff1d(rows[name][:20_000], np.uint64(0)) for name in job.task.entities}
    return [
        (first, second)
        for first, second in combinations(values, 2)
        if np.isin(values[first], values[second]).sum() > max(10, 0.02 * max(len(values[first]), len(values[second])))
    ][:2]


def _named(tried: list[Feature], job: Job) -> list[Feature]:
    by_name = {feature.name: feature for feature in tried}
    for name in job.recipe.history.columns:
        if name not in by_name:
            raise RarefindError(f"There is no history column {name!r} for this log. {did_you_mean(name, by_name)}")
    return [by_name[name] for name in dict.fromkeys(job.recipe.history.columns)]


def _described(plan: HistoryPlan, values: np.ndarray, data: Dataset) -> HistoryPlan:
    """With each column's usual value, for reasons."""
    rows = draw(np.random.default_rng(0), data.rows.weight, 4_000)
    features = []
    for feature, column in zip(plan.features, values[:, rows], strict=True):
        known = column[np.isfinite(column)]
        usual, spread = (np.median(known), known.std()) if len(known) else (0, 1)
        features.append(replace(feature, usual=float(usual), spread=float(spread) or 1.0))
    return replace(plan, features=features)
