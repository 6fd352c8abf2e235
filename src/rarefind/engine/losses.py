"""Losses on logits, one value per row, for JAX or NumPy arrays alike.

Logits are (rows, classes). For two classes they may also be (rows,) or (rows, 1): the log-odds of class 1.
"""

from collections.abc import Callable, Mapping, Sequence

from rarefind.arrays import Tensor
from rarefind.errors import RarefindError, did_you_mean

PerClass = float | Sequence[float] | Mapping[int, float] | Tensor
Loss = Callable[[Tensor, Tensor], Tensor]  # of logits and labels, per row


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

    `alpha` lists a weight per class, or maps class numbers to weights other than 1.
    With two classes, one number is class 1's weight, and class 0 gets the rest.
    """
    scores = class_logits(logits)
    xp, classes = scores.__array_namespace__(), scores.shape[-1]
    is_true = xp.asarray(labels).reshape(-1, 1) == xp.arange(classes)
    # Both ln p and ln(1 - p) come from the log-odds against the true class, so neither rounds to -inf.
    if classes == 2:
        # A product, since XLA would work out the whole gradient again for each column that is sliced out.
        odds = scores @ xp.asarray([-1, 1], dtype=scores.dtype)
        against = xp.where(is_true[:, 0], odds, -odds)
    else:
        others = xp.where(is_true, -xp.inf, scores)
        top = others.max(-1)
        against = top + xp.log(xp.exp(others - top[:, None]).sum(-1)) - xp.where(is_true, scores, 0).sum(-1)
    loss = xp.logaddexp(0, against)
    if gamma:
        # ln(1 - p) by subtraction, since a second logarithm slows a small network's step by a third. Far out, where
        # it is 0 anyway, rounding would cancel the row's whole gradient.
        loss = loss * xp.exp(gamma * xp.where(against < 40, against - loss, 0))
    return scale * (loss if alpha is None else weighted(loss, labels, alpha, classes))


def label_loss(logits: Tensor, labels: Tensor, gamma: float = 0) -> Tensor:
    """Focal loss for class numbers. For a (rows, tags) array of flags, its sum over the tags, each as two classes."""
    if labels.ndim == 1:
        return focal_loss(logits, labels, gamma)
    return focal_loss(logits.ravel(), labels.ravel(), gamma).reshape(labels.shape).sum(-1)


def is_correct(logits: Tensor, labels: Tensor) -> Tensor:
    """For each row, at the arg-max. With tags, whether every one is right."""
    return class_logits(logits).argmax(-1) == labels if labels.ndim == 1 else ((logits > 0) == labels).all(-1)


def weighted(loss: Tensor, labels: Tensor, weights: PerClass, classes: int) -> Tensor:
    """Each row's loss times its class's weight."""
    xp, listed = loss.__array_namespace__(), weights
    if isinstance(weights, Mapping):
        if not set(weights) <= set(range(classes)):
            raise RarefindError(f"Class weights are keyed by class numbers from 0 to {classes - 1}, not {[*weights]}.")
        listed = [weights.get(label, 1) for label in range(classes)]
    elif isinstance(weights, int | float) and classes == 2 and 0 < weights < 1:
        listed = [1 - weights, weights]
    if (array := xp.asarray(listed, dtype=loss.dtype)).shape != (classes,):
        raise RarefindError(
            f"{weights} is ambiguous as the weight of {classes} classes: one value per class is needed."
        )
    return loss * xp.where(xp.asarray(labels).reshape(-1, 1) == xp.arange(classes), array, 0).sum(-1)


# Keras's names differ by the form of the labels and logits, which here makes no difference.
LOSSES: dict[str, Loss] = {
    **dict.fromkeys(["cross_entropy", "binary_crossentropy", "categorical_crossentropy"], cross_entropy),
    "sparse_categorical_crossentropy": cross_entropy,
    "focal_loss": focal_loss,
}


def loss_function(loss: str | Loss) -> Loss:
    if not callable(loss) and loss not in LOSSES:
        raise RarefindError(f"There is no loss {loss!r}. {did_you_mean(str(loss), LOSSES)}")
    return loss if callable(loss) else LOSSES[loss]
