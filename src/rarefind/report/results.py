"""The page of a training run or an evaluation."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from rarefind.goal import Goal
from rarefind.report.html import render_page
from rarefind.report.opening import opening, span, verdict
from rarefind.report.wording import Wording
from rarefind.results.base import page_of
from rarefind.results.evaluation import Evaluation, ModelComparison
from rarefind.results.training import Training

MOST_IN_HEAT_MAP = 12
MOST_EPOCHS_DRAWN = 400


@page_of.register
def results_page(
    summary: Evaluation, lang: str = "en", contents: Mapping[int, Mapping[str, str | None]] | None = None
) -> str:
    """`contents` holds the cells of the mistakes, by row number, for a page that may show them."""
    training = summary if isinstance(summary, Training) else None
    t = Wording("results", lang)
    totals = np.array([one.rows for one in summary.metrics.per_class])
    return render_page(
        "results",
        lang,
        s=summary,
        training=training,
        versus=summary if isinstance(summary, ModelComparison) else None,
        opening=opening(summary, t),
        test_opening=opening(training.test, t) if training and training.test else [],
        span=span,
        verdict=verdict,
        labels=list(summary.classes),
        shares=(totals / max(totals.sum(), 1e-300)).tolist(),
        heat=_most_confused(summary),
        curves={label: _precision_recall(one.hits, one.false_alarms) for label, one in summary.curves.items()},
        history=training and _columns(training.history[:: 1 + len(training.history) // MOST_EPOCHS_DRAWN]),
        slider=_slider(summary),
        contents=contents or {},
    )


def _most_confused(summary: Evaluation) -> list[int]:
    matrix = np.array(summary.metrics.confusion)
    errors = matrix.sum(0) + matrix.sum(1) - 2 * matrix.diagonal()
    return sorted(np.argsort(-errors, kind="stable")[:MOST_IN_HEAT_MAP].tolist())


def _precision_recall(hits: list[float], false_alarms: list[float]) -> dict[str, list[float]]:
    pairs = [(hit, hit + alarms) for hit, alarms in zip(hits, false_alarms, strict=True) if hit + alarms > 0]
    return {"x": [hit / hits[-1] for hit, _ in pairs], "y": [hit / alerts for hit, alerts in pairs]}


def _columns(records: list[dict[str, float | None]]) -> dict[str, list[float | None]]:
    return {key: [one.get(key) for one in records] for key in ("epoch", "loss", "val_loss", "accuracy", "val_accuracy")}


def _slider(summary: Evaluation) -> dict[str, Any]:
    goal = Goal.parse(summary.goal)
    priced = goal.kind == "cost"
    by_column = any(one.caught_cost for one in summary.curves.values())
    return {
        "sweeps": [asdict(one) for one in summary.curves.values()],
        "column": goal.cost_column if by_column else None,
        "miss": goal.miss if priced and not goal.cost_column else 10,
        "alarm": goal.value if priced else 1,
    }
