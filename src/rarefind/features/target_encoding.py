"""Target encoding: each class's smoothed rate within a category's value or a combination of values, and its count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rarefind.arrays import Stored, Tensor
from rarefind.features.backend import Backend, Index

# A value's rate is shrunk towards the overall one, as if this many average rows had it too.
PRIOR_ROWS = 3.0


def cell_keys(slots: Sequence[Tensor], sizes: Sequence[int]) -> Tensor:
    """One integer for each combination of slots. `sizes` count the slot for unseen values."""
    keys = slots[0]
    for more, size in zip(slots[1:], sizes[1:], strict=True):
        keys = keys * size + more
    return keys


@dataclass(frozen=True)
class TargetEncoding:
    categories: tuple[int, ...]
    sizes: tuple[int, ...]
    cells: Index
    table: Stored  # (cells + 1, targets + 1); the last row is for a cell never seen

    @classmethod
    def fit(
        cls,
        categories: tuple[int, ...],
        sizes: tuple[int, ...],
        slots: Sequence[np.ndarray],
        targets: np.ndarray,
        weight: np.ndarray,
        inner_fold: np.ndarray,
    ) -> tuple["TargetEncoding", np.ndarray]:
        """The table, and values for the training rows that leave out each row's own fold, and so its label."""
        keys, cell = np.unique(cell_keys([slots[c] for c in categories], sizes), return_inverse=True)
        sums = np.vstack([targets * weight, weight])
        prior = sums[:-1].sum(1) / weight.sum()
        cell_and_fold = np.unique(cell * (inner_fold.max() + 1) + inner_fold, return_inverse=True)[1]
        total = np.stack([np.bincount(cell, amounts, len(keys) + 1) for amounts in sums], axis=1)
        in_own_fold = np.stack([np.bincount(cell_and_fold, amounts) for amounts in sums], axis=1)
        others = np.maximum(total[cell] - in_own_fold[cell_and_fold], 0)
        return cls(categories, sizes, Index(keys), _encoded(total, prior)), _encoded(others, prior)

    def apply(self, backend: Backend, slots: Sequence[Tensor]) -> Tensor:
        xp = backend.xp
        keys = cell_keys([slots[c] for c in self.categories], self.sizes)
        return xp.take(xp.asarray(self.table), backend.find(self.cells, keys), axis=0)


def _encoded(sums: np.ndarray, prior: np.ndarray) -> np.ndarray:
    rows = sums[:, -1:]
    lift = (sums[:, :-1] + PRIOR_ROWS * prior + 1e-9) / (rows + PRIOR_ROWS) / (prior + 1e-9)
    # Rounded, since a finer value would let the network tell which rows were left out, and so read the label.
    return (np.round(8 * np.log(np.hstack([lift, 1 + rows]))) / 8).astype(np.float32)
