"""Telling whole numbers that name things (postcodes, order numbers) from those that measure them, without labels.

A measurement read as a code loses its order, which is the worse mistake, so every test here leans towards numbers.
"""

from collections.abc import Iterable

import numpy as np

FEW_ROWS = 50  # In fewer rows than this, having no repeats says little.
_FEW_VALUES = 16  # A network can learn this many values one by one, whichever way they are read.


def are_identifiers(values: np.ndarray) -> bool:
    """Whether the numbers, in file order, count the rows or were handed out one to a row."""
    if len(values) < FEW_ROWS or np.count_nonzero(np.diff(np.sort(values))) < 0.7 * len(values):
        return False
    low, high = np.quantile(values, (0.01, 0.99))  # A stray -1 or 999999 must not decide.
    values = values[(values >= low) & (values <= high)]
    ordered, steps, count = np.sort(values), np.diff(values), len(values)
    gaps = np.diff(ordered)
    repeats, adjacent = (gaps == 0).sum(), (gaps == 1).sum()
    if low < 0 or repeats > count / 5 or _could_be_timestamps(low, high, count):
        return False
    # A file may be sorted by an amount too, but amounts climb unevenly, from far below their largest.
    is_sorted = max((steps > 0).mean(), (steps < 0).mean()) > 0.98
    if is_sorted and ((steps == np.median(steps)).mean() > 0.5 or adjacent > max(12, count / 10) or low > high / 2):
        return bool(repeats <= count / 50)
    # Drawn freely, a number would equal another about half as often as it lies next to one.
    if adjacent >= FEW_ROWS - 5 and repeats <= adjacent / 50:
        return True
    unevenness = np.abs((ordered - low) / (high - low) - np.linspace(0, 1, count)).max()
    are_random = high >= 1e8 and unevenness <= 0.02 + 2 / np.sqrt(count)
    unused = gaps[gaps > max(50 * np.median(gaps), (high - low) / 100)].sum()
    are_in_blocks = low >= 1e7 and len(str(int(low))) == len(str(int(high))) and unused > (high - low) / 4
    return bool(are_random or are_in_blocks)


def are_codes(values: np.ndarray) -> bool:
    """Whether how often a number comes is unrelated to how often its neighbours do, so that order means nothing."""
    if not len(values) or np.ptp(values) < _FEW_VALUES:
        return False
    levels, counts = np.unique(values, return_counts=True)
    repeated = counts > 1
    if repeated.sum() <= _FEW_VALUES or levels[0] < -1 or counts[repeated].sum() < len(values) / 2:
        return False
    # Amounts thin out in a long tail, and people like round ones. But amounts of twelve digits would not repeat.
    middle = np.median(levels)
    if (levels.mean() > 3 * middle and middle < 1e11) or _are_round(levels[repeated], counts[repeated]):
        return False
    return _have_isolated_peaks(levels, counts) or _are_overdispersed(counts)


def are_measurements(values: np.ndarray, others: Iterable[np.ndarray]) -> bool:
    """Whether numbers whose frequencies look like a code's still have an order that means something.

    Counts that are mostly odd, and a sensor that skips levels, have isolated peaks too. But their frequencies follow a
    smooth envelope, and they rise or fall with another column. NaN marks a missing value.
    """
    log_counts = np.log(np.unique_counts(values[~np.isnan(values)]).counts)
    if len(log_counts) <= _FEW_VALUES:
        return False
    window = np.array([1, 1, 1, 0, 1, 1, 1])
    envelope = np.convolve(log_counts, window, "same") / np.convolve(np.ones(len(log_counts)), window, "same")
    return _correlation(log_counts, envelope) > 0.3 and any(_move_together(values, other) for other in others)


def _move_together(first: np.ndarray, second: np.ndarray) -> bool:
    """Nested codes, such as a county and its state, rise together too, but there one gives the other."""
    known = ~np.isnan(first + second)
    if known.sum() < FEW_ROWS:
        return False
    ranks = [np.searchsorted(np.sort(values[known]), values[known]) for values in (first, second)]
    if abs(_correlation(*ranks)) < 0.6:
        return False
    return len(np.unique(ranks[0] * len(known) + ranks[1])) > 1.2 * max(len(np.unique(rank)) for rank in ranks)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


def _could_be_timestamps(low: float, high: float, count: int) -> bool:
    """Seconds since 1970, spread too thinly to be a counter."""
    return low > 0.6e9 and high < 2.2e9 and high - low > max(1e5, 2 * count)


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
    if len(counts) < 300 or np.subtract(*np.quantile(counts, (0.84, 0.16))) / 2 < np.sqrt(1.5 * np.median(counts)):
        return False
    ranks = np.searchsorted(np.sort(counts), counts)  # So that one very common value does not hide a correlation.
    correlations = [np.corrcoef(ranks[:-lag], ranks[lag:])[0, 1] for lag in range(1, 11)]
    return bool(np.abs(correlations).max() < 0.02 + 3.5 / np.sqrt(len(counts)))
