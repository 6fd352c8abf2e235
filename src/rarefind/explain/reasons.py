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
from rarefind.columns.zones import wall_clock
from rarefind.explain.occlusion import Change, as_columns, input_groups, log_odds, probabilities_after
from rarefind.explain.passages import LONG_TEXT, with_key_passages
from rarefind.features.backend import NUMPY
from rarefind.history.reasons import reason as history_reason
from rarefind.limits import FEWEST_ROWS_TO_NAME
from rarefind.metrics.scores import ABSTAIN
from rarefind.model.model import Model
from rarefind.notes import Note

TYPICAL_VALUES = 4
SAMPLE_ROWS = 4_000
MOST_GROUPS = 24
MOST_CHARACTERS = 60
ROWS_AT_ONCE = 1_000
LEAST_EFFECT = 0.01


@dataclass(frozen=True)
class Reason:
    column: str  # or a family of history columns
    value: Any  # the cell, which is None if blank; a word or passage of a text; or a Note that tells of the history
    effect: (
        float  # on the log-odds: of the rare class with two classes, or else of the predicted class or likeliest tag
    )

    def __str__(self) -> str:
        if isinstance(self.value, Note):
            return f"{self.value} ({self.effect:+.2f})"
        value = "blank" if self.value is None else format(self.value, ".15g" if type(self.value) is float else "")
        return f"{self.column} = {value.lower() if type(self.value) is bool else value} ({self.effect:+.2f})"


def explain(
    model: Model, typed: Batch, top: int = 3, cells: Mapping[str, Sequence[Any]] | None = None
) -> list[list[Reason]]:
    """Each row's strongest reasons, strongest first.

    `cells` gives the values as the user wrote them, by column. With history it must hold the entities.
    """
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
    whole = short = _Occlusion(model, typed, classes, probabilities)
    texts = [column.name for column in model.inputs if column.kind == "text"]
    if any(typed[name].str.len_chars().max() > LONG_TEXT for name in texts):
        # A long text is read whole only to weigh it. Its key passage stands for it in every other occlusion.
        passages = with_key_passages(model, typed, classes, direction)
        short = _Occlusion(model, passages, classes, model.predict_proba(passages))

    groups, importance = input_groups(model.scorer), model.reference.importance
    names = sorted(groups, key=lambda name: -importance.get(name, 0))[:MOST_GROUPS]
    effects = short.of_groups({name: groups[name] for name in names if name not in texts})
    effects |= whole.of_groups({name: groups[name] for name in names if name in texts})
    columns, plan = {column.name: column for column in model.inputs}, model.scorer.history

    def value(name: str, row: int) -> Any:
        if plan and isinstance(name, Note):
            cells = {source.name: written[source.name][row] for source in plan.sources if source.name in written}
            return history_reason(plan, name, cells | {column: float(typed[column][row]) for column in plan.names})
        if name in texts and len(typed[name][row]) > LONG_TEXT:
            return short.rows[name][row]
        return plain_cell(columns[name], written.get(name, typed[name])[row])

    # Each reason is a column, an effect and perhaps a word. Values are worded only for those that make the cut.
    found: list[list[tuple[str, float, str | None]]] = [[] for _ in classes]
    for name in names:
        words = short.of_words(name, effects[name], direction) if name in texts else {}
        for row, effect in enumerate(effects[name].tolist()):
            if row not in words or len(typed[name][row]) > LONG_TEXT:
                found[row].append((name, round(effect, 3), None))
            found[row] += [(name, round(size, 3), word) for word, size in words.get(row, [])]
    reasons = []
    for row, sign in enumerate(direction.tolist()):
        ranked = sorted((item for item in found[row] if item[1] * sign >= LEAST_EFFECT), key=lambda item: -abs(item[1]))
        reasons.append([Reason(name, word or value(name, row), effect) for name, effect, word in ranked[:top]])
    return reasons


@dataclass(frozen=True)
class _Occlusion:
    """Some rows, the class to explain for each, and their probabilities before any change."""

    model: Model
    rows: Batch
    classes: np.ndarray
    before: np.ndarray

    def of_groups(self, groups: Mapping[str, list[str]]) -> dict[str, np.ndarray]:
        """Each group's effect on each row, as the mean over its baselines."""
        count, changes = len(self.classes), []
        for names in groups.values():
            baselines = {name: self._baselines(name) for name in names}
            changes.append(Change(np.repeat(np.arange(count), len(baselines[names[0]]) // count), baselines))
        return {name: e.reshape(count, -1).mean(1) for name, e in zip(groups, self._effects(changes), strict=True)}

    def of_words(self, name: str, total: np.ndarray, direction: np.ndarray) -> dict[int, list[tuple[str, float]]]:
        """Words and their effects, for the rows where they explain something. `total` is the whole text's effect."""
        texts = self.rows[name].to_list()
        words = [(row, *word) for row, text in enumerate(texts) for word in words_of(text).items()]
        if not words:
            return {}
        rows = np.array([row for row, _, _ in words])
        [effects] = self._effects([Change(rows, {name: [without_word(texts[row], word) for row, word, _ in words]})])
        # Redundant words mask each other's removal, so their effects are scaled up to the whole text's.
        supporting = np.bincount(rows, np.maximum(effects * direction[rows], 0), len(texts))
        effects *= np.maximum(1, total * direction / np.maximum(supporting, LEAST_EFFECT))[rows]
        by_row: dict[int, list[tuple[str, float]]] = {}
        for (row, _, spelled), effect in zip(words, effects.tolist(), strict=True):
            if supporting[row] > LEAST_EFFECT:
                by_row.setdefault(row, []).append((spelled, effect))
        return by_row

    def _baselines(self, name: str) -> Any:
        """For each row in turn. Where the model sets a number against a category, half are what is usual there."""
        blank = ["" if isinstance(self.rows[name], pl.Series) else None]
        baselines = self.model.reference.typical.get(name, blank) * len(self.classes)
        encoding, member = self.model.scorer.encoding, self.model.scorer.members[0]
        number = encoding.numbers.index(name) if name in encoding.numbers else None
        for deviation in member.numeric.deviations:
            if number is not None and number in deviation.quantity.numbers:
                category, numbers = encoding.categories[deviation.category], [self.rows[n] for n in encoding.numbers]
                usual = deviation.usual(number, numbers, category.slots(NUMPY, self.rows[category.column]))
                by_row = np.array(baselines, float).reshape(len(usual), -1)
                by_row[np.isfinite(usual), ::2] = usual[np.isfinite(usual), None]
                return by_row.ravel()
        return baselines

    def _effects(self, changes: list[Change]) -> list[np.ndarray]:
        after = probabilities_after(self.model.scorer, self.rows, changes)
        tags = self.model.decision.rule.tags
        before = log_odds(self.before, self.classes, tags)
        return [before[c.rows] - log_odds(p, self.classes[c.rows], tags) for c, p in zip(changes, after, strict=True)]


def _explained_classes(model: Model, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The class to explain, and whether to ask why its score is high (1) or low (-1)."""
    chosen, positive = model.decision.rule(probabilities), model.decision.rule.positive
    if model.decision.rule.tags:  # The likeliest of the tags given, or else of all.
        return (probabilities + chosen).argmax(1), np.ones(len(chosen))
    if positive is None:
        return np.where(chosen == ABSTAIN, probabilities.argmax(1), chosen), np.ones(len(chosen))
    high = (chosen == positive) | (probabilities[:, positive] > model.decision.shares[positive])
    return np.full(len(chosen), positive), np.where(high, 1.0, -1.0)


def plain_cell(column: Column, value: Any) -> Any:
    """A cell as JSON can hold it."""
    if isinstance(value, float):
        if not np.isfinite(value):
            return None if np.isnan(value) else str(value)
        if column.kind != "date" or abs(value) > 6e10:
            return float(value)
        [seconds] = wall_clock(np, np.array([value]), column.zone)
        return str(datetime(1970, 1, 1) + timedelta(seconds=round(seconds)))
    if value is None or isinstance(value, int):
        return value
    text = str(value)
    return (text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + "…") or None
