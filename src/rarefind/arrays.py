"""Array types and the few array helpers that every package needs."""

from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

# An array of whichever back end is running: NumPy to score, JAX to train, ndonnx to export.
Tensor = Any


def _put_aside(array: np.ndarray, info: SerializationInfo) -> str:
    tensors: Any = info.context
    name = str(len(tensors))
    tensors[name] = np.ascontiguousarray(array)
    return name


def _take_back(name: str, info: ValidationInfo) -> np.ndarray:
    tensors: Any = info.context
    return tensors[name]


# An array field of a fitted part. The model file's JSON holds its name, and the tensors beside it its values.
Stored = Annotated[np.ndarray, PlainValidator(_take_back), PlainSerializer(_put_aside)]


def log_softmax(xp: Any, logits: Tensor) -> Tensor:
    shifted = logits - xp.max(logits, axis=-1, keepdims=True)
    return shifted - xp.log(xp.sum(xp.exp(shifted), axis=-1, keepdims=True))


def for_row_sums(logits: np.ndarray) -> np.ndarray:
    """In float64, and column-major if there are few classes: NumPy is slow along a short last axis."""
    return logits.astype(np.float64, "F" if logits.shape[1] < 16 else "C")


def draw(rng: np.random.Generator, weight: np.ndarray, size: int) -> np.ndarray:
    """`size` row numbers, in order, each appearing as nearly in proportion to its weight as can be."""
    edges = np.cumsum(weight, dtype=np.float64)
    return np.searchsorted(edges[:-1], (np.arange(size) + rng.random()) * (edges[-1] / size), side="right")


def priority_sample(rng: np.random.Generator, priority: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `size` rows, favouring a high priority, and how many rows each one then stands for."""
    if len(priority) <= size:
        return np.arange(len(priority)), np.ones(len(priority))
    # Priority sampling (Duffield, Lund and Thorup, 2007): weighted sums over the kept rows are unbiased.
    keys = rng.random(len(priority))
    np.divide(priority, np.subtract(1, keys, out=keys), out=keys)
    bar = np.partition(keys, -size - 1)[-size - 1]
    kept = np.flatnonzero(keys > bar)
    return kept, np.maximum(1, bar / priority[kept])


def balanced(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Row weights rescaled so that every class has the same total."""
    return weight / np.bincount(y, weight)[y]
