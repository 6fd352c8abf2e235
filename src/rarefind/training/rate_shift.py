"""A second opinion from a split by time, when the class rate shifts and no --time was given."""

from dataclasses import replace

import numpy as np

from rarefind.arrays import balanced, priority_sample
from rarefind.checks.rate_shift import rate_shift, sorted_by_label
from rarefind.goal import Goal
from rarefind.metrics.intervals import intervals_of
from rarefind.metrics.scores import Outcomes, compute_metrics
from rarefind.notes import Note
from rarefind.results.check import Check
from rarefind.results.training import TimeFigure
from rarefind.sampling.splits import Split, stretches
from rarefind.training.dataset import Dataset
from rarefind.training.fit import fit
from rarefind.training.job import Job
from rarefind.training.validation import plan_validation

# Enough rows for an epoch of the longest kind, so that the program compiled for the folds is used again.
TRAINING_ROWS = 21_000  # twice as many with text
TEST_ROWS = 6_000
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
    # A recipe that never looks for a time is meant to be quick, and to reproduce a shuffled result.
    if job.recipe.split.find_time:
        latest = stretches(orders[name], rows.weight, np.array([0.8])) == 1
        earlier = ~latest & ~np.isin(data.group_ids, data.group_ids[latest])
        if all(len(np.unique(rows.y[period])) > 1 for period in (earlier, latest)):
            figure = _quick_figure(data, earlier, latest, job, name, epochs)
    rates = {"label": data.labels.values[shift.label], "lowest": shift.lowest, "highest": shift.highest}
    message = Note("rate-shift-by-row", **rates) if name is None else Note("rate-shift", column=name, **rates)
    return figure, [Check("rate-shift", name, message)]


def _quick_figure(
    data: Dataset, earlier: np.ndarray, latest: np.ndarray, job: Job, column: str | None, epochs: int
) -> TimeFigure | None:
    """One network, on the earliest four fifths: as many rows as a fold's network has, and tuned as it is."""
    rows, rng = data.rows, np.random.default_rng(job.seed)
    has_text = any(column.kind == "text" for column in data.columns)
    stands_for = np.zeros(len(rows))
    for period, most in ((earlier, TRAINING_ROWS * (1 + has_text)), (latest, TEST_ROWS)):
        picked, factor = priority_sample(rng, balanced(rows.y[period], rows.count[period]), most)
        stands_for[np.flatnonzero(period)[picked]] = factor
    inputs = data.without({column: Note("column-time")}) if column and len(data.typed) > 1 else data
    kept = np.flatnonzero(stands_for)
    part, held = inputs.take(kept, stands_for[kept]), latest[kept][None]
    # One network settles sooner than the folds' patience suggests, and this is only a second opinion.
    recipe = job.recipe.with_settings({"epochs": max(min(epochs, FEWEST_EPOCHS), epochs // 2)})
    quick = replace(job, recipe=recipe, task=replace(job.task, goal=Goal("argmax")))
    scored = fit(
        part, replace(plan_validation(part, quick), split=Split(~held, held, held, Note("hold-out"))), quick
    ).scored
    outcomes = Outcomes.of(scored, scored.probabilities.argmax(1))
    metrics = compute_metrics(scored, outcomes, data.rare)
    if metrics.ap is None:
        return None
    base_rate = float(outcomes.weight[data.rare].sum() / len(data.rare) / outcomes.weight.sum())
    return TimeFigure(column, metrics.ap, intervals_of(metrics, scored, outcomes, data.rare).ap, base_rate)
