"""A recipe as the program that the loop compiles."""

from functools import lru_cache, partial
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from rarefind.engine.epoch import Program
from rarefind.engine.layers import dropout
from rarefind.engine.losses import focal_loss
from rarefind.engine.optimizers import update_rule
from rarefind.engine.weights import folded
from rarefind.network import Inputs, Weights, forward
from rarefind.recipe import Optimizer, Recipe

# The layers above the token vectors multiply the size of their SGD steps, so they must grow slowly.
# So must a table's layers beside them, since text is trained in batches too small for the full rate.
TEXT_PACE = 0.15


def program_for(recipe: Recipe, texts: int) -> Program:
    loss, rates = recipe.loss, (recipe.dropout, recipe.features.token_dropout)
    return _program(recipe.activation, *rates, loss.gamma, loss.gate_penalty, recipe.optimizer, texts)


@lru_cache(maxsize=64)
def _program(
    activation: str,
    unit_dropout: float,
    token_dropout: float,
    gamma: float,
    gate_penalty: float,
    optimizer: Optimizer,
    texts: int,
) -> Program:
    def bag(table: jax.Array, tokens: tuple[jax.Array, jax.Array]) -> jax.Array:
        ids, weights = tokens
        total = (table.at[ids].get(mode="promise_in_bounds") * weights[..., None]).sum(1)
        return optax.scale_gradient(total, -optimizer.token_rate * len(ids)) if optimizer.token_rate else total

    def logits(weights: Weights, inputs: Inputs, seed: jax.Array) -> jax.Array:
        layers = count(1)

        def drop(units: jax.Array, rate: float = unit_dropout) -> jax.Array:
            return dropout(jnp, units, rate, seed * np.uint32(2 * next(layers) + 1)) if rate else units

        if inputs.embeddings is not None:
            inputs = inputs._replace(embeddings=drop(inputs.embeddings, token_dropout / 2))
        return forward(jnp, folded(weights), inputs, activation, bag, drop)

    def penalty(weights: Weights) -> Any:
        return gate_penalty * sum(jnp.abs(gate).sum() for name, gate in weights.items() if name.startswith("gate."))

    sparse = tuple(f"text.0.tokens{column}" for column in range(texts if optimizer.token_rate else 0))
    return Program(
        logits, partial(focal_loss, gamma=gamma), _rule(optimizer, texts), penalty, optimizer.averaging, sparse
    )


def _rule(optimizer: Optimizer, texts: int) -> optax.GradientTransformation:
    def role(name: str, weight: jax.Array) -> str:
        if name.startswith("ramps."):
            return "fixed"
        if texts and optimizer.token_rate and (weight.ndim > 1 or not name.startswith("text.")):
            return "slow"
        return "matrix" if weight.ndim > 1 else "vector"

    plain = update_rule("adam" if optimizer.name == "muon" else optimizer.name)
    rules = {
        "fixed": optax.set_to_zero(),
        "vector": plain,
        "slow": optax.chain(plain, optax.scale(TEXT_PACE)),
        "matrix": optax.chain(update_rule(optimizer.name), optax.add_decayed_weights(optimizer.weight_decay)),
    }
    return optax.partition(rules, lambda weights: {name: role(name, weight) for name, weight in weights.items()})
