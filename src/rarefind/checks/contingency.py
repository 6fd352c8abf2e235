"""What one column says about the label by itself, from a table of its binned values against the classes."""

from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.cells import distinct
from rarefind.metrics.curves import curve


def binned(values: Any, bins: int, guide: np.ndarray | slice = slice(None)) -> np.ndarray:
    """A bin number for each row. Numbers are cut at the quantiles of the `guide` rows."""
    if isinstance(values, pl.Series):
        return distinct(values)[1].astype(np.int64)
    known = np.sort(values[guide][~np.isnan(values[guide])])
    edges = known[np.arange(1, bins) * len(known) // bins] if len(known) else known
    # A value that fills a whole quantile, such as an exact zero, gets a bin of its own.
    edges = np.unique(np.r_[edges, np.nextafter(edges[1:][edges[1:] == edges[:-1]], np.inf)])
    return np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, side="right"))


def tabulated(bins: np.ndarray, y: np.ndarray, weight: np.ndarray | None, classes: int) -> np.ndarray:
    """A (bins, classes) table of weights."""
    return np.bincount(bins * classes + y, weight, (bins.max() + 1) * classes).reshape(-1, classes)


def skill(average_precision: float, base_rate: float) -> float:
    """0 for guessing, and 1 for a perfect ranking."""
    return (average_precision - base_rate) / max(1 - base_rate, 1e-12)


def skill_alone(bins: np.ndarray, y: np.ndarray, weight: np.ndarray, rare: list[int]) -> float:
    """How well the bins rank the rare classes. Cross-fitted on two halves, or small bins would look perfect."""
    classes, size = max(y.max(), *rare) + 1, bins.max() + 1
    halves = tabulated(2 * bins + np.arange(len(y)) % 2, y, weight, classes)
    halves = np.pad(halves, ((0, 2 * size - len(halves)), (0, 0)))
    shares = halves.sum(0) / halves.sum()
    others = halves.reshape(size, 2, classes)[:, ::-1].reshape(-1, classes)
    prior = 0.1 * weight.min()
    rates = (others + prior * shares) / (others.sum(1, keepdims=True) + prior)
    truth, skills = np.repeat([True, False], len(halves)), []
    for k in rare:
        ranked = curve(truth, np.tile(rates[:, k], 2), np.r_[halves[:, k], halves.sum(1) - halves[:, k]])
        if (average_precision := ranked.average_precision()) is not None:
            skills.append(skill(average_precision, shares[k]))
    return float(np.mean(skills)) if skills else 0.0


def dependence(table: np.ndarray) -> float:
    """How far a table of counts is from independence, as a z-score (by Wilson and Hilferty's cube root).

    Over many small cells the G-test runs high, and in one tiny cell Pearson's does, so the lower of the two counts.
    """
    table = table[table.sum(1) > 0][:, table.sum(0) > 0]
    freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    if freedom < 1:
        return 0.0
    expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
    g = max(0.0, 2 * (table * np.log(np.maximum(table, 1e-300) / expected)).sum())
    statistic = min(g, ((table - expected) ** 2 / expected).sum())
    return float(((statistic / freedom) ** (1 / 3) - 1 + 2 / (9 * freedom)) / np.sqrt(2 / (9 * freedom)))
