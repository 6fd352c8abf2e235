"""From labelled scores to the figures, curves and checks that every summary has."""

from dataclasses import replace

import numpy as np

from rarefind.checks.figures import few_rare_rows, goal_not_met, no_better_than_base_rate
from rarefind.decide.choose import goals_by_class
from rarefind.goal import Goal
from rarefind.metrics.intervals import intervals_of
from rarefind.metrics.scores import Outcomes, Scored, compute_metrics
from rarefind.metrics.sweep import Sweep, reliability, sweep
from rarefind.model.model import Decision
from rarefind.notes import Note
from rarefind.parallel import in_threads
from rarefind.results.evaluation import Mistake, Performance

CURVE_POINTS = 2_400  # for all the classes together
RANKED_ROWS = 250_000  # Only a recipe that keeps every row of a large file has more.
FEWEST_POINTS = 6
MOST_MISTAKES = 12


def performance_of(
    decision: Decision, goal: Goal, scored: Scored, shortfall: Note | None = None, outcomes: Outcomes | None = None
) -> Performance:
    """`outcomes` are exact totals, for when `scored` samples a table. Without them it holds training's own scores."""
    names, rare = decision.names, decision.rare
    out_of_fold = outcomes is None
    outcomes = outcomes or Outcomes.of(scored, decision.rule(scored.probabilities))
    if out_of_fold and (unknown := decision.unknown):
        outcomes = outcomes.with_unknown(decision.rule(unknown.probabilities), unknown.weight, unknown.count)
    if out_of_fold:
        _, scored = scored.thinned(RANKED_ROWS)
    metrics = compute_metrics(scored, outcomes, rare)
    intervals = intervals_of(metrics, scored, outcomes, rare, out_of_fold=out_of_fold)
    observed = scored.class_rows
    miss_costs = decision.costs.at(goal.cost_column, scored.probabilities[:, rare[0]])
    plotted = (
        rare
        if decision.rule.positive is not None
        else sorted(range(len(names)), key=lambda k: (k not in rare, -observed[k]))
    )
    points = max(FEWEST_POINTS, CURVE_POINTS // len(plotted))
    sweeps = in_threads(lambda k: sweep(scored, k, outcomes.alerts(k), miss_costs), plotted)
    curves = {names[k]: _thinned(curve, points) for k, curve in zip(plotted, sweeps, strict=True) if curve}
    if decision.rule.positive is not None:
        for curve in curves.values():
            curve.thresholds[curve.chosen] = decision.rule.thresholds[decision.rule.positive]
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
            *no_better_than_base_rate(metrics, intervals, scored, rare),
            *goal_not_met(
                goal, goals_by_class(goal, decision.labels, rare, decision.rule.tags), shortfall, metrics, intervals
            ),
        ],
        tags=decision.rule.tags,
    )


def _thinned(curve: Sweep, points: int) -> Sweep:
    """Both ends, the stored rule's point, and an even spread of the points where recall rises."""
    if len(curve.hits) <= points:
        return curve
    rises = np.flatnonzero(np.diff(curve.hits)) + 1
    spread = rises[np.linspace(0, len(rises) - 1, points - 3).round().astype(int)]
    kept = sorted({0, curve.chosen, len(curve.hits) - 1, *spread.tolist()})
    lists = {name: [values[at] for at in kept] for name, values in vars(curve).items() if isinstance(values, list)}
    return replace(curve, **lists, chosen=kept.index(curve.chosen))


def confident_mistakes(decision: Decision, scored: Scored, row_numbers: np.ndarray) -> list[Mistake]:
    """The rows whose label the model doubts most. Classes take turns, or missed rare rows would fill the list."""
    if scored.tags is not None:
        return _doubtful_tags(decision, scored, scored.tags, row_numbers)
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
    return sorted(mistakes, key=lambda mistake: -mistake.probability)


def _doubtful_tags(decision: Decision, scored: Scored, tags: np.ndarray, row_numbers: np.ndarray) -> list[Mistake]:
    doubt, flags, names = scored.doubt, decision.rule(scored.probabilities), np.array(decision.names, object)
    wrong = np.flatnonzero((flags != tags).any(1) & (doubt > 0.5))
    return [
        Mistake(
            int(row_numbers[row]),
            ", ".join(names[tags[row] > 0]),
            ", ".join(names[flags[row]]),
            round(float(doubt[row]), 6),
        )
        for row in wrong[np.argsort(-doubt[wrong], kind="stable")[:MOST_MISTAKES]]
    ]
