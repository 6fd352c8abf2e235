"""From a table of any size to typed, weighted rows in memory."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from rarefind.arrays import balanced, thin
from rarefind.data.census import Census, take_census
from rarefind.data.copies import find_copies, first_alike, together
from rarefind.data.labels import Labels
from rarefind.data.part import counted
from rarefind.data.rows import Rows
from rarefind.data.sample import Draw, chances
from rarefind.data.schema import Column, infer_columns, parse
from rarefind.data.screen import fit_screen
from rarefind.data.table import Table
from rarefind.data.target import Target
from rarefind.diagnose.leaks import Evidence
from rarefind.errors import RarefindError
from rarefind.features.columns import MOST_FLAGS, Typed, take
from rarefind.pipeline.columns import left_out, settle_columns
from rarefind.pipeline.job import Job

# What the sample may come to in memory, per row that the recipe keeps of a class, and what its parts cost.
BYTES_PER_ROW = 8_000
BYTES_PER_CELL = 120
BYTES_PER_FLAG = 20
BYTES_PER_CHARACTER = 100
LARGE = 1_000_000
TYPING_ROWS = 100_000
GLANCE_ROWS = 150_000


@dataclass(frozen=True)
class Dataset:
    name: str
    target: str
    census: Census
    rare: list[int]
    rows: Rows
    columns: list[Column]
    typed: Typed  # the columns that are not ignored
    notes: list[str]

    @property
    def labels(self) -> Labels:
        return self.census.labels

    def without(self, reasons: dict[str, str]) -> "Dataset":
        """The same rows, with these columns set aside for these reasons."""
        columns = [Column(c.name, "ignored", reasons[c.name]) if c.name in reasons else c for c in self.columns]
        typed = {name: values for name, values in self.typed.items() if name not in reasons}
        return replace(self, columns=columns, typed=typed)

    @cached_property
    def glance(self) -> "Dataset":
        """Rows enough for the checks, when a recipe keeps millions: rare ones first, weighted to stand for all."""
        rows = self.rows
        if len(rows) <= 2 * GLANCE_ROWS:
            return self
        few, stands_for = thin(np.random.default_rng(0), balanced(rows.y, rows.count), GLANCE_ROWS)
        kept = Rows(rows.raw[few], rows.y[few], rows.weight[few] * stands_for, rows.count[few], rows.position[few])
        return replace(self, rows=kept, typed=take(self.typed, few))

    def ties(self, group: str | None) -> np.ndarray:
        """For each row, the first row that it must never be split from."""
        copies = find_copies(self.columns, self.typed, self.rows.y)
        if group is None:
            return copies
        names = parse(self.rows.raw, [Column(group, "category")])[group]
        return together(copies, np.where(names == "", np.arange(len(copies)), first_alike([names])))

    def quantity(self, name: str, role: str) -> np.ndarray:
        """A column that is needed as numbers or dates, whether or not it is an input."""
        cells = pl.DataFrame([self.rows.raw[name]])
        [column] = infer_columns(cells, self.rows.y)
        if column.kind != "date":
            [column] = infer_columns(cells, self.rows.y, {name: "number"})
        values = np.asarray(parse(cells, [column], unreadable := Counter[str]())[name])
        if unreadable[name] > len(values) / 10 or np.isnan(values).all():
            raise RarefindError(f"{name!r} cannot be {role}: it does not hold numbers or dates.")
        return values


def prepare(table: Table, target: Target, job: Job) -> Dataset:
    ruled_out = left_out(table, target, job)
    job.progress("Reading", 0, None)
    inputs = [name for name in table.columns if name not in ruled_out and name not in target.columns]
    most = job.recipe.sampling.rows
    census, pilot = take_census(table, target, inputs, job.mapper)
    rare = _rare_classes(census, job.positive)
    chance = np.full(len(census.rows), np.inf)
    if most:
        chance = chances(census, most, most * BYTES_PER_ROW / _bytes_per_row(pilot.raw))
    # A large file's unused columns are not worth keeping.
    needed = {table.find(name) for name in (job.time, job.group, job.goal.cost_column) if name}
    wanted = [name for name in table.columns if name in inputs or name in needed or census.rows.sum() < LARGE]
    draw = Draw(target, census.labels, wanted, chance, job.seed)
    if np.isfinite(chance[census.rows.argmax()]):
        job.progress("Sampling the common class", 0, None)
        draw = _screened(draw, census, pilot, settle_columns(table, target, job, pilot.raw, pilot.y), job)
    elif census.rows.sum() >= LARGE:
        early = settle_columns(table, target, job, pilot.raw, pilot.y)
        if all(column.decimal == "." for column in early):
            draw = replace(
                draw, numbers=[c.name for c in early if c.kind == "number" and pilot.raw[c.name].dtype == pl.String]
            )
    rows = draw.from_table(table, census, job.mapper)
    few = _typing_rows(rows.y)
    columns = settle_columns(table, target, job, rows.raw[few], rows.y[few])

    rows = replace(rows, raw=rows.raw.rechunk()) if draw.numbers else rows  # So that NumPy can share its memory.
    typed = parse(rows.raw, columns, unreadable := Counter[str]())
    notes = [*census.notes, *unreadable_notes(unreadable)]
    if np.isfinite(chance).any():
        notes.append(f"Trained and judged on {len(rows):,} sampled rows, weighted to stand for all of them.")
    if job.base_rate is not None:
        rows = replace(rows, weight=rows.weight * base_rate_factors(census.weight, rare, job.base_rate)[rows.y])
        notes.append(f"Weighted the common class to the stated base rate of {job.base_rate:.4g}.")
    return Dataset(table.name, target.name, census, rare, rows, columns, typed, notes)


def _screened(draw: Draw, census: Census, pilot: Rows, columns: list[Column], job: Job) -> Draw:
    """Half of the common rows to keep are drawn plainly, and half by a screen fitted to the pilot rows."""
    largest, typed = int(census.rows.argmax()), parse(pilot.raw, columns)
    if job.set_aside_leaks:
        # A screen that read a leak would let none of the model's false alarms through.
        others = [k for k in range(len(census.rows)) if k != largest]
        leaks = Evidence(columns, typed, pilot, census.labels.values, others).leaks()
        columns = [column for column in columns if column.name not in leaks]
    half = draw.chance[largest] / 2
    plain_rate = half * census.weight[largest] / census.rows[largest]
    screen = fit_screen(columns, typed, pilot.y != largest, pilot.weight, plain_rate)
    chance = np.where(np.arange(len(draw.chance)) == largest, half, draw.chance)
    return replace(draw, chance=chance, screen=screen, screened=largest) if screen else draw


def unreadable_notes(unreadable: Counter[str]) -> list[str]:
    return [
        f"Treated {counted(count, 'unreadable value')} in {name!r} as missing." for name, count in unreadable.items()
    ]


def base_rate_factors(totals: np.ndarray, rare: list[int], base_rate: float) -> np.ndarray:
    """Per class, what to multiply weights by so that the rare classes together have this share."""
    if not 0 < base_rate < 1:
        raise RarefindError(f"The base rate is a share between 0 and 1, such as 0.002, not {base_rate}.")
    is_rare = np.isin(np.arange(len(totals)), rare)
    return np.where(is_rare, 1, totals[is_rare].sum() * (1 - base_rate) / base_rate / totals[~is_rare].sum())


def _rare_classes(census: Census, positive: object) -> list[int]:
    classes = len(census.weight)
    if positive is None:
        return [k for k in range(classes) if k != census.weight.argmax()]
    if classes > 2:
        raise RarefindError(f"A positive label needs two classes. With {classes}, every class gets its own threshold.")
    return [census.labels.index(positive)]


def _bytes_per_row(pilot: pl.DataFrame) -> float:
    """Roughly, before the columns are typed: strings that are not numerals are categories, or if long, text."""
    total = float(BYTES_PER_CELL * max(1, pilot.width))
    for cells in pilot.gather_every(1 + pilot.height // 2_000):
        if cells.dtype == pl.String and cells.cast(pl.Float64, strict=False).null_count() > len(cells) / 2:
            length = cells.str.len_chars().fill_null(0).to_numpy().mean()
            total += BYTES_PER_CHARACTER * length if length > 24 else BYTES_PER_FLAG * min(cells.n_unique(), MOST_FLAGS)
    return total


def _typing_rows(y: np.ndarray) -> np.ndarray:
    """Rows enough to tell what each column holds, with the rare classes well represented."""
    small = (np.bincount(y) <= TYPING_ROWS).take(y)
    small[:: 1 + len(y) // TYPING_ROWS] = True
    return np.flatnonzero(small)
