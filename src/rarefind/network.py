"""The network: towers for the table and a tower for the text, whose logits add up. Either kind may be absent.

Weights are a flat dict. A tower's layers are `table.0.bias`, `table.1.matrix` and so on; its first layer has one
matrix for each kind of input. Further towers for the table are `table1`, `table2` and so on.
"""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

from rarefind.arrays import Tensor
from rarefind.features.backend import Backend

Weights = Mapping[str, Tensor]


def _silu(xp: Any, x: Tensor) -> Tensor:
    """x times its sigmoid, through tanh, which cannot overflow."""
    half = 0.5 * x
    units = xp.tanh(half)
    units *= half  # NumPy works in place, and so stays in the processor's cache.
    units += half
    return units


ACTIVATIONS: dict[str, Callable[[Any, Tensor], Tensor]] = {
    # Not `maximum`, whose gradient at exactly 0 is a half.
    "relu": lambda xp, x: x * xp.astype(x > 0, x.dtype),
    "silu": _silu,
    "tanh": lambda xp, x: xp.tanh(x),
}


class Inputs(NamedTuple):
    numeric: Tensor  # (rows, numeric features)
    flags: Tensor  # (rows, flags)
    tokens: Sequence[Any]  # one per text column, in the form that `bag` takes
    embeddings: Tensor | None


def forward(
    xp: Any,
    weights: Weights,
    inputs: Inputs,
    activation: str,
    bag: Callable[[Tensor, Any], Tensor],
    drop: Callable[[Tensor], Tensor] = lambda units: units,
) -> Tensor:
    """Logits. `bag` sums each row's token vectors, and `drop` is dropout, in training."""
    first_layers = _table(xp, weights, inputs) | {"text": _text(weights, inputs, bag)}
    logits = []
    for tower, parts in first_layers.items():
        if not parts:
            continue
        units, depth = sum(parts, weights[f"{tower}.0.bias"]), 1
        while f"{tower}.{depth}.bias" in weights:
            units = drop(ACTIVATIONS[activation](xp, units))
            units = units @ weights[f"{tower}.{depth}.matrix"]
            units += weights[f"{tower}.{depth}.bias"]
            depth += 1
        logits.append(units)
    return sum(logits[1:], logits[0])


def score(backend: Backend, weights: Weights, inputs: Inputs, activation: str) -> Tensor:
    """Logits from a trained network, for whole texts."""
    return forward(backend.xp, weights, inputs, activation, backend.bag)


def table_blocks(xp: Any, weights: Weights, inputs: Inputs) -> dict[str, Tensor]:
    """What the first layers of the table's towers read."""
    blocks = {"numeric": inputs.numeric, "flags": inputs.flags}
    if "ramps.start" in weights:
        # The piecewise-linear encoding (Gorishniy et al., 2022): each number's progress through each of its bins.
        rise = inputs.numeric[..., None, :] - weights["ramps.start"]  # (rows, bins, numeric)
        rise *= weights["ramps.slope"]
        encoded = xp.minimum(xp.maximum(rise, weights["ramps.floor"]), weights["ramps.ceiling"])
        blocks["numeric"] = xp.reshape(encoded, (*encoded.shape[:-3], -1, prod(weights["ramps.start"].shape[-2:])))
    if "smooth.floor" in weights:
        blocks["smooth"] = smooth(xp, weights, inputs.numeric)
    return blocks


def smooth(xp: Any, weights: Weights, numeric: Tensor) -> Tensor:
    """Each number on a scale that is linear near its median, logarithmic in its tails, and bounded."""
    return xp.minimum(xp.maximum(xp.asinh(0.5 * numeric), weights["smooth.floor"]), weights["smooth.ceiling"])


def _table(xp: Any, weights: Weights, inputs: Inputs) -> dict[str, list[Tensor]]:
    blocks, towers = table_blocks(xp, weights, inputs), dict[str, list[Tensor]]()
    while f"{(tower := table_tower(len(towers)))}.0.bias" in weights:
        matrices = {name: weights.get(f"{tower}.0.{name}") for name in blocks}
        towers[tower] = [blocks[name] @ matrix for name, matrix in matrices.items() if matrix is not None]
    return towers


def table_tower(number: int) -> str:
    return f"table{number or ''}"


def _text(weights: Weights, inputs: Inputs, bag: Callable[[Tensor, Any], Tensor]) -> list[Tensor]:
    parts = [bag(weights[f"text.0.tokens{column}"], tokens) for column, tokens in enumerate(inputs.tokens)]
    return parts if inputs.embeddings is None else [*parts, inputs.embeddings @ weights["text.0.embeddings"]]
