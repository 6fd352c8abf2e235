"""Telling whole numbers that name things (postcodes, order numbers) from those that measure them, without labels.

A measurement read as a code loses its order, which is the worse mistake, so every test here leans towards numbers.
"""

import numpy as np

FEW_ROWS = 50  # In fewer rows than this, having no repeats says little.
_FEW_VALUES = 16  # A network can learn this many values one by one, whichever way they are read.


def are_identifiers(values: np.ndarray) -> bool:
    """Whether the numbers, in file order, count the rows or were handed out one to a row."""
    count, low, high = len(values), values.min(), values.max()
    if count < FEW_ROWS or low < 0 or _could_be_timestamps(low, high, count):
        return False
    steps = np.diff(values)
    if (steps > 0).all() or (steps == -1).all():
        return True
    ordered = np.sort(values)
    gaps = np.diff(ordered)
    repeats = (gaps == 0).sum()
    # Drawn freely, a number would equal another about half as often as it lies next to one.
    if repeats == 0 and (gaps == 1).sum() >= FEW_ROWS - 1:
        return True
    unevenness = np.abs((ordered - low) / max(high - low, 1) - np.linspace(0, 1, count)).max()
    return bool(high >= 1e8 and repeats <= count / 5 and unevenness <= 0.02 + 2 / np.sqrt(count))


def are_codes(values: np.ndarray) -> bool:
    """Whether how often a number comes is unrelated to how often its neighbours do, so that order means nothing."""
    levels, counts = np.unique(values, return_counts=True)
    repeated = counts > 1
    if repeated.sum() <= _FEW_VALUES or levels[0] < -1 or counts[repeated].sum() < len(values) / 2:
        return False
    # Amounts thin out in a long tail, and people like round ones.
    if levels.mean() > 3 * np.median(levels) or _are_round(levels[repeated], counts[repeated]):
        return False
    return _have_isolated_peaks(levels, counts) or _are_overdispersed(counts)


def _could_be_timestamps(low: float, high: float, count: int) -> bool:
    """Seconds or milliseconds since 1970, spread too thinly to be a counter."""
    in_range = any(low > 0.6e9 * unit and high < 2.2e9 * unit and high - low > 1e5 * unit for unit in (1, 1000))
    return in_range and high - low > 2 * count


def _are_round(levels: np.ndarray, counts: np.ndarray) -> bool:
    """Whether far more than by chance end in 0, 5 or 9, or in 00. The weights keep one value from deciding it."""
    last_digit = np.average(np.isin(levels % 10, (0, 5, 9)), weights=np.sqrt(counts))
    hundreds = np.average(levels % 100 == 0, weights=np.minimum(counts, counts.sum() / 100))
    return bool(last_digit > 0.55 or hundreds > 0.15)


def _have_isolated_peaks(levels: np.ndarray, counts: np.ndarray) -> bool:
    """Whether most repeats fall on values far commoner than a neighbour, as never happens on a smooth scale."""
    gaps = np.diff(levels)
    step = np.median(gaps)
    regular = np.abs(gaps - step) <= 1
    # On a coarse scale, such as days counted in hours, neighbours are more than 1 apart.
    adjacent = regular if step > 1 and regular.mean() > 0.7 else gaps == 1
    before, after = np.r_[0, counts[:-1] * adjacent], np.r_[counts[1:] * adjacent, 0]
    # On a smooth scale, even a sparse one, a row has about as many rows equal to it as next to it.
    repeats = counts - 1
    rarer, commoner = np.minimum(before, after), np.maximum(before, after)
    peaks = (repeats > 2 * commoner + 2 * np.sqrt(commoner) + 1) | (repeats > 4 * rarer + 4 * np.sqrt(rarer) + 3)
    weights = np.sqrt(counts) * (repeats > 1)
    return bool(peaks.sum() >= _FEW_VALUES / 2 and weights[peaks].sum() > 0.4 * weights.sum())


def _are_overdispersed(counts: np.ndarray) -> bool:
    """Whether hundreds of counts vary more than Poisson's would, with no autocorrelation, as customers' visits do."""
    if len(counts) < 300 or counts.var() < 1.5 * counts.mean():
        return False
    ranks = np.searchsorted(np.sort(counts), counts)  # So that one very common value does not hide the correlation.
    return bool(abs(np.corrcoef(ranks[:-1], ranks[1:])[0, 1]) < 0.1 and ranks.std() > len(counts) / 5)
