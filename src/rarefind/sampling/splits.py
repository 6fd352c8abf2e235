"""A split is data: which rows each member trains on, is tuned on and is evaluated on."""

from dataclasses import dataclass

import numpy as np

from rarefind import recipe
from rarefind.notes import Note

MOST_STRETCHES = 5
BLOCKS = 10  # of time, which an interval takes as independent


@dataclass(frozen=True)
class Split:
    """Each array is (members, rows) and boolean."""

    train: np.ndarray
    tune: np.ndarray  # stopping, calibration and the threshold
    test: np.ndarray  # the reported metrics
    method: Note  # in words, for the report


def stratified_positions(y: np.ndarray, group_ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random place from 0 to 1 for each row, evenly spaced within each class. Rows of one group share a place.

    `group_ids` gives each row the first row that it must stay with.
    """
    counts = np.bincount(y)
    leads = group_ids == np.arange(len(y))
    # A group goes with its rarest class, so that the rare rows are the ones spread most evenly.
    stratum = y.copy()
    followers = np.flatnonzero(~leads)
    followers = followers[np.argsort(-counts[y[followers]], kind="stable")]
    rarer = followers[counts[y[followers]] < counts[y[group_ids[followers]]]]
    stratum[group_ids[rarer]] = y[rarer]
    places = np.zeros(len(y), np.float32)
    for k in np.flatnonzero(counts):
        members = np.flatnonzero(leads & (stratum == k))
        places[members] = (rng.permutation(len(members)) + rng.uniform(0.01, 0.99)) / max(1, len(members))
    return np.minimum(places, np.float32(1 - 1e-7))[group_ids]


def random_split(settings: recipe.Split, y: np.ndarray, group_ids: np.ndarray, rng: np.random.Generator) -> Split:
    if settings.folds == 1:
        places = stratified_positions(y, group_ids, rng)
        test = places < settings.test
        tune = ~test & (places < settings.test + (1 - settings.test) * settings.validation)
        held = [np.tile(rows, (settings.repeats, 1)) for rows in (tune, test if settings.test else tune)]
        method = Note("hold-out")
    else:
        deals = [
            (stratified_positions(y, group_ids, rng) * settings.folds).astype(int) for _ in range(settings.repeats)
        ]
        held = [np.array([deal == fold for deal in deals for fold in range(settings.folds)])] * 2
        method = Note("cross-validation", folds=settings.folds)
    # A class that would vanish from a member's training rows, such as one with a single row, is never held out.
    needed = np.zeros(len(y), bool)
    for outside in held[0] | held[1]:
        needed |= (np.bincount(y[~outside], minlength=y.max() + 1) == 0)[y]
    if needed.any():
        needed = np.isin(group_ids, group_ids[needed])
    tune, test = (rows & ~needed for rows in held)
    return Split(~(tune | test), tune, test, method)


def stretches(time: np.ndarray, weight: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Each row's stretch of time, from 0, cut near these shares of the rows. Equal times stay together, and a row
    with no time counts as the earliest.
    """
    _, moment = np.unique(np.nan_to_num(time, nan=-np.inf), return_inverse=True)
    sizes = np.bincount(moment, weight)
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    return np.unique(np.searchsorted(ends, middles), return_inverse=True)[1][moment]


def time_split(settings: recipe.Split, time: np.ndarray, y: np.ndarray, weight: np.ndarray, method: Note) -> Split:
    """Each member holds out one stretch of time. Only the last is a forward test, so it alone is evaluated."""
    count = min(settings.folds, MOST_STRETCHES)
    ends = np.arange(1, count) / count if count > 1 else np.array([1 - (settings.test or settings.validation)])
    stretch = stretches(time, weight, ends)
    last = stretch.max()
    # The latest comes first: that member then also starts the cascade, so low scores too are the ones reported on.
    held_out = np.resize(np.arange(last, -1, -1), settings.folds * settings.repeats)
    held = (stretch == held_out[:, None]) & ~np.isnan(time)
    for rows in held:
        rows &= (np.bincount(y[~rows], minlength=y.max() + 1) > 0)[y]  # Every member needs some of each class.
    return Split(~held, held, held & (stretch == last), method)


def clusters_of(group_ids: np.ndarray | None, time: np.ndarray | None, weight: np.ndarray) -> np.ndarray | None:
    """The rows that vary together, for the intervals: those of one group, and those of one block of time."""
    ways = [group_ids] if group_ids is not None and np.bincount(group_ids, minlength=1).max() > 1 else []
    if time is not None and len(time) and (blocks := stretches(time, weight, np.arange(1, BLOCKS) / BLOCKS)).max() > 3:
        ways.append(blocks)
    return np.column_stack(ways) if len(ways) > 1 else ways[0] if ways else None
