"""Where a table's labels and row weights come from, and the first pass, which counts them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rarefind.data.labels import LabelReader, Labels
from rarefind.data.limits import MAX_CLASSES
from rarefind.data.schema import Column, parse
from rarefind.data.table import Part, Table
from rarefind.errors import RarefindError

Labelled = Iterator[tuple[int, pl.DataFrame, pl.Series, np.ndarray]]
# An ordered `map`, which may run its function on other machines.
Mapper = Callable[[Callable[..., Any], Iterable[Any]], Iterable[Any]]


@dataclass(frozen=True)
class Target:
    """Each is a column's name, or else the values themselves, as the Python API gives them."""

    labels: str | pl.Series
    weights: str | np.ndarray | None = None

    @property
    def name(self) -> str:
        return self.labels if isinstance(self.labels, str) else self.labels.name

    @property
    def columns(self) -> list[str]:
        return [source for source in (self.labels, self.weights) if isinstance(source, str)]

    def batches(self, part: Part, columns: Sequence[str]) -> Labelled:
        """Each batch's first row number, raw cells, labels and weights."""
        start = 0
        for raw in part.batches(list(dict.fromkeys([*columns, *self.columns]))):
            yield start, raw, *self.of(raw, start)
            start += raw.height

    def of(self, raw: pl.DataFrame, start: int) -> tuple[pl.Series, np.ndarray]:
        span = slice(start, start + raw.height)
        labels = raw[self.labels] if isinstance(self.labels, str) else self.labels[span]
        if self.weights is None:
            return labels, np.ones(raw.height)
        if isinstance(self.weights, str):
            weights = np.asarray(parse(raw, [Column(self.weights, "number")], Counter())[self.weights])
        else:
            weights = self.weights[span]
        if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
            name = repr(self.weights) if isinstance(self.weights, str) else "sample_weight"
            raise RarefindError(
                f"A weight must be a number, 0 or more. In {name}, row {start + bad.argmax() + 1} is not."
            )
        return labels, weights


@dataclass(frozen=True)
class Census:
    labels: Labels
    rows: np.ndarray  # per class
    weight: np.ndarray  # per class
    part_rows: list[int]
    notes: list[str]


def _count_labels(target: Target, part: Part) -> tuple[list[pl.DataFrame], list[str]]:
    """For each batch, every spelling of a label with its rows and its weight. Also what reading the part noted."""
    tallies = []
    for _, _, labels, weights in target.batches(part, []):
        cells = pl.DataFrame({"label": labels, "weight": weights})
        tallies.append(cells.group_by("label", maintain_order=True).agg(pl.len(), pl.col("weight").sum()))
        if tallies[-1].height > 10 * MAX_CLASSES:  # The reader will refuse it, so the rest need not be read.
            break
    return tallies, part.notes


def take_census(table: Table, target: Target, mapper: Mapper = map) -> Census:
    reader = LabelReader(exact=not isinstance(target.labels, str))
    tallies, part_rows, part_notes = [], [], []
    for batches, its_notes in mapper(partial(_count_labels, target), table.parts):
        for labels, counts, weights in batches:
            codes = reader.codes(labels.alias(target.name), counts.to_numpy()) + 1  # Blanks first.
            tallies.append(np.stack([np.bincount(codes, counts), np.bincount(codes, weights)]))
        part_rows.append(sum(int(batch["len"].sum()) for batch in batches))
        part_notes.append(its_notes)
    if not sum(part_rows):
        raise RarefindError(f"{table.name} has no rows.")
    labels_found, final = reader.finish(target.name)
    totals = sum(np.pad(tally, ((0, 0), (0, 1 + len(final) - tally.shape[1]))) for tally in tallies)
    rows, weight = (np.bincount(final, total[1:]) for total in np.asarray(totals))
    if (weight > 0).sum() < 2:
        raise RarefindError("Only one class, or none, has a weight above zero. Training needs two or more classes.")
    blank = sum(part_rows) - int(rows.sum())
    notes = [f"Left out {blank:,} row{'s' * (blank > 1)} with no label."] if blank else []
    return Census(
        labels_found, rows.astype(np.int64), weight, part_rows, table.notes_with(part_notes) + reader.notes + notes
    )
