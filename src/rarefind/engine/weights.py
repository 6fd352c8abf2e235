"""A member's weights as they are trained, with input gates and padding, and as they are saved, with neither."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from rarefind.engine.batches import padded_size
from rarefind.engine.layers import init_dense
from rarefind.features.numeric import FittedFeatures
from rarefind.network import Weights
from rarefind.recipe import Recipe

TABLE_LAYERS = (64, 64)
WIDEST_TEXT_LAYER = 64


@dataclass(frozen=True)
class Sizes:
    numeric: int
    flags: int
    vocabularies: tuple[int, ...]
    embeddings: int

    @classmethod
    def covering(cls, members: Sequence["Sizes"], least: int = 0) -> "Sizes":
        """Padded to fit every member's inputs, so that one compiled program trains them all."""
        numeric = padded_size(max(least, *(member.numeric for member in members)), minimum=2)
        flags = padded_size(max(least, *(member.flags for member in members)))
        return cls(numeric, flags, tuple(map(padded_size, members[0].vocabularies)), members[0].embeddings)


def initial_weights(
    rng: np.random.Generator, recipe: Recipe, features: FittedFeatures, sizes: Sizes, shared: Sizes, prior: np.ndarray
) -> dict[str, np.ndarray]:
    """`shared` is the padded sizes, and `prior` the output's bias at the class mix."""
    classes, weights = len(prior), {}
    bins = len(features.bins["ramps.start"]) if features.bins else 1

    def tower(name: str, automatic: tuple[int, ...], inputs: int) -> np.ndarray:
        widths = (inputs, *(automatic if recipe.layers == "auto" else recipe.layers), classes)
        for depth, shape in enumerate(pairwise(widths)):
            layer = f"{name}.{depth}"
            weights[f"{layer}.matrix"], weights[f"{layer}.bias"] = init_dense(rng, recipe.initializer, *shape)
        return weights.pop(f"{name}.0.matrix")

    if shared.numeric or shared.flags:
        inputs = bins * sizes.numeric
        numeric, flags = np.split(tower("table", TABLE_LAYERS, inputs + sizes.flags), [inputs])
        numeric = numeric.reshape(bins, sizes.numeric, flags.shape[1])
        for name, matrix, size in (("numeric", numeric, shared.numeric), ("flags", flags, shared.flags)):
            if size:
                weights[f"table.0.{name}"] = padded(matrix, size, -2)
            if size and recipe.loss.gate_penalty:
                weights[f"gate.{name}"] = np.ones(size, np.float32)
        weights |= {name: padded(part, shared.numeric) for name, part in features.bins.items()}

    if sizes.vocabularies:
        width = min(WIDEST_TEXT_LAYER, padded_size(classes, minimum=16))
        ends = np.cumsum(sizes.vocabularies)
        matrices = np.split(tower("text", (width,), ends[-1] + sizes.embeddings), ends)
        for column, size in enumerate(shared.vocabularies):
            # Under plain SGD a token that training never meets would keep its initial vector, so that must be zero.
            name, zeros = f"text.0.tokens{column}", np.zeros((size, matrices[column].shape[1]), np.float32)
            weights[name] = zeros if recipe.optimizer.token_rate else padded(matrices[column], size, 0)
        if sizes.embeddings:
            weights["text.0.embeddings"] = matrices[-1]

    if recipe.prior_bias:
        # Starting at the class mix spares the first steps.
        last = max((name for name in weights if name.endswith(".bias")), key=lambda name: int(name.split(".")[1]))
        weights[last] = prior.astype(np.float32)
    return weights


def padded(array: np.ndarray, size: int, axis: int = -1) -> np.ndarray:
    """With zeros after it along one axis."""
    widths = np.zeros((array.ndim, 2), int)
    widths[axis, 1] = size - array.shape[axis]
    return np.pad(array, widths) if widths.any() else array


def fold_gates(weights: Weights) -> dict[str, Any]:
    """The weights that `forward` takes: each gate multiplied into its input's rows of the first layer."""
    plain = {name: value for name, value in weights.items() if not name.startswith("gate.")}
    for name in ("numeric", "flags"):
        if (matrix := plain.get(f"table.0.{name}")) is not None:
            gated = matrix * weights[f"gate.{name}"][:, None] if f"gate.{name}" in weights else matrix
            plain[f"table.0.{name}"] = gated.reshape(-1, matrix.shape[-1])
    return plain


def for_scoring(weights: Weights, sizes: Sizes, token_scales: Sequence[np.ndarray | None]) -> dict[str, np.ndarray]:
    """Trained weights in NumPy, without their padding, and with the keywords' scales folded in."""
    cuts: dict[str, Any] = {f"text.0.tokens{column}": np.s_[:size] for column, size in enumerate(sizes.vocabularies)}
    cuts |= {f"ramps.{name}": np.s_[:, : sizes.numeric] for name in ("start", "slope", "floor", "ceiling")}
    cuts |= {"table.0.numeric": np.s_[:, : sizes.numeric], "gate.numeric": np.s_[: sizes.numeric]}
    cuts |= {"table.0.flags": np.s_[: sizes.flags], "gate.flags": np.s_[: sizes.flags]}
    plain = fold_gates({name: np.asarray(value)[cuts.get(name, ...)] for name, value in weights.items()})
    for column, scales in enumerate(token_scales):
        if scales is not None:
            plain[f"text.0.tokens{column}"] = plain[f"text.0.tokens{column}"] * scales[:, None]
    return plain
