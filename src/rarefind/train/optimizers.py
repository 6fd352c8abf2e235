"""Update rules. Each gives a direction only: the loop applies the learning rate, so a new one needs no compile."""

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


# Epsilons and decay rates are Keras's, so that the classic recipes run as they do there.
RULES = {
    "adam": optax.scale_by_adam(eps=1e-7),
    "muon": optax.chain(
        optax.trace(0.9, nesterov=True), optax.stateless_with_tree_map(lambda step, _: _orthogonalised(step))
    ),
    "rmsprop": optax.scale_by_rms(decay=0.9, eps=1e-7, eps_in_sqrt=True),
    "sgd": optax.identity(),
}


def update_rule(name: str) -> optax.GradientTransformation:
    if name not in RULES:
        raise RarefindError(f"There is no optimizer {name!r}. {did_you_mean(name, RULES)}")
    return RULES[name]
