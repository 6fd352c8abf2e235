"""Rows that share their traits: equal in some columns, or nearly so, whatever the other columns hold.

The traits are learned from a sample of the rare rows, so a table with no near-copies costs little.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.batch import Batch
from rarefind.columns.column import Column
from rarefind.sampling.duplicates import expected_matches, first_equal_row, merge_groups

PROBES = 100  # Rare rows whose copies are looked for.
MOST_COMPARISONS = 4_000_000
LEAST_AGREEMENT = (0.15, 0.4)  # Beyond chance, for a column to stay a trait, in each round.
STEADY = 0.97  # A trait that is equal in this share of the copies must be equal.
STEP = 1.25  # From one radius that is tried to the next.
NEIGHBOURS = 6
CHECKED = 16  # Rows of each class whose copies are counted before all the rows are linked.


def near_copies(columns: Sequence[Column], typed: Batch, rare: np.ndarray) -> np.ndarray | None:
    """Group ids, or None if the rare rows show no copies. `columns` are numbers, dates and categories."""
    rows = np.flatnonzero(rare)[: MOST_COMPARISONS // (PROBES * max(1, len(columns)))]
    probes = np.random.default_rng(0).permutation(len(rows))[:PROBES]
    traits, (left, right) = _traits(Batch({column.name: typed[column.name][rows] for column in columns}), probes)
    equal, jitter = [], {}
    for name in traits:
        values = _comparable(typed[name], rows)
        if (values[left] == values[right]).mean() >= STEADY:
            equal.append(name)
        elif not isinstance(typed[name], pl.Series):
            jitter[name] = np.abs(values[left] - values[right]).mean()

    def points(among: np.ndarray) -> np.ndarray:
        """Rows in units of each trait's jitter. Those that differ in a steady trait are out of all reach."""
        block = first_equal_row([np.zeros(len(among)), *(typed[name][among] for name in equal)])
        return np.column_stack([1e6 * block, *(_comparable(typed[name], among) / jitter[name] for name in jitter)])

    if jitter:
        if (radius := _radius(points(rows), probes)) is None:
            return None
        everyone = points(np.arange(len(rare)))
        return _linked(everyone, radius) if _worth_linking(everyone, radius, rows[left], rare) else None
    if not equal:
        return None
    ids = first_equal_row([typed[name] for name in equal])
    # In a table of a few categories rows are equal by chance, and a rule may well give them one label.
    by_chance = expected_matches([column for column in columns if column.name in equal], typed, rows[left], len(rare))
    return ids if np.median(by_chance / np.bincount(ids)[ids[rows[left]]]) < 0.3 else None


def _traits(sample: Batch, probes: np.ndarray) -> tuple[list[str], tuple[np.ndarray, np.ndarray]]:
    """The columns in which a row agrees with its best match in the others, and the closest pairs of rows by them."""
    distance, evidence = {}, {}
    for name, values in sample.items():
        distance[name], evidence[name] = _compared(values, probes)
    traits = [name for name in sample if distance[name].any()]
    for least in LEAST_AGREEMENT:
        if len(traits) < 2:
            break
        total = sum(evidence[name] for name in traits)
        matched = {name: distance[name][_best_matches(total - evidence[name], probes)].mean() for name in traits}
        traits = [name for name in traits if matched[name] < (1 - least) * distance[name].mean()]
    if len(traits) < 2:
        return [], (probes, probes)
    places, matches = _best_matches(sum(evidence[name] for name in traits), probes)
    return traits, (probes[places], matches)


def _compared(values: Any, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each probe and row, a distance from 0 to 1, and minus the log of the chance of being so close."""
    cells = pl.Series(values)
    low, high = (cells.rank(method).to_numpy().astype(np.float32) / len(cells) for method in ("min", "max"))
    distance = np.abs((low + high)[probes, None] - (low + high)) / 2
    if isinstance(values, pl.Series):
        distance = np.sign(distance)
    ties = (high - low)[probes, None] + 1 / len(cells)
    return distance, -np.log(np.minimum(ties + 2 * distance, 1))


def _best_matches(evidence: Any, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The half of the probes with the best match among the other rows, as places in `probes`, and those matches."""
    places = np.arange(len(probes))
    evidence[places, probes] = -np.inf
    matches = evidence.argmax(1)
    best = np.argsort(-evidence[places, matches], kind="stable")[: (len(probes) + 1) // 2]
    return best, matches[best]


def _comparable(values: Any, rows: np.ndarray) -> np.ndarray:
    """Numbers on a scale where jitter is about even, whatever their skew: normal scores. Categories get codes."""
    if isinstance(values, pl.Series):
        return first_equal_row([values[rows]])
    knots = np.unique(np.nanquantile(np.r_[values[:: 1 + len(values) // 2_000], 0], np.linspace(0, 1, 21)))
    shares = (np.arange(len(knots)) + 0.5) / len(knots)
    return np.nan_to_num(np.interp(values[rows], knots, [*map(NormalDist().inv_cdf, shares)]), nan=-4)


def _radius(points: np.ndarray, probes: np.ndarray) -> float | None:
    """A distance in the gap between a row's copies and all other rows: reaching further finds almost no more."""
    from scipy.spatial.distance import cdist

    distances = np.sort(cdist(points[probes], points), axis=1)[:, 1 : 1 + len(points) // 4]
    radii = np.sqrt(points.shape[1] - 1) * STEP ** np.arange(20)
    found = np.array([(distances <= radius).sum() for radius in radii])
    # The copies must be few beside the rest, or the gap is only the edge of the data.
    flat = (found[1:] <= 1.05 * found[:-1]) & (found[:-1] > 0) & (found[1:] < 0.8 * distances.size)
    if not flat.any():
        return None
    start = int(flat.argmax())
    steps = int(np.append(flat[start:], False).argmin())
    # Nearer the start of the gap, since among all the rows other groups come closer than among these.
    return float(radii[start] * STEP ** (steps / 3))


def are_people(rare_sizes: np.ndarray, common_sizes: np.ndarray) -> bool:
    """From the sizes of some rows' groups. Where only rare rows recur, and only two or three times, that is how the
    rare class looks, as with a theft and its cashing out.
    """
    return bool(np.median(rare_sizes) > 3 or np.median(common_sizes) > 1)


def _worth_linking(points: np.ndarray, radius: float, copied: np.ndarray, rare: np.ndarray) -> bool:
    """Linking every row is slow, so a few rows' copies are looked at first."""
    from scipy.spatial.distance import cdist

    common = np.random.default_rng(0).choice(np.flatnonzero(~rare), CHECKED)
    of_rare, of_common = (cdist(points[rows], points) <= radius for rows in (copied[:CHECKED], common))
    purity = (of_rare & rare).sum(1) / of_rare.sum(1)
    return bool(np.median(purity) > 0.8) and are_people(of_rare.sum(1), of_common.sum(1))


def _linked(points: np.ndarray, radius: float) -> np.ndarray:
    """Single linkage, through each distinct point's nearest neighbours."""
    from scipy.spatial import KDTree

    first = first_equal_row(list(points.T))
    distinct = np.flatnonzero(first == np.arange(len(first)))
    tree = KDTree(points[distinct])
    distances, places = tree.query(points[distinct], NEIGHBOURS, eps=1, distance_upper_bound=radius)
    links = np.tile(first, (NEIGHBOURS, 1))
    links[:, distinct] = np.where(np.isfinite(distances), distinct.take(places, mode="clip"), distinct[:, None]).T
    return merge_groups(*links)
