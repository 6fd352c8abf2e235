"""L2-regularised logistic regression by truncated Newton steps. Importing SciPy's optimisers would take longer."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rarefind.arrays import log_softmax

NEWTON_STEPS, CONJUGATE_STEPS = 30, 25
TOLERANCE = 1e-4  # It stops after a step that gains less than this share of the loss.


def fit_logistic(
    design: Any, y: np.ndarray, weight: np.ndarray, classes: int, penalty: float, bias_penalty: float = 1e-4
) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and bias of least `weight @ cross_entropy + penalty / 2 * |matrix|^2`, and likewise for the bias.

    `design` needs only `shape` and `@` on either side. `y` holds class numbers, or is a (rows, tags) array of flags.
    """
    if y.ndim > 1:
        each = [fit_logistic(design, flags.astype(int), weight, 2, penalty, bias_penalty) for flags in y.T]
        matrices, biases = map(np.array, zip(*each, strict=True))
        return matrices[..., 1].T, biases[:, 1]
    fixed = int(classes == 2)  # With two classes, class 0's logit stays 0.
    is_true, weight = y[:, None] == np.arange(classes), weight[:, None]
    ridge = np.r_[np.full(design.shape[1], penalty), bias_penalty].astype(np.float32)[:, None]

    def forward(point: np.ndarray) -> np.ndarray:
        return design @ point[:-1] + point[-1]

    def backward(values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float32)
        return np.vstack([(values.T @ design).T, values.sum(0)])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_softmax(np, np.pad(forward(point).astype(float), ((0, 0), (fixed, 0))))
        return (ridge * point**2).sum(dtype=float) / 2 - (weight * log_p)[is_true].sum(), np.exp(log_p[:, fixed:])

    def curvature(direction: np.ndarray) -> np.ndarray:
        moves = p * forward(direction)
        return backward(weight * (moves - p * moves.sum(1, keepdims=True))) + ridge * direction

    point = np.zeros((len(ridge), classes - fixed), np.float32)
    least, p = loss(point)
    for _ in range(NEWTON_STEPS):
        step = _conjugate_gradient(curvature, backward(weight * (p - is_true[:, fixed:])) + ridge * point)
        before = least
        for trial in (point - step / 2**halvings for halvings in range(10)):
            if (found := loss(trial))[0] < least:
                point, (least, p) = trial, found
                break
        if before - least <= TOLERANCE * least:
            break
    point = np.pad(point, ((0, 0), (fixed, 0)))
    return point[:-1], point[-1]


def _conjugate_gradient(multiply: Callable[[np.ndarray], np.ndarray], target: np.ndarray) -> np.ndarray:
    """Roughly, the array that `multiply` turns into `target`."""
    solution, residual, direction = np.zeros_like(target), target, target
    size = first_size = np.vdot(target, target)
    for _ in range(CONJUGATE_STEPS):
        if size <= 0.01 * first_size:
            break
        product = multiply(direction)
        length = size / np.vdot(direction, product)
        solution, residual = solution + length * direction, residual - length * product
        size, last_size = np.vdot(residual, residual), size
        direction = residual + size / last_size * direction
    return solution
