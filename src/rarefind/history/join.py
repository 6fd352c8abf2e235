"""A table with its history columns beside its own."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from rarefind.errors import RarefindError
from rarefind.history.batch import Values, compute
from rarefind.history.checks import check_fit
from rarefind.history.database import is_store
from rarefind.history.events import check_earlier, check_labels
from rarefind.history.log import Log
from rarefind.history.plan import HistoryPlan
from rarefind.history.spans import moment_words, span_words
from rarefind.io.open import open_table, table_of
from rarefind.io.part import Part
from rarefind.io.table import Table
from rarefind.notes import Note

START_COLD = "To start with no history on purpose, give --history none."


def open_history(log: Any, expect: Sequence[str], encoding: str | None = None) -> Table | Literal["none"] | None:
    """From a path or a frame. "none" starts cold on purpose."""
    if log is None or isinstance(log, Table):
        return log
    if not isinstance(log, str | os.PathLike):
        return table_of(log, expect, name="history=")
    if isinstance(log, str) and log.lower() == "none":
        return "none"
    if is_store(log):
        raise RarefindError(
            f"{log} is a server's store, and the history must be a log of rows. To evaluate the store's decisions, "
            "give it as the data, with no --history. To go on serving from it, give it as --store."
        )
    return open_table(log, expect, encoding=encoding)


def with_history(plan: HistoryPlan, table: Table, earlier: Table | None, cold: bool = False, prefix: str = "") -> Table:
    """Earlier rows of the table itself count too. `cold` allows there to be no others.

    `prefix` goes before the new columns' names, so that one table can hold those of several plans.
    """
    if earlier is None and not cold and plan.streams:
        raise RarefindError(
            f"This model learns from earlier rows. Give the log of those before {table.name} with --history LOG. "
            + START_COLD
        )
    if earlier is not None:
        check_earlier(plan, earlier)
    log = Log(plan.narrowed(), table, earlier)
    notes = [] if earlier is None else check_coverage(plan, log, earlier.name)
    notes += [Note("in-part", part=earlier.name, note=note) for note in earlier.notes] if earlier else []
    notes += _label_notes(plan, log)
    if earlier is not None:
        check_fit(plan.narrowed(), log)
    values = compute(plan.narrowed(), log)
    names = [prefix + name for name in plan.names]
    pairs = zip(table.parts, table.offsets, strict=True)
    parts = [_JoinedPart(part, names, _Span(values, offset, part.reading.rows)) for part, offset in pairs]
    joined = Table(table.name, parts)
    joined.reading.notes |= table.reading.notes
    for note in notes:
        joined.reading.notes[note] = note
    return joined


def _label_notes(plan: HistoryPlan, log: Log) -> list[Note]:
    """Labels that are missing look like a stretch in which nothing rare happened."""
    if not plan.uses_labels:
        return []
    for source in log.sources:
        check_labels(plan, source.table, source.unseen_labels, source.labelled if source is log.data else source.rare)
    latest = max(source.last_labelled for source in log.sources)
    if log.data.last - max(latest, log.sources[-1].first) > (plan.delay or 0) + plan.gap:
        return [Note("history-unlabelled", data=log.data.table.name, target=plan.target)]
    return []


def check_coverage(plan: HistoryPlan, log: Log, name: str) -> list[Note]:
    """A stretch that is missing from the history would be read as a stretch in which nothing happened."""
    first = log.data.first
    if not plan.streams or first == np.inf or first <= plan.start + plan.gap:
        return []
    ends = max((float(np.max(time, initial=-np.inf, where=time < first)) for time in log.times(1)), default=-np.inf)
    begins = f"{log.data.table.name} begins at {moment_words(plan.clock, first)}"
    if ends == -np.inf:
        raise RarefindError(f"{begins}, and the history {name} has no row before that. {START_COLD}")
    if first - ends > plan.gap:
        raise RarefindError(
            f"{begins}, but the history {name} stops {span_words(plan.clock, first - ends)} before that, far longer "
            f"than any gap in training. Add the rows between. {START_COLD}"
        )
    if log.sources[1].first <= max(plan.start, first - plan.reach) + plan.gap:
        return []
    has, needs = (span_words(plan.clock, span) for span in (first - log.sources[1].first, plan.reach))
    return [Note("history-short", history=name, has=has, needs=needs)]


@dataclass(frozen=True)
class _Span:
    """One part's rows of the values. Pickled for another machine, it takes them along."""

    values: Values
    start: int
    rows: int

    def blocks(self) -> Iterable[np.ndarray]:
        return self.values.blocks(self.start, self.start + self.rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Carried, (list(self.blocks()),)


@dataclass(frozen=True)
class _Carried:
    arrays: list[np.ndarray]

    def blocks(self) -> Iterable[np.ndarray]:
        return self.arrays


class _JoinedPart(Part):
    def __init__(self, part: Part, names: list[str], values: _Span | _Carried) -> None:
        self._part, self._values = part, values
        self._places = {name: place for place, name in enumerate(names)}
        own = {name: dtype for name, dtype in zip(part.columns, part.dtypes, strict=True) if name not in self._places}
        dtypes = [*own.values(), *[pl.Float64()] * len(names)]
        super().__init__(part.name, [*own, *names], part.named, dtypes)
        self.reading = part.reading

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        self._part.reading = self.reading
        own = [name for name in columns if name not in self._places]
        ours = [name for name in columns if name in self._places]
        blocks, waiting = iter(self._values.blocks()), np.zeros((len(self._places), 0), np.float32)
        for batch in self._part.batches(own):
            while ours and waiting.shape[1] < batch.height:
                waiting = np.hstack([waiting, next(blocks)]) if waiting.size else next(blocks)
            rows, waiting = waiting[:, : batch.height], waiting[:, batch.height :]
            added = [pl.Series(name, rows[self._places[name]].astype(np.float64)) for name in ours]
            yield pl.DataFrame([*batch.get_columns(), *added])
