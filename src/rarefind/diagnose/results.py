"""Checks on the figures themselves, for training and for a test file alike."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from rarefind.decide.goal import Goal
from rarefind.diagnose.check import Check
from rarefind.metrics.intervals import Intervals
from rarefind.metrics.scores import Metrics

FEWEST_RARE_ROWS = 20
MOST_NAMED = 5

Overfitting = Literal["unknown", "none", "unfinished", "stopped", "gap", "overfit"]


def few_rare_rows(names: Sequence[str], judged: np.ndarray, rare: list[int]) -> list[Check]:
    """`judged` counts each class's rows."""
    few = [f"{names[k]!r} ({judged[k]:,.0f})" for k in rare if judged[k] < FEWEST_RARE_ROWS]
    listed = ", ".join(few[:MOST_NAMED]) + ", ..." * (len(few) > MOST_NAMED)
    message = (
        f"Too few rows to judge: {listed}. Go by the intervals, not the figures, and label more rows of the class, "
        f"{FEWEST_RARE_ROWS} at the least."
    )
    return [Check("few-rare-rows", None, message)] if few else []


def no_better_than_base_rate(
    metrics: Metrics, intervals: Intervals, judged: np.ndarray, rare: list[int]
) -> list[Check]:
    ranked = [k for k in rare if metrics.per_class[k].ap is not None]
    if not ranked or intervals.ap is None or metrics.roc_auc is None:
        return []
    weights = np.array([one.rows for one in metrics.per_class])
    base_rate = weights[ranked].mean() / weights.sum()
    # One lucky row at the top can lift average precision, but not the area under the ROC curve.
    luck = np.sqrt((1 / judged[ranked] + 1 / (judged.sum() - judged[ranked])).sum() / 12) / len(ranked)
    if intervals.ap.low > base_rate and metrics.roc_auc > 0.5 + 2 * luck:
        return []
    message = (
        f"The model is not clearly better than guessing: average precision is {metrics.ap:.3g}, and the base rate is "
        f"{base_rate:.3g}. Do not use it yet. Add columns that bear on the label, or more rare rows."
    )
    return [Check("no-better-than-base-rate", None, message)]


def goal_not_met(goal: Goal, shortfall: str, metrics: Metrics, intervals: Intervals) -> list[Check]:
    """`shortfall` is from choosing the threshold. One that was met then can still fail on later rows."""
    if not shortfall and goal.kind in ("precision", "recall"):
        figure = goal.kind if len(metrics.per_class) == 2 else "accuracy"
        if (interval := getattr(intervals, figure)) and interval.high < goal.value:
            shortfall = f"The goal is {goal}, but these rows give {getattr(metrics, figure):.3f}."
    return [Check("goal-not-met", None, f"{shortfall} Choose another goal with rarefind threshold.")] * bool(shortfall)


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
