"""Supervised token weights for long texts, in the manner of NBSVM (Wang and Manning, 2012).

A text's vector has a fixed norm, so among thousands of words a telling one is learned more slowly than the rest are
memorised. Training scales such tokens up, and then folds the scales into their vectors, so scoring needs nothing more.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from rarefind.features.tokens import Tokens

# About 300 characters. Up to this mean length, no token is scaled.
SHORT_TEXT_TOKENS = 1_000
# The most that a token's squared scale grows, for each such length in the mean text.
MOST_BOOST = 10


def keyword_scales(tokens: Tokens, y: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
    """A factor for each token, from the labels of the rows marked. None if all would be 1."""
    length = len(tokens.ids) / tokens.count / SHORT_TEXT_TOKENS
    if length <= 1:
        return None
    classes = (y == np.unique(y[rows])[:, None]) & rows  # (classes, rows)
    sizes, members = classes.sum(1, keepdims=True), csr_array(classes, dtype=np.float32)

    def by_class(values: np.ndarray) -> np.ndarray:
        return (members @ replace(tokens, weights=values).to_csr()).toarray()

    statistic = _g_test(by_class(np.ones_like(tokens.weights)), sizes).max(0)
    excess = np.maximum(statistic / (2 * np.log(tokens.size * len(sizes))) - 1, 0)  # Past Bonferroni's bound, roughly.
    if not excess.any():
        return None
    # Together the keywords gain about as much squared norm as half a text has, in the class that has most of them.
    norm = (by_class(tokens.weights**2) @ excess / sizes[:, 0]).max()
    return np.sqrt(1 + np.minimum(excess * (1 - 1 / length) / norm, MOST_BOOST * length)).astype(np.float32)


def _g_test(counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each class and token: whether the share of texts with the token differs between the class and the rest."""

    def log_likelihood(hits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return xlogy(hits, hits) + xlogy(rows - hits, rows - hits) - xlogy(rows, rows)

    total, rows = counts.sum(0, np.float64), sizes.sum()
    apart = log_likelihood(counts.astype(float), sizes) + log_likelihood(total - counts, rows - sizes)
    return 2 * (apart - log_likelihood(total, rows))
