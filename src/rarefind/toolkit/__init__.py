"""Train a model of your own with the losses and the loop that rarefind itself uses. Importing this loads JAX."""

from rarefind.engine.fit import Result, evaluate, fit, predict_logits
from rarefind.engine.losses import cross_entropy, focal_loss
from rarefind.engine.manual import Optimizer, minibatches, value_and_gradient
from rarefind.engine.models import Dense, Dropout, forward
from rarefind.toolkit.text import BagOfWords

__all__ = [
    "BagOfWords",
    "Dense",
    "Dropout",
    "Optimizer",
    "Result",
    "cross_entropy",
    "evaluate",
    "fit",
    "focal_loss",
    "forward",
    "minibatches",
    "predict_logits",
    "value_and_gradient",
]
