"""Rows that share their traits: equal in some columns, or nearly so, whatever the other columns hold.

The traits are learned from a sample of the rare rows, so a table with no near-copies costs little.
"""

from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.batch import Batch
from rarefind.columns.cells import distinct
from rarefind.columns.column import Column
from rarefind.sampling.duplicates import expected_matches, first_equal_row, merge_groups

PROBES = 100  # Rare rows whose copies are looked for.
MOST_COMPARISONS = 4_000_000
LEAST_AGREEMENT = (0.15, 0.4)  # Beyond chance, for a column to stay a trait, in each round.
CLEAR = 4.0  # Standard errors.
STEADY = 0.93  # A trait that is equal in this share of the copies must be equal.
BY_CHANCE = 0.3  # The most of a row's copies that independent columns may explain.
STEP = 1.25  # From one radius that is tried to the next.
NEIGHBOURS = 5
CHECKED = 24  # Rows of each class whose copies are counted before all the rows are linked.

Pairs = tuple[np.ndarray, np.ndarray]


def near_copies(columns: Sequence[Column], typed: Batch, rare: np.ndarray) -> Iterator[np.ndarray]:
    """Group ids to try, the loosest first. `columns` are numbers, dates and categories."""
    rows = np.flatnonzero(rare)[: MOST_COMPARISONS // (PROBES * max(1, len(columns)))]
    probes = np.random.default_rng(0).permutation(len(rows))[:PROBES]
    traits, closest = _traits(Batch({column.name: typed[column.name][rows] for column in columns}), probes)
    equal, jitter = [], {}
    for name, matched in traits.items():
        values, is_category = _comparable(typed[name], rows), isinstance(typed[name], pl.Series)
        gaps, blind_gaps = (np.abs(values[left] - values[right]) for left, right in (closest, matched))
        if not is_category:
            # The closest pairs were chosen for their small gaps. Those matched without this column were not, though
            # some are no copies at all.
            gaps = max(gaps, np.append(blind_gaps[blind_gaps < 0.15], 0), key=np.mean)
        if (gaps == 0).mean() >= STEADY:
            equal.append(name)
        elif not is_category:
            jitter[name] = gaps.mean()
    categories = [name for name in equal if isinstance(typed[name], pl.Series)]
    if jitter:  # Beside jittered numbers, one that seems steady may only be rounded.
        jitter |= {name: min(jitter.values()) for name in equal if name not in categories}

    def points(among: np.ndarray) -> np.ndarray:
        """Rows in units of the jitter. Those that differ in a steady category are out of all reach."""
        block = first_equal_row([np.zeros(len(among)), *(typed[name][among] for name in categories)])
        scaled = [_comparable(typed[name], among) / (scale * len(jitter) ** 0.5) for name, scale in jitter.items()]
        return np.column_stack([1e6 * block, *scaled])

    copied = rows[closest[0]]
    if jitter and (gap := _gap(points(rows), probes)):
        everyone = points(np.arange(len(rare)))
        if radius := _widest_pure_radius(everyone, copied[:CHECKED], rare, gap):
            yield from _linked(everyone, radius)
    if equal:
        ids = first_equal_row([typed[name] for name in equal])
        # In a table of a few categories rows are equal by chance, and a rule may well give them one label.
        by_chance = expected_matches([column for column in columns if column.name in equal], typed, copied, len(rare))
        if np.median(by_chance / np.bincount(ids)[ids[copied]]) < BY_CHANCE:
            yield ids


def are_people(rare_sizes: np.ndarray, common_sizes: np.ndarray) -> bool:
    """From the sizes of some rows' groups. Where only rare rows recur, and only two or three times, that is how the
    rare class looks, as with a theft and its cashing out.
    """
    return bool(np.median(rare_sizes) > 3 or np.median(common_sizes) > 1)


def _traits(sample: Batch, probes: np.ndarray) -> tuple[dict[str, Pairs], Pairs]:
    """The columns in which a row agrees with its best match by the other columns, each with those matches, and then
    the best matches by all of them.
    """
    distance, evidence = {}, {}
    for name, values in sample.items():
        distance[name], evidence[name] = _compared(values, probes)

    def agrees(name: str, pairs: Pairs, least: float) -> bool:
        excess = (evidence[name][pairs] - evidence[name][pairs[0]].mean(1)).sum() / np.sqrt(len(pairs[0]))
        return bool(distance[name][pairs].mean() < (1 - least) * distance[name].mean() or excess > CLEAR)

    traits = {name: (probes, probes) for name in sample if distance[name].any()}
    for least in LEAST_AGREEMENT:
        total = sum(evidence[name] for name in traits)
        matches = {name: _best_matches(total - evidence[name], probes) for name in traits}
        traits = {name: pairs for name, pairs in matches.items() if agrees(name, pairs, least)}
        if len(traits) < 2:
            return {}, (probes, probes)
    places, closest = _best_matches(sum(evidence[name] for name in traits), probes)
    return {name: (probes[left], right) for name, (left, right) in traits.items()}, (probes[places], closest)


def _compared(values: Any, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each probe and row, a distance from 0 to 1, and minus the log of the chance of being so close."""
    cells = distinct(values)[1] if isinstance(values, pl.Series) else values
    ordered = np.sort(cells)
    ranks = ordered.searchsorted(cells) + 1, ordered.searchsorted(cells, "right")
    low, high = np.array(ranks, np.float32) / len(cells)
    distance = np.abs((low + high)[probes, None] - (low + high)) / 2
    if isinstance(values, pl.Series):
        distance = np.sign(distance)
    ties = (high - low)[probes, None] + 1 / len(cells)
    return distance, -np.log(np.minimum(ties + 2 * distance, 1))


def _best_matches(evidence: Any, probes: np.ndarray) -> Pairs:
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
    sample = np.append(values[:: 1 + len(values) // 2_000], 0)
    knots = np.unique(np.quantile(sample[np.isfinite(sample)], np.linspace(0, 1, 21), method="lower"))
    shares = (np.arange(len(knots)) + 0.5) / len(knots)
    return np.nan_to_num(np.interp(values[rows], knots, [*map(NormalDist().inv_cdf, shares)]), nan=-4)


def _distances(these: np.ndarray, points: np.ndarray) -> np.ndarray:
    """SciPy's would take longer to import than these few rows take to compare."""
    return np.sqrt([np.einsum("ij,ij->i", gaps, gaps) for gaps in (points - point for point in these)])


def _gap(points: np.ndarray, probes: np.ndarray) -> float | None:
    """The radius at which the count of neighbours first pauses, between a row's copies and the rest.

    Among scattered rows there is none: the count's growth only ever slows.
    """
    distances, radii = _distances(points[probes], points), STEP ** np.arange(20)
    found = np.histogram(distances, np.r_[0, radii])[0].cumsum() - len(probes)
    telling = (found >= len(probes) / 4) & (found < distances.size / 5)
    growth = np.diff(np.log(found[telling]))
    later = np.maximum.accumulate(growth[::-1])[::-1]
    pauses = growth < np.maximum(0.7 * later, 0.03)
    return float(radii[telling][pauses.argmax()]) if pauses.any() else None


def _widest_pure_radius(points: np.ndarray, copied: np.ndarray, rare: np.ndarray, gap: float) -> float | None:
    """How far these rare rows reach before they meet common ones. None if linking all the rows is not worth it."""
    distances = _distances(points[copied], points)
    radius = min(float(np.quantile(distances[:, ~rare].min(1), 0.25)), STEP**20)
    sizes = (distances <= radius).sum(1)
    if radius < gap:
        return None
    # If the label only follows the columns, then as many rows again, just beyond, are rare as well.
    twice = np.minimum(2 * sizes, len(rare) - 1)
    if np.mean([rare[row.argpartition(size)[:size]].mean() for row, size in zip(distances, twice, strict=True)]) > 0.93:
        return None
    rng = np.random.default_rng(0)
    independent = rng.permuted(points, axis=0)
    if (_distances(points[copied], independent) <= gap).sum() > BY_CHANCE * (distances <= gap).sum():
        return None
    common = points[rng.choice(np.flatnonzero(~rare), CHECKED)]
    return radius if are_people(sizes, (_distances(common, points) <= radius / STEP).sum(1)) else None


def _linked(points: np.ndarray, radius: float) -> Iterator[np.ndarray]:
    """Single linkage through each distinct point's nearest neighbours, within shorter and shorter radii."""
    from scipy.spatial import KDTree

    first = first_equal_row(list(points.T))
    kept = np.flatnonzero(first == np.arange(len(first)))
    distances, places = KDTree(points[kept]).query(points[kept], NEIGHBOURS, eps=1, distance_upper_bound=radius)
    links = np.tile(first, (NEIGHBOURS, 1))
    for reach in radius / STEP ** np.arange(1, 5):
        links[:, kept] = np.where(distances <= reach, kept.take(places, mode="clip"), kept[:, None]).T
        yield merge_groups(*links)
