"""The typed, weighted rows that training holds in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from rarefind.arrays import balanced, priority_sample
from rarefind.columns.batch import Batch
from rarefind.columns.cells import unnamed
from rarefind.columns.column import Column
from rarefind.columns.labels import Labels
from rarefind.columns.parsing import parse
from rarefind.durations import DAY
from rarefind.history.plan import HistoryPlan
from rarefind.metrics.scores import Scored
from rarefind.notes import Note
from rarefind.sampling.census import Census
from rarefind.sampling.duplicates import first_equal_row
from rarefind.sampling.event_time import time_column
from rarefind.sampling.rows import Rows
from rarefind.sampling.splits import clusters_of

SAMPLE_ROWS = 150_000


@dataclass(frozen=True)
class Dataset:
    name: str
    named: bool  # whether the columns have names of their own
    census: Census
    rare: list[int]
    rows: Rows
    columns: list[Column]
    typed: Batch  # the columns that are not ignored
    notes: list[Note]
    group_ids: np.ndarray  # for each row, the first row that shuffled folds must not split it from
    time: np.ndarray  # each row's event time, or NaN
    clock: Column | None = None  # the column that it came from
    delay: float = 0  # how long a label takes
    history: HistoryPlan | None = None

    @property
    def labels(self) -> Labels:
        return self.census.labels

    @property
    def row_ids(self) -> list[str]:
        """The identifiers that name each row, and not a customer with several."""
        ids = (column.name for column in self.columns if column.identifier and column.name in self.rows.raw.columns)
        return [name for name in ids if unnamed(self.rows.raw[name]).n_unique() > 0.99 * len(self.rows)]

    @property
    def is_binary(self) -> bool:
        return len(self.labels.values) == 2 and self.rows.tags is None

    def without(self, reasons: Mapping[str, Note], identifiers: bool = False) -> "Dataset":
        """The same rows, with these columns ignored for these reasons."""
        columns = [
            Column(c.name, "ignored", reasons[c.name], identifiers) if c.name in reasons else c for c in self.columns
        ]
        typed = Batch({name: values for name, values in self.typed.items() if name not in reasons})
        return replace(self, columns=columns, typed=typed)

    def take(self, picked: np.ndarray, stands_for: np.ndarray | float = 1) -> "Dataset":
        """These rows, each weighted to stand for so many."""
        kept = self.rows.take(picked, stands_for)
        group_ids = first_equal_row([self.group_ids[picked]])
        return replace(self, rows=kept, typed=self.typed.take(picked), group_ids=group_ids, time=self.time[picked])

    def rows_per_day(self, among: np.ndarray) -> float | None:
        """How many rows a day brings, over the period of these ones."""
        if self.clock is None or self.clock.kind != "date" or not among.any():
            return None
        times = self.time[among]
        # Dates with no time of day stand for the whole of the last day too.
        days = np.ptp(times) / DAY + (len(np.unique(times % DAY)) <= 2)
        return float(self.rows.weight[among].sum() / days) if days else None

    def scored(self, picked: np.ndarray, probabilities: np.ndarray) -> Scored:
        weight, tags = self.rows.weight[picked], None if self.rows.tags is None else self.rows.tags[picked]
        cluster = clusters_of(self.group_ids[picked], self.time[picked] if self.clock else None, weight)
        return Scored(self.rows.y[picked], probabilities, weight, self.rows.count[picked], cluster, tags)

    def noting(self, *notes: Note) -> "Dataset":
        return replace(self, notes=[*self.notes, *notes])

    @cached_property
    def sample(self) -> "Dataset":
        """Rows enough for the checks, when a recipe keeps millions: rare ones first, weighted to stand for all."""
        if len(self.rows) <= 2 * SAMPLE_ROWS:
            return self
        return self.take(
            *priority_sample(np.random.default_rng(0), balanced(self.rows.y, self.rows.count), SAMPLE_ROWS)
        )

    def quantity(self, name: str, role: str) -> np.ndarray:
        """A column that is needed as numbers or dates, whether or not it is an input."""
        if name in self.typed and not isinstance(self.typed[name], pl.Series):
            return self.typed[name]
        return parse(self.rows.raw, [time_column(self.rows.raw[name], role)])[name]
