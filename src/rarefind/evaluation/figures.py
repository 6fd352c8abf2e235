"""From labelled scores to the figures, curves and checks that every summary has."""

import numpy as np

from rarefind.checks.figures import few_rare_rows, goal_not_met, no_better_than_base_rate
from rarefind.goal import Goal
from rarefind.metrics.intervals import intervals_of
from rarefind.metrics.scores import Outcomes, Scored, compute_metrics
from rarefind.metrics.sweep import reliability, sweep
from rarefind.model.model import Decision
from rarefind.notes import Note
from rarefind.results.evaluation import Mistake, Performance

MOST_CURVES = 6
MOST_MISTAKES = 12


def performance_of(
    decision: Decision, goal: Goal, scored: Scored, shortfall: Note | None = None, outcomes: Outcomes | None = None
) -> Performance:
    """`outcomes` are exact totals, for when `scored` samples a table. Without them it holds training's own scores."""
    names, rare = decision.names, decision.rare
    out_of_fold = outcomes is None
    outcomes = outcomes or Outcomes.of(scored, decision.rule(scored.probabilities))
    metrics = compute_metrics(scored, outcomes, rare)
    intervals = intervals_of(metrics, scored, outcomes, rare, out_of_fold=out_of_fold)
    observed = np.bincount(scored.y, np.maximum(scored.count, 1), len(names))
    miss_costs = decision.costs.at(goal.cost_column, scored.probabilities[:, rare[0]])
    plotted = sorted(rare, key=lambda k: -observed[k])[:MOST_CURVES]
    sweeps = {names[k]: sweep(scored, k, outcomes.weight[:, k].sum(), miss_costs) for k in plotted}
    curves = {name: one for name, one in sweeps.items() if one}
    if decision.rule.positive is not None:
        for one in curves.values():
            one.thresholds[one.chosen] = decision.rule.thresholds[decision.rule.positive]
    return Performance(
        rare=[names[k] for k in rare],
        goal=str(goal),
        threshold=decision.threshold,
        metrics=metrics,
        intervals=intervals,
        curves=curves,
        calibration=reliability(scored, rare),
        checks=[
            *few_rare_rows(names, observed, rare),
            *no_better_than_base_rate(metrics, intervals, observed, rare),
            *goal_not_met(goal, shortfall, metrics, intervals),
        ],
    )


def confident_mistakes(decision: Decision, scored: Scored, row_numbers: np.ndarray) -> list[Mistake]:
    """The rows whose label the model doubts most. Classes take turns, or missed rare rows would fill the list."""
    y, probabilities, names = scored.y, scored.probabilities, decision.names
    likeliest = probabilities.argmax(1)
    wrong = np.flatnonzero((likeliest != y) & (decision.rule(probabilities) != y))
    wrong = wrong[np.lexsort((probabilities[wrong, y[wrong]], y[wrong]))]
    turn = np.arange(len(wrong)) - np.searchsorted(y[wrong], y[wrong])
    picked = wrong[np.lexsort((probabilities[wrong, y[wrong]], turn))[:MOST_MISTAKES]]
    mistakes = [
        Mistake(int(row_numbers[row]), names[y[row]], names[likeliest[row]], round(float(probabilities[row].max()), 6))
        for row in picked
    ]
    return sorted(mistakes, key=lambda one: -one.probability)
