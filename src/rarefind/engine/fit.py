"""The product's loop, for a model of your own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import equinox as eqx
import jax
import numpy as np
import optax
from scipy.sparse import issparse

from rarefind.arrays import Tensor
from rarefind.engine.batches import stack_batches
from rarefind.engine.eager import with_real_values
from rarefind.engine.epoch import Batches, Program, Tree
from rarefind.engine.loop import Learner, Record, train
from rarefind.engine.losses import Loss, PerClass, class_logits, cross_entropy, is_correct, loss_function, weighted
from rarefind.engine.models import Apply, forward
from rarefind.engine.optimizers import update_rule
from rarefind.errors import RarefindError
from rarefind.recipe import load_recipe

ROWS_AT_ONCE = 16_384

_compiled_forward = eqx.filter_jit(forward)


@dataclass(frozen=True)
class Result:
    model: Tree  # after the best epoch, in the form that it was given in
    last: Tree
    best_epoch: int
    history: list[Record]


def fit(
    model: Tree,
    x: Any,
    y: Any,
    *,
    apply: Apply | None = None,
    loss: str | Loss = cross_entropy,
    class_weight: PerClass | None = None,
    optimizer: str | optax.GradientTransformation = "adam",
    rate: float = 1e-3,
    epochs: int = 10,
    batch_size: int = 32,
    validation: tuple[Any, Any] | None = None,
    patience: int = 0,
    plateau_patience: int = 0,
    plateau_factor: float = 0.1,
    plateau_floor: float = 1e-5,
    shuffle: bool = True,
    seed: int = 0,
    callback: Callable[[Record, Tree], object] | None = None,
    eager: bool = False,
    device: str = "auto",
) -> Result:
    """Train bare weights with their `apply`, an Equinox class, or a list of layers. `model` itself is not changed.

    `y` holds class numbers from 0, or is one-hot. The best epoch has the least `validation` loss, or else is the
    last. Training stops after `patience` epochs without a new best, and the rate drops after `plateau_patience`; 0 is
    never. `callback` gets each epoch's record and model, and stops training by returning True. With `eager`, nothing
    is compiled, and the model and the loss see real values.
    """
    # A recipe holds the same settings, and knows what each may be.
    settings = load_recipe().with_settings(
        {
            "epochs": epochs,
            "batch_size": batch_size,
            "optimizer.rate": rate,
            "stopping": {"metric": "loss", "patience": patience, "min_gain": 0},
            "plateau": {"patience": plateau_patience, "factor": plateau_factor, "floor": plateau_floor},
        }
    )
    if patience and validation is None:
        raise RarefindError("Early stopping needs rows to watch: pass validation=(x, y).")
    loss = partial(_per_row, loss_function(loss), class_weight)
    x, y = labelled(x, y)
    held_out = None if validation is None else labelled(*validation)
    initial, structure = eqx.partition(model, eqx.is_inexact_array)
    if not jax.tree.leaves(initial):
        raise RarefindError("The model has no weights to train: they must be arrays of floats.")
    rng, ones, top_label = np.random.default_rng(seed), np.ones(len(y), np.float32), int(y.max())

    def logits(weights: Tree, rows: Tensor, step_seed: jax.Array) -> Tensor:
        output = forward(eqx.combine(weights, structure), rows, apply=apply, key=jax.random.key(step_seed))
        return _checked(output, len(rows), top_label)

    def epoch() -> Batches:
        order = rng.permutation(len(y)) if shuffle else np.arange(len(y))
        return stack_batches(rng, order, min(batch_size, len(y)), partial(x.take, axis=0), y, ones)

    def validate(weights: list[Tree]) -> Record:
        if held_out is None:
            return {}
        figures = evaluate(eqx.combine(weights[0], structure), *held_out, apply=apply, loss=loss, eager=eager)
        return {f"val_{name}": value for name, value in figures.items()}

    wrap = with_real_values if eager else lambda function: function
    run = train(
        Program(wrap(logits), wrap(loss), update_rule(optimizer)),
        [Learner(initial, epoch)],
        validate,
        rate=rate,
        epochs=settings.epochs,
        stopping=settings.stopping,
        plateau=settings.plateau,
        callback=callback and (lambda record, weights: callback(record, eqx.combine(weights[0], structure))),
        eager=eager,
        device=device,
    )
    return Result(eqx.combine(run.best[0], structure), eqx.combine(run.last[0], structure), run.best_epoch, run.history)


def predict_logits(model: Tree, x: Any, *, apply: Apply | None = None, eager: bool = False) -> np.ndarray:
    """Every row's logits, in NumPy and without dropout."""
    x = _inputs(x)
    with jax.disable_jit(eager):
        run = forward if eager else _compiled_forward
        return np.concatenate(
            [run(model, x[start : start + ROWS_AT_ONCE], apply=apply) for start in range(0, len(x), ROWS_AT_ONCE)]
        )


def evaluate(
    model: Tree, x: Any, y: Any, *, apply: Apply | None = None, loss: str | Loss = cross_entropy, eager: bool = False
) -> dict[str, float]:
    """The mean `loss`, and the `accuracy` at the arg-max."""
    x, y = labelled(x, y)
    logits = _checked(predict_logits(model, x, apply=apply, eager=eager), len(y), int(y.max()))
    # A loss of the user's may need JAX's arrays.
    losses = np.asarray(_per_row(loss_function(loss), None, jax.device_put(logits), jax.device_put(y)), np.float64)
    return {"loss": float(losses.mean()), "accuracy": float(is_correct(logits, y).mean())}


def labelled(x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    x, y = _inputs(x), np.asarray(y)
    if y.ndim == 2 and y.shape[1] > 1 and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all():  # one-hot
        y = y.argmax(1)
    if y.shape != (len(x),):
        raise RarefindError(f"y needs one class number for each of {len(x)} rows, and has shape {y.shape}.")
    if y.dtype.kind not in "biuf" or not ((y >= 0) & (y == np.floor(y))).all():
        raise RarefindError("y must hold class numbers from 0. np.unique(y, return_inverse=True) gives them.")
    return x, y.astype(np.int32, copy=False)


def _inputs(x: Any) -> np.ndarray:
    x = x.astype(np.float32).toarray() if issparse(x) else np.asarray(x)
    if x.dtype.kind not in "biuf" or not x.ndim or not len(x):
        raise RarefindError(f"x must be an array of numbers with a row or more, not {x.dtype} of shape {x.shape}.")
    # Whole numbers stay as they are: they may be token ids.
    return x if x.dtype.kind in "iu" else x.astype(np.float32, copy=False)


def _checked(logits: Tensor, rows: int, top_label: int) -> Tensor:
    if logits.ndim not in (1, 2) or len(logits) != rows:
        raise RarefindError(f"For {rows} rows the model must give logits of shape (rows, classes), not {logits.shape}.")
    if top_label >= (classes := max(2, logits.size // rows)):
        raise RarefindError(f"y holds class {top_label}, but the model gives logits for only {classes} classes.")
    return logits


def _per_row(loss: Loss, class_weight: PerClass | None, logits: Tensor, y: Tensor) -> Tensor:
    values = loss(logits, y)
    if values.shape != y.shape:
        raise RarefindError(f"The loss must give one value per row, not an array of shape {values.shape}.")
    return values if class_weight is None else weighted(values, y, class_weight, class_logits(logits).shape[-1])
