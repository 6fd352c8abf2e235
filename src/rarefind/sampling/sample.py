"""Keeping every rare row and a weighted sample of the rest, so that time follows the rare rows and not the file.

Whether a row is kept depends only on the seed, its position and its values. So parts can be sampled in any order,
on any machine.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rarefind.columns.tags import read_labels
from rarefind.io.scan import scan
from rarefind.io.table import Table
from rarefind.sampling.census import Census
from rarefind.sampling.hard_negatives import HardNegativeScorer
from rarefind.sampling.rows import Rows, compact
from rarefind.sampling.target import Target


def uniform(seed: int, start: int, size: int) -> np.ndarray:
    """The numbers at these positions in the seed's endless stream."""
    return np.random.Generator(np.random.PCG64(seed).advance(start)).random(size)


def chances(census: Census, most_per_class: float, most_in_all: float) -> np.ndarray:
    """For each class, a row's chance per unit of weight. The largest classes are cut down first, and equally."""
    rows = np.sort(census.rows)
    levels = (most_in_all - (np.cumsum(rows) - rows)) / np.arange(len(rows), 0, -1)
    level = levels.max()
    # Only a class that dwarfs the others is held to the lower bound: the rest may all be rare rows.
    caps = np.where(census.rows == rows[-1], min(level, max(most_per_class, 4 * rows[:-1].sum())), level)
    return np.where(census.rows > caps, caps / np.maximum(census.weight, 1e-300), np.inf)


@dataclass(frozen=True)
class Sampler:
    target: Target
    census: Census
    columns: Sequence[str]
    chance: np.ndarray
    seed: int
    numbers: Sequence[str] = ()  # columns to narrow to floats at once, which take a third of their text's memory
    hard_negatives: HardNegativeScorer | None = None
    negative_class: int = -1  # the class that the screen is for

    def __call__(self, piece: Table) -> Iterator[Rows]:
        for start, raw, labels, count in self.target.batches(piece, self.columns):
            y, tags = read_labels(
                self.census.labels, labels, None if self.census.tags is None else self.census.tags.tolist()
            )
            kept, chance = (y >= 0) & (count > 0), np.ones(1)
            if np.isfinite(self.chance).any():
                chance = self.chance.take(y) * np.maximum(count, 1e-300)
                if self.hard_negatives:
                    np.multiply(chance, self.hard_negatives.lift(raw), out=chance, where=y == self.negative_class)
                kept &= uniform(self.seed, piece.offset + start, raw.height) < chance
            at = np.flatnonzero(kept)
            weight = count[at] / np.minimum(chance.take(at, mode="clip"), 1)
            if self.numbers:
                raw = _narrowed(raw, self.columns, self.numbers)
            yield (
                Rows(
                    raw if kept.all() else compact(raw[at]),
                    y[at],
                    weight,
                    count[at],
                    piece.offset + start + at,
                    None if tags is None else tags[at],
                )
            )

    def from_table(self, table: Table, census: Census) -> Rows:
        return _with_true_totals(Rows.joined(list(scan(table, self))), census)


def _narrowed(raw: pl.DataFrame, columns: Sequence[str], numbers: Sequence[str]) -> pl.DataFrame:
    """A column with any cell that is not a plain numeral stays as it is, for the parser."""
    floats = pl.DataFrame([raw[name] for name in numbers]).cast(pl.Float64, strict=False)
    plain = {cells.name: cells for cells in floats if cells.null_count() == raw[cells.name].null_count()}
    return pl.DataFrame([plain.get(name, raw[name]) for name in columns])


def _with_true_totals(rows: Rows, census: Census) -> Rows:
    """Sampled rows' weights, corrected so that each class adds up to what the census counted."""
    sampled = rows.weight > rows.count
    if not sampled.any():
        return rows
    classes = len(census.weight)
    certain, estimated = (np.bincount(rows.y, rows.weight * mask, classes) for mask in (~sampled, sampled))
    correction = (census.weight - certain) / np.maximum(estimated, 1e-300)
    return replace(rows, weight=np.where(sampled, rows.weight * correction[rows.y], rows.weight))
