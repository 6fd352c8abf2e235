"""Several models, a baseline column, or the segments of a file, side by side on the same rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from rarefind.arrays import balanced, priority_sample
from rarefind.limits import FEWEST_ROWS_TO_NAME
from rarefind.metrics.curves import Ranking, curve
from rarefind.metrics.intervals import Interval, bootstrap, intervals_of
from rarefind.metrics.scores import Outcomes, Scored, compute_metrics, mean, rare_ap, ratio
from rarefind.model.model import Model
from rarefind.results.evaluation import Contender, Difference, Evaluation, Segment

PAIRED_SCORES = 15_000
MOST_SEGMENTS = 30
RANGES = 5
SEGMENT_FIGURES = ("ap", "precision", "recall", "f1", "accuracy")


def contender(name: str, summary: Evaluation, rare: list[int]) -> Contender:
    metrics = summary.metrics
    alerts = float(np.array(metrics.confusion)[:, rare].sum())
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
    """Both are judged on each redraw of the rows, so what makes a row hard for both cancels out."""
    pair = scores[name], scores[against]
    y, weight, count = pair[0].y, pair[0].weight, pair[0].count
    new, old = (rare_ap(y, one.probabilities, weight, rare) for one in pair)
    if new is None or old is None:
        return None
    rows, stands_for = priority_sample(
        np.random.default_rng(0), _priority(pair, rare), max(2_000, PAIRED_SCORES // len(rare))
    )
    rankings = [[Ranking(y[rows] == k, one.probabilities[rows, k]) for k in rare] for one in pair]

    def gain(drawn: np.ndarray) -> float:
        first, second = (mean(ranking.curve(drawn).average_precision() for ranking in its) or 0 for its in rankings)
        return first - second

    drawn = bootstrap(gain, weight[rows] * stands_for, count[rows] * stands_for)
    assert drawn is not None
    # The sample gives the spread, and all the rows give the centre.
    offset = new - old - gain(weight[rows] * stands_for)
    interval = Interval(round(drawn.low + offset, 9), round(drawn.high + offset, 9))
    verdict = "better" if interval.low > 0 else "worse" if interval.high < 0 else "unclear"
    return Difference(name, against, new - old, interval, verdict)  # type: ignore[arg-type]


def _priority(pair: tuple[Scored, Scored], rare: list[int]) -> np.ndarray:
    """Rare rows, and the rows that either puts near the top."""
    y, weight = pair[0].y, pair[0].weight
    priority, rare_weight = balanced(y, weight), weight[np.isin(y, rare)].sum()
    for one in pair:
        order = np.argsort(-one.probabilities[:, rare].sum(1))
        priority[order] += 0.2 * weight[order] / (np.cumsum(weight[order]) + rare_weight)
    return priority


def segments(values: pl.Series, stands_for: np.ndarray, judged: Mapping[str, tuple[Model, Scored]]) -> list[Segment]:
    """The largest segments by name, then all the others as one."""
    frame = pl.DataFrame({"value": _in_ranges(values), "rows": stands_for})
    sizes = (
        frame.group_by("value").agg(pl.col("rows").sum(), pl.len()).sort(["rows", "value"], descending=[True, False])
    )
    named = sizes.filter(pl.col("len") >= FEWEST_ROWS_TO_NAME)["value"].head(MOST_SEGMENTS)
    members = {value: (frame["value"] == value).to_numpy() for value in sorted(named, key=_in_order)}
    members[None] = ~frame["value"].is_in(named.implode()).to_numpy()

    def segment(value: str | None, rows: np.ndarray, name: str) -> Segment:
        model, scored = judged[name][0], judged[name][1].take(rows)
        outcomes = Outcomes.of(scored, model.decision.rule(scored.probabilities))
        metrics = compute_metrics(scored, outcomes, model.decision.rare)
        intervals = intervals_of(metrics, scored, outcomes, model.decision.rare)
        base_rate = float(outcomes.weight[model.decision.rare].sum() / outcomes.weight.sum())
        figures, ranges = ({key: getattr(source, key) for key in SEGMENT_FIGURES} for source in (metrics, intervals))
        return Segment(value, name, round(stands_for[rows].sum()), base_rate, figures, ranges)

    return [segment(value, rows, name) for value, rows in members.items() if rows.any() for name in judged]


def _in_ranges(values: pl.Series) -> pl.Series:
    """A measurement is cut into ranges, at round numbers."""
    numbers = values.cast(pl.Float64, strict=False).to_numpy()
    known = np.isfinite(numbers)
    if (known | (values == "").to_numpy()).mean() < 0.99 or values.n_unique() <= MOST_SEGMENTS:
        return values
    edges = sorted({float(f"{edge:.3g}") for edge in np.quantile(numbers[known], np.arange(1, RANGES) / RANGES)})
    ends = ["-inf", *(f"{edge:.15g}" for edge in edges), "inf"]
    names = [*(f"{low} .. {high}" for low, high in zip(ends, ends[1:], strict=False)), ""]
    return pl.Series(names).gather(np.where(known, np.searchsorted(edges, numbers, side="right"), len(names) - 1))


def _in_order(value: str) -> tuple[float, str]:
    try:
        return float(value.partition(" .. ")[0]), value
    except ValueError:
        return np.inf, value
