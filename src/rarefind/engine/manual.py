"""The pieces of a hand-written loop: take a batch, take the gradient, apply it."""

from collections.abc import Callable, Iterator
from typing import Any

import equinox as eqx
import numpy as np
import optax

from rarefind.arrays import Tensor
from rarefind.engine.eager import with_real_values
from rarefind.engine.epoch import Tree
from rarefind.engine.fit import labelled
from rarefind.engine.optimizers import apply_gradient, update_rule
from rarefind.errors import RarefindError

_compiled_apply = eqx.filter_jit(apply_gradient)


def minibatches(
    x: Any, y: Any, batch_size: int, seed: int | np.random.Generator = 0
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """One pass over the rows, in an order that the seed sets. The last batch may be short."""
    if batch_size < 1:
        raise RarefindError(f"A batch needs a row or more, not {batch_size}.")
    x, y = labelled(x, y)
    for rows in np.split(np.random.default_rng(seed).permutation(len(y)), range(batch_size, len(y), batch_size)):
        yield x[rows], y[rows]


def value_and_gradient(objective: Callable[..., Tensor], *, eager: bool = False) -> Callable[..., tuple[Tensor, Tree]]:
    """From `objective(model, ...)`, a function that also gives its gradient, shaped like the model.

    It is compiled at its first call, so make it outside the loop. With `eager`, `objective` sees real values.
    """
    if eager:
        return eqx.filter_value_and_grad(with_real_values(objective))
    return eqx.filter_jit(eqx.filter_value_and_grad(objective))


class Optimizer:
    """An optimizer and its state, for one model. `rate` may be changed between steps."""

    def __init__(self, rule: str | optax.GradientTransformation = "adam", rate: float = 1e-3) -> None:
        self.rate = rate
        self._rule = update_rule(rule)
        self._state: Tree = None

    def apply(self, model: Tree, gradient: Tree) -> Tree:
        """The model after one step. Arrays are never changed in place, so keep the result."""
        weights, structure = eqx.partition(model, eqx.is_inexact_array)
        if self._state is None:
            self._state = self._rule.init(weights)
        rate = np.asarray(self.rate, np.float32)
        weights, self._state = _compiled_apply(self._rule, weights, gradient, self._state, rate)
        return eqx.combine(weights, structure)
