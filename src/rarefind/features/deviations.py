"""A number, or the ratio of two, against what is usual for the row's category, as a price is within its product."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from rarefind.arrays import Stored, Tensor

FEWEST_ROWS = 2  # of a value, for it to have a median
# Of a quantity's variance. Where a category explains less, the deviation is much the same as the quantity.
LEAST_EXPLAINED = 0.2
MOST_RATIOS = 8
MOST_CANDIDATES = 12


def log_size(xp: Any, values: Tensor) -> Tensor:
    """A refund has the size of its sale. Zero has none, and so counts as missing."""
    return xp.where(values == 0, np.nan, xp.log(1 + xp.abs(values)))


@dataclass(frozen=True)
class Quantity:
    """The logarithm of a number's size in its unit, or of the ratio of two. Or, if `linear`, the number itself."""

    numbers: tuple[int, ...]
    units: tuple[float, ...]
    linear: bool = False

    def of(self, xp: Any, numbers: Tensor) -> Tensor:
        columns = (numbers[:, number] / unit for number, unit in zip(self.numbers, self.units, strict=True))
        first, *second = (column if self.linear else log_size(xp, column) for column in columns)
        return first - second[0] if second else first


@dataclass(frozen=True)
class Deviation:
    category: int
    quantity: Quantity
    table: Stored  # (slots, 2): each value's median, and 1; or zeros, where it has none

    @classmethod
    def fit(
        cls, category: int, quantity: Quantity, numbers: np.ndarray, slots: np.ndarray, size: int
    ) -> tuple["Deviation", np.ndarray]:
        """The table, and deviations for these rows, each from the median of the others, as a new row's would be."""
        values = quantity.of(np, numbers)
        order = np.argsort(values)[: np.isfinite(values).sum()]
        order = order[np.argsort(slots[order], kind="stable")]
        ordered, counts = np.append(values[order], 0), np.bincount(slots[order], minlength=size)
        starts = np.cumsum(counts) - counts

        def medians(starts: np.ndarray, counts: np.ndarray, left_out: np.ndarray | int) -> np.ndarray:
            middles = (starts + (counts - 1) // 2, starts + counts // 2)
            low, high = (ordered.take(middle + (middle >= left_out), mode="clip") for middle in middles)
            return np.stack([(low + high) / 2, np.ones(len(low))], axis=1) * (counts >= FEWEST_ROWS)[:, None]

        others = medians(starts[slots[order]], counts[slots[order]] - 1, np.arange(len(order)))
        values[order] = (values[order] - others[:, 0]) * others[:, 1]
        return cls(category, quantity, medians(starts, counts, len(order))), values

    def apply(self, xp: Any, numbers: Tensor, slots: Sequence[Tensor]) -> Tensor:
        usual = xp.take(xp.asarray(self.table), slots[self.category], axis=0)
        return ((self.quantity.of(xp, numbers) - usual[:, 0]) * usual[:, 1])[:, None]

    def usual(self, number: int, numbers: Sequence[np.ndarray], slots: np.ndarray) -> np.ndarray:
        """For each row, the value of one of its numbers that would leave no deviation, or NaN."""
        quantity, (median, known) = self.quantity, self.table[slots].T
        place = quantity.numbers.index(number)
        if len(quantity.numbers) == 2:
            other = log_size(np, numbers[quantity.numbers[1 - place]] / quantity.units[1 - place])
            median = other - median if place else other + median
        value = median if quantity.linear else np.copysign(np.expm1(median), numbers[number])
        return np.where(known > 0, value * quantity.units[place], np.nan)


def candidates(
    numbers: np.ndarray, slots: Sequence[np.ndarray], measured: Sequence[int], categories: Sequence[int]
) -> list[tuple[int, Quantity]]:
    """Pairs of a category and a quantity whose level it sets, by how much. `numbers` is (rows, numbers)."""
    columns = {number: np.abs(numbers[:, number]) for number in measured if categories}
    sizes = {number: np.sort(column[column > 0]) for number, column in columns.items()}
    # A flag or a short scale has no usual level.
    units = {n: float(size[len(size) // 100]) / 8 + 1e-18 for n, size in sizes.items() if len(np.unique(size)) > 9}
    if not units:
        return []
    singles = [Quantity((number,), (unit,)) for number, unit in units.items()]
    levels = [_standardised(single.of(np, numbers)) for single in singles]
    # Numbers that rise together, as a count and its cost do, have a ratio that means something.
    together = {(a, b): levels[a] @ levels[b] for a, b in combinations(range(len(singles)), 2)}
    ratios = [
        Quantity(singles[a].numbers + singles[b].numbers, singles[a].units + singles[b].units)
        for a, b in sorted(together, key=together.__getitem__, reverse=True)[:MOST_RATIOS]
        if together[a, b] > 0.3
    ]
    # A measurement on both sides of zero, such as a temperature, may be offset by its category and not scaled.
    signed = [Quantity((number,), (1.0,), linear=True) for number in units if (numbers[:, number] < 0).any()]
    levels += [_standardised(quantity.of(np, numbers)) for quantity in ratios + signed]
    explained = {
        (category, quantity): share
        for category in categories
        for quantity, share in zip(singles + ratios + signed, _explained(levels, slots[category]), strict=True)
        if share > LEAST_EXPLAINED
    }
    return sorted(explained, key=explained.__getitem__, reverse=True)[:MOST_CANDIDATES]


def _standardised(values: np.ndarray) -> np.ndarray:
    """Of mean 0 and length 1. A missing value sits at the mean."""
    known = np.isfinite(values)
    centred = np.where(known, values - values.sum(where=known) / max(1, known.sum()), 0)
    return centred / (np.linalg.norm(centred) + 1e-12)


def _explained(levels: list[np.ndarray], slots: np.ndarray) -> list[float]:
    """For each standardised column, the adjusted share of its variance that lies between the category's values."""
    counts = np.bincount(slots)
    freedom = max(1, len(slots) - int(np.count_nonzero(counts))) / len(slots)
    between = ((np.bincount(slots, level) ** 2 / np.maximum(counts, 1)).sum() for level in levels)
    return [1 - (1 - share) / freedom for share in between]
