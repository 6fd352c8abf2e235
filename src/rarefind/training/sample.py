"""From a table of any size to a dataset: a census of its labels, then a weighted sample of its rows, typed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from rarefind.checks.leaks import Evidence
from rarefind.columns.cells import unnamed
from rarefind.columns.column import Column
from rarefind.columns.parsing import parse, unreadable_notes
from rarefind.errors import RarefindError
from rarefind.features.encoding import MOST_FLAGS
from rarefind.io.table import Table
from rarefind.notes import Note
from rarefind.progress import progress
from rarefind.sampling.census import Census, take_census
from rarefind.sampling.hard_negatives import fit_hard_negative_scorer
from rarefind.sampling.rows import Rows, base_rate_factors
from rarefind.sampling.sample import Sampler, chances
from rarefind.training.columns import left_out, settle_columns
from rarefind.training.dataset import Dataset
from rarefind.training.job import Job

# What the sample may come to in memory, per row that the recipe keeps of a class, and what its parts cost.
BYTES_PER_ROW = 8_000
BYTES_PER_CELL = 120
BYTES_PER_FLAG = 20
BYTES_PER_CHARACTER = 50  # A text's first thousand cost twice that, since few of their n-grams repeat.
LARGE = 1_000_000
TYPING_ROWS = 100_000


def read_sample(table: Table, job: Job, also: Sequence[str] = ()) -> Dataset:
    """`also` names columns that are no inputs, but whose cells are needed."""
    ruled_out = left_out(table, job)
    progress("Reading")
    inputs = [name for name in table.columns if name not in ruled_out and name not in job.target.columns]
    most = job.recipe.sampling.rows
    census, pilot = take_census(table, job.target, inputs, job.task.tag_columns)
    if census.tags is not None and (job.task.entities or job.task.base_rate):
        raise RarefindError("--entity and --base-rate need one label for each row, and this target holds tags.")
    rare = _rare_classes(census, job.task.positive)
    chance = np.full(len(census.rows), np.inf)
    if most:
        chance = chances(census, most, most * BYTES_PER_ROW / _bytes_per_row(pilot.raw))
    # A large file's unused columns are not worth keeping.
    task = job.task
    needed = {
        task.time,
        task.group,
        task.id,
        task.label_time,
        task.goal.cost_column,
        *task.entities,
        *map(table.find, job.carry),
        *also,
    }
    wanted = [name for name in table.columns if name in inputs or name in needed or census.rows.sum() < LARGE]
    sampler = Sampler(job.target, census, wanted, chance, job.seed)
    if np.isfinite(chance[census.rows.argmax()]) and census.tags is None:
        progress("Sampling the common class")
        sampler = _with_hard_negatives(sampler, census, pilot, settle_columns(table, job, pilot.raw), job)
    elif census.rows.sum() >= LARGE:
        early = settle_columns(table, job, pilot.raw)
        if all(column.decimal == "." for column in early):
            sampler = replace(
                sampler, numbers=[c.name for c in early if c.kind == "number" and pilot.raw[c.name].dtype == pl.String]
            )
    rows = sampler.from_table(table, census)
    picked = _typing_rows(rows.y)
    columns = settle_columns(table, job, rows.raw[picked])

    rows = replace(rows, raw=rows.raw.rechunk()) if sampler.numbers else rows  # So that NumPy can share its memory.
    typed = parse(rows.raw, columns, unreadable := Counter[str]())
    notes = [*census.notes, *unreadable_notes(unreadable)]
    if np.isfinite(chance).any():
        notes.append(Note("sampled", count=len(rows)))
    if job.task.base_rate is not None:
        rows = replace(rows, weight=rows.weight * base_rate_factors(census.weight, rare, job.task.base_rate)[rows.y])
        notes.append(Note("base-rate", base_rate=job.task.base_rate))
    return Dataset(
        table.name,
        table.named,
        census,
        rare,
        rows,
        columns,
        typed,
        notes,
        np.arange(len(rows)),
        np.full(len(rows), np.nan),
    )


def _with_hard_negatives(sampler: Sampler, census: Census, pilot: Rows, columns: list[Column], job: Job) -> Sampler:
    """Half of the common rows are drawn plainly, and half as hard negatives, by stumps fitted to the pilot rows."""
    largest, typed = int(census.rows.argmax()), parse(pilot.raw, columns)
    if job.drops_leaks:
        # Stumps that read a leak would let none of the model's false alarms through.
        others = [k for k in range(len(census.rows)) if k != largest]
        leaks = Evidence(columns, typed, pilot, census.labels.values, others).leaks()
        columns = [column for column in columns if column.name not in leaks]
    half = sampler.chance[largest] / 2
    plain_rate = half * census.weight[largest] / census.rows[largest]
    hard_negatives = fit_hard_negative_scorer(columns, typed, pilot.y != largest, pilot.weight, plain_rate)
    chance = np.where(np.arange(len(sampler.chance)) == largest, half, sampler.chance)
    return (
        replace(sampler, chance=chance, hard_negatives=hard_negatives, negative_class=largest)
        if hard_negatives
        else sampler
    )


def _rare_classes(census: Census, positive: object) -> list[int]:
    classes = len(census.weight)
    if positive is None and census.tags is not None:
        return list(range(classes))
    if positive is None:
        return [k for k in range(classes) if k != census.weight.argmax()]
    return [census.labels.index(positive)]


def _bytes_per_row(pilot: pl.DataFrame) -> float:
    """Roughly, before the columns are typed: strings that are not numerals are categories, or if long, text."""
    total = float(BYTES_PER_CELL * max(1, pilot.width))
    for cells in map(unnamed, pilot[:: 1 + pilot.height // 2_000]):
        if cells.dtype == pl.String and cells.cast(pl.Float64, strict=False).null_count() > len(cells) / 2:
            length = cells.str.len_chars().fill_null(0).to_numpy().mean()
            total += (
                BYTES_PER_CHARACTER * (length + min(length, 1_000))
                if length > 24
                else BYTES_PER_FLAG * min(cells.n_unique(), MOST_FLAGS)
            )
    return total


def _typing_rows(y: np.ndarray) -> np.ndarray:
    """Rows enough to tell what each column holds, with the rare classes well represented."""
    small = (np.bincount(y) <= TYPING_ROWS).take(y)
    small[:: 1 + len(y) // TYPING_ROWS] = True
    return np.flatnonzero(small)
