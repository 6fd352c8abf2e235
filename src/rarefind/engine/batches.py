"""Cutting rows into an epoch's batches, on the host, so that shapes depend on the recipe and not on the file."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rarefind.engine.epoch import Batches, Tree
from rarefind.features.tokens import Tokens

WIDEST_WINDOW = 2048


def padded_size(size: int, minimum: int = 8) -> int:
    """The next size up in a short series (8, 12, 16, 24, 32...), so that similar tables share a compiled program."""
    power = 1 << max(0, size - 1).bit_length()
    return size and max(minimum, 3 * power // 4 if 3 * power // 4 >= size else power)


def stack_batches(
    rng: np.random.Generator,
    rows: np.ndarray,
    batch_size: int,
    gather: Callable[[np.ndarray], Tree],
    y: np.ndarray,
    weight: np.ndarray,
) -> Batches:
    """These rows in this order. The last batch is padded with rows of weight 0."""
    steps = -(-len(rows) // batch_size)
    picked = np.resize(rows, (steps, batch_size))
    weights = weight.take(picked).astype(np.float32, copy=False)
    weights.ravel()[len(rows) :] = 0
    seeds = rng.integers(1 << 32, size=steps, dtype=np.uint32)
    return Batches(gather(picked), y.take(picked, 0).astype(np.int32, copy=False), weights, seeds)


class TokenDropout:
    """Each step reads a random window of a text's shuffled tokens, so that dropped tokens cost nothing."""

    def __init__(self, tokens: Tokens, dropout: float, rng: np.random.Generator) -> None:
        self._lengths = np.diff(tokens.layout).astype(np.int64)
        self._kept = np.ceil(self._lengths * (1 - dropout)).astype(np.int64)
        # Under dropout the longest texts just lose more tokens, instead of making every batch wide.
        width = min(np.quantile(self._kept, 0.7), WIDEST_WINDOW) if dropout else self._kept.max()
        self._width = padded_size(max(1, int(width)))
        self._kept = np.minimum(self._kept, self._width)

        # Each text's first tokens come again after its last, so that a window can wrap around.
        spans = self._lengths + self._kept
        self._starts = np.cumsum(spans) - spans
        ids, weights = (np.zeros(spans.sum() + self._width, dtype) for dtype in (np.int32, np.float32))
        for length in np.unique(self._lengths[self._lengths > 0]):
            texts = np.flatnonzero(self._lengths == length)
            order = rng.permuted(tokens.layout[texts, None] + np.arange(length), axis=1)
            order = np.hstack([order, order[:, : self._kept[texts[0]]]])
            places = self._starts[texts, None] + np.arange(order.shape[1])
            ids[places], weights[places] = tokens.ids[order], tokens.weights[order]
        self._ids, self._weights = sliding_window_view(ids, self._width), sliding_window_view(weights, self._width)

    def gather(
        self, rng: np.random.Generator, rows: np.ndarray, scales: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Ids and weights, with one more axis than `rows`. Weights are scaled up for the tokens left out."""
        lengths, kept = self._lengths[rows], self._kept[rows]
        starts = self._starts[rows] + (rng.random(rows.shape) * lengths).astype(np.int64)
        weights = self._weights[starts]
        weights *= np.arange(self._width) < kept[..., None]
        weights *= (lengths / np.maximum(kept, 1)).astype(np.float32)[..., None]
        ids = self._ids[starts]
        return ids, weights if scales is None else weights * scales[ids]
