"""Losses on logits, one value per row, for JAX or NumPy arrays alike.

Logits are (rows, classes). For two classes they may also be (rows,) or (rows, 1): the log-odds of class 1.
"""

from collections.abc import Sequence
from typing import Any

from rarefind.arrays import Tensor
from rarefind.errors import RarefindError

PerClass = float | Sequence[float] | Tensor


def class_logits(logits: Tensor) -> Tensor:
    """One logit per class, whichever form they came in."""
    if logits.ndim > 1 and logits.shape[-1] > 1:
        return logits
    xp = logits.__array_namespace__()
    return xp.stack([xp.zeros_like(logits.ravel()), logits.ravel()], axis=-1)


def cross_entropy(logits: Tensor, labels: Tensor, class_weight: PerClass | None = None) -> Tensor:
    """`-w ln p`, where `p` is the true class's probability and `w` its weight."""
    return focal_loss(logits, labels, gamma=0, alpha=class_weight)


def focal_loss(
    logits: Tensor, labels: Tensor, gamma: float = 2, alpha: PerClass | None = None, scale: float = 1
) -> Tensor:
    """`-scale alpha (1 - p)^gamma ln p` for the true class (Lin et al., 2017).

    `alpha` has one weight per class. With two classes, one number is class 1's weight, and class 0 gets the rest.
    """
    scores = class_logits(logits)
    xp, classes = scores.__array_namespace__(), scores.shape[-1]
    is_true = xp.asarray(labels).reshape(-1, 1) == xp.arange(classes)
    # Both ln p and ln(1 - p) come from the log-odds against the true class, so neither rounds to -inf.
    if classes == 2:
        against = xp.where(is_true[:, 0], scores[:, 1] - scores[:, 0], scores[:, 0] - scores[:, 1])
    else:
        others = xp.where(is_true, -xp.inf, scores)
        top = others.max(-1)
        against = top + xp.log(xp.exp(others - top[:, None]).sum(-1)) - xp.where(is_true, scores, 0).sum(-1)
    loss = xp.logaddexp(0, against)
    if gamma:
        # ln(1 - p) by subtraction, since a second logarithm slows a small network's step by a third. Far out, where
        # it is 0 anyway, rounding would cancel the row's whole gradient.
        loss = loss * xp.exp(gamma * xp.where(against < 40, against - loss, 0))
    if alpha is not None:
        loss = loss * xp.where(is_true, _per_class(xp, alpha, classes, loss.dtype), 0).sum(-1)
    return scale * loss


def _per_class(xp: Any, alpha: PerClass, classes: int, dtype: Any) -> Tensor:
    both = isinstance(alpha, int | float) and classes == 2 and 0 < alpha < 1
    weights = xp.asarray([1 - alpha, alpha] if both else alpha, dtype=dtype)  # type: ignore[operator]
    if weights.shape != (classes,):
        raise RarefindError(f"{alpha} is ambiguous as the weight of {classes} classes: one value per class is needed.")
    return weights
