"""Scoring a table, batch by batch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.batch import Batch
from rarefind.columns.labels import BLANK
from rarefind.errors import RarefindError
from rarefind.explain.occlusion import log_odds
from rarefind.explain.reasons import Reason, explain
from rarefind.io.part import Part
from rarefind.io.scan import scan
from rarefind.io.table import Table
from rarefind.metrics.scores import ABSTAIN
from rarefind.model.model import Model
from rarefind.progress import progress
from rarefind.sampling.rows import compact

REASONS = 3


def reasons(model: Model, table: Part, top: int = REASONS) -> Iterator[list[Reason]]:
    """Each row's top reasons."""
    written = [column.name for column in model.inputs] if table.named else []
    for typed, raw in table.typed(model.columns, written):
        yield from explain(model, typed, top, {name: raw[name] for name in written})  # type: ignore[misc]


def predictions(
    model: Model,
    table: Table,
    carry: Sequence[str] = (),
    top: int | None = None,
    explained: bool = False,
) -> Iterator[pl.DataFrame]:
    """A row out for each row in: ids and `carry`, the prediction, a probability per class, and whether it is right.

    With `top`, only that many rows, likeliest to be rare first, each with its rank and its row number.
    """
    ids = [column.name for column in model.columns if column.identifier and table.has(column.name)]
    carried = list(dict.fromkeys(map(table.find, [*ids, *carry])))
    target = [table.find(model.task.target)] if table.has(model.task.target) else []
    written = [column.name for column in model.inputs if explained and table.has(column.name)]
    scorer = _Predictor(model, carried, target, written, explained, top)
    if top is None:
        done = 0
        for frame in scan(table, scorer):
            progress("Rows scored:", done := done + frame.height)
            yield frame
    elif best := _likeliest(model, scan(table, scorer), top):
        places = [
            pl.Series("rank", np.arange(1, len(best.position) + 1)),
            pl.Series("row", table.row_numbers(best.position)),
        ]
        yield scorer.frame(Batch.from_frame(best.inputs), best.raw, best.probabilities, places)
    if not table.rows:
        raise RarefindError(f"{table.name} has no rows.")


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
class _Predictor:
    """A picklable function from a piece of a table to its rows of output, or its shortlist."""

    model: Model
    carried: list[str]
    target: list[str]
    written: list[str]
    explained: bool
    top: int | None

    def __call__(self, piece: Table) -> Iterator[Any]:
        extra = list(dict.fromkeys(self.carried + self.target + self.written))
        batches = piece.typed(self.model.columns, extra)
        scored = ((typed, raw, self.model.predict_proba(typed)) for typed, raw in batches)
        if self.top is None:
            yield from starmap(self.frame, scored)
        else:
            each = (_Shortlist(typed.to_frame(), raw, p, np.arange(len(p)), len(p)) for typed, raw, p in scored)
            if best := _likeliest(self.model, each, self.top):
                yield best

    def frame(
        self, typed: Batch, raw: pl.DataFrame, probabilities: np.ndarray, first: Sequence[pl.Series] = ()
    ) -> pl.DataFrame:
        truth = self.model.decision.labels.codes(raw[self.target[0]]) if self.target else None
        results = decisions(self.model, probabilities, truth)
        if self.explained:
            found = explain(self.model, typed, REASONS, {name: raw[name] for name in self.written})  # type: ignore[misc]
            results += [
                pl.Series(f"reason_{n + 1}", [str(row[n]) if n < len(row) else None for row in found], pl.String)
                for n in range(REASONS)
            ]
        return side_by_side(list(first), [raw[name] for name in self.carried], results)


def decisions(model: Model, probabilities: np.ndarray, truth: np.ndarray | None) -> list[pl.Series]:
    chosen = model.decision.rule(probabilities)
    labels = pl.Series("prediction", model.decision.labels.values, strict=False)
    results = [labels.gather(pl.Series(chosen).replace(ABSTAIN, None))]
    results += [
        pl.Series(f"p_{label}", p) for label, p in zip(model.decision.labels.values, probabilities.T, strict=True)
    ]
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
    common = next(k for k in range(len(model.decision.shares)) if k not in model.decision.rare)
    best = None
    for later in shortlists:
        both = later if best is None else best + later
        usual = log_odds(both.probabilities, np.full(len(both.position), common))
        near = np.flatnonzero(usual <= (np.partition(usual, top - 1)[top - 1] if len(usual) > top else np.inf))
        best = both.take(near[np.argsort(usual[near], kind="stable")[:top]])
    return best
