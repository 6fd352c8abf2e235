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
from rarefind.engine.losses import class_logits
from rarefind.engine.optimizers import descend
from rarefind.errors import RarefindError

Tree = Any


class Batches(NamedTuple):
    """An epoch's batches, stacked: every array starts (steps, rows). The file's size never shapes the program."""

    x: Tree
    y: Tensor
    weight: Tensor  # multiplies the row's loss; 0 for padding
    seed: Tensor  # (steps,) uint32, for dropout


@dataclass(frozen=True)
class Program:
    """What gets compiled. Equal programs share one compilation, so build the parts once."""

    logits: Callable[[Tree, Tree, jax.Array], jax.Array]  # of weights, a batch's x and its seed
    loss: Callable[[jax.Array, jax.Array], jax.Array]  # per row
    rule: optax.GradientTransformation
    penalty: Callable[[Tree], jax.Array] | None = None
    averaging: float = 0
    # Names of weights, in a dict of them, that are large and sparsely used. Their gradient is added as it is,
    # which XLA does in place on the rows touched, so `logits` must scale it by minus the rate.
    sparse: tuple[str, ...] = ()

    def dense(self, weights: Tree) -> Tree:
        return {name: value for name, value in weights.items() if name not in self.sparse} if self.sparse else weights


class State(NamedTuple):
    weights: Tree
    rule: Tree
    average: Tree
    steps: Tensor


def first_state(program: Program, weights: Tree) -> State:
    rule = _first_rule_state(program, program.dense(weights))
    return State(weights, rule, weights if program.averaging else None, np.zeros((), np.float32))


@partial(jax.jit, static_argnums=0)
def _first_rule_state(program: Program, weights: Tree) -> Tree:
    return program.rule.init(weights)


def _step(program: Program, rate: jax.Array, state: State, batch: Batches) -> tuple[State, jax.Array]:
    real = batch.weight > 0

    def objective(weights: Tree) -> tuple[jax.Array, jax.Array]:
        logits = program.logits(weights, batch.x, batch.seed)
        loss = program.loss(logits, batch.y) @ batch.weight
        right = ((class_logits(logits).argmax(-1) == batch.y) & real).sum()
        penalty = program.penalty(weights) if program.penalty else 0
        return loss / real.sum() + penalty, jnp.stack([loss, right, real.sum()])

    gradient, totals = jax.grad(objective, has_aux=True)(state.weights)
    weights, rule = descend(program.rule, program.dense(state.weights), program.dense(gradient), state.rule, rate)
    average = None
    if program.averaging:
        average = _blend(program.dense(state.average), weights, _memory(program, state.steps))
    if program.sparse:
        weights |= {name: state.weights[name] + gradient[name] for name in program.sparse}
        average = average and state.average | average
    return State(weights, rule, average, state.steps + 1), totals


def _memory(program: Program, steps: jax.Array) -> jax.Array:
    """The average's decay. It starts short, or the first weights would linger in it."""
    return jnp.minimum(program.averaging, steps / (steps + 4))


def _blend(average: Tree, weights: Tree, memory: jax.Array) -> Tree:
    return jax.tree.map(lambda old, new: new + memory * (old - new), average, weights)


@partial(jax.jit, static_argnums=0)
def _epoch(program: Program, state: State, batches: Batches, rate: jax.Array) -> tuple[State, jax.Array]:
    memory = _memory(program, state.steps + jnp.arange(len(batches.seed))).prod()
    state, totals = jax.lax.scan(partial(_step, program, rate), state, batches)
    if program.averaging and program.sparse:
        # Averaging a sparse weight at every step would cost more than training it.
        late = {name: _blend(state.average[name], state.weights[name], memory) for name in program.sparse}
        state = state._replace(average=state.average | late)
    return state, totals


def run_epoch(program: Program, state: State, batches: Batches, rate: float, eager: bool) -> tuple[State, np.ndarray]:
    """The new state, and the epoch's summed loss, right answers and rows."""
    with jax.disable_jit(eager):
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
