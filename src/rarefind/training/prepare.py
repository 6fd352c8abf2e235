"""From a table to the dataset that is trained on: mature rows, without leaks, with their time, groups and history."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from rarefind.columns.batch import Batch
from rarefind.columns.cells import categories, unnamed
from rarefind.columns.column import Column
from rarefind.columns.inference import infer_columns
from rarefind.columns.parsing import parse
from rarefind.decide.choose import goals_by_class
from rarefind.errors import RarefindError
from rarefind.io.table import Table
from rarefind.notes import Note
from rarefind.parallel import one_blas_thread
from rarefind.results.check import Check
from rarefind.sampling.duplicates import find_duplicates, first_equal_row, merge_groups
from rarefind.sampling.event_time import rank_event_times, spell_moment, time_column
from rarefind.sampling.groups import find_groups, outside_largest_class, recurs
from rarefind.sampling.maturity import find_maturity, latest_times
from rarefind.training.columns import left_out
from rarefind.training.dataset import Dataset
from rarefind.training.history import add_history
from rarefind.training.job import Job
from rarefind.training.leaks import drop_leaks
from rarefind.training.sample import read_sample
from rarefind.training.serials import with_serials_as_numbers
from rarefind.training.unknown import check_unknown


@one_blas_thread()
def prepare(table: Table, job: Job) -> tuple[Dataset, list[Check]]:
    """Also the leaks that were found."""
    task = job.task
    needs_time = bool(task.entities or task.label_delay is not None or task.label_time or job.as_of is not None)
    # Whoever names a group wants to know about new groups, and a log's groups span every stretch of its time.
    looks = task.time is None and (needs_time or job.recipe.split.find_time and not task.group)
    unused_dates = (
        _dates_among(table, [name for name in left_out(table, job) if name != task.label_time]) if looks else []
    )
    data = read_sample(table, job, [column.name for column in unused_dates])
    if task.time or looks:
        data = _with_time(data, job, unused_dates)
    if data.clock is not None:
        data = with_serials_as_numbers(_mature(data, data.clock, job), job)
    elif needs_time:
        raise RarefindError("History and late labels need each row's time. Name its column with --time.")
    data, leaks = drop_leaks(data, job)
    goals_by_class(task.goal, data.labels, data.rare, data.rows.tags is not None)
    check_unknown(task, data)
    task.goal.as_share(data.rows_per_day(~np.isnan(data.time)))
    if task.goal.cost_column:
        data.quantity(task.goal.cost_column, "the cost of a miss")  # A bad column should fail before the training.
    data = _with_groups(data, job)
    if task.entities:
        data, plan = add_history(data, table, job)
        data = replace(data, history=plan)
    return data, leaks


def _dates_among(table: Table, names: list[str]) -> list[Column]:
    if not names or (head := next(table.batches(names), None)) is None:
        return []
    columns = infer_columns(head[:5_000], alone=False)
    return [column for column in columns if column.kind == "date"]


def _with_time(data: Dataset, job: Job, unused_dates: list[Column]) -> Dataset:
    dates = {column.name: column for column in (*unused_dates, *data.columns) if column.kind == "date"}
    if name := job.task.time:
        clock = dates.get(name) or time_column(data.rows.raw[name])
        if clock.kind != "date" and name in data.typed:  # Later steps all lie beyond those trained on.
            data = data.without({name: Note("column-time")})
        return replace(data, clock=clock, time=parse(data.rows.raw, [clock])[name])
    times = {
        name: data.typed[name] if name in data.typed else parse(data.rows.raw, [column])[name]
        for name, column in dates.items()
    }
    if not (ranked := rank_event_times(times)):
        return data
    found, *rivals = ranked
    data = replace(data, clock=dates[found], time=times[found]).noting(Note("time-found", column=found))
    return data.noting(Note("time-rival", column=rivals[0])) if rivals else data


def _mature(data: Dataset, clock: Column, job: Job) -> Dataset:
    rows, task = data.rows, job.task
    label_time = data.quantity(task.label_time, "the label's time") if task.label_time else None
    is_rare = np.isin(rows.y, data.rare)
    maturity = find_maturity(
        task, clock, job.as_of, data.time, label_time, is_rare, rows.weight, latest_times(data.time)
    )
    data = replace(data, delay=maturity.delay)
    if (mature := maturity.of(data.time, label_time)).all():
        return data
    if len(np.unique(rows.y[mature])) < 2:
        raise RarefindError(
            f"Only rows up to {spell_moment(clock, maturity.latest)} are old enough to have their label, and they "
            "have fewer than two classes. If the labels were taken later, say when with --as-of."
        )
    classes = len(data.labels.values)
    kept = np.bincount(rows.y, rows.weight / rows.count * mature, classes) / np.maximum(
        np.bincount(rows.y, rows.weight / rows.count, classes), 1e-300
    )
    tags = None if rows.tags is None else np.round((rows.weight / rows.count * mature) @ rows.tags).astype(np.int64)
    census = replace(data.census, rows=np.round(data.census.rows * kept).astype(np.int64), tags=tags)
    note = maturity.note(clock, int(data.census.rows.sum() - census.rows.sum()))
    return replace(data.take(np.flatnonzero(mature)), census=census).noting(note)


def _with_groups(data: Dataset, job: Job) -> Dataset:
    """Duplicates, the groups that the user named, and those that own their label."""
    rows, task = data.rows, job.task
    rare = np.flatnonzero(outside_largest_class(rows.y, rows.weight))
    ids = [
        replace(column, kind="category")
        for column in data.columns
        if column.identifier
        and column.name in rows.raw.columns
        and recurs(categories(unnamed(rows.raw[column.name])[rare]))
    ]
    with ThreadPoolExecutor(1) as pool:
        duplicates = pool.submit(find_duplicates, data.columns, data.typed, rows.y)
        found = find_groups(data.columns, Batch(data.typed | parse(rows.raw, ids)), rows.y, rows.weight)
    ways = [duplicates.result(), *[found.ids] * bool(found.note)]
    if task.group:
        names = categories(rows.raw[task.group])
        ways.append(np.where(names == "", np.arange(len(names)), first_equal_row([names])))
    data = replace(data, group_ids=merge_groups(*ways) if len(ways) > 1 else ways[0])
    owners = [name for name in found.columns if name not in task.keep]
    if owners and len(owners) == len(data.typed):
        raise RarefindError(
            f"The label belongs to each value of {owners[0]!r}, and no other column varies, so a model could only "
            "look it up."
        )
    data = data.without(dict.fromkeys(owners, Note("column-owns-label")), identifiers=True)
    if found.note:
        return data.noting(Note("groups-in-time") if data.clock else found.note)
    return data
