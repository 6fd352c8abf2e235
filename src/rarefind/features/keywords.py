"""Supervised token weights: the log-count ratios of NBSVM (Wang and Manning, 2012), and a boost for keywords.

Under SGD a token's scale sets how fast it is learned. So telling tokens are learned before the rest are memorised.
Training folds the scales into the token vectors, and scoring needs nothing more.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from rarefind.features.tokens import Tokens, spans
from rarefind.parallel import in_threads

# A token that says nothing alone may still say something beside others.
LEAST_RATIO = 0.12
SHORT_TEXT_TOKENS = 1_000  # about 300 characters
# The most that a boost adds to a token's squared scale, for each such length in the mean text.
MOST_BOOST = 10
TAGS = 0.6, 0.8, 1.0  # as from `_for_classes`. Each tag has an output of its own, and the rare are learned slowly.
TOKENS_AT_ONCE = 2_000_000


def keyword_scales(tokens: Tokens, labels: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    """For each member, a factor for each token, from the classes or tags of the rows that its mask marks."""
    classes = labels == np.unique(labels)[:, None] if labels.ndim == 1 else labels.T > 0
    masks = np.vstack([classes, np.ones(tokens.count, bool)])
    everywhere, squares = _document_counts(tokens, masks), np.zeros(tokens.size)
    for start in range(0, len(tokens.ids), TOKENS_AT_ONCE):
        block = slice(start, start + TOKENS_AT_ONCE)
        squares += np.bincount(tokens.ids[block], tokens.weights[block] ** 2, tokens.size)

    mean_squares = squares / np.maximum(everywhere[-1:].toarray()[0], 1)
    length = len(tokens.ids) / tokens.count / SHORT_TEXT_TOKENS
    power, strength, pace = TAGS if labels.ndim > 1 else _for_classes(len(classes), length)

    def scales(rows: np.ndarray) -> np.ndarray:
        counts, sizes = everywhere - _document_counts(tokens, masks & ~rows), (masks & rows).sum(1)
        gains = (LEAST_RATIO + _typical_ratios(counts, sizes[:-1] / sizes[-1])) ** (2 * power)
        # Texts keep their mean squared norm, so that one learning rate suits any.
        gains *= squares.sum() / (squares @ gains)
        boosts = np.minimum(strength * _boosts(counts, sizes, mean_squares), MOST_BOOST * (1 + length))
        return np.sqrt(pace * (gains + boosts), dtype=np.float32)

    return in_threads(scales, members)


def _for_classes(classes: int, length: float) -> tuple[float, float, float]:
    """The power of the ratios, the strength of the boosts, and a factor on the rate of learning.

    A mean over many classes says little of any one. With few, all rows pull the same way, and the full rate overshoots.
    """
    return min(0.85, 2 / classes**0.5), min(1, max(0.3, length / 2)), min(1, classes / 64) ** 0.2


def _document_counts(tokens: Tokens, masks: np.ndarray) -> Any:
    """A sparse (masks, vocabulary) matrix: how many of each mask's rows have each token."""
    from scipy.sparse import csr_array  # Slow to import, and a table's model never needs it.

    rows, counts = np.flatnonzero(masks.any(0)), csr_array((len(masks), tokens.size), dtype=np.float32)
    for span in spans(np.diff(tokens.layout)[rows], TOKENS_AT_ONCE):
        part = tokens.take(rows[span])
        presence = replace(part, weights=np.ones_like(part.weights)).to_csr()
        counts += csr_array(masks[:, rows[span]], dtype=np.float32) @ presence
    return counts


def _typical_ratios(counts: Any, shares: np.ndarray) -> np.ndarray:
    """Each token's root mean square, over the classes, of its log-count ratio. The last row of `counts` is the total.

    Both sides are scaled to the smaller before they are smoothed, so absence from a rare class is weak evidence.
    """
    total, squares = counts[-1:].toarray()[0], np.zeros(counts.shape[1], np.float32)
    for k, share in enumerate(shares.tolist()):
        inside = counts[k : k + 1].toarray()[0]
        squares += np.log((1 + inside * (1 - share)) / (1 + (total - inside) * share)) ** 2
    return np.sqrt(squares / len(shares))


def _boosts(counts: Any, sizes: np.ndarray, mean_squares: np.ndarray) -> np.ndarray:
    """For tokens that go with a class beyond chance. In a rare class or a long text, their steps are few or small."""
    total, boosts = counts[-1:].toarray()[0].astype(float), np.zeros(counts.shape[1])
    bonferroni = 2 * np.log(counts.shape[1] * (len(sizes) - 1))  # roughly
    for k, size in enumerate(sizes[:-1]):
        cells = slice(*counts.indptr[k : k + 2])
        ids, hits = counts.indices[cells], counts.data[cells].astype(float)
        commoner = hits * sizes[-1] > total[ids] * size
        ids, hits = ids[commoner], hits[commoner]
        excess = np.maximum(_g_test(hits, total[ids], size, sizes[-1]) / bonferroni - 1, 0)
        if excess.any():
            # However small the class, its keywords together add about 1 to the squared norm of each of its texts.
            boosts[ids] = np.maximum(boosts[ids], excess * size / (hits * mean_squares[ids] @ excess))
    return boosts


def _g_test(counts: np.ndarray, total: np.ndarray, size: int, rows: int) -> np.ndarray:
    """For each token: whether the share of texts that have it differs between a class and the rest."""

    def log_likelihood(hits: np.ndarray, rows: int) -> np.ndarray:
        both = np.array([hits, rows - hits])
        return (both * np.log(np.maximum(both, 1) / max(rows, 1))).sum(0)

    return 2 * (
        log_likelihood(counts, size) + log_likelihood(total - counts, rows - size) - log_likelihood(total, rows)
    )
