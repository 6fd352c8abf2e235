"""Scoring a table, batch by batch."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, starmap
from typing import Any

import numpy as np
import polars as pl

from rarefind.data.labels import BLANK
from rarefind.data.rows import compact
from rarefind.data.table import Part, Table
from rarefind.data.target import Mapper
from rarefind.diagnose.explain import Reason, explain
from rarefind.diagnose.occlusion import log_odds
from rarefind.features.columns import Typed
from rarefind.metrics.scores import ABSTAIN
from rarefind.model.model import Model

REASONS = 3


def scores(
    model: Model, table: Part, extra: Sequence[str] = (), unreadable: Counter[str] | None = None
) -> Iterator[tuple[np.ndarray, pl.DataFrame]]:
    """Each batch's probabilities, and its raw `extra` columns."""
    for typed, raw in table.typed(model.columns, extra, unreadable):
        yield model.predict_proba(typed), raw


def reasons(model: Model, table: Part, top: int = REASONS) -> Iterator[list[Reason]]:
    """Each row's top reasons."""
    written = [column.name for column in model.inputs] if table.named else []
    for typed, raw in table.typed(model.columns, written):
        yield from explain(model, typed, top, {name: raw[name] for name in written})  # type: ignore[misc]


@dataclass
class Reading:
    """What reading some parts found. It travels with the scores, since a part may be read on another machine."""

    unreadable: Counter[str] = field(default_factory=Counter)
    part_notes: list[list[str]] = field(default_factory=list)


def predictions(
    model: Model,
    table: Table,
    carry: Sequence[str] = (),
    reading: Reading | None = None,
    top: int | None = None,
    explained: bool = False,
    mapper: Mapper = map,
) -> Iterator[pl.DataFrame]:
    """A row out for each row in: ids and `carry`, the prediction, a probability per class, and whether it is right.

    With `top`, only that many rows, likeliest to be rare first, each with its rank and its row number.
    `reading` is filled in as each part ends.
    """
    ids = [column.name for column in model.columns if column.identifier and table.has(column.name)]
    carried = list(dict.fromkeys(map(table.find, [*ids, *carry])))
    target = [table.find(model.target)] if table.has(model.target) else []
    written = [column.name for column in model.inputs if explained and table.has(column.name)]
    scorer, reading = _Scorer(model, carried, target, written, explained, top), reading or Reading()

    def results() -> Iterator[Any]:
        for result in chain.from_iterable(mapper(scorer, table.pieces())):
            if isinstance(result, Reading):
                reading.unreadable.update(result.unreadable)
                reading.part_notes += result.part_notes
            else:
                yield result

    if top is None:
        yield from results()
    elif best := _likeliest(model, results(), top):
        typed: Typed = {cells.name: cells if cells.dtype == pl.String else cells.to_numpy() for cells in best.inputs}
        ranks = pl.Series("rank", np.arange(1, len(best.position) + 1))
        yield scorer.frame(typed, best.raw, best.probabilities, [ranks, pl.Series("row", best.position + 1)])


@dataclass(frozen=True)
class _Shortlist:
    """Some of a run of rows, with their places in it."""

    inputs: pl.DataFrame
    raw: pl.DataFrame
    probabilities: np.ndarray
    position: np.ndarray
    out_of: int

    def __add__(self, later: "_Shortlist") -> "_Shortlist":
        return _Shortlist(
            pl.concat([self.inputs, later.inputs]),
            pl.concat([self.raw, later.raw], how="vertical_relaxed") if later.raw.width else later.raw,
            np.r_[self.probabilities, later.probabilities],
            np.r_[self.position, later.position + self.out_of],
            self.out_of + later.out_of,
        )

    def take(self, rows: np.ndarray) -> "_Shortlist":
        inputs, raw = (compact(frame[rows]) if frame.width else frame for frame in (self.inputs, self.raw))
        return _Shortlist(inputs, raw, self.probabilities[rows], self.position[rows], self.out_of)


@dataclass(frozen=True)
class _Scorer:
    """A picklable function from a piece of a table to its rows of output, or its shortlist, and then its Reading."""

    model: Model
    carried: list[str]
    target: list[str]
    written: list[str]
    explained: bool
    top: int | None

    def __call__(self, piece: Table) -> Iterator[pl.DataFrame | _Shortlist | Reading]:
        unreadable, extra = Counter[str](), list(dict.fromkeys(self.carried + self.target + self.written))
        batches = piece.typed(self.model.columns, extra, unreadable)
        scored = ((typed, raw, self.model.predict_proba(typed)) for typed, raw in batches)
        if self.top is None:
            yield from starmap(self.frame, scored)
        else:
            each = (
                _Shortlist(pl.DataFrame(dict(typed)), raw, p, np.arange(len(p)), len(p)) for typed, raw, p in scored
            )
            if best := _likeliest(self.model, each, self.top):
                yield best
        yield Reading(unreadable, [part.notes for part in piece.parts])

    def frame(
        self, typed: Typed, raw: pl.DataFrame, probabilities: np.ndarray, first: Sequence[pl.Series] = ()
    ) -> pl.DataFrame:
        truth = self.model.labels.codes(raw[self.target[0]]) if self.target else None
        results = decisions(self.model, probabilities, truth)
        if self.explained:
            found = explain(self.model, typed, REASONS, {name: raw[name] for name in self.written})  # type: ignore[misc]
            results += [
                pl.Series(f"reason_{n + 1}", [str(row[n]) if n < len(row) else None for row in found], pl.String)
                for n in range(REASONS)
            ]
        return side_by_side(list(first), [raw[name] for name in self.carried], results)


def decisions(model: Model, probabilities: np.ndarray, truth: np.ndarray | None) -> list[pl.Series]:
    chosen = model.rule(probabilities)
    labels = pl.Series("prediction", model.labels.values, strict=False)
    results = [labels.gather(pl.Series(chosen).replace(ABSTAIN, None))]
    results += [pl.Series(f"p_{label}", p) for label, p in zip(model.labels.values, probabilities.T, strict=True)]
    if truth is not None:
        unknown = np.flatnonzero((truth == BLANK) | (chosen == ABSTAIN))
        results.append(pl.Series("correct", truth == chosen).scatter(unknown, None))
    return results


def side_by_side(first: list[pl.Series], carried: list[pl.Series], last: list[pl.Series]) -> pl.DataFrame:
    """The user's columns between ours, renamed where a name would clash."""
    ours = {series.name for series in first + last}
    renamed = [cells.alias(f"{cells.name}_input") if cells.name in ours else cells for cells in carried]
    return pl.DataFrame([*first, *renamed, *last])


def _likeliest(model: Model, shortlists: Iterable[_Shortlist], top: int) -> _Shortlist | None:
    """The best rows so far are merged with each list, so memory follows `top` and not the file. Ties go by place."""
    common = next(k for k in range(len(model.shares)) if k not in model.rare)
    best = None
    for later in shortlists:
        both = later if best is None else best + later
        usual = log_odds(both.probabilities, np.full(len(both.position), common))
        near = np.flatnonzero(usual <= (np.partition(usual, top - 1)[top - 1] if len(usual) > top else np.inf))
        best = both.take(near[np.argsort(usual[near], kind="stable")[:top]])
    return best
