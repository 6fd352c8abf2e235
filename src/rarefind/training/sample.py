"""From a table of any size to a dataset: a census of its labels and a weighted sample of its rows, typed."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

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
from rarefind.sampling.sample import Sampler, as_pilot, chances, pilot_rows, weighted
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
FEWEST_TO_TYPE = 50
FEWEST_FOR_STUMPS = 100  # rare rows


def read_sample(table: Table, job: Job, also: Sequence[str] = ()) -> Dataset:
    """`also` names columns that are no inputs, but whose cells are needed."""
    progress("Reading")
    census, rows = _census_and_rows(table, job, also)
    rare, is_sampled = _rare_classes(census, job.task.positive), bool((rows.weight > 1).any())
    # In one piece, so that NumPy can share its memory.
    rows = weighted(replace(rows, raw=rows.raw.rechunk()), census)
    columns = settle_columns(table, job, _typing_cells(rows))
    typed = parse(rows.raw, columns, unreadable := Counter[str]())
    notes = [*census.notes, *unreadable_notes(unreadable)]
    if is_sampled:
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
        np.broadcast_to(np.nan, len(rows)),
    )


def _census_and_rows(table: Table, job: Job, also: Sequence[str]) -> tuple[Census, Rows]:
    """A pilot sample plans one full pass, and the census which that takes shows whether the plan was right."""
    task, others = job.task, {*left_out(table, job), *job.target.columns}
    roles = (task.time, task.group, task.id, task.label_time, task.goal.cost_column, *task.entities)
    needed = {*roles, *map(table.find, job.carry), *also}
    unused = others - needed
    read = partial(take_census, target=job.target, declared_tags=task.tag_columns)

    def sampler_for(census: Census, pilot: Rows) -> Sampler:
        if census.tags is not None and (task.entities or task.base_rate):
            raise RarefindError("--entity and --base-rate need one label for each row, and this target holds tags.")
        if not (most := job.recipe.sampling.rows):
            return Sampler(census, np.full(len(census.rows), np.inf), job.seed)
        inputs = pl.DataFrame({str(place): cells for place, cells in enumerate(pilot.raw) if cells.name not in others})
        return Sampler(census, chances(census, most, most * BYTES_PER_ROW / _bytes_per_row(inputs)), job.seed)

    def sample(sampler: Sampler, pilot: Rows) -> tuple[Census, Rows]:
        is_large, numbers = sampler.census.rows.sum() >= LARGE, []
        if _thins_common_class(sampler):
            progress("Sampling the common class")
            sampler = _with_hard_negatives(sampler, pilot, settle_columns(table, job, pilot.raw), job)
        elif is_large:
            numbers = _plain_numbers(settle_columns(table, job, pilot.raw), pilot.raw)
        # A large file's unused columns are not worth keeping.
        wanted = [name for name in table.columns if name not in unused or not is_large]
        return read(table, columns=wanted, pick=sampler, numbers=numbers)

    used = [name for name in table.columns if name not in unused]
    read_pilot = partial(read, columns=used, pick=partial(pilot_rows, len(list(table.pieces()))))
    sampler = None
    if skimmed := table.skimmed():
        with suppress(RarefindError):  # It may have missed a class. A real fault will show again, at its own line.
            census, rows = read_pilot(skimmed)
            sampler = sampler_for(census, pilot := as_pilot(rows))
    if not sampler or _thins_common_class(sampler) and (rows.y != census.rows.argmax()).sum() < FEWEST_FOR_STUMPS:
        census, rows = read_pilot(table)
        sampler = sampler_for(census, pilot := as_pilot(rows))
        if len(rows) == census.rows.sum() and rows.raw.width == len(table.columns) and np.isinf(sampler.chance).all():
            return census, rows
    census, rows = sample(sampler, pilot)
    right = sampler_for(census, pilot)
    return (census, rows) if sampler.is_like(right) else sample(right, as_pilot(rows))


def _thins_common_class(sampler: Sampler) -> bool:
    return sampler.census.tags is None and np.isfinite(sampler.chance[sampler.census.rows.argmax()])


def _plain_numbers(columns: list[Column], raw: pl.DataFrame) -> list[str]:
    """The columns of strings that a cast reads as the parser would."""
    if any(column.decimal != "." for column in columns):
        return []
    return [column.name for column in columns if column.kind == "number" and raw[column.name].dtype == pl.String]


def _with_hard_negatives(sampler: Sampler, pilot: Rows, columns: list[Column], job: Job) -> Sampler:
    """Half of the common rows are drawn plainly, and half as hard negatives, by stumps fitted to the pilot rows."""
    census, typed = sampler.census, parse(pilot.raw, columns)
    largest = int(census.rows.argmax())
    if job.drops_leaks:
        # Stumps that read a leak would let none of the model's false alarms through.
        others = [k for k in range(len(census.rows)) if k != largest]
        leaks = Evidence(columns, typed, pilot, census.labels.values, others).leaks()
        columns = [column for column in columns if column.name not in leaks]
    plain_rate = sampler.chance[largest] / 2 * census.weight[largest] / census.rows[largest]
    stumps = fit_hard_negative_scorer(columns, typed, pilot.y != largest, pilot.weight, plain_rate)
    return replace(sampler, hard_negatives=stumps)


def _rare_classes(census: Census, positive: object) -> list[int]:
    classes = len(census.weight)
    if positive is None and census.tags is not None:
        return list(range(classes))
    if positive is None:
        return [k for k in range(classes) if k != census.weight.argmax()]
    return [census.labels.index(positive)]


def _bytes_per_row(inputs: pl.DataFrame) -> float:
    """Roughly, before the columns are typed: strings that are not numerals are categories, or if long, text."""
    total = float(BYTES_PER_CELL * max(1, inputs.width))
    strings = inputs.select(pl.col(pl.String))
    for floats in strings[np.arange(0, strings.height, 1 + strings.height // 100)].cast(pl.Float64, strict=False):
        if floats.null_count() > len(floats) / 2:
            cells = unnamed(strings[floats.name])
            length = cells.str.len_chars().fill_null(0).to_numpy().mean()
            total += (
                BYTES_PER_CHARACTER * (length + min(length, 1_000))
                if length > 24
                else BYTES_PER_FLAG * min(cells.n_unique(), MOST_FLAGS)
            )
    return total


def _typing_cells(rows: Rows) -> pl.DataFrame:
    """Cells enough to tell what each column holds. A row's chance to be here does not depend on its label."""
    picked = np.arange(0, len(rows), 1 + len(rows) // TYPING_ROWS)
    if (is_sampled := rows.weight > rows.count).any():
        plain = np.flatnonzero(np.random.default_rng(0).random(len(rows)) * rows.weight[is_sampled].max() < rows.weight)
        picked = plain[:: 1 + len(plain) // TYPING_ROWS]
    if len(picked) == len(rows):
        return rows.raw
    return pl.DataFrame([_with_odd_cells(cells, picked) for cells in rows.raw])


def _with_odd_cells(cells: pl.Series, picked: np.ndarray) -> pl.Series:
    """The picked cells. Where nearly all of those are blank or alike, the column's other cells replace some."""
    hashes = unnamed(cells)[picked].hash().to_numpy()
    usual = np.partition(hashes, len(hashes) // 2)[len(hashes) // 2]
    if (hashes != usual).sum() < min(FEWEST_TO_TYPE, len(picked) // 2):
        odd = np.flatnonzero(unnamed(cells).hash().to_numpy() != usual)[: len(picked) // 2]
        picked = np.sort(np.r_[odd, picked[hashes == usual][: len(picked) - len(odd)]])
    return cells[picked]
