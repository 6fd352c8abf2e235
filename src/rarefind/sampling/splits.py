"""A split is data: which rows each member trains on, is tuned on and is judged on."""

from dataclasses import dataclass

import numpy as np

from rarefind import recipe
from rarefind.errors import RarefindError
from rarefind.notes import Note

TIME_SHARES = (0.6, 0.8)


@dataclass(frozen=True)
class Split:
    """Each array is (members, rows) and boolean."""

    train: np.ndarray
    tune: np.ndarray  # stopping, calibration and the threshold
    judge: np.ndarray  # the reported metrics
    method: Note  # in words, for the report


def stratified_positions(y: np.ndarray, group_ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random place from 0 to 1 for each row, evenly spaced within each class. Tied rows share a place.

    `ties` gives each row the first row that it must stay with.
    """
    counts = np.bincount(y)
    leads = group_ids == np.arange(len(y))
    # A set of tied rows goes with its rarest class, so that the rare rows are the ones spread most evenly.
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
    tune, judge = (rows & ~needed for rows in held)
    return Split(~(tune | judge), tune, judge, method)


def time_split(time: np.ndarray, y: np.ndarray, weight: np.ndarray, group_ids: np.ndarray, name: str) -> Split:
    """Train on the earliest rows, tune on the next and judge on the latest. Equal times stay together.

    A row with no time is trained on. A later row tied to one from an earlier period is left out.
    """
    moments, moment = np.unique(np.where(np.isnan(time), -np.inf, time), return_inverse=True)
    if len(moments) < 3:
        raise RarefindError(f"A split by time needs at least three different times, and {name!r} has {len(moments)}.")
    share = np.cumsum(np.bincount(moment, weight)) / weight.sum()
    tune_from = int(np.clip(np.abs(share - TIME_SHARES[0]).argmin() + 1, 1, len(moments) - 2))
    judge_from = int(np.clip(np.abs(share - TIME_SHARES[1]).argmin() + 1, tune_from + 1, len(moments) - 1))
    period = (moment >= tune_from).astype(int) + (moment >= judge_from)
    earliest = period.copy()
    np.minimum.at(earliest, group_ids, period)
    kept = period == earliest[group_ids]
    if kept[period == 2].mean() < 1 - TIME_SHARES[1]:
        # Nearly every group goes back to the start, so each period takes its own share of the groups instead.
        kept = period == np.digitize(stratified_positions(y, group_ids, np.random.default_rng(0)), TIME_SHARES)
    period[~kept] = -1
    for index, role in enumerate(("earliest", "middle", "latest")):
        if len(np.unique(y[period == index])) < 2:
            raise RarefindError(
                f"Split by {name!r}, the {role} rows have fewer than two classes, so they cannot be used. "
                "Check the column, or train without a split by time."
            )
    train, tune, judge = ((period == index)[None] for index in range(3))
    return Split(train, tune, judge, Note("time-split", column=name))
