"""Which of a table's columns are inputs, and of what kind."""

from dataclasses import replace

import polars as pl

from rarefind.columns.column import Column
from rarefind.columns.inference import are_serials, infer_columns, only_input
from rarefind.errors import RarefindError
from rarefind.io.table import Table
from rarefind.notes import Note
from rarefind.training.job import Job


def left_out(table: Table, job: Job) -> dict[str, Note]:
    """The columns that the user ruled out, each with the reason."""
    asked_for = _asked_for(table, job)
    used = [table.find(name) for name in job.task.use]
    if set(job.task.label_columns) & set(used) and job.labels is None:
        raise RarefindError(f"{job.target.name!r} is the target, so it cannot also be an input.")
    reasons = {name: Note("column-not-chosen") for name in table.columns if used and name not in used}
    if job.like:
        earlier = {table.find(column.name) for column in job.like if column.kind != "ignored" or table.has(column.name)}
        reasons |= {name: Note("column-not-in-model") for name in table.columns if name not in earlier | asked_for}
    reasons |= {table.find(name): Note("column-dropped") for name in job.task.drop}
    weights = job.target.weights if isinstance(job.target.weights, str) else None
    roles = {
        Note("column-label-time"): job.task.label_time,
        Note("column-identifier"): job.task.id,
        Note("column-group"): job.task.group,
        Note("column-weight"): weights,
    }
    return reasons | {table.find(name): role for role, name in roles.items() if name is not None}


def settle_columns(table: Table, job: Job, raw: pl.DataFrame) -> list[Column]:
    """One Column for every column but the target, in the table's order."""
    reasons = left_out(table, job)
    names = [name for name in table.columns if job.labels is not None or name not in job.task.label_columns]
    types = {table.find(name): kind for name, kind in job.task.types.items()}
    asked_for = _asked_for(table, job)
    earlier = [replace(column, name=table.find(column.name)) for column in job.like if table.has(column.name)]
    settled = {
        column.name: column
        for column in earlier
        if column.name not in types and not (column.kind == "ignored" and column.name in asked_for)
    }
    # Columns that were ruled out are looked at too, when they were read: predictions carry identifiers along.
    were_read = set(raw.columns)
    unsettled = [name for name in names if name not in settled and name in were_read]
    sample = pl.DataFrame([raw[name] for name in unsettled])
    told = {name: kind for name, kind in types.items() if name in unsettled}
    typed = any(dtype != pl.String for dtype in raw.dtypes)
    settled |= {column.name: column for column in infer_columns(sample, told, typed, alone=False)}
    match [name for name in names if name not in reasons]:
        case [name] if name in unsettled and name not in types:
            # Words that never repeat, such as addresses, can be learned from. The ids in a file of labels cannot.
            came_with_labels = isinstance(job.target.labels, str) and name not in asked_for
            if not (came_with_labels and settled[name].identifier and are_serials(raw[name])):
                settled[name] = only_input(settled[name], raw[name])
    for name in map(table.find, job.task.keep):
        if name in settled and settled[name].identifier:
            kind = (
                "number"
                if raw[name].cast(pl.Float64, strict=False).null_count() == raw[name].null_count()
                else "category"
            )
            [settled[name]] = infer_columns(pl.DataFrame([raw[name]]), {name: kind})

    def final(name: str) -> Column:
        identifier = name == job.task.id or name in settled and settled[name].identifier
        return Column(name, "ignored", reasons[name], identifier) if name in reasons else settled[name]

    columns = [final(name) for name in names]
    if all(column.kind == "ignored" for column in columns):
        why = "; ".join(f"{column.name!r}: {column.reason}" for column in columns[:8]) or "there is only the target"
        step = " If an identifier is an input, name it with --keep." * any(column.identifier for column in columns)
        raise RarefindError(f"No column varies in a way that can be learned from ({why}).{step}")
    return columns


def _asked_for(table: Table, job: Job) -> set[str]:
    return {table.find(name) for name in (*job.task.use, *job.task.keep, *job.task.types)}
