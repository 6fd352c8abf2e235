"""The first pass: count every label, and keep a few rows of each as a pilot sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from rarefind.columns.labels import LabelReader, Labels
from rarefind.errors import RarefindError
from rarefind.io.scan import scan
from rarefind.io.table import Table
from rarefind.limits import MAX_CLASSES
from rarefind.notes import Note
from rarefind.sampling.rows import Rows, compact
from rarefind.sampling.target import Target

PILOT_ROWS = 8_000


@dataclass(frozen=True)
class Census:
    labels: Labels
    rows: np.ndarray  # per class
    weight: np.ndarray  # per class
    notes: list[Note]


def _count(
    target: Target, columns: Sequence[str], pilot_rows: int, piece: Table
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """For each batch, every spelling of a label with its totals, and the pilot rows."""
    for number, (_, raw, labels, weights) in enumerate(target.batches(piece, columns), 1):
        cells = pl.DataFrame({"label": labels, "weight": weights}).with_row_index("rows")
        totals = cells.group_by("label", maintain_order=True).agg(pl.len(), pl.col("weight").sum(), "rows")
        # The part's length is not known yet, so each batch gives as many rows as it would if it were the last.
        quota = max(1, pilot_rows // number // totals.height)
        spaced = [rows.gather_every(-(-len(rows) // quota)) for rows in totals["rows"]]
        pilot = compact(raw[pl.concat(spaced)]) if raw.width else raw.clear()
        yield totals.with_columns(rows=pl.Series(map(len, spaced))), pilot
        if totals.height > 10 * MAX_CLASSES:  # The labels will be refused, so the rest need not be read.
            break


def take_census(table: Table, target: Target, columns: Sequence[str]) -> tuple[Census, Rows]:
    """The pilot rows hold `columns`. Their weights count rows, and their positions mean nothing."""
    reader, batches, pilots = LabelReader(exact=not isinstance(target.labels, str)), [], []
    for totals, pilot in scan(table, partial(_count, target, columns, PILOT_ROWS // len(table.parts))):
        labels, rows, weights, kept = (totals[name] for name in ("label", "len", "weight", "rows"))
        batches.append([reader.codes(labels.alias(target.name), rows.to_numpy()), rows, weights, kept])
        pilots.append(pilot)
    if not table.rows:
        raise RarefindError(f"{table.name} has no rows.")
    labels_found, final = reader.finish(target.name)
    codes, counts, weight, taken = map(np.concatenate, zip(*batches, strict=True))
    y = np.append(final, -1)[codes]
    class_rows, class_weight = (np.bincount(y + 1, amounts)[1:] for amounts in (counts, weight))
    if (class_weight > 0).sum() < 2:
        raise RarefindError("Only one class, or none, has a weight above zero. Training needs two or more classes.")
    blank = int(counts[y < 0].sum())
    notes = [*table.notes, *reader.notes, *[Note("unlabelled", count=blank)] * bool(blank)]
    y, stands_for = np.repeat(y, taken), np.repeat(counts / taken, taken)
    sample = Rows(pl.concat(pilots, how="vertical_relaxed"), y, stands_for, np.ones(len(y)), np.arange(len(y)))
    census = Census(labels_found, class_rows.astype(np.int64), class_weight, notes)
    return census, sample.where(y >= 0) if columns else sample
