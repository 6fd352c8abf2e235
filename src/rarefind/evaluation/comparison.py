"""Several models, or a baseline column, side by side on the same rows."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from rarefind.arrays import balanced, priority_sample
from rarefind.metrics.curves import Ranking, curve
from rarefind.metrics.intervals import Interval, bootstrap, intervals_of
from rarefind.metrics.scores import Outcomes, Scored, compute_metrics, mean, ratio
from rarefind.model.model import Model
from rarefind.results.evaluation import Contender, Difference, Evaluation

PAIRED_SCORES = 15_000
# Another seed moves a five-network ensemble's average precision by up to about this many of its standard errors over
# the training rows, and by this much at any size.
SEED_ERRORS, SEED_FLOOR = 0.6, 0.003


def contender(name: str, summary: Evaluation, alerts: float) -> Contender:
    metrics = summary.metrics
    return Contender(name, metrics.ap, summary.intervals.ap, alerts, metrics.precision, metrics.recall)


def as_scored(baseline: np.ndarray, like: Scored, positive: int) -> Scored:
    """A rule's scores as ranks from 0 to 1, which is all that a comparison needs. A blank ranks last."""
    ranks = pl.Series(baseline).fill_nan(-np.inf).rank("dense").to_numpy()
    high = ranks / (ranks.max() + 1.0)
    return replace(like, probabilities=np.c_[1 - high, high] if positive else np.c_[high, 1 - high])


def baseline_contender(name: str, scored: Scored, positive: int, alerts: float) -> Contender:
    """At the number of alerts nearest to the model's that its ties allow."""
    outcomes = Outcomes.of(scored, scored.y)
    metrics = compute_metrics(scored, outcomes, [positive])
    ranked = curve(scored.y == positive, scored.probabilities[:, positive], scored.weight)
    at = int(np.abs(ranked.alerts - alerts).argmin())
    hits, raised = ranked.hits[at], float(ranked.alerts[at])
    interval = intervals_of(metrics, scored, outcomes, [positive]).ap
    return Contender(name, metrics.ap, interval, raised, ratio(hits, raised), ratio(hits, ranked.hits[-1]))


def paired(name: str, against: str, scores: Mapping[str, Scored], rare: list[int]) -> Difference | None:
    """Both are evaluated on each redraw of the rows, so what makes a row hard for both cancels out."""
    pair = scores[name], scores[against]
    weight, count = pair[0].weight, pair[0].count
    new, old = (
        mean(curve(scored.has(k), scored.probabilities[:, k], weight).average_precision() for k in rare)
        for scored in pair
    )
    if new is None or old is None:
        return None
    rows, stands_for = priority_sample(
        np.random.default_rng(0), _priority(pair, rare), max(2_000, PAIRED_SCORES // len(rare))
    )
    rankings = [[Ranking(scored.has(k)[rows], scored.probabilities[rows, k]) for k in rare] for scored in pair]

    def gain(drawn: np.ndarray) -> float:
        first, second = (
            mean(ranking.curve(drawn).average_precision() for ranking in by_class) or 0 for by_class in rankings
        )
        return first - second

    drawn = bootstrap(gain, weight[rows] * stands_for, count[rows] * stands_for, pair[0].take(rows).cluster)
    assert drawn is not None
    # The sample gives the spread, and all the rows give the centre.
    offset = new - old - gain(weight[rows] * stands_for)
    interval = Interval(round(drawn.low + offset, 9), round(drawn.high + offset, 9))
    return with_interval(Difference(name, against, new - old, interval, "unclear"), interval)


def _priority(pair: tuple[Scored, Scored], rare: list[int]) -> np.ndarray:
    """Rare rows, and the rows that either puts near the top."""
    y, weight = pair[0].y, pair[0].weight
    priority, rare_weight = balanced(y, weight), weight[np.isin(y, rare)].sum()
    for scored in pair:
        order = np.argsort(-scored.probabilities[:, rare].sum(1))
        priority[order] += 0.2 * weight[order] / (np.cumsum(weight[order]) + rare_weight)
    return priority


def beyond_luck(difference: Difference, models: Sequence[Model], ap: float, trained_on: Container[str]) -> Difference:
    """Widened by what another seed might do to each model. One that met its own training rows never wins."""
    variance = 0.0
    for model in models:
        rare_rows = sum(model.provenance.report.classes[model.decision.names[k]] for k in model.decision.rare)
        variance += (SEED_ERRORS**2 * ap * (1 - ap) / rare_rows + SEED_FLOOR**2) * max(1, 5 / len(model.scorer.members))
    gain, interval = difference.ap, difference.interval
    below, above = (math.sqrt(margin**2 + variance) for margin in (gain - interval.low, interval.high - gain))
    winner = difference.name if gain > 0 else difference.against
    return with_interval(difference, Interval(gain - below, gain + above), winner not in trained_on)


def with_interval(difference: Difference, interval: Interval, is_fair: bool = True) -> Difference:
    if not (is_fair and interval.excludes_zero):
        return replace(difference, interval=interval, verdict="unclear")
    return replace(difference, interval=interval, verdict="better" if interval.low > 0 else "worse")
