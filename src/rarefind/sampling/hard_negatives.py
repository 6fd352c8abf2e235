"""Hard-negative sampling: keep the common rows that look rare, and thin the obvious ones.

False alarms are what a threshold is set on, and a plain sample of the common class holds almost none. A few
boosted stumps find them. They only set a row's chance, which its weight undoes, so poor stumps add no bias.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rarefind.arrays import balanced, priority_sample
from rarefind.columns.batch import Batch
from rarefind.columns.column import Column
from rarefind.columns.parsing import parse

STUMPS = 12
CUTS = 16
MOST_PAIRED = 8
ROWS = 6_000
NEW_COLUMN_PENALTY = 0.01  # in chi-squared units per row


class Stump(NamedTuple):
    """Adds `step` where a column, or the difference of two, is at least `cut`, or equals it."""

    left: str
    right: str | None
    equals: bool
    cut: Any
    step: float = 0

    def values(self, typed: Batch) -> Any:
        if self.right is None:
            return typed[self.left]
        with np.errstate(invalid="ignore", over="ignore"):
            return typed[self.left] - typed[self.right]

    def holds(self, typed: Batch) -> np.ndarray:
        values = self.values(typed)
        return np.asarray(values == self.cut if self.equals else values >= self.cut)


@dataclass(frozen=True)
class HardNegativeScorer:
    columns: list[Column]
    stumps: list[Stump]
    factor: float = 1

    def lift(self, raw: pl.DataFrame) -> np.ndarray:
        """What to multiply each row's chance by: never less than 1."""
        return np.maximum(1, self.factor * self._odds(parse(raw, self.columns)))

    def _odds(self, typed: Batch) -> np.ndarray:
        return np.exp(sum(np.float32(stump.step) * stump.holds(typed) for stump in self.stumps))


def fit_hard_negative_scorer(
    columns: Sequence[Column], typed: Batch, rare: np.ndarray, weight: np.ndarray, plain_rate: float
) -> HardNegativeScorer | None:
    """A scorer that doubles the common rows in a sample, when each would have been kept at `plain_rate`."""
    rows, _ = priority_sample(np.random.default_rng(0), balanced(rare.astype(int), weight), ROWS)
    sample = typed.take(rows)
    candidates = _candidates(columns, sample, rare[rows])
    if not candidates:
        return None
    stumps = _boost(candidates, sample, rare[rows])
    used = {name for stump in stumps for name in (stump.left, stump.right)}
    scorer = HardNegativeScorer([column for column in columns if column.name in used], stumps)
    odds, stands_for = scorer._odds(typed)[~rare], weight[~rare] / weight[~rare].sum()
    factors = np.geomspace(1e-6, 1, 60) / np.median(odds)
    growth = np.array([np.clip(factor * odds, 1, 1 / plain_rate) @ stands_for for factor in factors])
    return replace(scorer, factor=float(factors[max(0, np.searchsorted(growth, 2) - 1)]))


def _candidates(columns: Sequence[Column], typed: Batch, rare: np.ndarray) -> list[Stump]:
    def cuts(left: str, right: str | None) -> list[Stump]:
        is_zero = Stump(left, right, True, 0.0)
        values = is_zero.values(typed)
        known = np.sort(values[np.isfinite(values)])
        edges = np.unique(known[np.arange(1, CUTS) * len(known) // CUTS]) if len(known) else known
        return [is_zero, *(Stump(left, right, False, edge) for edge in edges)]

    contrast = np.where(rare, 1 / max(1, rare.sum()), -1 / max(1, (~rare).sum()))

    def strength(stump: Stump) -> float:
        """How much more often it holds for one class than for the other."""
        return abs(stump.holds(typed) @ contrast)

    single = {column.name: cuts(column.name, None) for column in columns if column.kind in ("number", "date")}
    strongest = sorted(single, key=lambda name: -max(map(strength, single[name])))[: 4 * MOST_PAIRED]
    found = [stump for name in strongest for stump in single[name]]
    found += [stump for pair in combinations(strongest[:MOST_PAIRED], 2) for stump in cuts(*pair)]
    for name in [column.name for column in columns if column.kind == "category"][: 4 * MOST_PAIRED]:
        counts = typed[name].rename("value").value_counts().sort(["count", "value"], descending=True)
        found += [Stump(name, None, True, value) for value in counts["value"][:CUTS]]
    return found


def _boost(candidates: list[Stump], typed: Batch, rare: np.ndarray) -> list[Stump]:
    holds = np.array([stump.holds(typed) for stump in candidates], np.float32)
    logits, steps = np.zeros(len(rare), np.float32), np.zeros(len(candidates))
    for _ in range(STUMPS):
        probability = 1 / (1 + np.exp(-logits))
        both = np.stack([rare - probability, probability * (1 - probability)], axis=1)
        inside = holds @ both
        (residual, curvature), (rest_residual, rest_curvature) = inside.T, (both.sum(0) - inside).T
        step, rest_step = residual / (curvature + 5), rest_residual / (rest_curvature + 5)
        # Each column that the stumps read must be parsed in every row of the file, so a new one has to earn it.
        used = {None, *(name for place in np.flatnonzero(steps) for name in candidates[place][:2])}
        penalty = np.array([NEW_COLUMN_PENALTY * len(rare) * (not used.issuperset(stump[:2])) for stump in candidates])
        best = int(np.argmax(step * residual + rest_step * rest_residual - penalty * bool(steps.any())))
        logits += np.where(holds[best], step[best], rest_step[best])
        steps[best] += step[best] - rest_step[best]
    return [stump._replace(step=float(step)) for stump, step in zip(candidates, steps, strict=True) if step]
