"""One epoch as one compiled call. Networks this small would otherwise spend their time launching steps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from rarefind.arrays import Tensor
from rarefind.engine.losses import is_correct
from rarefind.engine.optimizers import apply_gradient
from rarefind.errors import RarefindError

Tree = Any


class Batches(NamedTuple):
    """An epoch's batches, stacked: every array starts (steps, rows). The file's size never shapes the program."""

    x: Tree
    y: Tensor  # class numbers, or a flag per tag
    weight: Tensor  # multiplies the row's loss; 0 for padding
    seed: Tensor  # (steps,) uint32, for dropout


@dataclass(frozen=True)
class Program:
    """What gets compiled. Equal programs share one compilation, so build the parts once."""

    logits: Callable[[Tree, Tree, jax.Array], jax.Array]  # of weights, a batch's x and its seed
    loss: Callable[[jax.Array, jax.Array], jax.Array]  # per row
    optimizer: optax.GradientTransformation
    penalty: Callable[[Tree], jax.Array] | None = None
    averaging: float = 0  # the decay of an exponential moving average (EMA) of the weights
    # Names of embedding tables, trained by sparse SGD. Their gradient is added as it is, which XLA does in place
    # on the rows touched, so `logits` must scale it by minus the learning rate.
    sparse: tuple[str, ...] = ()

    def dense(self, weights: Tree) -> Tree:
        return {name: value for name, value in weights.items() if name not in self.sparse} if self.sparse else weights


class State(NamedTuple):
    weights: Tree
    optimizer_state: Tree
    average: Tree
    steps: Tensor


@partial(jax.jit, static_argnums=0)
def init_state(program: Program, weights: Tree) -> State:
    optimizer_state = program.optimizer.init(program.dense(weights))
    return State(weights, optimizer_state, weights if program.averaging else None, jnp.zeros((), jnp.float32))


def _step(program: Program, rate: jax.Array, state: State, batch: Batches) -> tuple[State, jax.Array]:
    unpadded = batch.weight > 0

    def objective(weights: Tree) -> tuple[jax.Array, jax.Array]:
        logits = program.logits(weights, batch.x, batch.seed)
        loss = program.loss(logits, batch.y) @ batch.weight
        correct = (is_correct(logits, batch.y) & unpadded).sum()
        penalty = program.penalty(weights) if program.penalty else 0
        return loss / unpadded.sum() + penalty, jnp.stack([loss, correct, unpadded.sum()])

    gradient, totals = jax.grad(objective, has_aux=True)(state.weights)
    weights, dense_gradient = program.dense(state.weights), program.dense(gradient)
    weights, optimizer_state = apply_gradient(program.optimizer, weights, dense_gradient, state.optimizer_state, rate)
    average = state.average and _ema(program.dense(state.average), weights, _ema_decay(program, state.steps))
    if program.sparse:
        weights |= {name: state.weights[name] + gradient[name] for name in program.sparse}
        average = average and state.average | average
    return State(weights, optimizer_state, average, state.steps + 1), totals


def _ema_decay(program: Program, steps: jax.Array) -> jax.Array:
    """It warms up from 0, or the initial weights would linger in the average."""
    return jnp.minimum(program.averaging, steps / (steps + 4))


def _ema(average: Tree, weights: Tree, decay: jax.Array) -> Tree:
    return jax.tree.map(lambda old, new: new + decay * (old - new), average, weights)


@partial(jax.jit, static_argnums=0)
def _epoch(program: Program, state: State, batches: Batches, rate: jax.Array) -> tuple[State, jax.Array]:
    decay = _ema_decay(program, state.steps + jnp.arange(len(batches.seed))).prod()
    state, totals = jax.lax.scan(partial(_step, program, rate), state, batches)
    if program.averaging and program.sparse:
        # Averaging a sparse weight at every step would cost more than training it.
        late = {name: _ema(state.average[name], state.weights[name], decay) for name in program.sparse}
        state = state._replace(average=state.average | late)
    return state, totals


def run_epoch(program: Program, state: State, batches: Batches, rate: float, eager: bool) -> tuple[State, np.ndarray]:
    """The new state, and the epoch's summed loss, correct predictions and rows."""
    with jax.disable_jit(eager), jax.enable_x64(False):  # Training is in float32, whatever the caller has set.
        new, per_step = _epoch(program, state, batches, np.float32(rate))
        # The weights too: ReLU turns NaN into 0, so a ruined network can go on giving a finite loss.
        if not _finite(per_step, program.dense(new.weights)):
            raise RarefindError(_first_failure(program, state, batches, rate))
    return new, np.asarray(per_step, np.float64).sum(0)


def _finite(*trees: Tree) -> bool:
    return all(np.isfinite(np.asarray(values)).all() for values in jax.tree.leaves(trees))


def _first_failure(program: Program, state: State, batches: Batches, rate: float) -> str:
    """Replays a failed epoch a step at a time, to say where and why."""
    for step in range(len(batches.seed)):
        before, batch = state, jax.tree.map(itemgetter(slice(step, step + 1)), batches)
        state, totals = _epoch(program, state, batch, np.float32(rate))
        if not _finite(totals, program.dense(state.weights)):
            break
    if not _finite(batch.x):
        cause = "That batch's inputs hold NaN or infinite values: fill or drop them."
    elif not _finite(before.weights):
        cause = "The weights held NaN or infinite values before that step."
    elif _finite(totals):
        cause = "The loss was finite and its update was not: look for a square root, a power or a logarithm of 0."
    else:
        cause = f"The likely cause is too high a learning rate ({rate:g}), unscaled inputs, or a logarithm of 0."
    return f"Training gave NaN at step {int(state.steps)}. {cause}"
