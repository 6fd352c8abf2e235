"""Of a wide table, the columns with any sign of mattering. A network would be slow on the rest, and memorise them."""

from collections.abc import Sequence
from math import erfc

import numpy as np

STRONG_GAIN = 8.0
FEWEST_NUMBERS, WIDE, MOST_NUMBERS = 16, 100, 512
FEWEST_CATEGORIES, MOST_FLAGS = 16, 384


def select_numbers(numbers: np.ndarray, targets: np.ndarray, weight: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """A faint, steady slope is lost among the bins of `strength`, so it has a test of its own."""
    residual = (targets - np.average(targets, 1, weight, keepdims=True)) * weight
    sample = np.sort(np.nan_to_num(numbers[:, :: 1 + numbers.shape[1] // 1024]))
    low, high = (sample[:, [int(share * (sample.shape[1] - 1))]] for share in (0.02, 0.98))
    clipped = np.clip(np.nan_to_num(numbers), low, high)
    clipped -= clipped.mean(1, keepdims=True)
    slope = np.abs(clipped @ residual.T) / np.sqrt(clipped**2 @ residual.T**2 + 1e-300)
    # How far past chance a slope must be depends on how many pass: where most do, even faint ones are real.
    best = slope.max(1)
    threshold = next((z for z in (1.0, 1.5, 2.0, 2.5) if (best > z).mean() > 2 * len(targets) * erfc(z / 2**0.5)), 3.0)
    selected = (best > threshold) | (strength > STRONG_GAIN)
    selected[np.lexsort((-best, strength <= STRONG_GAIN))[MOST_NUMBERS:]] = False
    selected[np.argsort(-strength, kind="stable")[:FEWEST_NUMBERS]] = True
    return np.flatnonzero(selected)


def select_categories(flags: Sequence[int], strength: np.ndarray) -> np.ndarray:
    """A mask of the strongest, until their one-hot flags run past the limit, and of any other that clearly matters."""
    order = np.argsort(-strength, kind="stable")
    selected = strength > STRONG_GAIN
    selected[order[: max(FEWEST_CATEGORIES, np.searchsorted(np.cumsum(np.take(flags, order)), MOST_FLAGS))]] = True
    return selected
