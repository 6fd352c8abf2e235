"""Choosing, from held-out scores, the rule that meets a goal on average on fresh rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rarefind.columns.labels import Labels
from rarefind.decide.costs import as_costs
from rarefind.decide.rule import Rule
from rarefind.errors import RarefindError
from rarefind.goal import Goal
from rarefind.metrics.curves import Curve, Ranking
from rarefind.metrics.scores import Scored, confusion
from rarefind.notes import Note

MOST_AIMED = 20
FEWEST_ALERTS = 3  # A threshold above all but fewer held-out rows may be above every fresh row.
PRIOR_ALERTS = 20  # In an estimate of precision, the calibration counts for as much as this many alerts' labels.
# Held-out scores are single members'. On fresh rows their ensemble does better, by about this many standard errors.
ENSEMBLE_GAIN = 0.25


@dataclass(frozen=True)
class Choice:
    rule: Rule
    shortfall: Note | None = None  # why the goal was not met, if it was not


def goals_by_class(goal: Goal, labels: Labels, rare: list[int], tags: bool = False) -> dict[int, Goal]:
    """The classes that get a threshold of their own, against all the rest. The general goal settles the others."""
    general, classes = replace(goal, per_class=()), len(labels.values)
    goals = {labels.index(label): Goal.parse(text) for label, text in goal.per_class}
    if len(goals) < len(goal.per_class):
        raise RarefindError(f"{goal} gives one class two goals. A threshold can only be set by one.")
    if tags or len(rare) == 1:
        goals = dict.fromkeys(range(classes) if tags else rare, general) | goals
    elif general.kind not in ("f1", "argmax", "precision"):
        raise RarefindError(
            f"The goal {general} needs two classes. With {classes}, choose f1, argmax or precision=P, or aim it at "
            f"one, as in {labels.values[rare[0]]}:{general}."
        )
    if not tags and len(goals) >= min(classes, MOST_AIMED + 1):
        raise RarefindError(
            f"At most {min(classes - 1, MOST_AIMED)} of the classes can have a goal of their own, the positive one "
            "included."
        )
    if (tags or classes > 2 or goal.per_class) and any(own.cost_column for own in goals.values()):
        raise RarefindError("A cost column needs two classes and one goal. Give the cost of a miss as a number.")
    return goals


def choose_rule(
    goal: Goal,
    scored: Scored,
    labels: Labels,
    rare: list[int],
    miss_costs: np.ndarray | None = None,
    *,
    ensemble: bool = False,
    rows_per_day: float | None = None,
    unknown: Scored | None = None,
) -> Choice:
    """`miss_costs` holds the goal's cost column, for each scored row. `ensemble` says that fresh rows will be scored
    by several networks together, where each held-out row had its own. `unknown` are rows of classes that it lacks.
    """
    classes, gain, tags = scored.probabilities.shape[1], ENSEMBLE_GAIN * ensemble, scored.tags is not None
    goals = goals_by_class(goal, labels, rare, tags)
    aimed, taken = {}, np.zeros(len(scored.y), bool)
    for k, own in goals.items():
        choose = partial(_choose_threshold, own.as_share(rows_per_day), positive=k, miss_costs=miss_costs, gain=gain)
        # An earlier class's rows are lost to a later one. If too many are, no threshold makes up for them.
        left = replace(scored, probabilities=scored.probabilities * ~taken[:, None]) if taken.any() else scored
        aimed[k] = choice if (choice := choose(left)).rule.thresholds[bool(k)] or left is scored else choose(scored)
        taken |= (scored.probabilities[:, k] >= aimed[k].rule.thresholds[bool(k)]) & (not tags)
    if classes == 2 and not tags:
        return aimed[rare[0]]
    thresholds = {k: choice.rule.thresholds[bool(k)] for k, choice in aimed.items()}
    missed = [
        Note("in-part", part=str(labels.values[k]), note=choice.shortfall)
        for k, choice in aimed.items()
        if choice.shortfall
    ]
    if tags:
        return Choice(Rule(tuple(thresholds.values()), (1.0,) * classes, tags=True), next(iter(missed), None))
    rule = _best_macro_f1(scored) if goal.kind == "f1" and len(rare) > 1 else Rule.argmax(classes)
    if goal.kind == "precision" and len(rare) > 1:
        if aimed:
            raise RarefindError(f"{goal} both abstains on doubtful rows and aims at a class. Choose one of the two.")
        return _least_confidence(goal.value, scored, unknown, gain)
    return Choice(rule.aimed_at(thresholds), next(iter(missed), None))


def _choose_threshold(goal: Goal, scored: Scored, positive: int, miss_costs: np.ndarray | None, gain: float) -> Choice:
    if goal.kind in ("argmax", "fixed"):
        return Choice(Rule.at(goal.value or 0.5, positive))
    truth = scored.has(positive)
    ranking = Ranking(truth, scored.probabilities[:, positive])
    ranked = ranking.curve(scored.weight)
    if not ranked.defined:
        return Choice(Rule.at(0.5, positive), Note("too-few-for-threshold"))
    if goal.kind == "f1":
        return Choice(Rule.at(_best_f1(ranked), positive))

    shortfall = None
    if goal.kind == "precision":
        last, shortfall = _widest_at_precision(goal.value, ranking, scored, gain)
    elif goal.kind == "recall":
        last = _narrowest_at_recall(goal.value, ranking, scored, gain)
    elif goal.kind == "top":
        last = int(np.searchsorted(ranked.alerts, goal.value * ranked.alerts[-1] * (1 + 1e-12), side="right")) - 1
        if last < 0:
            last, shortfall = (0, Note("budget-too-small", share=ranked.alerts[0] / ranked.alerts[-1]))
    else:
        each = goal.miss if miss_costs is None else as_costs(miss_costs)
        priced = ranking.curve(scored.weight * np.where(truth, each, goal.value))
        saved = np.r_[0, priced.hits - priced.false_alarms]
        last = int(saved.argmax()) - 1
        if last < 0:
            return Choice(Rule.at(1, positive), Note("alerts-cost-too-much"))
    return Choice(Rule.at(_just_below(ranked, last), positive), shortfall)


def _just_below(ranked: Curve, last: int) -> float:
    """A threshold between the last score to alert on and the next, so that rounding cannot move a row across it."""
    return float(ranked.thresholds[last : last + 2].mean()) if last + 1 < len(ranked.thresholds) else 0.0


def _best_f1(ranked: Curve) -> float:
    """The peak of F1 smoothed over the log-odds. The raw peak is often one lucky row, or the very edge of a gap."""
    scores = np.clip(ranked.thresholds, 1e-300, 1 - 1e-16)
    log_odds = np.log(scores) - np.log1p(-scores)
    # Below the lowest score of any rare row, F1 only falls; the next score down closes the range.
    lowest = min(int(np.argmax(ranked.recall >= 1)) + 1, len(scores) - 1)
    if lowest == 0:
        return 0.5
    grid = np.linspace(log_odds[0], log_odds[lowest], 1026)[1:-1]
    f1 = ranked.f1[np.maximum(np.searchsorted(-log_odds, -grid, side="right") - 1, 0)]
    width = min(30.0, max(1.0, 0.15 / (grid[0] - grid[1] + 1e-300)))
    kernel = np.exp(-0.5 * (np.arange(-100, 101) / width) ** 2)
    smooth = np.convolve(f1, kernel / kernel.sum(), "same")
    peak = np.flatnonzero(smooth >= smooth.max() - 1e-9)
    return float(np.exp(-np.logaddexp(0, -grid[peak[len(peak) // 2]])))


def _variances(ranking: Ranking, scored: Scored) -> Curve:
    """Of a curve's weights. A weight squared, over its variance, is the number of plain rows that it is worth."""
    return ranking.curve(scored.weight**2 / np.maximum(scored.count, 1))


def _widest_at_precision(
    goal: float, ranking: Ranking, scored: Scored, gain: float, known_share: float = 1
) -> tuple[int, Note | None]:
    """The last point whose expected precision meets the goal, or else the nearest.

    Where the held-out curve first seems to reach a high goal, it is mostly luck among a few alerts. So its precision
    is shrunk towards the alerts' mean probability, which was calibrated on all the rows of known classes.
    """
    ranked = ranking.curve(scored.weight)
    alerts = ranked.alerts**2 / np.maximum(_variances(ranking, scored).alerts, 1e-300)
    predicted = np.cumsum(np.diff(ranked.alerts, prepend=0) * ranked.thresholds) / np.maximum(ranked.alerts, 1e-300)
    expected = (alerts * ranked.precision + PRIOR_ALERTS * predicted * known_share) / (alerts + PRIOR_ALERTS)
    expected += gain * np.sqrt(expected * (1 - expected).clip(0) / (alerts + PRIOR_ALERTS))
    observed = ranking.curve(np.maximum(scored.count, 1)).alerts
    expected[observed < min(FEWEST_ALERTS, observed[-1])] = -1
    if len(reached := np.flatnonzero(expected >= goal - 1e-12)):
        # Past the last hit, more alerts add only false ones.
        return int(min(reached[-1], ranked.hits.argmax())), None
    return int(expected.argmax()), Note("precision-not-reached", goal=goal, highest=expected.max())


def _narrowest_at_recall(goal: float, ranking: Ranking, scored: Scored, gain: float) -> int:
    """A threshold at the k-th of n rare rows catches k in n + 1 fresh ones, on average."""
    ranked = ranking.curve(scored.weight)
    rows = ranked.hits[-1] ** 2 / _variances(ranking, scored).hits[-1]
    nearest = (goal * (rows + 1) - 0.5) / rows
    needed = max(goal, nearest - gain * np.sqrt(goal * (1 - goal) / rows))
    return int(np.argmax(ranked.recall >= min(needed, 1) - 1e-12))


def _least_confidence(precision: float, scored: Scored, unknown: Scored | None, gain: float) -> Choice:
    rule = Rule.argmax(scored.probabilities.shape[1])
    right, confidence = rule(scored.probabilities) == scored.y, scored.probabilities.max(1)
    if not len(right):
        return Choice(rule, Note("too-few-for-abstaining"))
    known_weight = scored.weight.sum()
    if unknown:
        right, confidence = (
            np.r_[right, np.zeros(len(unknown.y), bool)],
            np.r_[confidence, unknown.probabilities.max(1)],
        )
        scored = replace(scored, weight=np.r_[scored.weight, unknown.weight], count=np.r_[scored.count, unknown.count])
    ranking = Ranking(right, confidence)
    last, shortfall = _widest_at_precision(precision, ranking, scored, gain, known_weight / scored.weight.sum())
    return Choice(replace(rule, least_confidence=_just_below(ranking.curve(scored.weight), last)), shortfall)


def _best_macro_f1(scored: Scored) -> Rule:
    """Predicting class k for one more row changes its F1 by (2 p - F1) / (actual + predicted rows).

    So the best rule is a fixed point: measure each class's F1, set the rule by it, and repeat. It has no free
    parameter per class to overfit.
    """
    classes = scored.probabilities.shape[1]
    actual = np.bincount(scored.y, scored.weight, classes)
    present = actual > 0
    best = rule = Rule.argmax(classes)
    if not present.any():
        return best
    best_f1 = -1.0
    for _ in range(5):
        matrix = confusion(scored.y, rule(scored.probabilities), scored.weight, classes)
        size = np.where(present, actual + matrix.sum(0), 2 * actual.max())
        f1 = 2 * matrix.diagonal() / size
        if f1[present].mean() > best_f1:
            best, best_f1 = rule, f1[present].mean()
        # A class that is not found yet still needs a threshold above zero, or it would claim every doubtful row.
        thresholds = np.where(present, np.maximum(f1 / 2, 0.05), 0.5)
        rule = Rule(tuple(thresholds.tolist()), tuple((size.min() / size).tolist()))
    return best
