"""L2-regularised logistic regression, for when labels are too few to tell a network when to stop. It needs no JAX.

Its weights are those of a network with no hidden layer, so it is stored, scored and exported like any other.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rarefind.network import Inputs, table_blocks

PENALTY = 0.1
# A block's inputs are multiplied by its scale, so a smaller one is penalised more. Embeddings have a scale of 1.
TABLE_SCALE = 0.3
TOKEN_SCALE = 0.5


def linear_design(inputs: Inputs, bins: Mapping[str, np.ndarray]) -> tuple[Any, dict[str, np.ndarray]]:
    """The inputs side by side, and each block's scale per column, by the name of its weights.

    `bins` holds the constants of the piecewise-linear encoding, if there is one.
    """
    from scipy.sparse import csr_array, hstack  # Slow to import, and networks never need it.

    blocks = {f"table.0.{name}": (block, TABLE_SCALE) for name, block in table_blocks(np, bins, inputs).items()}
    for column, tokens in enumerate(inputs.tokens):
        blocks[f"text.0.tokens{column}"] = tokens.to_csr(), TOKEN_SCALE
    if inputs.embeddings is not None:
        blocks["text.0.embeddings"] = inputs.embeddings, 1.0
    design = hstack([csr_array(block, dtype=np.float32) * scale for block, scale in blocks.values()], format="csr")
    return design, {name: np.full(block.shape[1], scale) for name, (block, scale) in blocks.items() if block.shape[1]}


def linear_weights(
    matrix: np.ndarray, bias: np.ndarray, scales: Mapping[str, np.ndarray], bins: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """A member's weights, from those of its design's columns."""
    blocks = np.split(matrix, np.cumsum([len(scale) for scale in scales.values()])[:-1])
    weights = {name: block * scales[name][:, None] for name, block in zip(scales, blocks, strict=True)}
    towers = sorted({name.partition(".")[0] for name in weights})
    weights |= {f"{tower}.0.bias": bias / len(towers) for tower in towers}
    return {name: np.ascontiguousarray(array, np.float32) for name, array in (weights | dict(bins)).items()}
