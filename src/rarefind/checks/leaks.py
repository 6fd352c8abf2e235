"""Columns that only restate the label, and ones that are merely very strong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from rarefind.arrays import balanced, priority_sample
from rarefind.checks.contingency import binned, dependence, skill_alone, tabulated
from rarefind.columns.batch import Batch
from rarefind.columns.column import Column
from rarefind.notes import Note
from rarefind.sampling.rows import Rows

SAMPLE_ROWS = 3_000
FEWEST_ROWS = 5  # A pattern on fewer rows than this is chance.
TOLERANCE = 0.01  # The share of rows that may break a pattern, as typing errors do.
CODES_PER_CLASS = 4
STRONG = 0.8
SIGNIFICANT = 3.0
MOST_PAIRED = 12


@dataclass(frozen=True)
class Evidence:
    """The labelled rows, and what can be told from one or two columns with no model."""

    columns: Sequence[Column]
    typed: Batch
    rows: Rows
    labels: Sequence[object]
    rare: list[int]

    def leaks(self) -> dict[str, Note]:
        """For each column that restates the label, a sentence on how."""
        found = {column.name: self._recodes(column) or self._filled(column.name) for column in self._inputs}
        return {name: how for name, how in found.items() if how}

    def strong_columns(self) -> list[str]:
        tabular = [column.name for column in self._inputs if column.kind != "text"]
        return [name for name in tabular if self._is_strong(self.typed[name])]

    def strong_relation(self, names: Sequence[str]) -> tuple[str, str] | None:
        """Two of these columns whose difference or ratio all but gives the label."""
        numbers = [name for name in names if not isinstance(self.typed[name], pl.Series)]
        for left, right in combinations(numbers, 2):
            with np.errstate(all="ignore"):
                if any(self._is_strong(join(self.typed[left], self.typed[right])) for join in (np.subtract, np.divide)):
                    return left, right
        return None

    def informative(self, without: Sequence[str]) -> bool:
        """Whether any other column, or pair of them, has to do with the label. Text is assumed to."""
        others = [column for column in self._inputs if column.name not in without]
        if any(column.kind == "text" for column in others):
            return True
        y, classes = self.rows.y[self._sample[0]], len(self.labels)
        return any(dependence(tabulated(bins, y, None, classes)) > SIGNIFICANT for bins in self._binnings(others))

    def _binnings(self, columns: list[Column]) -> Iterator[np.ndarray]:
        sampled = [self.typed[column.name][self._sample[0]] for column in columns]
        yield from (binned(values, bins) for bins in (2, 8) for values in sampled)
        coarse = [bins for values in sampled[:MOST_PAIRED] if (bins := binned(values, 3)).max() < 20]
        yield from (left * 20 + right for left, right in combinations(coarse, 2))

    def _recodes(self, column: Column) -> Note | None:
        values, classes = self.typed[column.name], len(self.labels)
        # A number with more values than there are classes is a measurement, however well it separates them.
        most = classes * CODES_PER_CLASS if column.kind == "category" else classes + 1
        if column.kind == "date" or _count_distinct(values[self._sample[0]]) > most:
            return None
        if isinstance(values, pl.Series):
            codes = binned(values, 0)
        else:
            levels = np.unique(values, return_counts=True)[0]
            if np.isfinite(levels).sum() > classes:
                return None
            codes = levels.searchsorted(values)
        if len(codes) < FEWEST_ROWS * (codes.max() + 1) or np.sort(self._counts)[:-1].sum() < FEWEST_ROWS:
            return None
        table = tabulated(codes, self.rows.y, self.rows.weight, classes)
        stands_for = table.argmax(1)
        right, called = (np.bincount(stands_for, weight, classes) for weight in (table.max(1), table.sum(1)))
        exact = right >= (1 - TOLERANCE) * np.maximum(called, self._totals)
        testable = (self._counts >= FEWEST_ROWS) | (classes == 2)
        return Note("leak-recodes", column=column.name) if exact[testable].all() and testable.sum() > 1 else None

    def _filled(self, name: str) -> Note | None:
        filled = _is_filled(self.typed[name])
        if filled.all():
            return None
        y = self.rows.y[filled]
        weight = np.bincount(y, self.rows.weight[filled], len(self.labels))
        k = int(weight.argmax())
        share, elsewhere = weight[k] / self._totals[k], weight.sum() - weight[k]
        alone = elsewhere <= TOLERANCE * min(weight[k], self._totals.sum() - self._totals[k])
        covers = share > 0.5 if k in self.rare or self._totals[k] < self._totals.max() else share >= 1 - TOLERANCE / 10
        if not (alone and covers) or min((y == k).sum(), (self.rows.y != k).sum()) < FEWEST_ROWS:
            return None
        return Note("leak-filled", column=name, label=self.labels[k], share=share)

    def _is_strong(self, values: Any) -> bool:
        (sample, weight), y = self._sample, self.rows.y
        bins = int(np.clip(len(sample) // 12, 2, 32))
        if np.sort(self._counts)[:-1].sum() < 2 * FEWEST_ROWS:
            return False
        if skill_alone(binned(values[sample], bins), y[sample], weight, self.rare[:8]) < STRONG:
            return False
        # The sample holds too few common rows to show the false alarms of a very rare class.
        whole = len(sample) == len(y)
        return whole or skill_alone(binned(values, bins, sample), y, self.rows.weight, self.rare) >= STRONG

    @cached_property
    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        priority = balanced(self.rows.y, self.rows.weight)
        sample, stands_for = priority_sample(np.random.default_rng(0), priority, SAMPLE_ROWS)
        return sample, self.rows.weight[sample] * stands_for

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.bincount(self.rows.y, minlength=len(self.labels))

    @cached_property
    def _totals(self) -> np.ndarray:
        return np.maximum(np.bincount(self.rows.y, self.rows.weight, len(self.labels)), 1e-300)

    @property
    def _inputs(self) -> list[Column]:
        return [column for column in self.columns if column.kind != "ignored"]


def _count_distinct(values: Any) -> int:
    return values.n_unique() if isinstance(values, pl.Series) else len(np.unique(values, return_counts=True)[0])


def _is_filled(values: Any) -> np.ndarray:
    if isinstance(values, pl.Series):
        return ~values.is_in(["", "0", "false"]).to_numpy()
    return (values != 0) & ~np.isnan(values)
