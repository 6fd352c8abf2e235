"""Checking a table for drift, keeping only counts of its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from pathlib import PurePath

from rarefind.columns.cells import fold
from rarefind.drift.compare import Counts, compare_columns, compare_outputs, set_back
from rarefind.errors import RarefindError, did_you_mean
from rarefind.io.scan import scan
from rarefind.io.table import Table
from rarefind.model.model import Histogram, Model
from rarefind.notes import Note
from rarefind.results.drift import Drift, HistogramShift, RateShift


def check_drift(model: Model, table: Table, ignore: Sequence[str] = ()) -> Drift:
    """Columns in `ignore` still count towards the scores."""
    names = [column.name for column in model.columns]
    for name in ignore:
        if fold(name) not in map(fold, names):
            raise RarefindError(f"The model has no column {name!r} to ignore. {did_you_mean(name, names)}")
    histograms = [one for one in model.reference.histograms if fold(one.column) not in map(fold, ignore)]

    def count(histograms: list[Histogram], clocks: list[Histogram]) -> Counts:
        counts = list(scan(table, partial(_count_piece, model, histograms, clocks)))
        if not counts:
            raise RarefindError(f"{table.name} has no rows.")
        return reduce(add, counts)

    observed, notes = count(histograms, []), table.notes
    columns = compare_columns(model, histograms, observed)
    clocks = [histogram for histogram, one in zip(histograms, columns, strict=True) if one.skipped]
    columns.sort(key=lambda one: -(one.importance or 0))
    outputs, rates = compare_outputs(model, observed)
    moved = _moved(columns + outputs, rates)
    # A model may lean on a date or a counter, and then its scores move although the rows are as they were.
    if moved and clocks and not _moved(columns, []) and not _moved(*compare_outputs(model, count([], clocks))):
        outputs = [replace(one, relied_on=False) for one in outputs]
        moved, rates = [], [replace(rate, moved=False) for rate in rates]
        notes.append(Note("clocks-advanced", columns=", ".join(repr(clock.column) for clock in clocks)))
    skipped = {shift.column: Note.of(shift.skipped) for shift in columns if shift.column and shift.skipped}
    skipped |= {
        c.name: Note("skipped-id" if c.identifier else "skipped-unused") for c in model.columns if c.kind == "ignored"
    }
    skipped |= {name: Note("skipped-on-request") for name in names if fold(name) in map(fold, ignore)}
    return Drift(PurePath(table.name).name, observed.rows, bool(moved), moved, columns, outputs, rates, skipped, notes)


def _count_piece(model: Model, histograms: list[Histogram], clocks: list[Histogram], piece: Table) -> Iterator[Counts]:
    batches = (set_back(typed, clocks) for typed, raw in piece.typed(model.columns) if raw.height)
    counts = (Counts.of(model, histograms, typed) for typed in batches)
    if first := next(counts, None):
        yield reduce(add, counts, first)


def _moved(comparisons: list[HistogramShift], rates: list[RateShift]) -> list[str]:
    names = [one.column or one.aspect for one in comparisons if one.moved and one.relied_on]
    return list(dict.fromkeys(names + [rate.name for rate in rates if rate.moved]))
