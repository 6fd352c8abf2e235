"""The three ways to write a model, and one way to run them all."""

from collections.abc import Callable
from inspect import signature
from typing import Any, get_args

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from rarefind.arrays import Tensor
from rarefind.engine.epoch import Tree
from rarefind.engine.layers import dropout, init_dense
from rarefind.errors import RarefindError, did_you_mean
from rarefind.network import ACTIVATIONS
from rarefind.recipe import Recipe

# Logits, of a model and a batch. If it has a `key` argument, that is a random key in training and None otherwise.
Apply = Callable[..., Tensor]


class Dense(eqx.Module):
    """`activation(x @ matrix + bias)`, for one row or a batch. `seed` is a number or a NumPy generator."""

    matrix: Tensor
    bias: Tensor
    activation: str | None = eqx.field(static=True)

    def __init__(
        self,
        inputs: int,
        outputs: int | None = None,
        activation: str | None = None,
        *,
        initializer: str = "glorot",
        seed: int | np.random.Generator = 0,
    ) -> None:
        if outputs is None or isinstance(outputs, str):
            activation = outputs or activation
            rest = f"{inputs}, {activation!r}" if activation else inputs
            raise RarefindError(
                f"Dense needs its number of inputs first, unlike in Keras: write Dense(INPUTS, {rest})."
            )
        if activation in ("softmax", "sigmoid"):
            raise RarefindError(
                f"Leave out {activation!r}: the losses take logits, so the last layer has no activation."
            )
        initializers = get_args(Recipe.model_fields["initializer"].annotation)
        if initializer not in initializers:
            raise RarefindError(f"There is no initializer {initializer!r}. {did_you_mean(initializer, initializers)}")
        if activation is not None and activation not in ACTIVATIONS:
            raise RarefindError(f"There is no activation {activation!r}. {did_you_mean(str(activation), ACTIVATIONS)}")
        self.matrix, self.bias = init_dense(np.random.default_rng(seed), initializer, inputs, outputs)
        self.activation = activation

    def __call__(self, x: Tensor) -> Tensor:
        if x.shape[-1] != len(self.matrix):
            raise RarefindError(f"A Dense layer of {len(self.matrix)} inputs was given {x.shape[-1]}.")
        units = x @ self.matrix + self.bias
        return ACTIVATIONS[self.activation](jnp, units) if self.activation else units


class Dropout(eqx.Module):
    """Zeroes a share of the units when it has a key, as it does in training. For one row or a batch."""

    rate: float = eqx.field(static=True)

    def __check_init__(self) -> None:
        if not 0 <= self.rate < 1:
            raise RarefindError(f"A dropout rate is at least 0 and less than 1, not {self.rate}.")

    def __call__(self, x: Tensor, *, key: jax.Array | None = None) -> Tensor:
        return x if key is None else dropout(jnp, x, self.rate, jax.random.bits(key, dtype=jnp.uint32))


def forward(model: Tree, x: Tensor, *, apply: Apply | None = None, key: jax.Array | None = None) -> Tensor:
    """A batch's logits, from weights with their `apply`, an Equinox class or a list of layers. No key, no dropout."""
    if key is None:
        model = eqx.nn.inference_mode(model)
    if apply is not None:
        return _call(apply, key, model, x)
    layers = model if isinstance(model, list | tuple) else [model]
    if not all(map(callable, layers)):
        raise RarefindError("Bare weights need the function that runs them: pass apply=, a function of weights and x.")
    for depth, layer in enumerate(layers):
        layer_key = jax.random.fold_in(key, depth) if key is not None and _takes_key(layer) else None
        for_one_row = isinstance(layer, eqx.Module) and not isinstance(layer, Dense | Dropout)
        x = _row_by_row(layer, layer_key, x) if for_one_row else _call(layer, layer_key, x)
    return x


def _row_by_row(layer: Any, key: jax.Array | None, x: Tensor) -> Tensor:
    def call(row_and_key: tuple[Tensor, jax.Array | None]) -> Tensor:
        return _call(layer, row_and_key[1], row_and_key[0])

    rows = x, None if key is None else jax.random.split(key, len(x))
    # With compiling off, `map` is a Python loop, in which a row is a real array; under `vmap` it would be a tracer.
    return jax.lax.map(call, rows) if jax.config.values["jax_disable_jit"] else jax.vmap(call)(rows)


def _takes_key(function: Callable[..., Any]) -> bool:
    return "key" in signature(function).parameters


def _call(function: Callable[..., Tensor], key: jax.Array | None, *arguments: Any) -> Tensor:
    return function(*arguments, key=key) if _takes_key(function) else function(*arguments)
