"""A member's weights as they are trained, with gates and padding, and as they are kept, with neither."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from rarefind.engine.batches import bucket
from rarefind.engine.layers import first_weights
from rarefind.features.numeric import FittedFeatures
from rarefind.network import Weights
from rarefind.recipe import Recipe

TABLE_LAYERS = (64, 64)
WIDEST_TEXT_LAYER = 64
STEEPEST = 1e20


@dataclass(frozen=True)
class Sizes:
    numeric: int
    flags: int
    vocabularies: tuple[int, ...]
    embeddings: int

    @classmethod
    def covering(cls, members: Sequence["Sizes"]) -> "Sizes":
        """Room for every member's inputs, so that one compiled program trains them all."""
        numeric, flags = max(one.numeric for one in members), max(one.flags for one in members)
        return cls(
            bucket(numeric, least=2), bucket(flags), tuple(map(bucket, members[0].vocabularies)), members[0].embeddings
        )


def initial_weights(
    rng: np.random.Generator, recipe: Recipe, features: FittedFeatures, sizes: Sizes, room: Sizes, prior: np.ndarray
) -> dict[str, np.ndarray]:
    """`prior` is the class mix of the batches."""
    classes, weights = len(prior), {}
    ramps = 1 if features.ramps is None else features.ramps.shape[1]

    def tower(name: str, automatic: tuple[int, ...], inputs: int) -> np.ndarray:
        widths = (inputs, *(automatic if recipe.layers == "auto" else recipe.layers), classes)
        for depth, shape in enumerate(pairwise(widths)):
            weights[f"{name}.{depth}.matrix"], weights[f"{name}.{depth}.bias"] = first_weights(
                rng, recipe.initializer, *shape
            )
        return weights.pop(f"{name}.0.matrix")

    if room.numeric or room.flags:
        for_signals, for_flags = np.split(
            tower("table", TABLE_LAYERS, ramps * sizes.numeric + sizes.flags), [ramps * sizes.numeric]
        )
        for_signals = for_signals.reshape(ramps, sizes.numeric, for_flags.shape[1])
        for name, matrix, size in (("numeric", for_signals, room.numeric), ("flags", for_flags, room.flags)):
            if size:
                weights[f"table.0.{name}"] = padded(matrix, size, -2)
            if size and recipe.loss.gate_penalty:
                weights[f"gate.{name}"] = np.ones(size, np.float32)
        if features.ramps is not None:
            weights |= {name: padded(part, room.numeric) for name, part in _ramp_constants(features).items()}

    if sizes.vocabularies:
        width = min(WIDEST_TEXT_LAYER, bucket(classes, least=16))
        matrices = np.split(
            tower("text", (width,), sum(sizes.vocabularies) + sizes.embeddings), np.cumsum(sizes.vocabularies)
        )
        for column, size in enumerate(room.vocabularies):
            # Under plain SGD a token that training never meets would keep its first vector, so that must be zero.
            weights[f"text.0.tokens{column}"] = padded(matrices[column] * (not recipe.optimizer.token_rate), size, 0)
        if sizes.embeddings:
            weights["text.0.embeddings"] = matrices[-1]

    if recipe.prior_bias:
        # Starting at the class mix spares the first steps.
        last = max((name for name in weights if name.endswith(".bias")), key=lambda name: int(name.split(".")[1]))
        weights[last] = np.log(prior + 1e-6).astype(np.float32)
    return weights


def _ramp_constants(features: FittedFeatures) -> dict[str, np.ndarray]:
    """Ramps lowered by their mean, since centred inputs train faster."""
    assert features.ramps is not None
    start, end = features.ramps
    slope = np.divide(1, np.maximum(end - start, 1 / STEEPEST), where=end > start, out=np.zeros_like(start))
    sample = features.values[:: max(1, len(features.values) // 512), None, :]
    mean = np.clip((sample - start) * slope, 0, 1).mean(0)
    constants = {"start": start + mean * (end - start), "slope": slope, "floor": -mean, "ceiling": 1 - mean}
    return {f"ramps.{name}": value.astype(np.float32) for name, value in constants.items()}


def padded(array: np.ndarray, size: int, axis: int = -1) -> np.ndarray:
    """With zeros after it along one axis, and row-major, so that rows are quick to gather."""
    if size == array.shape[axis]:
        return np.ascontiguousarray(array)
    shape = list(array.shape)
    shape[axis] = size
    wider = np.zeros(shape, array.dtype)
    wider[tuple(map(slice, array.shape))] = array
    return wider


def folded(weights: Weights) -> dict[str, Any]:
    """The weights that `forward` takes: each gate multiplied into its input's rows of the first layer."""
    plain = {name: value for name, value in weights.items() if not name.startswith("gate.")}
    for name in ("numeric", "flags"):
        if (matrix := plain.get(f"table.0.{name}")) is not None:
            gated = matrix * weights[f"gate.{name}"][:, None] if f"gate.{name}" in weights else matrix
            plain[f"table.0.{name}"] = gated.reshape(-1, matrix.shape[-1])
    return plain


def kept(weights: Weights, sizes: Sizes) -> dict[str, np.ndarray]:
    """Trained weights in NumPy, without their padding."""
    cuts: dict[str, Any] = {f"text.0.tokens{column}": np.s_[:size] for column, size in enumerate(sizes.vocabularies)}
    cuts |= {f"ramps.{name}": np.s_[:, : sizes.numeric] for name in ("start", "slope", "floor", "ceiling")}
    cuts |= {"table.0.numeric": np.s_[:, : sizes.numeric], "gate.numeric": np.s_[: sizes.numeric]}
    cuts |= {"table.0.flags": np.s_[: sizes.flags], "gate.flags": np.s_[: sizes.flags]}
    return folded({name: np.asarray(value)[cuts.get(name, ...)] for name, value in weights.items()})
