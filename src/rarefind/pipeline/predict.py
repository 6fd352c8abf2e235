"""Scoring a table, batch by batch."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from rarefind.data.labels import BLANK
from rarefind.data.rows import compact
from rarefind.data.table import Part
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


def predictions(
    model: Model,
    table: Part,
    carry: Sequence[str] = (),
    unreadable: Counter[str] | None = None,
    top: int | None = None,
    explained: bool = False,
) -> Iterator[pl.DataFrame]:
    """A row out for each row in: ids and `carry`, the prediction, a probability per class, and whether it is right.

    With `top`, only that many rows, likeliest to be rare first, each with its rank and its row number.
    """
    ids = [column.name for column in model.columns if column.identifier and table.has(column.name)]
    carried = list(dict.fromkeys(map(table.find, [*ids, *carry])))
    target = [table.find(model.target)] if table.has(model.target) else []
    written = [column.name for column in model.inputs if explained and table.has(column.name)]

    def frame(typed: Typed, raw: pl.DataFrame, probabilities: np.ndarray, first: list[pl.Series]) -> pl.DataFrame:
        results = decisions(model, probabilities, model.labels.codes(raw[target[0]]) if target else None)
        if explained:
            found = explain(model, typed, REASONS, {name: raw[name] for name in written})  # type: ignore[misc]
            results += [
                pl.Series(f"reason_{n + 1}", [str(row[n]) if n < len(row) else None for row in found], pl.String)
                for n in range(REASONS)
            ]
        return side_by_side(first, [raw[name] for name in carried], results)

    batches = table.typed(model.columns, list(dict.fromkeys(carried + target + written)), unreadable)
    if top is None:
        yield from (frame(typed, raw, model.predict_proba(typed), []) for typed, raw in batches)
    elif best := _likeliest(model, batches, top):
        typed, raw, probabilities, position = best
        ranks = pl.Series("rank", np.arange(1, len(position) + 1))
        yield frame(typed, raw, probabilities, [ranks, pl.Series("row", position + 1)])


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


def _likeliest(
    model: Model, batches: Iterator[tuple[Typed, pl.DataFrame]], top: int
) -> tuple[Typed, pl.DataFrame, np.ndarray, np.ndarray] | None:
    """The best rows so far are merged with each batch, so memory follows `top` and not the file."""
    common = next(k for k in range(len(model.shares)) if k not in model.rare)
    best, start = None, 0
    for typed, raw in batches:
        probabilities = model.predict_proba(typed)
        position, start = np.arange(start, start + len(probabilities)), start + len(probabilities)
        inputs = pl.DataFrame(dict(typed))
        if best is not None:
            inputs = pl.concat([best[0], inputs])
            raw = pl.concat([best[1], raw], how="vertical_relaxed") if raw.width else raw
            probabilities, position = np.r_[best[2], probabilities], np.r_[best[3], position]
        usual = log_odds(probabilities, np.full(len(position), common))
        near = (
            np.flatnonzero(usual <= np.partition(usual, top - 1)[top - 1])
            if len(usual) > top
            else np.arange(len(usual))
        )
        rows = near[np.argsort(usual[near], kind="stable")[:top]]
        best = _gathered(inputs, rows), _gathered(raw, rows), probabilities[rows], position[rows]
    if best is None:
        return None
    return {cells.name: cells if cells.dtype == pl.String else cells.to_numpy() for cells in best[0]}, *best[1:]


def _gathered(frame: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    return compact(frame[rows]) if frame.width else frame
