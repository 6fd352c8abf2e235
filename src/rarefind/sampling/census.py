"""One pass over a labelled table: it counts every label, and keeps the rows that a sampler picks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from rarefind.columns.cells import unnamed
from rarefind.columns.labels import LabelReader, Labels
from rarefind.columns.tags import are_packed, find_tags, read_labels, tag_matrix
from rarefind.errors import RarefindError
from rarefind.io.scan import scan
from rarefind.io.table import Table
from rarefind.limits import MAX_CLASSES
from rarefind.notes import Note
from rarefind.sampling.rows import Rows, compact
from rarefind.sampling.target import Labelled, Target

# From a batch, the places of the rows to keep, and how many rows each stands for.
Picker = Callable[[Labelled], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Census:
    labels: Labels
    rows: np.ndarray  # per class
    weight: np.ndarray  # per class
    notes: list[Note]
    spellings: pl.Series  # every distinct cell of the target
    tags: np.ndarray | None = None  # the rows that have each tag; `rows` and `weight` are then per stratum

    def classes_of(self, cells: pl.Series) -> tuple[np.ndarray, np.ndarray | None]:
        return read_labels(self.labels, cells, None if self.tags is None else self.tags.tolist())


@dataclass(frozen=True)
class _Found:
    """In one batch."""

    piece: int
    totals: pl.DataFrame  # each spelling of a label, with its rows and their weight
    # Of the rows that were kept:
    raw: pl.DataFrame
    labels: pl.DataFrame  # in runs
    stands_for: np.ndarray
    count: np.ndarray
    position: np.ndarray  # in the piece


def take_census(
    table: Table,
    target: Target,
    columns: Sequence[str],
    pick: Picker,
    numbers: Sequence[str] = (),
    declared_tags: Sequence[str] = (),
) -> tuple[Census, Rows]:
    """The rows hold `columns`, and their weights only count rows. A skimmed table gives estimates for the whole.

    `numbers` are narrowed to floats at once, which take half of their text's memory.
    """
    if not (found := list(scan(table, partial(_read, target, columns, pick, numbers)))):
        raise RarefindError(f"{table.name} has no rows.")
    scales, offsets = [part.reading.stands_for for part in table.parts], table.offsets

    totals = pl.concat([batch.totals for batch in found], how="vertical_relaxed")
    scale = np.repeat([scales[batch.piece] for batch in found], [batch.totals.height for batch in found])
    rows, weight = np.round(totals["rows"].to_numpy() * scale).astype(np.int64), totals["weight"].to_numpy() * scale
    census = _census(target, totals["label"].alias(target.name), rows, weight, declared_tags)

    lengths, labels = pl.concat([batch.labels for batch in found], how="vertical_relaxed")
    y, tags = census.classes_of(labels)
    sample = Rows(
        pl.concat([batch.raw for batch in found], how="vertical_relaxed"),
        y.repeat(lengths.to_numpy()),
        np.concatenate([batch.stands_for * scales[batch.piece] for batch in found]),
        np.concatenate([batch.count for batch in found]),
        np.concatenate([batch.position + offsets[batch.piece] for batch in found]),
        None if tags is None else tags.repeat(lengths.to_numpy(), 0),
    )
    return replace(census, notes=[*table.notes, *census.notes]), sample.where(sample.y >= 0)


def _read(
    target: Target, columns: Sequence[str], pick: Picker, numbers: Sequence[str], piece: Table
) -> Iterator[_Found]:
    for batch in target.batches(piece, columns):
        rows, stands_for = pick(batch)
        raw = _narrowed(batch.raw, columns, numbers) if numbers else batch.raw
        labels, count, totals = batch.labels, batch.weights, _totals(batch)
        if len(rows) < len(labels):
            raw, labels, count = compact(raw[rows]), labels[rows], count[rows]
        yield _Found(piece.number, totals, raw, compact(_runs(labels)), stands_for, count, batch.start + rows)
        if totals.height > 10 * MAX_CLASSES and not are_packed(totals["label"]):
            break  # The labels will be refused, so the rest need not be read.


def _runs(labels: pl.Series) -> pl.DataFrame:
    """Lengths and labels. Where one class is most of the rows, its runs are long."""
    return unnamed(labels).rle().struct.unnest()


def _totals(batch: Labelled) -> pl.DataFrame:
    lengths, labels = _runs(batch.labels)
    starts = (lengths.cum_sum() - lengths).to_numpy()
    runs = pl.DataFrame({"label": labels, "rows": lengths, "weight": np.add.reduceat(batch.weights, starts)})
    return compact(runs.group_by("label", maintain_order=True).sum())


def _narrowed(raw: pl.DataFrame, columns: Sequence[str], numbers: Sequence[str]) -> pl.DataFrame:
    """A column with any cell that is not a plain numeral stays as it is, for the parser."""
    floats = pl.DataFrame([raw[name] for name in numbers]).cast(pl.Float64, strict=False)
    plain = {cells.name: cells for cells in floats if cells.null_count() == raw[cells.name].null_count()}
    return pl.DataFrame([plain.get(name, raw[name]) for name in columns])


def _census(
    target: Target, cells: pl.Series, rows: np.ndarray, weight: np.ndarray, declared_tags: Sequence[str]
) -> Census:
    """Each of the cells stands for so many rows, of so much weight."""
    reader, tags = LabelReader(exact=not isinstance(target.labels, str)), None
    if are_packed(cells):
        labels = find_tags(cells, rows, declared_tags)
        tags = rows @ tag_matrix(labels, cells)
        y, _ = read_labels(labels, cells, tags.tolist())
    else:
        codes = reader.codes(cells, rows)
        labels, final = reader.finish(target.name)
        y = np.append(final, -1)[codes]
    class_rows, class_weight = (np.bincount(y + 1, amounts, len(labels.values) + 1)[1:] for amounts in (rows, weight))
    if (class_weight > 0).sum() < 2:
        raise RarefindError("Only one class, or none, has a weight above zero. Training needs two or more classes.")
    blank = int(rows[y < 0].sum())
    notes = [*reader.notes, *[Note("unlabelled", count=blank)] * bool(blank)]
    spellings = unnamed(cells).unique(maintain_order=True)
    return Census(labels, class_rows.astype(np.int64), class_weight, notes, spellings, tags)
