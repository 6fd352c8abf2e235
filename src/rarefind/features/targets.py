"""The yes-or-no targets that supervised features are learned against."""

from math import isqrt

import numpy as np

FEWEST_GROUPS = 16


def class_targets(labels: np.ndarray) -> np.ndarray:
    """A boolean (targets, rows) array, from class numbers or from a (rows, tags) array of flags."""
    if labels.ndim > 1:
        return _codes(labels.sum(0)).astype(np.float32) @ labels.T > 0
    codes = _codes(np.bincount(labels))
    return codes[int(len(codes) == 2) :].take(labels, 1)  # Of two classes, the smaller says it all.


def _codes(counts: np.ndarray) -> np.ndarray:
    """(targets, classes): a target for each class, or past 16 classes, about twice their square root.

    Many classes are laid out on a grid by size, with a target for each of its rows and columns, as in an
    error-correcting output code. So no two classes share both targets, and a small class has one in which no large
    class drowns it.
    """
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    if len(counts) <= FEWEST_GROUPS:
        return rank == np.arange(len(counts))[:, None]
    # The largest class is on no column, and has its row to itself.
    others = len(counts) - 1
    groups = max(FEWEST_GROUPS - 1, isqrt(others))
    width = -(-others // groups)
    row, column = 1 + (rank - 1) * groups // others, np.where(rank > 0, (rank - 1) % width, -1)
    return np.vstack([row == np.arange(groups + 1)[:, None], column == np.arange(width)[:, None]])
