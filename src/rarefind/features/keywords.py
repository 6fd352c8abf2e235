"""Supervised token weights for long texts and for tags, in the manner of NBSVM (Wang and Manning, 2012).

A text's vector has a fixed norm, so among thousands of words a telling one is learned more slowly than the rest are
memorised. Training scales such tokens up, and then folds the scales into their vectors, so scoring needs nothing more.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from rarefind.features.tokens import Tokens

# About 300 characters. Up to this mean length, tokens are scaled only for tags, of which the rare are learned slowly.
SHORT_TEXT_TOKENS = 1_000
# The most that a token's squared scale grows, for each such length in the mean text.
MOST_BOOST = 10
LEAST_STRENGTH = 0.3  # of the boost, which is whole from twice that length


def keyword_scales(tokens: Tokens, labels: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
    """A factor for each token, from the classes or tags of the rows marked. None if all would be 1."""
    length = len(tokens.ids) / tokens.count / SHORT_TEXT_TOKENS
    if length <= 1 and labels.ndim == 1:
        return None
    classes = (labels == np.unique(labels)[:, None] if labels.ndim == 1 else labels.T) & rows  # (classes, rows)
    sizes = classes.sum(1, keepdims=True)

    def summed(values: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """(masks, vocabulary), over the rows of each mask."""
        return (csr_array(masks, dtype=np.float32) @ replace(tokens, weights=values).to_csr()).toarray()

    counts = summed(np.ones_like(tokens.weights), np.vstack([classes, rows]))
    total, squares, boost = counts[-1].astype(float), summed(tokens.weights**2, classes), np.zeros(tokens.size)
    bonferroni = 2 * np.log(tokens.size * len(classes))  # roughly
    for hits, size, squared in zip(counts, sizes, squares, strict=False):
        # Only a token that is commoner in the class than outside it.
        found = np.flatnonzero(hits * rows.sum() > total * size)
        excess = np.maximum(_g_test(hits[found], total[found], size, rows.sum()) / bonferroni - 1, 0)
        if excess.any():
            # However small the class, its keywords together add about 1 to the squared norm of each of its texts.
            boost[found] = np.maximum(boost[found], excess * size / (squared[found] @ excess))
    if not boost.any():
        return None
    return np.sqrt(1 + np.minimum(boost * np.clip(length / 2, LEAST_STRENGTH, 1), MOST_BOOST * (1 + length))).astype(
        np.float32
    )


def _g_test(counts: np.ndarray, total: np.ndarray, size: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each token: whether the share of texts that have it differs between a class and the rest."""

    def log_likelihood(hits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return xlogy(hits, hits) + xlogy(rows - hits, rows - hits) - xlogy(rows, rows)

    apart = log_likelihood(counts.astype(float), size) + log_likelihood(total - counts, rows - size)
    return 2 * (apart - log_likelihood(total, rows))
