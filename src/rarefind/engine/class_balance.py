"""How much each class counts in training: its weight in the loss, and how often its rows are drawn."""

from dataclasses import dataclass

import numpy as np

from rarefind.columns.labels import Labels
from rarefind.errors import RarefindError
from rarefind.recipe import Loss, Recipe


@dataclass(frozen=True)
class ClassBalance:
    class_weight: np.ndarray
    oversampling: np.ndarray  # a class's share of the batches over its true share
    prior_logits: np.ndarray  # of the best constant prediction

    @property
    def emphasis(self) -> np.ndarray:
        """The whole factor by which training overstates each class, which calibration undoes."""
        return self.class_weight * self.oversampling

    @classmethod
    def of(
        cls, recipe: Recipe, labels: Labels, rare: list[int], y: np.ndarray, weight: np.ndarray, count: np.ndarray
    ) -> "ClassBalance":
        classes = len(labels.values)
        true, drawn = (np.maximum(np.bincount(y, amount, classes), 1e-300) for amount in (weight, count))
        drawn **= 1 - recipe.sampling.balance
        if recipe.sampling.most_ratio:  # Batches with hardly a rare row give steps that are mostly noise.
            drawn = np.minimum(drawn, recipe.sampling.most_ratio * np.sort(drawn)[:-1].sum())
        true, drawn = true / true.sum(), drawn / drawn.sum()
        class_weight = class_weights(recipe.loss, labels, rare, drawn)
        return cls(class_weight, drawn / true, np.log(drawn * class_weight / (drawn @ class_weight) + 1e-6))

    @classmethod
    def of_tags(cls, tags: np.ndarray, weight: np.ndarray) -> "ClassBalance":
        """Tags are neither weighted nor oversampled."""
        rates, ones = weight @ tags / weight.sum(), np.ones(tags.shape[1])
        return cls(ones, ones, np.log((rates + 1e-6) / (1 - rates + 1e-6)))


def class_weights(loss: Loss, labels: Labels, rare: list[int], shares: np.ndarray) -> np.ndarray:
    classes = len(shares)
    is_rare = np.isin(np.arange(classes), rare)
    if loss.alpha is not None and loss.class_weight != 1:
        raise RarefindError("loss.alpha and loss.class_weight both weigh the classes. Set only one of them.")
    match loss.class_weight if loss.alpha is None else loss.alpha:
        case "balanced":
            return 1 / (classes * shares)
        case dict() as by_label:
            weights = np.ones(classes)
            weights[[labels.index(label) for label in by_label]] = list(by_label.values())
            return weights
        case tuple() as in_order if len(in_order) == classes:
            return np.array(in_order, float)
        case int() | float() as weight if loss.alpha is None:
            return np.where(is_rare, weight, 1.0)
        case float() as alpha if classes == 2 and alpha < 1:
            return np.where(is_rare, alpha, 1 - alpha)
    raise RarefindError(
        f"loss.alpha = {loss.alpha} is ambiguous for {classes} classes: one value per class is needed, "
        "keyed by label or in the labels' sorted order."
    )
