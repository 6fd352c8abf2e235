"""Checking a table for drift, keeping only counts of its rows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add

from rarefind.data.cells import fold
from rarefind.data.table import Part, Table
from rarefind.data.target import Mapper
from rarefind.diagnose.drift import Comparison, Rate, Tally, compare_columns, compare_outputs, set_back
from rarefind.diagnose.profile import Histogram, histograms_in
from rarefind.errors import RarefindError, did_you_mean
from rarefind.model.model import Model
from rarefind.pipeline.dataset import unreadable_notes
from rarefind.report.drift import Drift


def check_drift(model: Model, table: Table, ignore: Sequence[str] = (), mapper: Mapper = map) -> Drift:
    """`mapper` runs a function over the table's parts. Columns in `ignore` still count towards the scores."""
    if not (histograms := histograms_in(model.profile)):
        raise RarefindError("This model holds no profile of its training rows. Train it again to check for drift.")
    names = [column.name for column in model.columns]
    for name in ignore:
        if fold(name) not in map(fold, names):
            raise RarefindError(f"The model has no column {name!r} to ignore. {did_you_mean(name, names)}")
    histograms = [one for one in histograms if fold(one.column) not in map(fold, ignore)]

    def count(histograms: list[Histogram], clocks: list[Histogram]) -> tuple[Tally, list[str]]:
        tallies, unreadable, notes = zip(
            *mapper(partial(tally_part, model, histograms, clocks), table.parts), strict=True
        )
        if (tally := _total(tallies)) is None:
            raise RarefindError(f"{table.name} has no rows.")
        return tally, table.notes_with(notes) + unreadable_notes(sum(unreadable, Counter()))

    tally, notes = count(histograms, [])
    columns = compare_columns(model, histograms, tally)
    clocks = [histogram for histogram, one in zip(histograms, columns, strict=True) if one.skipped]
    columns.sort(key=lambda one: -(one.importance or 0))
    outputs, rates = compare_outputs(model, tally)
    moved = _moved(columns + outputs, rates)
    # A model may lean on a date or a counter, and then its scores move although the rows are as they were.
    if moved and clocks and not _moved(columns, []) and not _moved(*compare_outputs(model, count([], clocks)[0])):
        outputs = [replace(one, relied_on=False) for one in outputs]
        moved, rates = [], [replace(rate, moved=False) for rate in rates]
        names_of_clocks = ", ".join(repr(clock.column) for clock in clocks)
        notes.append(f"The scores moved only because {names_of_clocks} advanced. Consider training with --drop.")
    skipped = {one.column: one.skipped for one in columns if one.column and one.skipped}
    skipped |= {c.name: "an id" if c.identifier else "not used" for c in model.columns if c.kind == "ignored"}
    skipped |= {name: "on request" for name in names if fold(name) in map(fold, ignore)}
    return Drift(table.name, tally.rows, bool(moved), moved, columns, outputs, rates, skipped, notes)


def tally_part(
    model: Model, histograms: list[Histogram], clocks: list[Histogram], part: Part
) -> tuple[Tally | None, Counter[str], list[str]]:
    unreadable = Counter[str]()
    batches = (set_back(typed, clocks) for typed, raw in part.typed(model.columns, (), unreadable) if raw.height)
    return _total(Tally.of(model, histograms, typed) for typed in batches), unreadable, part.notes


def _moved(comparisons: list[Comparison], rates: list[Rate]) -> list[str]:
    names = [one.column or one.aspect for one in comparisons if one.moved and one.relied_on]
    return list(dict.fromkeys(names + [rate.name for rate in rates if rate.moved]))


def _total(tallies: Iterable[Tally | None]) -> Tally | None:
    present = filter(None, tallies)
    first = next(present, None)
    return first and reduce(add, present, first)
