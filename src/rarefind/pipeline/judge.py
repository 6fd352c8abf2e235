"""From labelled scores to the figures, curves and checks that every summary has."""

import numpy as np

from rarefind.decide.costs import PooledCosts
from rarefind.diagnose.results import few_rare_rows, goal_not_met, no_better_than_base_rate
from rarefind.metrics.intervals import intervals_of
from rarefind.metrics.scores import Outcomes, Scored, measure
from rarefind.metrics.sweep import reliability, sweep
from rarefind.model.model import Model
from rarefind.report.summary import Mistake, Result

MOST_CURVES = 6
MOST_MISTAKES = 12


def label_names(model: Model) -> list[str]:
    return [str(label) for label in model.labels.values]


def judge(
    model: Model, scored: Scored, costs: PooledCosts, shortfall: str = "", outcomes: Outcomes | None = None
) -> Result:
    """`outcomes` are exact totals, for when `scored` is a sample."""
    names, rare = label_names(model), model.rare
    outcomes = outcomes or Outcomes.of(scored, model.rule(scored.probabilities))
    metrics = measure(scored, outcomes, rare)
    intervals = intervals_of(metrics, scored, outcomes, rare)
    judged = np.bincount(scored.y, np.maximum(scored.count, 1), len(names))
    miss_costs = costs.at(model.goal.cost_column, scored.probabilities[:, rare[0]])
    plotted = sorted(rare, key=lambda k: -judged[k])[:MOST_CURVES]
    sweeps = {names[k]: sweep(scored, k, outcomes.weight[:, k].sum(), miss_costs) for k in plotted}
    curves = {name: one for name, one in sweeps.items() if one}
    if model.rule.positive is not None:
        for one in curves.values():
            one.thresholds[one.chosen] = model.rule.thresholds[model.rule.positive]
    return Result(
        rare=[names[k] for k in rare],
        goal=str(model.goal),
        threshold=model.threshold,
        metrics=metrics,
        intervals=intervals,
        curves=curves,
        calibration=reliability(scored, rare),
        checks=[
            *few_rare_rows(names, judged, rare),
            *no_better_than_base_rate(metrics, intervals, judged, rare),
            *goal_not_met(model.goal, shortfall, metrics, intervals),
        ],
    )


def confident_mistakes(model: Model, scored: Scored, position: np.ndarray) -> list[Mistake]:
    """The rows whose label the model doubts most. Classes take turns, or missed rare rows would fill the list."""
    y, probabilities, names = scored.y, scored.probabilities, label_names(model)
    likeliest = probabilities.argmax(1)
    wrong = np.flatnonzero((likeliest != y) & (model.rule(probabilities) != y))
    wrong = wrong[np.lexsort((probabilities[wrong, y[wrong]], y[wrong]))]
    turn = np.arange(len(wrong)) - np.searchsorted(y[wrong], y[wrong])
    picked = wrong[np.lexsort((probabilities[wrong, y[wrong]], turn))[:MOST_MISTAKES]]
    mistakes = [
        Mistake(int(position[row]) + 1, names[y[row]], names[likeliest[row]], round(float(probabilities[row].max()), 6))
        for row in picked
    ]
    return sorted(mistakes, key=lambda one: -one.probability)
