"""Initial weights and dropout."""

from typing import Any

import numpy as np

from rarefind.arrays import Tensor


def init_dense(rng: np.random.Generator, name: str, inputs: int, outputs: int) -> tuple[np.ndarray, np.ndarray]:
    """A dense layer's matrix and bias. In NumPy, because every small JAX call would compile on its own."""
    shape = (inputs, outputs)
    if name == "truncated_normal":
        matrix = rng.normal(size=shape)
        while (far := np.abs(matrix) > 2).any():
            matrix[far] = rng.normal(size=far.sum())
        return (0.1 * matrix).astype(np.float32), np.full(outputs, 0.1, np.float32)
    limit = np.sqrt(6 / max(1, inputs + outputs if name == "glorot" else inputs))
    return rng.uniform(-limit, limit, shape).astype(np.float32), np.zeros(outputs, np.float32)


def dropout(xp: Any, units: Tensor, rate: float, seed: Tensor) -> Tensor:
    """Zero a share `rate` of the units and scale up the rest (Srivastava et al., 2014). `seed` is a uint32."""
    # An integer hash of each unit's place fuses with the layer; JAX's own generator doubles a step's time on a CPU.
    bits = xp.reshape(xp.arange(units.size, dtype=xp.uint32), units.shape) * np.uint32(0x9E3779B1) + seed
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return xp.where(bits >= np.uint32(rate * 2**32), units / (1 - rate), 0.0)
