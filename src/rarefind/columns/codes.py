"""Telling whole numbers that name things (postcodes, order numbers) from those that measure them.

A measurement read as a code loses its order, which is the worse mistake, so every test here leans towards numbers.
"""

import numpy as np

from rarefind.notes import Note

FEW_ROWS = 50  # In fewer rows than this, having no repeats says little.
_FEW_VALUES = 16  # A network can learn this many values one by one, whichever way they are read.
_CLEAR = 5.0  # Standard errors that count as evidence.
_RANGES = 8


def are_identifiers(values: np.ndarray, y: np.ndarray) -> bool:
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
    if high < 1e8 or repeats > count / 5 or unevenness > 0.02 + 2 / np.sqrt(count):
        return False
    return _excess(np.searchsorted(ordered, values) * _RANGES // count, _marked(y))[1] < _CLEAR - 2


def why_codes(values: np.ndarray, y: np.ndarray) -> Note | None:
    """The evidence that the order of these numbers means nothing, or None if there is too little."""
    distinct, counts = np.unique(values, return_counts=True)
    repeated = counts > 1
    if repeated.sum() <= _FEW_VALUES or distinct[0] < -1 or counts[repeated].sum() < len(values) / 2:
        return None
    # Amounts thin out in a long tail, and people like round ones.
    if distinct.mean() > 3 * np.median(distinct) or _heaped(distinct[repeated], counts[repeated]):
        return None
    scattered = _scattered(distinct, counts)
    if not scattered and counts[repeated].mean() < 5:
        return None
    places, marked = np.searchsorted(distinct, values), _marked(y)
    by_value, evidence = _excess(places, marked)
    by_range, trend = _excess(places * _RANGES // len(distinct), marked)
    if trend > _CLEAR and by_range > by_value / 2:
        return None
    if scattered:
        return Note("codes-frequency")
    if evidence > _CLEAR and _neighbours_differ(places, counts, marked):
        return Note("codes-class-rate")
    return None


def _could_be_timestamps(low: float, high: float, count: int) -> bool:
    """Seconds or milliseconds since 1970, spread too thinly to be a counter."""
    in_range = any(low > 0.6e9 * unit and high < 2.2e9 * unit and high - low > 1e5 * unit for unit in (1, 1000))
    return in_range and high - low > 2 * count


def _heaped(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whether far more than the expected three in ten end in 0, 5 or 9. Roots keep one value from deciding it."""
    return bool(np.average(np.isin(distinct % 10, (0, 5, 9)), weights=np.sqrt(counts)) > 0.55)


def _scattered(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whether most repeats fall on values far commoner than a neighbour, as never happens on a smooth scale."""
    gaps = np.diff(distinct)
    step = np.median(gaps)
    regular = np.abs(gaps - step) <= 1
    # On a coarse scale, such as days counted in hours, neighbours are more than 1 apart.
    adjacent = regular if step > 1 and regular.mean() > 0.7 else gaps == 1
    before, after = np.r_[0, counts[:-1] * adjacent], np.r_[counts[1:] * adjacent, 0]
    # Each row's twins against its neighbours: on a smooth scale, even a sparse one, they are about as many.
    twins = counts - 1
    rarer, commoner = np.minimum(before, after), np.maximum(before, after)
    peaks = (twins > 2 * commoner + 2 * np.sqrt(commoner) + 1) | (twins > 4 * rarer + 4 * np.sqrt(rarer) + 3)
    weights = np.sqrt(counts) * (twins > 1)
    return bool(peaks.sum() >= _FEW_VALUES / 2 and weights[peaks].sum() > 0.4 * weights.sum())


def _marked(y: np.ndarray) -> np.ndarray:
    """The label as one standardised number a row: whether it is outside the largest class."""
    rare = y != np.bincount(y[y >= 0], minlength=1).argmax()
    return (rare - rare.mean()) / (rare.std() or 1)


def _excess(groups: np.ndarray, marked: np.ndarray) -> tuple[float, float]:
    """How alike two rows of one group are (their correlation), and that in standard errors of pure chance."""
    sizes = np.bincount(groups)
    products = np.bincount(groups, marked) ** 2 - np.bincount(groups, marked**2)
    weights = 1 / np.maximum(sizes, 1)
    total, pairs = products @ weights, sizes * (sizes - 1.0)
    return total / max(pairs @ weights, 1), total / np.sqrt(max(2 * pairs @ weights**2, 1))


def _neighbours_differ(places: np.ndarray, counts: np.ndarray, marked: np.ndarray) -> bool:
    """Whether class rates vary across many values, not just a few, and neighbours' rates are unrelated."""
    scores = np.bincount(places, marked) / np.sqrt(counts)
    scores = np.clip(scores - np.median(scores), *np.quantile(scores - np.median(scores), (0.1, 0.9)))
    scores -= scores.mean()
    spread = scores @ scores
    # Chance alone leaves about 0.6 a value after the clipping.
    return bool(spread > len(scores) and scores[1:] @ scores[:-1] < 0.3 * (spread - 0.6 * len(scores)))
