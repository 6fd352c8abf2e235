"""Bins for the piecewise-linear encoding. A bin's input rises from 0 to 1 between its edges, so outliers do no harm."""

import numpy as np

# In chi-squared units: a cut that gains less is as likely to be chance.
MIN_GAIN = 8.0
MAX_SLOPE = 1e20


def bin_constants(edges: np.ndarray, values: np.ndarray) -> dict[str, np.ndarray]:
    """The encoding as the network holds it: less each bin's mean, since centred inputs train faster."""
    start, end = edges
    slope = np.divide(1, np.maximum(end - start, 1 / MAX_SLOPE), where=end > start, out=np.zeros_like(start))
    mean = np.clip((values[:: max(1, len(values) // 512), None, :] - start) * slope, 0, 1).mean(0)
    constants = {"start": start + mean * (end - start), "slope": slope, "floor": -mean, "ceiling": 1 - mean}
    return {f"ramps.{name}": value.astype(np.float32) for name, value in constants.items()}


def bin_edges(values: np.ndarray, targets: np.ndarray, weight: np.ndarray, bins: int, cuts: int) -> np.ndarray:
    """The (2, bins + cuts) edges of quantile bins, then of a narrow bin at each supervised cut. Unused ones are 0."""
    order = np.argsort(values)
    ordered = values[order]
    placed = np.zeros((2, bins + cuts))
    edges = _quantile_edges(ordered, bins)
    placed[:, : len(edges) - 1] = edges[:-1], edges[1:]
    for place, cut in enumerate(_supervised_cuts(ordered, targets[:, order], weight[order], cuts, MIN_GAIN)):
        placed[:, bins + place] = ordered[cut], ordered[cut + 1]
    return placed


def has_trend(values: np.ndarray, targets: np.ndarray, weight: np.ndarray) -> bool:
    """Whether the class mix changes along these values, beyond any doubt."""
    order = np.argsort(values)
    return bool(_supervised_cuts(values[order], targets[:, order], weight[order], 1, 3 * MIN_GAIN))


def _quantile_edges(ordered: np.ndarray, bins: int) -> np.ndarray:
    distinct = ordered[np.diff(ordered, prepend=-np.inf) > 0]
    if len(distinct) <= bins + 1:
        return distinct
    # A value that many rows share would use up several quantiles, so none may count for more than one bin.
    counts = np.diff(np.searchsorted(ordered, distinct), append=len(ordered))
    share = np.cumsum(np.minimum(counts, len(ordered) / bins / 2))
    return np.unique(distinct[np.searchsorted(share, np.linspace(0.005, 0.995, bins + 1) * share[-1])])


def _supervised_cuts(
    ordered: np.ndarray, targets: np.ndarray, weight: np.ndarray, most: int, min_gain: float
) -> list[int]:
    """The places in sorted order at which the class mix changes most, found as a decision tree would."""
    if not most:
        return []
    places = np.flatnonzero(np.diff(ordered, append=np.inf) > 0)
    rows = np.r_[0, np.cumsum(weight)[places]]
    positives = np.pad(np.cumsum(targets * weight, axis=1)[:, places], ((0, 0), (1, 0)))

    def best(low: int, high: int) -> tuple[float, int, int, int]:
        if high - low < 2:
            return 0, low, low, high
        total = rows[high] - rows[low]
        rate = (positives[:, high : high + 1] - positives[:, low : low + 1]) / total
        left = rows[low + 1 : high] - rows[low]
        excess = positives[:, low + 1 : high] - positives[:, low : low + 1] - rate * left
        gains = (excess**2 / (rate * (1 - rate) * (left * (1 - left / total)) + 0.5)).sum(0)
        return gains.max(), low + 1 + int(gains.argmax()), low, high

    spans = [best(0, len(places))]
    cuts: list[int] = []
    while len(cuts) < most and max(spans)[0] > min_gain:
        _, cut, low, high = span = max(spans)
        spans.remove(span)
        cuts.append(int(places[cut - 1]))
        spans += [best(low, cut), best(cut, high)]
    return cuts
