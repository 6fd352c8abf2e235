"""Supervised token weights for long texts, in the manner of NBSVM (Wang and Manning, 2012).

A text's vector has a fixed norm, so among thousands of words a telling one is learned more slowly than the rest are
memorised. Training scales such tokens up, and then folds the scales into their vectors, so scoring needs nothing more.
"""

from dataclasses import replace
from functools import reduce

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from rarefind.features.tokens import Tokens

# About 300 characters. Up to this mean length, no token is scaled.
SHORT_TEXT_TOKENS = 1_000
# The most that a token's squared scale grows, for each such length in the mean text.
MOST_BOOST = 10


def keyword_scales(tokens: Tokens, labels: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
    """A factor for each token, from the classes or tags of the rows marked. None if all would be 1."""
    length = len(tokens.ids) / tokens.count / SHORT_TEXT_TOKENS
    if length <= 1:
        return None
    classes = (labels == np.unique(labels)[:, None] if labels.ndim == 1 else labels.T) & rows  # (classes, rows)
    sizes = classes.sum(1, keepdims=True)

    def summed(values: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """(masks, vocabulary), over the rows of each mask."""
        return (csr_array(masks, dtype=np.float32) @ replace(tokens, weights=values).to_csr()).toarray()

    counts = summed(np.ones_like(tokens.weights), np.vstack([classes, rows]))
    total = counts[-1].astype(float)
    statistic = reduce(np.maximum, (_g_test(counts[k], total, size, rows.sum()) for k, size in enumerate(sizes)))
    excess = np.maximum(statistic / (2 * np.log(tokens.size * len(sizes))) - 1, 0)  # Past Bonferroni's bound, roughly.
    if not excess.any():
        return None
    # Together the keywords gain about as much squared norm as half a text has, in the class that has most of them.
    norm = (summed(tokens.weights**2, classes) @ excess / np.maximum(sizes[:, 0], 1)).max()
    return np.sqrt(1 + np.minimum(excess * (1 - 1 / length) / norm, MOST_BOOST * length)).astype(np.float32)


def _g_test(counts: np.ndarray, total: np.ndarray, size: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each token: whether the share of texts that have it differs between a class and the rest."""

    def log_likelihood(hits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return xlogy(hits, hits) + xlogy(rows - hits, rows - hits) - xlogy(rows, rows)

    apart = log_likelihood(counts.astype(float), size) + log_likelihood(total - counts, rows - size)
    return 2 * (apart - log_likelihood(total, rows))
