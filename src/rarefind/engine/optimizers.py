"""Update rules. Each gives a direction only: the loop applies the learning rate, so a new one needs no compile."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from rarefind.errors import RarefindError, did_you_mean


def _orthogonalised(momentum: jax.Array) -> jax.Array:
    """Muon's step (Jordan et al., 2024): Newton-Schulz iterations bring every singular value near 1."""
    if momentum.ndim < 2:
        return jnp.sign(momentum)
    matrix = momentum.reshape(-1, momentum.shape[-1])
    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    tall /= jnp.linalg.norm(tall) + 1e-12
    for _ in range(4):
        gram = tall.T @ tall
        tall = 3.4445 * tall + tall @ (-4.775 * gram + 2.0315 * gram @ gram)
    # Scaled to the size of Adam's steps, so that one learning rate suits both.
    return 0.2 * len(tall) ** 0.5 * (tall if tall.shape == matrix.shape else tall.T).reshape(momentum.shape)


def _adam(gradient: Any, state: Any, _: Any = None) -> tuple[Any, optax.ScaleByAdamState]:
    """Keras adds epsilon before correcting the bias, and Optax after, which shows on small gradients."""
    count = state.count + 1
    mean = optax.tree.update_moment(gradient, state.mu, 0.9, 1)
    square = optax.tree.update_moment(gradient, state.nu, 0.999, 2)
    correction = jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
    direction = jax.tree.map(lambda first, second: correction * first / (jnp.sqrt(second) + 1e-7), mean, square)
    return direction, optax.ScaleByAdamState(count, mean, square)


# Epsilons and decay rates are Keras's, so that the classic recipes run as they do there.
RULES = {
    "adam": optax.GradientTransformation(optax.scale_by_adam().init, _adam),
    "muon": optax.chain(
        optax.trace(0.9, nesterov=True), optax.stateless_with_tree_map(lambda step, _: _orthogonalised(step))
    ),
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


def descend(rule: optax.GradientTransformation, weights: Any, gradient: Any, state: Any, rate: Any) -> tuple[Any, Any]:
    """The weights and the rule's state after one step."""
    direction, state = rule.update(gradient, state, weights)
    return jax.tree.map(lambda weight, step: weight - rate * step, weights, direction), state
