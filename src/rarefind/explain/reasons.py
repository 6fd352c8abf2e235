"""Why a row scored as it did: the cells and words whose occlusion changes the score most."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from rarefind.arrays import draw
from rarefind.columns.batch import Batch
from rarefind.columns.column import Column
from rarefind.columns.words import without_word, words_of
from rarefind.explain.occlusion import Change, as_columns, log_odds, probabilities_after
from rarefind.limits import FEWEST_ROWS_TO_NAME
from rarefind.metrics.scores import ABSTAIN
from rarefind.model.model import Model

TYPICAL_VALUES = 4
SAMPLE_ROWS = 4_000
MOST_COLUMNS = 24
MOST_WORDS = 150
MOST_CHARACTERS = 60
ROWS_AT_ONCE = 1_000
LEAST_EFFECT = 0.01


@dataclass(frozen=True)
class Reason:
    column: str
    value: Any  # the cell, which is None if blank, or one word of a text
    effect: float  # on the log-odds: of the rare class with two classes, or else of the predicted one

    def __str__(self) -> str:
        value = "blank" if self.value is None else format(self.value, ".15g" if type(self.value) is float else "")
        return f"{self.column} = {value} ({self.effect:+.2f})"


def explain(
    model: Model, typed: Batch, top: int = 3, cells: Mapping[str, Sequence[Any]] | None = None
) -> list[list[Reason]]:
    """Each row's strongest reasons, strongest first. `cells` gives the values as the user wrote them, by column."""
    columns = as_columns(model.scorer, typed)
    reasons: list[list[Reason]] = []
    for start in range(0, columns.height, ROWS_AT_ONCE):
        span = slice(start, start + ROWS_AT_ONCE)
        written = {name: values[span] for name, values in (cells or {}).items()}
        reasons += _explain(model, columns.take(span), written, top)
    return reasons


def typical_values(columns: Sequence[Column], typed: Batch, weight: np.ndarray) -> dict[str, list[Any]]:
    """Each column's baselines for occlusion: a few quantiles. No value that few rows have is among them."""
    rows = np.unique(draw(np.random.default_rng(0), weight, SAMPLE_ROWS))
    places = (2 * np.arange(TYPICAL_VALUES) + 1) * len(rows) // (2 * TYPICAL_VALUES)

    def spread(values: Any) -> list[Any]:
        if isinstance(values, pl.Series):
            picked = values.sort()[places]
            return [value if (values == value).sum() >= FEWEST_ROWS_TO_NAME else "" for value in picked]
        known = np.sort(values[np.isfinite(values)])
        width = known[len(known) * 3 // 4] - known[len(known) // 4] if len(known) else 0
        return [_anonymised(value, width, (values == value).sum()) for value in np.sort(values)[places].tolist()]

    return {c.name: spread(typed[c.name][rows]) for c in columns if c.kind not in ("ignored", "text")}


def _anonymised(value: float, width: float, rows: int) -> float | None:
    """A value that few rows share is moved onto a coarse grid, so that the model file holds nobody's own."""
    if not np.isfinite(value):
        return None
    if rows >= FEWEST_ROWS_TO_NAME or not value:
        return value
    step = (width if 0 < width < np.inf else abs(value)) / 7.3
    return float((np.floor(value / step) + 0.5) * step)


def _explain(model: Model, typed: Batch, written: Mapping[str, Sequence[Any]], top: int) -> list[list[Reason]]:
    probabilities = model.predict_proba(typed)
    classes, direction = _explained_classes(model, probabilities)
    all_rows, before = np.arange(len(classes)), log_odds(probabilities, classes)
    importance = model.reference.importance
    columns = sorted(model.inputs, key=lambda column: -importance.get(column.name, 0))[:MOST_COLUMNS]

    def effects(changes: list[Change]) -> list[np.ndarray]:
        after = probabilities_after(model.scorer, typed, changes)
        return [before[c.rows] - log_odds(p, classes[c.rows]) for c, p in zip(changes, after, strict=True)]

    baselines = [model.reference.typical.get(c.name, ["" if c.kind in ("category", "text") else None]) for c in columns]
    changes = [
        Change(column.name, np.repeat(all_rows, len(values)), values * len(all_rows))
        for column, values in zip(columns, baselines, strict=True)
    ]
    found: list[list[Reason]] = [[] for _ in all_rows]
    for column, each in zip(columns, effects(changes), strict=True):
        effect, values = each.reshape(len(all_rows), -1).mean(1), typed[column.name]
        has_words = np.zeros(len(all_rows), bool)
        if column.kind == "text" and (words := _words(values)):
            rows = np.array([row for row, *_ in words])
            [by_word] = effects([Change(column.name, rows, [shorter for *_, shorter in words])])
            # Redundant words mask each other's removal, so their effects are scaled up to the whole text's.
            supporting = np.bincount(rows, np.maximum(by_word * direction[rows], 0), len(all_rows))
            has_words = supporting > LEAST_EFFECT
            by_word *= np.maximum(1, effect * direction / np.maximum(supporting, LEAST_EFFECT))[rows]
            for (row, word, _), size in zip(words, by_word.tolist(), strict=True):
                if has_words[row]:
                    found[row].append(Reason(column.name, word, round(size, 3)))
        shown = written.get(column.name, values)
        for row in np.flatnonzero(~has_words & (effect * direction >= LEAST_EFFECT)).tolist():
            found[row].append(Reason(column.name, _plain(column, shown[row]), round(float(effect[row]), 3)))
    return [
        sorted((r for r in reasons if r.effect * sign >= LEAST_EFFECT), key=lambda r: -abs(r.effect))[:top]
        for reasons, sign in zip(found, direction.tolist(), strict=True)
    ]


def _explained_classes(model: Model, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The class to explain, and whether to ask why its score is high (1) or low (-1)."""
    chosen, positive = model.decision.rule(probabilities), model.decision.rule.positive
    if positive is None:
        return np.where(chosen == ABSTAIN, probabilities.argmax(1), chosen), np.ones(len(chosen))
    high = (chosen == positive) | (probabilities[:, positive] > model.decision.shares[positive])
    return np.full(len(chosen), positive), np.where(high, 1.0, -1.0)


def _words(texts: pl.Series) -> list[tuple[int, str, str]]:
    """A row, one of its words, and its text without that word."""
    return [
        (row, spelled, without_word(text, word))
        for row, text in enumerate(texts)
        for word, spelled in list(words_of(text).items())[:MOST_WORDS]
    ]


def _plain(column: Column, value: Any) -> Any:
    """A cell as JSON can hold it."""
    if isinstance(value, float):
        if not np.isfinite(value):
            return None if np.isnan(value) else str(value)
        is_time = column.kind == "date" and abs(value) < 6e10
        return str(datetime(1970, 1, 1) + timedelta(seconds=round(value))) if is_time else float(value)
    if value is None or isinstance(value, int):
        return value
    text = str(value)
    return (text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + "…") or None
