"""Update rules. Each gives a direction only: the loop applies the learning rate, so a new one needs no compile."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from rarefind.errors import RarefindError, did_you_mean


def _as_matrices(weights: Any) -> Any:
    """Muon takes every array of two or more axes as a matrix, and leaves the vectors to Adam."""
    axes = optax.contrib.MuonDimensionNumbers
    return jax.tree.map(lambda w: axes(tuple(range(w.ndim - 1)), w.ndim - 1) if w.ndim > 1 else None, weights)


def _keras_adam(gradient: Any, state: Any, _: Any = None) -> tuple[Any, optax.ScaleByAdamState]:
    """Keras adds epsilon before correcting the bias, and Optax after, which shows on small gradients."""
    count = state.count + 1
    mean = optax.tree.update_moment(gradient, state.mu, 0.9, 1)
    square = optax.tree.update_moment(gradient, state.nu, 0.999, 2)
    correction = jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
    direction = jax.tree.map(lambda first, second: correction * first / (jnp.sqrt(second) + 1e-7), mean, square)
    return direction, optax.ScaleByAdamState(count, mean, square)


# Epsilons and decay rates are Keras's, so that the classic recipes run as they do there.
RULES = {
    "adam": optax.GradientTransformation(optax.scale_by_adam().init, _keras_adam),
    # With steps of the size of Adam's, so that one learning rate suits both.
    "muon": optax.contrib.muon(-1, consistent_rms=0.2, muon_weight_dimension_numbers=_as_matrices),
    "rmsprop": optax.scale_by_rms(decay=0.9, eps=1e-7, eps_in_sqrt=True),
    "sgd": optax.identity(),
}


def update_rule(rule: str | optax.GradientTransformation) -> optax.GradientTransformation:
    """By name, or an Optax optimizer at a rate of 1, such as `optax.adamw(1)`, whose steps come already negated."""
    if not isinstance(rule, str):
        return optax.chain(rule, optax.scale(-1))
    if rule not in RULES:
        raise RarefindError(f"There is no optimizer {rule!r}. {did_you_mean(rule, RULES)}")
    return RULES[rule]


def apply_gradient(
    rule: optax.GradientTransformation, weights: Any, gradient: Any, state: Any, rate: Any
) -> tuple[Any, Any]:
    """The weights and the rule's state after one step."""
    direction, state = rule.update(gradient, state, weights)
    return jax.tree.map(lambda weight, step: weight - rate * step, weights, direction), state
