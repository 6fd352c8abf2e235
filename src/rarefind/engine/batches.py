"""Cutting rows into an epoch's batches, on the host, so that shapes depend on the recipe and not on the file."""

from collections.abc import Callable

import numpy as np

from rarefind.engine.epoch import Batches, Tree
from rarefind.features.tokens import Tokens

WIDEST_SAMPLE = 2048
CELLS_AT_ONCE = 1 << 16
JITTER_CELLS = 1 << 17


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
    """Each step reads a stratified sample of a text's tokens, so that dropped tokens cost nothing."""

    def __init__(self, tokens: Tokens, dropout: float, rng: np.random.Generator) -> None:
        self._tokens, lengths = tokens, np.diff(tokens.layout)
        kept = np.ceil(lengths * (1 - dropout))
        # Under dropout the longest texts just lose more tokens, instead of making every batch wide.
        width = min(np.quantile(kept, 0.7), WIDEST_SAMPLE) if dropout else kept.max()
        self._places = np.arange(padded_size(max(1, int(width))), dtype=np.float32)
        self._kept = np.minimum(kept, len(self._places)).astype(np.float32)
        self._stride = (lengths / np.maximum(self._kept, 1)).astype(np.float32)
        # Each token is drawn from a stratum of its own. Ready-made draws are quicker than new ones.
        jitter = rng.integers(256, size=(JITTER_CELLS // len(self._places) + 1, len(self._places)), dtype=np.uint8)
        self._strata = self._places + jitter * np.float32(bool(dropout) / 256)

    def gather(
        self, rng: np.random.Generator, rows: np.ndarray, scales: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Ids and weights, with one more axis than `rows`. Weights are scaled up for the tokens left out."""
        tokens, flat, width = self._tokens, rows.ravel(), len(self._places)
        ids, weights = np.empty((len(flat), width), np.int32), np.empty((len(flat), width), np.float32)
        for start in range(0, len(flat), size := CELLS_AT_ONCE // width + 1):
            texts = flat[block := slice(start, start + size)]
            stride = self._stride[texts, None]
            places = (self._strata[rng.integers(len(self._strata), size=len(texts))] * stride).astype(np.int64)
            places += tokens.layout[texts, None]
            tokens.ids.take(places, out=ids[block], mode="clip")
            tokens.weights.take(places, out=weights[block], mode="clip")
            weights[block] *= (self._places < self._kept[texts, None]) * stride
            if scales is not None:
                weights[block] *= scales.take(ids[block], mode="clip")
        return ids.reshape(*rows.shape, width), weights.reshape(*rows.shape, width)
