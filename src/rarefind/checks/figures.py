"""Checks on the figures themselves, for training and for a test file alike."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from rarefind.goal import Goal
from rarefind.metrics.intervals import Intervals
from rarefind.metrics.scores import Metrics, Scored
from rarefind.notes import Note
from rarefind.results.check import Check

FEWEST_RARE_ROWS = 20
MOST_NAMED = 5

Overfitting = Literal["unknown", "none", "unfinished", "stopped", "gap", "overfit"]


def few_rare_rows(names: Sequence[str], class_rows: np.ndarray, rare: list[int]) -> list[Check]:
    scarce = [f"{names[k]!r} ({class_rows[k]:,.0f})" for k in rare if class_rows[k] < FEWEST_RARE_ROWS]
    listed = ", ".join(scarce[:MOST_NAMED]) + ", ..." * (len(scarce) > MOST_NAMED)
    message = Note("few-rare-rows", classes=listed, fewest=FEWEST_RARE_ROWS)
    return [Check("few-rare-rows", None, message)] if scarce else []


def no_better_than_base_rate(metrics: Metrics, intervals: Intervals, scored: Scored, rare: list[int]) -> list[Check]:
    ranked = [k for k in rare if metrics.per_class[k].ap is not None]
    if not ranked or intervals.ap is None or metrics.roc_auc is None:
        return []
    weights = np.array([figures.rows for figures in metrics.per_class])
    base_rate, class_rows = weights[ranked].mean() / scored.weight.sum(), scored.class_rows
    # One lucky row at the top can lift average precision, but not the area under the ROC curve.
    variances = (1 / class_rows[ranked] + 1 / (np.maximum(scored.count, 1).sum() - class_rows[ranked])) / 12
    if intervals.ap.low > base_rate and metrics.roc_auc > 0.5 + 2 * np.sqrt(variances.sum()) / len(ranked):
        return []
    message = Note("no-better-than-base-rate", ap=metrics.ap, base_rate=base_rate)
    return [Check("no-better-than-base-rate", None, message)]


def goal_not_met(
    goal: Goal, aimed: Mapping[int, Goal], shortfall: Note | None, metrics: Metrics, intervals: Intervals
) -> list[Check]:
    """`shortfall` is from choosing the threshold. One that was met then can still fail on later rows."""
    promises = [
        (own, getattr(metrics.per_class[k], own.kind), intervals.per_class[k][own.kind])
        for k, own in aimed.items()
        if own.kind in ("precision", "recall")
    ]
    if goal.kind == "precision" and not aimed:
        promises.append((goal, metrics.accuracy, intervals.accuracy))
    for own, figure, interval in promises:
        if not shortfall and interval and interval.high < own.value:
            shortfall = Note("goal-missed", goal=str(own), figure=figure)
    return [Check("goal-not-met", None, shortfall.then(Note("choose-another-goal")))] if shortfall else []


def overfitting(history: list[dict[str, float | None]], kept: int, most_epochs: int) -> Overfitting:
    held_out = [loss for record in history if (loss := record.get("val_loss")) is not None]
    if len(held_out) < max(2, len(history)):
        return "unknown"
    # A rise from nearly zero means nothing, so it is also set against the loss at the start.
    slack, at_kept = 0.02 * held_out[0], held_out[kept - 1]
    if at_kept > 1.15 * min(held_out[:kept]) + slack:
        return "overfit"
    if held_out[-1] > 1.05 * at_kept + slack:
        return "stopped"
    if at_kept > 2 * (history[kept - 1]["loss"] or 0) + slack:
        return "gap"
    return "unfinished" if kept == most_epochs and held_out[-1] < 0.99 * held_out[-2] else "none"
