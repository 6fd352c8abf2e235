"""Checking a table for drift, keeping only counts of its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from pathlib import PurePath

from rarefind.columns.cells import fold
from rarefind.drift.compare import Counts, compare_columns, compare_outputs, set_back
from rarefind.drift.new_words import LEAST_SHARE
from rarefind.errors import RarefindError, did_you_mean
from rarefind.explain.occlusion import input_groups
from rarefind.history.plan import HistoryPlan
from rarefind.io.scan import scan
from rarefind.io.table import Table
from rarefind.model.model import Histogram, Model
from rarefind.notes import Note
from rarefind.results.drift import Drift, HistogramShift, RateShift


def check_drift(model: Model, table: Table, ignore: Sequence[str] = ()) -> Drift:
    """Columns in `ignore` still count towards the scores."""
    groups = input_groups(model.scorer)
    names = list(dict.fromkeys([*(column.name for column in model.columns), *groups]))
    for name in ignore:
        if fold(name) not in map(fold, names):
            raise RarefindError(f"The model has no column {name!r} to ignore. {did_you_mean(name, names)}")
    filling = _still_filling(model.scorer.history) if model.scorer.history else []
    left_out = set(map(fold, [*ignore, *(name for group in ignore for name in groups.get(group, ())), *filling]))
    histograms = [histogram for histogram in model.reference.histograms if fold(histogram.column) not in left_out]

    def count(histograms: list[Histogram], clocks: list[Histogram]) -> Counts:
        counts = list(scan(table, partial(_count_piece, model, histograms, clocks)))
        if not counts:
            raise RarefindError(f"{table.name} has no rows.")
        return reduce(add, counts)

    observed, notes = count(histograms, []), table.notes
    columns = compare_columns(model, histograms, observed)
    clocks = [histogram for histogram, shift in zip(histograms, columns, strict=True) if shift.skipped]
    columns = _by_family(model, columns)
    columns.sort(key=lambda shift: -(shift.importance or 0))
    outputs, rates = compare_outputs(model, observed)
    moved = _moved(columns + outputs, rates)
    # A model may lean on a date or a counter, and then its scores move although the rows are as they were.
    if moved and clocks and not _moved(columns, []) and not _moved(*compare_outputs(model, count([], clocks))):
        outputs = [replace(shift, relied_on=False) for shift in outputs]
        moved, rates = [], [replace(rate, moved=False) for rate in rates]
        notes.append(Note("clocks-advanced", columns=", ".join(repr(clock.column) for clock in clocks)))
    new_words = observed.words.by_column(model)
    relied_on = {shift.column for shift in columns if shift.relied_on and shift.column not in moved}
    moved += [name for name, words in new_words.items() if sum(words.values()) >= LEAST_SHARE and name in relied_on]
    notes += [Note("new-words", column=name, words=", ".join(words)) for name, words in new_words.items()]
    skipped = {shift.column: Note.of(shift.skipped) for shift in columns if shift.column and shift.skipped}
    skipped |= {
        c.name: Note("skipped-id" if c.identifier else "skipped-unused") for c in model.columns if c.kind == "ignored"
    }
    skipped |= {group: Note("skipped-filling") for group, members in groups.items() if set(members) <= set(filling)}
    skipped |= {name: Note("skipped-on-request") for name in names if fold(name) in map(fold, ignore)}
    return Drift(
        PurePath(table.name).name, observed.rows, bool(moved), moved, columns, outputs, rates, skipped, notes, new_words
    )


def _still_filling(plan: HistoryPlan) -> list[str]:
    """The columns that grow for as long as the log does, which looks like drift."""
    growing = ("count", "rare", "age", "since_rare")
    return [
        feature.name for feature in plan.features if feature.measure in growing and feature.window > plan.horizon / 2
    ]


def _by_family(model: Model, shifts: list[HistogramShift]) -> list[HistogramShift]:
    """A family of history columns stands by the one that moved most."""
    family_of = {name: group for group, members in input_groups(model.scorer).items() for name in members}
    worst: dict[tuple[str, str], HistogramShift] = {}
    for shift in shifts:
        family = family_of[str(shift.column)]
        key = family, shift.aspect
        if key not in worst or shift.shift / shift.limit > worst[key].shift / worst[key].limit:
            worst[key] = replace(shift, column=family)
    return list(worst.values())


def _count_piece(model: Model, histograms: list[Histogram], clocks: list[Histogram], piece: Table) -> Iterator[Counts]:
    batches = (set_back(typed, clocks) for typed, raw in piece.typed(model.columns) if raw.height)
    counts = (Counts.of(model, histograms, typed) for typed in batches)
    if first := next(counts, None):
        yield reduce(add, counts, first)


def _moved(comparisons: list[HistogramShift], rates: list[RateShift]) -> list[str]:
    names = [shift.column or shift.aspect for shift in comparisons if shift.moved and shift.relied_on]
    return list(dict.fromkeys(names + [rate.name for rate in rates if rate.moved]))
