"""Supervised token weights: the log-count ratios of NBSVM (Wang and Manning, 2012).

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
TOKENS_AT_ONCE = 2_000_000


def keyword_scales(tokens: Tokens, labels: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    """For each member, a factor for each token, from the classes or tags of the rows that its mask marks."""
    classes = labels == np.unique(labels)[:, None] if labels.ndim == 1 else labels.T > 0
    masks = np.vstack([classes, np.ones(tokens.count, bool)])
    everywhere, squares = _document_counts(tokens, masks), np.zeros(tokens.size)
    for start in range(0, len(tokens.ids), TOKENS_AT_ONCE):
        block = slice(start, start + TOKENS_AT_ONCE)
        squares += np.bincount(tokens.ids[block], tokens.weights[block] ** 2, tokens.size)

    def scales(rows: np.ndarray) -> np.ndarray:
        counts = everywhere - _document_counts(tokens, masks & ~rows)
        ratios = _typical_ratios(counts, (classes & rows).sum(1) / rows.sum())
        # The more classes there are, the less one scale says about any of them.
        scales = (LEAST_RATIO + ratios) ** (len(classes) ** -0.15)
        # Texts keep their mean squared norm, so that one learning rate suits any.
        return (scales * np.sqrt(squares.sum() / (squares @ scales**2))).astype(np.float32)

    return in_threads(scales, members)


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
