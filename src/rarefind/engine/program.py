"""A recipe as the program that the loop compiles."""

from functools import lru_cache, partial
from itertools import count

import jax
import jax.numpy as jnp
import numpy as np
import optax

from rarefind.arrays import Tensor
from rarefind.engine.batches import Bags
from rarefind.engine.epoch import Program
from rarefind.engine.layers import dropout
from rarefind.engine.losses import label_loss
from rarefind.engine.optimizers import update_rule
from rarefind.engine.weights import fold_gates
from rarefind.network import Inputs, Weights, forward
from rarefind.recipe import Loss, Optimizer, Recipe

# The layers above the token vectors multiply the size of their SGD steps, so they must grow slowly.
# So must a table's layers beside them, since text is trained in batches too small for the full rate.
TEXT_RATE_FACTOR = 0.15


def program_for(recipe: Recipe, texts: int) -> Program:
    """Recipes that differ only in what is not compiled, such as the split or the class weights, share a program."""
    loss = Loss.model_construct(gamma=recipe.loss.gamma, gate_penalty=recipe.loss.gate_penalty)
    return _program(recipe.activation, recipe.dropout, recipe.features.token_dropout, loss, recipe.optimizer, texts)


@lru_cache(maxsize=64)
def _program(
    activation: str, unit_dropout: float, token_dropout: float, loss: Loss, optimizer: Optimizer, texts: int
) -> Program:
    def bag(table: jax.Array, bags: Bags) -> jax.Array:
        # A product, since XLA takes twice as long to multiply and then sum.
        slots = jnp.einsum("stu,st->su", table.at[bags.ids].get(mode="promise_in_bounds"), bags.weights)
        rows = len(bags.stride)
        total = jax.ops.segment_sum(slots, bags.rows, rows, mode="promise_in_bounds") * bags.stride[:, None]
        return optax.scale_gradient(total, -optimizer.token_rate * rows) if optimizer.token_rate else total

    def logits(weights: Weights, inputs: Inputs, seed: jax.Array) -> jax.Array:
        layers = count(1)

        def drop(units: jax.Array, rate: float = unit_dropout) -> jax.Array:
            return dropout(jnp, units, rate, seed * np.uint32(2 * next(layers) + 1)) if rate else units

        inputs = inputs._replace(flags=inputs.flags.astype(np.float32))
        if inputs.embeddings is not None:
            inputs = inputs._replace(embeddings=drop(inputs.embeddings, token_dropout / 2))
        return forward(jnp, fold_gates(weights), inputs, activation, bag, drop)

    def gate_l1(weights: Weights) -> Tensor:
        return loss.gate_penalty * sum(jnp.abs(w).sum() for name, w in weights.items() if name.startswith("gate."))

    sparse = tuple(f"text.0.tokens{column}" for column in range(texts if optimizer.token_rate else 0))
    # Token dropout makes a step far noisier, so the average spans four times as many.
    averaging = optimizer.averaging ** (0.25 if texts and token_dropout else 1)
    row_loss = partial(label_loss, gamma=loss.gamma)
    return Program(logits, row_loss, _partitioned(optimizer, texts), gate_l1, averaging, sparse)


def _partitioned(optimizer: Optimizer, texts: int) -> optax.GradientTransformation:
    """Only matrices decay. Beside token vectors, all but the text's biases and embeddings learn at a lower rate."""

    def role(name: str) -> str:
        if name.startswith("ramps."):
            return "frozen"
        keeps_up = name.startswith("text.") and name.endswith((".bias", ".embeddings"))
        return "slow" if texts and optimizer.token_rate and not keeps_up else "full"

    def matrices(weights: Weights) -> dict[str, bool]:
        return jax.tree.map(lambda weight: weight.ndim > 1, weights)

    rule = optax.chain(update_rule(optimizer.name), optax.add_decayed_weights(optimizer.weight_decay, matrices))
    rules = {"frozen": optax.set_to_zero(), "full": rule, "slow": optax.chain(rule, optax.scale(TEXT_RATE_FACTOR))}
    return optax.partition(rules, lambda weights: {name: role(name) for name in weights})
