"""Cutting rows into an epoch's batches, on the host, so that shapes depend on the recipe and not on the file."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rarefind.arrays import Tensor
from rarefind.engine.epoch import Batches, Tree
from rarefind.features.backend import NUMPY
from rarefind.features.tokens import Tokens

MOST_KEPT = 2048  # of a text's tokens, under dropout
SLOTS = 7  # about the most for the mean text
CELLS_AT_ONCE = 1 << 16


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


class Bags(NamedTuple):
    """A batch's tokens, in slots of one width. A longer text gets more slots, so that little is padding."""

    ids: Tensor  # (slots, width)
    weights: Tensor
    rows: Tensor  # (slots,), sorted
    stride: Tensor  # (rows,): how many of a text's tokens each of these stands for


class TokenDropout:
    """Each step reads a stratified sample of a text's tokens, so that dropped tokens cost nothing."""

    def __init__(self, tokens: Tokens, dropout: float, rng: np.random.Generator) -> None:
        self._tokens, self._lengths = tokens, np.diff(tokens.layout)
        # The longest texts just lose more tokens, instead of crowding out the rest of their batch.
        kept = np.minimum(self._lengths * (1 - dropout), min(np.quantile(self._lengths, 0.95) / 2, MOST_KEPT))
        width = padded_size(1 + int(kept.mean() / SLOTS), 16) if dropout else padded_size(int(self._lengths.max()))
        self._slots = max(1, round(np.maximum(kept / width, 1).mean()))  # of the mean text
        self._further = np.maximum(kept / width - 1, 1e-3)  # slots that each text would like beyond its first
        # Each token is drawn from a stratum of its own. Ready-made draws are quicker than new ones.
        self._places = np.arange(width, dtype=np.float32)
        jitter = rng.integers(256, size=(CELLS_AT_ONCE // width + 1, width), dtype=np.uint8)
        self._strata = self._places + jitter * np.float32(bool(dropout) / 256)

    def gather(self, rng: np.random.Generator, rows: np.ndarray, scales: np.ndarray | None) -> Bags:
        """For (steps, batch size) rows."""
        tokens, width, (steps, size) = self._tokens, len(self._places), rows.shape
        wanted = self._further[rows].cumsum(1)
        slots = 1 + np.diff(np.rint(wanted / wanted[:, -1:] * size * (self._slots - 1)), prepend=0).astype(int).ravel()
        lengths, starts = self._lengths[rows.ravel()], tokens.layout[rows.ravel()]
        kept = np.minimum(slots * width, lengths)
        stride = (lengths / np.maximum(kept, 1)).astype(np.float32)
        owners, ranks = NUMPY.ranges(slots)
        ids, weights = np.empty((len(owners), width), np.int32), np.empty((len(owners), width), np.float32)
        for start in range(0, len(owners), len(self._strata)):
            texts = owners[block := slice(start, start + len(self._strata)), None]
            before = (ranks[block, None] * width).astype(np.float32)
            strata = self._strata.take(rng.integers(len(self._strata), size=len(texts)), 0) + before
            used = strata < kept[texts].astype(np.float32)
            places = (strata * stride[texts]).astype(np.int64) + starts[texts]
            tokens.ids.take(places, out=ids[block], mode="clip")
            np.multiply(tokens.weights.take(places, mode="clip"), used, out=weights[block])
            if scales is not None:
                weights[block] *= scales.take(ids[block], mode="clip")
        owners = (owners % size).astype(np.int32).reshape(steps, -1)
        return Bags(ids.reshape(steps, -1, width), weights.reshape(steps, -1, width), owners, stride.reshape(steps, -1))
