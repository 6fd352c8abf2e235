"""The page of a training run or an evaluation."""

import json
import re
import shlex
from collections.abc import Mapping
from html import unescape
from typing import Any

import numpy as np

from rarefind.goal import Goal
from rarefind.metrics.sweep import Sweep
from rarefind.report.formats import percent, visible
from rarefind.report.html import render_page
from rarefind.report.opening import history_columns, opening, segmented_by, span, total_weight, verdict
from rarefind.report.wording import Wording
from rarefind.results.base import page_of
from rarefind.results.evaluation import Evaluation, ModelComparison
from rarefind.results.training import Training

MOST_IN_HEAT_MAP = 12
MOST_EPOCHS_DRAWN = 400
MOST_CURVES_DRAWN = 6
# As results.html writes a mistake with its cells. Users' text is escaped there, so it has no "<".
MISTAKE = re.compile(
    r'<tr><td>(\d+)</td><td>([^<]*)</td><td>([^<]*)</td><td>([^<]*)</td></tr>\s*<tr class="cells">(.*?)</tr>'
)
CELL = re.compile(r"<span><small>([^<]*)</small> ([^<]*)</span>")


@page_of.register
def results_page(
    summary: Evaluation,
    lang: str = "en",
    contents: Mapping[int, Mapping[str, str | None]] | None = None,
    *,
    model_file: str | None = None,
) -> str:
    """`contents` holds the cells of the mistakes, by row number, for a page that may show them.

    `model_file` is the name for the slider's command. Without one, the page gives the call in Python.
    """
    training = summary if isinstance(summary, Training) else None
    t = Wording("results", lang)
    totals = np.array([figures.rows for figures in summary.metrics.per_class])
    return render_page(
        "results",
        lang,
        s=summary,
        training=training,
        versus=summary if isinstance(summary, ModelComparison) else None,
        opening=opening(summary, t),
        test_opening=opening(training.test, t) if training and training.test else [],
        span=span,
        segmented_by=segmented_by,
        verdict=verdict,
        labels=list(summary.classes),
        shares=(totals / max(total_weight(summary), 1e-300)).tolist(),
        heat=[] if summary.tags else _most_confused(summary),
        curves=[_precision_recall(label, curve) for label, curve in list(summary.curves.items())[:MOST_CURVES_DRAWN]],
        model_file=model_file and shlex.quote("./" * model_file.startswith("-") + model_file),
        history_columns=history_columns(training) if training else [],
        options={name: _spelled(value) for name, value in training.options.items()} if training else {},
        history=training and _columns(training.history[:: 1 + len(training.history) // MOST_EPOCHS_DRAWN]),
        slider=_slider(summary),
        contents=contents or {},
    )


def cells_on_page(page: str, summary: Evaluation) -> dict[int, dict[str, str]]:
    """The `contents` that an earlier page shows, for the mistakes that it shares with this summary."""
    shown = {tuple(map(unescape, mistake)): cells for *mistake, cells in MISTAKE.findall(page)}
    contents = {}
    for mistake in summary.mistakes:
        key = (mistake.row, mistake.label, mistake.predicted, percent(mistake.probability))
        if cells := shown.get(tuple(map(visible, key))):
            contents[mistake.row] = {unescape(name): unescape(cell) for name, cell in CELL.findall(cells)}
    return contents


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _most_confused(summary: Evaluation) -> list[int]:
    matrix = np.array(summary.metrics.confusion)
    errors = matrix.sum(0) + matrix.sum(1) - 2 * matrix.diagonal()
    return sorted(np.argsort(-errors, kind="stable")[:MOST_IN_HEAT_MAP].tolist())


def _precision_recall(label: str, curve: Sweep) -> dict[str, Any]:
    hits, false_alarms = curve.hits, curve.false_alarms
    pairs = [(hit, hit + alarms) for hit, alarms in zip(hits, false_alarms, strict=True) if hit + alarms > 0]
    return {"name": label, "x": [hit / hits[-1] for hit, _ in pairs], "y": [hit / alerts for hit, alerts in pairs]}


def _columns(records: list[dict[str, float | None]]) -> dict[str, list[float | None]]:
    return {
        key: [record.get(key) for record in records]
        for key in ("epoch", "loss", "val_loss", "accuracy", "val_accuracy")
    }


def _slider(summary: Evaluation) -> dict[str, Any]:
    goal = Goal.parse(summary.goal)
    priced = goal.kind == "cost"
    by_column = any(curve.caught_cost for curve in summary.curves.values())
    return {
        "sweeps": json.dumps([_compact(curve) for curve in summary.curves.values()], separators=(",", ":")),
        "column": goal.cost_column if by_column else None,
        "miss": goal.miss if priced and not goal.cost_column else 10,
        "alarm": goal.value if priced else 1,
    }


def _compact(curve: Sweep) -> list[Any]:
    """Numbers only, in the order that slider.js reads, since there may be thousands of classes."""

    def short(values: list[float] | None) -> list[float] | None:
        return values and [int(value) if value == int(value) else float(f"{value:.8g}") for value in values]

    thresholds = [round(value, 8 - int(np.log10(max(min(value, 1 - value), 1e-300)))) for value in curve.thresholds]
    return [thresholds, *map(short, (curve.hits, curve.false_alarms, curve.caught_cost)), curve.chosen]
