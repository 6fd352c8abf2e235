"""The first pass: count every label, and keep a few rows of each as a pilot sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from rarefind.columns.labels import LabelReader, Labels
from rarefind.columns.tags import are_packed, find_tags, read_labels, tag_matrix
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
    tags: np.ndarray | None = None  # the rows that have each tag; `rows` and `weight` are then per stratum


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
        if totals.height > 10 * MAX_CLASSES and not are_packed(
            totals["label"]
        ):  # The labels will be refused, so the rest need not be read.
            break


def take_census(
    table: Table, target: Target, columns: Sequence[str], declared_tags: Sequence[str] = ()
) -> tuple[Census, Rows]:
    """The pilot rows hold `columns`. Their weights count rows, and their positions mean nothing."""
    found = list(scan(table, partial(_count, target, columns, PILOT_ROWS // len(table.parts))))
    if not found:
        raise RarefindError(f"{table.name} has no rows.")
    totals, pilots = pl.concat((totals for totals, _ in found), how="vertical_relaxed"), [pilot for _, pilot in found]
    cells, (counts, weight, taken) = (
        totals["label"].alias(target.name),
        (totals[name].to_numpy() for name in ("len", "weight", "rows")),
    )
    reader, tags = LabelReader(exact=not isinstance(target.labels, str)), None
    if are_packed(cells):
        labels_found = find_tags(cells, counts, declared_tags)
        tags = counts.astype(np.int64) @ tag_matrix(labels_found, cells)
        y, _ = read_labels(labels_found, cells, tags.tolist())
    else:
        codes = reader.codes(cells, counts)
        labels_found, final = reader.finish(target.name)
        y = np.append(final, -1)[codes]
    class_rows, class_weight = (
        np.bincount(y + 1, amounts, len(labels_found.values) + 1)[1:] for amounts in (counts, weight)
    )
    if (class_weight > 0).sum() < 2:
        raise RarefindError("Only one class, or none, has a weight above zero. Training needs two or more classes.")
    blank = int(counts[y < 0].sum())
    notes = [*table.notes, *reader.notes, *[Note("unlabelled", count=blank)] * bool(blank)]
    y, stands_for = np.repeat(y, taken), np.repeat(counts / taken, taken)
    sample = Rows(pl.concat(pilots, how="vertical_relaxed"), y, stands_for, np.ones(len(y)), np.arange(len(y)))
    census = Census(labels_found, class_rows.astype(np.int64), class_weight, notes, tags)
    return census, sample.where(y >= 0) if columns else sample
