"""A model's figures within each value of a column, so that unequal treatment shows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from rarefind.columns.column import Column
from rarefind.errors import RarefindError, did_you_mean
from rarefind.io.table import Table
from rarefind.limits import FEWEST_ROWS_TO_NAME
from rarefind.metrics.intervals import Interval, intervals_of, share_interval
from rarefind.metrics.scores import Outcomes, Scored, compute_metrics, ratio
from rarefind.model.model import Decision
from rarefind.results.evaluation import Segment
from rarefind.sampling.event_time import PERIODS, clock_in

MOST_SEGMENTS = 30
MOST_PERIODS = 120
RANGES = 5
FIGURES = ("ap", "precision", "recall", "f1", "accuracy")


def segment_source(table: Table, by: str, known: Sequence[Column]) -> tuple[Column, str | None]:
    """The column that `by` names, as it is to be read, and the period to take its dates by."""
    name, _, unit = by.rpartition(":")
    if table.has(by) or not table.has(name):
        return Column(table.find(by), "text"), None
    if unit.lower() not in PERIODS:
        raise RarefindError(f"There is no period {unit!r}. {did_you_mean(unit, PERIODS)}")
    return clock_in(table, table.find(name), known), unit.lower()


def segments(
    column: str,
    values: pl.Series,
    is_period: bool,
    stands_for: np.ndarray,
    scores: Mapping[str, tuple[Decision, Scored]],
) -> list[Segment]:
    """The largest segments by name, or the latest periods, then all the others as one."""
    frame = pl.DataFrame({"value": values if is_period else _in_ranges(values), "rows": stands_for})
    sizes = (
        frame.group_by("value").agg(pl.col("rows").sum(), pl.len()).sort(["rows", "value"], descending=[True, False])
    )
    named = (
        sizes["value"].sort()[-MOST_PERIODS:]
        if is_period
        else sizes.filter(pl.col("len") >= FEWEST_ROWS_TO_NAME)["value"][:MOST_SEGMENTS]
    )
    members = {value: (frame["value"] == value).to_numpy() for value in sorted(named, key=_in_order)}
    members[None] = ~frame["value"].is_in(named.implode()).to_numpy()
    return [
        Segment(column, value, name, round(stands_for[rows].sum()), *segment_figures(decision, _within(scored, rows)))
        for value, rows in members.items()
        if rows.any()
        for name, (decision, scored) in scores.items()
    ]


def _within(scored: Scored, rows: np.ndarray) -> Scored:
    """A segment that spans only a few clusters, as a week does, is described as it was and not as a sample of them."""
    part = scored.take(rows)
    ways = [] if part.cluster is None else list(part.cluster.reshape(len(part.y), -1).T)
    ways = [ids for ids in ways if len(np.unique(ids)) > 4]
    return replace(part, cluster=np.column_stack(ways) if ways else None)


def segment_figures(
    decision: Decision, scored: Scored
) -> tuple[float, dict[str, float | None], dict[str, Interval | None]]:
    """The base rate, the figures and their intervals."""
    chosen, rare = decision.rule(scored.probabilities), decision.rare
    outcomes = Outcomes.of(scored, chosen)
    metrics = compute_metrics(scored, outcomes, rare)
    all_intervals = intervals_of(metrics, scored, outcomes, rare)
    figures, intervals = ({key: getattr(source, key) for key in FIGURES} for source in (metrics, all_intervals))
    alert, is_rare = np.asarray(decision.rule.flags(scored.probabilities)[:, rare].any(1)), scored.has_any(rare)
    every = np.ones(len(chosen), bool)
    for key, (values, among) in {
        "alert_rate": (alert, every),
        "false_positive_rate": (alert, ~is_rare),
        "observed_rate": (is_rare, every),
    }.items():
        figures[key] = ratio(scored.weight @ (values & among), scored.weight @ among)
        intervals[key] = share_interval(values, among, scored)
    figures["predicted_rate"] = ratio(
        scored.weight @ decision.chance_of(rare, scored.probabilities), scored.weight.sum()
    )
    return figures["observed_rate"] or 0.0, figures, intervals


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
