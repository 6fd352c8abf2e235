"""The first pass: count every label, and keep a few rows of each as a pilot sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from rarefind.data.labels import LabelReader, Labels
from rarefind.data.limits import MAX_CLASSES
from rarefind.data.part import counted
from rarefind.data.rows import Rows, compact
from rarefind.data.table import Part, Table
from rarefind.data.target import Mapper, Target
from rarefind.errors import RarefindError

PILOT_ROWS = 8_000


@dataclass(frozen=True)
class Census:
    labels: Labels
    rows: np.ndarray  # per class
    weight: np.ndarray  # per class
    part_rows: list[int]
    notes: list[str]


def _count(
    target: Target, columns: Sequence[str], pilot_rows: int, part: Part
) -> tuple[list[tuple[pl.DataFrame, pl.DataFrame]], list[str]]:
    """For each batch, every spelling of a label with its totals and pilot rows. Also what reading the part noted."""
    found = []
    for number, (_, raw, labels, weights) in enumerate(target.batches(part, columns), 1):
        cells = pl.DataFrame({"label": labels, "weight": weights}).with_row_index("rows")
        tally = cells.group_by("label", maintain_order=True).agg(pl.len(), pl.col("weight").sum(), "rows")
        # The part's length is not known yet, so each batch gives as many rows as it would if it were the last.
        quota = max(1, pilot_rows // number // tally.height)
        spaced = [rows.gather_every(-(-len(rows) // quota)) for rows in tally["rows"]]
        pilot = compact(raw[pl.concat(spaced)]) if raw.width else raw.clear()
        found.append((tally.with_columns(rows=pl.Series(map(len, spaced))), pilot))
        if tally.height > 10 * MAX_CLASSES:  # The labels will be refused, so the rest need not be read.
            break
    return found, part.notes


def take_census(table: Table, target: Target, columns: Sequence[str], mapper: Mapper = map) -> tuple[Census, Rows]:
    """The pilot rows hold `columns`. Their weights count rows, and their positions mean nothing."""
    reader = LabelReader(exact=not isinstance(target.labels, str))
    tallies, pilots, part_rows, part_notes = [], [], [], []
    for batches, its_notes in mapper(partial(_count, target, columns, PILOT_ROWS // len(table.parts)), table.parts):
        for tally, pilot in batches:
            labels, rows, weights, kept = (tally[name] for name in ("label", "len", "weight", "rows"))
            tallies.append([reader.codes(labels.alias(target.name), rows.to_numpy()), rows, weights, kept])
            pilots.append(pilot)
        part_rows.append(sum(int(tally["len"].sum()) for tally, _ in batches))
        part_notes.append(its_notes)
    if not sum(part_rows):
        raise RarefindError(f"{table.name} has no rows.")
    labels_found, final = reader.finish(target.name)
    codes, counts, weight, taken = map(np.concatenate, zip(*tallies, strict=True))
    y = np.append(final, -1)[codes]
    class_rows, class_weight = (np.bincount(y + 1, amounts)[1:] for amounts in (counts, weight))
    if (class_weight > 0).sum() < 2:
        raise RarefindError("Only one class, or none, has a weight above zero. Training needs two or more classes.")
    blank = int(counts[y < 0].sum())
    notes = [*table.notes_with(part_notes), *reader.notes]
    notes += [f"Left out {counted(blank, 'row')} with no label."] if blank else []

    y, stands_for = np.repeat(y, taken), np.repeat(counts / taken, taken)
    sample = Rows(pl.concat(pilots, how="vertical_relaxed"), y, stands_for, np.ones(len(y)), np.arange(len(y)))
    census = Census(labels_found, class_rows.astype(np.int64), class_weight, part_rows, notes)
    return census, sample.where(y >= 0) if columns else sample
