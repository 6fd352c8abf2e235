"""A second opinion from a split by time, when the class rate shifts and no --time was given."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from rarefind.arrays import balanced, thin
from rarefind.data.split import Split, time_split
from rarefind.decide.goal import Goal
from rarefind.diagnose.check import Check
from rarefind.diagnose.shift import rate_shift, sorted_by_label
from rarefind.errors import RarefindError
from rarefind.features.columns import take
from rarefind.metrics.intervals import intervals_of
from rarefind.metrics.scores import Outcomes, measure
from rarefind.pipeline.dataset import Dataset
from rarefind.pipeline.fit import fit
from rarefind.pipeline.job import Job
from rarefind.report.summary import TimeFigure

# Enough rows for an epoch of the longest kind, so that the program compiled for the folds is used again.
TRAINING_ROWS = 21_000  # twice as many with text
JUDGED_ROWS = 6_000
FEWEST_EPOCHS = 4
MOST_DATES = 4


def check_shift(data: Dataset, job: Job, epochs: int) -> tuple[TimeFigure | None, list[Check]]:
    rows = data.rows
    dates = [column.name for column in data.columns if column.kind == "date"][:MOST_DATES]
    orders: dict[str | None, np.ndarray] = {name: np.asarray(data.typed[name]) for name in dates}
    if not sorted_by_label(rows.y):
        orders[None] = rows.position.astype(np.float64)
    shifts = {name: rate_shift(order, rows.y, rows.weight, len(data.labels.values)) for name, order in orders.items()}
    # A date says more than the row order, which usually just follows it.
    found = [(name is not None, shift.strength, name, shift) for name, shift in shifts.items() if shift]
    if not found:
        return None, []
    *_, name, shift = max(found, key=lambda one: one[:2])
    figure = None
    # A recipe that passes over every row would need another whole run for a figure that compares with its own.
    if job.recipe.steps_per_epoch != "all":
        ties = data.ties(job.group)
        with suppress(RarefindError):  # A period lacks a class.
            split = time_split(orders[name], rows.y, rows.weight, ties, name or "row order")
            figure = _quick_figure(data, split, ties, job, name, epochs)
    moves = f"The share of {data.labels.values[shift.label]!r} moves between {shift.lowest:.2%} and {shift.highest:.2%}"
    if name is None:
        step = "along the row order. If that is time order, shuffled folds may flatter: name a column with --time."
    else:
        step = f"along {name!r}, so shuffled folds may flatter. To judge on the latest rows, name it with --time."
    return figure, [Check("rate-shift", name, f"{moves} {step}")]


def _quick_figure(
    data: Dataset, split: Split, ties: np.ndarray, job: Job, column: str | None, epochs: int
) -> TimeFigure | None:
    """One network, on the earliest four fifths: as many rows as a fold's network has, and tuned as it is."""
    rows, rng = data.rows, np.random.default_rng(job.seed)
    earlier, latest = split.train[0] | split.tune[0], split.judge[0]
    has_text = any(column.kind == "text" for column in data.columns)
    kept, weight = np.zeros(len(rows), bool), rows.weight.copy()
    for period, most in ((earlier, TRAINING_ROWS * (1 + has_text)), (latest, JUDGED_ROWS)):
        few, stands_for = thin(rng, balanced(rows.y[period], rows.count[period]), most)
        picked = np.flatnonzero(period)[few]
        kept[picked], weight[picked] = True, weight[picked] * stands_for
    inputs = data.without({column: "the time"}) if column and len(data.typed) > 1 else data
    part = replace(
        inputs, rows=replace(rows, weight=weight).where(kept), typed=take(inputs.typed, np.flatnonzero(kept))
    )
    _, first, tie = np.unique(ties[kept], return_index=True, return_inverse=True)
    held = latest[kept][None]
    # One network settles sooner than the folds' patience suggests, and this is only a second opinion.
    recipe = job.recipe.with_settings({"epochs": max(min(epochs, FEWEST_EPOCHS), epochs // 2)})
    quick = replace(
        job, recipe=recipe, goal=Goal("argmax"), progress=lambda *_: job.progress("Trying a split by time", 0, None)
    )
    scored = fit(part, Split(~held, held, held, split.method), first[tie], quick).scored
    outcomes = Outcomes.of(scored, scored.probabilities.argmax(1))
    metrics = measure(scored, outcomes, data.rare)
    if metrics.ap is None:
        return None
    base_rate = float(outcomes.weight[data.rare].sum() / len(data.rare) / outcomes.weight.sum())
    return TimeFigure(column, metrics.ap, intervals_of(metrics, scored, outcomes, data.rare).ap, base_rate)
