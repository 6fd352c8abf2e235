"""Scoring a table, batch by batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.batch import Batch
from rarefind.columns.cells import fold
from rarefind.columns.column import Column
from rarefind.columns.labels import BLANK
from rarefind.columns.parsing import parse
from rarefind.columns.tags import read_labels
from rarefind.errors import RarefindError
from rarefind.explain.reasons import Reason, explain
from rarefind.io.scan import scan
from rarefind.io.table import Table
from rarefind.metrics.scores import ABSTAIN
from rarefind.model.model import Model
from rarefind.progress import progress
from rarefind.sampling.rows import compact
from rarefind.sampling.target import Target
from rarefind.scoring.dead_inputs import DeadCells, check_inputs
from rarefind.scoring.queue import Queue

REASONS = 3


def probabilities(model: Model, table: Table, allow: Sequence[str] = ()) -> np.ndarray:
    dead, batches = DeadCells(), []
    for typed, _ in table.typed(model.columns):
        batches.append(model.predict_proba(typed))
        dead += DeadCells.of(model, typed)
    check_inputs(model, table, dead, allow, strict=False)
    return np.concatenate([np.zeros((0, len(model.decision.shares))), *batches])


def reasons(model: Model, table: Table, top: int = REASONS) -> Iterator[list[Reason]]:
    """Each row's top reasons."""
    written = _written(model, table) if table.named else []
    for typed, raw in table.typed(model.columns, written):
        yield from explain(model, typed, top, raw.to_dict())  # type: ignore[arg-type]


def predictions(
    model: Model,
    table: Table,
    carry: Sequence[str] = (),
    queue: Queue | None = None,
    explained: bool = False,
    allow: Sequence[str] = (),
) -> Iterator[pl.DataFrame]:
    """A row out for each row in: ids and `carry`, the prediction, a probability per class, and whether it is right.

    With a `queue`, only its rows, each with its rank and its row number.
    """
    sources = queue.sources(model, table) if queue else {}
    ids = [column.name for column in model.columns if column.identifier and table.has(column.name)]
    carried = list(dict.fromkeys(map(table.find, [*ids, *(column.name for column in sources.values()), *carry])))
    label_columns, inputs = model.task.label_columns, {fold(column.name) for column in model.columns}
    has_labels = all(table.has(name) and fold(name) not in inputs for name in label_columns)
    target = list(label_columns) if has_labels else []
    predictor = _Predictor(model, carried, target, _written(model, table) if explained else None, queue, sources)

    # The last rows are held back, so that a table of one batch with a dead input writes nothing.
    dead, last = DeadCells(), None
    for result in scan(table, predictor):
        if isinstance(result, DeadCells):
            progress("Rows scored:", (dead := dead + result).rows)
        elif queue:
            last = result if last is None else (last + result).best(queue)
        else:
            yield from [] if last is None else [last]
            last = result
    if last is None or not table.rows:
        raise RarefindError(f"{table.name} has no rows.")
    check_inputs(model, table, dead, allow)
    yield predictor.ranked(last, table) if queue else last


def _written(model: Model, table: Table) -> list[str]:
    """The columns whose cells a reason may quote."""
    return [
        name
        for name in dict.fromkeys((*(column.name for column in model.inputs), *model.expected, *model.task.entities))
        if table.has(name)
    ]


@dataclass(frozen=True)
class _Shortlist:
    """Some of a run of rows, with their places in it. Memory then follows the queue's size and not the file's."""

    inputs: pl.DataFrame
    raw: pl.DataFrame
    keys: pl.DataFrame
    probabilities: np.ndarray
    position: np.ndarray
    out_of: int

    def __add__(self, later: "_Shortlist") -> "_Shortlist":
        return _Shortlist(
            pl.concat([self.inputs, later.inputs]),
            pl.concat([self.raw, later.raw], how="vertical_relaxed") if later.raw.width else later.raw,
            pl.concat([self.keys, later.keys]),
            np.r_[self.probabilities, later.probabilities],
            np.r_[self.position, later.position + self.out_of],
            self.out_of + later.out_of,
        )

    def best(self, queue: Queue) -> "_Shortlist":
        rows = queue.select(self.keys)
        inputs, raw, keys = (
            compact(frame[rows]) if frame.width else frame for frame in (self.inputs, self.raw, self.keys)
        )
        return _Shortlist(inputs, raw, keys, self.probabilities[rows], self.position[rows], self.out_of)


@dataclass(frozen=True)
class _Predictor:
    """A picklable function from a piece of a table to each batch's dead cells, and its output or its shortlist."""

    model: Model
    carried: list[str]
    target: list[str]
    written: list[str] | None  # None for no reasons
    queue: Queue | None
    sources: dict[str, Column]

    def __call__(self, piece: Table) -> Iterator[Any]:
        extra = [*self.carried, *self.target, *(self.written or ()), *(column.name for column in self.sources.values())]
        for typed, raw in piece.typed(self.model.columns, list(dict.fromkeys(extra))):
            yield DeadCells.of(self.model, typed)
            scores = self.model.predict_proba(typed)
            if self.queue:
                values = {
                    role: typed[column.name] if column in self.model.inputs else parse(raw, [column])[column.name]
                    for role, column in self.sources.items()
                }
                keys = self.queue.keys(self.model.decision, scores, self.sources, values)
                yield _Shortlist(typed.to_frame(), raw, keys, scores, np.arange(len(scores)), len(scores)).best(
                    self.queue
                )
            else:
                yield self._frame(typed, raw, scores)

    def ranked(self, best: _Shortlist, table: Table) -> pl.DataFrame:
        assert self.queue
        ranks = best.keys.select(rank=pl.int_range(1, pl.len() + 1).over("period")).to_series()
        first = [best.keys["period"].alias(self.queue.per)] if self.queue.per else []
        first += [ranks, pl.Series("row", table.row_numbers(best.position))]
        first += [best.keys["priority"].alias("expected_loss")] if self.queue.rank_by else []
        return self._frame(Batch.from_frame(best.inputs), best.raw, best.probabilities, first)

    def _frame(
        self, typed: Batch, raw: pl.DataFrame, scores: np.ndarray, first: Sequence[pl.Series] = ()
    ) -> pl.DataFrame:
        decision, target = self.model.decision, Target.for_task(replace(self.model.task, weight=None))
        truth = read_labels(decision.labels, target.of(raw, 0)[0], decision.tag_totals) if self.target else None
        results = decisions(self.model, scores, truth)
        if self.written is not None:
            found = explain(self.model, typed, REASONS, {name: raw[name] for name in self.written})  # type: ignore[misc]
            results += [
                pl.Series(f"reason_{n + 1}", [str(row[n]) if n < len(row) else None for row in found], pl.String)
                for n in range(REASONS)
            ]
        return side_by_side(list(first), [raw[name] for name in self.carried], results)


def decisions(
    model: Model, probabilities: np.ndarray, truth: tuple[np.ndarray, np.ndarray | None] | None
) -> list[pl.Series]:
    """`truth` is as `read_labels` gives it."""
    chosen, values = model.decision.rule(probabilities), model.decision.labels.values
    results = [spelled(model, chosen).alias("prediction")]
    results += [pl.Series(f"p_{label}", p) for label, p in zip(values, probabilities.T, strict=True)]
    if truth is not None:
        y, tags = truth
        right, undecided = (y == chosen, chosen == ABSTAIN) if tags is None else ((tags == chosen).all(1), False)
        results.append(pl.Series("correct", right).scatter(np.flatnonzero((y == BLANK) | undecided), None))
    return results


def spelled(model: Model, chosen: np.ndarray) -> pl.Series:
    """Class indices as labels, or rows of flags as their tags in one cell."""
    if chosen.ndim == 1:
        return pl.Series(model.decision.labels.values, strict=False).gather(pl.Series(chosen).replace(ABSTAIN, None))
    names = np.array(model.decision.names, object)
    return pl.Series([(model.task.tags or "").join(names[flags > 0]) for flags in chosen], dtype=pl.String)


def side_by_side(first: list[pl.Series], carried: list[pl.Series], last: list[pl.Series]) -> pl.DataFrame:
    """The user's columns between ours, renamed where a name would clash."""
    ours = {series.name for series in first + last}
    renamed = [cells.alias(f"{cells.name}_input") if cells.name in ours else cells for cells in carried]
    return pl.DataFrame([*first, *renamed, *last])
