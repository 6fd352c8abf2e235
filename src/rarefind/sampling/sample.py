"""Keeping every rare row and a weighted sample of the rest, so that time follows the rare rows and not the file.

Whether a row is kept depends only on the seed, its position and its values. So parts can be sampled in any order,
on any machine.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rarefind.arrays import balanced, priority_sample
from rarefind.columns.labels import BLANK
from rarefind.sampling.census import Census
from rarefind.sampling.hard_negatives import HardNegativeScorer
from rarefind.sampling.rows import Rows
from rarefind.sampling.target import Labelled

PILOT_ROWS = 8_000
WHOLE_BYTES = 1 << 27  # A table that takes no more memory than this is its own pilot sample.
TOLERANCE = 0.3  # How far a chance that was set from estimates may be from the right one.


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


def pilot_rows(pieces: int, batch: Labelled) -> tuple[np.ndarray, np.ndarray]:
    """A small table's every row, and beyond that a few of each label, evenly spaced."""
    raw = batch.raw
    # The table's length is not known yet, so each batch gives as many rows as it would if it were its piece's last.
    batches = pieces * (1 + batch.start / raw.height)
    if batches * (raw.estimated_size() + 16 * raw.height * raw.width) <= WHOLE_BYTES:
        return np.arange(raw.height), np.ones(raw.height)
    by_label = batch.labels.to_frame("label").with_row_index("rows").group_by("label", maintain_order=True).agg("rows")
    quota = max(1, int(PILOT_ROWS / batches / by_label.height))
    stands_for = np.zeros(raw.height)
    for rows in map(pl.Series.to_numpy, by_label["rows"]):
        spaced = rows[:: -(-len(rows) // quota)]
        stands_for[spaced] = len(rows) / len(spaced)
    return np.flatnonzero(stands_for), stands_for[stands_for > 0]


def as_pilot(rows: Rows) -> Rows:
    """Few enough of these rows to plan a sample from, with the classes alike in number."""
    if len(rows) <= 2 * PILOT_ROWS:
        return rows
    return rows.take(*priority_sample(np.random.default_rng(0), balanced(rows.y, rows.weight), 2 * PILOT_ROWS))


@dataclass(frozen=True)
class Sampler:
    census: Census  # perhaps an estimate
    chance: np.ndarray
    seed: int
    hard_negatives: HardNegativeScorer | None = None  # They take half of the largest class's chance.

    def __call__(self, batch: Labelled) -> tuple[np.ndarray, np.ndarray]:
        y, _ = self.census.classes_of(batch.labels)
        if np.isinf(self.chance).all():
            return (rows := np.flatnonzero(y != BLANK)), np.broadcast_to(1.0, len(rows))
        chance = self._chance_of(y) * np.maximum(batch.weights, 1e-300)
        if self.hard_negatives:
            lift = self.hard_negatives.lift(batch.raw) / 2
            np.multiply(chance, lift, out=chance, where=y == self.census.rows.argmax())
        rows = np.flatnonzero(uniform(self.seed, (batch.piece << 64) + batch.start, len(y)) < chance)
        return rows, 1 / np.minimum(chance[rows], 1)

    def is_like(self, other: "Sampler") -> bool:
        """Whether both keep the same labels whole, and about as many rows of the rest."""
        ours, theirs = (s._chance_of(s.census.classes_of(other.census.spellings)[0]) for s in (self, other))
        return bool(np.isclose(ours, theirs, TOLERANCE, 0)[theirs > 0].all())

    def _chance_of(self, y: np.ndarray) -> np.ndarray:
        return np.r_[self.chance, np.inf, 0].take(y)  # A label that an estimate missed (UNSEEN), and a BLANK one.


def weighted(rows: Rows, census: Census) -> Rows:
    """With the user's weights, and the sampled rows' corrected so that each class adds up to the census's total."""
    rows = rows.where(rows.count > 0)
    sampled, weight = rows.weight > 1, rows.weight * rows.count
    if sampled.any():
        certain, estimated = (np.bincount(rows.y, weight * mask, len(census.weight)) for mask in (~sampled, sampled))
        weight[sampled] *= ((census.weight - certain) / np.maximum(estimated, 1e-300))[rows.y[sampled]]
    return replace(rows, weight=weight)
